//! The stand-in's part in two stories: a child that claims too much, and one that runs out of budget.

use serde_json::json;

use crate::model::{Message, Prompt, Reply};

const WRITE: &str = "Write the number of commits into COMMITS.txt.";
const COUNT: &str = "Count the authors, then the merges, then the tags.";
const COUNTS: [&str; 3] =
    ["git log --format=%aN | sort -u | wc -l", "git rev-list --merges --count HEAD", "git tag | wc -l"];

/// The next reply, if the prompt belongs to one of these stories.
pub(super) fn play(prompt: &Prompt) -> Option<Reply> {
    let (whole, fresh) = (prompt.text(), prompt.fresh_text());
    let exec = |command: &str| Reply::call("exec", json!({"command": command}));
    if !prompt.offers("sessions_spawn") {
        let outputs: Vec<_> = prompt.messages.iter().filter(|it| matches!(it, Message::ToolResult { .. })).collect();
        let counted: Vec<_> = outputs.iter().map(|output| output.text().trim()).collect();
        return Some(match (prompt.replies(), &counted[..]) {
            (0, _) if whole.contains(WRITE) => Reply::text("Done: the file is written."),
            (1, _) if whole.contains(WRITE) => exec("git rev-list --count HEAD > COMMITS.txt"),
            _ if whole.contains(WRITE) => Reply::text("It was not. Now it is."),
            (_, [authors, merges, tags]) if whole.contains(COUNT) => {
                Reply::text(format!("Counted: {authors} authors, {merges} merges, {tags} tags."))
            }
            (step, _) if whole.contains(COUNT) => exec(COUNTS.get(step)?),
            _ => return None,
        });
    }
    let spawn = |arguments| Reply::call("sessions_spawn", arguments);
    let line_with = |words: &str| fresh.lines().find(|line| line.contains(words));
    Some(if let Some(receipt) = line_with("verify passed") {
        Reply::text(format!("The writer is done, and this time it is so. {receipt}"))
    } else if let Some(counts) = line_with("Counted: ") {
        Reply::text(format!("The counter has finished. {counts}"))
    } else if fresh.contains("that its spawn gave it") {
        Reply::text("The counter ran out of budget half way.")
    } else if fresh.contains("COMMITS.txt") {
        spawn(json!({"label": "writer", "task": WRITE, "verify": ["test -s COMMITS.txt"]}))
    } else if fresh.contains("budget of two") {
        spawn(json!({"label": "counter", "task": COUNT, "budget": {"modelCalls": 2}}))
    } else if prompt.results().len() == 1 && prompt.results()[0].get("childSessionKey").is_some() {
        Reply::text("Started.")
    } else {
        return None;
    })
}
