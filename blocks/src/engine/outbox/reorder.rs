//! Results that finished before those of an earlier input.
//!
//! The position of an input that failed is never passed, so nothing after it is released.

use crate::engine::{node::Position, run::Run};
use std::collections::VecDeque;

const MOST_SPARE_BUFFERS: usize = 64;

/// The results of the inputs in `start..end`, and perhaps the first results of the one at `end`.
struct Piece<T> {
    start: Position,
    end: Position,
    handled: u64,
    results: Run<T>,
}

pub(super) struct Reorder<T> {
    /// The oldest unfinished input, whose results need not wait.
    pub next: Position,
    pieces: VecDeque<Piece<T>>,
    spare: Vec<Run<T>>,
}

impl<T> Default for Reorder<T> {
    fn default() -> Self {
        Self { next: 0, pieces: VecDeque::new(), spare: Vec::new() }
    }
}

impl<T> Reorder<T> {
    pub fn keep(&mut self, start: Position, end: Position, handled: u64, results: &mut Run<T>) {
        let mut index = match self.pieces.back() {
            Some(last) if last.start > start => {
                self.pieces.partition_point(|piece| piece.start <= start)
            }
            _ => self.pieces.len(),
        };
        if index > 0 && self.pieces[index - 1].end == start {
            index -= 1;
        } else {
            let results = self.spare.pop().unwrap_or_default();
            self.pieces.insert(index, Piece { start, end, handled: 0, results });
        }
        // Inputs without results hold no capacity, so their pieces must not pile up.
        let empty_neighbour = self
            .pieces
            .get(index + 1)
            .filter(|next| next.start == end && next.results.is_empty())
            .map(|next| (next.end, next.handled));
        if empty_neighbour.is_some() {
            self.pieces.remove(index + 1);
        }
        let (end, also_handled) = empty_neighbour.unwrap_or((end, 0));
        let piece = &mut self.pieces[index];
        piece.end = end;
        piece.handled += handled + also_handled;
        piece.results.append(results);
    }

    /// Hands over each piece that no longer has to wait, with the number of inputs that it ends.
    #[inline]
    pub fn release(&mut self, mut deliver: impl FnMut(u64, &mut Run<T>)) {
        while let Some(mut piece) = self.pieces.pop_front_if(|piece| piece.start == self.next) {
            self.next = piece.end;
            deliver(piece.handled, &mut piece.results);
            if self.spare.len() < MOST_SPARE_BUFFERS {
                self.spare.push(piece.results);
            }
        }
    }

    /// Gives up every result.
    pub fn evict(&mut self) -> Run<T> {
        let mut evicted = Run::default();
        self.pieces.drain(..).for_each(|mut piece| evicted.append(&mut piece.results));
        evicted
    }
}
