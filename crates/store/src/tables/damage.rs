//! Setting aside rows that cannot be read, so that they hold up nothing else. No byte of such a row is thrown away.
//!
//! A run, session, pending message or record moves to the table `damaged`, because other rows lead to it. Its stand-in
//! is made from the columns and from its neighbours.

use baton_domain::{
    EntryBody, Epoch, Folders, Origin, RunId, Seq, SessionKey, Timestamp,
    policy::{Requester, Role},
};
use baton_transitions::{
    Agent, AgentTask, Cause, Destination, Idempotency, Join, JoinId, Lifetime, OnEnd, Outcome, Parent, Run, RunKind,
    Session, Snapshot, Source, State, Wait, Work,
};
use serde::Serialize;

use super::{Tables, count, doc, present, sessions::session_key, uuid};
use crate::{
    Damage, Error, Result, RowId,
    backend::{Value, params},
    format::{Kind, encode},
};

const LOST_RUN: &str = "its stored record was damaged";
const LOST_MESSAGE: &str = "A message was lost here, because its stored copy was damaged.";

impl Tables<'_> {
    /// Takes a damaged row out of the way, and returns the runs that cannot go on without it. The caller must fail
    /// those in the same transaction. An entry stays as it is, since only its own session ever meets it.
    pub fn set_aside(&mut self, damage: &Damage) -> Result<Vec<RunId>> {
        match &damage.row {
            // Another transaction may have met the same row, and replaced it already.
            RowId::Run(id) if is_damaged(self.run(*id))? => return self.replace_run(*id, damage),
            RowId::Session(key) if is_damaged(self.session(key))? => return self.replace_session(key, damage),
            RowId::PendingMessage(mailbox, number) if is_damaged(self.pending(*mailbox))? => {
                let stand_in = EntryBody::Notice { text: LOST_MESSAGE.to_owned() };
                self.replace(
                    damage,
                    "pending_messages",
                    &["mailbox", "number"],
                    params![*mailbox, *number],
                    &stand_in,
                )?;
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
            RowId::Run(_) | RowId::Session(_) | RowId::PendingMessage(..) | RowId::Entry(..) => {}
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
            let request_id = row.text(2)?.and_then(|id| serde_json::from_value(id.into()).ok());
            Ok((session_key(row)?, RunId(uuid(row, 1)?), request_id, count(row, 3)?, row.number(4)?.map(Timestamp)))
        });
        let (session, root, request_id, epoch, ended_at) = present(columns?.pop())?;
        let waiting_chat = self.rows("SELECT doc FROM typing WHERE run = $1", params![id], |row| {
            Ok(doc::<Destination>(Kind::Typing, row).ok().map(|destination| Origin::Chat(destination.chat)))
        });
        let origin = waiting_chat?.pop().flatten().unwrap_or(Origin::Api);
        // Nothing says who asked, and the stand-in does no work, so it gets the least rights.
        let requester = Requester { role: Role::Guest, may_approve: false, ..Requester::operator() };
        let source = Source {
            root,
            session: session.clone(),
            origin,
            requester,
            folders: Folders::default(),
            trace: None,
            in_map: false,
            unasked: None,
        };

        let parent = self.parent_of_damaged(id)?;
        let sql = "SELECT id FROM runs WHERE session = $1 ORDER BY id LIMIT 1";
        let is_first = self.run_ids(sql, params![&session])? == [id];
        let task = match &parent {
            None => AgentTask::Request,
            Some(_) if is_first && session.kind() == baton_domain::SessionKind::Subagent => AgentTask::Spawn,
            Some(_) => AgentTask::Send,
        };
        let state = match ended_at {
            Some(at) => State::Ended(Outcome::Failed(Cause::Damaged.failure(LOST_RUN)), at),
            None => State::Live(Wait::Turn),
        };
        let created = ended_at.unwrap_or(self.now);
        let mut stand_in =
            Run::new(id, session, source, Work::Agent(task, Agent::default()), "", created).in_state(state);
        stand_in.parent = parent;
        stand_in.attempts.epoch = Epoch(epoch);
        stand_in.idempotency = request_id.map(|id| Idempotency { id, digest: None, answered: false });
        // Its children find no join when they end, and so are noted in its session.
        stand_in.busy_children = self.busy_children(&stand_in.session, Some(id))?.len() as u32;
        self.replace(damage, "runs", &["id"], params![id], &stand_in)?;
        Ok(if ended_at.is_none() { vec![id] } else { Vec::new() })
    }

    /// A damaged run's place under its parent. Its join is one that counts more live members than can be read.
    fn parent_of_damaged(&mut self, id: RunId) -> Result<Option<Parent>> {
        let sql = "SELECT busy_for, parent FROM runs WHERE id = $1 AND busy_for IS NOT NULL";
        let Some((session, run)) =
            self.rows(sql, params![id], |row| Ok((session_key(row)?, RunId(uuid(row, 1)?))))?.pop()
        else {
            return Ok(None);
        };
        let siblings =
            self.readable_runs("busy_for = $1 AND parent = $2 AND ended_at IS NULL", params![&session, run])?;
        let live_in = |join: &Join| {
            siblings.iter().filter(|sibling| sibling.parent.as_ref().is_some_and(|it| it.join == join.id)).count()
        };
        let joins = self.readable_runs("id = $1", params![run])?.pop().map(|parent| parent.joins).unwrap_or_default();
        let mut short_of_members: Vec<_> = joins.iter().filter(|join| live_in(join) < join.open() as usize).collect();
        short_of_members.sort_by_key(|join| join.on_end == OnEnd::Nothing);
        let join = short_of_members.first().map_or(JoinId(u32::MAX), |join| join.id);
        Ok(Some(Parent { run, session, join, nesting: 1, delivery: Default::default(), item: None }))
    }

    fn readable_runs(&mut self, condition: &str, params: Vec<Value>) -> Result<Vec<Run>> {
        let found =
            self.rows(&format!("SELECT doc FROM runs WHERE {condition}"), params, |row| Ok(doc(Kind::Run, row).ok()));
        Ok(found?.into_iter().flatten().collect())
    }

    /// The stand-in keeps its transcript, but its model starts afresh, because nothing says where `/new` was sent.
    /// One that had a parent is archived, because nothing says which restrictions it had inherited.
    fn replace_session(&mut self, key: &SessionKey, damage: &Damage) -> Result<Vec<RunId>> {
        let sql = "SELECT parent, label FROM sessions WHERE key = $1";
        let columns = self.rows(sql, params![key], |row| {
            Ok((row.text(0)?.and_then(|parent| parent.parse().ok()), row.text(1)?.map(str::to_owned)))
        });
        let (parent, label): (Option<SessionKey>, _) = present(columns?.pop())?;
        let length = self.number("SELECT COALESCE(MAX(seq) + 1, 0) FROM entries WHERE session = $1", params![key])?;
        let sql = "SELECT COALESCE(MAX(number), 0) FROM announcements WHERE session = $1";
        let announced = self.number(sql, params![key])? as u32;
        let live =
            self.run_ids("SELECT id FROM runs WHERE session = $1 AND ended_at IS NULL ORDER BY id", params![key])?;
        let children = self.readable_runs("busy_for = $1 AND ended_at IS NULL", params![key])?;
        let (is_archived, length) = (parent.is_some(), Seq(length as u32));
        let stand_in = Session {
            label,
            parent,
            lifetime: if is_archived { Lifetime::Archived } else { Lifetime::Open },
            live: live.clone(),
            busy_children: self.busy_children(key, None)?.len() as u32,
            live_spawns: children
                .iter()
                .filter(|child| {
                    child.kind() == RunKind::Spawn && child.parent.as_ref().is_some_and(|it| it.item.is_none())
                })
                .count() as u32,
            announced,
            length,
            context_start: length,
            reset_at: length,
            ..Session::new(key.clone(), self.now)
        };
        self.replace(damage, "sessions", &["key"], params![key], &stand_in)?;
        let sql = "UPDATE sessions SET archived = $2, updated_at = $3, due_at = NULL WHERE key = $1";
        self.sql.execute(sql, params![key, is_archived, self.now])?;
        Ok(live)
    }

    fn replace(
        &mut self,
        damage: &Damage,
        table: &str,
        key_columns: &[&str],
        mut key: Vec<Value>,
        stand_in: &impl Serialize,
    ) -> Result<()> {
        let conditions: Vec<_> =
            (1..).zip(key_columns).map(|(number, column)| format!("{column} = ${number}")).collect();
        let condition = conditions.join(" AND ");
        self.keep_original(damage, &format!("{table} WHERE {condition}"), key.clone())?;
        key.push(encode(stand_in)?.into());
        self.sql.execute(&format!("UPDATE {table} SET doc = ${} WHERE {condition}", key.len()), key)
    }

    /// Copies a row's document to the table `damaged`. Returns whether there was such a row.
    fn keep_original(&mut self, damage: &Damage, from: &str, params: Vec<Value>) -> Result<bool> {
        let Some(original) = self.stored_doc(&format!("SELECT doc FROM {from}"), params)? else { return Ok(false) };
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
