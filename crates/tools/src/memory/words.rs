//! What counts as a word. Scripts that put no spaces between words are searched by characters and their pairs.

use std::collections::BTreeSet;

use baton_domain::text::fold;

/// The most terms of one query.
const TERMS: usize = 128;

fn has_no_spaces(c: char) -> bool {
    let is_thai_to_khmer = matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}');
    let is_east_asian = matches!(c, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}');
    is_thai_to_khmer || is_east_asian
}

/// The text with spaces around each term that the index could not find by itself.
pub(super) fn for_index(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    let (mut spaced, mut before) = (String::new(), None);
    for c in fold(text).chars() {
        if has_no_spaces(c) {
            spaced.extend([' ', c, ' ']);
            spaced.extend(before.into_iter().flat_map(|before| [before, c, ' ']));
        } else {
            spaced.push(c);
        }
        before = Some(c).filter(|c| has_no_spaces(*c));
    }
    spaced
}

/// A query for any of a text's terms. Each is quoted, so nothing in the text is an operator.
pub(super) fn for_query(text: &str) -> Option<String> {
    let spaced = for_index(&text[..text.floor_char_boundary(4096)]);
    let is_gap = |c: char| c.is_whitespace() || c.is_control() || c == '"' || "，。、；：？！".contains(c);
    let terms: BTreeSet<_> =
        spaced.split(is_gap).filter(|term| term.contains(char::is_alphanumeric)).take(TERMS).collect();
    // A date or a name with a hyphen counts as a whole, and so do its parts.
    let parts = terms.iter().flat_map(|term| term.split(|c: char| c.is_ascii_punctuation())).filter(|it| it.len() > 2);
    let all: BTreeSet<_> =
        terms.iter().copied().chain(parts).take(2 * TERMS).map(|term| format!("\"{term}\"")).collect();
    (!all.is_empty()).then(|| Vec::from_iter(all).join(" OR "))
}
