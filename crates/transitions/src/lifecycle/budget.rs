//! One allowance for a request and all that it causes.

use baton_domain::{RunId, Usage};

use crate::{Result, Transaction, error::refuse};

impl Transaction<'_> {
    /// Counts a model call before it is made, so that parallel children cannot overshoot.
    pub(super) fn reserve_model_call(&mut self, id: RunId) -> Result<()> {
        let run = self.run(id)?;
        let (root, agent) = (run.root, run.session.agent().clone());
        self.agent(&agent)?;
        let Some((allowance, spent)) = self.find_run_mut(root)?.and_then(|root| {
            let spent = root.total_usage;
            Some((root.allowance.as_mut()?, spent))
        }) else {
            refuse!(Conflict, "the request that caused this work was deleted, and its budget with it");
        };
        let budget = allowance.budget;
        let exhausted = if allowance.reserved >= budget.model_calls {
            Some(("modelCalls", budget.model_calls.to_string()))
        } else if let Some(tokens) = budget.tokens.filter(|tokens| spent.tokens() >= *tokens) {
            Some(("tokens", tokens.to_string()))
        } else {
            budget.usd.filter(|usd| spent.usd >= *usd).map(|usd| ("usd", usd.to_string()))
        };
        if let Some((key, limit)) = exhausted {
            refuse!(
                Forbidden,
                "the request has spent its budget; raise agents.defaults.budget.{key} (now {limit}) to allow more"
            );
        }
        // Runners ask no unpriced model under such a budget, but a provider can fail to send the bill that it promises.
        if budget.usd.is_some() && spent.unpriced_calls > 0 {
            refuse!(
                Forbidden,
                "a model call had no known price, so budget.usd cannot be counted; give the model a cost under \
                 models.providers"
            );
        }
        allowance.reserved += 1;
        if let Some(turn) = self.run_mut(id)?.turn_mut() {
            turn.needs_price = budget.usd.is_some();
        }
        Ok(())
    }

    /// Adds what a model call consumed to its run, its session, and every run and session above.
    pub(super) fn charge(&mut self, id: RunId, usage: Usage) -> Result<()> {
        let usage = Usage { model_calls: 1, ..usage };
        let run = self.run_mut(id)?;
        run.usage += usage;
        let key = run.session.clone();
        self.session_mut(&key)?.usage += usage;
        // A session can appear in one lineage several times, as when two agents write to each other.
        let mut charged = vec![key];
        for id in self.lineage(id)? {
            let run = self.run_mut(id)?;
            run.total_usage += usage;
            let key = run.session.clone();
            if !charged.contains(&key)
                && let Some(session) = self.find_session_mut(&key)?
            {
                session.delegated_usage += usage;
                charged.push(key);
            }
        }
        Ok(())
    }
}
