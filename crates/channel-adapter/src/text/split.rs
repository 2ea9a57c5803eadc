//! The one splitter. It cuts between paragraphs, else lines, else words, else grapheme clusters.
//!
//! Lengths are counted in UTF-16 units, which is never less than what a platform counts. The same text always gives
//! the same pieces, so a count of pieces says how far a delivery has come.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

/// The most bytes in a line that counts as a code fence. It bounds what closing and reopening a block adds.
const FENCE_LINE_BYTES: usize = 80;

/// Splits text that has no markup into pieces of at most `limit`. Only white space at the cuts is left out.
pub fn split_plain(text: &str, limit: usize) -> Vec<String> {
    split(text, limit, &[])
}

/// Splits Markdown like [`split_plain`]. A code block is closed at a cut, and reopened in the next piece.
pub fn split_markdown(text: &str, limit: usize) -> Vec<String> {
    split(text, limit, &code_blocks(text))
}

fn split(text: &str, limit: usize, blocks: &[CodeBlock<'_>]) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let (piece, end) = next_piece(text, start, limit, blocks);
        pieces.extend(Some(piece).filter(|piece| !piece.is_empty()));
        start = end;
    }
    pieces
}

/// The piece that begins at `start`, and where the next begins.
fn next_piece(text: &str, start: usize, limit: usize, blocks: &[CodeBlock<'_>]) -> (String, usize) {
    let rest = &text[start..];
    if prefix(rest, limit).len() == rest.len() {
        let last = assemble(text, start..text.len(), blocks);
        if width(&last) <= limit {
            return (last, text.len());
        }
    }
    let reopening = block_around(blocks, start).map_or(0, |block| width(block.opener) + 1);
    let closing = if blocks.is_empty() { 0 } else { FENCE_LINE_BYTES + 1 };
    let cut = start + best_cut(rest, limit.saturating_sub(reopening + closing));
    // A cut inside a fence line, or next to one, would leave an empty block behind.
    let end = match block_around(blocks, cut) {
        Some(block) if cut <= block.code.start && start < block.whole.start => block.whole.start,
        Some(block) if cut >= block.code.end => block.whole.end,
        _ => cut,
    };
    (assemble(text, start..end, blocks), end)
}

/// The text of `span`, with the fences that make it stand alone.
fn assemble(text: &str, span: Range<usize>, blocks: &[CodeBlock<'_>]) -> String {
    if text[span.clone()].trim().is_empty() {
        return String::new();
    }
    let mut piece = String::new();
    let mut start = span.start;
    if let Some(block) = block_around(blocks, start) {
        // The block may belong to a list item that this piece lacks, so its fences lose their indentation.
        let code = &text[start..span.end.min(block.code.end)];
        piece.extend([block.opener, "\n", code.trim_end(), "\n", block.marker, "\n"]);
        start = span.end.min(block.whole.end);
    }
    piece.push_str(&text[start..span.end]);
    piece.truncate(piece.trim_end().len());
    if let Some(block) = block_around(blocks, span.end).filter(|block| start <= block.whole.start) {
        piece.extend(["\n", block.indent, block.marker]);
    }
    piece.trim_start_matches(['\r', '\n']).to_owned()
}

/// The byte length of the best first part of `text` that is at most `room` wide. Never zero.
fn best_cut(text: &str, room: usize) -> usize {
    let fitting = prefix(text, room.max(2)).len();
    // One more character shows whether the last cluster ends where the room does.
    let window = &text[..text.ceil_char_boundary(fitting + 1)];
    let (mut paragraph, mut line, mut word, mut cluster) = (0, 0, 0, 0);
    for (at, grapheme) in window.grapheme_indices(true).take_while(|(at, grapheme)| at + grapheme.len() <= fitting) {
        cluster = at + grapheme.len();
        if grapheme.ends_with('\n') {
            paragraph = if line == at { cluster } else { paragraph };
            line = cluster;
        } else if matches!(grapheme, " " | "\t" | "。" | "，") {
            word = cluster;
        }
    }
    // A better kind of cut is worth a shorter piece, up to a point. A cluster wider than a message must break.
    [(paragraph, fitting / 2), (line, fitting / 4), (word, fitting / 2), (cluster, 0)]
        .into_iter()
        .find_map(|(cut, least)| (cut > least).then_some(cut))
        .unwrap_or(fitting)
}

fn width(text: &str) -> usize {
    text.chars().map(char::len_utf16).sum()
}

/// The longest start of `text` that is at most `room` wide.
fn prefix(text: &str, room: usize) -> &str {
    let mut used = 0;
    let overflow = text.char_indices().find(|(_, character)| {
        used += character.len_utf16();
        used > room
    });
    overflow.map_or(text, |(at, _)| &text[..at])
}

/// A fenced code block.
struct CodeBlock<'a> {
    /// With both fence lines.
    whole: Range<usize>,
    /// Between the fence lines.
    code: Range<usize>,
    closed: bool,
    indent: &'a str,
    /// The run of backticks or tildes.
    marker: &'a str,
    /// The marker and the language.
    opener: &'a str,
}

impl<'a> CodeBlock<'a> {
    /// The block that `line`, at byte `at`, opens. Until it is closed it reaches to `end`.
    fn open(line: &'a str, at: usize, end: usize) -> Option<Self> {
        let opener = line.trim();
        let sign = opener.chars().next().filter(|sign| matches!(sign, '`' | '~'))?;
        let (marker, language) = opener.split_at(opener.len() - opener.trim_start_matches(sign).len());
        let indent = &line[..line.len() - line.trim_start().len()];
        let block = Self { whole: at..end, code: at + line.len()..end, closed: false, indent, marker, opener };
        (marker.len() >= 3 && !language.contains('`')).then_some(block)
    }

    fn is_closed_by(&self, line: &str) -> bool {
        let rest = line.trim().strip_prefix(self.marker);
        rest.is_some_and(|rest| rest.chars().all(|sign| self.marker.starts_with(sign)))
    }
}

fn code_blocks(text: &str) -> Vec<CodeBlock<'_>> {
    let mut blocks: Vec<CodeBlock<'_>> = Vec::new();
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let at = end;
        end += line.len();
        match blocks.last_mut().filter(|block| !block.closed) {
            _ if line.len() > FENCE_LINE_BYTES => {}
            Some(block) if block.is_closed_by(line) => {
                block.code.end = at;
                block.whole.end = end;
                block.closed = true;
            }
            Some(_) => {}
            None => blocks.extend(CodeBlock::open(line, at, text.len())),
        }
    }
    blocks
}

/// The block that is open at byte `at`.
fn block_around<'b, 'a>(blocks: &'b [CodeBlock<'a>], at: usize) -> Option<&'b CodeBlock<'a>> {
    let begun = blocks.partition_point(|block| block.whole.start < at);
    blocks[..begun].last().filter(|block| at < block.whole.end || !block.closed)
}
