//! The rows of a map's items.

use baton_domain::RunId;

use super::Transaction;
use crate::{Item, Result};

impl Transaction<'_> {
    /// At most `limit` items from number `from` on. There are fewer if they are large, but one if there is any.
    pub fn items(&mut self, map: RunId, from: u32, limit: u32) -> Result<Vec<(u32, Item)>> {
        // All of a map's items are written in the transaction that stores the map.
        if self.changes.runs.get(&map).is_some_and(|row| !row.stored) {
            let fresh = self.changes.items.range((map, from)..(map, from.saturating_add(limit)));
            return Ok(fresh.map(|((_, number), item)| (*number, item.clone())).collect());
        }
        let mut page = self.snapshot.items(map, from, limit)?;
        for (number, item) in &mut page {
            if let Some(changed) = self.changes.items.get(&(map, *number)) {
                item.clone_from(changed);
            }
        }
        Ok(page)
    }

    /// Changes one item, if there is one of that number.
    pub(crate) fn change_item(&mut self, map: RunId, number: u32, change: impl FnOnce(&mut Item)) -> Result<()> {
        if let Some((_, mut item)) = self.items(map, number, 1)?.pop().filter(|(found, _)| *found == number) {
            change(&mut item);
            self.set_item(map, number, item);
        }
        Ok(())
    }

    pub(crate) fn set_item(&mut self, map: RunId, number: u32, item: Item) {
        self.changes.items.insert((map, number), item);
    }
}
