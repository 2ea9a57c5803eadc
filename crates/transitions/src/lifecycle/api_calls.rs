//! A call through the API that is answered before its work has ended, such as a spawn.
//!
//! Lists show requests, and not what they caused. So the call's run lasts as long as that work, and ends as it does.

use baton_domain::{Ending, RunId};

use crate::{Clock, Delivery, Result, RunKind, Transaction};

impl Transaction<'_> {
    /// Moves a run that has no job, if it is such a call. Returns whether it is one.
    pub(super) fn follow_work(&mut self, id: RunId) -> Result<bool> {
        if let Some(work) = self.run(id)?.follows {
            let outcome = self.find_run(work)?.map(|work| (work.ending(), work.error.clone()));
            if let (Some(ending), error) = outcome.unwrap_or((Some(Ending::Ok), None)) {
                self.run_mut(id)?.error = error;
                self.close_run(id, ending)?;
            }
            return Ok(true);
        }
        let Some(work) = self.work_left_running(id)? else { return Ok(false) };
        let run = self.run_mut(id)?;
        run.follows = Some(work);
        // The work has a deadline of its own.
        run.clock = Clock::Unlimited;
        let key = run.session.clone();
        self.session_mut(&key)?.live.retain(|live| *live != id);
        Ok(true)
    }

    fn work_left_running(&mut self, id: RunId) -> Result<Option<RunId>> {
        let run = self.run(id)?;
        let takes_no_turn = run.kind == RunKind::ToolCall && run.turns == 0 && run.steers.is_empty();
        let child = run.children.first().filter(|child| matches!(child.delivery, Delivery::Note | Delivery::Channel));
        let Some(work) = child.filter(|_| takes_no_turn).map(|child| child.run) else { return Ok(None) };
        // A run's children include what it has adopted from a child that has ended.
        let caller = self.find_run(work)?.and_then(|work| work.caller.as_ref());
        Ok(caller.is_some_and(|caller| caller.run == id).then_some(work))
    }
}
