//! The few words that a small model is given on top of its transcript.
//!
//! Such a model acts on the last thing that it read. If only its instructions speak of `sessions_bridge`, it sends to
//! the first agent that a request names, and makes up the rest.

use baton_domain::{Entry, EntryBody, roster, text::excerpt};

use super::marks::{fence, quoted};

/// A name further on is in something pasted, and addresses nobody.
const READ_CHARACTERS: usize = 2000;

/// The names that a request can hold, besides those of subagents.
#[derive(Debug, Clone, Default)]
pub struct Names {
    /// The other agents. Absent if the model cannot bridge.
    pub colleagues: Option<Vec<String>>,
    pub models: Vec<String>,
}

/// Reads a transcript from its start, and so knows whom each request could have meant.
pub(super) struct Cues<'a> {
    names: &'a Names,
    subagents: Vec<String>,
}

impl<'a> Cues<'a> {
    pub(super) fn new(names: &'a Names) -> Self {
        Self { names, subagents: Vec::new() }
    }

    /// The cue that follows the next entry, if it has one.
    pub(super) fn after(&mut self, entry: &Entry) -> Option<String> {
        match &entry.body {
            EntryBody::Notice { text } => self.subagents = roster::names_in(text)?,
            EntryBody::User { text, .. } => return self.for_request(text),
            _ => {}
        }
        None
    }

    /// One agent gets no cue: it needs none, and its name is often an ordinary word.
    fn for_request(&self, request: &str) -> Option<String> {
        let request = excerpt(request, READ_CHARACTERS).to_lowercase();
        let agents = self.names.colleagues.iter().flat_map(|colleagues| colleagues.iter().chain(&self.subagents));
        match (&named(agents, &request)[..], &named(self.names.models.iter(), &request)[..]) {
            (agents @ [_, _, ..], []) => Some(format!(
                "(This names the agents {}. To pass it to them, make one call of sessions_bridge.)",
                agents.join(", ")
            )),
            ([], [model]) => Some(format!(
                "(This names the model {model}. \
                Call sessions_spawn with that model, and with the request word for word as the task.)"
            )),
            _ => None,
        }
    }
}

/// A command's output, which a small model takes for a new message unless it is introduced or is JSON.
pub(super) fn printed(output: &str) -> Option<String> {
    (!output.starts_with('{')).then(|| format!("The command printed:\n{}", fence(output)))
}

/// Those of the `names` that the request holds, quoted and in its order.
fn named<'a>(names: impl Iterator<Item = &'a String>, request: &str) -> Vec<String> {
    let mut found: Vec<_> = names.filter_map(|name| Some((place_of(name, request)?, name))).collect();
    // Of two names that begin at one place, such as "Scout" and "Scout 2", the longer is meant.
    found.sort_by_key(|(place, name)| (*place, std::cmp::Reverse(name.len())));
    found.dedup_by_key(|(place, _)| *place);
    found.iter().map(|(_, name)| quoted(name).to_string()).collect()
}

/// Where `name` first stands, other than inside a word. Scripts without spaces have no edges to look for.
fn place_of(name: &str, request: &str) -> Option<usize> {
    let name = name.to_lowercase();
    let is_joined = |left: &str, right: &str| {
        let in_word = |character: char| character.is_ascii_alphanumeric();
        left.ends_with(in_word) && right.starts_with(in_word)
    };
    let mut places = request.match_indices(&name).map(|(place, _)| place);
    places.find(|&place| !is_joined(&request[..place], &name) && !is_joined(&name, &request[place + name.len()..]))
}
