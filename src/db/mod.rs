//! Databases: what the loader needs of one, and SQLite, PostgreSQL and SQL Server as such.
//!
//! A database is a [`Server`] and its [`Connection`]s. Nothing outside its own folder knows its
//! dialect. All calls block, so make them from a blocking thread of a tokio runtime.

mod address;
mod encoding;
mod pool;
mod postgres;
mod record_table;
mod rows;
mod schema;
mod spill;
#[cfg(feature = "sql-server")]
mod sql_server;
mod sqlite;
mod table;
mod target;

pub(crate) use address::Address;
pub(crate) use pool::{Pool, Transaction};
pub(crate) use record_table::{Among, Entry, RecordTable, is_reserved};
pub(crate) use rows::{Origin, RowsWriter, Shape};
pub(crate) use spill::SpillFile;
pub(crate) use table::Table;

pub use crate::columns::{Column, DecimalShape, Kind, Limit, NewColumn, NewType, Value, Zone};
pub use encoding::{Encoded, Values};
pub use rows::{Row, Rows};
pub use schema::{Referrer, Schema, TableName};
pub use table::WouldCascade;
pub use target::{Target, TargetOptions};

use crate::{columns::Batch, read::name_key};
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

/// How a kind of database differs, where the loader has to know.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// Its name, for people.
    pub name: &'static str,
    /// The most bytes in the name of a table or a column.
    pub longest_name: usize,
    /// Whether it compares text with a value of any type, with no cast.
    pub is_loosely_typed: bool,
    /// Whether one database takes only one writer at a time.
    pub has_one_writer: bool,
    /// The most decimals of a second that it keeps.
    pub second_decimals: u8,
    /// What comes before a parameter's number in SQL.
    pub parameter_prefix: &'static str,
    /// The type to cast a value to, for its text.
    pub text_type: &'static str,
}

impl Traits {
    /// A name that the database has room for. A long one ends in a hash, so that it stays distinct.
    pub(crate) fn shortened(&self, name: &str) -> String {
        if name.len() <= self.longest_name {
            return name.to_owned();
        }
        let hash = xxhash_rust::xxh3::xxh3_64(name_key(name).as_bytes()) as u32;
        format!("{}_{hash:08x}", &name[..name.floor_char_boundary(self.longest_name - 9)])
    }
}

/// A place that has databases: a server, or a file system.
pub trait Server: Send + Sync {
    /// How it differs from others.
    fn traits(&self) -> Traits;

    /// What the user should know of how it was named, such as settings that are ignored.
    fn warnings(&self) -> &[String] {
        &[]
    }

    /// A database's name for messages, with no secret in it.
    fn describe(&self, database: &str) -> String;

    /// Connects to a database, or gives `None` if there is none of that name.
    fn connect(&self, database: &str) -> Result<Option<Box<dyn Connection>>>;

    /// Fails if missing databases are not to be created.
    fn check_may_create(&self) -> Result<()> {
        Ok(())
    }

    /// Creates a database unless it is there, and connects to it.
    fn create(&self, database: &str) -> Result<Box<dyn Connection>>;

    /// Connects to somewhere to try out DDL in a transaction that will be taken back.
    fn scratch(&self) -> Result<Box<dyn Connection>>;

    /// Databases whose names may fit `pattern`, which has [`PARTITION`] in it.
    fn databases_like(&self, pattern: &str) -> Result<Vec<String>>;

    /// Waits until no other process holds the lock for `table` of `database`, and takes it until
    /// the result is dropped. It calls `on_wait` first if it has to wait.
    fn lock(&self, database: &str, table: &str, on_wait: &dyn Fn())
    -> Result<Box<dyn Send + Sync>>;

    /// Reads a table's name as a user wrote it.
    fn parse_table_name(&self, name: &str) -> TableName;

    /// The column that stands for a type in a new table.
    fn column_for(&self, column: &NewColumn) -> Column;

    /// Makes rows ready for [`Connection::insert`]. `columns` has the column of each array. It is
    /// called in parallel, so it should leave the connection little to do.
    fn encode(&self, batch: &Batch, columns: &[&Column]) -> Encoded {
        let _ = columns;
        Encoded::packed(batch)
    }

    /// What follows an `INSERT` to have it overwrite `others` in a row that has the same `key`, if
    /// anything can.
    fn overwrite(&self, key: &[&str], others: &[&str]) -> Option<String> {
        Some(overwriting(key, others))
    }

    /// A name as SQL, whatever characters it has.
    fn quote(&self, name: &str) -> String {
        quote(name)
    }

    /// A table's name as SQL.
    fn quote_table(&self, table: &TableName) -> String {
        table.quoted_by(|name| self.quote(name))
    }

    /// The statement that creates a table, with a unique `key` unless that is empty.
    fn create_table(&self, table: &TableName, columns: &[Column], key: &[String]) -> String {
        let define = |column: &Column| {
            let not_null = if column.is_nullable { "" } else { " NOT NULL" };
            format!("{} {}{not_null}", self.quote(&column.name), column.declared)
        };
        let key_names: Vec<_> = key.iter().map(|name| self.quote(name)).collect();
        let unique = (!key.is_empty()).then(|| format!("UNIQUE ({})", key_names.join(", ")));
        let lines: Vec<_> = columns.iter().map(define).chain(unique).collect();
        format!("CREATE TABLE {} (\n    {}\n)", self.quote_table(table), lines.join(",\n    "))
    }
}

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
    fn fills(&self, column: &Column) -> bool {
        self.columns.iter().any(|it| it.name == column.name)
    }

    /// Whether it is an upsert whose rows could only be updates. `ON CONFLICT` would refuse those too.
    fn lacks_a_required_column(&self) -> bool {
        let mut required =
            self.schema.columns.iter().filter(|it| !it.is_nullable && !it.has_default);
        !self.key.is_empty() && !required.all(|column| self.fills(column))
    }
}

/// An index that enforces nothing, and so can be set aside during a load.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct OptionalIndex {
    /// Its name.
    pub name: String,
    /// The statement that sets it aside.
    pub set_aside: String,
    /// The statement that brings it back. It does nothing if the index is there.
    pub restore: String,
}

/// Takes the rows of a query.
pub type RowVisitor<'a> = dyn FnMut(Vec<String>) -> Result<()> + 'a;

/// A connection to one database.
pub trait Connection: Send {
    /// Runs statements that have no parameters.
    fn execute(&mut self, sql: &str) -> Result<()>;

    /// Runs one statement with text for its parameters, which count from 1, and gives each row to
    /// `visit` as it comes. Its values must be text, whole numbers or NULL, which is given as empty.
    fn for_each_row(
        &mut self,
        sql: &str,
        parameters: &[&str],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()>;

    /// The same, for a few rows.
    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        self.for_each_row(sql, parameters, &mut |row| Ok(rows.push(row)))?;
        Ok(rows)
    }

    /// Begins a transaction that will write. [`commit`](Self::commit) or [`roll_back`](Self::roll_back) ends it.
    fn begin(&mut self) -> Result<()>;

    /// Commits the transaction.
    fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT")
    }

    /// Ends the transaction, and takes back what it did.
    fn roll_back(&mut self) -> Result<()> {
        self.execute("ROLLBACK")
    }

    /// Marks a point in the transaction that a refused row does not take it back beyond.
    fn set_savepoint(&mut self) -> Result<()> {
        self.execute("SAVEPOINT millpond")
    }

    /// Keeps what was done since the savepoint.
    fn release_savepoint(&mut self) -> Result<()> {
        self.execute("RELEASE SAVEPOINT millpond")
    }

    /// Takes back what was done since the savepoint. It fails if the whole transaction has gone.
    fn return_to_savepoint(&mut self) -> Result<()> {
        self.execute("ROLLBACK TO SAVEPOINT millpond; RELEASE SAVEPOINT millpond")
    }

    /// Checks now what a table's constraints would leave until the commit.
    fn check_deferred(&mut self, table: &TableName) -> Result<()> {
        let _ = table;
        Ok(())
    }

    /// Whether there is a table of this name.
    fn has_table(&mut self, table: &TableName) -> Result<bool> {
        Ok(self.schema(table)?.is_some())
    }

    /// A table's true name and its columns, or `None` if there is no such table.
    fn schema(&mut self, table: &TableName) -> Result<Option<Schema>>;

    /// The names of the tables in the same schema as `table`.
    fn tables_beside(&mut self, table: &TableName) -> Result<Vec<String>>;

    /// A table's indexes that enforce nothing.
    fn optional_indexes(&mut self, table: &TableName) -> Result<Vec<OptionalIndex>>;

    /// Whether some index of a table begins with this column.
    fn has_index_on(&mut self, table: &TableName, column: &str) -> Result<bool>;

    /// Runs, inside a transaction, a `DELETE` whose condition an index can answer.
    fn delete_by_index(&mut self, sql: &str, parameters: &[&str]) -> Result<()> {
        self.query(sql, parameters).map(drop)
    }

    /// Inserts rows in bulk, inside a transaction.
    fn insert(&mut self, insert: Insert<'_>) -> Result<()>;
}

impl dyn Connection + '_ {
    /// Commits what `work` does, or if it fails, none of it.
    pub(crate) fn in_transaction<T>(
        &mut self,
        work: impl FnOnce(&mut dyn Connection) -> Result<T>,
    ) -> Result<T> {
        self.begin()?;
        let result = work(self).and_then(|value| self.commit().map(|()| value));
        result.inspect_err(|_| _ = self.roll_back())
    }
}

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

/// A name in standard SQL's quotes.
fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn quote_table(table: &TableName) -> String {
    table.quoted_by(quote)
}

/// The columns of each key, from rows of a key's id and one of its columns.
fn keys_from(rows: &[Vec<String>]) -> Vec<Vec<String>> {
    let keys = rows.chunk_by(|a, b| a[0] == b[0]);
    keys.map(|key| key.iter().map(|row| row[1].clone()).collect()).collect()
}

fn quote_list(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    names.into_iter().map(|name| quote(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// The clause that makes an `INSERT` an upsert, in SQLite and PostgreSQL alike.
fn on_conflict(insert: &Insert<'_>) -> String {
    let names = insert.columns.iter().map(|column| &column.name);
    let others = Vec::from_iter(names.filter(|name| !insert.key.contains(name)));
    if insert.key.is_empty() { String::new() } else { overwriting(insert.key, &others) }
}

fn overwriting(key: &[impl AsRef<str>], others: &[impl AsRef<str>]) -> String {
    let updates = others.iter().map(|name| format!("{0} = excluded.{0}", quote(name.as_ref())));
    match (quote_list(key), Vec::from_iter(updates).join(", ")) {
        (key, updates) if updates.is_empty() => format!(" ON CONFLICT ({key}) DO NOTHING"),
        (key, updates) => format!(" ON CONFLICT ({key}) DO UPDATE SET {updates}"),
    }
}
