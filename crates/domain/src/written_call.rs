//! Finds a tool call that a model wrote into its text, where it would otherwise reach a person as the answer.
//!
//! The providers' clients carry out calls that stand between the tags that models are trained on. What is left is
//! plain JSON or `name(arguments)`, which cannot be told from an example well enough to be run.

use crate::tools;

/// A JSON call names its tool within this many bytes of its first brace.
const NAME_WITHIN: usize = 160;

const NAME_KEYS: [&str; 6] = ["name", "tool", "tool_name", "function", "action", "recipient_name"];
const ARGUMENT_KEYS: [&str; 7] = ["arguments", "parameters", "args", "params", "input", "tool_input", "action_input"];

/// A call in a model's text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WrittenCall<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// It is in a code block that more words follow, as an example would be.
    pub explained: bool,
}

/// The first call in `text` of a tool that `may_call` accepts. One in a span of inline code is only a mention.
pub fn find<'a>(text: &'a str, may_call: impl Fn(&str) -> bool) -> Option<WrittenCall<'a>> {
    let (mut start, mut fenced) = (0, false);
    for line in text.split_inclusive('\n') {
        let rest = &text[start..];
        start += line.len();
        fenced ^= line.matches("```").count() % 2 == 1;
        let as_json = || braces(line).find_map(|at| json_call(&rest[at..]));
        let tool = function_call(rest, rest.len() == text.len()).or_else(as_json);
        if let Some(tool) = tool.filter(|tool| may_call(tool)) {
            let after_block = text[start..].split_once("```").map_or("", |(_, after)| after);
            return Some(WrittenCall { tool, explained: fenced && after_block.contains(char::is_alphanumeric) });
        }
    }
    None
}

/// How much of the start of an unfinished text is certain to be no part of a call, and so can be shown already.
pub fn certain_length(text: &str) -> usize {
    let may_be_json = |at: &usize| {
        let rest = &text[*at..];
        let first = rest[1..].trim_start().chars().next();
        matches!(first, None | Some('"')) && (rest.len() < NAME_WITHIN || named_tool(rest).is_some())
    };
    let may_be_function = |at: &usize| {
        let rest = text[*at..].trim_start();
        let begins = |name: &str| name.starts_with(rest) || rest.strip_prefix(name).is_some_and(|r| r.starts_with('('));
        !rest.is_empty() && tools::all().any(|spec| begins(spec.name))
    };
    let json = text.match_indices('{').map(|(at, _)| at).find(may_be_json);
    let line_starts = text.match_indices('\n').map(|(at, _)| at + 1);
    let function = std::iter::once(0).chain(line_starts).find(may_be_function);
    json.into_iter().chain(function).min().unwrap_or(text.len())
}

/// Where a line has an opening brace outside inline code.
fn braces(line: &str) -> impl Iterator<Item = usize> {
    let mut in_code = false;
    let is_fence = line.contains("```");
    line.bytes().enumerate().filter_map(move |(at, byte)| {
        in_code ^= byte == b'`' && !is_fence;
        (byte == b'{' && !in_code).then_some(at)
    })
}

/// The text is not parsed, because a model that forgets the tags often breaks the JSON too.
fn json_call(text: &str) -> Option<&str> {
    let tool = named_tool(text)?;
    let head = &text[..text.floor_char_boundary(2 * NAME_WITHIN)];
    let first_of = |keys: &[&str]| keys.iter().filter_map(|key| head.find(&format!("\"{key}\""))).min();
    // A tool's definition has the same keys, and a description before its parameters.
    match (first_of(&ARGUMENT_KEYS), first_of(&["description"])) {
        (Some(arguments), description) => description.is_none_or(|description| arguments < description),
        (None, description) => description.is_none() && tool.contains('_'),
    }
    .then_some(tool)
}

fn named_tool(text: &str) -> Option<&str> {
    let head = &text[..text.floor_char_boundary(NAME_WITHIN)];
    let parts: Vec<_> = head.split('"').collect();
    parts.windows(4).find_map(|window| {
        let name = window[2].strip_prefix("functions.").unwrap_or(window[2]);
        let is_tool = tools::named(name).is_some() || name.trim_matches('_').contains("__");
        (NAME_KEYS.contains(&window[0]) && window[1].trim() == ":" && is_tool).then_some(name)
    })
}

/// `read(` and `exec(` begin lines of many programs, so they count only as the first word of a reply.
fn function_call(text: &str, is_first_line: bool) -> Option<&str> {
    let line = text.trim_start_matches([' ', '\t', '[']);
    let length = line.find(|c: char| !c.is_ascii_lowercase() && c != '_')?;
    let (name, rest) = line.split_at(length);
    let arguments = rest.strip_prefix('(')?.trim_start();
    let after_key = arguments.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let has_keys = arguments.starts_with('{') || after_key.starts_with(['=', ':']);
    (tools::named(name).is_some()
        && (name.contains('_') && (has_keys || arguments.starts_with(['"', ')'])) || is_first_line && has_keys))
        .then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALLS: [&str; 9] = [
        r#"{"name": "sessions_send", "arguments": {"agentId": "coder", "message": "Go."}}"#,
        "I will ask.\n\n{\"name\":\"sessions_send\",\"arguments\":{\"message\":\"Go.",
        "好的。\n```json\n{\n  \"tool\": \"exec\",\n  \"parameters\": {\"command\": \"ls\"}\n}\n```",
        r#"[TOOL_CALLS][{"name": "read", "arguments": {"path": "a"}}]"#,
        r#"{"type": "function", "function": {"name": "wiki__search", "arguments": "{}"}}"#,
        r#"Calling: {"name": "functions.sessions_list"}"#,
        "On it.\nsessions_spawn({task: \"Count.\"})",
        "sessions_send(agentId=\"coder\", message=\"Go.\")",
        "exec(command=\"ls\")",
    ];

    const PROSE: [&str; 8] = [
        r#"{"name": "Ada", "arguments": ["for", "against"]}"#,
        r#"{"action": "read", "resource": "bucket"}"#,
        r#"{"name": "read", "description": "Reads.", "parameters": {}}"#,
        r#"Write `{"name": "exec", "arguments": {}}` to call it."#,
        "```c\nread(fd, buffer, 8);\n```",
        "```py\nx = 1\nexec(source=code)\n```",
        "sessions_send (the tool) waits for a reply.",
        r#"{"name": "__init__", "args": []}"#,
    ];

    #[test]
    fn calls_are_found_in_the_forms_that_models_write() {
        for text in CALLS {
            assert!(find(text, |_| true).is_some_and(|call| !call.explained), "{text}");
            assert_eq!(find(text, |_| false), None);
        }
    }

    #[test]
    fn other_json_and_code_are_not_calls() {
        for text in PROSE {
            assert_eq!(find(text, |_| true), None, "{text}");
        }
    }

    #[test]
    fn a_call_in_a_block_that_words_follow_may_be_an_example() {
        let text = format!("Like this:\n```json\n{}\n```\nIt waits for the reply.", CALLS[0]);
        assert_eq!(find(&text, |_| true), Some(WrittenCall { tool: "sessions_send", explained: true }));
    }

    #[test]
    fn no_tool_name_is_let_through_while_a_call_streams() {
        for text in CALLS {
            let tool = find(text, |_| true).unwrap().tool;
            for (end, _) in text.char_indices() {
                assert!(!text[..certain_length(&text[..end])].contains(tool), "{}", &text[..end]);
            }
        }
        let data = format!("{{\"rows\": [{}]}}", "1, ".repeat(100));
        assert_eq!(certain_length(&data), data.len());
    }
}
