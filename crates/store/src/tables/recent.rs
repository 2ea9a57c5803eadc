//! The runs and sessions that were written last, which the next transaction then need not unpack and parse.
//!
//! A value is found by the bytes that it was stored as, and those are always read from the database. So a rollback, or
//! another registry's write, can leave a value unused but never wrong.

use std::collections::HashMap;

use baton_transitions::{Run, Session};
use parking_lot::Mutex;

use crate::format::unpacked_size;

/// About how much each of a kind's two generations holds.
const GENERATION_BYTES: usize = 512 << 10;

#[derive(Default)]
pub(crate) struct Recent {
    pub(super) runs: Written<Run>,
    pub(super) sessions: Written<Session>,
}

/// The values of one kind.
pub(super) struct Written<T>(Mutex<Generations<T>>);

/// When the young generation is full it becomes the old one, and the old one is dropped.
struct Generations<T> {
    young: HashMap<Vec<u8>, Box<T>>,
    young_bytes: usize,
    old: HashMap<Vec<u8>, Box<T>>,
}

impl<T> Default for Written<T> {
    fn default() -> Self {
        Self(Mutex::new(Generations { young: HashMap::new(), young_bytes: 0, old: HashMap::new() }))
    }
}

impl<T: Clone> Written<T> {
    pub(super) fn keep(&self, stored: &[u8], value: &T) {
        let bytes = weight::<T>(stored);
        if bytes > GENERATION_BYTES {
            return;
        }
        let (stored, value) = (stored.to_vec(), Box::new(value.clone()));
        let mut kept = self.0.lock();
        if kept.young_bytes + bytes > GENERATION_BYTES {
            (kept.old, kept.young_bytes) = (std::mem::take(&mut kept.young), 0);
        }
        kept.young_bytes += bytes;
        kept.young.insert(stored, value);
    }

    /// Whoever reads a value is likely to replace it, so it is given away.
    pub(super) fn take(&self, stored: &[u8]) -> Option<T> {
        let mut kept = self.0.lock();
        let young = kept.young.remove(stored).inspect(|_| kept.young_bytes -= weight::<T>(stored));
        young.or_else(|| kept.old.remove(stored)).map(|value| *value)
    }
}

fn weight<T>(stored: &[u8]) -> usize {
    size_of::<T>() + stored.len() + unpacked_size(stored)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_once_by_its_bytes_until_two_generations_have_followed() {
        let written = Written::default();
        let bytes = |number: u8| vec![number; GENERATION_BYTES / 5];
        (0..5).for_each(|number| written.keep(&bytes(number), &number));
        let found = [0, 1, 2, 3, 4, 4, 5].map(|number| written.take(&bytes(number)));
        assert_eq!(found, [None, None, Some(2), Some(3), Some(4), None, None]);
    }
}
