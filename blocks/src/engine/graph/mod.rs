//! What a graph knows of its blocks and links, from building to its outcome.

mod edge;
mod loops;
mod stopping;
mod topology;

pub(crate) use edge::{Edge, EdgeTarget};

use self::{loops::Loop, topology::Neighbours};
use super::{
    actor::{self, BlockActor, BlockContext},
    assembly::Member,
    inbox::Control,
    node::{Node, NodeId, Outcome},
    runtime::{Lane, Runtimes},
};
use crate::engine::lock::Lock;
use crate::{Error, Mistake, Problem};
use actix::dev::channel::AddressReceiver;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::{sync::SetOnce, time::Instant};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Building,
    Running,
    Finished,
}

pub(crate) struct Registry {
    pub name: String,
    pub span: tracing::Span,
    pub lane: Arc<Lane>,
    pub outcome: SetOnce<Outcome>,
    ids_issued: AtomicUsize,
    state: Lock<State>,
}

#[derive(Default)]
struct State {
    phase: Phase,
    members: BTreeMap<NodeId, Arc<Member>>,
    names: BTreeSet<String>,
    edges: Vec<Arc<Edge>>,
    loops: Vec<Loop>,
    /// Mistakes made while building, kept for `start`.
    mistakes: Vec<Mistake>,
    unfinished: usize,
    error: Option<Error>,
    cancelled: bool,
    held_at_failure: u64,
    started: Option<Instant>,
    finished: Option<Instant>,
    patience: Option<Duration>,
}

/// A graph's parts at one moment, to be read without its lock.
pub(crate) struct Roster {
    pub members: Vec<Arc<Member>>,
    pub edges: Vec<Arc<Edge>>,
    pub started: bool,
    pub elapsed: Duration,
}

impl Registry {
    pub fn new(name: String) -> Arc<Self> {
        Arc::new_cyclic(|graph| Self {
            span: tracing::info_span!("graph", name),
            name,
            lane: Lane::new(graph.clone()),
            outcome: SetOnce::new(),
            ids_issued: 0.into(),
            state: Lock::default(),
        })
    }

    pub fn next_id(&self) -> NodeId {
        self.ids_issued.fetch_add(1, Relaxed)
    }

    pub fn add(
        &self,
        member: Arc<Member>,
        actor: BlockActor,
        mailbox: AddressReceiver<BlockActor>,
    ) {
        let mut state = self.state.lock();
        if state.phase == Phase::Finished || state.cancelled {
            let error = state.error.clone();
            let error = error
                .unwrap_or_else(|| Error::Invalid(vec![member.node.mistake(Problem::EndedGraph)]));
            member.cancel(&error);
            _ = member.node.outcome.set(Err(error));
            drop(state);
            return drop(actor);
        }
        state.unfinished += 1;
        state.members.insert(member.node.id, member.clone());
        self.lane.spawn(BlockContext::run(actor, mailbox));

        let repeated =
            (!state.names.insert(member.node.name.clone())).then_some(Problem::RepeatedName);
        for problem in member.problems.iter().cloned().chain(repeated) {
            state.note(member.node.mistake(problem));
        }
        if state.phase == Phase::Running {
            if let Some(error) = &state.error {
                member.halt(error, 0);
            }
            member.start();
        }
    }

    /// Runs a short job that ends with the graph, unless the graph is past running one.
    pub fn spawn_watcher(&self, job: impl Future<Output = ()> + Send + 'static) {
        let state = self.state.lock();
        if state.phase != Phase::Finished && !state.cancelled {
            self.lane.spawn(job);
        }
    }

    /// Registers a link, and gives whether it stands.
    pub fn link(&self, edge: &Arc<Edge>) -> bool {
        let mut state = self.state.lock();
        let verdict = state.admit(edge);
        match &verdict {
            Ok(()) => state.edges.push(edge.clone()),
            Err(problem) => {
                edge.disown();
                problem.iter().for_each(|problem| state.note(edge.source.mistake(problem.clone())));
            }
        }
        if state.phase == Phase::Running {
            state.find_loops();
        }
        verdict.is_ok()
    }

    pub fn forget_removed_links(&self) {
        let mut state = self.state.lock();
        state.edges.retain(|edge| !edge.was_removed());
        state.find_loops();
    }

    /// Keeps a mistake for `start` to name, or fails the graph if it is running.
    pub fn note(&self, mistake: Mistake) {
        self.state.lock().note(mistake);
    }

    pub fn start(&self, runtimes: Runtimes) -> Outcome {
        let mut state = self.state.lock();
        if state.phase != Phase::Building || state.cancelled {
            return Ok(());
        }
        let mistakes = state.mistakes_at_start();
        if !mistakes.is_empty() {
            return Err(Error::Invalid(mistakes));
        }
        self.lane.attach(runtimes);
        state.phase = Phase::Running;
        state.started = Some(self.lane.now());
        state.members.values().for_each(|member| member.start());
        state.find_loops();
        drop(state);
        self.lane.start();
        Ok(())
    }

    /// Whether waiting for an outcome would be waiting for a call of `start`.
    pub fn is_unstarted(&self) -> bool {
        let state = self.state.lock();
        state.phase == Phase::Building && !state.cancelled
    }

    /// A graph that was started empty runs on, for blocks to be added, until its end is awaited.
    pub fn finish_if_empty(&self) {
        let mut state = self.state.lock();
        if state.phase == Phase::Running {
            self.finish_if_done(&mut state);
        }
    }

    /// Settles a block's outcome, and with the last block the graph's.
    pub fn settle(&self, node: &Node) -> Outcome {
        let mut state = self.state.lock();
        if let Some(outcome) = node.outcome.get() {
            return outcome.clone();
        }
        let outcome = state.error.clone().map_or(Ok(()), Err);
        state.unfinished -= 1;
        self.finish_if_done(&mut state);
        _ = node.outcome.set(outcome.clone());
        outcome
    }

    fn finish_if_done(&self, state: &mut State) {
        if state.unfinished == 0 {
            state.phase = Phase::Finished;
            state.finished = Some(self.lane.now());
            _ = self.outcome.set(state.error.clone().map_or(Ok(()), Err));
            self.lane.close();
        }
    }

    pub fn roster(&self) -> Roster {
        let state = self.state.lock();
        let until = state.finished.unwrap_or_else(|| self.lane.now());
        Roster {
            members: state.members.values().cloned().collect(),
            edges: state.edges.iter().filter(|edge| !edge.was_removed()).cloned().collect(),
            started: state.started.is_some(),
            elapsed: state.started.map_or(Duration::ZERO, |started| until - started),
        }
    }

    /// How long nothing may move before the graph counts as stuck, if it is running.
    pub fn patience(&self) -> Option<Duration> {
        let state = self.state.lock();
        (state.phase == Phase::Running).then(|| state.patience.unwrap_or(DEFAULT_PATIENCE))
    }

    pub fn set_patience(&self, patience: Duration) {
        self.state.lock().patience = Some(patience);
    }
}

impl State {
    fn ordinary_edges(&self) -> impl Iterator<Item = &Arc<Edge>> {
        self.edges.iter().filter(|edge| !edge.feedback)
    }

    fn note(&mut self, mistake: Mistake) {
        match self.phase {
            Phase::Building => self.mistakes.push(mistake),
            Phase::Running => self.halt_all(Error::Invalid(vec![mistake])),
            Phase::Finished => {}
        }
    }

    /// Opens a link at its target. A link that could carry nothing is refused without a problem.
    fn admit(&self, edge: &Edge) -> Result<(), Option<Problem>> {
        let Some(target) = &edge.target else { return Ok(()) };
        if edge.feedback && self.error.is_some() {
            return Err(None);
        }
        if self.phase == Phase::Running
            && !edge.feedback
            && Neighbours::downstream(self.ordinary_edges())
                .reach(target.node.id)
                .contains(&edge.source.id)
        {
            return Err(Some(Problem::Cycle));
        }
        if target.inbox.open_link(edge.feedback) {
            return Ok(());
        }
        let has_more = !edge.source.outcome.initialized();
        Err(has_more.then(|| Problem::EndedTarget(target.node.name.clone())))
    }

    fn mistakes_at_start(&self) -> Vec<Mistake> {
        let open_edges = self.edges.iter().filter(|edge| !edge.was_removed());
        let linked: BTreeSet<_> = open_edges.map(|edge| (edge.source.id, edge.output)).collect();
        let cycles = Neighbours::downstream(self.ordinary_edges()).cycles();
        let mut mistakes = self.mistakes.clone();
        for (id, member) in &self.members {
            let unlinked = member
                .required_links
                .iter()
                .filter(|(output, _)| !linked.contains(&(*id, *output)));
            let problems = unlinked.map(|(_, problem)| problem.clone());
            let cycle = cycles.contains(id).then_some(Problem::Cycle);
            mistakes.extend(problems.chain(cycle).map(|problem| member.node.mistake(problem)));
        }
        mistakes
    }
}

impl Member {
    fn start(&self) {
        self.node.actor.do_send(actor::Start);
        self.inboxes.iter().for_each(|inbox| inbox.control(Control::Start));
    }
}
