//! The open batches of a `Batch`: one, or one for each key.

use crate::block::Held;
use derive_where::derive_where;
use std::collections::{BTreeMap, HashMap};
use std::{cmp::Reverse, hash::Hash};
use tokio::time::Instant;

/// Finding the largest batch looks at every key. With very many, sending several at once keeps
/// that cost constant for each batch.
const KEYS_PER_EARLY_BATCH: usize = 64;

/// A batch that is still being filled.
pub struct Open<T> {
    pub(super) items: Vec<T>,
    pub(super) held: Held,
    pub(super) weight: u64,
    pub(super) deadline: Option<Instant>,
}

/// Which open batch an item belongs in.
pub trait Grouping<T>: Send + 'static {
    /// Names an open batch.
    type Key;
    /// What the block emits.
    type Batch: Send + 'static;
    /// Whether it runs the user's code.
    const HAS_KEYS: bool;

    /// The batch that `item` belongs in.
    fn key_of(&self, item: &T) -> Self::Key;

    /// The batch for `key`, started with `start` if none is open.
    fn open(&mut self, key: &Self::Key, start: impl FnOnce() -> Open<T>) -> &mut Open<T>;

    /// Ends the batch for `key`.
    fn close(&mut self, key: &Self::Key) -> Option<(Self::Batch, Held)>;

    /// The batch that has been open longest.
    fn oldest(&self) -> Option<(Self::Key, &Open<T>)>;

    /// The batches to send early when the block is full, largest first.
    fn largest(&self) -> Vec<Self::Key>;
}

/// The grouping of a [`Batch`] without keys.
#[derive_where(Default)]
pub struct Together<T> {
    open: Option<Open<T>>,
    /// The next batch is likely to be as long.
    last_length: usize,
}

impl<T: Send + 'static> Grouping<T> for Together<T> {
    type Key = ();
    type Batch = Vec<T>;
    const HAS_KEYS: bool = false;

    fn key_of(&self, _: &T) {}

    #[inline(always)]
    fn open(&mut self, (): &(), start: impl FnOnce() -> Open<T>) -> &mut Open<T> {
        // `get_or_insert_with` is not inlined, and would cost a call for each item.
        match &mut self.open {
            Some(open) => open,
            none => none.insert(Open { items: Vec::with_capacity(self.last_length), ..start() }),
        }
    }

    fn close(&mut self, (): &()) -> Option<(Vec<T>, Held)> {
        let Open { items, held, .. } = self.open.take()?;
        self.last_length = items.len();
        Some((items, held))
    }

    fn oldest(&self) -> Option<((), &Open<T>)> {
        self.open.as_ref().map(|open| ((), open))
    }

    fn largest(&self) -> Vec<()> {
        vec![()]
    }
}

/// The grouping of [`Batch::by_key`].
pub struct ByKey<T, K, F> {
    key_of: F,
    open: HashMap<K, (u64, Open<T>)>,
    by_age: BTreeMap<u64, K>,
    opened: u64,
}

impl<T, K, F> ByKey<T, K, F> {
    pub(super) fn new(key_of: F) -> Self {
        Self { key_of, open: HashMap::new(), by_age: BTreeMap::new(), opened: 0 }
    }
}

impl<T, K, F> Grouping<T> for ByKey<T, K, F>
where
    T: Send + 'static,
    K: Hash + Eq + Clone + Send + 'static,
    F: Fn(&T) -> K + Send + Sync + 'static,
{
    type Key = K;
    type Batch = (K, Vec<T>);
    const HAS_KEYS: bool = true;

    fn key_of(&self, item: &T) -> K {
        (self.key_of)(item)
    }

    fn open(&mut self, key: &K, start: impl FnOnce() -> Open<T>) -> &mut Open<T> {
        let (_, open) = self.open.entry(key.clone()).or_insert_with(|| {
            self.opened += 1;
            self.by_age.insert(self.opened, key.clone());
            (self.opened, start())
        });
        open
    }

    fn close(&mut self, key: &K) -> Option<(Self::Batch, Held)> {
        let (key, (age, open)) = self.open.remove_entry(key)?;
        self.by_age.remove(&age);
        Some(((key, open.items), open.held))
    }

    fn oldest(&self) -> Option<(K, &Open<T>)> {
        let (_, key) = self.by_age.first_key_value()?;
        Some((key.clone(), &self.open[key].1))
    }

    fn largest(&self) -> Vec<K> {
        let rank =
            |(age, open): &(u64, Open<T>)| (Reverse((open.held.size(), open.items.len())), *age);
        let mut batches: Vec<_> = self.open.iter().map(|(key, entry)| (rank(entry), key)).collect();
        let count = batches.len().div_ceil(KEYS_PER_EARLY_BATCH);
        if count < batches.len() {
            batches.select_nth_unstable_by_key(count, |(rank, _)| *rank);
            batches.truncate(count);
        }
        batches.sort_unstable_by_key(|(rank, _)| *rank);
        batches.into_iter().map(|(_, key)| key.clone()).collect()
    }
}
