//! The one trait that a kind of database implements.

use super::{Access, Column, Dialect, Encoded, NewColumn, Rows, Schema, TableName};
use crate::columns::Batch;
use anyhow::Result;

/// A place that has databases: a server, or a file system.
///
/// Mark errors with [`Transient`](super::Transient), [`RowRefused`](super::RowRefused) or
/// [`NameTaken`](super::NameTaken) as their context, where one applies.
pub trait Database: Send + Sync + 'static {
    /// A connection to one database.
    type Session: Send + 'static;

    /// Its limits, and where its SQL is its own.
    fn dialect(&self) -> &'static Dialect;

    /// A database's name for messages, with no secret in it.
    fn describe(&self, database: &str) -> String;

    /// Connects to a database, and does as `missing` says if there is none of that name.
    fn connect(&self, database: &str, missing: Missing) -> Result<Option<Self::Session>>;

    /// Databases whose names may fit `pattern`, which has [`PARTITION`](super::PARTITION) in it.
    fn databases_like(&self, pattern: &str) -> Result<Vec<String>>;

    /// Waits until no other process holds the lock `name` of a database, and takes it until the result
    /// is dropped. It calls `on_wait` first if it has to wait. Nothing depends on there being one.
    fn lock(&self, database: &str, name: &str, on_wait: &dyn Fn()) -> Result<Box<dyn Send + Sync>> {
        let _ = (database, name, on_wait);
        Ok(Box::new(()))
    }

    /// The column that stands for a type, in `table` or else in a new one.
    fn column_for(&self, column: &NewColumn, table: Option<&Schema>) -> Column;

    /// Makes rows ready for [`insert`](Self::insert). `columns` has the column of each array. It is
    /// called in parallel, so it should leave the session little to do.
    fn encode(&self, batch: &Batch, columns: &[&Column]) -> Encoded {
        let _ = columns;
        Encoded::packed(batch)
    }

    /// Runs statements that have no parameters.
    fn execute(&self, session: &mut Self::Session, sql: &str) -> Result<()>;

    /// Runs one statement with text for its parameters, which count from 1, and gives each row to
    /// `visit` as it comes. Its values must be text, whole numbers or NULL, which is given as empty.
    fn query(
        &self,
        session: &mut Self::Session,
        sql: &str,
        parameters: &[&str],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()>;

    /// Whether there is a table of this name, and what the session may do with it.
    fn access(&self, session: &mut Self::Session, table: &TableName) -> Result<Access>;

    /// A table's columns and keys, or `None` if there is no such table.
    fn schema(&self, session: &mut Self::Session, table: &TableName) -> Result<Option<Schema>>;

    /// Inserts rows in bulk, inside a transaction, and gives how many the table kept. One that a later
    /// row has overwritten counts as kept. With no rows it needs no transaction, and only checks that it could.
    fn insert(&self, session: &mut Self::Session, insert: Insert<'_>) -> Result<u64>;
}

/// What to do about a database that is not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    /// Give `None`, or fail if it could not be created either.
    Report,
    /// Create it.
    Create,
    /// Connect to somewhere else, where DDL can be tried in a transaction that will be taken back.
    Substitute,
}

/// Takes the rows of a query.
pub type RowVisitor<'a> = dyn FnMut(Vec<String>) -> Result<()> + 'a;

/// Rows to put into a table.
#[derive(Clone, Copy)]
pub struct Insert<'a> {
    /// The table.
    pub schema: &'a Schema,
    /// The column of each of a row's values. The others take their defaults, or in an upsert stay as they are.
    pub columns: &'a [&'a Column],
    /// For an upsert, the columns of the key. The last row with a key wins.
    pub key: &'a [String],
    /// The rows, which can be read more than once.
    pub rows: &'a Rows,
}

impl Insert<'_> {
    pub(super) fn may_drop_rows(&self) -> bool {
        self.schema.may_drop_rows(self.key)
    }

    pub(super) fn fills(&self, column: &Column) -> bool {
        self.columns.iter().any(|it| it.name == column.name)
    }

    /// Whether it is an upsert whose rows could only be updates. `ON CONFLICT` would refuse those too.
    pub(super) fn lacks_a_required_column(&self) -> bool {
        let mut required =
            self.schema.columns.iter().filter(|it| !it.is_nullable && !it.has_default);
        !self.key.is_empty() && !required.all(|column| self.fills(column))
    }
}
