//! Where a graph's jobs run: on its lane, on a blocking thread, or as tasks of their own.

mod lane;
mod spin;
pub(crate) mod watchdog;

pub(crate) use lane::{Lane, Placement, Runtimes};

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
