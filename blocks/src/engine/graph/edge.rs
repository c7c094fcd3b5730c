//! One link, as its graph and its target see it.

use crate::engine::{
    actor,
    inbox::{AnyInbox, Control},
    node::Node,
};
use std::sync::{
    Arc, Once,
    atomic::{AtomicBool, Ordering::SeqCst},
};

pub(crate) struct EdgeTarget {
    pub node: Arc<Node>,
    pub inbox: Arc<dyn AnyInbox>,
}

pub(crate) struct Edge {
    pub source: Arc<Node>,
    /// The index of the source's outbox.
    pub output: usize,
    /// `None` for a reader.
    pub target: Option<EdgeTarget>,
    pub feedback: bool,
    pub filtered: bool,
    ended: AtomicBool,
    removed: AtomicBool,
    target_told: Once,
}

impl Edge {
    pub fn new(source: Arc<Node>, output: usize, target: Option<EdgeTarget>) -> Self {
        Self {
            source,
            output,
            target,
            feedback: false,
            filtered: false,
            ended: false.into(),
            removed: false.into(),
            target_told: Once::new(),
        }
    }

    /// Read under the target's lock, which `complete` takes before it returns.
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.ended.load(SeqCst)
    }

    #[inline]
    pub fn was_removed(&self) -> bool {
        self.removed.load(SeqCst)
    }

    /// Nothing more will cross, and the target counts the link as completed.
    pub fn complete(&self) {
        self.ended.store(true, SeqCst);
        self.target_told.call_once(|| {
            if let Some(target) = &self.target {
                target.inbox.control(Control::LinkEnded { feedback: self.feedback });
            }
        });
    }

    /// Completes the link, and has its source send the rest elsewhere.
    pub fn remove(&self) {
        let is_news = !self.removed.swap(true, SeqCst);
        self.complete();
        if is_news {
            self.source.actor.do_send(actor::LinkRemoved);
        }
    }

    /// Ends a link that its target never counted.
    pub fn disown(&self) {
        self.target_told.call_once(|| ());
        self.removed.store(true, SeqCst);
        self.ended.store(true, SeqCst);
    }
}
