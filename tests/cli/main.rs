//! The binary, run as a user runs it.

mod aggregate;
#[path = "../files/formats.rs"]
mod formats;
mod help;
#[macro_use]
mod load;
mod format_1;
mod support;
mod sync;
