//! A text file as it was saved. The model sees UTF-8 with `\n`; a change keeps the encoding and the line ends.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{FileError, near_miss};

/// Stands for bytes that could not be decoded.
const UNREADABLE: char = char::REPLACEMENT_CHARACTER;

pub(super) struct Document<'a> {
    /// The byte-order mark, if there is one.
    mark: &'a [u8],
    /// The bytes after it.
    body: &'a [u8],
    encoding: &'static Encoding,
    text: String,
    /// Some bytes were not text, and were replaced.
    lossy: bool,
}

pub(super) struct Edit {
    pub old: String,
    pub new: String,
}

impl<'a> Document<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self, FileError> {
        let (text, encoding, lossy) = UTF_8.decode(bytes);
        if text.contains('\0') {
            return Err(FileError::Binary);
        }
        let (mark, body) = bytes.split_at(Encoding::for_bom(bytes).map_or(0, |(_, length)| length));
        Ok(Self { mark, body, encoding, text: text.into_owned(), lossy })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Up to `limit` lines from line `first`, which counts from 1.
    pub fn page(&self, first: usize, limit: usize) -> Result<String, FileError> {
        let lines = self.text.split_inclusive('\n');
        let total = lines.clone().count();
        if total == 0 {
            return Ok("(empty)".to_owned());
        }
        if first > total {
            return Err(FileError::PastTheEnd(total));
        }
        let mut page = unix(&lines.skip(first - 1).take(limit).collect::<String>());
        let next = first.saturating_add(limit);
        if next <= total {
            page += &format!("\n[Lines {first} to {} of {total}. Continue with offset {next}.]", next - 1);
        }
        if self.lossy {
            let name = self.encoding.name();
            page +=
                &format!("\n[This file is not valid {name}. Bytes that could not be read are shown as {UNREADABLE}.]");
        }
        Ok(page)
    }

    /// The bytes of a file that has this one's form, and `content` as its text.
    pub fn rewritten(&self, content: &str) -> Result<Vec<u8>, FileError> {
        if self.lossy && content.contains(UNREADABLE) {
            return Err(FileError::Undecoded);
        }
        let content = content.strip_prefix('\u{feff}').filter(|_| !self.mark.is_empty()).unwrap_or(content);
        Ok([self.mark, &self.encode(&self.with_line_ends(content))].concat())
    }

    /// A line that was there before keeps its end, so that a file with both kinds changes only where its text does.
    fn with_line_ends(&self, content: &str) -> String {
        // Whoever writes a carriage return knows the line ends, and has chosen them.
        if !self.text.contains("\r\n") || content.contains("\r\n") {
            return content.to_owned();
        }
        let mut ends: HashMap<_, VecDeque<_>> = HashMap::new();
        for (line, end) in self.text.split_inclusive('\n').map(split_line_end).filter(|(_, end)| !end.is_empty()) {
            ends.entry(line).or_default().push_back(end);
        }
        let usual = self.usual_line_end();
        let lines = content.split_inclusive('\n').map(split_line_end).flat_map(|(line, end)| match end {
            "" => [line, ""],
            _ => [line, ends.get_mut(line).and_then(VecDeque::pop_front).unwrap_or(usual)],
        });
        lines.collect()
    }

    fn usual_line_end(&self) -> &'static str {
        if 2 * self.text.matches("\r\n").count() > self.text.matches('\n').count() { "\r\n" } else { "\n" }
    }

    /// The file's bytes after the edits, each of which is matched against the text before any of them.
    ///
    /// The bytes between the edits are copied, so those that could not be decoded stay as they are.
    pub fn edited(&self, edits: &[Edit]) -> Result<Vec<u8>, FileError> {
        let shown = unix(&self.text);
        let mut changes = Vec::new();
        for (edit, number) in edits.iter().zip(1..) {
            self.check_encodable(&edit.new)?;
            let Range { start, end } = only_match(&shown, &unix(&edit.old), number)?;
            changes.push((self.offset_as_saved(start)..self.offset_as_saved(end), &edit.new));
        }
        changes.sort_by_key(|(range, _)| range.start);

        let crlf = self.usual_line_end() == "\r\n";
        let mut bytes = self.mark.to_vec();
        let mut copied = 0;
        for (range, new) in changes {
            bytes.extend(self.body.get(copied..range.start).ok_or(FileError::Overlap)?);
            bytes.extend(self.encode(&if crlf { unix(new).replace('\n', "\r\n") } else { new.clone() }));
            copied = range.end;
        }
        bytes.extend(&self.body[copied..]);
        Ok(bytes)
    }

    /// Refuses new text that would take the place of undecoded bytes, or put UTF-8 into a file in another encoding.
    fn check_encodable(&self, new: &str) -> Result<(), FileError> {
        if !self.lossy || new.is_ascii() {
            return Ok(());
        }
        let unreadable = self.text.matches(UNREADABLE).count();
        let readable = self.text.chars().filter(|c| !c.is_ascii()).count() - unreadable;
        let is_foreign = self.mark.is_empty() && readable < unreadable;
        if is_foreign || new.contains(UNREADABLE) { Err(FileError::Undecoded) } else { Ok(()) }
    }

    /// Turns an offset in the text that the model saw into one in `body`.
    fn offset_as_saved(&self, shown: usize) -> usize {
        let returns = self.text.match_indices("\r\n").enumerate();
        let decoded = shown + returns.take_while(|(earlier, (at, _))| at - earlier < shown).count();
        if self.encoding != UTF_8 {
            // Each unit that could not be decoded became one character, and so did an odd byte at the end.
            return (2 * self.text[..decoded].encode_utf16().count()).min(self.body.len());
        }
        // Each invalid sequence became one character.
        let mut saved = 0;
        let mut rest = decoded;
        for chunk in self.body.utf8_chunks() {
            if rest <= chunk.valid().len() {
                break;
            }
            rest -= chunk.valid().len() + UNREADABLE.len_utf8();
            saved += chunk.valid().len() + chunk.invalid().len();
        }
        saved + rest
    }

    fn encode(&self, text: &str) -> Vec<u8> {
        if self.encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into()
        }
    }
}

fn unix(text: &str) -> String {
    text.replace("\r\n", "\n")
}

fn split_line_end(line: &str) -> (&str, &str) {
    let text = line.strip_suffix("\r\n").or_else(|| line.strip_suffix('\n')).unwrap_or(line);
    line.split_at(text.len())
}

fn only_match(text: &str, old: &str, number: usize) -> Result<Range<usize>, FileError> {
    let missed = || FileError::NoMatch { number, clue: near_miss::clue(text, old) };
    let start = text.find(old).ok_or_else(missed)?;
    if text.rfind(old) == Some(start) { Ok(start..start + old.len()) } else { Err(FileError::Ambiguous(number)) }
}
