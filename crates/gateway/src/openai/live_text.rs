//! Merges a run's live text, which can be lost, late or begun again, with its stored replies, which are the truth.
//!
//! What has been sent cannot be taken back. So live text is only a head start: every stored reply is completed
//! from what was sent of it, and text that turns out not to be a reply stays as a paragraph of its own.

use baton_proto::v1::TextDelta;

use super::answer::BLANK_LINE;

/// The most live text followed for one model call. The rest comes with the stored reply.
const DRAFT_BYTES: usize = 256 << 10;

/// The text of one streamed answer. Methods return what is to be sent next, which may be nothing.
#[derive(Default)]
pub(super) struct LiveText {
    /// The stored replies that have been sent whole.
    replies: Vec<String>,
    /// What has been sent of the last paragraph, unless that is a whole reply.
    open: String,
    has_sent: bool,
    draft: Option<Draft>,
}

/// The beginning of the text of one try of one model call.
struct Draft {
    attempt_id: String,
    text: String,
    released: bool,
}

impl LiveText {
    /// Takes a piece of live text. A new draft is held back until [`Self::release`].
    pub(super) fn hear(&mut self, delta: TextDelta) -> String {
        if delta.progress {
            self.drop_held();
        }
        if let Some(draft) = self.draft.as_mut().filter(|draft| draft.attempt_id == delta.attempt_id) {
            if draft.text.len() == delta.offset as usize && draft.text.len() < DRAFT_BYTES {
                draft.text.push_str(&delta.text);
            }
        } else if delta.offset == 0 && !delta.progress {
            self.draft = Some(Draft { attempt_id: delta.attempt_id, text: delta.text, released: false });
        }
        self.show_draft()
    }

    /// Names the draft that is being held back.
    pub(super) fn held(&self) -> Option<&str> {
        self.draft.as_ref().filter(|draft| !draft.released).map(|draft| draft.attempt_id.as_str())
    }

    /// How much of the current draft has arrived.
    pub(super) fn draft_bytes(&self) -> usize {
        self.draft.as_ref().map_or(0, |draft| draft.text.len())
    }

    /// Lets the draft through. The replies that were stored before it must have been passed to [`Self::stored`].
    pub(super) fn release(&mut self) -> String {
        if let Some(draft) = &mut self.draft {
            draft.released = true;
        }
        self.show_draft()
    }

    /// Forgets the draft that is being held back, because its model call is over.
    pub(super) fn drop_held(&mut self) {
        self.draft.take_if(|draft| !draft.released);
    }

    pub(super) fn reply_count(&self) -> usize {
        self.replies.len()
    }

    /// Takes all of the run's replies so far.
    pub(super) fn stored(&mut self, replies: Vec<String>) -> String {
        let mut out = String::new();
        for reply in replies.into_iter().skip(self.replies.len()) {
            out += &self.paragraph(&reply);
            self.replies.push(reply);
            self.draft.take_if(|draft| draft.released);
        }
        out
    }

    /// Takes a whole paragraph.
    pub(super) fn paragraph(&mut self, text: &str) -> String {
        let out = if text.is_empty() { String::new() } else { self.continue_with(text) };
        self.open.clear();
        out
    }

    fn show_draft(&mut self) -> String {
        let Some(draft) = self.draft.take_if(|draft| draft.released) else { return String::new() };
        // Space at the end waits for more text, since the stored reply may lack it.
        let text = draft.text.trim_end();
        // Text that repeats what has been sent is late, or a second try that has not caught up with the first.
        let mut sent = self.replies.iter().chain(std::iter::once(&self.open));
        let is_repeat = sent.any(|sent| sent.trim_start().starts_with(text.trim_start()));
        let out = if is_repeat { String::new() } else { self.continue_with(text) };
        if !out.is_empty() {
            text.clone_into(&mut self.open);
        }
        self.draft = Some(draft);
        out
    }

    /// The rest of `text` if the open paragraph is its beginning, else all of it as a new paragraph.
    fn continue_with(&mut self, text: &str) -> String {
        let begun = self.open.trim_start();
        if let Some(rest) = text.trim_start().strip_prefix(begun).filter(|_| !begun.is_empty()) {
            return rest.to_owned();
        }
        if std::mem::replace(&mut self.has_sent, true) { format!("{BLANK_LINE}{text}") } else { text.to_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    enum Step {
        Hear(&'static str, u32, &'static str),
        Release,
        Stored(&'static [&'static str]),
    }
    use Step::*;

    fn delta(attempt: &str, offset: u32, text: &str) -> TextDelta {
        TextDelta { attempt_id: attempt.into(), offset, text: text.into(), ..Default::default() }
    }

    fn sent(steps: &[Step]) -> Vec<String> {
        let mut live = LiveText::default();
        let pieces = steps.iter().map(|step| match step {
            Hear(attempt, offset, text) => live.hear(delta(attempt, *offset, text)),
            Release => live.release(),
            Stored(replies) => live.stored(replies.iter().map(|&reply| reply.to_owned()).collect()),
        });
        pieces.filter(|piece| !piece.is_empty()).collect()
    }

    #[test]
    fn a_reply_is_completed_after_a_lost_piece() {
        let steps = [Hear("a", 0, "One "), Release, Hear("a", 8, "three"), Stored(&["One two three"])];
        assert_eq!(sent(&steps), ["One", " two three"]);
    }

    #[test]
    fn a_second_try_with_the_same_words_goes_on_in_place() {
        let steps = [Hear("a", 0, "One two"), Release, Hear("b", 0, "One"), Release, Hear("b", 3, " two three")];
        assert_eq!(sent(&steps), ["One two", " three"]);
    }

    #[test]
    fn a_second_try_with_other_words_is_a_new_paragraph() {
        assert_eq!(sent(&[Hear("a", 0, "One tw"), Release, Stored(&["Uno dos"])]), ["One tw", "\n\nUno dos"]);
    }

    #[test]
    fn text_that_arrives_after_its_reply_is_not_sent_again() {
        let steps = [Stored(&["Started."]), Hear("a", 0, "Star"), Release, Hear("a", 4, "ted.\n")];
        assert_eq!(sent(&steps), ["Started."]);
    }

    #[test]
    fn held_progress_is_never_sent_and_equal_replies_both_are() {
        let steps = [Hear("a", 0, "Let me look."), Stored(&["Done.", ""]), Stored(&["Done.", "", "Done."])];
        assert_eq!(sent(&steps), ["Done.", "\n\nDone."]);
    }

    #[test]
    fn held_text_is_dropped_when_a_tool_call_begins() {
        let mut live = LiveText::default();
        live.hear(delta("a", 0, "Let me look."));
        live.hear(TextDelta { progress: true, ..delta("a", 12, "") });
        assert_eq!((live.release().as_str(), live.held()), ("", None));
    }

    #[test]
    fn whatever_is_lost_late_or_repeated_the_text_is_the_stored_replies() {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let word = |random: &mut fastrand::Rng| ["a", "b ", "搜", "\n\nc"][random.usize(..4)];
            let replies: Vec<String> =
                (0..3).map(|_| (0..random.usize(1..6)).map(|_| word(&mut random)).collect()).collect();
            let replies: Vec<_> = replies.iter().map(|reply| reply.trim().to_owned()).collect();
            let (mut live, mut out) = (LiveText::default(), String::new());
            for (turn, reply) in replies.iter().enumerate() {
                let mut stored = turn;
                for attempt in 0..random.usize(1..3) {
                    for (offset, character) in reply.char_indices() {
                        let piece = delta(&format!("{turn}.{attempt}"), offset as u32, &character.to_string());
                        for _ in 0..[0, 1, 1, 1, 1, 2][random.usize(..6)] {
                            out += &live.hear(piece.clone());
                        }
                        stored = stored.max(turn + usize::from(random.u8(..12) == 0));
                        if random.bool() {
                            out += &live.stored(replies[..stored].to_vec());
                            out += &live.release();
                        }
                    }
                }
            }
            out += &live.stored(replies.clone());
            assert_eq!(out, replies.join(BLANK_LINE), "seed {seed}");
        }
    }
}
