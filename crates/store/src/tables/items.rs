//! The items of maps.

use baton_domain::RunId;
use baton_transitions::Item;

use super::{Tables, count, optional_doc};
use crate::{
    Result,
    backend::params,
    format::{Kind, encode},
};

impl Tables<'_> {
    pub(super) fn write_item(&mut self, map: RunId, number: u32, item: &Item) -> Result<()> {
        let sql =
            "INSERT INTO items VALUES ($1, $2, $3, $4) ON CONFLICT (run, number) DO UPDATE SET failed = $3, doc = $4";
        self.sql.execute(sql, params![map, number, item.has_failed(), encode(item)?])
    }

    /// A page of a map's items from number `from` on: all of them, or only those that have failed.
    pub fn find_items(&mut self, map: RunId, from: u32, limit: u32, only_failed: bool) -> Result<Vec<(u32, Item)>> {
        let among = if only_failed { "AND failed = 1" } else { "" };
        let sql =
            format!("SELECT doc, number FROM items WHERE run = $1 AND number >= $2 {among} ORDER BY number LIMIT $3");
        // A damaged item counts as one that failed, so that it holds up no other.
        let lost = || Item { text: String::new(), run: None, ending: Some(baton_domain::Ending::Error) };
        self.page(&sql, params![map, from, limit], |row| {
            Ok((count(row, 1)?, optional_doc(Kind::Item, row).unwrap_or_else(lost)))
        })
    }
}
