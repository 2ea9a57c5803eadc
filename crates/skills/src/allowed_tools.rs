//! `allowed-tools`, in any of its spellings, as patterns of tool policy.

use baton_domain::tools::SessionTool;

/// The patterns that `raw` lists, as a YAML list or in one string. Never empty, since that would mean no limit.
pub(crate) fn parse(raw: &str, problems: &mut Vec<String>) -> Vec<String> {
    let mut names = String::new();
    let mut depth = 0_usize;
    for c in raw.lines().flat_map(|line| line.split(" #").next().unwrap_or(line).chars().chain(['\n'])) {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 => names.push(c),
            _ => {}
        }
    }
    if raw.contains('(') {
        problems.push("allowed-tools limits tools, not their arguments; tools.exec limits commands".to_owned());
    }
    let words = names.split(|c: char| !(c.is_alphanumeric() || "_-:.*?".contains(c)));
    let mut patterns = Vec::new();
    for pattern in words.filter(|word| !word.trim_matches('-').is_empty()).map(translate) {
        if !patterns.contains(&pattern) {
            patterns.push(pattern);
        }
    }
    if patterns.is_empty() { vec![SessionTool::ReadResult.name().to_owned()] } else { patterns }
}

/// Skills written for Claude Code use its names for the same tools.
fn translate(name: &str) -> String {
    let name = name.to_lowercase();
    match name.as_str() {
        "bash" | "shell" => "exec",
        "glob" | "grep" | "ls" => "read",
        "multiedit" => "edit",
        "webfetch" => "web_fetch",
        "task" | "agent" => SessionTool::Spawn.name(),
        other => other.strip_prefix("mcp__").unwrap_or(other),
    }
    .to_owned()
}
