//! The inbox as senders and links see it.

use super::{Inbox, Intake, State, Ticket, Wakes};
use crate::{
    Panic, Refusal, SendError,
    engine::{
        graph::Edge,
        load::{Limit, Load, clamp_measure},
        run::Run,
    },
};
use std::{sync::atomic::Ordering::Relaxed, task::Waker};

/// What became of the items that a link offered.
pub(crate) enum Offer {
    /// Items of this load, as their source counted it, were accepted. Any others wait in line.
    Taken(Load),
    /// The block needs no more, and has counted them all as dropped.
    Discarded,
    /// The graph has stopped, and the block will never take them.
    Refused,
    /// The link has been removed.
    Cut,
}

/// A look at an inbox's room, for choosing between links without taking its lock for each item.
#[derive(Clone, Copy)]
pub(crate) struct Vacancy {
    claimed: Load,
    limit: Limit,
}

impl Vacancy {
    pub const UNLIMITED: Self = Self { claimed: Load::NONE, limit: Limit::UNBOUNDED };

    pub const fn for_items(items: usize) -> Self {
        Self { claimed: Load::NONE, limit: Limit::items(items as u64) }
    }

    /// Claims room for one item, if there is any.
    #[inline]
    pub fn claim(&mut self, load: Load) -> bool {
        let load = load.across_link();
        let fits = self.limit.admits(self.claimed, load);
        if fits {
            self.claimed += load;
        }
        fits
    }
}

impl<T> Inbox<T> {
    /// Accepts an item from outside if that needs no more than a push.
    #[inline(always)]
    pub fn send_express(&self, item: T) -> Result<(), T> {
        self.state.0.lock().express.push(item)
    }

    /// Accepts an item from outside. If there is no room, a sender with a waker joins the line.
    pub fn send(
        &self,
        item: T,
        ticket: &mut Option<Ticket>,
        waker: Option<&Waker>,
    ) -> Result<(), SendError<T>> {
        let load = self.measure(&item, Load::ONE).unwrap_or_else(|panic| {
            self.node.fail(0, panic);
            Load::ONE
        });
        self.change(|state, wakes| {
            let door = &mut state.door;
            if let Some(reason) = door.refusal() {
                door.leave(ticket);
                return Err(SendError { item, reason });
            }
            if !door.claimed_before(*ticket).is_some_and(|claimed| door.limit.admits(claimed, load))
            {
                if let Some(waker) = waker {
                    door.wait(ticket, load, waker);
                }
                return Err(SendError { item, reason: Refusal::Full });
            }
            door.leave(ticket);
            door.held += load;
            state.backlog.queue.push(item, load);
            self.close_if_satisfied(state, wakes);
            Ok(())
        })
    }

    /// Gives up a place in the line, which passes to the next.
    pub fn leave_line(&self, ticket: &mut Option<Ticket>) {
        self.change(|state, _| state.door.leave(ticket));
    }

    /// A number that changes when room is made.
    #[inline]
    pub fn releases(&self) -> u64 {
        self.releases.0.load(Relaxed)
    }

    /// Gives a source its iterator or stream, as its one and only input.
    pub fn seed(&self, item: T) {
        self.change(|state, wakes| {
            state.door.held += Load::ONE;
            state.backlog.queue.push_plain(item);
            state.door.close(Refusal::Closed, wakes);
        });
    }

    fn measure(&self, item: &T, load: Load) -> anyhow::Result<Load> {
        let Some(weigher) = &self.weigher else { return Ok(load.across_link()) };
        let size = clamp_measure(Panic::catch(|| weigher(item))?);
        Ok(Load { size, ..load.across_link() })
    }

    fn close_if_satisfied(&self, state: &mut State<T>, wakes: &mut Wakes) {
        if self.takes_only_one && state.backlog.accepted() > 0 {
            state.door.intake = Intake::Discarding;
            state.door.close(Refusal::Closed, wakes);
        }
    }

    /// The room that a link has. If there is none for `load`, the link joins the line.
    /// Gives `None` if the block will never take another item.
    pub fn vacancy(
        &self,
        load: Load,
        ticket: &mut Option<Ticket>,
        waker: &Waker,
    ) -> Option<Vacancy> {
        self.change(|state, _| {
            let door = &mut state.door;
            match door.intake {
                Intake::Open | Intake::NotStarted => {}
                Intake::Discarding => return Some(Vacancy::UNLIMITED),
                Intake::Ended | Intake::Halted => return None,
            }
            let load = load.across_link();
            let Some(claimed) =
                door.claimed_before(*ticket).filter(|&claimed| door.limit.admits(claimed, load))
            else {
                door.wait(ticket, load, waker);
                return Some(Vacancy::for_items(0));
            };
            // Sizes are known only once items are offered, so they are offered one at a time.
            Some(match self.weigher {
                Some(_) => Vacancy::for_items(1),
                None => Vacancy { claimed, limit: door.limit },
            })
        })
    }

    /// Moves as many of `items` across `edge` as fit. If any are left, the link joins the line.
    /// With no waker to call later, they all go in, beyond the capacity if need be.
    pub fn offer(
        &self,
        items: &mut Run<T>,
        edge: &Edge,
        ticket: &mut Option<Ticket>,
        waker: Option<&Waker>,
    ) -> Offer {
        let mut weigher_panic = None;
        let offer = self.change(|state, wakes| {
            let door = &mut state.door;
            let turn = door.claimed_before(*ticket);
            let verdict = match door.intake {
                _ if edge.has_ended() => Some(Offer::Cut),
                Intake::Ended | Intake::Halted => Some(Offer::Refused),
                _ if edge.feedback && self.node.signals.graph_stopped() => Some(Offer::Refused),
                Intake::Discarding => Some(Offer::Discarded),
                Intake::Open | Intake::NotStarted => None,
            };
            if let Some(verdict) = verdict {
                door.leave(ticket);
                if matches!(verdict, Offer::Discarded) {
                    state.discarded += items.len() as u64;
                }
                return verdict;
            }

            let waker = waker.filter(|_| !edge.feedback);
            let mut room = match (waker, turn) {
                (None, _) if !self.takes_only_one => Vacancy::UNLIMITED,
                (_, Some(claimed)) => Vacancy { claimed, limit: door.limit },
                (_, None) => Vacancy::for_items(0),
            };
            let (taken, refused) = self.admit(state, items, &mut room, &mut weigher_panic);
            // A link that has had its turn goes to the back of the line.
            if taken.items > 0 || refused.is_none() {
                state.door.leave(ticket);
            }
            if let (Some(load), Some(waker)) = (refused, waker) {
                state.door.wait(ticket, load, waker);
            }
            self.close_if_satisfied(state, wakes);
            Offer::Taken(taken)
        });
        if let Some(panic) = weigher_panic {
            self.node.fail(0, panic);
        }
        offer
    }

    /// Gives the load that was taken, and that of the first item that did not fit.
    #[inline]
    fn admit(
        &self,
        state: &mut State<T>,
        items: &mut Run<T>,
        room: &mut Vacancy,
        weigher_panic: &mut Option<anyhow::Error>,
    ) -> (Load, Option<Load>) {
        if items.is_plain() && self.weigher.is_none() {
            let count = room.limit.room(room.claimed).min(items.len());
            let taken = Load::units(count as u64);
            if count > 0 {
                state.backlog.queue.take_from(items, count);
                state.door.held += taken;
            }
            return (taken, (!items.is_empty()).then_some(Load::ONE));
        }
        let mut taken = Load::NONE;
        while let Some((item, source_load)) = items.front() {
            let load = self.measure(item, source_load).unwrap_or_else(|panic| {
                *weigher_panic = Some(panic);
                Load::ONE
            });
            if weigher_panic.is_some() || !room.limit.admits(room.claimed, load) {
                return (taken, Some(load));
            }
            room.claimed += load;
            state.door.held += load;
            taken += source_load;
            if let Some((item, _)) = items.pop() {
                state.backlog.queue.push(item, load);
            }
        }
        (taken, None)
    }
}
