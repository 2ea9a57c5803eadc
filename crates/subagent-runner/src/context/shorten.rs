//! Cutting the middle out of a text that cannot fit, with a note on how to read it.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use baton_domain::{RunId, Seq};
use serde_json::{Value, json, value::RawValue};

/// The least that a shortened text keeps.
const LEAST_KEPT: usize = 128;

/// How much a model is shown of each end of a tool's long output.
const END_CHARACTERS: usize = 15_000;

/// Where the whole of a text can be read.
#[derive(Debug, Clone, Copy)]
pub enum Source {
    /// The text or tool output of a transcript entry.
    Entry(Seq),
    /// The result of a run.
    Run(RunId),
    /// The error or a `finally` output of a run, which only the run's status has.
    Status(RunId),
    /// Nowhere.
    Unreadable,
}

/// How much is shown of each of several texts that share some room.
#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    /// Texts below this size pass whole.
    whole_below: usize,
    /// What each of the others keeps.
    share: usize,
}

impl Allowance {
    /// Every text passes whole.
    pub const WHOLE: Self = Self { whole_below: usize::MAX, share: usize::MAX };

    /// The smaller texts pass whole. The others share only a quarter of the room, which leaves space to read on.
    pub fn dividing(room: usize, mut sizes: Vec<usize>) -> Self {
        sizes.sort_unstable();
        let mut total = 0;
        let first_too_large = sizes.iter().find(|size| {
            total += **size;
            total > room - room / 4
        });
        let Some(&whole_below) = first_too_large else { return Self::WHOLE };
        let shortened = sizes.iter().filter(|size| **size >= whole_below).count();
        Self { whole_below, share: (room / 4 / shortened).max(LEAST_KEPT) }
    }

    /// One text keeps about `bytes`.
    pub fn of(bytes: usize) -> Self {
        Self { whole_below: 0, share: bytes.max(LEAST_KEPT) }
    }

    pub fn passes(self, size: usize) -> bool {
        size < self.whole_below || size <= self.share
    }

    /// `text`, shortened if it must be.
    pub fn text(self, text: &str, source: Source) -> Cow<'_, str> {
        if self.passes(text.len()) {
            return text.into();
        }
        let gap = gap(text, self.share, |at| text.floor_char_boundary(at));
        format!("{}{}{}", &text[..gap.start], note(text, &gap, source, self.share), &text[gap.end..]).into()
    }

    /// Like [`Self::text`], but JSON stays valid, and keeps its shape if cutting its long strings is enough.
    pub fn json_or_text(self, text: &str, source: Source) -> Cow<'_, str> {
        if self.passes(text.len()) || serde_json::from_str::<&RawValue>(text).is_err() {
            return self.text(text, source);
        }
        let same_shape = Some(cut_strings(text, self.share, source)).filter(|cut| cut.len() <= 2 * self.share + 512);
        same_shape.unwrap_or_else(|| wrap(text, &self.text(text, source))).into()
    }
}

/// The output of a command or an MCP tool, without its middle if it is long. It would be paid for at every later step.
pub fn capped<'a>(tool: &str, output: &'a str, source: Source) -> Cow<'a, str> {
    let is_capped = (matches!(tool, "exec" | "process") || tool.contains("__")) && output.len() > 2 * END_CHARACTERS;
    let ends = is_capped
        .then(|| output.char_indices().nth(END_CHARACTERS).zip(output.char_indices().nth_back(END_CHARACTERS - 1)));
    match ends.flatten() {
        Some(((head, _), (tail, _))) if head < tail => {
            format!("{}{}{}", &output[..head], note(output, &(head..tail), source, END_CHARACTERS), &output[tail..])
                .into()
        }
        _ => output.into(),
    }
}

/// The part to leave out so that `keep` bytes remain. Some of the end is kept, because errors and conclusions are there.
fn gap(text: &str, keep: usize, boundary: impl Fn(usize) -> usize) -> Range<usize> {
    boundary(keep - keep / 4)..boundary(text.len() - keep / 4)
}

/// The call that it names reads about `page` bytes, whatever the script.
fn note(whole: &str, gap: &Range<usize>, source: Source, page: usize) -> String {
    let characters = |part: Range<usize>| whole[part].chars().count();
    let read_result = |id: String| {
        let next = gap.start..whole.floor_char_boundary(gap.end.min(gap.start + page));
        let call = json!({"id": id, "offset": characters(0..gap.start), "limit": characters(next)});
        format!(" To read them: read_result({call})")
    };
    let remedy = match source {
        Source::Entry(seq) => read_result(format!("m{}", seq.0)),
        Source::Run(run) => read_result(run.to_string()),
        Source::Status(run) => format!(" To read them: sessions_spawn_status({})", json!({"runId": run})),
        Source::Unreadable => String::new(),
    };
    format!("\n[{} characters do not fit and are left out here.{remedy}]\n", characters(gap.clone()))
}

/// Works on the JSON text, not on its value, so that the notes' offsets count what `read_result` counts.
fn cut_strings(json: &str, keep: usize, source: Source) -> String {
    let strings = strings(json);
    let allowance = Allowance::dividing(keep, strings.iter().map(Range::len).collect());
    let (whole, long): (Vec<_>, Vec<_>) = strings.into_iter().partition(|string| allowance.passes(string.len()));
    let share = keep.saturating_sub(whole.iter().map(Range::len).sum()) / long.len().max(1);
    let (mut cut, mut copied) = (String::new(), 0);
    for string in long.into_iter().filter(|string| share >= LEAST_KEPT && string.len() > share) {
        let escaped = &json[string.clone()];
        let gap = gap(escaped, share, |at| between_escapes(escaped, at));
        let gap = string.start + gap.start..string.start + gap.end;
        let quoted = Value::from(note(json, &gap, source, keep)).to_string();
        cut.push_str(&json[copied..gap.start]);
        cut.push_str(&quoted[1..quoted.len() - 1]);
        copied = gap.end;
    }
    cut + &json[copied..]
}

/// Where the strings of valid JSON are, without their quotes.
fn strings(json: &str) -> Vec<Range<usize>> {
    let (mut found, mut open) = (Vec::new(), None);
    let mut bytes = json.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, open) {
            (b'\\', _) => _ = bytes.next(),
            (b'"', None) => open = Some(at + 1),
            (b'"', Some(start)) => {
                found.push(start..at);
                open = None;
            }
            _ => {}
        }
    }
    found
}

/// The last position up to `at` that splits no character, escape or surrogate pair of a JSON string.
fn between_escapes(escaped: &str, at: usize) -> usize {
    let mut position = 0;
    loop {
        let length = match escaped.as_bytes().get(position..).unwrap_or_default() {
            [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', _, _, b'\\', b'u', ..] => 12,
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
        if position + length > at {
            return escaped.floor_char_boundary(position);
        }
        position += length;
    }
}

/// Stands in for JSON that is large because of its many values.
fn wrap(json: &str, shortened: &str) -> String {
    let fields = serde_json::from_str::<HashMap<String, &RawValue>>(json).unwrap_or_default();
    let status = fields.get("status").and_then(|status| serde_json::from_str::<&str>(status.get()).ok());
    match status.filter(|status| status.len() <= LEAST_KEPT) {
        Some(status) => json!({"status": status, "shortenedJson": shortened}),
        None => json!({"shortenedJson": shortened}),
    }
    .to_string()
}
