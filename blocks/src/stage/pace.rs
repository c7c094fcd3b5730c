//! How much a worker does between two visits to its inbox and outbox, and on which thread.
//!
//! A step is one item taken, or one further result emitted.
//!
//! 1. Until a worker has proved cheap, a run is one step, so no result waits behind a slow call.
//! 2. After that, runs grow to about [`RUN`] of work. One slow step starts the proof again.
//! 3. Sync code starts on a blocking thread. It moves to the lane while it is serial and its runs
//!    are shorter than the hand-off to a thread would be.

use crate::{
    engine::runtime::{Placement, watchdog},
    wiring::take_has_blocked,
};
use std::time::{Duration, Instant};

const RUN: Duration = Duration::from_micros(50);
const MOST_STEPS: usize = 4096;

/// A step that takes longer than this is not cheap.
const SLOW_STEP: Duration = Duration::from_micros(100);
/// A run on the lane that takes longer than this has held others up.
const HOLD_UP: Duration = Duration::from_millis(1);

/// Typical runs below the first move to the lane, and those above the second move off it.
const SHORT_RUN_NANOS: u64 = 20_000;
const LONG_RUN_NANOS: u64 = 40_000;

const FIRST_PROBATION: usize = 256;
const LONGEST_PROBATION: usize = 16_384;

/// For how many runs a task gives way after it was last seen to take a while.
const WARY_RUNS: u8 = 8;

/// What kind of code a worker runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// The engine's own, which is always quick.
    Quick,
    /// Awaits only its emitter, and may compute or block.
    Sync,
    /// As `Sync`, and never trusted to be cheap.
    Blocking,
    /// The engine's own, which is quick but for waits on its thread that it announces.
    Pinned,
    /// Awaits anything, through [`Emitter::wait_for`](crate::Emitter::wait_for).
    AsyncClosure,
    /// Awaits anything, at any point.
    Async,
}

impl Style {
    /// Whether runs may be of any length, without proof.
    fn is_trusted(self) -> bool {
        matches!(self, Self::Quick | Self::Pinned)
    }

    pub fn is_async(self) -> bool {
        matches!(self, Self::AsyncClosure | Self::Async)
    }
}

pub(crate) struct Pace {
    style: Style,
    placement: Option<Placement>,
    /// How many steps the next run may have.
    pub allowance: usize,
    /// Whether the block makes one call at a time.
    pub serial: bool,
    cheap_steps: usize,
    probation: usize,
    typical_run_nanos: u64,
    started: Option<Instant>,
    last_epoch: u64,
    wary_runs: u8,
}

impl Pace {
    pub fn new(style: Style) -> Self {
        Self {
            style,
            placement: matches!(style, Style::Sync | Style::Blocking | Style::Pinned).then(Placement::on_thread),
            allowance: if style.is_trusted() { usize::MAX } else { 1 },
            serial: false,
            cheap_steps: 0,
            probation: FIRST_PROBATION,
            typical_run_nanos: 0,
            started: None,
            last_epoch: 0,
            wary_runs: 0,
        }
    }

    pub fn placement(&self) -> Option<Placement> {
        self.placement.clone()
    }

    #[inline]
    pub fn begin_run(&mut self) {
        let may_grow = self.style == Style::Sync || (self.style == Style::AsyncClosure && self.serial);
        self.started = may_grow.then(Instant::now);
        if !may_grow && !self.style.is_trusted() {
            self.allowance = 1;
        }
    }

    /// An async call has had to wait, and the items after it should not wait with it.
    pub fn note_wait(&mut self) {
        if !self.style.is_trusted() {
            (self.cheap_steps, self.allowance) = (0, 1);
        }
    }

    /// Learns from a run, and gives whether the worker should go to the back of its queue now.
    #[inline]
    pub fn end_run(&mut self, steps: usize) -> bool {
        let elapsed = self.started.take().map(|started| started.elapsed());
        if let Some(elapsed) = elapsed {
            self.adjust_allowance(elapsed, steps.max(1));
        }
        match self.style {
            Style::Quick => true,
            Style::Blocking | Style::Pinned => false,
            Style::Sync => self.choose_thread(elapsed.unwrap_or_default()),
            Style::AsyncClosure | Style::Async => self.is_wary(),
        }
    }

    fn adjust_allowance(&mut self, elapsed: Duration, steps: usize) {
        let nanos = (elapsed.as_nanos() as u64).max(1);
        if elapsed > HOLD_UP || nanos > SLOW_STEP.as_nanos() as u64 * steps as u64 {
            (self.cheap_steps, self.allowance) = (0, 1);
        } else {
            self.cheap_steps = self.cheap_steps.saturating_add(steps);
        }
        if self.cheap_steps >= self.probation {
            let fitting = (RUN.as_nanos() as u64 * steps as u64 / nanos) as usize;
            // A short run overstates the cost of a step, so it is no reason to shrink.
            let least = if elapsed < RUN { self.allowance } else { 1 };
            self.allowance = fitting.min(self.allowance * 2).max(least).min(MOST_STEPS);
        }
        let sample = nanos.min(2 * RUN.as_nanos() as u64);
        self.typical_run_nanos = (self.typical_run_nanos * 7 + sample) / 8;
    }

    fn choose_thread(&mut self, elapsed: Duration) -> bool {
        let Some(placement) = &self.placement else { return false };
        let was_on_thread = placement.is_on_thread();
        if take_has_blocked() && was_on_thread {
            self.style = Style::Blocking;
            return false;
        }
        let on_thread = if was_on_thread {
            self.cheap_steps < self.probation || self.typical_run_nanos > SHORT_RUN_NANOS
        } else if elapsed > HOLD_UP {
            self.probation = (self.probation * 2).min(LONGEST_PROBATION);
            true
        } else {
            self.typical_run_nanos > LONG_RUN_NANOS
        } || !self.serial;
        if on_thread != was_on_thread {
            placement.set_on_thread(on_thread);
        }
        !(on_thread && was_on_thread)
    }

    /// A task that this worker has woken waits behind it, and no other core may steal it. That
    /// matters if the next call computes for long, so a worker that has seen a tick gives way.
    fn is_wary(&mut self) -> bool {
        let epoch = watchdog::epoch();
        if std::mem::replace(&mut self.last_epoch, epoch) != epoch {
            self.wary_runs = WARY_RUNS;
        }
        self.wary_runs = self.wary_runs.saturating_sub(1);
        self.wary_runs > 0
    }
}
