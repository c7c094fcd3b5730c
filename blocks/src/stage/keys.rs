//! One call at a time for each key, in order.

use crate::engine::{load::Load, node::Position, run::Run};
use std::{
    collections::{HashMap, VecDeque, hash_map::Entry},
    hash::Hash,
};

/// Works on runs of one item.
pub(super) trait KeyOrder<T>: Send {
    /// Whether the item may start now. If not, it is taken out of `run` to wait for its key.
    fn admit(&mut self, position: Position, run: &mut Run<T>) -> bool;

    /// Ends the turn of the item at `position`, and gives the next item of its key.
    fn release(&mut self, position: Position) -> Option<(Position, Run<T>)>;
}

pub(super) struct ByKey<T, K, F> {
    key_of: F,
    /// The items that wait, for each key whose turn is taken.
    lines: HashMap<K, VecDeque<(Position, T, Load)>>,
    turns: HashMap<Position, K>,
}

impl<T, K, F> ByKey<T, K, F> {
    pub fn new(key_of: F) -> Self {
        Self { key_of, lines: HashMap::new(), turns: HashMap::new() }
    }
}

impl<T: Send, K: Hash + Eq + Clone + Send, F: Fn(&T) -> K + Send> KeyOrder<T> for ByKey<T, K, F> {
    fn admit(&mut self, position: Position, run: &mut Run<T>) -> bool {
        let Some((item, _)) = run.front().filter(|_| !self.turns.contains_key(&position)) else {
            return true;
        };
        match self.lines.entry((self.key_of)(item)) {
            Entry::Occupied(line) => {
                line.into_mut().extend(run.pop().map(|(item, load)| (position, item, load)));
                false
            }
            Entry::Vacant(line) => {
                self.turns.insert(position, line.key().clone());
                line.insert(VecDeque::new());
                true
            }
        }
    }

    fn release(&mut self, position: Position) -> Option<(Position, Run<T>)> {
        let key = self.turns.remove(&position)?;
        let Some((position, item, load)) = self.lines.get_mut(&key)?.pop_front() else {
            self.lines.remove(&key);
            return None;
        };
        self.turns.insert(position, key);
        let mut run = Run::default();
        run.push(item, load);
        Some((position, run))
    }
}
