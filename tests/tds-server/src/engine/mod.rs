//! Databases, and the statements that sessions run in them.
//!
//! 1. A statement runs under its database's mutex. It works out all of its changes before it makes
//!    one, so one that is refused or blocked has changed nothing.
//! 2. A row that a transaction has added or removed is marked with its session until the transaction
//!    ends. Others see the row as it was, and wait if they would change it or repeat its key.
//! 3. A transaction that changes a table's definition has that table to itself until it ends.

mod bound;
mod bulk_load;
mod catalog;
mod conditions;
mod database;
mod define;
mod expressions;
mod functions;
mod modify;
mod operators;
mod permissions;
mod references;
mod select;
mod session;
mod statements;
mod table;

pub use database::Database;
pub use session::Session;

pub type SessionId = u32;
