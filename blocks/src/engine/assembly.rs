//! Putting a block together from inboxes, outboxes and workers.

use super::{
    actor::{self, BlockActor, Recruiter},
    inbox::{AnyInbox, Inbox, InboxOptions},
    load::Capacity,
    node::Node,
    outbox::{AnyOutbox, Outbox, OutboxOptions},
};
use crate::{Input, Nothing, Output, Problem, Scope};
use actix::dev::channel::AddressReceiver;
use std::{any::TypeId, sync::Arc};

/// What a block's report counts as its items.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Counting {
    Inputs,
    /// Each result stands for one item of every input.
    Tuples,
    /// A source has no inputs.
    Outputs,
}

/// A block as its graph knows it.
pub(crate) struct Member {
    pub node: Arc<Node>,
    pub kind: &'static str,
    pub counting: Counting,
    pub capacity: Capacity,
    pub resizable: bool,
    pub inboxes: Vec<Arc<dyn AnyInbox>>,
    /// The results, and then the dead letters if there are any.
    pub outboxes: Vec<Arc<dyn AnyOutbox>>,
    /// The outboxes that must be linked at the start, and the mistake if they are not.
    pub required_links: Vec<(usize, Problem)>,
    pub problems: Vec<Problem>,
}

pub(crate) struct Assembly {
    pub member: Member,
    scope: Scope,
    mailbox: AddressReceiver<BlockActor>,
}

impl Assembly {
    pub fn new(scope: &Scope, name: &str, kind: &'static str) -> Self {
        let graph = &scope.graph;
        let name = scope.qualify(name);
        let span = tracing::info_span!(parent: &graph.span, "block", name, kind);
        let (node, mailbox) = Node::new(graph.next_id(), name, span, graph.lane.clone());
        let member = Member {
            node,
            kind,
            counting: Counting::Inputs,
            capacity: Capacity::Default,
            resizable: false,
            inboxes: Vec::new(),
            outboxes: Vec::new(),
            required_links: Vec::new(),
            problems: Vec::new(),
        };
        Self { member, scope: scope.clone(), mailbox }
    }

    pub fn node(&self) -> Arc<Node> {
        self.member.node.clone()
    }

    pub fn require_positive(&mut self, option: &'static str, value: usize) {
        if value == 0 {
            self.member.problems.push(Problem::Zero(option));
        }
    }

    /// Notes the block's capacity, which must leave room for `needed` items of the named option.
    pub fn set_capacity(&mut self, capacity: Capacity, option: &'static str, needed: usize) {
        self.member.capacity = capacity;
        self.member.problems.extend(sizing_problem(capacity, option, needed));
    }

    pub fn input<T: Send + 'static>(&mut self, options: InboxOptions<T>) -> Input<T> {
        let inbox = Inbox::new(self.node(), options);
        self.member.inboxes.push(inbox.clone());
        Input::new(inbox)
    }

    /// Options for an outbox whose results take room in every inbox so far.
    pub fn outbox_options<T>(&self) -> OutboxOptions<T> {
        OutboxOptions::new(self.member.inboxes.clone())
    }

    pub fn outbox<T: Send + 'static>(&mut self, options: OutboxOptions<T>) -> Arc<Outbox<T>> {
        let index = self.member.outboxes.len();
        if TypeId::of::<T>() != TypeId::of::<Nothing>() {
            let problem =
                if index == 0 { Problem::UnlinkedOutput } else { Problem::UnlinkedDeadLetters };
            self.member.required_links.push((index, problem));
        }
        let outbox = Outbox::new(self.node(), options);
        self.member.outboxes.push(outbox.clone());
        outbox
    }

    /// Adds the block to its graph, and gives the output for its first outbox.
    pub fn finish<T>(self, results: Arc<Outbox<T>>, recruiter: Recruiter) -> Output<T> {
        let member = Arc::new(self.member);
        let graph = &self.scope.graph;
        graph.add(
            member.clone(),
            BlockActor::new(member.clone(), graph.clone(), recruiter),
            self.mailbox,
        );
        Output::new(results, self.scope, member)
    }

    /// As `finish`, for a block whose one worker runs none of the user's closures.
    pub fn finish_with_job<T>(
        self,
        results: Arc<Outbox<T>>,
        job: impl Future<Output = ()> + Send + 'static,
    ) -> Output<T> {
        let mut parts = Some((self.node(), job));
        self.finish(
            results,
            Box::new(move |_| {
                let Some((node, job)) = parts.take() else { return };
                node.lane.clone().spawn(async move {
                    job.await;
                    node.actor.do_send(actor::WorkerStopped);
                });
            }),
        )
    }
}

/// What is wrong with a capacity, if it has to hold `needed` items for the sake of `option`.
pub(crate) fn sizing_problem(
    capacity: Capacity,
    option: &'static str,
    needed: usize,
) -> Option<Problem> {
    match capacity {
        Capacity::Items(0) | Capacity::Size(0) => Some(Problem::Zero("capacity")),
        _ if needed == 0 => Some(Problem::Zero(option)),
        Capacity::Items(capacity) if capacity < needed => {
            Some(Problem::CapacityTooSmall { capacity, option, needed })
        }
        _ => None,
    }
}
