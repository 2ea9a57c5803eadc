//! Takes reasoning and tool calls out of a model's text as it streams, for servers that leave them in.
//!
//! Tags inside Markdown code are text, and so is a reasoning tag in the middle of a sentence.

mod calls;
mod code;

use baton_domain::ToolDefinition;

pub(crate) use calls::WrittenCall;
use code::CodeTracker;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Reasoning,
    /// Reasoning if it is closed or cut off, and else the reply itself.
    Presumed,
    Calls,
}

struct Tag {
    open: &'static str,
    close: &'static str,
    content: Content,
}

const THINK_END: &str = "</think>";

/// The element that a server's prompt template opens before the model's first word.
const OPENED_BY_TEMPLATE: Tag = Tag { open: "", close: THINK_END, content: Content::Presumed };

const TAGS: &[Tag] = &[
    Tag { open: "<think>", close: THINK_END, content: Content::Reasoning },
    Tag { open: "<thinking>", close: "</thinking>", content: Content::Reasoning },
    Tag { open: "<thought>", close: "</thought>", content: Content::Reasoning },
    Tag { open: "<tool_call>", close: "</tool_call>", content: Content::Calls },
    Tag { open: "<tool>", close: "</tool>", content: Content::Calls },
    Tag { open: "<tools>", close: "</tools>", content: Content::Calls },
    Tag { open: "<minimax:tool_call>", close: "</minimax:tool_call>", content: Content::Calls },
    Tag { open: "<function_calls>", close: "</function_calls>", content: Content::Calls },
    Tag { open: "<｜DSML｜function_calls>", close: "</｜DSML｜function_calls>", content: Content::Calls },
    Tag { open: "<｜DSML｜tool_calls>", close: "</｜DSML｜tool_calls>", content: Content::Calls },
    Tag { open: "<invoke name=", close: "</invoke>", content: Content::Calls },
    Tag { open: "<function=", close: "</function>", content: Content::Calls },
];

/// What a text without an opening tag turned out to begin with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Opening {
    Reasoning,
    Answer,
}

/// Divides a model's text into what people see, its reasoning and its calls.
#[derive(Default)]
pub(crate) struct Filter<'a> {
    /// Grows, except when `restarted` is set.
    pub visible: String,
    /// The reasoning, with its tags.
    pub reasoning: String,
    pub calls: Vec<WrittenCall>,
    /// What was visible has turned out to be reasoning.
    pub restarted: bool,
    /// Known once there has been a `</think>` that nothing opened, or one that was expected has not come.
    pub opening: Option<Opening>,
    /// The model's reasoning does not come in its text.
    apart: bool,
    /// An opening tag was shown as text, so its closing tag is text too.
    quoted: bool,
    tools: &'a [ToolDefinition],
    /// Text that is not sorted yet begins at `sorted`: part of a tag, or a whole open element.
    input: String,
    sorted: usize,
    /// The open element, and how much of it is known not to hold its closing tag.
    inside: Option<(&'static Tag, usize)>,
    code: CodeTracker,
    /// The stream has ended, so nothing is worth waiting for.
    ended: bool,
    truncated: bool,
}

impl<'a> Filter<'a> {
    pub fn new(tools: &'a [ToolDefinition]) -> Self {
        Self { tools, ..Self::default() }
    }

    /// Holds back all text until a `</think>`. Call it before any has come.
    pub fn expect_reasoning(&mut self) {
        self.inside = Some((&OPENED_BY_TEMPLATE, 0));
    }

    /// Takes note that the server keeps reasoning out of the text. Tags then count only before the first word.
    pub fn reasoning_comes_apart(&mut self) {
        self.apart = true;
        if self.inside.take_if(|(tag, _)| tag.content == Content::Presumed).is_some() {
            self.push("");
        }
    }

    pub fn push(&mut self, text: &str) {
        self.input.push_str(text);
        while self.step() {}
        self.input.drain(..std::mem::take(&mut self.sorted));
    }

    /// Whether nothing but reasoning has come.
    pub fn is_empty(&self) -> bool {
        self.visible.is_empty() && self.calls.is_empty() && self.input.is_empty()
    }

    /// Sorts what was held back. `truncated` says that the output limit ended the text.
    pub fn finish(&mut self, truncated: bool) {
        self.ended = true;
        self.truncated = truncated;
        self.push("");
    }

    /// Sorts some input, and says whether more can be.
    fn step(&mut self) -> bool {
        match self.inside {
            Some((tag, searched)) => self.step_inside(tag, searched),
            None => self.step_outside(),
        }
    }

    fn step_outside(&mut self) -> bool {
        self.show(self.rest().find('<').unwrap_or(self.rest().len()));
        if self.rest().is_empty() {
            return false;
        }
        if self.code.is_open() {
            self.show(1);
            return true;
        }
        let rest = self.rest();
        let mut tags = TAGS.iter().filter(|tag| tag.content == Content::Reasoning || !self.tools.is_empty());
        if let Some(tag) = tags.clone().find(|tag| rest.starts_with(tag.open)) {
            if tag.content == Content::Reasoning && self.is_in_prose() {
                self.quoted = true;
                self.show(1);
            } else {
                self.inside = Some((tag, 0));
            }
        } else if rest.starts_with(THINK_END) && self.reasoning.is_empty() && !self.quoted && !self.is_in_prose() {
            // The server's prompt template opened the element, so all the text so far was inside it.
            self.reasoning = format!("<think>{}", std::mem::take(&mut self.visible));
            self.calls.clear();
            self.restarted = true;
            self.opening = Some(Opening::Reasoning);
            self.hide(THINK_END.len());
        } else if !self.ended && (THINK_END.starts_with(rest) || tags.any(|tag| tag.open.starts_with(rest))) {
            return false;
        } else {
            self.show(1);
        }
        true
    }

    fn step_inside(&mut self, tag: &'static Tag, searched: usize) -> bool {
        let rest = self.rest();
        let closed = rest[searched..].find(tag.close).map(|at| searched + at + tag.close.len());
        if closed.is_none() && !self.ended {
            self.inside = Some((tag, rest.floor_char_boundary(rest.len().saturating_sub(tag.close.len()))));
            return false;
        }
        let length = closed.unwrap_or(rest.len());
        self.inside = None;
        match tag.content {
            Content::Reasoning if closed.is_some() || !self.is_mid_sentence() => self.hide(length),
            Content::Reasoning => self.show(length),
            Content::Presumed if closed.is_some() || self.truncated && length > 0 => {
                if !self.rest().trim_start().starts_with("<think>") {
                    self.reasoning.push_str("<think>");
                    self.opening = closed.map(|_| Opening::Reasoning);
                }
                self.hide(length);
            }
            Content::Presumed => self.opening = (length > 0).then_some(Opening::Answer),
            Content::Calls => self.take_calls(length),
        }
        true
    }

    fn take_calls(&mut self, length: usize) {
        let calls = calls::parse(&self.rest()[..length], self.tools);
        if calls.is_empty() {
            self.show(length);
        } else {
            self.calls.extend(calls);
            self.sorted += length;
        }
    }

    fn hide(&mut self, length: usize) {
        self.reasoning.push_str(&self.input[self.sorted..][..length]);
        self.sorted += length;
    }

    fn show(&mut self, length: usize) {
        let mut text = &self.input[self.sorted..][..length];
        self.sorted += length;
        if self.visible.is_empty() && !self.reasoning.is_empty() {
            // The space between the reasoning and the answer belongs to the reasoning.
            let (space, answer) = text.split_at(text.len() - text.trim_start().len());
            self.reasoning.push_str(space);
            text = answer;
        }
        self.code.read(text);
        self.visible.push_str(text);
    }

    fn rest(&self) -> &str {
        &self.input[self.sorted..]
    }

    /// Whether a reasoning tag at this point is a word of the reply.
    fn is_in_prose(&self) -> bool {
        if self.apart {
            return !self.visible.trim_start().is_empty();
        }
        self.is_mid_sentence() && ![". ", "! ", "? "].iter().any(|end| self.visible.ends_with(end))
    }

    fn is_mid_sentence(&self) -> bool {
        self.visible.ends_with([' ', '"', '\'', '(']) && !self.visible.trim_start().is_empty()
    }
}

#[cfg(test)]
mod tests;
