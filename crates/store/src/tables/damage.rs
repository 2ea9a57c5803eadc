//! Setting aside rows that cannot be read, so that they hold up nothing else. No byte of such a row is thrown away.
//!
//! A run, session, letter or record moves to the table `damaged`, because other rows lead to it. Its stand-in is made
//! from the columns, and written in format 1, so that it passes through every upgrade and this file needs none.

use baton_domain::{RunId, SessionKey};
use baton_transitions::{Run, Snapshot};
use serde_json::{Value as Json, json};

use super::{Tables, count, doc, present, sessions::session_key, stored, uuid};
use crate::{
    Damage, Error, Result, RowId,
    backend::{Value, params},
    format::Kind,
};

const LOST_RUN: &str = "its stored record was damaged";
const LOST_LETTER: &str = "[A message was lost here, because its stored copy was damaged.]";

impl Tables<'_> {
    /// Takes a damaged row out of the way, and returns the runs that cannot go on without it. The caller must fail
    /// those in the same transaction. An entry stays as it is, since only its own session ever meets it.
    pub fn set_aside(&mut self, damage: &Damage) -> Result<Vec<RunId>> {
        match &damage.row {
            // Another transaction may have met the same row, and replaced it already.
            RowId::Run(id) if is_damaged(self.run(*id))? => return self.replace_run(*id, damage),
            RowId::Session(key) if is_damaged(self.session(key))? => return self.replace_session(key, damage),
            RowId::Letter(id) if is_damaged(self.letter(*id))? => {
                let stand_in = json!({"user": {"text": LOST_LETTER, "sender": null}});
                self.replace(damage, "letters", "id", (*id).into(), &stand_in)?;
            }
            RowId::Record { kind, key } => {
                if self.keep_original(damage, "records WHERE kind = $1 AND key = $2", params![&**kind, &**key])? {
                    self.sql.execute("DELETE FROM records WHERE kind = $1 AND key = $2", params![&**kind, &**key])?;
                }
            }
            RowId::Delivery(id) => {
                let sql = "UPDATE outbox SET failed = 1, error = $2 WHERE id = $1";
                self.sql.execute(sql, params![*id, damage.to_string()])?;
            }
            RowId::Run(_) | RowId::Session(_) | RowId::Letter(_) | RowId::Entry(..) => {}
        }
        Ok(Vec::new())
    }

    /// Takes a run that cannot even be failed out of the queue and the sweep. Its next change puts it back.
    pub fn park_run(&mut self, id: RunId) -> Result<()> {
        self.sql.execute("UPDATE runs SET queue_rank = NULL, runner = NULL, due_at = NULL WHERE id = $1", params![id])
    }

    fn replace_run(&mut self, id: RunId, damage: &Damage) -> Result<Vec<RunId>> {
        let sql = "SELECT session, COALESCE(root, id), request_id, epoch, ended_at FROM runs WHERE id = $1";
        let columns = self.rows(sql, params![id], |row| {
            let request_id = row.text(2)?.map(str::to_owned);
            Ok((session_key(row)?, RunId(uuid(row, 1)?), request_id, count(row, 3)?, row.number(4)?))
        });
        let (session, root, request_id, epoch, ended_at) = present(columns?.pop())?;

        let sql = "SELECT doc FROM runs WHERE id = $1 OR root = $1";
        let tree = self.rows(sql, params![root], |row| Ok(doc::<Run>(Kind::Run, row).ok()))?;
        let parent = tree.iter().flatten().find(|run| run.children.iter().any(|child| child.run == id));
        let children = tree.iter().flatten().filter(|run| run.caller.as_ref().is_some_and(|caller| caller.run == id));
        let children = children.map(|run| json!({"run": run.id, "batch": 0, "delivery": "note"}));
        let waiting_chat = self.rows("SELECT doc FROM typing WHERE run = $1", params![id], |row| {
            Ok(doc::<Json>(Kind::Typing, row).ok().map(|destination| json!({"chat": destination["chat"]})))
        });
        let origin = waiting_chat?.pop().flatten().unwrap_or(json!("api"));

        let mut stand_in = json!({
            "id": id, "session": session, "root": root, "request_id": request_id, "epoch": epoch, "origin": origin,
            "kind": if root == id { "request" } else { "send" },
            "caller": parent.map(|parent| json!({"run": parent.id, "session": parent.session})),
            "children": children.collect::<Vec<_>>(),
            "state": ended_at.map_or(json!("queued"), |at| json!({"ended": ["error", at]})),
            "created": ended_at.unwrap_or(self.now.0), "error": LOST_RUN, "request": "", "clock": "unlimited",
            "threaded": false, "skipped": false, "usage": no_usage(), "total_usage": no_usage(),
        });
        for counter in ["revision", "nesting", "step", "turns", "losses", "holds"] {
            stand_in[counter] = json!(0);
        }
        for list in ["phases", "steers", "steer_requests", "finally", "replies", "finally_reports"] {
            stand_in[list] = json!([]);
        }
        self.replace(damage, "runs", "id", id.into(), &stand_in)?;
        Ok(if ended_at.is_none() { vec![id] } else { Vec::new() })
    }

    /// The stand-in keeps its transcript, but its model starts afresh, because nothing says where `/new` was sent.
    /// One that had a parent is archived, because nothing says which restrictions it had inherited.
    fn replace_session(&mut self, key: &SessionKey, damage: &Damage) -> Result<Vec<RunId>> {
        let sql = "SELECT parent, label FROM sessions WHERE key = $1";
        let columns = self.rows(sql, params![key], |row| Ok((json!(row.text(0)?), json!(row.text(1)?))));
        let (parent, label) = present(columns?.pop())?;
        let length = self.number("SELECT COALESCE(MAX(seq) + 1, 0) FROM entries WHERE session = $1", params![key])?;
        let sql = "SELECT COALESCE(MAX(number), 0) FROM announcements WHERE session = $1";
        let announced = self.number(sql, params![key])?;
        let live =
            self.run_ids("SELECT id FROM runs WHERE session = $1 AND ended_at IS NULL ORDER BY id", params![key])?;
        let is_archived = !parent.is_null();
        let stand_in = json!({
            "key": key, "label": label, "parent": parent, "depth": 0, "models": [], "tools": [],
            "lifetime": if is_archived { "archived" } else { "open" }, "created": self.now, "updated": self.now,
            "inbox": [], "live": live, "started": [], "announced": announced, "usage": no_usage(),
            "length": length, "context_start": length, "reset_at": length,
        });
        self.replace(damage, "sessions", "key", key.into(), &stand_in)?;
        let sql = "UPDATE sessions SET archived = $2, updated_at = $3, due_at = NULL WHERE key = $1";
        self.sql.execute(sql, params![key, is_archived, self.now])?;
        Ok(live)
    }

    fn replace(&mut self, damage: &Damage, table: &str, column: &str, key: Value, stand_in: &Json) -> Result<()> {
        self.keep_original(damage, &format!("{table} WHERE {column} = $1"), vec![key.clone()])?;
        let sql = format!("UPDATE {table} SET doc = $2 WHERE {column} = $1");
        self.sql.execute(&sql, params![key, serde_json::to_vec(stand_in)?])
    }

    /// Copies a row's document to the table `damaged`. Returns whether there was such a row.
    fn keep_original(&mut self, damage: &Damage, from: &str, params: Vec<Value>) -> Result<bool> {
        let mut found = self.rows(&format!("SELECT doc FROM {from}"), params, |row| Ok(stored(row).to_vec()))?;
        let Some(original) = found.pop() else { return Ok(false) };
        let sql = "INSERT INTO damaged (what, at, doc) VALUES ($1, $2, $3)";
        self.sql.execute(sql, params![damage.row.to_string(), self.now, original])?;
        Ok(true)
    }
}

fn is_damaged<T>(read: baton_transitions::Result<T>) -> Result<bool> {
    match read.map_err(Error::from) {
        Ok(_) => Ok(false),
        Err(Error::Damaged(_)) => Ok(true),
        Err(other) => Err(other),
    }
}

fn no_usage() -> Json {
    json!({"model_calls": 0, "input_tokens": 0, "cached_tokens": 0, "output_tokens": 0, "usd": 0.0})
}
