//! One allowance for a request and all that it causes, and within it those that spawns give their children.

use baton_domain::{ModelRef, RunId, Usage};

use super::accounts;
use crate::{Allowance, Result, Transaction, error::refuse};

/// Counts a model call before it is made, so that parallel children cannot overshoot.
pub(crate) fn reserve_model_call(tx: &mut Transaction, id: RunId) -> Result<()> {
    let agent = tx.run(id)?.session.agent().clone();
    tx.agent(&agent)?;
    let needs_price = check_room(tx, id)?;
    for (holder, allowance, _) in allowances(tx, id)? {
        tx.run_mut(holder)?.allowance = Some(Allowance { reserved: allowance.reserved.saturating_add(1), ..allowance });
    }
    if let Some(turn) = tx.run_mut(id)?.turn_mut() {
        turn.reserved = true;
        turn.needs_price = needs_price;
    }
    Ok(())
}

/// Refuses a run that may make no further model call. Returns whether any of its limits is in dollars.
pub(crate) fn check_room(tx: &mut Transaction, id: RunId) -> Result<bool> {
    let source = &tx.run(id)?.source;
    let (root, principal) = (source.root, source.requester.principal.clone());
    let allowances = allowances(tx, id)?;
    if allowances.last().is_none_or(|(holder, ..)| *holder != root) {
        refuse!(BudgetSpent, "the request that caused this work was deleted, and its budget with it");
    }
    allowances.iter().try_for_each(|(holder, allowance, spent)| check(allowance, *spent, *holder == root))?;
    Ok(accounts::check(tx, &principal)? || allowances.iter().any(|(_, allowance, _)| allowance.budget.usd.is_some()))
}

/// How many more model calls a run and all below it can make.
pub(crate) fn calls_left(tx: &mut Transaction, id: RunId) -> Result<u32> {
    let left = |(_, allowance, _): (_, Allowance, _)| allowance.budget.model_calls.saturating_sub(allowance.reserved);
    Ok(allowances(tx, id)?.into_iter().map(left).min().unwrap_or(0))
}

/// The allowances that a run draws on, nearest first, each with its holder and what has been spent of it.
fn allowances(tx: &mut Transaction, id: RunId) -> Result<Vec<(RunId, Allowance, Usage)>> {
    let mut found = Vec::new();
    for holder in tx.lineage(id)? {
        let run = tx.run(holder)?;
        found.extend(run.allowance.map(|allowance| (holder, allowance, run.total_usage)));
    }
    Ok(found)
}

/// Whether at most a fifth is left of any allowance that a run draws on, counting the call that it has just reserved.
pub(crate) fn is_nearly_spent(tx: &mut Transaction, id: RunId) -> Result<bool> {
    Ok(allowances(tx, id)?.iter().any(|(_, Allowance { budget, reserved }, spent)| {
        let shares = [
            Some(f64::from(*reserved) / f64::from(budget.model_calls)),
            budget.tokens.map(|most| spent.tokens() as f64 / most as f64),
            budget.usd.map(|most| spent.usd / most),
        ];
        shares.into_iter().flatten().any(|share| share > 0.8)
    }))
}

fn check(Allowance { budget, reserved }: &Allowance, spent: Usage, is_requests: bool) -> Result<()> {
    let exhausted = if *reserved >= budget.model_calls {
        Some(("modelCalls", budget.model_calls.to_string()))
    } else if let Some(tokens) = budget.tokens.filter(|tokens| spent.tokens() >= *tokens) {
        Some(("tokens", tokens.to_string()))
    } else {
        budget.usd.filter(|usd| spent.usd >= *usd).map(|usd| ("usd", usd.to_string()))
    };
    if let Some((key, limit)) = exhausted {
        if !is_requests {
            refuse!(BudgetSpent, "it has spent the budget that its spawn gave it ({key}: {limit})");
        }
        refuse!(
            BudgetSpent,
            "the request has spent its budget; raise agents.defaults.budget.{key} (now {limit}) to allow more"
        );
    }
    // Runners ask no unpriced model under such a budget, but a provider can fail to send the bill that it promises.
    if budget.usd.is_some() && spent.unpriced_calls > 0 {
        refuse!(
            BudgetSpent,
            "a model call had no known price, so budget.usd cannot be counted; give the model a cost under \
             models.providers"
        );
    }
    Ok(())
}

/// Adds what a model call consumed to its run, its session, and every run and session above.
pub(crate) fn charge(tx: &mut Transaction, id: RunId, model: Option<&ModelRef>, usage: Usage) -> Result<()> {
    let usage = Usage { model_calls: 1, ..usage };
    let run = tx.run_mut(id)?;
    run.usage += usage;
    let (key, principal) = (run.session.clone(), run.source.requester.principal.clone());
    let model = model.or(run.turn().and_then(|turn| turn.model.as_ref())).cloned();
    accounts::charge(tx, (principal, &key), model.as_ref(), usage)?;
    tx.session_mut(&key)?.usage += usage;
    // A session can appear in one lineage several times, as when two agents write to each other.
    let mut charged = vec![key];
    for id in tx.lineage(id)? {
        let run = tx.run_mut(id)?;
        run.total_usage += usage;
        let key = run.session.clone();
        if !charged.contains(&key)
            && let Some(session) = tx.find_session_mut(&key)?
        {
            session.delegated_usage += usage;
            charged.push(key);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::examples::World;

    #[test]
    fn children_draw_on_their_requests_allowance_before_they_call() {
        let mut world = World::new();
        world.agent().budget.model_calls = 3;
        let parent = world.ask("main", "Go.");
        let children = world.call(
            parent,
            &[("sessions_spawn", json!({"task": "Work."})), ("sessions_spawn", json!({"task": "Work."}))],
        );
        assert_eq!(world.status([parent, children[0], children[1]]), ["running", "queued", "error"]);
        assert_eq!(world.run(children[1]).failure().map(|failure| failure.cause), Some(crate::Cause::Budget));
    }
}
