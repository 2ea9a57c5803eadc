//! The one filter that keeps `NO_REPLY`, `REPLY_SKIP`, `ANNOUNCE_SKIP` and `HEARTBEAT_OK` from people.
//!
//! A control word counts when it is a line of its own, or ends a line after a finished sentence. Markdown around it
//! does not matter. Inside a sentence or in code it is ordinary text, so results that mention the words pass whole.

use std::borrow::Cow;

/// Ends a debate.
pub const REPLY_SKIP: &str = "REPLY_SKIP";

/// Says that a heartbeat has found nothing.
pub const HEARTBEAT_OK: &str = "HEARTBEAT_OK";

const WORDS: [&str; 4] = ["NO_REPLY", REPLY_SKIP, "ANNOUNCE_SKIP", HEARTBEAT_OK];

fn is_decoration(c: char) -> bool {
    c.is_whitespace() || "*_`~#>-\"'[]().!。".contains(c)
}

/// Whether a control word that follows `before` on its line stands apart from it.
fn stands_apart(before: &str) -> bool {
    let sentence = without_opening(before);
    let in_code_span = [before, sentence].iter().all(|text| text.matches('`').count() % 2 == 1);
    let goes_on = sentence.ends_with(|c: char| c.is_alphanumeric() || ",=/\\{<|&+$".contains(c));
    !in_code_span && !goes_on && !sentence.ends_with("::")
}

/// The control word that ends `line`, and the text before it.
fn split_word(line: &str) -> Option<(&str, &'static str)> {
    let core = line.trim_end_matches(is_decoration);
    WORDS.iter().find_map(|word| {
        let before = core.strip_suffix(word).filter(|before| stands_apart(before))?;
        Some((without_opening(before), *word))
    })
}

/// Drops the space and the opening marks that belong to a control word.
fn without_opening(before: &str) -> &str {
    before.trim_end_matches(|c: char| c.is_whitespace() || "*_`~#>-\"'[(".contains(c))
}

/// Reads a text line by line, and knows whether it is in a code block.
#[derive(Debug, Default)]
struct Lines {
    fenced: bool,
}

impl Lines {
    /// What is kept of the next line, and the control word that ended it.
    fn read<'a>(&mut self, mut line: &'a str) -> (&'a str, Option<&'static str>) {
        let mut last = None;
        // A bare word counts even there, because the block may never be closed.
        if !self.fenced || WORDS.contains(&line.trim_end()) {
            while let Some((before, word)) = split_word(line) {
                line = before;
                last = last.or(Some(word));
            }
        }
        let is_fence = |mark| line.trim_start().starts_with(mark) && line.matches(mark).count() == 1;
        self.fenced ^= is_fence("```") || is_fence("~~~");
        (line, last)
    }
}

fn words_in(text: &str) -> impl Iterator<Item = &'static str> {
    let mut lines = Lines::default();
    text.split('\n').filter_map(move |line| lines.read(line).1)
}

/// `text` without its control words. Text that has none is returned exactly.
pub fn strip(text: &str) -> Cow<'_, str> {
    if !WORDS.iter().any(|word| text.contains(word)) || words_in(text).next().is_none() {
        return Cow::Borrowed(text);
    }
    let mut filter = StreamFilter::default();
    let shown = filter.push(text);
    Cow::Owned(shown + &filter.finish())
}

/// Whether the reply asks to end a debate.
pub fn ends_debate(text: &str) -> bool {
    words_in(text).any(|word| word == REPLY_SKIP)
}

/// Filters text that arrives in pieces. What it lets through, joined, equals [`strip`] of the whole.
#[derive(Debug, Default)]
pub struct StreamFilter {
    lines: Lines,
    /// The current line so far.
    line: String,
    /// How many bytes of `line` have been let through.
    shown: usize,
    /// Space that waits for more text, because it goes if only a control word follows.
    space: String,
    /// A control word was dropped, and no text has followed it yet.
    dropped: bool,
    /// Some text has been let through.
    started: bool,
}

impl StreamFilter {
    /// Takes the next piece, and returns what is now safe to show.
    pub fn push(&mut self, piece: &str) -> String {
        let mut out = String::new();
        for part in piece.split_inclusive('\n') {
            self.line.push_str(part.strip_suffix('\n').unwrap_or(part));
            if part.ends_with('\n') {
                if self.end_line(&mut out) {
                    self.space.push('\n');
                }
            } else {
                self.show(self.safe_length(), &mut out);
            }
        }
        out
    }

    /// Ends the text, and returns what was held back and may be shown.
    pub fn finish(mut self) -> String {
        let mut out = String::new();
        self.end_line(&mut out);
        if !self.dropped {
            out.push_str(&self.space);
        }
        out
    }

    /// The length of the line without a tail that could still become control words and their decoration.
    fn safe_length(&self) -> usize {
        let could_belong = |c: char| is_decoration(c) || WORDS.iter().any(|word| word.contains(c));
        self.shown + self.line[self.shown..].trim_end_matches(could_belong).len()
    }

    /// Returns whether anything of the line is kept.
    fn end_line(&mut self, out: &mut String) -> bool {
        let kept = self.lines.read(&self.line).0.len();
        let had_word = kept < self.line.len();
        self.show(kept, out);
        self.dropped |= had_word;
        self.line.clear();
        self.shown = 0;
        !had_word || kept > 0
    }

    fn show(&mut self, end: usize, out: &mut String) {
        let fresh = self.line.get(self.shown..end).unwrap_or_default();
        let text = fresh.trim_end();
        if !text.is_empty() {
            if self.started || !self.dropped {
                out.push_str(&self.space);
            }
            out.push_str(text);
            self.space.clear();
            self.started = true;
            self.dropped = false;
        }
        self.space.push_str(&fresh[text.len()..]);
        self.shown = self.shown.max(end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "```c\nsend(to, Sender.NO_REPLY)\n  REPLY_SKIP\n```\nOr `Sender.NO_REPLY`.\nx = \"NO_REPLY\"";

    const CASES: [(&str, &str); 16] = [
        (CODE, CODE),
        ("```\nx\n```\nDone.NO_REPLY", "```\nx\n```\nDone."),
        ("```\nnever closed\nNO_REPLY", "```\nnever closed"),
        ("return Word::NO_REPLY", "return Word::NO_REPLY"),
        ("NO_REPLY", ""),
        (" **NO_REPLY** \n", ""),
        ("## ANNOUNCE_SKIP", ""),
        ("Done.\n\nREPLY_SKIP", "Done."),
        ("Done. NO_REPLY", "Done."),
        ("完成。NO_REPLY", "完成。"),
        ("NO_REPLY\n\nHello", "Hello"),
        ("a\nNO_REPLY\nb\n", "a\nb\n"),
        ("Say NO_REPLY", "Say NO_REPLY"),
        ("NO_REPLY means silence.", "NO_REPLY means silence."),
        ("MY_NO_REPLY", "MY_NO_REPLY"),
        ("\n plain \r\n\n", "\n plain \r\n\n"),
    ];

    #[test]
    fn control_words_go_and_other_text_stays() {
        for (text, shown) in CASES {
            assert_eq!(strip(text), shown, "{text:?}");
        }
    }

    #[test]
    fn streaming_by_character_gives_the_same_text() {
        for (text, shown) in CASES {
            let mut filter = StreamFilter::default();
            let streamed: String = text.chars().map(|c| filter.push(&c.to_string())).collect();
            assert_eq!(streamed + &filter.finish(), shown, "{text:?}");
        }
    }

    #[test]
    fn only_reply_skip_ends_a_debate() {
        assert!(ends_debate("Agreed.\n`REPLY_SKIP`"));
        assert!(!ends_debate("I will not say REPLY_SKIP yet.") && !ends_debate(CODE));
    }
}
