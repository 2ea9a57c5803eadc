//! Deciding what a model call is spent on, and learning from a provider that says the prompt is too long.
//!
//! Every summary moves the start of the conversation on, and every overflow either calls for a summary or shrinks
//! what is sent, down to a floor. So a turn always comes to an answer or to a failure.

use baton_domain::{Entry, EntryBody, RunId, Seq};
use baton_models::Limits;

use super::{Piece, Transcript, View, shorten::Source, view::open_allowance};

/// A generous guess, so that nothing which fits is shortened. The provider's refusal corrects it.
const BYTES_PER_TOKEN: usize = 4;

/// Below this, a conversation is of no use.
const LEAST_ROOM: usize = 2048;

/// What a turn believes about the size of its model's context.
#[derive(Debug)]
pub struct Fit {
    limits: Limits,
    /// The size of the system prompt and the tools.
    preamble: usize,
    /// For the conversation.
    room: usize,
    /// For one request for a summary.
    piece_room: usize,
    /// Everything before this entry is to be summarised before the model is asked to go on.
    goal: Seq,
}

/// What to ask the model.
#[derive(Debug)]
pub enum Plan<'a> {
    /// To go on with this conversation.
    Answer(View<'a>),
    /// To summarise its oldest part.
    Compact(Piece),
}

impl Fit {
    /// Believes the configured limits.
    pub fn new(limits: Limits, preamble: usize) -> Self {
        let room = room(limits, preamble);
        Self { limits, preamble, room, piece_room: room, goal: Seq(0) }
    }

    /// Has everything before `goal` summarised, whether or not it fits.
    #[must_use]
    pub fn compacting_to(self, goal: Seq) -> Self {
        Self { goal, ..self }
    }

    /// The whole conversation, if it fits.
    pub fn whole<'a>(&self, transcript: &'a Transcript) -> Option<View<'a>> {
        Some(View::of(transcript, self.room)).filter(|view| view.size() <= self.room)
    }

    /// Whether a summary is coming, and there is still room to ask the model something before it.
    pub fn is_filling_up(&self, transcript: &Transcript) -> bool {
        let Some(view) = self.whole(transcript).filter(|view| view.size() + LEAST_ROOM <= self.room) else {
            return false;
        };
        let tokens = transcript.counted_tokens().unwrap_or_default();
        let is_ordered = view.groups.first().is_some_and(|first| first.start < self.goal);
        tokens < self.limits.context_window
            && (is_ordered || view.size() >= self.room / 5 * 4 || tokens >= prompt_tokens(self.limits) / 5 * 4)
    }

    /// What the next model call is for.
    pub fn plan<'a>(&mut self, transcript: &'a Transcript) -> Plan<'a> {
        let view = View::of(transcript, self.room);
        let nearly_full = prompt_tokens(self.limits)..=self.limits.context_window;
        if view.size() > self.room || transcript.counted_tokens().is_some_and(|tokens| nearly_full.contains(&tokens)) {
            self.aim_to_compact(&view);
        }
        match Piece::of(&view, self.goal, self.piece_room) {
            Some(piece) => Plan::Compact(piece),
            None => Plan::Answer(view),
        }
    }

    /// Copies of the requests of the `live` runs that `piece` covers. Only those that cannot fit are shortened.
    pub fn open_requests(&self, transcript: &Transcript, piece: &Piece, live: &[RunId]) -> Vec<Entry> {
        let open = transcript.open_before(piece.keep_from, live);
        let allowance = open_allowance(open.iter().copied(), self.room);
        let mut open: Vec<Entry> = open.into_iter().cloned().collect();
        for Entry { seq, body, .. } in &mut open {
            if let EntryBody::User { text, .. } | EntryBody::Agent { text, .. } | EntryBody::Skill { text, .. } = body {
                *text = allowance.text(text, Source::Entry(*seq)).into_owned();
            }
        }
        open
    }

    /// Takes note that a model with this window refused `plan` as too long. Returns whether less can be sent.
    pub fn overflowed(&mut self, plan: &Plan<'_>, context_window: u64) -> bool {
        self.limits.context_window = self.limits.context_window.min(context_window);
        let stated_room = room(self.limits, self.preamble);
        let less = match plan {
            Plan::Compact(piece) => halve(&mut self.piece_room, piece.request.len()),
            Plan::Answer(view) if stated_room < view.size().min(self.room) => true,
            Plan::Answer(view) => self.compact_if_worthwhile(view) || halve(&mut self.room, view.size()),
        };
        self.room = self.room.min(stated_room);
        self.piece_room = self.piece_room.min(self.room);
        less
    }

    /// Summarising comes before shortening, unless the newest group is nearly all there is.
    fn compact_if_worthwhile(&mut self, view: &View<'_>) -> bool {
        let older: usize = view.groups.iter().rev().skip(1).map(|group| group.size).sum();
        let worthwhile = older > 0 && (older >= view.size() / 8 || view.size().min(self.room) <= LEAST_ROOM);
        if worthwhile {
            self.room = self.room.min(view.size().max(LEAST_ROOM));
            self.piece_room = self.piece_room.min((self.room - self.room / 4).max(LEAST_ROOM));
            self.aim_to_compact(view);
        }
        worthwhile
    }

    fn aim_to_compact(&mut self, view: &View<'_>) {
        self.goal = self.goal.max(view.start_of_newest(view.size().min(self.room) / 4));
    }
}

/// Makes `room` half of what was refused. Returns whether that is any less.
fn halve(room: &mut usize, refused: usize) -> bool {
    let refused = refused.min(*room);
    *room = (refused / 2).max(LEAST_ROOM);
    refused > LEAST_ROOM
}

/// The part of the window that is not kept for the reply.
fn prompt_tokens(limits: Limits) -> u64 {
    limits.context_window - limits.max_output.min(limits.context_window / 4)
}

fn room(limits: Limits, preamble: usize) -> usize {
    let tokens = usize::try_from(prompt_tokens(limits)).unwrap_or(usize::MAX);
    tokens.saturating_mul(BYTES_PER_TOKEN).saturating_sub(preamble).max(LEAST_ROOM)
}
