//! Who may put an item into an inbox, and when its input is over.

use super::Wakes;
use crate::{
    Refusal,
    engine::{
        load::{Limit, Load},
        runtime::watchdog,
    },
};
use std::{collections::VecDeque, task::Waker};

/// A place in the line of senders and links that wait for room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

struct Waiter {
    ticket: Ticket,
    load: Load,
    /// Taken once there is room for this waiter.
    waker: Option<Waker>,
    /// Whether the watchdog will wake it.
    has_alarm: bool,
}

/// What becomes of the items that links bring.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intake {
    NotStarted,
    Open,
    /// Every link has completed.
    Ended,
    /// The block needs no more: they are taken, and counted as dropped.
    Discarding,
    /// The graph has stopped: they are refused.
    Halted,
}

pub(super) struct Door {
    pub limit: Limit,
    /// Queued, running, kept and undelivered together.
    pub held: Load,
    pub intake: Intake,
    /// Why items from outside are refused, once they are for good.
    pub closed: Option<Refusal>,
    /// The ordinary links that have not completed, or `None` if there never was one.
    pub open_links: Option<usize>,
    pub open_feedback_links: usize,
    line: VecDeque<Waiter>,
    tickets_issued: u64,
}

impl Door {
    pub fn new(limit: Limit) -> Self {
        Self {
            limit,
            held: Load::NONE,
            intake: Intake::NotStarted,
            closed: None,
            open_links: None,
            open_feedback_links: 0,
            line: VecDeque::new(),
            tickets_issued: 0,
        }
    }

    #[inline]
    pub fn refusal(&self) -> Option<Refusal> {
        let not_started = || (self.intake == Intake::NotStarted).then_some(Refusal::NotStarted);
        self.closed.clone().or_else(not_started)
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        !matches!(self.intake, Intake::NotStarted | Intake::Open)
    }

    #[inline]
    pub fn has_line(&self) -> bool {
        !self.line.is_empty()
    }

    /// Whether the next item to come, or the first that waits, does not fit.
    #[inline]
    pub fn is_full(&self) -> bool {
        !self.limit.admits(self.held, self.line.front().map_or(Load::ONE, |waiter| waiter.load))
    }

    /// The load that is held or promised to those ahead of `ticket`, unless one of them must wait.
    #[inline]
    pub fn claimed_before(&self, ticket: Option<Ticket>) -> Option<Load> {
        if self.line.is_empty() {
            return Some(self.held);
        }
        let mut ahead = self.line.iter().take_while(|waiter| Some(waiter.ticket) != ticket);
        ahead.try_fold(self.held, |claimed, waiter| {
            self.limit.admits(claimed, waiter.load).then(|| claimed + waiter.load)
        })
    }

    #[inline]
    fn find(&self, ticket: Option<Ticket>) -> Option<usize> {
        let ticket = ticket?;
        self.line.binary_search_by_key(&ticket, |waiter| waiter.ticket).ok()
    }

    /// Joins the line, or keeps a place in it.
    pub fn wait(&mut self, ticket: &mut Option<Ticket>, load: Load, waker: &Waker) {
        let waiter = |ticket| Waiter { ticket, load, waker: Some(waker.clone()), has_alarm: false };
        if let Some(index) = self.find(*ticket) {
            self.line[index] = waiter(self.line[index].ticket);
        } else {
            self.tickets_issued += 1;
            self.line.push_back(waiter(*ticket.insert(Ticket(self.tickets_issued))));
        }
    }

    #[inline]
    pub fn leave(&mut self, ticket: &mut Option<Ticket>) {
        if let Some(index) = self.find(ticket.take()) {
            self.line.remove(index);
        }
    }

    /// Wakes, in order, the waiters that there is room for: now, or if they `can_wait`, at the
    /// next tick.
    pub fn call_line(&mut self, can_wait: bool, wakes: &mut Wakes) {
        let mut claimed = self.held;
        for waiter in &mut self.line {
            if !self.limit.admits(claimed, waiter.load) {
                break;
            }
            claimed += waiter.load;
            if !can_wait {
                wakes.extend(waiter.waker.take());
            } else if !std::mem::replace(&mut waiter.has_alarm, true) {
                waiter.waker.iter().cloned().for_each(watchdog::wake_at_next_tick);
            }
        }
    }

    /// Wakes every waiter, to find out what has changed.
    pub fn alert_line(&mut self, wakes: &mut Wakes) {
        wakes.extend(self.line.iter_mut().filter_map(|waiter| waiter.waker.take()));
    }

    /// Refuses items from outside from now on. The first reason stays.
    pub fn close(&mut self, reason: Refusal, wakes: &mut Wakes) {
        self.closed.get_or_insert(reason);
        self.alert_line(wakes);
    }

    /// Ends the input if its links, or for want of links its senders, are done.
    pub fn end_if_complete(&mut self, wakes: &mut Wakes) {
        let complete = self.open_links.map_or(self.closed.is_some(), |open| open == 0);
        if self.intake == Intake::Open && complete {
            self.close(Refusal::Closed, wakes);
            if self.open_feedback_links == 0 {
                self.intake = Intake::Ended;
            }
        }
    }
}
