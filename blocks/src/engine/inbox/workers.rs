//! The inbox as workers see it.

use super::{Inbox, Seat, Settlement, State, Wakes};
use crate::{
    Flush,
    engine::{node::Position, run::Run},
};
use std::task::{Context, Poll};
use tokio::time::Instant;

/// A run shorter than this, from a sender that has room for as many more, is a trickle.
const TRICKLE: usize = 256;

/// What a worker asks for.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    /// The most items that it wants in one run.
    pub most: usize,
    /// Its deadline, if that has passed.
    pub overdue: Option<Instant>,
}

/// What a worker is to do next. Whatever it did before is over.
pub(crate) enum Task {
    Run {
        start: Position,
        /// When the first item arrived, if arrivals are stamped.
        arrival: Option<Instant>,
        /// Whether the block makes one call at a time.
        serial: bool,
    },
    Flush(Flush),
    End,
}

impl<T> Inbox<T> {
    /// Gives a worker its next task. The items of a run go into `run`, which must be empty.
    #[inline]
    pub fn poll_task(
        &self,
        seat: &mut Seat,
        run: &mut Run<T>,
        request: Request,
        cx: &mut Context<'_>,
    ) -> Poll<Task> {
        self.change(|state, wakes| {
            state.crew.check_in(seat);
            let Some(task) = state.next_task(seat, run, request, wakes) else {
                state.crew.set_idle(seat, cx.waker());
                return Poll::Pending;
            };
            match task {
                Task::Run { start, .. } => state.crew.set_running(seat, Some(start)),
                Task::Flush(_) => state.crew.set_running(seat, None),
                Task::End => {}
            }
            if state.is_streaming
                && run.len() < TRICKLE
                && state.door.limit.room(state.door.held) >= TRICKLE
            {
                self.node.lane.note_trickle();
            }
            Poll::Ready(task)
        })
    }

    /// Ends a worker's run with what that `owes` the inbox, and has it wait to be called. If there
    /// is more to do it is called at once, which puts it at the back of its queue.
    #[inline]
    pub fn rest(&self, seat: &Seat, owes: &Settlement, cx: &mut Context<'_>) {
        self.change(|state, wakes| {
            state.settle(owes, wakes);
            state.crew.check_in(seat);
            state.crew.set_idle(seat, cx.waker());
            if state.backlog.has_flush_for(seat.flushes_seen) {
                state.crew.call_all(wakes);
            }
        });
        self.announce(owes);
    }

    /// Takes back items that a worker will not start, for any worker to take in their turn.
    pub fn give_back(&self, start: Position, run: Run<T>) {
        self.change(|state, _| state.backlog.give_back(start, run));
    }

    /// Lets a worker go without waiting for the end.
    pub fn vacate(&self, seat: &Seat) {
        self.change(|state, _| state.crew.check_in(seat));
    }
}

impl<T> State<T> {
    #[inline]
    fn next_task(
        &mut self,
        seat: &mut Seat,
        run: &mut Run<T>,
        request: Request,
        wakes: &mut Wakes,
    ) -> Option<Task> {
        let startable = self.backlog.startable();
        if !self.crew.paused
            && let Some(reason) = self.flush_due(seat, request, wakes)
        {
            return Some(Task::Flush(reason));
        }
        let free_places = self.crew.free_places();
        if startable > 0 && free_places > 0 {
            let fair_share =
                if free_places == 1 { startable } else { startable.div_ceil(free_places) };
            let start = self.backlog.take(run, request.most.min(fair_share));
            let arrival = self.oldest_arrival.take();
            return Some(Task::Run { start, arrival, serial: self.crew.parallelism == 1 });
        }
        if startable == 0 && self.has_ended() {
            return Some(Task::End);
        }
        self.is_crowded().then(|| {
            // Every worker is asked, since any of them may be the one that keeps the items.
            self.told_crowded = true;
            self.backlog.request_flush(Flush::Full);
            self.crew.call_all(wakes);
            seat.flushes_seen = self.backlog.flushes_due().0;
            Task::Flush(Flush::Full)
        })
    }

    #[inline]
    fn flush_due(&mut self, seat: &mut Seat, request: Request, wakes: &mut Wakes) -> Option<Flush> {
        if self.backlog.reach_flush_mark() {
            self.crew.call_all(wakes);
        }
        let (count, reason) = self.backlog.flushes_due();
        if std::mem::replace(&mut seat.flushes_seen, count) != count {
            return Some(reason);
        }
        // What arrived before the deadline belongs to the work that the deadline ends.
        let deadline = request.overdue?;
        self.oldest_arrival.is_none_or(|arrival| arrival >= deadline).then_some(Flush::Deadline)
    }
}
