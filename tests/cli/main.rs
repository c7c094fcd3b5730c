//! The binary, run as a user runs it.

mod aggregate;
mod support;
mod sync;
