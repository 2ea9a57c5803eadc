//! A session's inbox: everything addressed to it joins the transcript between turns, in order.

use baton_domain::{AgentMessageKind, EntryBody, RequestId, RunId, SessionKey, limits};

use super::check_message;
use crate::{LetterId, Lifetime, Result, State, Transaction, Waiting, error::refuse};

impl Transaction<'_> {
    /// Queues a new run's first turn.
    pub(crate) fn enqueue(&mut self, id: RunId, message: EntryBody) -> Result<()> {
        let letter = self.write_letter(message);
        self.enqueue_letter(id, letter)
    }

    pub(super) fn enqueue_letter(&mut self, id: RunId, letter: LetterId) -> Result<()> {
        let key = self.queue_for_turn(id, Waiting::Start(id, letter))?;
        self.session_mut(&key)?.latest = Some(id);
        Ok(())
    }

    pub(super) fn queue_for_turn(&mut self, id: RunId, item: Waiting) -> Result<SessionKey> {
        let run = self.run_mut(id)?;
        run.state = State::Queued;
        let key = run.session.clone();
        self.session_mut(&key)?.inbox.push_back(item);
        self.stir_session(&key);
        Ok(key)
    }

    /// Adds something to a transcript as soon as no turn is in the way. It starts no turn.
    pub(super) fn note(&mut self, key: &SessionKey, run: RunId, body: EntryBody) -> Result<()> {
        let letter = self.write_letter(body);
        self.session_mut(key)?.inbox.push_back(Waiting::Note(run, letter));
        self.stir_session(key);
        Ok(())
    }

    /// Works through a session's inbox until a run takes the turn.
    pub(crate) fn advance_session(&mut self, key: &SessionKey) -> Result<()> {
        while self.can_take_next(key)? {
            match self.session_mut(key)?.inbox.pop_front() {
                Some(Waiting::Note(run, letter)) => self.deliver_letter(key, run, letter)?,
                Some(Waiting::Start(run, letter)) => self.begin_turn(run, Some(letter))?,
                Some(Waiting::Wake(run)) => self.begin_turn(run, None)?,
                None => {}
            }
        }
        let now = self.now;
        match self.find_session(key)? {
            Some(session) if session.lifetime == Lifetime::Deleted && session.is_idle() => {
                self.set_client_copy(key, None)?;
                self.changes.deleted.insert(key.clone());
            }
            Some(session) if session.due().is_some_and(|due| due <= now) => {
                self.session_mut(key)?.lifetime = Lifetime::Archived;
            }
            _ => {}
        }
        Ok(())
    }

    fn can_take_next(&mut self, key: &SessionKey) -> Result<bool> {
        let Some(session) = self.find_session(key)? else { return Ok(false) };
        if session.turn.is_some() || session.inbox.is_empty() {
            return Ok(false);
        }
        // Nothing overtakes the task of a child that waits for a place under `maxConcurrent`.
        let Some(&oldest) = session.live.first().filter(|_| session.is_spawned()) else { return Ok(true) };
        Ok(!matches!(self.run(oldest)?.state, State::Throttled(_)))
    }

    fn deliver_letter(&mut self, key: &SessionKey, run: RunId, letter: LetterId) -> Result<()> {
        if let Some(body) = self.take_letter(letter)? {
            self.append(key, run, body)?;
        }
        Ok(())
    }

    /// Gives a live run a correction from an API caller.
    pub fn steer(&mut self, id: RunId, text: String, request: Option<RequestId>) -> Result<()> {
        if let Some(request) = request
            && self.is_repeated_steer(id, request, &text)?
        {
            return Ok(());
        }
        self.add_steer(id, None, text)?;
        self.settle()
    }

    pub(crate) fn add_steer(&mut self, id: RunId, from: Option<SessionKey>, text: String) -> Result<()> {
        check_message(&text)?;
        let id = self.run(id)?.follows.unwrap_or(id);
        let run = self.run(id)?;
        if run.is_closed() || run.bridge.is_some() {
            refuse!(Conflict, "run {id} takes no more turns; send its session a new message instead");
        }
        if run.steers.len() >= limits::INBOX_LENGTH {
            refuse!(Busy, "run {id} has {} corrections to read already; wait, or cancel it", limits::INBOX_LENGTH);
        }
        let letter = self.write_letter(match from {
            Some(from) => EntryBody::Agent { from, kind: AgentMessageKind::Steer, text },
            None => EntryBody::User { text, sender: None },
        });
        self.run_mut(id)?.steers.push(letter);
        self.stir_run(id);
        Ok(())
    }

    /// Lets a run's corrections join the transcript. Only safe while no model call is under way and no call is open.
    pub(super) fn admit_steers(&mut self, id: RunId) -> Result<()> {
        let run = self.run_mut(id)?;
        let key = run.session.clone();
        std::mem::take(&mut run.steers).into_iter().try_for_each(|letter| self.deliver_letter(&key, id, letter))
    }
}
