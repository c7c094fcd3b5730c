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
}

impl<T> Default for Newest<T> {
    fn default() -> Self {
        Self { current: None, undelivered: false }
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
        let (mut most_skipped, mut most_wanted, mut lost) = (0, 0, false);
        for exit in exits.iter_mut() {
            let mut wanted = 0;
            let mut skipped = 0;
            for (item, load) in ready.iter() {
                if exit.wants(item) {
                    if wanted == 0 {
                        skipped = exit.skip_all_but(0);
                    }
                    exit.assign(item.clone(), load);
                    wanted += 1;
                }
            }
            lost |= exit.flush(delivery).lost.items > 0;
            most_skipped = most_skipped.max(skipped + exit.skip_all_but(1));
            most_wanted = most_wanted.max(wanted);
        }

        let unwanted = ready.len() as u64 - most_wanted;
        let mut superseded = Load::NONE;
        while let Some(newer) = ready.pop() {
            let older = self.current.replace(newer);
            if std::mem::replace(&mut self.undelivered, true) {
                superseded += older.map_or(Load::NONE, |(_, load)| load);
            }
        }
        let dropped = superseded.items.min(most_skipped + unwanted + u64::from(exits.is_empty()));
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
            delivery.moved.delivered += u64::from(!lost && !exits.is_empty());
        }
    }
}
