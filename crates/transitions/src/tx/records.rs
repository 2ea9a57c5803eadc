//! Small documents that are neither runs nor sessions.

use std::collections::{BTreeMap, btree_map};

use serde::{Serialize, de::DeserializeOwned};

use super::{Row, Transaction};
use crate::{Error, Result};

/// A kind of small document, stored under a key of its own choosing.
pub trait Record: Serialize + DeserializeOwned {
    /// The kind's stored name.
    const KIND: &'static str;
}

/// The storage fault of a record that does not have the shape of its kind.
#[derive(Debug, thiserror::Error)]
#[error("the {kind} record {key} cannot be read")]
pub struct UnreadableRecord {
    /// Its kind.
    pub kind: &'static str,
    /// Its key.
    pub key: String,
    /// What is wrong with it.
    pub cause: serde_json::Error,
}

fn decode<R: Record>(key: &str, json: &[u8]) -> Result<R> {
    let unreadable = |cause| Error::Storage(Box::new(UnreadableRecord { kind: R::KIND, key: key.to_owned(), cause }));
    serde_json::from_slice(json).map_err(unreadable)
}

impl Transaction<'_> {
    fn record_row<R: Record>(&mut self, key: &str) -> Result<&mut Row<Option<Vec<u8>>>> {
        Ok(match self.changes.records.entry((R::KIND, key.to_owned())) {
            btree_map::Entry::Occupied(row) => row.into_mut(),
            btree_map::Entry::Vacant(slot) => {
                let value = self.snapshot.record(R::KIND, key)?;
                slot.insert(Row { stored: value.is_some(), changed: false, value })
            }
        })
    }

    /// One record.
    pub fn record<R: Record>(&mut self, key: &str) -> Result<Option<R>> {
        self.record_row::<R>(key)?.value.as_deref().map(|json| decode(key, json)).transpose()
    }

    /// Every record of a kind, by key.
    pub fn records<R: Record>(&mut self) -> Result<Vec<(String, R)>> {
        let mut all: BTreeMap<_, _> = self.snapshot.records(R::KIND)?.into_iter().map(|(k, v)| (k, Some(v))).collect();
        let touched = self.changes.records.iter().filter(|((kind, _), _)| *kind == R::KIND);
        all.extend(touched.map(|((_, key), row)| (key.clone(), row.value.clone())));
        let present = all.into_iter().filter_map(|(key, value)| Some((key, value?)));
        present.map(|(key, value)| decode(&key, &value).map(|record| (key, record))).collect()
    }

    /// Stores a record, or removes it.
    pub fn set_record<R: Record>(&mut self, key: &str, record: Option<&R>) -> Result<()> {
        let value = record.map(serde_json::to_vec).transpose()?;
        let row = self.record_row::<R>(key)?;
        if row.value != value {
            *row.change() = value;
        }
        Ok(())
    }
}
