//! Graphs, and the handles by which blocks are linked, fed and read.

mod graph;
mod handle;
mod input;
mod link;
mod output;
mod receiver;
mod sink;

pub use graph::{Block, Graph, Scope};
pub use handle::{Handle, Junction, Nothing};
pub use input::{Input, Target};
pub use link::{Link, LinkOptions};
pub use output::Output;
pub use receiver::{Receiver, TryRecv};
pub use sink::InputSink;
