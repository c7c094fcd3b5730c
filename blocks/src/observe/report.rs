use super::Table;
use crate::{
    Error,
    engine::{
        assembly::{Counting, Member},
        graph::Registry,
        inbox::InboxStatus,
        node::Outcome,
        outbox::OutboxStatus,
    },
};
use serde::{Serialize, Serializer};
use std::{fmt, ops::Index, sync::atomic::Ordering::Relaxed, time::Duration};

/// What has become of a graph's items. It prints as a table, and `report["name"]` is one block's row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The name of the graph.
    pub graph: String,
    /// Whether and how the graph has ended.
    pub status: Status,
    /// The time from its start to its end, or to now. It is serialized as `seconds`.
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    pub elapsed: Duration,
    /// The blocks, in the order in which they were added.
    pub blocks: Vec<BlockReport>,
}

/// What has become of one block's items.
///
/// Once the block has ended, `accepted = done + failed + dropped + abandoned`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BlockReport {
    /// The name of the block.
    pub name: String,
    /// What kind of block it is, such as `transform`.
    pub kind: &'static str,
    /// Whether and how the block has ended.
    pub status: Status,
    /// Items that it took in, or for a source, pulled.
    pub accepted: u64,
    /// Items that were handled, and whose results were all delivered.
    pub done: u64,
    /// Items whose last attempt ended in an error, skipped ones and dead letters included.
    pub failed: u64,
    /// Items that the block drops by its nature, such as a join's leftovers.
    pub dropped: u64,
    /// Items that were unfinished when the graph failed or was cancelled.
    pub abandoned: u64,
    /// Results that it has delivered.
    pub emitted: u64,
    /// Attempts that failed and were tried again.
    pub retries: u64,
    /// The most calls that were running at once.
    pub peak_parallelism: usize,
}

/// Whether and how a block or a graph has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It has not ended.
    Running,
    /// It ended with nothing lost.
    Completed,
    /// It ended because the graph failed.
    Failed,
    /// It ended because the graph was cancelled.
    Cancelled,
}

impl Status {
    pub(crate) fn of(outcome: Option<&Outcome>) -> Self {
        match outcome {
            None => Self::Running,
            Some(Ok(())) => Self::Completed,
            Some(Err(Error::Cancelled)) => Self::Cancelled,
            Some(Err(_)) => Self::Failed,
        }
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

pub(super) fn as_seconds<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(time.as_secs_f64())
}

/// One look at a block's inboxes and outboxes.
pub(super) struct Reading {
    pub status: Status,
    pub inboxes: Vec<InboxStatus>,
    pub outboxes: Vec<OutboxStatus>,
}

impl Reading {
    pub fn of(member: &Member) -> Self {
        // In this order, nothing is counted as done that is not counted as accepted.
        let status = Status::of(member.node.outcome.get());
        let outboxes = member.outboxes.iter().map(|outbox| outbox.status()).collect();
        Self {
            status,
            outboxes,
            inboxes: member.inboxes.iter().map(|inbox| inbox.status()).collect(),
        }
    }

    pub fn report(&self, member: &Member) -> BlockReport {
        let (results, counters) = (&self.outboxes[0], &member.node.counters);
        let failed_calls = counters.failed.load(Relaxed);
        let taken_in = self.inboxes.iter().map(|inbox| inbox.accepted).sum();
        let (accepted, done) = match member.counting {
            Counting::Inputs => (taken_in, results.done),
            Counting::Tuples => (taken_in, results.done * self.inboxes.len() as u64),
            Counting::Outputs => (results.produced + failed_calls, results.delivered),
        };
        let discarded: u64 = self.inboxes.iter().map(|inbox| inbox.discarded).sum();
        let dropped = (counters.dropped.load(Relaxed) + discarded).min(accepted - done);
        let failed = (failed_calls + results.rejected).min(accepted - done - dropped);
        BlockReport {
            name: member.node.name.clone(),
            kind: member.kind,
            status: self.status,
            accepted,
            done,
            failed,
            dropped,
            abandoned: if self.status == Status::Running {
                0
            } else {
                accepted - done - dropped - failed
            },
            emitted: results.delivered,
            retries: counters.retries.load(Relaxed),
            peak_parallelism: self
                .inboxes
                .iter()
                .map(|inbox| inbox.peak_running)
                .max()
                .unwrap_or(0),
        }
    }
}

impl Report {
    pub(crate) fn of(graph: &Registry) -> Self {
        let status = Status::of(graph.outcome.get());
        let roster = graph.roster();
        let blocks =
            roster.members.iter().map(|member| Reading::of(member).report(member)).collect();
        Self { graph: graph.name.clone(), status, elapsed: roster.elapsed, blocks }
    }

    /// The row of the block with this name.
    pub fn block(&self, name: &str) -> Option<&BlockReport> {
        self.blocks.iter().find(|block| block.name == name)
    }
}

impl Index<&str> for Report {
    type Output = BlockReport;

    /// # Panics
    ///
    /// If there is no block with this name.
    #[track_caller]
    fn index(&self, name: &str) -> &BlockReport {
        self.block(name).unwrap_or_else(|| no_such_block(name, self.blocks.iter()))
    }
}

#[track_caller]
pub(super) fn no_such_block<'a>(name: &str, blocks: impl Iterator<Item = &'a BlockReport>) -> ! {
    let names: Vec<_> = blocks.map(|block| &block.name).collect();
    panic!("there is no block called {name:?}, only {names:?}")
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headings = [
            "block",
            "kind",
            "status",
            "accepted",
            "done",
            "failed",
            "dropped",
            "abandoned",
            "emitted",
            "peak",
        ];
        let mut table = Table::new(3, headings);
        for block in &self.blocks {
            let words = [block.name.clone(), block.kind.to_owned(), block.status.to_string()];
            let counts = [
                block.accepted,
                block.done,
                block.failed,
                block.dropped,
                block.abandoned,
                block.emitted,
            ];
            let figures = counts.into_iter().chain([block.peak_parallelism as u64]);
            table.push(words.into_iter().chain(figures.map(|figure| figure.to_string())));
        }
        write!(f, "graph {:?}: {} after {:.2?}\n{table}", self.graph, self.status, self.elapsed)
    }
}
