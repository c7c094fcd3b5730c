//! Routing for a broadcast: every link that wants an item gets a copy.

use super::{Delivery, Router, exit::Exit, router::rejected_by_every_link};
use crate::{Panic, engine::run::Run};

/// An item counts at the source until the slowest link has taken its copy.
#[derive(Default)]
pub(crate) struct CopyToAll {
    /// The loads of the items that some link has yet to take.
    outstanding: Run<()>,
    /// How many of those were lost to a stopped target.
    lost: u64,
    copied: u64,
    takers: Vec<usize>,
}

impl<T: Clone> Router<T> for CopyToAll {
    fn route(
        &mut self,
        ready: &mut Run<T>,
        exits: &mut [Exit<T>],
        delivery: &mut Delivery<'_>,
    ) -> anyhow::Result<()> {
        let result = Panic::catch(|| self.copy(ready, exits, delivery)).flatten();
        let lost = exits.iter_mut().map(|exit| exit.flush(delivery).lost.items).max();
        self.lost += lost.unwrap_or(0);

        let items_behind = |exit: &mut Exit<T>| {
            exit.numbers.drain(..exit.numbers.len().saturating_sub(exit.pending.len()));
            exit.numbers
                .front()
                .map_or(exit.pending.len(), |oldest| (self.copied - oldest) as usize)
        };
        let slowest = exits.iter_mut().map(items_behind).max().unwrap_or(0);
        let mut gone = Run::default();
        let count = self.outstanding.len().saturating_sub(slowest);
        gone.take_from(&mut self.outstanding, count);
        let gone = gone.load();
        let lost = self.lost.min(gone.items);
        self.lost -= lost;
        delivery.moved.released += gone;
        delivery.moved.delivered += gone.items - lost;
        result
    }

    fn reclaim(
        &mut self,
        pending: &mut Run<T>,
        ready: &mut Run<T>,
        others: &[Exit<T>],
        delivery: &mut Delivery<'_>,
    ) {
        if others.is_empty() {
            // They wait for the next link, and are outstanding again once it has its copies.
            let mut earlier = Run::default();
            let count = self.outstanding.len().saturating_sub(pending.len());
            earlier.take_from(&mut self.outstanding, count);
            let (earlier, again) = (earlier.load(), self.outstanding.clear());
            delivery.moved.released += earlier + again;
            delivery.moved.recharged += pending.load();
            delivery.moved.delivered += earlier.items;
            ready.prepend(pending);
        } else {
            let dropped = delivery.discard(pending).items;
            self.lost += dropped;
            delivery.moved.dropped += dropped;
        }
    }
}

impl CopyToAll {
    fn copy<T: Clone>(
        &mut self,
        ready: &mut Run<T>,
        exits: &mut [Exit<T>],
        delivery: &mut Delivery<'_>,
    ) -> anyhow::Result<()> {
        while let Some((item, load)) = ready.front() {
            self.takers.clear();
            self.takers.extend((0..exits.len()).filter(|&index| exits[index].wants(item)));
            let Some((&last, others)) = self.takers.split_last() else {
                if exits.iter().any(Exit::has_quota) {
                    return Err(rejected_by_every_link());
                }
                delivery.wait_for_link(ready);
                break;
            };
            others.iter().for_each(|&index| exits[index].assign(item.clone(), load));
            if let Some((original, _)) = ready.pop_sparse() {
                exits[last].assign(original, load);
            }
            for &index in &self.takers {
                if !exits[index].takes_everything() {
                    exits[index].numbers.push_back(self.copied);
                }
            }
            self.copied += 1;
            self.outstanding.push((), load);
        }
        Ok(())
    }
}
