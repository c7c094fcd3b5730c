use super::{BlockSnapshot, LinkSnapshot, snapshot::Subject};
use crate::engine::assembly::Counting;
use serde::Serialize;
use std::fmt;

/// A block that is busy for less of its time than this holds nothing back.
const LEAST_BUSY_SHARE: f64 = 0.5;

/// With input that costs nothing, the figures would suggest any number. This is as far as they go.
const LARGEST_GROWTH: usize = 16;

/// The block that holds a graph back: the one that is busy for the largest part of its time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bottleneck {
    /// The name of the block.
    pub block: String,
    /// The part of its time that it is busy, from 0 to 1.
    pub busy_share: f64,
    /// The parallelism at which it would keep up with its input: its time for an item, divided by
    /// the time it takes to supply one. `None` if it has that already, or has none to set.
    ///
    /// This assumes that calls do not slow each other down.
    pub suggested_parallelism: Option<usize>,
}

impl Bottleneck {
    pub(super) fn find(
        subjects: &[Subject<'_>],
        blocks: &[BlockSnapshot],
        links: &[LinkSnapshot],
    ) -> Option<Self> {
        let shares = blocks.iter().map(|block| block.share(block.busy)).enumerate();
        let (place, busy_share) = shares.max_by(|a, b| a.1.total_cmp(&b.1))?;
        if busy_share < LEAST_BUSY_SHARE {
            return None;
        }
        let (subject, block) = (&subjects[place], &blocks[place]);
        let mut supply = Supply { subjects, blocks, links, known: vec![None; blocks.len()] };
        let seconds_per_arrival = supply.seconds_for(place) / block.report.accepted as f64;
        let needed =
            (seconds_per_item(subject, block) / seconds_per_arrival - 0.05).ceil() as usize;
        let suggestion = needed.min(block.parallelism.saturating_mul(LARGEST_GROWTH));
        let suggested_parallelism =
            (subject.member.resizable && suggestion > block.parallelism).then_some(suggestion);
        Some(Self { block: block.report.name.clone(), busy_share, suggested_parallelism })
    }
}

/// One worker's time for one item. A call in progress counts as half done.
fn seconds_per_item(subject: &Subject<'_>, block: &BlockSnapshot) -> f64 {
    let report = &block.report;
    let handled = match subject.member.counting {
        Counting::Outputs => report.accepted,
        _ => report.accepted.saturating_sub(block.queued + block.running as u64),
    };
    subject.times().in_calls / (handled as f64 + block.running as f64 / 2.0).max(1.0)
}

/// How long the blocks and senders upstream need to supply a block, when nothing holds them back.
struct Supply<'a> {
    subjects: &'a [Subject<'a>],
    blocks: &'a [BlockSnapshot],
    links: &'a [LinkSnapshot],
    known: Vec<Option<f64>>,
}

impl Supply<'_> {
    /// The time for all that the block at `place` has accepted: that of its slowest supplier.
    fn seconds_for(&mut self, place: usize) -> f64 {
        if let Some(seconds) = self.known[place] {
            return seconds;
        }
        self.known[place] = Some(0.0);
        let subject = &self.subjects[place];
        let has_senders = !subject.reading.inboxes[0].was_linked;
        let mut seconds = if has_senders { subject.times().open_to_senders } else { 0.0 };
        for link in self.links.iter().filter(|link| link.to == Some(place) && !link.feedback) {
            let (subject, block) = (&self.subjects[link.from], &self.blocks[link.from]);
            let done = block.report.done as f64;
            let own = seconds_per_item(subject, block) * done / block.parallelism as f64;
            let upstream =
                self.seconds_for(link.from) * done / (block.report.accepted as f64).max(1.0);
            seconds = seconds.max(own).max(upstream);
        }
        *self.known[place].insert(seconds)
    }
}

impl fmt::Display for Bottleneck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "bottleneck: {:?}, busy {:.0}% of the time",
            self.block,
            100.0 * self.busy_share
        )?;
        self.suggested_parallelism
            .iter()
            .try_for_each(|calls| write!(f, "; try a parallelism of {calls}"))
    }
}
