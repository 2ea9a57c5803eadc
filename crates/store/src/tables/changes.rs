//! Writes what a transition decided.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use baton_transitions::{Changes, Row};

use super::Tables;
use crate::{
    Result,
    backend::params,
    format::{encode, encode_json},
};

impl Tables<'_> {
    /// Writes a transaction's changes. Sessions, runs and records go in key order, so that no two commits deadlock.
    pub fn apply(&mut self, changes: &Changes) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        // Before any write, because a job that reads after one cannot share a commit on PostgreSQL.
        let ended = changes.ended.iter().filter_map(|id| changes.runs.get(id));
        let index = ended.map(|row| self.index_row(&row.value, changes)).collect::<Result<Vec<_>>>()?;
        self.ahead = None;
        let (sessions, runs) = (changes.sessions.keys().map(hash), changes.runs.keys().map(hash));
        self.sql.claim(
            &mut sessions.chain(runs).chain(changes.jobs.keys().map(hash)).chain(changes.records.keys().map(hash)),
        )?;
        changes.sessions.values().try_for_each(|row| self.write_session(row))?;
        changes.runs.values().try_for_each(|row| self.write_run(row))?;
        changes.jobs.iter().try_for_each(|(id, row)| self.write_job(*id, row))?;
        changes.records.iter().try_for_each(|((kind, key), row)| self.write_record(kind, key, row))?;
        for (session, entries) in &changes.entries {
            for entry in entries {
                let sql = "INSERT INTO entries VALUES ($1, $2, $3, $4)";
                self.sql.write_row(sql, params![session, entry.seq.0, entry.at, encode(entry)?])?;
            }
        }
        for (mailbox, messages) in &changes.pending {
            for message in messages {
                let sql = "INSERT INTO pending_messages VALUES ($1, $2, $3, $4)";
                self.sql.execute(sql, params![*mailbox, message.position, message.run, encode(&message.body)?])?;
            }
        }
        for mailbox in &changes.taken_mailboxes {
            self.sql.execute("DELETE FROM pending_messages WHERE mailbox = $1", params![*mailbox])?;
        }
        for (id, blob) in &changes.blobs {
            self.sql.execute("INSERT INTO blobs VALUES ($1, $2, $3)", params![*id, blob.owner, blob.bytes.clone()])?;
        }
        for (session, number, announcement) in &changes.announcements {
            let sql = "INSERT INTO announcements VALUES ($1, $2, $3, $4)";
            self.sql.execute(sql, params![session, *number, changes.at, encode(announcement)?])?;
        }
        index.into_iter().flatten().try_for_each(|row| self.add_to_index(row))?;
        changes.items.iter().try_for_each(|((map, number), item)| self.write_item(*map, *number, item))?;
        changes.spending.iter().try_for_each(|charge| self.add_charge(charge))?;
        changes.changed_runs().try_for_each(|run| self.note_typing(run))?;
        changes.posts.iter().try_for_each(|post| self.add_post(post))?;
        changes.deleted.iter().try_for_each(|key| self.remove_session(key))
    }

    fn write_record(&mut self, kind: &str, key: &str, row: &Row<Option<Vec<u8>>>) -> Result<()> {
        let (sql, doc) = match (row.stored, row.changed, row.value.as_deref().map(encode_json)) {
            (true, false, _) => {
                return self.sql.guard("SELECT 1 FROM records WHERE kind = $1 AND key = $2", params![kind, key]);
            }
            (true, true, None) => {
                return self.sql.execute("DELETE FROM records WHERE kind = $1 AND key = $2", params![kind, key]);
            }
            (false, _, None) => return Ok(()),
            (true, true, Some(doc)) => ("UPDATE records SET doc = $3 WHERE kind = $1 AND key = $2", doc),
            (false, _, Some(doc)) => ("INSERT INTO records VALUES ($1, $2, $3)", doc),
        };
        self.sql.execute(sql, params![kind, key, doc])
    }
}

fn hash(key: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(key)
}
