use crate::error::Error;
use crate::exec::{Pool, block_on};
use crate::queue::{Edge, Readable};
use futures::Stream;
use std::mem::{self, DropGuard};
use std::task::{Context, Poll, ready};
use std::{future::poll_fn, pin::Pin, sync::Arc};

/// A reader that has found so many single results in a row is behind a stream of them. When it
/// catches up it sleeps, since spinning would take each few from another core as they come.
const STREAM: usize = 8;

/// Reads a block's results, from [`Output::receiver`](crate::Output::receiver).
///
/// It is also a [`Stream`], which gives a failure once and then ends.
#[must_use = "dropping a receiver removes its link"]
#[derive(derive_more::Debug)]
#[debug("Receiver({:?})", edge.source.name)]
pub struct Receiver<T> {
    outbox: Arc<dyn Readable<T>>,
    edge: Arc<Edge>,
    pool: Arc<Pool>,
    is_waiting: bool,
    /// The single results that it has taken since it last waited.
    streak: usize,
    stream_has_failed: bool,
}

/// What [`Receiver::try_recv`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TryRecv<T> {
    /// The next result.
    Item(T),
    /// Nothing yet.
    Empty,
    /// The block has completed, and every result has been read.
    Completed,
}

impl<T> Receiver<T> {
    pub(super) fn new(outbox: Arc<dyn Readable<T>>, edge: Arc<Edge>, pool: Arc<Pool>) -> Self {
        Self { outbox, edge, pool, is_waiting: false, streak: 0, stream_has_failed: false }
    }

    /// The next result, or `None` once the block has completed.
    ///
    /// # Errors
    ///
    /// If the graph fails or is cancelled, the results that were delivered come first, and then
    /// the graph's error on every call.
    ///
    /// # Cancel safety
    ///
    /// A `recv` that is dropped has taken nothing, so `select!` can choose between receivers.
    pub async fn recv(&mut self) -> Result<Option<T>, Error> {
        let mut next = None;
        self.read(1, |item| next = Some(item)).await?;
        Ok(next)
    }

    /// Waits for a result, then adds up to `limit` that are ready to `buffer`. Gives how many it
    /// added, which is 0 only once the block has completed, or if `limit` is 0.
    ///
    /// Errors and cancel safety are those of [`recv`](Self::recv).
    pub async fn recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> Result<usize, Error> {
        if limit == 0 {
            return Ok(0);
        }
        self.read(limit, |item| buffer.push(item)).await
    }

    /// The next result if there is one now. Errors are those of [`recv`](Self::recv).
    pub fn try_recv(&mut self) -> Result<TryRecv<T>, Error> {
        let mut next = None;
        match self.outbox.poll_read(&self.edge, 1, &mut |item| next = Some(item), None)? {
            Poll::Ready(_) => Ok(next.map_or(TryRecv::Completed, TryRecv::Item)),
            Poll::Pending => Ok(TryRecv::Empty),
        }
    }

    /// As [`recv`](Self::recv), for a thread that is not running async code. It blocks the thread.
    pub fn blocking_recv(&mut self) -> Result<Option<T>, Error> {
        block_on(self.recv())
    }

    async fn read(&mut self, most: usize, mut take: impl FnMut(T)) -> Result<usize, Error> {
        // A future that is dropped withdraws its claim on the next item.
        let mut receiver = DropGuard::new(self, |receiver| {
            if mem::take(&mut receiver.is_waiting) {
                receiver.outbox.stop_reading(&receiver.edge);
            }
        });
        poll_fn(|cx| receiver.poll_read(most, &mut take, cx)).await
    }

    pub(crate) fn poll_read(
        &mut self,
        most: usize,
        mut take: impl FnMut(T),
        cx: &mut Context<'_>,
    ) -> Poll<Result<usize, Error>> {
        let budget = ready!(tokio::task::coop::poll_proceed(cx));
        let (outbox, pool) = (&self.outbox, &self.pool);
        if !self.is_waiting && pool.is_worth_waiting_for() {
            let news = outbox.news();
            if let found @ Poll::Ready(_) = outbox.poll_read(&self.edge, most, &mut take, None) {
                budget.made_progress();
                self.streak = self.streak.saturating_add((most == 1).into());
                return found;
            }
            if mem::take(&mut self.streak) < STREAM {
                pool.spin_until(|| outbox.news() != news);
            }
        }
        let found = outbox.poll_read(&self.edge, most, &mut take, Some(cx.waker()));
        self.is_waiting = found.is_pending();
        if found.is_ready() {
            budget.made_progress()
        } else {
            pool.note_reader()
        }
        found
    }
}

impl<T> Stream for Receiver<T> {
    type Item = Result<T, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.stream_has_failed {
            return Poll::Ready(None);
        }
        let mut next = None;
        let result = ready!(self.poll_read(1, |item| next = Some(item), cx));
        self.stream_has_failed = result.is_err();
        Poll::Ready(result.map(|_| next).transpose())
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.outbox.remove_reader(&self.edge);
    }
}
