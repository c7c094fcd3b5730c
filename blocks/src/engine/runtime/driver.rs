//! The task that runs a graph's short jobs.

use super::{
    Lane,
    caller::{as_lane, is_outside_runtime_pool},
    lane::Queue,
    spin::{self, Spinner},
    watchdog,
};
use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{
            AtomicBool,
            Ordering::{Relaxed, SeqCst},
        },
    },
    task::{Context, Poll, Waker},
    time::Duration,
};

/// How many jobs the driver runs before it lets the runtime's other tasks have a turn.
const JOBS_PER_TURN: usize = 128;

/// Each visit to an inbox takes its memory away from a sender on another core. After a visit that
/// found little, the driver leaves that sender alone for this long.
const BREATHER: Duration = Duration::from_micros(3);

/// What others may know of the driver without the queue's lock.
#[derive(Default)]
pub(super) struct Driver {
    has_jobs: AtomicBool,
    is_awake: AtomicBool,
    is_in_turn: AtomicBool,
    /// Whether a thread outside the runtime's pool, such as `main`, last woke it.
    fed_from_outside: AtomicBool,
    found_a_trickle: AtomicBool,
    /// Such jobs may be waiting for the driver's own thread, so it must not spin.
    has_async_jobs: AtomicBool,
    spinner: Spinner,
}

impl Driver {
    pub fn start(lane: Arc<Lane>) -> impl Future<Output = ()> {
        lane.driver.is_awake.store(true, Relaxed);
        lane.driver.fed_from_outside.store(is_outside_runtime_pool(), Relaxed);
        watchdog::stir(&lane);
        Driving(lane).drive()
    }

    #[inline]
    pub fn is_awake(&self) -> bool {
        self.is_awake.load(Relaxed)
    }

    pub fn is_in_turn(&self) -> bool {
        self.is_in_turn.load(Relaxed)
    }

    #[inline]
    pub fn has_jobs(&self) -> bool {
        self.has_jobs.load(Relaxed)
    }

    #[inline]
    pub fn note_jobs(&self, has_jobs: bool) {
        self.has_jobs.store(has_jobs, Relaxed);
    }

    #[inline]
    pub fn note_trickle(&self) {
        self.found_a_trickle.store(true, Relaxed);
    }

    pub fn note_async_jobs(&self) {
        self.has_async_jobs.store(true, Relaxed);
    }

    /// Whether it has been woken for jobs, and has yet to start on them.
    #[inline]
    pub fn is_due(&self) -> bool {
        self.has_jobs() && self.is_awake() && !self.is_in_turn()
    }

    /// Takes a turn in the driver's place.
    pub fn stand_in(&self, lane: &Lane) {
        if self.has_async_jobs.load(Relaxed) || self.is_in_turn.swap(true, Relaxed) {
            return;
        }
        let next = || self.has_jobs().then(|| lane.pop_short(&mut lane.queue.lock())).flatten();
        as_lane(|| std::iter::from_fn(next).take(JOBS_PER_TURN).for_each(|job| _ = job.run()));
        self.is_in_turn.store(false, Relaxed);
    }

    /// Gives the waker of a sleeping driver, to be called once the queue is unlocked.
    pub fn rouse(&self, queue: &mut Queue) -> Option<Waker> {
        let waker = queue.sleeping_driver.take()?;
        self.is_awake.store(true, Relaxed);
        self.fed_from_outside.store(is_outside_runtime_pool(), Relaxed);
        Some(waker)
    }
}

struct Driving(Arc<Lane>);

impl Driving {
    async fn drive(self) {
        let driver = &self.0.driver;
        loop {
            driver.is_in_turn.store(true, Relaxed);
            let ran_out = as_lane(|| self.take_turn());
            driver.is_in_turn.store(false, Relaxed);
            if !ran_out {
                tokio::task::yield_now().await;
            } else if !poll_fn(|cx| self.poll_jobs(cx)).await {
                return;
            }
        }
    }

    /// Waits until there are jobs, or gives `false` when there never will be.
    fn poll_jobs(&self, cx: &mut Context<'_>) -> Poll<bool> {
        let mut queue = self.0.queue.lock();
        let has_jobs = !queue.short.waiting.is_empty();
        if has_jobs || queue.closed {
            return Poll::Ready(has_jobs);
        }
        queue.sleeping_driver = Some(cx.waker().clone());
        self.0.driver.is_awake.store(false, Relaxed);
        Poll::Pending
    }

    /// Runs jobs for a while, and gives whether they ran out.
    fn take_turn(&self) -> bool {
        let (lane, driver) = (&self.0, &self.0.driver);
        let may_spin = || {
            driver.fed_from_outside.load(Relaxed)
                && !driver.has_async_jobs.load(Relaxed)
                && lane.can_spin()
        };
        let epoch = watchdog::epoch();
        watchdog::stir(lane);
        for _ in 0..JOBS_PER_TURN {
            let has_jobs = || driver.has_jobs();
            if !(has_jobs() || may_spin() && driver.spinner.until(has_jobs)) {
                return true;
            }
            let job = lane.pop_short(&mut lane.queue.lock());
            job.into_iter().for_each(|job| _ = job.run());
            if driver.found_a_trickle.load(Relaxed) {
                driver.found_a_trickle.store(false, Relaxed);
                if may_spin() {
                    spin::pause_for(BREATHER);
                }
            }
            if watchdog::epoch() != epoch || !tokio::task::coop::has_budget_remaining() {
                break;
            }
        }
        false
    }
}

impl Drop for Driving {
    /// A runtime that shuts down drops its tasks, and must not leave anyone waiting on the graph.
    fn drop(&mut self) {
        let lane = &self.0;
        lane.abandoned.store(true, SeqCst);
        if let Some(graph) = lane.graph.upgrade() {
            graph.cancel();
        }
        lane.drop_jobs();
    }
}
