//! Routing for `Latest` and `WriteOnce`: every link gets the newest value, and may miss older ones.

use super::{Delivery, Router, exit::Exit};
use crate::{
    Panic,
    engine::{load::Load, run::Run},
};

pub(crate) struct Newest<T> {
    /// What a link that is added later starts with.
    current: Option<(T, Load)>,
    /// Whether the current value still counts at the source, because a link has yet to take it.
    undelivered: bool,
    /// Whether no link has been given the current value.
    is_unwanted: bool,
}

impl<T> Default for Newest<T> {
    fn default() -> Self {
        Self { current: None, undelivered: false, is_unwanted: false }
    }
}

impl<T: Clone + Send> Router<T> for Newest<T> {
    fn route(
        &mut self,
        ready: &mut Run<T>,
        exits: &mut [Exit<T>],
        delivery: &mut Delivery<'_>,
    ) -> anyhow::Result<()> {
        let mut lost = false;
        for exit in exits.iter_mut() {
            lost |= exit.flush(delivery).lost.items > 0;
        }
        self.settle_current(exits, lost, delivery);
        if !ready.is_empty() {
            let lost = Panic::catch(|| self.replace_current(ready, exits, delivery))?;
            self.settle_current(exits, lost, delivery);
        }
        Ok(())
    }

    fn reclaim(
        &mut self,
        pending: &mut Run<T>,
        _: &mut Run<T>,
        _: &[Exit<T>],
        delivery: &mut Delivery<'_>,
    ) {
        delivery.discard(pending);
    }

    fn greet(&mut self) -> Option<(T, Load)> {
        self.is_unwanted = false;
        self.current.clone()
    }

    fn is_holding(&self) -> bool {
        self.undelivered
    }
}

impl<T: Clone> Newest<T> {
    /// Offers every new value to every link, and keeps the last. Gives whether a target has stopped.
    fn replace_current(
        &mut self,
        ready: &mut Run<T>,
        exits: &mut [Exit<T>],
        delivery: &mut Delivery<'_>,
    ) -> bool {
        let (mut most_skipped, mut lost) = (0, false);
        let mut is_wanted = vec![false; ready.len()];
        for exit in exits.iter_mut() {
            let mut skipped = None;
            for ((item, load), is_wanted) in ready.iter().zip(&mut is_wanted) {
                if exit.wants(item) {
                    skipped.get_or_insert_with(|| exit.skip_all_but(0));
                    exit.assign(item.clone(), load);
                    *is_wanted = true;
                }
            }
            lost |= exit.flush(delivery).lost.items > 0;
            most_skipped = most_skipped.max(skipped.unwrap_or(0) + exit.skip_all_but(1));
        }

        let was_unwanted = std::mem::replace(&mut self.is_unwanted, is_wanted.pop() == Some(false));
        let unwanted = is_wanted.iter().filter(|&&is_wanted| !is_wanted).count() as u64
            + u64::from(was_unwanted && self.undelivered);
        let mut superseded = Load::NONE;
        while let Some(newer) = ready.pop() {
            let older = self.current.replace(newer);
            if std::mem::replace(&mut self.undelivered, true) {
                superseded += older.map_or(Load::NONE, |(_, load)| load);
            }
        }
        let dropped = superseded.items.min(most_skipped + unwanted);
        delivery.moved.released += superseded;
        delivery.moved.dropped += dropped;
        delivery.moved.delivered += if lost { 0 } else { superseded.items - dropped };
        lost
    }

    fn settle_current(&mut self, exits: &[Exit<T>], lost: bool, delivery: &mut Delivery<'_>) {
        let Some((_, load)) = self.current.as_ref().filter(|_| self.undelivered) else { return };
        let waits = match exits {
            [] => !delivery.node.signals.graph_stopped(),
            _ => exits.iter().any(|exit| !exit.pending.is_empty()),
        };
        if !waits {
            self.undelivered = false;
            delivery.moved.released += *load;
            delivery.moved.dropped += u64::from(self.is_unwanted && !exits.is_empty());
            delivery.moved.delivered += u64::from(!lost && !self.is_unwanted && !exits.is_empty());
        }
    }
}
