use super::{
    BlockReport, Bottleneck, Status, Table,
    report::{Reading, as_seconds, no_such_block},
    waits::waiting_for,
};
use crate::engine::{
    assembly::{Counting, Member},
    graph::{Edge, Registry},
    inbox::Times,
};
use serde::Serialize;
use std::{collections::BTreeMap, fmt, ops::Index, sync::Arc, time::Duration};

/// What a graph is doing at one moment. It prints as a table, and `snapshot["name"]` is one block.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// The name of the graph.
    pub graph: String,
    /// The time since it started. It is serialized as `seconds`.
    #[serde(rename = "seconds", serialize_with = "as_seconds")]
    pub elapsed: Duration,
    /// The blocks, in the order in which they were added.
    pub blocks: Vec<BlockSnapshot>,
    /// The links, in the order in which they were made.
    pub links: Vec<LinkSnapshot>,
    /// The block that holds the graph back, if one clearly does.
    pub bottleneck: Option<Bottleneck>,
}

/// What one block is doing, and where its time has gone.
///
/// The three times add up to the block's life. With half of its workers in calls, a block is busy
/// for half of the time. They are sampled every few milliseconds, and serialized as seconds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BlockSnapshot {
    /// Its name and counts.
    #[serde(flatten)]
    pub report: BlockReport,
    /// Items that wait for a worker, or for the rest of their batch or tuple.
    pub queued: u64,
    /// Calls in progress.
    pub running: usize,
    /// Results that wait for a link to have room.
    pub undelivered: u64,
    /// How many calls may run at once.
    pub parallelism: usize,
    /// Items done per second, over the block's life.
    pub rate: f64,
    /// Time spent in calls.
    #[serde(serialize_with = "as_seconds")]
    pub busy: Duration,
    /// Time spent waiting for input.
    #[serde(serialize_with = "as_seconds")]
    pub starved: Duration,
    /// Time spent waiting for room downstream.
    #[serde(serialize_with = "as_seconds")]
    pub blocked: Duration,
    /// What it is waiting for, in words, unless it has ended.
    pub waiting: Option<String>,
}

/// One link, between blocks given by their place in [`Snapshot::blocks`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LinkSnapshot {
    /// The source.
    pub from: usize,
    /// The target, or `None` for a receiver.
    pub to: Option<usize>,
    /// Whether it has a filter.
    pub filtered: bool,
    /// Whether it closes a loop.
    pub feedback: bool,
    /// Whether it carries dead letters.
    pub dead_letters: bool,
}

/// A block, one look at it, and its links.
pub(super) struct Subject<'a> {
    pub member: &'a Member,
    pub reading: Reading,
    pub incoming: Vec<&'a Edge>,
    pub outgoing: Vec<&'a Edge>,
}

impl Subject<'_> {
    /// A block with several inputs has one worker for them all, so the first speaks for it.
    pub fn times(&self) -> Times {
        self.reading.inboxes[0].times
    }

    fn snapshot(&self, started: bool) -> BlockSnapshot {
        let Self { member, reading, .. } = self;
        let report = reading.report(member);
        let is_running = report.status == Status::Running;
        let Times { busy, starved, blocked, .. } = self.times();
        let life = busy + starved + blocked;
        let running = reading.inboxes.iter().map(|inbox| inbox.running).max().unwrap_or(0);
        BlockSnapshot {
            queued: if is_running { self.queued() } else { 0 },
            running,
            undelivered: reading.outboxes.iter().map(|outbox| outbox.waiting).sum(),
            parallelism: reading.inboxes[0].parallelism,
            rate: if life > 0.0 { report.done as f64 / life } else { 0.0 },
            busy: Duration::from_secs_f64(busy),
            starved: Duration::from_secs_f64(starved),
            blocked: Duration::from_secs_f64(blocked),
            waiting: is_running.then(|| {
                if started { waiting_for(self) } else { "waits for `start()`".to_owned() }
            }),
            report,
        }
    }

    pub fn queued(&self) -> u64 {
        let Reading { inboxes, outboxes, .. } = &self.reading;
        match (self.member.counting, &inboxes[..]) {
            (Counting::Outputs, _) => 0,
            (_, [only]) => only.queued as u64 + only.kept,
            (counting, all) => {
                let per_result = if counting == Counting::Tuples { all.len() } else { 1 };
                let held: u64 = all.iter().map(|inbox| inbox.held).sum();
                held.saturating_sub(outboxes[0].waiting * per_result as u64)
            }
        }
    }
}

impl Snapshot {
    pub(crate) fn of(graph: &Registry) -> Self {
        let roster = graph.roster();
        let place: BTreeMap<_, _> =
            roster.members.iter().zip(0..).map(|(member, place)| (member.node.id, place)).collect();
        let subject = |member| Subject {
            member,
            reading: Reading::of(member),
            incoming: Vec::new(),
            outgoing: Vec::new(),
        };
        let mut subjects: Vec<_> = roster.members.iter().map(Arc::as_ref).map(subject).collect();
        let mut links = Vec::new();
        for edge in &roster.edges {
            let Some(&from) = place.get(&edge.source.id) else { continue };
            let to: Option<usize> =
                edge.target.as_ref().and_then(|target| place.get(&target.node.id).copied());
            subjects[from].outgoing.push(edge);
            if let Some(to) = to {
                subjects[to].incoming.push(edge);
            }
            let (filtered, feedback, dead_letters) =
                (edge.filtered, edge.feedback, edge.output > 0);
            links.push(LinkSnapshot { from, to, filtered, feedback, dead_letters });
        }
        let blocks: Vec<_> =
            subjects.iter().map(|subject| subject.snapshot(roster.started)).collect();
        let bottleneck = Bottleneck::find(&subjects, &blocks, &links);
        Self { graph: graph.name.clone(), elapsed: roster.elapsed, blocks, links, bottleneck }
    }

    /// The block with this name.
    pub fn block(&self, name: &str) -> Option<&BlockSnapshot> {
        self.blocks.iter().find(|block| block.report.name == name)
    }

    /// A line for each unfinished block, which says what it is waiting for.
    pub fn waits(&self) -> String {
        let line = |block: &BlockSnapshot| {
            Some(format!("{:?} {}", block.report.name, block.waiting.as_ref()?))
        };
        self.blocks.iter().filter_map(line).collect::<Vec<_>>().join("\n")
    }
}

impl BlockSnapshot {
    /// A time as a part of the block's life, from 0 to 1.
    pub fn share(&self, time: Duration) -> f64 {
        let life = self.busy + self.starved + self.blocked;
        if life.is_zero() { 0.0 } else { time.div_duration_f64(life) }
    }
}

impl Index<&str> for Snapshot {
    type Output = BlockSnapshot;

    /// # Panics
    ///
    /// If there is no block with this name.
    #[track_caller]
    fn index(&self, name: &str) -> &BlockSnapshot {
        self.block(name)
            .unwrap_or_else(|| no_such_block(name, self.blocks.iter().map(|block| &block.report)))
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(
            1,
            ["block", "queued", "running", "done", "per second", "busy", "starved", "blocked"],
        );
        for block in &self.blocks {
            let percent = |time| format!("{:.0}%", 100.0 * block.share(time));
            table.push([
                block.report.name.clone(),
                (block.queued + block.undelivered).to_string(),
                format!("{}/{}", block.running, block.parallelism),
                block.report.done.to_string(),
                format!("{:.*}", usize::from(block.rate < 100.0), block.rate),
                percent(block.busy),
                percent(block.starved),
                percent(block.blocked),
            ]);
        }
        write!(f, "{table}")?;
        self.bottleneck.iter().try_for_each(|bottleneck| write!(f, "\n{bottleneck}"))
    }
}
