//! The binary, run as a user runs it.

mod aggregate;
mod help;
#[macro_use]
mod load;
mod format_1;
mod support;
mod sync;
