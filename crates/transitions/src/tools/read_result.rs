//! `read_result`: a range of a result that was shortened for the model.

use baton_domain::{Arguments, Seq};
use serde_json::{Value, json};

use super::{Handler, reach};
use crate::{
    Result, Transaction,
    error::refuse,
    run::{actor::Actor, items, results},
};

pub(super) const HANDLER: Handler = Handler::Read(read);

/// The most characters that one call gives by default.
const DEFAULT_CHARACTERS: usize = 20_000;

/// `id` is a run's id, or `m<seq>` for an entry of the caller's own transcript.
fn read(tx: &mut Transaction, caller: &Actor, arguments: &Arguments) -> Result<Value> {
    let id = arguments.required("id")?;
    let whole = match id.trim().strip_prefix('m').and_then(|seq| seq.parse().ok()).map(Seq) {
        Some(seq) if (caller.reset_at..caller.length).contains(&seq) => {
            tx.entry(&caller.key, seq)?.map(|entry| entry.body.text().to_owned())
        }
        Some(_) => None,
        None => {
            let run = reach::readable_run(tx, caller, id.parse().ok())?;
            let from_item = arguments.count("item").and_then(|number| number.try_into().ok());
            match from_item {
                Some(from) => items::to_json(tx, run.id, from)?.map(|results| results.to_string()),
                None => Some(results::text(tx, run.id)?),
            }
        }
    };
    let Some(whole) = whole else {
        refuse!(NoResult, "there is no result {id}; use the id in the note that shortened it");
    };
    let offset = arguments.count("offset").unwrap_or(0);
    let limit = arguments.count("limit").filter(|limit| *limit > 0).unwrap_or(DEFAULT_CHARACTERS);
    let (text, total): (String, _) = (whole.chars().skip(offset).take(limit).collect(), whole.chars().count());
    let next = Some(offset.saturating_add(limit)).filter(|next| *next < total);
    Ok(json!({"status": "ok", "offset": offset, "total": total, "nextOffset": next, "text": text}))
}
