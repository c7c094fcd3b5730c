//! A block's identity, and the signals that its workers read without a lock.

use super::{actor::BlockActor, graph::Registry, runtime::Lane};
use crate::engine::lock::Lock;
use crate::{Error, Mistake, Problem};
use actix::{
    Addr,
    dev::channel::{AddressReceiver, channel},
};
use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    task::Waker,
};
use tokio::sync::SetOnce;

/// A block's index in its graph.
pub(crate) type NodeId = usize;

/// How a block or a graph ended.
pub(crate) type Outcome = Result<(), Error>;

/// An item's place in the order in which its block accepted them, from 0.
pub(crate) type Position = u64;

pub(crate) struct Node {
    pub id: NodeId,
    pub name: String,
    pub graph: Weak<Registry>,
    pub lane: Arc<Lane>,
    pub actor: Addr<BlockActor>,
    pub span: tracing::Span,
    pub signals: Signals,
    pub counters: Counters,
    pub outcome: SetOnce<Outcome>,
}

impl Node {
    /// A node of the lane's graph, and the mailbox for its actor.
    pub fn new(
        id: NodeId,
        name: String,
        span: tracing::Span,
        lane: Arc<Lane>,
    ) -> (Arc<Self>, AddressReceiver<BlockActor>) {
        let (address, mailbox) = channel(0);
        let node = Self {
            id,
            name,
            graph: lane.graph.clone(),
            lane,
            actor: Addr::new(address),
            span,
            signals: Signals::default(),
            counters: Counters::default(),
            outcome: SetOnce::new(),
        };
        (Arc::new(node), mailbox)
    }

    /// Fails the graph. This block still finishes the items before `position`.
    pub fn fail(&self, position: Position, cause: anyhow::Error) {
        if let Some(graph) = self.graph.upgrade() {
            let error = Error::Failed { block: self.name.clone(), cause: Arc::new(cause) };
            graph.fail(self.id, position, error);
        }
    }

    pub fn mistake(&self, problem: Problem) -> Mistake {
        Mistake { block: self.name.clone(), problem }
    }

    /// Drops users' values, whose destructors may panic like any other user code.
    pub fn discard<T>(&self, values: T) {
        if let Err(panic) = crate::Panic::catch(|| drop(values)) {
            self.fail(0, panic);
        }
    }
}

/// Inputs that left a block other than by being handled.
#[derive(Default)]
pub(crate) struct Counters {
    pub failed: AtomicU64,
    pub dropped: AtomicU64,
    pub retries: AtomicU64,
}

pub(crate) struct Signals {
    graph_stopped: AtomicBool,
    cancelled: AtomicBool,
    paused: AtomicBool,
    stop_at: AtomicU64,
    listeners: Lock<Vec<Waker>>,
}

impl Default for Signals {
    fn default() -> Self {
        Self {
            graph_stopped: false.into(),
            cancelled: false.into(),
            paused: false.into(),
            stop_at: Position::MAX.into(),
            listeners: Lock::default(),
        }
    }
}

impl Signals {
    /// Whether the graph has failed or been cancelled.
    #[inline]
    pub fn graph_stopped(&self) -> bool {
        self.graph_stopped.load(SeqCst)
    }

    #[inline]
    pub fn cancelled(&self) -> bool {
        self.cancelled.load(SeqCst)
    }

    #[inline]
    pub fn paused(&self) -> bool {
        self.paused.load(SeqCst)
    }

    /// Whether work on the input at `position` should end.
    #[inline]
    pub fn cut_off(&self, position: Position) -> bool {
        position >= self.stop_at.load(SeqCst)
    }

    pub fn stop(&self, position: Position, cancelled: bool) {
        self.graph_stopped.store(true, SeqCst);
        self.cancelled.fetch_or(cancelled, SeqCst);
        self.stop_at.fetch_min(position, SeqCst);
        if position != Position::MAX {
            self.paused.store(false, SeqCst);
        }
    }

    pub fn set_paused(&self, paused: bool) {
        self.paused.store(paused, SeqCst);
    }

    /// Has a task woken whenever a signal changes. It must read the signals after this call.
    pub fn listen(&self, waker: &Waker) {
        self.listeners.lock().push(waker.clone());
    }

    pub fn wake_listeners(&self) {
        let listeners = self.listeners.lock().clone();
        listeners.into_iter().for_each(Waker::wake);
    }

    pub fn forget_listeners(&self) {
        let _listeners = std::mem::take(&mut *self.listeners.lock());
    }
}
