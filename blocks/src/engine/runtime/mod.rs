//! Where a graph's jobs run: on its lane, on a blocking thread, or as tasks of their own.

mod caller;
mod driver;
mod lane;
mod roaming;
mod spin;
mod threads;
pub(crate) mod watchdog;

pub(crate) use caller::{block_on, take_has_blocked};
pub(crate) use lane::{Lane, Place, Placement, Runtimes};
pub(crate) use threads::promise_to_return;

use std::{future::poll_fn, task::Poll};

/// Goes to the back of the queue that the current job runs from.
pub(crate) async fn requeue() {
    let mut queued = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut queued, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
