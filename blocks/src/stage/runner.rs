//! The loop of one worker.
//!
//! 1. It takes a run of items, calls the user's code for each, and publishes the results.
//! 2. It leaves a run early when the watchdog's epoch changes, and gives the rest back.
//! 3. An error or a panic fails the graph, and the worker goes on with any earlier items.
//! 4. The user's state is finished and dropped before the actor hears that the worker has stopped.

use super::{
    Emitter, Ending, Flush, Worker,
    emitter::Outlet,
    keys::KeyOrder,
    pace::{Pace, Style},
    policy::Policy,
};
use crate::engine::lock::Lock;
use crate::{
    Panic,
    engine::{
        actor,
        inbox::{Inbox, Request, Seat, Settlement, Task},
        node::{Node, Position},
        run::Run,
        runtime::{promise_to_return, watchdog},
    },
};
use futures::{FutureExt, future::BoxFuture};
use std::{
    future::poll_fn,
    mem,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};
use tokio::time::{Instant, Sleep};
use tracing::Instrument;

pub(super) type Factory<W> = Box<dyn Fn() -> BoxFuture<'static, anyhow::Result<W>> + Send + Sync>;

/// What the workers of one block share.
pub(super) struct Shared<W: Worker> {
    pub factory: Factory<W>,
    pub style: Style,
    pub starts_serial: bool,
    pub inbox: Arc<Inbox<W::Input>>,
    pub outlet: Arc<Outlet<W::Output>>,
    pub policy: Option<Policy<W::Input>>,
    pub keys: Option<Lock<Box<dyn KeyOrder<W::Input>>>>,
    pub has_built_a_worker: AtomicBool,
}

impl<W: Worker> Shared<W> {
    /// The worker in `slot`, built first if there is none.
    pub async fn built<'a>(&self, slot: &'a mut Option<W>) -> anyhow::Result<&'a mut W> {
        match slot {
            Some(worker) => Ok(worker),
            None => {
                let worker = (self.factory)().await?;
                self.has_built_a_worker.store(true, Relaxed);
                Ok(slot.insert(worker))
            }
        }
    }
}

pub(super) struct Runner<W: Worker> {
    shared: Arc<Shared<W>>,
    worker: Option<W>,
    out: Emitter<W::Output>,
    seat: Seat,
    run: Run<W::Input>,
    /// The position after the run in hand, or `None` if there is none.
    run_end: Option<Position>,
    /// Set after a run that is followed by a rest, to what that run owes the inbox.
    resting: Option<Settlement>,
    /// After a failure the deadline is ignored, since a flush that fails would be due for ever.
    has_failed: bool,
    timer: Option<Pin<Box<Sleep>>>,
}

/// Why supervised code did not return `Ok`.
enum Interruption {
    Cancelled,
    Error(anyhow::Error),
}

impl<W: Worker> Runner<W> {
    pub fn spawn(shared: Arc<Shared<W>>, seat: usize) {
        let node = shared.inbox.node.clone();
        let (style, pace) = (shared.style, Pace::new(shared.style, shared.starts_serial));
        let placement = pace.placement();
        let runner = Self {
            out: Emitter::new(shared.outlet.clone(), pace),
            shared,
            worker: None,
            seat: Seat::new(seat),
            run: Run::default(),
            run_end: None,
            resting: None,
            has_failed: false,
            timer: None,
        };
        let life = runner.live(node.clone(), seat == 0).instrument(node.span.clone());
        match placement {
            Some(placement) => node.lane.spawn_placed(placement, life),
            None if style.is_async() => node.lane.spawn_roaming(life),
            None => node.lane.spawn(life),
        }
    }

    async fn live(mut self, node: Arc<Node>, is_first: bool) {
        poll_fn(|cx| Poll::Ready(node.signals.listen(cx.waker()))).await;
        while let Err(interruption) = supervise(&node, true, self.work()).await {
            let Interruption::Error(cause) = interruption else { break };
            self.abandon_call(&node, cause);
        }
        self.shared.inbox.vacate(&self.seat);

        let ending = match (node.signals.cancelled(), node.signals.graph_stopped()) {
            (true, _) => Ending::Cancelled,
            (false, true) => Ending::Failed,
            (false, false) => Ending::Completed,
        };
        self.run_end = None;
        let finish = self.finish(ending, is_first);
        if let Err(Interruption::Error(cause)) =
            supervise(&node, ending != Ending::Cancelled, finish).await
        {
            self.abandon_call(&node, cause);
        }
        node.discard(self);
        promise_to_return();
        node.actor.do_send(actor::WorkerStopped);
    }

    async fn work(&mut self) -> anyhow::Result<()> {
        loop {
            match poll_fn(|cx| self.poll_task(cx)).await {
                Task::Run { start, .. } => {
                    self.handle_run().await?;
                    self.end_run(start);
                }
                Task::Flush(reason) => self.flush(reason).await?,
                Task::End => return Ok(()),
            }
        }
    }

    #[inline]
    fn poll_task(&mut self, cx: &mut Context<'_>) -> Poll<Task> {
        let overdue = self.overdue(cx);
        if let Some(owes) = self.resting.take() {
            self.shared.inbox.rest(&self.seat, &owes, cx);
            if overdue.is_some() {
                cx.waker().wake_by_ref();
            }
            return Poll::Pending;
        }
        if self.shared.style.is_async() {
            ready!(tokio::task::coop::poll_proceed(cx)).made_progress();
        }
        let most = if self.shared.keys.is_some() { 1 } else { self.out.pace.allowance };
        let request = Request { most, overdue };
        // Held from taking an item until its key is known, so that keys see items in order.
        let mut keys = self.shared.keys.as_ref().map(Lock::lock);
        loop {
            self.out.run_epoch = watchdog::epoch();
            let task =
                ready!(self.shared.inbox.poll_task(&mut self.seat, &mut self.run, request, cx));
            let Task::Run { start, arrival, serial } = task else { return Poll::Ready(task) };
            self.run_end = Some(start + self.run.len() as u64);
            self.out.pace.set_serial(serial);
            self.out.begin_run(start, arrival);
            if keys.as_mut().is_none_or(|keys| keys.admit(start, &mut self.run)) {
                return Poll::Ready(task);
            }
            self.run_end = None;
        }
    }

    /// The worker's deadline if it has passed. If it has not, this task is woken when it does.
    #[inline]
    fn overdue(&mut self, cx: &mut Context<'_>) -> Option<Instant> {
        let Some(deadline) =
            self.worker.as_ref().filter(|_| !self.has_failed).and_then(W::deadline)
        else {
            self.timer = None;
            return None;
        };
        let timer = self.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline)));
        if timer.deadline() != deadline {
            timer.as_mut().reset(deadline);
        }
        (deadline <= Instant::now() || timer.as_mut().poll(cx).is_ready()).then_some(deadline)
    }

    async fn handle_run(&mut self) -> anyhow::Result<()> {
        let Self { shared, worker, out, run, .. } = self;
        if let Some(policy) = &shared.policy {
            while let Some(item) = next_input(run, out) {
                policy.handle(item, shared, worker, out).await?;
                out.end_input();
            }
        } else if W::NEVER_WAITS {
            handle_without_waiting(shared.built(worker).await?, run, out)?;
        } else {
            let worker = shared.built(worker).await?;
            while let Some(item) = next_input(run, out) {
                worker.handle(item, out).await?;
                out.end_input();
            }
        }
        Ok(())
    }

    fn end_run(&mut self, start: Position) {
        let has_finished = self.run.is_empty();
        self.give_back();
        if self.out.end_run() {
            self.resting = Some(self.out.publish_on_account());
        } else {
            self.out.publish();
        }
        if let Some(keys) = self.shared.keys.as_ref().filter(|_| has_finished)
            && let Some((position, next)) = keys.lock().release(start)
        {
            self.shared.inbox.give_back(position, next);
        }
    }

    fn give_back(&mut self) {
        if let Some(end) = self.run_end.take().filter(|_| !self.run.is_empty()) {
            self.shared.inbox.give_back(end - self.run.len() as u64, mem::take(&mut self.run));
        }
    }

    async fn flush(&mut self, reason: Flush) -> anyhow::Result<()> {
        self.out.begin_hook();
        if let Some(worker) = &mut self.worker {
            worker.flush(reason, &mut self.out).await?;
        }
        self.out.publish();
        Ok(())
    }

    async fn finish(&mut self, ending: Ending, is_first: bool) -> anyhow::Result<()> {
        self.out.publish();
        self.out.begin_hook();
        if ending == Ending::Completed && is_first && !self.shared.has_built_a_worker.load(Relaxed)
        {
            self.shared.built(&mut self.worker).await?;
        }
        if let Some(worker) = &mut self.worker {
            worker.finish(ending, &mut self.out).await?;
        }
        if ending == Ending::Completed {
            self.out.release_all();
        }
        self.out.publish();
        Ok(())
    }

    /// Fails the graph for the call in hand, unless that call only passed on `Stopped`.
    fn abandon_call(&mut self, node: &Node, cause: anyhow::Error) {
        if !self.out.stopped {
            let was_an_item = self.run_end.is_some();
            node.counters.failed.fetch_add(was_an_item.into(), Relaxed);
            node.fail(if was_an_item { self.out.failing_position() } else { 0 }, cause);
        }
        self.give_back();
        self.out.publish();
        self.has_failed = true;
    }
}

/// Outside an async function, the loop's state can stay in registers.
#[inline(never)]
fn handle_without_waiting<W: Worker>(
    worker: &mut W,
    run: &mut Run<W::Input>,
    out: &mut Emitter<W::Output>,
) -> anyhow::Result<()> {
    while let Some(item) = next_input(run, out) {
        worker.handle(item, out).now_or_never().expect("this worker never waits")?;
        out.end_input();
    }
    Ok(())
}

#[inline(always)]
fn next_input<I, O: Send + 'static>(run: &mut Run<I>, out: &mut Emitter<O>) -> Option<I> {
    if watchdog::epoch() != out.run_epoch {
        return None;
    }
    if run.is_plain() {
        out.begin_input(None);
        return run.pop_plain();
    }
    let (item, load) = run.pop_sparse()?;
    out.begin_input(load);
    Some(item)
}

/// Runs user code, catching its panics. If it is `cancellable`, a cancel drops it.
async fn supervise(
    node: &Node,
    cancellable: bool,
    code: impl Future<Output = anyhow::Result<()>>,
) -> Result<(), Interruption> {
    let mut code = pin!(Some(code));
    let result = poll_fn(|cx| match code.as_mut().as_pin_mut() {
        Some(code) if !(cancellable && node.signals.cancelled()) => {
            match Panic::catch(|| code.poll(cx)) {
                Ok(poll) => poll.map_err(Interruption::Error),
                Err(panic) => Poll::Ready(Err(Interruption::Error(panic))),
            }
        }
        _ => Poll::Ready(Err(Interruption::Cancelled)),
    })
    .await;
    // The graph has already been cancelled if a destructor here has anything to drop.
    _ = Panic::catch(|| code.set(None));
    result
}
