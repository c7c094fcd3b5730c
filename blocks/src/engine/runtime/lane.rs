//! A graph's queue of jobs.
//!
//! Actors, couriers and workers that have proved cheap are short jobs, which one task runs: the
//! [driver](super::driver). A hand-off between two of them is a push on this queue, and wakes no
//! thread. Other sync workers need [a blocking thread](super::threads).
//!
//! 1. A queued job has someone on the way to it: the driver, or a thread.
//! 2. If that someone is held up for a tick, the watchdog sends another thread.
//! 3. Jobs queue until the graph starts. If it never does, or its runtime goes, they are dropped.

use super::{caller::is_outside_runtime_pool, driver::Driver, spin::Spinner, threads, watchdog};
use crate::engine::{graph::Registry, lock::Lock};
use async_task::Runnable;
use std::{
    collections::VecDeque,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Relaxed},
    },
    task::Waker,
};
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    time::Instant,
};
use tokio_util::task::TaskTracker;

/// The runtimes that a graph uses.
#[derive(Clone)]
pub(crate) struct Runtimes {
    /// Runs tasks, and keeps the clock.
    pub tasks: Handle,
    /// Lends blocking threads. Only the test kit makes this a different runtime.
    pub threads: Handle,
}

/// Where a job runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// It is known to be short.
    Lane,
    /// Nothing is known of it, so it takes turns with others like it on a blocking thread.
    SharedThread,
    /// It is known to be long, or must run beside others.
    OwnThread,
    /// It is async and may be long, so each poll is a task that any core can take.
    Task,
}

/// A job's [`Place`] from its next wake-up on.
#[derive(Clone)]
pub(crate) struct Placement(Arc<AtomicU8>);

impl Placement {
    pub fn new(place: Place) -> Self {
        Self(Arc::new((place as u8).into()))
    }

    #[inline]
    pub fn get(&self) -> Place {
        [Place::Lane, Place::SharedThread, Place::OwnThread, Place::Task]
            [usize::from(self.0.load(Relaxed))]
    }

    pub fn set(&self, place: Place) {
        self.0.store(place as u8, Relaxed);
    }
}

/// Jobs in order, which can tell whether any has been taken lately.
pub(super) struct Jobs<T> {
    pub waiting: VecDeque<T>,
    has_moved: bool,
}

impl<T> Default for Jobs<T> {
    fn default() -> Self {
        Self { waiting: VecDeque::new(), has_moved: false }
    }
}

impl<T> Jobs<T> {
    #[inline]
    pub fn push(&mut self, job: T) {
        self.has_moved |= self.waiting.is_empty();
        self.waiting.push_back(job);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.has_moved = true;
        self.waiting.pop_front()
    }

    /// Whether jobs have waited since the last time that this was asked, with none taken.
    pub fn are_held_up(&mut self) -> bool {
        !std::mem::take(&mut self.has_moved) && !self.waiting.is_empty()
    }
}

#[derive(Default)]
pub(super) struct Queue {
    pub short: Jobs<Runnable>,
    pub for_threads: Jobs<(Runnable, Place)>,
    /// Threads that will come back for more jobs once their short or unknown one returns.
    pub sharing_threads: usize,
    pub sleeping_driver: Option<Waker>,
    pub closed: bool,
}

#[derive(Default)]
pub(crate) struct Lane {
    pub graph: Weak<Registry>,
    pub(super) queue: Lock<Queue>,
    /// The runtimes, and whether they have one thread and so perhaps a paused clock.
    runtimes: OnceLock<(Runtimes, bool)>,
    pub(super) tasks: TaskTracker,
    pub(super) driver: Driver,
    pub(super) threads_in_use: AtomicUsize,
    /// The runtime has gone.
    pub(super) abandoned: AtomicBool,
    pub(super) stirred: AtomicBool,
    edge_spinner: Spinner,
}

impl Lane {
    pub fn new(graph: Weak<Registry>) -> Arc<Self> {
        Arc::new(Self { graph, ..Self::default() })
    }

    #[cfg(test)]
    pub fn hide_from_watchdog(&self) {
        self.stirred.store(true, Relaxed);
    }

    pub fn attach(&self, runtimes: Runtimes) {
        let single_threaded = runtimes.tasks.runtime_flavor() == RuntimeFlavor::CurrentThread;
        self.runtimes.get_or_init(|| (runtimes, single_threaded));
    }

    /// Starts to run the jobs, on the runtime that was attached.
    pub fn start(self: &Arc<Self>) {
        self.spawn_task(Driver::start(self.clone()));
    }

    pub(super) fn is_attached(&self) -> bool {
        self.runtimes.get().is_some()
    }

    pub(super) fn runtimes(&self) -> &Runtimes {
        &self.runtimes.get().expect("jobs run only once the graph has started").0
    }

    #[inline]
    pub fn is_single_threaded(&self) -> bool {
        self.runtimes.get().is_some_and(|(_, single_threaded)| *single_threaded)
    }

    /// The time on the graph's clock, from any thread.
    pub fn now(&self) -> Instant {
        let _clock = self.is_single_threaded().then(|| self.runtimes().tasks.enter());
        Instant::now()
    }

    /// Runs a job that is always short.
    pub fn spawn(self: &Arc<Self>, job: impl Future<Output = ()> + Send + 'static) {
        let lane = self.clone();
        launch(job, move |runnable| lane.push_short(runnable));
    }

    /// Runs a job wherever `placement` says each time that it wakes.
    pub fn spawn_placed(
        self: &Arc<Self>,
        placement: Placement,
        job: impl Future<Output = ()> + Send + 'static,
    ) {
        let lane = self.clone();
        launch(job, move |runnable| match placement.get() {
            Place::Lane => lane.push_short(runnable),
            _ if lane.abandoned.load(Relaxed) => lane.push_short(runnable),
            Place::Task => lane.spawn_task(async move { _ = runnable.run() }),
            place => lane.push_for_thread(runnable, place),
        });
    }

    /// Runs a job as a task of its own, which the runtime may move to any core.
    pub(super) fn spawn_task(&self, job: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn_on(job, &self.runtimes().tasks);
    }

    fn push_short(self: &Arc<Self>, job: Runnable) {
        let mut queue = self.queue.lock();
        queue.short.push(job);
        self.driver.note_jobs(true);
        if queue.sleeping_driver.is_some() && !threads::will_return_to(self) {
            let driver = self.driver.rouse(&mut queue);
            drop(queue);
            watchdog::stir(self);
            driver.into_iter().for_each(Waker::wake);
        }
    }

    #[inline]
    pub(super) fn pop_short(&self, queue: &mut Queue) -> Option<Runnable> {
        let job = queue.short.pop()?;
        self.driver.note_jobs(!queue.short.waiting.is_empty());
        Some(job)
    }

    /// Whether short jobs are waiting for their turn.
    #[inline]
    pub fn has_jobs(&self) -> bool {
        self.driver.has_jobs()
    }

    /// Whether a core can be spared for spinning, and another thread can end the wait.
    pub(super) fn can_spin(&self) -> bool {
        !self.is_single_threaded() && self.threads_in_use.load(Relaxed) == 0
    }

    /// Whether a sender or a reader that has to wait for the lane has a better way than sleeping.
    #[inline]
    pub fn edge_may_stay_awake(&self) -> bool {
        match is_outside_runtime_pool() {
            true => self.can_spin() && self.driver.is_awake(),
            false => self.driver.is_due() && !self.is_single_threaded() && !threads::is_borrowed(),
        }
    }

    /// A thread spins briefly, until `ready`. A task runs the lane's jobs itself: the driver that it
    /// has woken would run them on this same thread, so nothing waits that would not have.
    pub fn stay_awake(&self, ready: impl Fn() -> bool) {
        if is_outside_runtime_pool() {
            self.edge_spinner.until(ready);
        } else {
            self.driver.stand_in(self);
        }
    }

    /// Notes that a worker took a few items from a sender that is sending many more.
    #[inline]
    pub fn note_trickle(&self) {
        self.driver.note_trickle();
    }

    /// Lets the driver end once the queue is empty.
    pub fn close(&self) {
        self.tasks.close();
        let mut queue = self.queue.lock();
        queue.closed = true;
        let driver = self.driver.rouse(&mut queue);
        drop(queue);
        driver.into_iter().for_each(Waker::wake);
    }

    /// Drops every job that is queued, or that dropping those wakes.
    pub fn drop_jobs(&self) {
        let next = || {
            let mut queue = self.queue.lock();
            queue.short.pop().or_else(|| queue.for_threads.pop().map(|(job, _)| job))
        };
        std::iter::from_fn(next).for_each(drop);
    }

    /// Waits until no task or thread of the graph is left.
    pub async fn ended(&self) {
        self.tasks.wait().await;
    }
}

fn launch(
    job: impl Future<Output = ()> + Send + 'static,
    schedule: impl Fn(Runnable) + Send + Sync + 'static,
) {
    let (runnable, task) = async_task::spawn(job, schedule);
    task.detach();
    runnable.schedule();
}
