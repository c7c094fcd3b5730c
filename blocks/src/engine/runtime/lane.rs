//! A graph's queue of short jobs, and the one task that runs them.
//!
//! Actors, couriers and workers that have proved cheap share the lane. A hand-off between two of
//! them is a push on this queue, and wakes no thread.
//!
//! 1. A job that may take long is never on the lane: its [`Placement`] sends it to a thread.
//! 2. If one takes long all the same, the watchdog has another thread run the jobs behind it.
//! 3. Jobs queue until the graph starts. If it never does, or its runtime goes, they are dropped.

use super::{spin::Spinner, watchdog};
use crate::engine::graph::Registry;
use async_task::Runnable;
use parking_lot::Mutex;
use std::{
    collections::VecDeque,
    future::poll_fn,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{
            AtomicBool, AtomicU64, AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
    task::{Context, Poll, Waker},
};
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    time::Instant,
};
use tokio_util::task::TaskTracker;

/// How many jobs the driver runs before it lets the runtime's other tasks have a turn.
const JOBS_PER_TURN: usize = 128;

/// The runtimes that a graph uses.
#[derive(Clone)]
pub(crate) struct Runtimes {
    /// Runs tasks, and keeps the clock.
    pub tasks: Handle,
    /// Lends blocking threads. Only the test kit makes this a different runtime.
    pub threads: Handle,
}

/// Whether a job runs on a blocking thread or on the lane, from its next wake-up on.
#[derive(Clone)]
pub(crate) struct Placement(Arc<AtomicBool>);

impl Placement {
    pub fn on_thread() -> Self {
        Self(Arc::new(true.into()))
    }

    #[inline]
    pub fn is_on_thread(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub fn set_on_thread(&self, on_thread: bool) {
        self.0.store(on_thread, Relaxed);
    }
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Runnable>,
    sleeping_driver: Option<Waker>,
    jobs_started: u64,
    /// `jobs_started` when the watchdog last looked.
    jobs_seen: u64,
    closed: bool,
}

pub(crate) struct Lane {
    pub graph: Weak<Registry>,
    queue: Mutex<Queue>,
    /// The runtimes, and whether they have one thread and so perhaps a paused clock.
    runtimes: OnceLock<(Runtimes, bool)>,
    tasks: TaskTracker,
    abandoned: AtomicBool,
    threads_in_use: AtomicUsize,
    has_jobs: AtomicBool,
    driver_awake: AtomicBool,
    driver_in_turn: AtomicBool,
    /// The watchdog's epoch when the driver last began a turn.
    driver_turn_epoch: AtomicU64,
    /// Whether a thread outside the runtime's pool, such as `main`, last woke the driver.
    fed_from_outside: AtomicBool,
    driver_spinner: Spinner,
    edge_spinner: Spinner,
    pub(super) stirred: AtomicBool,
}

impl Lane {
    pub fn new(graph: Weak<Registry>) -> Arc<Self> {
        Arc::new(Self {
            graph,
            queue: Mutex::default(),
            runtimes: OnceLock::new(),
            tasks: TaskTracker::new(),
            abandoned: false.into(),
            threads_in_use: 0.into(),
            has_jobs: false.into(),
            driver_awake: false.into(),
            driver_in_turn: false.into(),
            driver_turn_epoch: 0.into(),
            fed_from_outside: false.into(),
            driver_spinner: Spinner::default(),
            edge_spinner: Spinner::default(),
            stirred: false.into(),
        })
    }

    pub fn attach(&self, runtimes: Runtimes) {
        let single_threaded = runtimes.tasks.runtime_flavor() == RuntimeFlavor::CurrentThread;
        self.runtimes.get_or_init(|| (runtimes, single_threaded));
    }

    /// Starts to run the jobs, on the runtime that was attached.
    pub fn start(self: &Arc<Self>) {
        self.spawn_task(Driver(self.clone()).drive());
    }

    fn runtimes(&self) -> &Runtimes {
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
        launch(job, move |runnable| lane.push(runnable));
    }

    /// Runs a job wherever `placement` says each time that it wakes.
    pub fn spawn_placed(
        self: &Arc<Self>,
        placement: Placement,
        job: impl Future<Output = ()> + Send + 'static,
    ) {
        let lane = self.clone();
        launch(job, move |runnable| {
            if placement.is_on_thread() && !lane.abandoned.load(Relaxed) {
                lane.lend_thread(move || _ = runnable.run());
            } else {
                lane.push(runnable);
            }
        });
    }

    /// Runs a job as a task of its own, which the runtime may move to any core.
    pub fn spawn_task(&self, job: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn_on(job, &self.runtimes().tasks);
    }

    fn lend_thread(self: &Arc<Self>, work: impl FnOnce() + Send + 'static) {
        let loan = ThreadLoan::new(self.clone());
        let work = move || {
            let _runtime = loan.0.runtimes().tasks.enter();
            work();
        };
        self.tasks.spawn_blocking_on(work, &self.runtimes().threads);
    }

    #[cfg(feature = "testkit")]
    pub fn threads_in_use(&self) -> usize {
        self.threads_in_use.load(SeqCst)
    }

    fn push(self: &Arc<Self>, job: Runnable) {
        let mut queue = self.queue.lock();
        queue.jobs.push_back(job);
        self.has_jobs.store(true, Relaxed);
        let Some(driver) = queue.sleeping_driver.take() else { return };
        self.driver_awake.store(true, Relaxed);
        self.fed_from_outside.store(is_outside_runtime_pool(), Relaxed);
        drop(queue);
        watchdog::stir(self);
        driver.wake();
    }

    fn pop(&self) -> Option<Runnable> {
        let mut queue = self.queue.lock();
        let job = queue.jobs.pop_front()?;
        queue.jobs_started += 1;
        if queue.jobs.is_empty() {
            self.has_jobs.store(false, Relaxed);
        }
        Some(job)
    }

    /// Waits until there are jobs, or gives `false` when there never will be.
    fn poll_jobs(&self, cx: &mut Context<'_>) -> Poll<bool> {
        let mut queue = self.queue.lock();
        if !queue.jobs.is_empty() || queue.closed {
            return Poll::Ready(!queue.jobs.is_empty());
        }
        queue.sleeping_driver = Some(cx.waker().clone());
        self.driver_awake.store(false, Relaxed);
        Poll::Pending
    }

    /// Whether a core can be spared for spinning, and another thread can end the wait.
    fn can_spin(&self) -> bool {
        !self.is_single_threaded() && self.threads_in_use.load(Relaxed) == 0
    }

    /// Whether the caller is outside the runtime's pool, and the lane is at work on its behalf.
    pub fn edge_may_spin(&self) -> bool {
        self.can_spin() && self.driver_awake.load(Relaxed) && is_outside_runtime_pool()
    }

    /// Lets a sender or a reader wait briefly for the lane, awake.
    pub fn spin_at_edge(&self, ready: impl Fn() -> bool) {
        self.edge_spinner.until(ready);
    }

    /// Has another thread run the queued jobs if the driver has started none since the last look.
    /// Gives whether the lane needs another look.
    pub(super) fn rescue_if_held_up(self: &Arc<Self>) -> bool {
        // A woken driver can also be stuck behind the busy task that woke it. A single-threaded
        // runtime is left to itself then, since its owner may simply not be running it.
        let at_work = if self.is_single_threaded() { &self.driver_in_turn } else { &self.driver_awake };
        if !at_work.load(Relaxed) || self.abandoned.load(Relaxed) {
            return false;
        }
        let mut queue = self.queue.lock();
        let held_up = queue.jobs_seen == queue.jobs_started && !queue.jobs.is_empty();
        queue.jobs_seen = queue.jobs_started;
        drop(queue);
        if held_up {
            let lane = self.clone();
            let turn = watchdog::epoch();
            self.lend_thread(move || {
                while let Some(job) = lane.pop() {
                    job.run();
                    if lane.driver_turn_epoch.load(Relaxed) >= turn {
                        break;
                    }
                }
            });
        }
        true
    }

    /// Lets the driver end once the queue is empty.
    pub fn close(&self) {
        self.tasks.close();
        let mut queue = self.queue.lock();
        queue.closed = true;
        let driver = queue.sleeping_driver.take();
        drop(queue);
        driver.into_iter().for_each(Waker::wake);
    }

    /// Drops every job that is queued, or that dropping those wakes.
    pub fn drop_jobs(&self) {
        while let Some(job) = self.pop() {
            drop(job);
        }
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

fn is_outside_runtime_pool() -> bool {
    tokio::task::try_id().is_none()
}

struct ThreadLoan(Arc<Lane>);

impl ThreadLoan {
    fn new(lane: Arc<Lane>) -> Self {
        lane.threads_in_use.fetch_add(1, SeqCst);
        Self(lane)
    }
}

impl Drop for ThreadLoan {
    fn drop(&mut self) {
        self.0.threads_in_use.fetch_sub(1, SeqCst);
    }
}

struct Driver(Arc<Lane>);

impl Driver {
    async fn drive(self) {
        let lane = &*self.0;
        lane.driver_awake.store(true, Relaxed);
        while poll_fn(|cx| lane.poll_jobs(cx)).await {
            lane.driver_in_turn.store(true, Relaxed);
            let ran_out = self.take_turn();
            lane.driver_in_turn.store(false, Relaxed);
            if !ran_out {
                tokio::task::yield_now().await;
            }
        }
    }

    /// Runs jobs for a while, and gives whether they ran out.
    fn take_turn(&self) -> bool {
        let lane = &*self.0;
        let epoch = watchdog::epoch();
        lane.driver_turn_epoch.store(epoch, Relaxed);
        watchdog::stir(&self.0);
        for _ in 0..JOBS_PER_TURN {
            match lane.pop() {
                Some(job) => _ = job.run(),
                None if self.linger() => {}
                None => return true,
            }
            if watchdog::epoch() != epoch {
                break;
            }
        }
        false
    }

    fn linger(&self) -> bool {
        let lane = &*self.0;
        lane.fed_from_outside.load(Relaxed)
            && lane.can_spin()
            && lane.driver_spinner.until(|| lane.has_jobs.load(Relaxed))
    }
}

impl Drop for Driver {
    /// A runtime that shuts down drops its tasks, and must not leave anyone waiting on the graph.
    fn drop(&mut self) {
        let lane = &self.0;
        lane.abandoned.store(true, Relaxed);
        if let Some(graph) = lane.graph.upgrade() {
            graph.cancel();
        }
        lane.drop_jobs();
    }
}
