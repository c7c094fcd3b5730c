//! A block's state machine: `Built` → `Working` → `Delivering` → `Concluded`.
//!
//! 1. The actor hires the workers, and closes the outboxes when the last has gone.
//! 2. It settles the outcome only when they are drained, and user code has stopped.
//! 3. It then tells the actors downstream, so completion travels from actor to actor.
//! 4. Whatever must hold before a handle's call returns is done first, and the actor told after.
//! 5. No closure of the user's runs in a handler, and an actor that is dropped has not succeeded.

mod context;

pub(crate) use context::BlockContext;

use super::{
    assembly::Member,
    graph::{Edge, Registry},
    inbox::Control,
};
use actix::{Actor, ActorContext, Handler, Message};
use std::{future::poll_fn, sync::Arc, task::Poll};

/// Starts the worker for a seat. That worker sends [`WorkerStopped`] as its last act.
pub(crate) type Recruiter = Box<dyn FnMut(usize) + Send>;

enum Phase {
    Built(Recruiter),
    Working { recruiter: Recruiter, hired: usize, working: usize },
    Delivering,
    Concluded,
}

pub(crate) struct BlockActor {
    block: Arc<Member>,
    graph: Arc<Registry>,
    phase: Phase,
}

impl Actor for BlockActor {
    type Context = BlockContext;
}

impl BlockActor {
    pub fn new(block: Arc<Member>, graph: Arc<Registry>, recruiter: Recruiter) -> Self {
        Self { block, graph, phase: Phase::Built(recruiter) }
    }

    fn log(&self, state: &'static str) {
        tracing::debug!(parent: &self.block.node.span, state, "block changed state");
    }

    fn hire(&mut self, count: usize) {
        // A request that crossed the last worker's end is for work that no longer exists.
        if let Phase::Working { recruiter, hired, working } = &mut self.phase {
            (*hired..*hired + count).for_each(recruiter);
            *hired += count;
            *working += count;
        }
    }

    fn spawn_courier(&self) {
        let block = self.block.clone();
        self.block.node.lane.spawn(async move {
            let mut listening = false;
            poll_fn(|cx| {
                if !std::mem::replace(&mut listening, true) {
                    block.node.signals.listen(cx.waker());
                }
                let busy =
                    block.outboxes.iter().filter(|outbox| outbox.poll_drained(cx).is_pending());
                if busy.count() == 0 { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
            block.node.actor.do_send(Drained);
        });
    }

    fn conclude(&mut self) {
        let block = &self.block;
        block.node.discard(std::mem::replace(&mut self.phase, Phase::Concluded));
        block.inboxes.iter().for_each(|inbox| inbox.clear());
        block.outboxes.iter().for_each(|outbox| outbox.clear());
        block.node.signals.forget_listeners();

        let outcome = self.graph.settle(&block.node);
        self.log(crate::Status::of(Some(&outcome)).as_str());
        for edge in block.outboxes.iter().flat_map(|outbox| outbox.conclude(outcome.clone())) {
            if let Some(target) = &edge.target {
                target.node.actor.do_send(LinkCompleted(edge.clone()));
            }
        }
    }
}

impl Drop for BlockActor {
    fn drop(&mut self) {
        if !matches!(self.phase, Phase::Concluded) {
            self.graph.cancel();
            self.conclude();
        }
    }
}

/// Declares a message, and what the actor does about it.
macro_rules! message {
    ($(#[$doc:meta])* $name:ident $(($field:ident: $type:ty))? => |$actor:ident, $context:pat_param| $body:block) => {
        $(#[$doc])*
        pub(crate) struct $name $((pub $type))?;

        impl Message for $name {
            type Result = ();
        }

        impl Handler<$name> for BlockActor {
            type Result = ();

            fn handle(&mut self, $name $(($field))?: $name, $context: &mut BlockContext) {
                let $actor = self;
                $body
            }
        }
    };
}

message!(Start => |actor, _| {
    if let Phase::Built(recruiter) = std::mem::replace(&mut actor.phase, Phase::Delivering) {
        actor.phase = Phase::Working { recruiter, hired: 0, working: 0 };
    }
    actor.log("running");
    actor.spawn_courier();
    actor.hire(1);
});

message!(
    /// The inbox has items for this many more workers.
    Hire(count: usize) => |actor, _| {
        actor.hire(count);
    }
);

message!(WorkerStopped => |actor, _| {
    let Phase::Working { working, .. } = &mut actor.phase else { return };
    *working -= 1;
    if *working == 0 {
        actor.block.node.discard(std::mem::replace(&mut actor.phase, Phase::Delivering));
        actor.block.outboxes.iter().for_each(|outbox| outbox.close());
        actor.log("delivering");
    }
});

message!(
    /// The courier has nothing left to deliver.
    Drained => |actor, context| {
        actor.conclude();
        context.stop();
    }
);

message!(
    /// A handle has closed the input to senders.
    Complete => |actor, _| {
        actor.log("closed");
        actor.graph.review_loops();
    }
);

message!(
    /// The block at the other end of an incoming link has concluded.
    LinkCompleted(edge: Arc<Edge>) => |actor, _| {
        edge.complete();
        actor.graph.review_loops();
    }
);

message!(
    /// An outgoing link has been cut, and the courier must find its items another.
    LinkRemoved => |actor, _| {
        actor.block.node.signals.wake_listeners();
        actor.graph.forget_removed_links();
    }
);

message!(
    /// The graph has failed or been cancelled. The name says what that means for this block.
    Stop(state: &'static str) => |actor, _| {
        actor.log(state);
        actor.block.node.signals.wake_listeners();
    }
);

message!(Pause(paused: bool) => |actor, _| {
    actor.log(if paused { "paused" } else { "running" });
    actor.block.node.signals.wake_listeners();
});

message!(Resize(parallelism: usize) => |actor, _| {
    let block = &actor.block;
    let limit = block.capacity.limit(parallelism);
    block.inboxes.iter().for_each(|inbox| inbox.control(Control::Resize { parallelism, limit }));
    block.outboxes[0].set_limit(block.capacity.output_limit(parallelism));
    tracing::debug!(parent: &block.node.span, parallelism, "block changed parallelism");
});

message!(
    /// This block of a loop has nothing in flight.
    Quiet => |actor, _| {
        actor.graph.review_loops();
    }
);
