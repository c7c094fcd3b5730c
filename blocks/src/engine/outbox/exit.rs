//! One link, as its source sees it.

use super::Delivery;
use crate::{
    Panic,
    engine::{
        graph::Edge,
        inbox::{Inbox, Offer, Ticket, Vacancy},
        load::Load,
        run::Run,
    },
};
use anyhow::anyhow;
use std::{collections::VecDeque, mem, sync::Arc, task::Waker};

pub(crate) type Filter<T> = Box<dyn Fn(&T) -> bool + Send>;

pub(crate) struct Exit<T> {
    pub(super) edge: Arc<Edge>,
    pub(super) filter: Option<Filter<T>>,
    /// How many more items the link may be given.
    quota: u64,
    /// Items that were given to this link and have not crossed it. They still count at the source.
    pub(super) pending: Run<T>,
    /// For a broadcast, the numbers of the pending items, unless they are simply the latest.
    pub(super) numbers: VecDeque<u64>,
    pub(super) target: Target<T>,
}

pub(super) enum Target<T> {
    Block { inbox: Arc<Inbox<T>>, ticket: Option<Ticket> },
    Reader(Reader<T>),
}

/// A reader has no capacity of its own: it has room only while it is waiting.
pub(super) struct Reader<T> {
    pub wants: usize,
    pub waker: Option<Waker>,
    /// What it has taken from `pending` since the last flush.
    pub taken: Load,
    /// Items that are the reader's already, because the block could not wait for it.
    pub spill: Run<T>,
}

/// What left a link's pending items.
#[derive(Clone, Copy, Default)]
pub(super) struct Flushed {
    pub delivered: Load,
    pub lost: Load,
}

impl<T> Exit<T> {
    pub fn to_block(edge: Arc<Edge>, inbox: Arc<Inbox<T>>) -> Self {
        Self::new(edge, Target::Block { inbox, ticket: None })
    }

    pub fn to_reader(edge: Arc<Edge>) -> Self {
        let reader = Reader { wants: 0, waker: None, taken: Load::NONE, spill: Run::default() };
        Self::new(edge, Target::Reader(reader))
    }

    fn new(edge: Arc<Edge>, target: Target<T>) -> Self {
        Self {
            edge,
            filter: None,
            quota: u64::MAX,
            pending: Run::default(),
            numbers: VecDeque::new(),
            target,
        }
    }

    pub fn restricted(self, filter: Option<Filter<T>>, limit: Option<u64>) -> Self {
        Self { filter, quota: limit.unwrap_or(u64::MAX), ..self }
    }

    #[inline]
    pub(super) fn has_quota(&self) -> bool {
        self.quota > 0
    }

    /// Whether every item may go this way, and none is ahead of the next.
    #[inline]
    pub(super) fn is_thoroughfare(&self) -> bool {
        self.takes_everything() && self.pending.is_empty()
    }

    #[inline]
    pub(super) fn takes_everything(&self) -> bool {
        self.filter.is_none() && self.quota > u64::MAX / 2
    }

    /// Whether the link would take `item`, given room. Runs the user's filter.
    #[inline]
    pub(super) fn wants(&self, item: &T) -> bool {
        self.has_quota() && self.filter.as_ref().is_none_or(|filter| filter(item))
    }

    #[inline]
    pub(super) fn assign(&mut self, item: T, load: Load) {
        self.quota -= 1;
        self.pending.push(item, load);
    }

    /// Takes back all but the newest `keep` pending items, and gives how many that were.
    pub(super) fn skip_all_but(&mut self, keep: usize) -> u64 {
        let skipped = self.pending.len().saturating_sub(keep);
        (0..skipped).for_each(|_| drop(self.pending.pop()));
        self.quota += skipped as u64;
        skipped as u64
    }

    /// Whether, after a flush, the target has left items that it has no room for.
    #[inline]
    pub(super) fn is_backed_up(&self) -> bool {
        match &self.target {
            Target::Block { .. } => !self.pending.is_empty(),
            Target::Reader(reader) => self.pending.len() > reader.wants,
        }
    }

    /// The target's room, or `None` if it has stopped for good. With no room for `load`, the
    /// courier is woken when there is.
    pub(super) fn vacancy(&mut self, load: Load, delivery: &Delivery<'_>) -> Option<Vacancy> {
        let stopped = delivery.node.signals.graph_stopped();
        match &mut self.target {
            Target::Block { .. } if self.edge.feedback => (!stopped).then_some(Vacancy::UNLIMITED),
            Target::Block { .. } if !self.pending.is_empty() => Some(Vacancy::for_items(0)),
            Target::Block { inbox, ticket } => inbox.vacancy(load, ticket, delivery.courier),
            Target::Reader(_) if stopped => Some(Vacancy::UNLIMITED),
            Target::Reader(reader) => {
                Some(Vacancy::for_items(reader.wants.saturating_sub(self.pending.len())))
            }
        }
    }

    /// Moves as many pending items across as the target takes.
    #[inline]
    pub(super) fn flush(&mut self, delivery: &mut Delivery<'_>) -> Flushed {
        let flushed = self.target.take(&mut self.pending, &self.edge, delivery);
        if !self.has_quota() && self.pending.is_empty() {
            self.edge.remove();
        }
        flushed
    }

    /// Moves items across straight from `ready`. Only for a thoroughfare.
    #[inline]
    pub(super) fn pass(&mut self, ready: &mut Run<T>, delivery: &mut Delivery<'_>) -> Flushed {
        match &self.target {
            Target::Block { .. } => self.target.take(ready, &self.edge, delivery),
            Target::Reader(reader) => {
                let stopped = delivery.node.signals.graph_stopped();
                self.pending.take_from(ready, if stopped { usize::MAX } else { reader.wants });
                self.flush(delivery)
            }
        }
    }

    /// Gives a link that comes after the block has drained the value that the block retains.
    pub(super) fn hand_over(&mut self, item: T, load: Load) -> anyhow::Result<()> {
        if Panic::catch(|| self.wants(&item))? {
            self.assign(item, load);
            match &mut self.target {
                Target::Block { inbox, ticket } => {
                    inbox.offer(&mut self.pending, &self.edge, ticket, None);
                    self.pending.clear();
                }
                Target::Reader(reader) => reader.spill.append(&mut self.pending),
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn leave_line(&mut self) {
        if let Target::Block { inbox, ticket: ticket @ Some(_) } = &mut self.target {
            inbox.leave_line(ticket);
        }
    }
}

impl<T> Target<T> {
    #[inline]
    fn take(&mut self, items: &mut Run<T>, edge: &Edge, delivery: &mut Delivery<'_>) -> Flushed {
        let mut flushed = Flushed::default();
        match self {
            Self::Block { .. } if items.is_empty() => {}
            Self::Block { inbox, ticket } => {
                match inbox.offer(items, edge, ticket, Some(delivery.courier)) {
                    Offer::Taken(load) => flushed.delivered = load,
                    Offer::Discarded => flushed.delivered = delivery.discard(items),
                    Offer::Refused => flushed.lost = delivery.abandon(items),
                    Offer::Cut if edge.was_removed() => {}
                    Offer::Cut => {
                        let cause = anyhow!("an item was fed back after its loop had completed");
                        delivery.node.fail(0, cause);
                        flushed.lost = delivery.abandon(items);
                    }
                }
            }
            Self::Reader(reader) => {
                flushed.delivered = mem::take(&mut reader.taken);
                if !items.is_empty() {
                    reader.waker.take().into_iter().for_each(Waker::wake);
                    if delivery.node.signals.graph_stopped() {
                        flushed.delivered += items.load();
                        delivery.moved.unwanted += items.len() as u64;
                        reader.spill.append(items);
                    }
                }
            }
        }
        flushed
    }
}
