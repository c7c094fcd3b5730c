//! The choice of which links get which results.

use super::exit::{Exit, Flushed};
use crate::engine::{load::Load, node::Node, run::Run};
use std::task::Waker;

pub(crate) trait Router<T>: Send {
    /// Moves items from `ready` across the links, as far as their targets have room.
    /// An error is about the first item of `ready`.
    fn route(
        &mut self,
        ready: &mut Run<T>,
        exits: &mut [Exit<T>],
        delivery: &mut Delivery<'_>,
    ) -> anyhow::Result<()>;

    /// Deals with what a link was given and will not take. `others` are the links that remain.
    fn reclaim(
        &mut self,
        pending: &mut Run<T>,
        ready: &mut Run<T>,
        others: &[Exit<T>],
        delivery: &mut Delivery<'_>,
    );

    /// Whether an item that was set aside for one waiting reader could go to any link.
    fn shares_items(&self) -> bool {
        false
    }

    /// Notes a new link, and gives the value that it starts with, if any.
    fn greet(&mut self) -> Option<(T, Load)> {
        None
    }

    /// Whether the router itself still has a result to deliver.
    fn is_holding(&self) -> bool {
        false
    }
}

/// The setting and the outcome of one round of routing.
pub(crate) struct Delivery<'a> {
    pub(super) node: &'a Node,
    /// Woken when a target that was full has room.
    pub(super) courier: &'a Waker,
    pub(super) moved: Moved,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Moved {
    /// Everything that has left the block, in whatever way.
    pub released: Load,
    /// What was released in this round, and then had to be taken back.
    pub recharged: Load,
    pub delivered: u64,
    /// Left under the block's own policy.
    pub dropped: u64,
    /// Items that nobody had room for, after the graph had stopped.
    pub unwanted: u64,
}

impl Delivery<'_> {
    #[inline]
    pub(super) fn count(&mut self, flushed: Flushed) {
        self.moved.released += flushed.delivered + flushed.lost;
        self.moved.delivered += flushed.delivered.items;
    }

    /// Drops items, and gives their load.
    pub(super) fn discard<T>(&self, items: &mut Run<T>) -> Load {
        let load = items.load();
        self.node.discard(std::mem::take(items));
        load
    }

    /// Drops items that a stopped graph has nowhere to put.
    pub(super) fn abandon<T>(&mut self, items: &mut Run<T>) -> Load {
        self.moved.unwanted += items.len() as u64;
        self.discard(items)
    }

    /// With no link, items wait for one, unless the graph has stopped.
    pub(super) fn wait_for_link<T>(&mut self, ready: &mut Run<T>) {
        if self.node.signals.graph_stopped() {
            let lost = self.abandon(ready);
            self.moved.released += lost;
        }
    }
}

pub(super) fn rejected_by_every_link() -> anyhow::Error {
    anyhow::anyhow!("no link takes an item: add a plain link, or one to `Discard`, for the rest")
}
