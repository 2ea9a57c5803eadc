//! The workspace files that go into the system prompt, and the heartbeat's checklist.

use std::{borrow::Cow, path::Path};

use baton_config::FileLimits;

use crate::scan::Scan;

/// The agent's long-term notes.
pub const MEMORY: &str = "MEMORY.md";

/// Each file, and whether subagents get it too. The one that changes most comes last, for the providers' caches.
const FILES: [(&str, bool); 6] = [
    ("AGENTS.md", true),
    ("SOUL.md", false),
    ("IDENTITY.md", false),
    ("USER.md", false),
    ("TOOLS.md", true),
    (MEMORY, false),
];

/// The files that are about the owner.
const PRIVATE: [&str; 2] = ["USER.md", MEMORY];
/// OpenClaw's cap on `USER.md`, unless the config sets one for all files.
const USER_CHARACTERS: usize = 4000;
const FILE_CHARACTERS: usize = 20_000;
const TOTAL_CHARACTERS: usize = 60_000;

/// A workspace file that goes into the system prompt.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BootstrapFile {
    /// Its name, such as `AGENTS.md`.
    pub name: &'static str,
    /// Its text. Never blank.
    pub text: String,
    /// Whether subagents get it too.
    pub for_subagents: bool,
    /// It is about the owner, so it enters no prompt of work for a group or a guest.
    pub private: bool,
}

pub(crate) fn read(workspace: &Path, scan: &mut Scan) -> Vec<BootstrapFile> {
    let read = |(name, for_subagents)| {
        let text = read_text(workspace, name, scan)?;
        (!text.is_empty()).then_some(BootstrapFile { name, text, for_subagents, private: PRIVATE.contains(&name) })
    };
    FILES.into_iter().filter_map(read).collect()
}

fn read_text(workspace: &Path, name: &str, scan: &mut Scan) -> Option<String> {
    let path = workspace.join(name);
    Some(scan.watch(&path).then(|| scan.read(&path, workspace))??.trim().to_owned())
}

/// The text of `HEARTBEAT.md`, if there is such a file. It is empty if that has only headings, comments and empty boxes.
pub(crate) fn checklist(workspace: &Path, scan: &mut Scan) -> Option<String> {
    let text = read_text(workspace, "HEARTBEAT.md", scan)?;
    let mut parts = text.split("<!--");
    let first = parts.next().into_iter();
    let visible: String = first.chain(parts.map(|part| part.split_once("-->").map_or("", |(_, rest)| rest))).collect();
    let is_task = |line: &str| {
        let is_heading =
            line.starts_with('#') && line.trim_start_matches('#').chars().next().is_none_or(char::is_whitespace);
        !is_heading && !line.starts_with("```") && line.replace("[x]", "").contains(char::is_alphanumeric)
    };
    Some(if visible.lines().map(str::trim).any(is_task) {
        cut("HEARTBEAT.md", &text, FILE_CHARACTERS).into_owned()
    } else {
        String::new()
    })
}

/// Each file's text as a model with this window is shown it. Together they take about a quarter of the window at most.
///
/// The small files pass whole, and the others share what is left.
pub fn fit<'a>(files: &[&'a BootstrapFile], limits: FileLimits, window_tokens: u64) -> Vec<Cow<'a, str>> {
    let cap = |file: &BootstrapFile| {
        let most = limits.each.unwrap_or(if file.name == "USER.md" { USER_CHARACTERS } else { FILE_CHARACTERS });
        most.min(file.text.chars().count())
    };
    // A character outside ASCII is about a token, where four others are.
    let weight = |file: &BootstrapFile| {
        let sample = file.text.chars().take(cap(file));
        sample.map(|c| if c.is_ascii() { 1 } else { 3 }).sum::<usize>()
    };
    let mut order: Vec<_> = (0..files.len()).collect();
    order.sort_by_key(|&index| weight(files[index]));
    let (mut characters, mut room) =
        (limits.total.unwrap_or(TOTAL_CHARACTERS), usize::try_from(window_tokens).unwrap_or(usize::MAX));
    let mut shown = vec![Cow::Borrowed(""); files.len()];
    for (place, index) in order.into_iter().enumerate() {
        let (file, sharers) = (files[index], files.len() - place);
        let (wanted, weight) = (cap(file), weight(file).max(1));
        let kept = (wanted * weight.min(room / sharers) / weight).min(characters / sharers);
        characters -= kept;
        room = room.saturating_sub(weight * kept / wanted.max(1));
        shown[index] = cut(file.name, &file.text, kept);
    }
    shown
}

/// A text of about `kept` characters. Its end stays too, because that is where notes are added.
fn cut<'a>(name: &str, text: &'a str, kept: usize) -> Cow<'a, str> {
    let length = text.chars().count();
    if length <= kept {
        return text.into();
    }
    let offset = |characters| text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at);
    let (head, tail) = (&text[..offset(kept - kept / 4)], &text[offset(length - kept / 4)..]);
    format!("{head}\n[{} characters do not fit and are left out here. Read {name} for them.]\n{tail}", length - kept)
        .into()
}
