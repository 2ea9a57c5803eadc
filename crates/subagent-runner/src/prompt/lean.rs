//! The instructions for a small model: a few plain sentences. Run `make eval` after any change to them.

use super::reader::{Reader, introduce};

pub fn instructions(reader: &Reader<'_>) -> String {
    let mut sentences = vec![format!("You are the agent {}.", introduce(reader.agent))];
    let colleagues: Vec<_> = reader.colleagues().map(|colleague| introduce(colleague.agent)).collect();
    if !colleagues.is_empty() {
        sentences.push(format!("Other agents: {}.", colleagues.join(", ")));
    }
    sentences.push("Call a tool when the request needs one, and otherwise answer directly.".to_owned());
    sentences.join(" ")
}
