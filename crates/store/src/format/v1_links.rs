//! From format 1 to format 2: what ties the work in flight together. It runs once, in the migration.
//!
//! Each parent's list of children becomes its joins, each child learns its join, and letters move into mailboxes.
//! Rows that cannot be read are left as they are, and are set aside when something first needs them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use uuid::Uuid;

use super::v1::{self, Run, mailbox};
use crate::{Result, Tables, backend::params};

/// The runs that have not ended, and all above them. `None` is one that cannot be read.
type Busy = BTreeMap<Uuid, Option<Run>>;

pub(crate) fn run(tables: &mut Tables) -> Result<()> {
    let busy = load_busy_runs(tables)?;
    let mut upgraded: BTreeMap<_, _> =
        busy.iter().filter_map(|(id, run)| Some((*id, run.as_ref()?.upgraded()?))).collect();
    let mut sessions: BTreeMap<&str, (u32, u32)> = BTreeMap::new();
    for (id, run) in busy.iter().filter_map(|(id, run)| Some((*id, run.as_ref()?))) {
        sessions.entry(&run.session).or_default();
        move_letters(tables, &run.steers, id)?;
        move_letters(tables, &Vec::from_iter(letter(&run.state["throttled"])), id)?;
        let (joins, members) = joins_of(tables, id, run, &busy)?;
        for (child, join) in members {
            match upgraded.get_mut(&child) {
                Some(child) => child["parent"]["join"] = join.into(),
                None => {
                    link(tables, child, id, &run.session)?;
                    count_child(&mut upgraded, id);
                    sessions.entry(&run.session).or_default().0 += 1;
                }
            }
        }
        if let Some(caller) = &run.caller {
            link(tables, id, caller.run, &caller.session)?;
            count_child(&mut upgraded, caller.run);
            let (busy_children, live_spawns) = sessions.entry(&caller.session).or_default();
            *busy_children += 1;
            *live_spawns += u32::from(run.is_spawn() && run.is_live());
        }
        if let Some(new) = upgraded.get_mut(&id) {
            new["joins"] = joins.into();
            if let Some(Some(root)) = busy.get(&run.root) {
                new["source"]["session"] = root.session.as_str().into();
            }
        }
    }
    for (id, run) in upgraded {
        tables.sql.execute("UPDATE runs SET doc = $2 WHERE id = $1", params![id, in_format_2(run)])?;
    }
    sessions.into_iter().try_for_each(|(key, counts)| upgrade_session(tables, key, counts))?;
    // Any letter that is left belongs to a row that cannot be read.
    tables.sql.script(
        "INSERT INTO damaged (what, at, doc) SELECT 'a pending message of a damaged row', 0, doc FROM letters;
         DROP TABLE letters",
    )
}

fn load_busy_runs(tables: &mut Tables) -> Result<Busy> {
    let mut busy = Busy::new();
    let live = tables.run_ids("SELECT id FROM runs WHERE ended_at IS NULL", params![])?;
    let mut wanted: BTreeSet<_> = live.into_iter().map(|id| id.0).collect();
    while let Some(id) = wanted.pop_last() {
        let Some(stored) = tables.stored_doc("SELECT doc FROM runs WHERE id = $1", params![id])? else { continue };
        let run = serde_json::from_slice::<Run>(&stored).ok();
        let caller = run.as_ref().and_then(|run| run.caller.as_ref());
        wanted.extend(caller.map(|caller| caller.run).filter(|above| !busy.contains_key(above)));
        busy.insert(id, run);
    }
    Ok(busy)
}

/// Children, each with the index of its join.
type Members = Vec<(Uuid, usize)>;

/// A run's joins, and the join of each of its live children.
fn joins_of(tables: &mut Tables, id: Uuid, run: &Run, busy: &Busy) -> Result<(Vec<Value>, Members)> {
    let mut groups: Vec<(Value, u32, Vec<Uuid>)> = Vec::new();
    let mut live_members = Vec::new();
    for child in &run.children {
        // The list also has what the run adopted from children that ended.
        let is_live = match busy.get(&child.run) {
            Some(Some(child)) => child.is_live() && child.caller.as_ref().is_some_and(|caller| caller.run == id),
            Some(None) => child.batch > 0 || child.delivery != "note",
            None => false,
        };
        if !is_live && child.news.is_none() {
            continue;
        }
        let on_end = match child.delivery.as_str() {
            Some("wake") => json!({"wake": child.batch}),
            Some("channel") => json!("post"),
            Some("told") => json!("nothing"),
            Some(same) => json!(same),
            None => json!({"answer": child.delivery["inline"]}),
        };
        let join = groups.iter().position(|(known, ..)| *known == on_end).unwrap_or_else(|| {
            groups.push((on_end, 0, Vec::new()));
            groups.len() - 1
        });
        groups[join].1 += 1;
        groups[join].2.extend(child.news);
        live_members.extend(is_live.then_some((child.run, join)));
    }
    let mut joins = Vec::new();
    for (number, (on_end, members, letters)) in groups.into_iter().enumerate() {
        move_letters(tables, &letters, id)?;
        let wait = on_end.get("answer").and_then(|call| run.wait_of(call));
        joins.push(json!({
            "id": number,
            "members": members,
            "ended": letters.len(),
            "deadline": wait.map(|wait| run.deadline(&wait["until"])),
            "rest": if wait.is_some_and(|wait| wait["cancel"] == true) { "cancel" } else { "continue" },
            "announcements": letters.first().map(|first| mailbox(first, letters.len())),
            "on_end": on_end,
        }));
    }
    Ok((joins, live_members))
}

fn link(tables: &mut Tables, child: Uuid, parent: Uuid, session: &str) -> Result<()> {
    tables.sql.execute("UPDATE runs SET parent = $2, busy_for = $3 WHERE id = $1", params![child, parent, session])
}

fn count_child(upgraded: &mut BTreeMap<Uuid, Value>, parent: Uuid) {
    if let Some(parent) = upgraded.get_mut(&parent) {
        parent["busy_children"] = (parent["busy_children"].as_u64().unwrap_or(0) + 1).into();
    }
}

fn upgrade_session(tables: &mut Tables, key: &str, (busy_children, live_spawns): (u32, u32)) -> Result<()> {
    let stored = tables.stored_doc("SELECT doc FROM sessions WHERE key = $1", params![key])?;
    let Some(old) = stored.and_then(|stored| serde_json::from_slice::<Value>(&stored).ok()) else { return Ok(()) };
    let Some(mut session) = v1::upgrade_session(old.clone()) else { return Ok(()) };
    for item in old["inbox"].as_array().into_iter().flatten().filter_map(|item| item.get("note").or(item.get("start")))
    {
        if let (Some(run), Some(message)) = (letter(&item[0]), letter(&item[1])) {
            move_letters(tables, &[message], run)?;
        }
    }
    session["busy_children"] = busy_children.into();
    session["live_spawns"] = live_spawns.into();
    tables.sql.execute("UPDATE sessions SET doc = $2 WHERE key = $1", params![key, in_format_2(session)])
}

fn letter(id: &Value) -> Option<Uuid> {
    id.as_str()?.parse().ok()
}

fn move_letters(tables: &mut Tables, letters: &[Uuid], run: Uuid) -> Result<()> {
    for (number, letter) in letters.iter().enumerate() {
        let Some(doc) = tables.stored_doc("SELECT doc FROM letters WHERE id = $1", params![*letter])? else { continue };
        tables
            .sql
            .execute("INSERT INTO pending_messages VALUES ($1, $2, $3, $4)", params![letters[0], number, run, doc])?;
        tables.sql.execute("DELETE FROM letters WHERE id = $1", params![*letter])?;
    }
    Ok(())
}

/// This names its format, so that the upgrades of later formats still apply to what it wrote.
fn in_format_2(doc: Value) -> Vec<u8> {
    json!({"format": 2, "doc": doc}).to_string().into_bytes()
}
