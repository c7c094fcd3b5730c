//! Finding the parallelism at which a block gets the most done.
//!
//! The only measure is calls that succeed per second, so it serves a service that slows down, one
//! that refuses, and cores that are all busy. From a base setting it tries a higher or a lower one
//! for a window of calls, and moves there if that pays.

use crate::engine::lock::Lock;
use crate::engine::{actor, node::Node};
use std::time::Duration;
use tokio::time::Instant;

/// A setting is higher or lower than the base by a factor between these.
const SMALLEST_STEP: f64 = 1.09;
const LARGEST_STEP: f64 = 2.0;

/// More workers must bring at least this power of their proportional gain to be kept.
const GAIN_TO_RISE: f64 = 0.4;
/// Fewer workers may cost at most this power of their proportional loss.
const LOSS_TO_FALL: f64 = 0.25;

const FEWEST_CALLS: u64 = 8;
const SHORTEST_WINDOW: Duration = Duration::from_millis(20);

/// The most windows spent at the base between two rounds of trials.
const LONGEST_REST: u32 = 16;
/// A change of the rate by this factor at the base means that the service has changed.
const UPSET: f64 = 1.2;

pub(super) struct AutoParallelism(Lock<(Window, Search)>);

impl AutoParallelism {
    pub const FIRST: usize = 1;

    pub fn new(maximum: usize) -> Self {
        Self(Lock::new((Window::after_change(0, Self::FIRST), Search::new(maximum))))
    }

    /// Counts an attempt, and has the block's actor change the parallelism when it is time.
    pub fn record(&self, succeeded: bool, node: &Node) {
        let (window, search) = &mut *self.0.lock();
        let Some(rate) = window.record(succeeded) else { return };
        let (before, after) = (window.parallelism, search.next(rate));
        *window = Window::after_change(before, after);
        if after != before {
            node.actor.do_send(actor::Resize(after));
        }
    }
}

/// Calls at one setting, timed from one call's end to another's.
struct Window {
    parallelism: usize,
    /// Calls that began under the setting before, and say nothing about this one.
    calls_to_ignore: usize,
    started: Option<Instant>,
    calls: u64,
    successes: u64,
}

impl Window {
    fn after_change(before: usize, parallelism: usize) -> Self {
        let calls_to_ignore = if before == parallelism { 0 } else { before.max(parallelism) };
        let started = (calls_to_ignore == 0).then(Instant::now);
        Self { parallelism, calls_to_ignore, started, calls: 0, successes: 0 }
    }

    /// Gives the rate of successes once the window is long enough.
    fn record(&mut self, succeeded: bool) -> Option<f64> {
        let Some(started) = self.started else {
            self.calls_to_ignore -= 1;
            self.started = (self.calls_to_ignore == 0).then(Instant::now);
            return None;
        };
        self.calls += 1;
        self.successes += u64::from(succeeded);
        // Workers tend to finish in waves, so a window is a whole number of them.
        if self.calls < FEWEST_CALLS || !self.calls.is_multiple_of(self.parallelism as u64) {
            return None;
        }
        let elapsed = started.elapsed();
        (elapsed >= SHORTEST_WINDOW).then(|| self.successes as f64 / elapsed.as_secs_f64())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Up,
    Down,
}

struct Search {
    maximum: usize,
    base: usize,
    base_rate: f64,
    /// The setting on trial, or `None` while the base is being measured.
    trial: Option<usize>,
    direction: Direction,
    step: f64,
    /// How many trials of the smallest step have failed in a row.
    dead_ends: u32,
    rest: u32,
    rest_left: u32,
}

impl Search {
    fn new(maximum: usize) -> Self {
        Self {
            maximum,
            base: AutoParallelism::FIRST,
            base_rate: 0.0,
            trial: None,
            direction: Direction::Up,
            step: LARGEST_STEP,
            dead_ends: 0,
            rest: 1,
            rest_left: 0,
        }
    }

    /// Takes the rate of the last window, and gives the setting for the next.
    fn next(&mut self, rate: f64) -> usize {
        match self.trial.take() {
            Some(trial) if self.pays(trial, rate) => {
                (self.base, self.base_rate) = (trial, rate);
                self.step = (self.step * self.step).min(LARGEST_STEP);
                (self.dead_ends, self.rest) = (0, 1);
            }
            Some(trial) => {
                self.give_up_on(trial);
                return self.base;
            }
            None => {
                let before = std::mem::replace(&mut self.base_rate, rate);
                if before > rate * UPSET || (before > 0.0 && rate > before * UPSET) {
                    self.direction = if rate < before { Direction::Down } else { Direction::Up };
                    (self.dead_ends, self.rest, self.rest_left) = (0, 1, 0);
                }
                if self.rest_left > 0 {
                    self.rest_left -= 1;
                    return self.base;
                }
            }
        }
        let trial = self.neighbour();
        if trial == self.base {
            self.give_up_on(trial);
        } else {
            self.trial = Some(trial);
        }
        trial
    }

    fn neighbour(&self) -> usize {
        let base = self.base as f64;
        match self.direction {
            Direction::Up => ((base * self.step) as usize).max(self.base + 1).min(self.maximum),
            Direction::Down => ((base / self.step).ceil() as usize).min(self.base - 1).max(1),
        }
    }

    fn pays(&self, trial: usize, rate: f64) -> bool {
        let proportion = trial as f64 / self.base as f64;
        match self.direction {
            Direction::Up => rate > self.base_rate * proportion.powf(GAIN_TO_RISE),
            Direction::Down => rate >= self.base_rate * proportion.powf(LOSS_TO_FALL),
        }
    }

    /// Tries a smaller step next, or failing that the other direction, or failing that a rest.
    fn give_up_on(&mut self, trial: usize) {
        if self.step > SMALLEST_STEP && trial.abs_diff(self.base) > 1 {
            self.step = self.step.powf(0.35).max(SMALLEST_STEP);
            return;
        }
        self.step = SMALLEST_STEP;
        self.direction =
            if self.direction == Direction::Up { Direction::Down } else { Direction::Up };
        self.dead_ends += 1;
        if self.dead_ends.is_multiple_of(2) {
            self.rest = (self.rest * 2).min(LONGEST_REST);
            self.rest_left = self.rest;
        }
    }
}
