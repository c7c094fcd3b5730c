//! The items that a block has accepted and no worker has started.

use crate::{
    Flush,
    engine::{node::Position, run::Run},
};
use std::collections::VecDeque;

pub(super) struct Backlog<T> {
    pub queue: Run<T>,
    /// The position of the queue's first item.
    next: Position,
    /// Items that workers took and gave back, latest first.
    returned: Vec<(Position, Run<T>)>,
    /// Nothing from this position on is started.
    pub stop_at: Position,
    /// The positions before which a flush was asked for.
    flush_marks: VecDeque<Position>,
    /// How many times the workers have been told to flush, and the latest reason.
    flushes_due: (u64, Flush),
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self {
            queue: Run::default(),
            next: 0,
            returned: Vec::new(),
            stop_at: Position::MAX,
            flush_marks: VecDeque::new(),
            flushes_due: (0, Flush::Requested),
        }
    }
}

impl<T> Backlog<T> {
    pub fn accepted(&self) -> u64 {
        self.next + self.queue.len() as u64
    }

    /// How many of the `len` items from `start` on may be started.
    #[inline]
    fn startable_of(&self, start: Position, len: usize) -> usize {
        self.stop_at.saturating_sub(start).min(len as u64) as usize
    }

    #[inline]
    pub fn startable(&self) -> usize {
        if self.returned.is_empty() {
            return self.startable_of(self.next, self.queue.len());
        }
        let returned =
            self.returned.iter().map(|(start, run)| self.startable_of(*start, run.len()));
        self.startable_of(self.next, self.queue.len()) + returned.sum::<usize>()
    }

    /// Moves up to `most` of the earliest items into `run`, and gives the position of the first.
    #[inline]
    pub fn take(&mut self, run: &mut Run<T>, most: usize) -> Position {
        if let Some((start, mut returned)) = self.returned.pop() {
            let count = self.startable_of(start, returned.len()).min(most);
            run.take_from(&mut returned, count);
            if !returned.is_empty() {
                self.returned.push((start + count as u64, returned));
            }
            return start;
        }
        let start = self.next;
        let mut count = self.startable_of(start, self.queue.len()).min(most);
        if let Some(mark) = self.flush_marks.front() {
            count = count.min((mark - start) as usize);
        }
        run.take_from(&mut self.queue, count);
        self.next += count as u64;
        start
    }

    #[inline]
    pub fn earliest_returned(&self) -> Option<Position> {
        self.returned.last().map(|(start, _)| *start)
    }

    pub fn give_back(&mut self, start: Position, run: Run<T>) {
        let index = self.returned.partition_point(|(other, _)| *other > start);
        self.returned.insert(index, (start, run));
    }

    pub fn mark_flush(&mut self) {
        if self.flush_marks.back() != Some(&self.accepted()) {
            self.flush_marks.push_back(self.accepted());
        }
    }

    /// Notes a flush whose items have all been taken, and gives whether there was one.
    #[inline]
    pub fn reach_flush_mark(&mut self) -> bool {
        let reached = self.flush_marks.front() == Some(&self.next) && self.returned.is_empty();
        if reached {
            self.flush_marks.pop_front();
            self.request_flush(Flush::Requested);
        }
        reached
    }

    /// Whether a worker that has seen this many flushes has one coming.
    #[inline]
    pub fn has_flush_for(&self, seen: u64) -> bool {
        !self.flush_marks.is_empty() || self.flushes_due.0 != seen
    }

    pub fn request_flush(&mut self, reason: Flush) {
        self.flushes_due = (self.flushes_due.0 + 1, reason);
    }

    #[inline]
    pub fn flushes_due(&self) -> (u64, Flush) {
        self.flushes_due
    }

    /// Gives up every item, for the caller to drop outside the lock.
    pub fn evict(&mut self) -> Run<T> {
        self.next = self.accepted();
        self.flush_marks.clear();
        let mut evicted = std::mem::take(&mut self.queue);
        self.returned.drain(..).for_each(|(_, mut run)| evicted.append(&mut run));
        evicted
    }
}
