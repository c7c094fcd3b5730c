//! Which of a block's workers are running, idle, or on their way.

use super::Wakes;
use crate::engine::node::Position;
use std::task::Waker;

/// One worker's standing with its inbox.
pub(crate) struct Seat {
    index: usize,
    pub(super) flushes_seen: u64,
}

impl Seat {
    /// The seat of the worker that was hired after `index` others.
    pub fn new(index: usize) -> Self {
        Self { index, flushes_seen: 0 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// Woken or newly hired, and sure to ask for work.
    Called,
    Idle,
    /// On the run that starts at this position, or in a hook.
    Running(Option<Position>),
    Gone,
}

pub(super) struct Crew {
    pub parallelism: usize,
    pub paused: bool,
    pub running: usize,
    /// One more run may start, since those in progress all wait for its results.
    pub has_spare_place: bool,
    pub peak_running: usize,
    called: usize,
    standings: Vec<Standing>,
    /// The last to go idle is called first, so a light load keeps few workers warm.
    idle: Vec<(usize, Waker)>,
}

impl Crew {
    /// A crew of one, which the block's actor hires when it starts.
    pub fn new(parallelism: usize) -> Self {
        Self {
            parallelism,
            paused: false,
            running: 0,
            has_spare_place: false,
            peak_running: 0,
            called: 1,
            standings: vec![Standing::Called],
            idle: Vec::new(),
        }
    }

    /// How many more runs may start.
    #[inline]
    pub fn free_places(&self) -> usize {
        if self.paused {
            0
        } else {
            self.parallelism.saturating_sub(self.running).max(self.has_spare_place.into())
        }
    }

    /// Whether every run in progress comes after `position`.
    pub fn all_run_after(&self, position: Position) -> bool {
        !self
            .standings
            .iter()
            .any(|standing| matches!(standing, Standing::Running(Some(start)) if *start < position))
    }

    /// Whether a new item would have to wake or hire a worker.
    #[inline]
    pub fn has_uncalled_place(&self) -> bool {
        self.free_places() > self.called
    }

    /// Takes a worker off the books until it is given a new standing.
    #[inline]
    pub fn check_in(&mut self, seat: &Seat) {
        match std::mem::replace(&mut self.standings[seat.index], Standing::Gone) {
            Standing::Called => self.called -= 1,
            Standing::Running(_) => self.running -= 1,
            Standing::Idle => self.idle.retain(|(index, _)| *index != seat.index),
            Standing::Gone => {}
        }
    }

    #[inline]
    pub fn set_running(&mut self, seat: &Seat, start: Option<Position>) {
        self.standings[seat.index] = Standing::Running(start);
        self.running += 1;
        self.peak_running = self.peak_running.max(self.running.min(self.parallelism));
    }

    #[inline]
    pub fn set_idle(&mut self, seat: &Seat, waker: &Waker) {
        self.standings[seat.index] = Standing::Idle;
        self.idle.push((seat.index, waker.clone()));
    }

    /// Calls or hires workers until each of `items` has one coming, as far as there are places.
    #[inline(always)]
    pub fn call_for(&mut self, items: usize, wakes: &mut Wakes) {
        while self.called < items.min(self.free_places()) {
            if !self.call_idle(wakes) {
                self.standings.push(Standing::Called);
                self.called += 1;
                wakes.hires += 1;
            }
        }
    }

    pub fn call_all(&mut self, wakes: &mut Wakes) {
        while self.call_idle(wakes) {}
    }

    #[inline]
    fn call_idle(&mut self, wakes: &mut Wakes) -> bool {
        let Some((index, waker)) = self.idle.pop() else { return false };
        self.standings[index] = Standing::Called;
        self.called += 1;
        wakes.push(waker);
        true
    }
}
