//! What every block is made of. Capacity, order, completion, failure and counting live here, once.
//!
//! An item waits in an [`inbox`], is taken by a worker, and its result waits in an [`outbox`] until
//! a link has room for it. The block's [`actor`] hires the workers and settles the outcome.
//!
//! Locks are taken in one order: outbox, graph, inbox, lane. At most one of each kind is held.

pub(crate) mod actor;
pub(crate) mod assembly;
pub(crate) mod graph;
pub(crate) mod inbox;
pub(crate) mod load;
pub(crate) mod lock;
pub(crate) mod node;
pub(crate) mod outbox;
pub(crate) mod run;
pub(crate) mod runtime;
