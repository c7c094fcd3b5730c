//! The binary, run as a user runs it.

mod aggregate;
mod load;
mod support;
mod sync;
