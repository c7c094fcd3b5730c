use crate::{
    InputSink, Refusal, SendError,
    engine::{
        actor,
        inbox::{AnyInbox, Control, Inbox, Ticket},
    },
};
use std::{
    cell::Cell,
    fmt,
    future::poll_fn,
    ops::Deref,
    sync::Arc,
    task::{Context, Poll},
};

/// Something that a link can lead to: an [`Input`], or a [`Handle`](crate::Handle) with one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not take items of type `{T}`",
    label = "this block's input must be the output type of the block before it"
)]
pub trait Target<T> {
    /// The input that links lead to.
    fn input(&self) -> &Input<T>;
}

/// One input of a block. It is cheap to clone, and can be used from any thread.
pub struct Input<T> {
    pub(crate) inbox: Arc<Inbox<T>>,
}

thread_local! {
    /// Set when code on this thread waits for a graph by blocking.
    static HAS_BLOCKED: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread has made a blocking call of ours since the last time that this was asked.
/// A closure that does must never be moved onto the runtime, however cheap it has been.
pub(crate) fn take_has_blocked() -> bool {
    HAS_BLOCKED.take()
}

pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    HAS_BLOCKED.set(true);
    futures::executor::block_on(tokio::task::coop::unconstrained(future))
}

impl<T: Send + 'static> Input<T> {
    pub(crate) fn new(inbox: Arc<Inbox<T>>) -> Self {
        Self { inbox }
    }

    /// Sends an item, waiting for room. Waiting senders are served in the order in which they came.
    ///
    /// # Errors
    ///
    /// Hands the item back if the block is closed, or the graph is not started or has stopped.
    ///
    /// # Cancel safety
    ///
    /// A send that is dropped has delivered nothing, and passes its turn to the next sender.
    #[inline]
    pub async fn send(&self, item: T) -> Result<(), SendError<T>> {
        let Err(item) = self.inbox.send_on_free_pass(item) else { return Ok(()) };
        let mut sending = Sending::new(&*self.inbox, item);
        poll_fn(|cx| sending.poll(cx)).await
    }

    /// Sends an item if there is room now, and no sender is waiting for that room.
    ///
    /// # Errors
    ///
    /// As [`send`](Self::send), and [`Refusal::Full`].
    #[inline]
    pub fn try_send(&self, item: T) -> Result<(), SendError<T>> {
        self.inbox.send_on_free_pass(item).or_else(|item| self.inbox.send(item, &mut None, None))
    }

    /// Sends each item in turn. The iterator is advanced only as items are accepted.
    ///
    /// # Errors
    ///
    /// Hands back the first item that is refused. Pass `&mut iterator` to keep the rest.
    ///
    /// # Cancel safety
    ///
    /// The items before the one that was waiting have been delivered.
    pub async fn send_all(&self, items: impl IntoIterator<Item = T>) -> Result<(), SendError<T>> {
        for item in items {
            self.send(item).await?;
        }
        Ok(())
    }

    /// As [`send`](Self::send), for a thread that is not running async code. It blocks the thread.
    ///
    /// # Errors
    ///
    /// As [`send`](Self::send).
    pub fn blocking_send(&self, item: T) -> Result<(), SendError<T>> {
        block_on(self.send(item))
    }

    /// Says that no more input will come from outside. Senders that still wait are refused.
    ///
    /// A block with incoming links goes on until those have completed.
    pub fn complete(&self) {
        self.inbox.control(Control::Complete);
        self.inbox.node.actor.do_send(actor::Complete);
    }

    /// This input as a [`Sink`](futures::Sink). Closing the sink completes the input.
    pub fn sink(&self) -> InputSink<T> {
        InputSink::new(self.clone())
    }
}

/// An item on its way in, and its place in the line.
pub(super) struct Sending<T, I: Deref<Target = Inbox<T>>> {
    inbox: I,
    item: Option<T>,
    ticket: Option<Ticket>,
}

impl<T, I: Deref<Target = Inbox<T>>> Sending<T, I> {
    pub fn new(inbox: I, item: T) -> Self {
        Self { inbox, item: Some(item), ticket: None }
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), SendError<T>>> {
        let budget = std::task::ready!(tokio::task::coop::poll_proceed(cx));
        let inbox = &*self.inbox;
        let mut may_spin = self.ticket.is_none() && inbox.node.lane.edge_may_spin();
        while let Some(item) = self.item.take() {
            let releases = inbox.releases();
            match inbox.send(item, &mut self.ticket, (!may_spin).then(|| cx.waker())) {
                Err(SendError { item, reason: Refusal::Full }) => self.item = Some(item),
                result => {
                    budget.made_progress();
                    return Poll::Ready(result);
                }
            }
            if !std::mem::take(&mut may_spin) {
                break;
            }
            inbox.node.lane.spin_at_edge(|| inbox.releases() != releases);
        }
        Poll::Pending
    }
}

impl<T, I: Deref<Target = Inbox<T>>> Drop for Sending<T, I> {
    fn drop(&mut self) {
        if self.ticket.is_some() {
            self.inbox.leave_line(&mut self.ticket);
        }
    }
}

impl<T> Target<T> for Input<T> {
    fn input(&self) -> &Self {
        self
    }
}

impl<T> Clone for Input<T> {
    fn clone(&self) -> Self {
        Self { inbox: self.inbox.clone() }
    }
}

impl<T> fmt::Debug for Input<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Input").field(&self.inbox.node.name).finish()
    }
}
