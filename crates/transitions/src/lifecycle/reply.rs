//! What follows from a model's reply: its calls begin, it is the answer, or the model is asked again.

use std::collections::HashSet;

use baton_domain::{
    CallId, EntryBody, ModelReply, RunId, SessionKind, ToolOutput, control_words, limits, written_call,
};

use crate::{OpenCall, Result, Transaction};

/// How many of a turn's remarks beside calls are remembered, in case the turn ends with nothing else said.
const REMARKS_KEPT: usize = 16;

const CUT_OFF: &str = "not run: your reply was cut off at the output limit, so this call may be incomplete; \
    send less at a time, such as a long file in several parts";

impl Transaction<'_> {
    pub(super) fn record_reply(&mut self, id: RunId, mut reply: ModelReply) -> Result<()> {
        self.end_model_call(id, reply.usage)?;
        let mut seen = HashSet::new();
        for (index, call) in reply.calls.iter_mut().enumerate() {
            while !seen.insert(call.id.clone()) {
                call.id = CallId::new(format!("{}_{index}", call.id));
            }
        }
        let run = self.run_mut(id)?;
        run.model = reply.model.clone().or(run.model.take());
        let Some(turn) = run.turn_mut() else { return Ok(()) };
        turn.earlier_failures = std::mem::take(&mut turn.failures);
        turn.yielded = false;
        turn.several_calls = reply.calls.len() > 1;
        let was_reminded = std::mem::take(&mut turn.reminded);
        if reply.calls.is_empty() { self.record_answer(id, reply, was_reminded) } else { self.record_calls(id, reply) }
    }

    fn record_calls(&mut self, id: RunId, reply: ModelReply) -> Result<()> {
        let (runnable, refusal) = match reply.truncated {
            true => (0, CUT_OFF.to_owned()),
            false => {
                let most = limits::CALLS_PER_REPLY;
                (most, format!("not run: one reply can make at most {most} calls"))
            }
        };
        let refused: Vec<_> = reply.calls.iter().skip(runnable).map(|call| call.id.clone()).collect();
        let spoke = !reply.truncated && !control_words::strip(&reply.text).trim().is_empty();
        let run = self.run_mut(id)?;
        let key = run.session.clone();
        if let Some(job) = &mut run.job {
            job.calls = reply.calls.iter().cloned().map(OpenCall::new).collect();
        }
        let seq = self.append(&key, id, EntryBody::Model(reply))?;
        if let Some(turn) = self.run_mut(id)?.turn_mut().filter(|_| spoke) {
            turn.spoke_at.push(seq);
            turn.spoke_at.drain(..turn.spoke_at.len().saturating_sub(REMARKS_KEPT));
        }
        refused.iter().try_for_each(|call| self.close_call(id, call, ToolOutput::failure("error", &refusal), None))
    }

    fn record_answer(&mut self, id: RunId, reply: ModelReply, was_reminded: bool) -> Result<()> {
        let key = self.run(id)?.session.clone();
        let session = self.actor_of(id)?;
        let written = written_call::find(&reply.text, |tool| self.rights_of(&session).permits(tool));
        // A model that has been reminded, and again explains a call in a code block, is giving an example.
        let written = written.filter(|call| !(was_reminded && call.explained)).map(|call| call.tool.to_owned());
        let text = control_words::strip(&reply.text).into_owned();
        let (is_blank, truncated) = (reply.text.trim().is_empty(), reply.truncated);
        self.run_mut(id)?.skipped = control_words::ends_debate(&reply.text);
        self.append(&key, id, EntryBody::Model(reply))?;

        match written {
            Some(tool) if was_reminded => {
                let error = format!(
                    "the model twice wrote a call of {tool} as text; check that its server parses tool calls, \
                     or choose another model"
                );
                return self.fail_turn(id, error);
            }
            Some(tool) => {
                let reminder = format!(
                    "That was only text, so nothing ran. To call {tool}, put the call between <tool_call> and </tool_call>."
                );
                return self.remind(id, reminder);
            }
            None => self.say(id, text)?,
        }
        if truncated {
            let error = "the reply was cut off at the model's output limit; raise its maxTokens, or ask for less";
            return self.fail_turn(id, error.to_owned());
        }
        let run = self.run(id)?;
        // Saying nothing is a fair way to wait for children that were just started.
        let only_waits = run.awaits_children() && run.turn().is_some_and(|turn| turn.woken_by.is_empty());
        match is_blank {
            true if !was_reminded && !only_waits => self.remind(id, "Your reply was empty. Answer now.".to_owned()),
            true => self.end_blank_turn(id),
            false => self.end_turn(id),
        }
    }

    /// Has the turn go on with one more model call.
    fn remind(&mut self, id: RunId, text: String) -> Result<()> {
        let run = self.run_mut(id)?;
        let key = run.session.clone();
        if let Some(turn) = run.turn_mut() {
            turn.reminded = true;
        }
        self.append(&key, id, EntryBody::Notice { text }).map(drop)
    }

    /// Ends a turn that the model chose to end.
    pub(super) fn end_turn(&mut self, id: RunId) -> Result<()> {
        self.say_remarks(id)?;
        self.end_job(id)
    }

    /// Unlike `NO_REPLY`, an empty reply is no decision to be silent, so whoever asked must still hear something.
    fn end_blank_turn(&mut self, id: RunId) -> Result<()> {
        self.salvage_turn(id)?;
        self.say_remarks(id)?;
        if self.would_end_in_silence(id)? {
            return self.fail_turn(id, "the model's reply was empty; ask again, or choose another model".to_owned());
        }
        self.end_job(id)
    }

    fn would_end_in_silence(&mut self, id: RunId) -> Result<bool> {
        let run = self.run(id)?;
        Ok(run.replies.is_empty() && run.steers.is_empty() && !run.awaits_children())
    }

    /// Makes what the model said beside its calls the reply, if there would be no other. In a group, silence is normal.
    fn say_remarks(&mut self, id: RunId) -> Result<()> {
        let run = self.run(id)?;
        let key = run.session.clone();
        let may_be_silent = run.skipped || (run.caller.is_none() && key.kind() == SessionKind::Group);
        let spoke_at = run.turn().map(|turn| turn.spoke_at.clone()).unwrap_or_default();
        if may_be_silent || !self.would_end_in_silence(id)? {
            return Ok(());
        }
        let (mut newest_first, mut bytes) = (Vec::new(), 0);
        for seq in spoke_at.into_iter().rev() {
            let Some(EntryBody::Model(reply)) = self.entry(&key, seq)?.map(|entry| entry.body) else { continue };
            bytes += reply.text.len();
            if bytes > limits::MESSAGE_BYTES {
                break;
            }
            newest_first.push(control_words::strip(&reply.text).trim().to_owned());
        }
        newest_first.reverse();
        self.say(id, newest_first.join("\n\n"))
    }
}
