//! Unit tests for blocks and graphs, in virtual time. Needs the `testkit` feature.
//!
//! ```
//! use millpond_blocks::{Batch, testkit::Probe};
//! use std::time::Duration;
//!
//! let mut batch = Probe::start(Batch::new(3).max_wait(Duration::from_secs(60)));
//! batch.send_all([1, 2]);
//! batch.assert_holds_back();
//! batch.advance(Duration::from_secs(60));
//! assert_eq!(batch.recv(), [1, 2]);
//! ```
//!
//! Tests are plain `#[test]` functions. A [`Probe`] runs one block, and a [`Rig`] a whole graph.
//! Each has a runtime of its own, which runs only inside its methods, and whose clock moves only
//! when nothing else can. A [`Gate`] holds calls, sync or async, until the test lets them go.
//!
//! A wait that would never end panics at once, and says what each block is waiting for. Real I/O
//! in an async call looks like such a wait, so give the block a fake to talk to.

mod gate;
mod probe;
mod rig;

pub use gate::Gate;
pub use probe::Probe;
pub use rig::Rig;
