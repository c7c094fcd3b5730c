//! x
pub use millpond_blocks::*;
