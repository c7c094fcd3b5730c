use super::{checkpoint::Checkpointer, insert::insert};
use crate::db::{
    Insert, NOT_TEXT, NameTaken, RowRefused, RowVisitor, Transient,
    connection::{COMMIT, all_rows},
};
use anyhow::{Context, Result};
use rusqlite::{ErrorCode, OpenFlags, params_from_iter, types::ValueRef};
use std::{fs::File, path::Path, time::Duration};

/// How long each attempt waits for another writer.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// Large pages make fewer, larger writes. The log lets readers go on while a load runs.
const NEW_FILE: &str = "PRAGMA page_size = 32768; PRAGMA journal_mode = WAL;";

pub(in crate::db) struct Sqlite3 {
    /// It comes first, so that the connection is closed last and can remove the log.
    checkpointer: Checkpointer,
    pub connection: rusqlite::Connection,
}

pub(super) fn classify(error: rusqlite::Error) -> anyhow::Error {
    let code = error.sqlite_error_code();
    // Its source repeats it, in a code.
    let error = anyhow::anyhow!("{error}");
    match code {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => error.context(Transient),
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig) => {
            error.context(RowRefused)
        }
        _ if ["already exists", "duplicate column name"]
            .iter()
            .any(|words| error.to_string().contains(words)) =>
        {
            error.context(NameTaken)
        }
        _ => error,
    }
}

impl Sqlite3 {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with(path, OpenFlags::empty())
    }

    pub fn create(path: &Path) -> Result<Self> {
        let mut connection = Self::open_with(path, OpenFlags::SQLITE_OPEN_CREATE)?;
        if path.metadata()?.len() == 0 {
            connection.execute(NEW_FILE)?;
        }
        Ok(connection)
    }

    pub fn in_memory() -> Result<Self> {
        Ok(Self {
            checkpointer: Checkpointer::default(),
            connection: rusqlite::Connection::open_in_memory()?,
        })
    }

    fn open_with(path: &Path, flags: OpenFlags) -> Result<Self> {
        // An absolute path is never taken for a URI or for `:memory:`.
        let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = rusqlite::Connection::open_with_flags(std::path::absolute(path)?, flags)
            // SQLite does not say why, and the system does.
            .map_err(|error| {
                File::options()
                    .append(true)
                    .create(true)
                    .open(path)
                    .err()
                    .map_or(classify(error), Into::into)
            })?;
        // Records that lack different keys each have a statement.
        connection.set_prepared_statement_cache_capacity(64);
        connection.busy_timeout(LOCK_PATIENCE).map_err(classify)?;
        Ok(Self { checkpointer: Checkpointer::new(std::path::absolute(path)?), connection })
    }

    pub fn execute(&mut self, sql: &str) -> Result<()> {
        if sql != COMMIT {
            return self.connection.execute_batch(sql).map_err(classify);
        }
        self.checkpointer.wait();
        self.connection.execute_batch(sql).map_err(classify)?;
        Ok(self.checkpointer.after_commit(&self.connection))
    }

    pub fn for_each_row(
        &self,
        sql: &str,
        parameters: &[&str],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql).map_err(classify)?;
        let width = statement.column_count();
        let mut rows = statement.query(params_from_iter(parameters)).map_err(classify)?;
        while let Some(row) = rows.next().map_err(classify)? {
            let text_at = |column| match row.get_ref(column)? {
                ValueRef::Null => Ok(String::new()),
                ValueRef::Integer(number) => Ok(number.to_string()),
                _ => row.get(column).context(NOT_TEXT),
            };
            visit((0..width).map(text_at).collect::<Result<_>>()?)?;
        }
        Ok(())
    }

    pub fn query(&self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>> {
        all_rows(|visit| self.for_each_row(sql, parameters, visit))
    }

    pub fn insert(&mut self, rows: &Insert<'_>) -> Result<u64> {
        self.checkpointer.bytes += rows.rows.len() * rows.rows.longest();
        insert(&self.connection, rows)
    }
}
