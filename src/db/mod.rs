//! Databases: what the jobs need of one, and SQLite, PostgreSQL and SQL Server as such.
//!
//! Each is one implementation of [`Database`], and nothing outside its own folder knows its
//! dialect. All calls block, so make them from a blocking thread of a tokio runtime.

mod address;
mod connection;
mod database;
mod dialect;
mod encoding;
mod pool;
mod postgres;
mod record_table;
mod rights;
mod rows;
mod schema;
mod spill;
#[cfg(feature = "sql-server")]
mod sql_server;
mod sqlite;
mod table;
mod table_name;
mod target;

pub(crate) use address::Address;
pub(crate) use connection::{Connection, Server};
pub(crate) use pool::{Pool, Transaction};
pub(crate) use record_table::{Among, CLAIM, Entry, RecordTable, Standing, is_reserved};
pub(crate) use rows::{Origin, RowsWriter, Shape};
pub(crate) use spill::SpillFile;
pub(crate) use table::Table;

pub use crate::columns::{
    Column, DecimalShape, Extras, Kind, Limit, NewColumn, NewType, Value, Zone,
};
pub use database::{Database, Insert, Missing, RowVisitor};
pub use dialect::Dialect;
pub use encoding::{Encoded, Values};
pub use rights::{Access, NotAllowed, Right};
pub use rows::{Row, Rows};
pub use schema::{ColumnGrant, OptionalIndex, Referrer, Schema, Sight};
pub use table::WouldCascade;
pub use table_name::TableName;
pub use target::{Target, TargetOptions};

use anyhow::{Result, anyhow};

/// What stands for a partition's name in a database's or a table's.
pub const PARTITION: &str = "{partition}";

const NOT_TEXT: &str = "a query's values must be text or whole numbers: use CAST";

/// Marks an error after which the same work may well succeed, such as a lost connection.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the database is unavailable for now")]
pub struct Transient;

/// Marks an error that some row's values caused, such as a broken constraint.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the database refused a row")]
pub struct RowRefused;

/// Marks an error that says that a table, a column or an index of this name is there already.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the name is taken")]
pub struct NameTaken;

/// Runs work that calls a database, from async code.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// For work that creates what it has found missing: if another process has won the race to do so,
/// the next attempt finds it there.
pub(crate) fn lost_race(error: anyhow::Error) -> anyhow::Error {
    // PostgreSQL tells of a very close race as a duplicate key in its catalogue.
    match error.is::<NameTaken>() || error.is::<RowRefused>() {
        true => anyhow!("{error:#}").context(Transient),
        false => error,
    }
}
