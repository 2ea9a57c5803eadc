//! `sessions_map`: checks a task and its items, and starts the map that works through them.

use std::time::Duration;

use baton_domain::{Arguments, Content, limits};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Acted, Call, Handler, SpawnArguments, Stay, sessions_send, sessions_spawn,
    spawning::{attachments, design_agent, design_session},
};
use crate::{
    Allowance, Item, Join, Map, OnEnd, Result, Started, Transaction, Work,
    error::refuse,
    run::{
        budget,
        start::{self, Child},
        typed,
    },
    work::map::{self, PLACEHOLDER},
};

pub(super) const HANDLER: Handler = Handler::Act(|tx, call, arguments| map(tx, call, MapArguments::parse(arguments)?));

const DEFAULT_WAIT: Duration = Duration::from_secs(300);
/// For an API caller who names none.
const DEFAULT_CONCURRENCY: u32 = 16;

/// The arguments of `sessions_map`.
#[derive(Debug, Clone, Serialize)]
pub struct MapArguments {
    /// What each child is spawned with. Its `budget` is for all of them together.
    pub each: SpawnArguments,
    /// The items.
    pub items: Vec<String>,
    /// How many successes are enough.
    pub until: Option<u32>,
    /// How many children work at once, which is no part of what is asked.
    #[serde(skip)]
    pub concurrency: Option<u32>,
    /// How long the call waits.
    #[serde(skip)]
    pub wait: Option<Duration>,
}

impl MapArguments {
    fn parse(arguments: &Arguments) -> Result<Self> {
        let Some(Value::Array(items)) = arguments.structure("items") else {
            refuse!(Invalid, "`items` must be a list; call the tool again with one");
        };
        let number = |name| arguments.count(name).and_then(|count| u32::try_from(count).ok()).filter(|it| *it > 0);
        Ok(Self {
            each: SpawnArguments {
                timeout: arguments.seconds("runTimeoutSeconds"),
                ..SpawnArguments::parse(arguments)?
            },
            items: items.iter().map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned)).collect(),
            until: if arguments.word("until").as_deref() == Some("any") { Some(1) } else { number("until") },
            concurrency: number("concurrency"),
            wait: arguments.seconds("timeoutSeconds"),
        })
    }
}

pub(crate) fn map(tx: &mut Transaction, call: &Call, arguments: MapArguments) -> Result<Acted> {
    let MapArguments { mut each, items, until, concurrency, wait } = arguments;
    let (caller, wait, total) = (call.caller, wait.unwrap_or(DEFAULT_WAIT), items.len() as u32);
    let own = tx.agent(caller.key.agent())?;
    let task = task_for(&each.task, &items)?;
    sessions_spawn::check_depth(tx, call, own)?;
    if until > Some(total) {
        refuse!(Invalid, "`until` asks for more successes than there are items; leave it out to try them all");
    }
    let needed = until.unwrap_or(total);
    let left = if call.turn.is_some() { budget::calls_left(tx, call.run)?.saturating_sub(1) } else { u32::MAX };
    let left = left.min(each.budget.map_or(u32::MAX, |budget| budget.model_calls));
    if needed > left && call.turn.is_some() {
        refuse!(
            BudgetSpent,
            "{needed} items need more than the {left} model calls that are left of budget.modelCalls; \
             put several into each item"
        );
    }
    // A hundred thousand children that could still be addressed would crowd every list of their parent's.
    if matches!(each.stay, Stay::AsConfigured) {
        each.stay = Stay::Never;
    }
    let session = design_session(tx, caller, own, &SpawnArguments { label: None, ..each.clone() })?;
    let (agent, uploads) = (design_agent(&each)?, attachments::gather(tx, caller, each.attachments)?);
    let (most, usual) = match call.turn {
        Some(_) => (own.subagents.max_children, own.subagents.max_children),
        None => (u32::MAX, DEFAULT_CONCURRENCY),
    };
    let map = Map {
        task: Content::default(),
        files: Vec::new(),
        fork: session.fork.as_ref().map(|_| caller.context_start..caller.length),
        item_budget: call.turn.is_none().then_some(own.budget),
        concurrency: concurrency.unwrap_or(usual).min(most).max(1),
        session,
        agent,
        until,
        total,
        next: 0,
        ok: 0,
        failed: 0,
        cancelled: 0,
    };
    let join = if wait.is_zero() { Join::new(OnEnd::Note) } else { sessions_send::answering(tx, call, wait) };
    let (session, work) = (caller.session.clone(), Work::Map(Box::new(map)));
    let run = start::child(tx, call.run, Child { session, work, text: &task, timeout: None, join })?;
    let (task, typed) = (tx.keep(run, task), typed::asking_for(tx, run, each.output_schema));
    let files = uploads.into_iter().map(|upload| tx.keep_file(run, upload)).collect();
    let stored = tx.run_mut(run)?;
    stored.allowance = each.budget.map(|budget| Allowance { budget, reserved: 0 });
    stored.callback = each.callback;
    stored.label = each.label.map(|label| baton_domain::text::excerpt(&label, 100)).or(stored.label.take());
    if let Some(map) = stored.map_mut() {
        (map.task, map.files, map.agent.typed) = (task, files, typed);
    }
    (0..).zip(items).for_each(|(number, text)| tx.set_item(run, number, Item { text, run: None, ending: None }));
    map::lift_allowance(tx, run)?;
    tx.wake_run(run);
    let started = Started { run, session: Some(caller.key.clone()) };
    Ok(match wait {
        Duration::ZERO => Acted::Accepted(started, json!({"status": "accepted", "runId": run})),
        _ => Acted::Awaiting(started),
    })
}

/// The task with a place for the item. Refuses items that are too many, or that would make it too long.
fn task_for(task: &str, items: &[String]) -> Result<String> {
    start::check_message(task)?;
    if items.is_empty() {
        refuse!(Invalid, "there are no items; give at least one");
    }
    if items.len() > limits::MAP_ITEMS {
        refuse!(TooLarge, "a map can have {} items; split them among several", limits::MAP_ITEMS);
    }
    let task = if task.contains(PLACEHOLDER) { task.to_owned() } else { format!("{task}\n\n{PLACEHOLDER}") };
    let longest = items.iter().map(String::len).max().unwrap_or(0);
    if longest.saturating_mul(task.matches(PLACEHOLDER).count()) + task.len() > limits::MESSAGE_BYTES {
        refuse!(TooLarge, "with its longest item the task has over 16 MiB; pass the paths of files as items instead");
    }
    Ok(task)
}
