//! Async workers, which run as tasks until their polls prove short, and then on the lane.
//!
//! Workers on different cores fight over their block's locks. That costs more than a short poll
//! does, so short polls are better made in turn.

use super::{Lane, Place, Placement, watchdog};
use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

/// Typical polls below the first move to the lane, and those above the second move off it.
const SHORT_POLL: Duration = Duration::from_micros(2);
const LONG_POLL: Duration = Duration::from_micros(4);

/// What a poll counts for at most, so that one interrupt does not decide.
const LONGEST_SAMPLE: Duration = Duration::from_micros(16);

const PROBATION: u32 = 32;
const POLLS_PER_SAMPLE: u32 = 16;

impl Lane {
    /// Runs an async worker.
    pub fn spawn_roaming(self: &Arc<Self>, job: impl Future<Output = ()> + Send + 'static) {
        if self.is_single_threaded() {
            return self.spawn_task(job);
        }
        let placement = Placement::new(Place::Task);
        let mut meter = Meter {
            lane: self.clone(),
            placement: placement.clone(),
            polls: 0,
            typical: Duration::ZERO,
        };
        self.spawn_placed(placement, async move {
            let mut job = pin!(job);
            poll_fn(|cx| meter.time(|| job.as_mut().poll(cx))).await;
        });
    }
}

struct Meter {
    lane: Arc<Lane>,
    placement: Placement,
    /// Polls since the last one that held a thread for a whole tick.
    polls: u32,
    typical: Duration,
}

impl Meter {
    #[inline]
    fn time<R>(&mut self, poll: impl FnOnce() -> R) -> R {
        self.polls = self.polls.checked_add(1).unwrap_or(PROBATION);
        let is_sampled = self.polls <= PROBATION || self.polls.is_multiple_of(POLLS_PER_SAMPLE);
        let (start, tick) = (is_sampled.then(Instant::now), watchdog::ticks());
        let result = poll();
        if watchdog::ticks() > tick + 1 {
            self.polls = 0;
            self.placement.set(Place::Task);
        } else if let Some(start) = start {
            self.learn(start.elapsed());
        }
        result
    }

    fn learn(&mut self, elapsed: Duration) {
        self.typical = (self.typical * 7 + elapsed.min(LONGEST_SAMPLE)) / 8;
        if self.typical > LONG_POLL {
            self.placement.set(Place::Task);
        } else if self.typical < SHORT_POLL
            && self.polls >= PROBATION
            && self.placement.get() == Place::Task
        {
            self.lane.driver.note_async_jobs();
            self.placement.set(Place::Lane);
        }
    }
}
