//! Listing and searching runs.
//!
//! A run that has ended is found through its row in `run_index`, which is written once. A live one still changes, so
//! it is judged by its document.

use std::{cmp::Reverse, ops::ControlFlow};

use baton_domain::{
    AgentId, Ending, Part, Principal, RunId, SessionKey, Timestamp,
    text::{excerpt, fold},
};
use baton_transitions::{Changes, Opening, Run, Snapshot};
use uuid::{Builder, Uuid};

use super::{Select, Tables, optional_doc, runs::run, uuid};
use crate::{
    Error, Result,
    backend::{Value, params},
    format::Kind,
};

/// How much of a run's request, and of its error and its last reply, a search looks at.
const REQUEST_CHARACTERS: usize = 1000;
const RESULT_CHARACTERS: usize = 400;

/// A search looks at this many of the newest live runs.
const LIVE_RUNS: usize = 10_000;

/// Which runs to list. An absent field matches any.
#[derive(Debug, Clone, Default)]
pub struct RunQuery {
    /// Their session.
    pub session: Option<SessionKey>,
    /// The run that started them.
    pub parent: Option<RunId>,
    /// Whose they are.
    pub principal: Option<Principal>,
    /// Their agent.
    pub agent: Option<AgentId>,
    /// Only those that have not ended.
    pub live: bool,
    /// Where they stand.
    pub standing: Option<Standing>,
    /// The words that each has, folded.
    pub words: Vec<String>,
    /// The earliest time of acceptance.
    pub since: Option<Timestamp>,
    /// They were accepted before this time.
    pub until: Option<Timestamp>,
    /// Only those older than this one.
    pub before: Option<RunId>,
    /// The most to return.
    pub limit: usize,
}

/// Where a run stands.
#[derive(Debug, Clone, Copy)]
pub enum Standing {
    /// It has not ended, and this holds for it.
    Live(fn(&Run) -> bool),
    /// It ended in this way.
    Ended(Ending),
}

impl RunQuery {
    fn is_search(&self) -> bool {
        self.agent.is_some() || self.standing.is_some() || !self.words.is_empty()
    }

    fn add_range(&self, select: &mut Select) {
        select.and("id >= ?", self.since.map(first_id_at));
        select.and("id < ?", self.until.map(first_id_at).into_iter().chain(self.before.map(|id| id.0)).min());
    }

    /// The runs that match in all that their own table has a column for.
    fn select(&self) -> Select {
        let mut select = Select::new("SELECT doc, id FROM runs");
        select.and("session = ?", self.session.as_ref());
        select.and("parent = ?", self.parent);
        select.of(self.principal.as_ref());
        self.add_range(&mut select);
        select
    }
}

impl Tables<'_> {
    /// Runs, newest first, each as `keep` reduces it. A query that says nothing of their kind gives requests.
    pub fn runs<T>(&mut self, query: &RunQuery, keep: impl Fn(Run) -> T) -> Result<Vec<T>> {
        if query.is_search() {
            let mut found = self.search_live(query)?;
            found.extend(self.search_ended(query)?);
            found.sort_by_key(|run| Reverse(run.id));
            return Ok(found.into_iter().take(query.limit).map(keep).collect());
        }
        let mut select = query.select();
        let only_requests = query.session.is_none() && query.parent.is_none();
        for (applies, condition) in [(only_requests, "AND root IS NULL"), (query.live, "AND ended_at IS NULL")] {
            if applies {
                select.push(condition, Vec::new());
            }
        }
        select.push("ORDER BY id DESC LIMIT ?", params![query.limit]);
        self.rows(&select.sql, select.params, |row| run(row).map(&keep))
    }

    fn search_live(&mut self, query: &RunQuery) -> Result<Vec<Run>> {
        let stands_so = match query.standing {
            Some(Standing::Ended(_)) => return Ok(Vec::new()),
            Some(Standing::Live(test)) => test,
            None => |_: &Run| true,
        };
        let mut select = query.select();
        select.push("AND ended_at IS NULL AND in_map = 0 ORDER BY id DESC LIMIT ?", params![LIVE_RUNS]);
        let mut found = Vec::new();
        self.sql.query(&select.sql, select.params, &mut |row| {
            let run = run(row)?;
            let words = words(&run, &run.request, "");
            if stands_so(&run)
                && query.agent.as_ref().is_none_or(|agent| run.session.agent() == agent)
                && query.words.iter().all(|word| words.contains(word))
            {
                found.push(run);
            }
            Ok(if found.len() < query.limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(found)
    }

    fn search_ended(&mut self, query: &RunQuery) -> Result<Vec<Run>> {
        let ending = match query.standing {
            Some(Standing::Ended(ending)) if !query.live => Some(ending.as_str()),
            None if !query.live => None,
            _ => return Ok(Vec::new()),
        };
        let mut select = Select::new("SELECT id FROM run_index");
        query.add_range(&mut select);
        select.and("id IN (SELECT id FROM runs WHERE session = ?)", query.session.as_ref());
        select.and("id IN (SELECT id FROM runs WHERE parent = ?)", query.parent);
        select.and("ending = ?", ending);
        select.and("agent = ?", query.agent.as_ref().map(AgentId::as_str));
        select.and("principal = ?", query.principal.as_ref().map(Principal::name));
        for word in &query.words {
            let literal = word.replace('!', "!!").replace('%', "!%").replace('_', "!_");
            select.and("words LIKE ? ESCAPE '!'", Some(format!("%{literal}%")));
        }
        select.push("ORDER BY id DESC LIMIT ?", params![query.limit]);
        let ids = self.run_ids(&select.sql, select.params)?;
        Ok(ids.into_iter().filter_map(|id| self.run(id).transpose()).collect::<Result<_, _>>()?)
    }

    /// The row that makes an ended run findable. Its entries and blobs are stored, or else in `unwritten`.
    pub(super) fn index_row(&mut self, run: &Run, unwritten: &Changes) -> Result<Option<Vec<Value>>> {
        let Some(ending) = run.ending().filter(|_| !run.source.in_map) else { return Ok(None) };
        let words = words(run, &self.request_of(run, unwritten)?, &self.last_reply_of(run, unwritten)?);
        let (agent, principal) = (run.session.agent(), run.session.principal());
        Ok(Some(params![run.id, ending.as_str(), agent.as_str(), principal.name(), words]))
    }

    pub(super) fn add_to_index(&mut self, row: Vec<Value>) -> Result<()> {
        self.sql.write_row("INSERT INTO run_index VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING", row)
    }

    /// Indexes the runs that an earlier format has left.
    pub(crate) fn index_all_runs(&mut self) -> Result<()> {
        let mut after = Uuid::nil();
        loop {
            let sql = "SELECT doc, id FROM runs WHERE id > $1 ORDER BY id LIMIT 1000";
            let page =
                self.rows(sql, params![after], |row| Ok((uuid(row, 1)?, optional_doc::<Run>(Kind::Run, row))))?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            after = *last;
            for run in page.iter().flat_map(|(_, run)| run) {
                self.index_row(run, &Changes::default())?.map_or(Ok(()), |row| self.add_to_index(row))?;
            }
        }
    }

    /// A run's document has only the start of a long request.
    fn request_of(&mut self, run: &Run, unwritten: &Changes) -> Result<String> {
        let opening = run.agent().and_then(|agent| agent.opening.as_ref()).filter(|_| run.request.ends_with('…'));
        let Some(Opening::At(seq)) = opening else { return Ok(run.request.clone()) };
        let entries = match self.entries(&run.session, *seq, 2).map_err(Error::from) {
            Err(Error::Damaged(_)) => Vec::new(),
            read => read?,
        };
        let newer = unwritten.entries.get(&run.session).into_iter().flatten().filter(|entry| entry.seq >= *seq);
        let mut texts = entries.iter().chain(newer).take(2).map(|entry| entry.body.text());
        let whole = texts.find(|text| excerpt(text, 200) == run.request);
        Ok(whole.map_or_else(|| run.request.clone(), |text| excerpt(text, REQUEST_CHARACTERS)))
    }

    fn last_reply_of(&mut self, run: &Run, unwritten: &Changes) -> Result<String> {
        let Some(last) = run.replies.count().checked_sub(1) else { return Ok(String::new()) };
        Ok(match run.replies.get(run.id, last).parts() {
            [Part::Text(text)] => text.clone(),
            [Part::Blob { id, .. }] => match unwritten.blobs.get(id) {
                Some(blob) => String::from_utf8_lossy(&blob.bytes).into_owned(),
                None => String::from_utf8_lossy(&self.blob(*id)?.unwrap_or_default()).into_owned(),
            },
            _ => String::new(),
        })
    }
}

/// The text in which a run's words are looked for.
fn words(run: &Run, request: &str, reply: &str) -> String {
    let [error, reply] = [run.error().unwrap_or_default(), reply].map(|text| excerpt(text, RESULT_CHARACTERS));
    fold(&[run.label.as_deref().unwrap_or_default(), request, &error, &reply].join(" "))
}

/// The least id that can be made at this time. Ids sort by time, so the primary key finds the runs of a period.
pub(super) fn first_id_at(time: Timestamp) -> Uuid {
    Builder::from_unix_timestamp_millis(time.0.clamp(0, (1 << 48) - 1).unsigned_abs(), &[0; 10]).into_uuid()
}
