//! The work on text that every platform needs.

mod split;
#[cfg(test)]
mod split_tests;

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

pub use split::{split_markdown, split_plain};

/// Puts each top-level table into a code block. No platform draws tables, and a fixed width keeps their columns.
pub fn fence_tables(markdown: &str) -> String {
    let mut fenced = String::with_capacity(markdown.len());
    let mut copied = 0;
    for (event, span) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        let starts_line = span.start == 0 || markdown[..span.start].ends_with('\n');
        if matches!(event, Event::Start(Tag::Table(_))) && starts_line && !markdown[span.clone()].contains("```") {
            fenced.extend([&markdown[copied..span.start], "```\n", markdown[span.clone()].trim_end(), "\n```\n"]);
            copied = span.end;
        }
    }
    fenced + &markdown[copied..]
}

/// `text` without the given spans, which are in order, and without the space after each. A message that is nothing
/// but a mention stays as it is, so that it still gets an answer.
pub fn without_mentions(text: &str, mentions: &[Range<usize>]) -> String {
    let mut kept = String::new();
    let mut copied = 0;
    for mention in mentions {
        kept.push_str(text.get(copied..mention.start).unwrap_or_default());
        copied = mention.end + usize::from(text[mention.end..].starts_with(' '));
    }
    kept.push_str(&text[copied..]);
    if kept.trim().is_empty() { text.trim() } else { kept.trim() }.to_owned()
}

/// A mention of someone other than the bot, as a model is shown it.
pub fn mention(name: &str, id: &str) -> String {
    format!("@{name} (id {id})")
}

/// Marks words as someone else's. With the mark in front, they are no command.
pub fn forwarded(text: &str) -> String {
    format!("[Forwarded, not written by the sender]\n{text}")
}

/// `FUZZ_ROUNDS` makes the property tests a fuzzer.
#[cfg(test)]
pub fn seeds() -> Range<u64> {
    0..std::env::var("FUZZ_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_becomes_a_code_block_unless_it_is_in_one() {
        let table = "| a | b |\n|---|---|\n| 1 | 2 |";
        let fenced = format!("Before\n\n```\n{table}\n```\n\nAfter");
        assert_eq!(fence_tables(&format!("Before\n\n{table}\n\nAfter")), fenced);
        assert_eq!(fence_tables(&fenced), fenced);
    }
}
