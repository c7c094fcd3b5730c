//! Seeing a graph: its counts, what it is doing, and why it is not.

mod bottleneck;
mod mermaid;
mod report;
mod snapshot;
mod table;
mod waits;

pub use bottleneck::Bottleneck;
pub use report::{BlockReport, Report, Status};
pub use snapshot::{BlockSnapshot, LinkSnapshot, Snapshot};
pub use table::{Table, printable};
