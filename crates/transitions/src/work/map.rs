//! How a map moves: whenever a child ends, the next item takes its place.

use baton_domain::{AgentMessageKind, EntryBody, RunId, SessionKey, policy::Budget};

use super::resume::{self, Place, Resume, obstacles};
use crate::{
    AgentTask, Allowance, Cause, Error, Failure, Item, Join, Map, OnEnd, Outcome, Result, Session, Transaction, Work,
    run::{
        budget,
        cancel::{self, Stop},
        concurrency, end, fork, replies,
        start::{self, Child},
    },
};

/// What stands for the item in a task.
pub(crate) const PLACEHOLDER: &str = "{item}";
/// More would only wait for runners, and each would cost a session meanwhile.
const MOST_AT_WORK: u32 = 4096;
const PAGE: u32 = 1024;

/// Lifts the allowance of the API call that a map belongs to, if each item has one of its own.
pub(crate) fn lift_allowance(tx: &mut Transaction, id: RunId) -> Result<()> {
    let run = tx.run(id)?;
    let (root, has_own) = (run.source.root, run.map().is_some_and(|map| map.item_budget.is_some()));
    if has_own && tx.run(root)?.api_call().is_some() {
        let budget = Budget { model_calls: u32::MAX, tokens: None, usd: None };
        tx.run_mut(root)?.allowance = Some(Allowance { budget, reserved: 0 });
    }
    Ok(())
}

pub(super) fn advance(tx: &mut Transaction, id: RunId) -> Result<()> {
    let Some(mut map) = tx.run(id)?.map().cloned() else { return Ok(()) };
    let mut obstacle = None;
    if map.has_enough() {
        tx.busy_children(id)?.into_iter().try_for_each(|child| dismiss(tx, child))?;
    } else if map.next < map.total {
        // Without this, every item that is left would be started only to fail.
        match tx.agent(map.session.key.agent()).and_then(|_| budget::check_room(tx, id)) {
            Err(Error::Refused(refusal)) => obstacle = Some(Cause::Budget.failure(refusal.text)),
            room => room.and_then(|_| fill_places(tx, id, &mut map))?,
        }
    }
    if tx.run(id)?.awaits_children() {
        return Ok(());
    }
    replies::say(tx, id, format!("{}.", map.summary()))?;
    end::close(tx, id, obstacle.or_else(|| shortfall(&map)).map_or(Outcome::Done, Outcome::Failed))
}

/// A child that has ended keeps its background commands.
fn dismiss(tx: &mut Transaction, child: RunId) -> Result<()> {
    if tx.run(child)?.is_closed() { Ok(()) } else { cancel::run(tx, child, Stop::Unwanted) }
}

fn shortfall(map: &Map) -> Option<Failure> {
    let needed = map.until.unwrap_or(1);
    (map.ok < needed).then(|| Cause::Step.failure(format!("{}; each result says why", map.summary())))
}

fn fill_places(tx: &mut Transaction, id: RunId, map: &mut Map) -> Result<()> {
    loop {
        let working: u32 = tx.run(id)?.joins.iter().map(Join::open).sum();
        let free = map.concurrency.min(MOST_AT_WORK).saturating_sub(working);
        let page = if free > 0 { tx.items(id, map.next, free)? } else { Vec::new() };
        let Some((last, _)) = page.last() else { return Ok(()) };
        map.next = last + 1;
        if let Some(stored) = tx.run_mut(id)?.map_mut() {
            stored.next = map.next;
        }
        for (number, item) in page.into_iter().filter(|(_, item)| item.ending.is_none()) {
            take_up(tx, (id, map), number, item)?;
        }
    }
}

/// Goes on with what an earlier attempt at an item has left, or else begins it.
fn take_up(tx: &mut Transaction, (id, map): (RunId, &Map), number: u32, item: Item) -> Result<()> {
    match item.run.map(|run| tx.find_run(run)).transpose()?.flatten().cloned() {
        Some(live) if live.ending().is_none() => Ok(()),
        Some(old) if old.resumed_by.is_none() && obstacles::allow_under(tx, &old, id)? => {
            let how = Resume { model: map.agent.chosen_model.clone(), ..Resume::default() };
            let place = Place::Under(id, Join::new(OnEnd::Step));
            match tx.all_or_nothing(|tx| resume::with_descendants(tx, &old, place, &how)) {
                Err(Error::Refused(_)) => begin(tx, (id, map), number, item),
                resumed => resumed.map(drop),
            }
        }
        _ => begin(tx, (id, map), number, item),
    }
}

fn begin(tx: &mut Transaction, (id, map): (RunId, &Map), number: u32, item: Item) -> Result<()> {
    let (caller, task) = (tx.run(id)?.session.clone(), tx.text(&map.task)?.replace(PLACEHOLDER, &item.text));
    let (session, work) = (session_for(tx, map), Work::Agent(AgentTask::Spawn, map.agent.clone()));
    let child =
        start::child(tx, id, Child { session, work, text: &task, timeout: None, join: Join::new(OnEnd::Step) })?;
    let policy = tx.policy;
    let run = tx.run_mut(child)?;
    run.clock = run.time_limit(policy).map_or(crate::Clock::Unlimited, crate::Clock::Paused);
    run.allowance = map.item_budget.map(|budget| Allowance { budget, reserved: 0 });
    if let Some(link) = &mut run.parent {
        link.item = Some(number);
    }
    tx.set_item(id, number, Item { run: Some(child), ..item });
    if let Some(entries) = map.fork.clone() {
        fork::copy_conversation(tx, (&caller, entries), child)?;
    }
    let files = (!map.files.is_empty()).then(|| EntryBody::Files { files: map.files.clone() });
    let task =
        tx.new_mailbox(child, files, EntryBody::Agent { from: caller, kind: AgentMessageKind::Task, text: task });
    concurrency::enqueue(tx, child, task)
}

fn session_for(tx: &mut Transaction, map: &Map) -> Session {
    let id = tx.new_id();
    let key = SessionKey::subagent(map.session.key.agent(), id).of(&map.session.key.principal());
    let mut session = Session { key, created: tx.now, updated: tx.now, ..map.session.clone() };
    if let (Some(site), Some(checkout)) = (&mut session.site, &mut session.checkout) {
        checkout.worktree.name = format!("item-{:012x}", id.as_u128() as u64 & 0xffff_ffff_ffff);
        site.worktree = Some(checkout.worktree.name.clone());
    }
    session
}

/// Gives a successor its own items and texts, because those go with the run that stored them.
pub(super) fn copy(tx: &mut Transaction, old: RunId, id: RunId) -> Result<()> {
    let Some(mut map) = tx.run(id)?.map().cloned() else { return Ok(()) };
    for content in map.agent.typed.iter_mut().map(|typed| &mut typed.schema).chain([&mut map.task]) {
        let text = tx.text(content)?;
        *content = tx.keep(id, text);
    }
    tx.run_mut(id)?.work = Work::Map(Box::new(map));
    each_item(tx, old, |tx, number, item| tx.set_item(id, number, item))?;
    lift_allowance(tx, id)
}

/// Has a successor take up the items that did not end well, or all of them from the start.
pub(super) fn go_on(tx: &mut Transaction, id: RunId, how: &Resume) -> Result<()> {
    if let Some(map) = tx.run_mut(id)?.map_mut() {
        (map.next, map.failed, map.cancelled) = (0, 0, 0);
        map.ok = if how.from_start { 0 } else { map.ok };
        map.agent.chosen_model = how.model.clone().or(map.agent.chosen_model.take());
    }
    each_item(tx, id, |tx, number, item| match item.ending {
        _ if how.from_start => tx.set_item(id, number, Item { run: None, ending: None, ..item }),
        Some(baton_domain::Ending::Ok) => {}
        _ => tx.set_item(id, number, Item { ending: None, ..item }),
    })
}

/// Has the item that the run `old` was for wait for the run `new`.
pub(super) fn redo_item(tx: &mut Transaction, id: RunId, number: u32, (old, new): (RunId, RunId)) -> Result<()> {
    let Some((_, item)) = tx.items(id, number, 1)?.pop().filter(|(_, item)| item.run == Some(old)) else {
        crate::error::refuse!(NotResumable, "a later attempt at its map has gone on without run {old}; resume that");
    };
    if let (Some(ending), Some(map)) = (item.ending, tx.run_mut(id)?.map_mut()) {
        *map.count(ending) -= 1;
    }
    if let Some(link) = &mut tx.run_mut(new)?.parent {
        link.item = Some(number);
    }
    tx.set_item(id, number, Item { run: Some(new), ending: None, ..item });
    Ok(())
}

fn each_item(tx: &mut Transaction, id: RunId, mut visit: impl FnMut(&mut Transaction, u32, Item)) -> Result<()> {
    let mut from = 0;
    loop {
        let page = tx.items(id, from, PAGE)?;
        let Some((last, _)) = page.last() else { return Ok(()) };
        from = last + 1;
        page.into_iter().for_each(|(number, item)| visit(tx, number, item));
    }
}
