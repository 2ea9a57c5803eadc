//! The instructions for a small model: a few plain sentences. Run `make eval` after any change to them.

use baton_domain::tools::SessionTool;

use super::reader::{Reader, introduce};
use crate::context::Names;

pub fn instructions(reader: &Reader<'_>) -> String {
    let mut text =
        format!("You are the agent {}. Answer general questions yourself, with no tool.", introduce(reader.agent));
    for (tool, by_send) in [("sessions_send", true), ("sessions_spawn", false)] {
        let colleagues = reader.colleagues().filter(|colleague| colleague.by_send == by_send);
        let names: Vec<_> = colleagues.map(|colleague| introduce(colleague.agent)).collect();
        if !names.is_empty() {
            // Asked to have a colleague run a command, a small model would otherwise reach for its own shell.
            text += &format!(
                " If the user names another agent ({}), pass the request to it with {tool}, and do not run it yourself.",
                names.join(", ")
            );
        }
    }
    for agent in reader.colleagues().map(|colleague| colleague.agent) {
        text.extend(agent.description.iter().map(|description| format!("\n{}: {description}", agent.id)));
    }
    text
}

pub fn cued_names(reader: &Reader<'_>) -> Names {
    let colleagues = reader.colleagues().filter(|it| it.by_send).map(|it| it.agent.id.to_string());
    // An alias that is no part of its model's id, such as "fast", is likely an ordinary word.
    let models =
        reader.aliases().filter(|(alias, model)| model.to_string().to_lowercase().contains(&alias.to_lowercase()));
    Names {
        colleagues: reader.can_use(SessionTool::Bridge).then(|| colleagues.collect()),
        models: models.map(|(alias, _)| alias.clone()).collect(),
    }
}
