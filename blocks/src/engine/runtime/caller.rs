//! What kind of thread is calling into a graph.

use std::{
    cell::Cell,
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
    time::{Duration, Instant},
};
use tokio::runtime::{Handle, RuntimeFlavor};

thread_local! {
    static BLOCKS: Cell<bool> = const { Cell::new(false) };
    static RUNS_LANE: Cell<bool> = const { Cell::new(false) };
    static HAS_BLOCKED: Cell<bool> = const { Cell::new(false) };
}

/// How long a blocking call may hold a runtime's only thread before that is taken for a deadlock.
const LONGEST_HOLD: Duration = Duration::from_secs(5);

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Waits for a graph by blocking the thread. The caller may be a closure that was moved onto the
/// runtime before it first blocked, and then what it waits for may need this very thread.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    HAS_BLOCKED.set(true);
    let mut future = pin!(tokio::task::coop::unconstrained(future));
    let mut poll = |waker: &Waker| {
        BLOCKS.set(true);
        let poll = future.as_mut().poll(&mut Context::from_waker(waker));
        BLOCKS.set(false);
        poll
    };
    if let Poll::Ready(output) = poll(Waker::noop()) {
        return output;
    }
    let (waker, started) = (Waker::from(Arc::new(Unparker(thread::current()))), Instant::now());
    let flavor = Handle::try_current()
        .ok()
        .filter(|_| RUNS_LANE.get())
        .map(|runtime| runtime.runtime_flavor());
    let mut wait = || loop {
        match (poll(&waker), flavor == Some(RuntimeFlavor::CurrentThread)) {
            (Poll::Ready(output), _) => return output,
            (Poll::Pending, false) => thread::park(),
            (Poll::Pending, true) if started.elapsed() < LONGEST_HOLD => {
                thread::park_timeout(LONGEST_HOLD)
            }
            (Poll::Pending, true) => panic!(
                "a blocking call holds the runtime's only thread: add `.blocking()` to the block"
            ),
        }
    };
    if flavor == Some(RuntimeFlavor::MultiThread) {
        tokio::task::block_in_place(wait)
    } else {
        wait()
    }
}

/// Runs a lane's jobs on a thread of the runtime.
#[inline]
pub(super) fn as_lane<R>(jobs: impl FnOnce() -> R) -> R {
    RUNS_LANE.set(true);
    let result = jobs();
    RUNS_LANE.set(false);
    result
}

/// Whether this thread has called [`block_on`] since the last time that this was asked.
/// A closure that does must never be moved onto the runtime, however cheap it has been.
#[inline]
pub(crate) fn take_has_blocked() -> bool {
    HAS_BLOCKED.take()
}

/// Whether this is `main` or a plain thread, where waiting holds up no task.
#[inline]
pub(super) fn is_outside_runtime_pool() -> bool {
    tokio::task::try_id().is_none() || BLOCKS.get()
}
