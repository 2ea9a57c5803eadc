//! Says why an edit's `oldText` is not in a file, when the difference is one that nobody can see.

use baton_config::Secrets;
use baton_domain::text::excerpt;
use unicode_normalization::char::decompose_compatible;

/// What the model should do about an `old` that is not in `text`.
pub(super) fn clue(text: &str, old: &str) -> String {
    if old.contains(Secrets::MARK) {
        return format!("{} stands for a secret that you are not shown, so match only text beside it", Secrets::MARK);
    }
    lookalike(text, old.trim()).unwrap_or_else(|| "read the file and copy the text exactly".to_owned())
}

fn lookalike(text: &str, old: &str) -> Option<String> {
    let plain = |text: &str| plain_characters(text).map(|(_, c)| c).collect::<String>();
    let (haystack, needle) = (plain(text), plain(old));
    let skipped = haystack[..haystack.find(&needle)?].chars().count();
    let mut places = plain_characters(text).skip(skipped).take(needle.chars().count()).map(|(at, _)| at);
    let start = places.next()?;
    let last = places.last().unwrap_or(start);
    let found = &text[start..last + text[last..].chars().next()?.len_utf8()];

    let line = |at: usize| 1 + text[..at].matches('\n').count();
    let difference = found.char_indices().zip(old.chars()).find(|((_, there), asked)| there != asked);
    let Some(((at, there), asked)) = difference else {
        return Some(format!(
            "line {} differs from it only in the space or invisible characters at its ends",
            line(start)
        ));
    };
    Some(format!(
        "line {} has {} where oldText has {}. The text there is: {}",
        line(start + at),
        describe(there),
        describe(asked),
        excerpt(found, 600)
    ))
}

/// The characters of a text with those that look alike made the same, each with its place. Space is left out.
fn plain_characters(text: &str) -> impl Iterator<Item = (usize, char)> {
    text.char_indices().flat_map(|(at, original)| {
        // Only what is not ASCII can be made of several characters, and an empty list costs no allocation.
        let mut parts = Vec::new();
        if !original.is_ascii() {
            decompose_compatible(original, |part| parts.push(part));
        }
        let parts = original.is_ascii().then_some(original).into_iter().chain(parts);
        parts.filter(|c| !c.is_whitespace() && !is_invisible(*c)).map(move |c| (at, straightened(c)))
    })
}

fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{fe0f}' | '\u{feff}')
}

fn straightened(c: char) -> char {
    match c {
        '\u{2018}'..='\u{201b}' | '\u{2bc}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        _ => c,
    }
}

fn describe(c: char) -> String {
    let name = match c {
        ' ' => "a space".to_owned(),
        '\t' => "a tab".to_owned(),
        '\n' => "a line break".to_owned(),
        '\u{a0}' | '\u{202f}' => "a no-break space".to_owned(),
        '\u{2018}'..='\u{201f}' => format!("the curly quote {c}"),
        '\u{300}'..='\u{36f}' => "a combining accent".to_owned(),
        _ if c.is_whitespace() => "a special space".to_owned(),
        _ if is_invisible(c) => "an invisible character".to_owned(),
        _ => c.to_string(),
    };
    format!("{name} (U+{:04X})", u32::from(c))
}
