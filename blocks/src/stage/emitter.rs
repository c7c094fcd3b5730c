use super::pace::Pace;
use crate::engine::{
    inbox::{AnyInbox, Control, Settlement},
    load::{Load, Weigher, clamp_measure},
    node::Position,
    outbox::{Outbox, Progress},
    run::Run,
    runtime::{promise_to_return, requeue, watchdog},
};
use std::{
    future::poll_fn,
    mem,
    ops::AddAssign,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Poll, Waker},
};
use tokio::time::Instant;

/// The graph has stopped, and wants no more results for this item. Pass it on with `?`.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the graph has stopped")]
pub struct Stopped;

/// The room of inputs that a worker [holds](Emitter::hold). Add several together with `+=`.
#[derive(Debug, Default)]
#[must_use = "held items count against the capacity until they are emitted or released"]
pub struct Held(Load);

impl Held {
    /// The block's own measure of these inputs, or 0 if it has none.
    pub(crate) fn size(&self) -> u64 {
        self.0.size
    }
}

impl AddAssign for Held {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

/// Where a [`Worker`](crate::Worker) puts its results.
///
/// An input's first result weighs what the input did, and each further one weighs 1.
pub struct Emitter<T> {
    results: Run<T>,
    /// The load of the input in hand, where it is not [`Load::ONE`].
    current: Option<Load>,
    /// The same, until the input's first result has taken it.
    inheritance: Option<Load>,
    weighs_results: bool,
    /// Whether this run has asked for room before.
    has_had_credit: bool,
    /// How many more results may be emitted before the outbox must be asked.
    credit: usize,
    /// The epoch in which `credit` was given.
    credit_epoch: u64,
    /// The epoch in which the run began. The run ends when the watchdog's differs.
    pub(super) run_epoch: u64,
    unpublished: Unpublished,
    /// The first unpublished input, or `None` in a hook.
    start: Option<Position>,
    arrival: Option<Instant>,
    held: Load,
    published_results: u64,
    results_before_run: u64,
    pub(super) pace: Pace,
    /// Set once the current call has been told [`Stopped`].
    pub(super) stopped: bool,
    /// Set while the current call waits for room or a resume, which a timeout does not count.
    pub(super) stalled: Arc<AtomicBool>,
    outlet: Arc<Outlet<T>>,
}

/// What the emitters of one block share.
pub(crate) struct Outlet<T> {
    pub outbox: Arc<Outbox<T>>,
    pub inbox: Arc<dyn AnyInbox>,
    pub ordered: bool,
    pub weigher: Option<Weigher<T>>,
}

#[derive(Default)]
struct Unpublished {
    finished: u64,
    /// How many of the finished inputs have their load in `released`. The others were plain.
    weighed: u64,
    released: Load,
    skipped: u64,
    kept: i64,
    credit: usize,
}

impl<T: Send + 'static> Emitter<T> {
    /// Emits a result, first waiting until the block has room for it.
    ///
    /// # Errors
    ///
    /// [`Stopped`], if the graph wants no more of this call.
    pub async fn emit(&mut self, result: T) -> Result<(), Stopped> {
        self.room().await?;
        self.emit_now(result);
        if self.credit == 0 {
            self.publish();
        }
        Ok(())
    }

    /// Waits until the block has room for a result. Call it before making one that is costly.
    ///
    /// # Errors
    ///
    /// [`Stopped`], if the graph wants no more of this call.
    #[inline]
    pub async fn room(&mut self) -> Result<(), Stopped> {
        if self.has_room() { Ok(()) } else { self.make_room().await }
    }

    #[inline]
    pub(crate) fn has_room(&self) -> bool {
        self.credit > 0 && self.credit_epoch == watchdog::epoch()
    }

    /// Emits a result without waiting. It moves on when the call ends or next waits for room.
    ///
    /// Use it for an input's only result, which takes over that input's room, or after
    /// [`room`](Self::room).
    #[inline(always)]
    pub fn emit_now(&mut self, result: T) {
        self.credit = self.credit.saturating_sub(1);
        if self.inheritance.is_none() && !self.weighs_results {
            self.results.push_plain(result);
        } else {
            self.emit_weighed(result);
        }
    }

    #[inline(never)]
    fn emit_weighed(&mut self, result: T) {
        let mut load = self.inheritance.take().unwrap_or(Load::ONE);
        if let Some(weigher) = &self.outlet.weigher {
            load.weight = clamp_measure(weigher(&result));
            self.credit = self.credit.saturating_sub(load.weight as usize - 1);
        }
        self.results.push(result, load);
    }

    /// Keeps the input in hand counted against the block's capacity after this call, as a batch
    /// does. It is done when it has been [emitted](Self::emit_held) or [released](Self::release).
    #[inline]
    pub fn hold(&mut self) -> Held {
        let load = self.current.replace(Load::NONE).unwrap_or(Load::ONE);
        self.inheritance = None;
        self.held += load;
        self.unpublished.kept += load.items as i64;
        Held(load)
    }

    /// Emits a result that is made of held inputs. It takes over their room and their weight.
    pub fn emit_held(&mut self, result: T, held: Held) {
        self.results.push(result, if held.0.items == 0 { Load::ONE } else { held.0 });
        self.release(held);
    }

    /// Counts held inputs as done, and frees their room.
    pub fn release(&mut self, held: Held) {
        self.held -= held.0;
        self.unpublished.released += held.0;
        self.unpublished.kept -= held.0.items as i64;
    }

    /// The block's own measure of the input in hand, or 0 if it has none.
    #[inline]
    pub(crate) fn input_size(&self) -> u64 {
        self.current.map_or(0, |load| load.size)
    }

    /// When the first input of this run was accepted, in a block that stamps arrivals.
    pub(crate) fn arrival(&self) -> Instant {
        self.arrival.unwrap_or_else(Instant::now)
    }

    /// Awaits the user's future. If it has to wait, the results so far move on first.
    pub(crate) async fn wait_for<F: Future>(&mut self, future: F) -> F::Output {
        let mut future = pin!(future);
        let mut has_waited = false;
        poll_fn(|cx| {
            let poll = future.as_mut().poll(cx);
            if poll.is_pending() && !mem::replace(&mut has_waited, true) {
                self.pause_run();
            }
            poll
        })
        .await
    }

    /// As `wait_for`, for a wait that is not a call, and so ends when the block halts.
    pub(crate) async fn wait_unless_stopped<F: Future>(
        &mut self,
        future: F,
    ) -> Result<F::Output, Stopped> {
        let mut future = pin!(future);
        poll_fn(|cx| {
            let poll = future.as_mut().poll(cx);
            if poll.is_pending() {
                self.check_wanted()?;
                self.pause_run();
            }
            poll.map(Ok)
        })
        .await
    }

    /// Has `waker` woken when the block is stopped, paused or resumed.
    pub(crate) fn wake_on_signal(&self, waker: &Waker) {
        self.outlet.outbox.node.signals.listen(waker);
    }

    /// Lets the results so far move on, before the thread blocks in a wait that a signal ends.
    pub(crate) fn before_blocking(&mut self) -> Result<(), Stopped> {
        self.publish();
        self.check_wanted()
    }

    /// Waits out a pause, and gives whether there was one.
    pub(super) async fn may_proceed(&mut self) -> Result<bool, Stopped> {
        let mut was_paused = false;
        let outcome = poll_fn(|_| {
            self.check_wanted()?;
            if !self.outlet.outbox.node.signals.paused() {
                return Poll::Ready(Ok(was_paused));
            }
            was_paused = true;
            self.stalled.store(true, Relaxed);
            self.pause_run();
            Poll::Pending
        })
        .await;
        self.stalled.store(false, Relaxed);
        outcome
    }

    fn pause_run(&mut self) {
        self.publish();
        self.pace.note_wait();
        self.run_epoch = 0;
    }

    fn position(&self) -> Option<Position> {
        self.start.map(|start| start + self.unpublished.finished)
    }

    fn check_wanted(&mut self) -> Result<(), Stopped> {
        let signals = &self.outlet.outbox.node.signals;
        self.stopped |=
            self.position().map_or(signals.cancelled(), |position| signals.cut_off(position));
        if self.stopped { Err(Stopped) } else { Ok(()) }
    }

    async fn make_room(&mut self) -> Result<(), Stopped> {
        // At the start of a run there is nothing to learn from, and nobody to give way to.
        let has_worked = mem::replace(&mut self.has_had_credit, true);
        let gives_way = has_worked && self.end_run();
        self.publish();
        if gives_way {
            requeue().await;
            tokio::task::coop::consume_budget().await;
        }
        self.credit_epoch = watchdog::epoch();
        watchdog::stir(&self.outlet.outbox.node.lane);
        self.may_proceed().await?;

        let outlet = self.outlet.clone();
        let position = self.position().filter(|_| outlet.ordered);
        let mut stall = None;
        let credit = poll_fn(|cx| {
            self.check_wanted()?;
            let poll = outlet.outbox.poll_credit(position, self.pace.allowance, cx);
            if poll.is_pending() && stall.is_none() {
                stall = Some(Stall::begin(&*outlet.inbox, self.stalled.clone()));
            }
            poll.map(Ok)
        })
        .await?;
        (self.credit, self.unpublished.credit) = (credit, credit);
        self.pace.begin_run();
        Ok(())
    }
}

/// What the worker's loop tells its emitter.
impl<T: Send + 'static> Emitter<T> {
    pub(super) fn new(outlet: Arc<Outlet<T>>, pace: Pace) -> Self {
        Self {
            results: Run::default(),
            current: None,
            inheritance: None,
            weighs_results: outlet.weigher.is_some(),
            has_had_credit: false,
            credit: 0,
            credit_epoch: 0,
            run_epoch: 0,
            unpublished: Unpublished::default(),
            start: None,
            arrival: None,
            held: Load::NONE,
            published_results: 0,
            results_before_run: 0,
            pace,
            stopped: false,
            stalled: Arc::default(),
            outlet,
        }
    }

    #[inline]
    pub(super) fn begin_run(&mut self, start: Position, arrival: Option<Instant>) {
        (self.start, self.arrival, self.stopped) = (Some(start), arrival, false);
        self.has_had_credit = false;
        self.pace.begin_run();
    }

    pub(super) fn begin_hook(&mut self) {
        (self.start, self.stopped) = (None, false);
        (self.current, self.inheritance) = (Some(Load::NONE), None);
    }

    #[inline]
    pub(super) fn begin_input(&mut self, load: Option<Load>) {
        (self.current, self.inheritance) = (load, load);
    }

    #[inline]
    pub(super) fn end_input(&mut self) {
        self.unpublished.finished += 1;
        if let Some(load) = &self.current {
            self.unpublished.weighed += 1;
            if load.items > 0 {
                self.unpublished.released += *load;
            }
        }
    }

    /// The input in hand will end without having been handled. Gives its load.
    pub(super) fn skip_input(&mut self) -> Load {
        let load = self.current.unwrap_or(Load::ONE);
        self.unpublished.skipped += load.items;
        load
    }

    /// The position of the input in hand, or 0 in a hook, where a failure leaves nothing to finish.
    pub(super) fn failing_position(&self) -> Position {
        self.position().unwrap_or(0)
    }

    pub(super) fn results_so_far(&self) -> u64 {
        self.published_results + self.results.len() as u64
    }

    pub(super) fn holds_items(&self) -> bool {
        self.held.items > 0
    }

    pub(super) fn release_all(&mut self) {
        self.release(Held(self.held));
    }

    /// Learns from the run so far, and gives whether the worker should go to the back of its queue.
    #[inline]
    pub(super) fn end_run(&mut self) -> bool {
        let results = self.results_so_far() - self.results_before_run;
        self.results_before_run = self.results_so_far();
        let gives_way = self.pace.end_run(results.max(self.unpublished.finished) as usize);
        if gives_way {
            promise_to_return();
        }
        gives_way
    }

    pub(super) fn publish(&mut self) {
        let settlement = self.publish_on_account();
        self.outlet.outbox.charge(&settlement);
    }

    /// Publishes, and gives what that leaves to be settled with the inbox.
    #[inline]
    pub(super) fn publish_on_account(&mut self) -> Settlement {
        let Unpublished { finished, weighed, released, skipped, kept, credit } =
            mem::take(&mut self.unpublished);
        let released = released + Load::units(finished - weighed);
        if self.results.is_empty() && (finished, released.items, kept, credit) == (0, 0, 0, 0) {
            return Settlement::default();
        }
        let span = self.start.map(|start| (start, start + finished));
        self.start = span.map(|(_, end)| end);
        self.credit = 0;
        self.published_results += self.results.len() as u64;
        let progress = Progress {
            span: span.filter(|_| self.outlet.ordered),
            handled: released.items - skipped,
            settlement: Settlement { released, kept, ..Settlement::default() },
            credit,
            is_one_of_many: credit == 0 && self.pace.is_one_of_many(),
        };
        self.outlet.outbox.publish_on_account(&mut self.results, progress)
    }
}

/// Marks a worker as waiting for room, for as long as it lives.
struct Stall<'a> {
    inbox: &'a dyn AnyInbox,
    flag: Arc<AtomicBool>,
}

impl<'a> Stall<'a> {
    fn begin(inbox: &'a dyn AnyInbox, flag: Arc<AtomicBool>) -> Self {
        inbox.control(Control::Stalled(true));
        flag.store(true, Relaxed);
        Self { inbox, flag }
    }
}

impl Drop for Stall<'_> {
    fn drop(&mut self) {
        self.flag.store(false, Relaxed);
        self.inbox.control(Control::Stalled(false));
    }
}
