//! Small operations on people's text. All cut on character boundaries.

use unicase::UniCase;
use unicode_normalization::UnicodeNormalization;

/// The first `characters` of `text`, with `…` if there was more.
pub fn excerpt(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A text that has about `bytes` at most. A longer one keeps its start and its end, with a note between them.
pub fn without_middle(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(bytes / 2), text.ceil_char_boundary(text.len() - bytes / 2));
    format!("{}\n[{} bytes are left out here.]\n{}", &text[..head], tail - head, &text[tail..])
}

/// The form in which names are compared: case, width and surrounding space do not matter.
pub fn fold(name: &str) -> String {
    UniCase::new(name.nfkc().collect::<String>().trim()).to_folded_case()
}

/// The candidate that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-', ' '], "");
    let word = plain(word);
    let word = word.strip_suffix("list").filter(|stem| ["allow", "deny"].contains(stem)).unwrap_or(&word);
    let distance = |candidate: &str| strsim::osa_distance(word, &plain(candidate));
    let near = |candidate: &&str| distance(candidate) <= if candidate.len() <= 5 { 1 } else { 2 };
    candidates.into_iter().filter(near).min_by_key(|candidate| distance(candidate))
}

/// A span of time, rounded to the unit that a person would use.
pub fn span_in_words(span: std::time::Duration) -> String {
    match span.as_secs_f64() {
        seconds if seconds < 120.0 => format!("{seconds:.0} s"),
        seconds if seconds < 7200.0 => format!("{:.0} minutes", seconds / 60.0),
        seconds if seconds < 172_800.0 => format!("{:.0} hours", seconds / 3600.0),
        seconds => format!("{:.0} days", seconds / 86_400.0),
    }
}

/// The end of a text, of at most `bytes`.
pub fn last_bytes(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The start of the last line that is not blank.
pub fn last_line(text: &str) -> String {
    excerpt(text.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default(), 200)
}

/// A program's output without the lines that a carriage return has overwritten, as those of a progress bar are.
pub fn as_terminal_shows(output: &str) -> String {
    let shown = output.split_inclusive('\n').map(|line| {
        let last_word = line.trim_end_matches(['\r', '\n']).rfind('\r');
        &line[last_word.map_or(0, |at| at + 1)..]
    });
    shown.collect()
}

#[cfg(test)]
mod tests {
    use super::fold;

    #[test]
    fn names_that_differ_only_in_case_or_width_are_equal() {
        for (a, b) in [(" Straße", "STRASSE"), ("οδοσ", "ΟΔΟΣ"), ("Ｊｕｄｇｅ", "judge")] {
            assert_eq!(fold(a), fold(b));
        }
    }
}
