//! Turns a `rich_message` into Markdown, which is how models read headings, lists and tables best.
//!
//! The tree is read as plain JSON, so a kind of block or text that Telegram adds later keeps its words.

use std::ops::Range;

use frankenstein::types::User;
use serde_json::Value;

use super::incoming::is_named;
use crate::lenient::UNKNOWN_CONTENT;

/// A rich message, read.
#[derive(Default)]
pub struct Page {
    /// All its words.
    pub markdown: String,
    /// Where they name the bot, in order.
    pub mentions: Vec<Range<usize>>,
    /// Each kind of media in it, in words.
    pub unreadable: Vec<&'static str>,
}

/// Reads the message's `blocks`.
pub fn read(message: &Value, me: &User) -> Page {
    let mut writer = Writer { me, page: Page::default(), margin: String::new(), pending_breaks: 0, in_cell: false };
    writer.blocks(&message["blocks"], PARAGRAPH);
    writer.page
}

const LINE: usize = 1;
const PARAGRAPH: usize = 2;
/// Bounds the empty cells that one wide or tall cell can add.
const LARGEST_SPAN: u64 = 20;

struct Writer<'a> {
    me: &'a User,
    page: Page,
    /// What each line begins with, inside the quotations and lists that are open.
    margin: String,
    /// The line breaks to write before the next text. A block without text so leaves no gap.
    pending_breaks: usize,
    in_cell: bool,
}

impl Writer<'_> {
    fn blocks(&mut self, blocks: &Value, gap: usize) {
        for (position, block) in items(blocks).iter().enumerate() {
            if position > 0 {
                self.part(gap);
            }
            self.block(block);
        }
    }

    fn block(&mut self, block: &Value) {
        match string(&block["type"]) {
            "heading" => {
                self.write(&"#".repeat(block["size"].as_u64().unwrap_or(1).clamp(1, 6) as usize));
                self.write(" ");
                self.text(&block["text"]);
            }
            "pre" => {
                let fence = if block["text"].to_string().contains("```") { "~~~~" } else { "```" };
                self.write(&format!("{fence}{}\n", string(&block["language"])));
                self.text(&block["text"]);
                self.write(&format!("\n{fence}"));
            }
            "blockquote" | "expandable_blockquote" | "pullquote" => self.within("> ", "> ", |it| it.parts(block)),
            "mathematical_expression" => self.write(&format!("$${}$$", string(&block["expression"]))),
            "list" => self.list(items(&block["items"])),
            "table" => self.table(block),
            "buttons" => {
                for button in items(&block["buttons"]) {
                    self.link(button);
                    self.part(LINE);
                }
            }
            "map" => {
                let place = &block["location"];
                self.write(&format!("[A map of latitude {}, longitude {}]", place["latitude"], place["longitude"]));
                self.part(LINE);
                self.parts(block);
            }
            "divider" => self.write("---"),
            "anchor" => {}
            "paragraph" | "footer" | "thinking" | "details" | "collage" | "slideshow" => self.parts(block),
            kind => {
                let has_words = ["text", "blocks", "summary"].iter().any(|field| !block[field].is_null());
                if let Some(words) = media(kind).or((!has_words).then_some(UNKNOWN_CONTENT)) {
                    self.cannot_read(words);
                }
                self.parts(block);
            }
        }
    }

    /// Writes the fields in which blocks of any kind keep their words.
    fn parts(&mut self, block: &Value) {
        for text in [&block["summary"], &block["text"]].into_iter().filter(|text| !text.is_null()) {
            self.text(text);
            self.part(LINE);
        }
        self.blocks(&block["blocks"], PARAGRAPH);
        if !block["caption"].is_null() {
            self.part(LINE);
            self.text(&block["caption"]);
        }
        for credit in [&block["credit"], &block["caption"]["credit"]].into_iter().filter(|credit| !credit.is_null()) {
            self.part(LINE);
            self.write("— ");
            self.text(credit);
        }
    }

    fn list(&mut self, list: &[Value]) {
        for (position, item) in list.iter().enumerate() {
            if position > 0 {
                self.part(LINE);
            }
            let label = Some(string(&item["label"]).trim()).filter(|label| label.contains(char::is_alphanumeric));
            let label = format!("{} ", label.unwrap_or("-"));
            self.within(&label, &" ".repeat(label.chars().count()), |it| {
                if item["has_checkbox"] == true {
                    it.write(if item["is_checked"] == true { "[x] " } else { "[ ] " });
                }
                it.blocks(&item["blocks"], LINE);
            });
        }
    }

    /// Markdown has no cells that span, so the places that one covers are left empty, which keeps the columns true.
    fn table(&mut self, table: &Value) {
        if !table["caption"].is_null() {
            self.text(&table["caption"]);
            self.part(PARAGRAPH);
        }
        // For each column, the first row that no cell above covers.
        let mut free_from: Vec<usize> = Vec::new();
        for (row, cells) in items(&table["cells"]).iter().enumerate() {
            let mut column = 0;
            self.write("|");
            for cell in items(cells) {
                while free_from.get(column).is_some_and(|free| *free > row) {
                    self.write(" |");
                    column += 1;
                }
                self.write(" ");
                self.in_cell = true;
                self.text(&cell["text"]);
                self.in_cell = false;
                let span = |field| cell[field].as_u64().unwrap_or(1).clamp(1, LARGEST_SPAN) as usize;
                let columns = column..column + span("colspan");
                self.write(&" |".repeat(columns.len()));
                column = columns.end;
                free_from.resize(free_from.len().max(column), 0);
                free_from[columns].fill(row + span("rowspan"));
            }
            if row == 0 {
                self.write(&format!("\n|{}", "---|".repeat(column)));
            }
            self.part(LINE);
        }
    }

    fn text(&mut self, text: &Value) {
        match text {
            Value::String(words) => self.write(words),
            Value::Array(parts) => {
                for part in parts {
                    self.text(part);
                }
            }
            Value::Object(_) => self.styled(text),
            _ => {}
        }
    }

    /// Only the styles that change what words mean are kept.
    fn styled(&mut self, text: &Value) {
        let (before, after) = match string(&text["type"]) {
            "mention" if is_named(self.me, string(&text["username"])) => return self.mention(text),
            "text_mention" if text["user"]["id"] == self.me.id => return self.mention(text),
            "url" => return self.link(text),
            "button" => return self.link(&text["button"]),
            "custom_emoji" => return self.write(string(&text["alternative_text"])),
            "mathematical_expression" => return self.write(&format!("${}$", string(&text["expression"]))),
            "email_address" => return self.with_target(text, &text["email_address"]),
            "phone_number" => return self.with_target(text, &text["phone_number"]),
            "code" => ("`", "`"),
            "strikethrough" => ("~~", "~~"),
            "subscript" => ("_(", ")"),
            "superscript" => ("^(", ")"),
            _ => ("", ""),
        };
        self.write(before);
        self.text(&text["text"]);
        self.write(after);
    }

    fn link(&mut self, link: &Value) {
        self.with_target(link, &link["url"]);
    }

    /// Writes words, and what lies behind them if they do not spell it out.
    fn with_target(&mut self, link: &Value, target: &Value) {
        if target.is_null() || link["text"] == *target {
            return self.text(&link["text"]);
        }
        self.write("[");
        self.text(&link["text"]);
        self.write(&format!("]({})", string(target)));
    }

    fn mention(&mut self, mention: &Value) {
        self.begin_line();
        let start = self.page.markdown.len();
        self.text(&mention["text"]);
        self.page.mentions.push(start..self.page.markdown.len());
    }

    /// Writes `content` after `opening`, with `margin` before each further line.
    fn within(&mut self, opening: &str, margin: &str, content: impl FnOnce(&mut Self)) {
        self.write(opening);
        let outer = self.margin.len();
        self.margin.push_str(margin);
        content(self);
        self.margin.truncate(outer);
    }

    fn cannot_read(&mut self, words: &'static str) {
        if !self.page.unreadable.contains(&words) {
            self.page.unreadable.push(words);
        }
    }

    fn part(&mut self, breaks: usize) {
        self.pending_breaks = self.pending_breaks.max(breaks);
    }

    fn begin_line(&mut self) {
        let breaks = std::mem::take(&mut self.pending_breaks);
        if !self.page.markdown.is_empty() {
            self.page.markdown.push_str(&format!("\n{}", self.margin).repeat(breaks));
        }
    }

    fn write(&mut self, words: &str) {
        if words.is_empty() {
            return;
        }
        self.begin_line();
        let words = match self.in_cell {
            true => words.replace('|', "\\|").replace('\n', "<br>"),
            false => words.replace('\n', &format!("\n{}", self.margin)),
        };
        self.page.markdown.push_str(&words);
    }
}

fn media(kind: &str) -> Option<&'static str> {
    Some(match kind {
        "photo" => "a photo",
        "video" => "a video",
        "animation" => "an animation",
        "audio" => "an audio file",
        "voice_note" => "a voice message",
        "document" => "a file",
        _ => return None,
    })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn string(text: &Value) -> &str {
    text.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn page(blocks: Value) -> Page {
        let me = serde_json::from_value(json!({"id": 1, "is_bot": true, "first_name": "Bot"})).unwrap();
        read(&json!({"blocks": blocks}), &me)
    }

    fn paragraph(text: &str) -> Value {
        json!({"type": "paragraph", "text": text})
    }

    #[test]
    fn every_kind_of_block_keeps_its_words() {
        let inner = json!({"type": "list", "items": [
            {"label": "•", "has_checkbox": true, "is_checked": true, "blocks": [paragraph("done")]},
        ]});
        let caption = json!({"text": "Home", "credit": "Me"});
        let cases = [
            (json!({"type": "heading", "size": 2, "text": "Title"}), "## Title"),
            (json!({"type": "pre", "language": "sh", "text": "ls\npwd"}), "```sh\nls\npwd\n```"),
            (json!({"type": "footer", "text": "small"}), "small"),
            (json!({"type": "thinking", "text": "hm"}), "hm"),
            (json!({"type": "divider"}), "---"),
            (json!({"type": "anchor", "name": "top"}), ""),
            (json!({"type": "mathematical_expression", "expression": "e=mc^2"}), "$$e=mc^2$$"),
            (
                json!({"type": "list", "items": [{"label": "1.", "blocks": [paragraph("a"), inner]}]}),
                "1. a\n   - [x] done",
            ),
            (json!({"type": "blockquote", "blocks": [paragraph("a\nb")], "credit": "C"}), "> a\n> b\n> — C"),
            (json!({"type": "expandable_blockquote", "text": "a"}), "> a"),
            (json!({"type": "pullquote", "text": "a", "credit": "C"}), "> a\n> — C"),
            (json!({"type": "details", "summary": "More", "blocks": [paragraph("hidden")]}), "More\nhidden"),
            (
                json!({"type": "buttons", "buttons": [{"text": "Go", "url": "https://a.example"}]}),
                "[Go](https://a.example)",
            ),
            (
                json!({"type": "map", "location": {"latitude": 1.5, "longitude": 2.5}, "caption": caption}),
                "[A map of latitude 1.5, longitude 2.5]\nHome\n— Me",
            ),
            (json!({"type": "sidebar", "text": {"type": "glitter", "text": "new"}}), "new"),
        ];
        for (block, markdown) in cases {
            let page = page(json!([block]));
            assert_eq!((page.markdown.as_str(), page.unreadable), (markdown, vec![]));
        }
    }

    #[test]
    fn a_table_keeps_its_columns() {
        let cells = json!([
            [{"text": "a", "rowspan": 2}, {"text": "b|c", "colspan": 2}],
            [{"text": "d\ne"}, {}],
        ]);
        let page = page(json!([{"type": "table", "cells": cells, "caption": "Sums"}, paragraph("End")]));
        assert_eq!(page.markdown, "Sums\n\n| a | b\\|c | |\n|---|---|---|\n| | d<br>e |  |\n\nEnd");
    }

    #[test]
    fn text_keeps_what_lies_behind_it() {
        let text = json!([
            {"type": "url", "text": {"type": "bold", "text": "this"}, "url": "https://a.example"},
            {"type": "strikethrough", "text": "not"},
            {"type": "custom_emoji", "alternative_text": "🌉"},
            {"type": "mathematical_expression", "expression": "x"},
            {"type": "superscript", "text": "2"},
        ]);
        let page = page(json!([{"type": "paragraph", "text": text}]));
        assert_eq!(page.markdown, "[this](https://a.example)~~not~~🌉$x$^(2)");
    }

    #[test]
    fn media_and_blocks_without_words_are_named() {
        let photo = json!({"type": "photo", "photo": [], "caption": {"text": "Dawn"}});
        let page = page(json!([{"type": "collage", "blocks": [photo, {"type": "photo"}]}, {"type": "hologram"}]));
        assert_eq!((page.markdown.as_str(), page.unreadable), ("Dawn", vec!["a photo", UNKNOWN_CONTENT]));
    }
}
