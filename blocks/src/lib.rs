//! An actor-based dataflow engine, modelled on .NET's TPL Dataflow.
//!
//! A [`Graph`] holds blocks that are linked output to input. Each block is an actor with its own
//! capacity and parallelism. Order is kept, completion follows the links, and a failure reaches
//! everyone.
//!
//! ```
//! use millpond_blocks::{Action, Batch, Buffer, Graph, Transform};
//!
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! let graph = Graph::new("squares");
//! let numbers = graph.add("numbers", Buffer::new());
//! numbers
//!     .then("square", Transform::new(|n: u64| Ok(n * n)).parallelism(2))
//!     .then("batch", Batch::new(100))
//!     .then("print", Action::new(|squares: Vec<u64>| Ok(println!("{squares:?}"))));
//!
//! graph.start()?;
//! numbers.send_all(1..=1000).await?;
//! numbers.complete();
//! println!("{}", graph.completion().await?);
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | run a stream through one block | [`Through`] |
//! | run code on each item | [`Transform`], [`TransformMany`], [`Action`], and the options of [`Stage`] |
//! | keep state | [`Transform::with_state`], [`Transform::with_keyed_state`], [`Fold`] |
//! | answer callers | [`Handle::ask`], [`Enveloped`], [`Graph::shutdown`] |
//! | ride out failures | [`Retry`], [`CircuitBreaker`], [`Restart`] |
//! | bring items in | [`Handle::send`], [`Source`] |
//! | take items out | [`Output::receiver`], [`Discard`] |
//! | queue and group | [`Buffer`], [`Batch`], [`Join`], [`BatchedJoin`], [`PriorityMerge`], [`Debounce`] |
//! | copy | [`Broadcast`], [`Latest`], [`WriteOnce`] |
//! | write a block | [`Worker`], [`Composite`] |
//! | see what happens | [`Graph::report`], [`Graph::snapshot`] |
//! | unit-test a block | the `testkit` module, behind the feature of that name |

#![forbid(unsafe_code)]

// Each floor uses only those below it.
#[cfg(feature = "testkit")]
pub mod testkit;

mod interop;

mod kinds;

mod envelope;

mod wiring;

mod observe;

mod graph;

mod block;

mod exec;

mod queue;

mod error;
mod lock;

pub use block::{BlockReport, Emitter, Ending, Held, Status, Stopped, Worker};
pub use block::{CircuitBreaker, CircuitOpen, ConcurrencyLimit, DeadLetter, Permit, RateLimit};
pub use block::{Restart, Retry, RetryAfter, TimedOut};
pub use envelope::*;
pub use error::{Error, Mistake, Panic, Problem, Refusal, SendError};
pub use graph::LinkSnapshot;
pub use interop::*;
pub use kinds::*;
pub use observe::*;
pub use queue::Flush;
pub use wiring::*;
