//! The results of a map's items.

use baton_domain::{Ending, RunId};
use serde_json::{Value, json};

use super::{replies, typed};
use crate::{Item, Result, Transaction};

/// The results in one tool result end with the one that takes them past this size.
const PAGE_BYTES: usize = 8 << 20;

/// What has come of one item.
#[derive(Debug, Clone, Default)]
pub struct ItemResult {
    /// How it ended. Absent: it waits, or is at work.
    pub ending: Option<Ending>,
    /// Its run, once it has one.
    pub run: Option<RunId>,
    /// That run's last reply.
    pub reply: String,
    /// The JSON in that reply, if a schema asked for it.
    pub structured: Option<String>,
    /// Why it did not end well.
    pub error: Option<String>,
}

/// Notes in its map that a child has ended.
pub(super) fn record(tx: &mut Transaction, map: RunId, number: u32, child: RunId) -> Result<()> {
    let ending = tx.run(child)?.ending().unwrap_or(Ending::Error);
    if let Some(map) = tx.run_mut(map)?.map_mut() {
        *map.count(ending) += 1;
    }
    tx.change_item(map, number, |item| item.ending = Some(ending))
}

pub(crate) fn result(tx: &mut Transaction, map: RunId, item: &Item) -> Result<ItemResult> {
    let never_ends = tx.run(map)?.is_closed().then_some(Ending::Cancelled);
    let mut result = ItemResult { ending: item.ending.or(never_ends), run: item.run, ..ItemResult::default() };
    let Some(id) = item.run.filter(|_| item.ending.is_some()) else { return Ok(result) };
    match tx.find_run(id)? {
        Some(run) => {
            result.error = run.error().map(str::to_owned);
            result.reply = replies::last(tx, id)?;
            result.structured = typed::value(tx, id)?;
        }
        None => result.error = Some("its run has been deleted, and its result with it".to_owned()),
    }
    // A page reads many runs, and needs none of them again.
    tx.forget_unchanged(id);
    Ok(result)
}

/// The result of `sessions_map` from the item `from` on, if the run is a map.
pub(crate) fn to_json(tx: &mut Transaction, id: RunId, from: u32) -> Result<Option<Value>> {
    let run = tx.run(id)?;
    let Some((total, summary)) = run.map().map(|map| (map.total, map.summary())) else { return Ok(None) };
    let mut whole = json!({"status": run.ending().map_or("timeout", Ending::as_str), "runId": id, "summary": summary});
    if let Some(error) = run.error() {
        whole["error"] = error.into();
    }
    let (mut rows, mut next, mut bytes) = (Vec::new(), from, 0);
    while next < total && bytes < PAGE_BYTES {
        let Some((number, item)) = tx.items(id, next, 1)?.pop() else { break };
        let result = result(tx, id, &item)?;
        bytes += 2 * result.reply.len() + 512;
        rows.push(row(result));
        next = number + 1;
    }
    if next < total {
        whole["note"] = format!("For the further results: read_result({})", json!({"id": id, "item": next})).into();
    }
    whole["results"] = rows.into();
    Ok(Some(whole))
}

fn row(ItemResult { ending, run, reply, structured, error }: ItemResult) -> Value {
    let status = ending.map_or(if run.is_some() { "running" } else { "queued" }, Ending::as_str);
    let mut row = json!({"status": status, "reply": reply});
    if let Some(value) = structured.and_then(|json| serde_json::from_str(&json).ok()) {
        row["structured"] = value;
    }
    if let Some(error) = error {
        (row["error"], row["runId"]) = (error.into(), json!(run));
    }
    row
}
