//! What kind of thread is calling into a graph.

use std::cell::Cell;

thread_local! {
    static BLOCKS: Cell<bool> = const { Cell::new(false) };
    static HAS_BLOCKED: Cell<bool> = const { Cell::new(false) };
}

/// Waits for a graph by blocking the thread.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    HAS_BLOCKED.set(true);
    BLOCKS.set(true);
    let output = futures::executor::block_on(tokio::task::coop::unconstrained(future));
    BLOCKS.set(false);
    output
}

/// Whether this thread has called [`block_on`] since the last time that this was asked.
/// A closure that does must never be moved onto the runtime, however cheap it has been.
pub(crate) fn take_has_blocked() -> bool {
    HAS_BLOCKED.take()
}

/// Whether this is `main` or a plain thread, where waiting holds up no task.
#[inline]
pub(super) fn is_outside_runtime_pool() -> bool {
    tokio::task::try_id().is_none() || BLOCKS.get()
}
