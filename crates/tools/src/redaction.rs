//! Keeps secrets out of what a model is shown, and the mark that replaces them out of files.

use std::borrow::Cow;

use baton_config::Secrets;
use baton_domain::{Checksum, Seen, Sighting};

/// How many of one result's redacted lines a session remembers, so that they do not push its files out.
const LINES_REMEMBERED: usize = 16;

/// Replaces the secrets in a result, and gives the lines in which it did.
pub(crate) fn redact(secrets: &Secrets, text: &mut String) -> Vec<Sighting> {
    let Cow::Owned(redacted) = secrets.redact(text) else { return Vec::new() };
    let lines = text.lines().map(|line| secrets.redact(line)).filter(|line| matches!(line, Cow::Owned(_)));
    let sightings = lines.map(|line| digest(&line)).map(|line| Sighting { subject: line, content: line });
    let sightings = sightings.take(LINES_REMEMBERED).collect();
    *text = redacted;
    sightings
}

/// Whether changing a file's text from `old` to `new` would store the mark where a secret belongs.
///
/// The mark alone proves nothing, since people write it too. It counts in a file that holds a secret, and in a line
/// that the session was shown redacted, wherever that is copied to.
pub(crate) fn is_stored_by(secrets: &Secrets, seen: &Seen, old: &str, new: &str) -> bool {
    let marks = |text: &str| text.matches(Secrets::MARK).count();
    let was_shown = |line: &str| line.contains(Secrets::MARK) && seen.content_of(digest(line)).is_some();
    marks(new) > marks(old) && (matches!(secrets.redact(old), Cow::Owned(_)) || new.lines().any(was_shown))
}

/// No path starts with a NUL, so a line is never taken for a file.
fn digest(line: &str) -> Checksum {
    Checksum::of(format!("\0{}", line.trim()).as_bytes())
}
