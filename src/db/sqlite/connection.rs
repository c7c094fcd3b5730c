use super::{checkpoint::Checkpointer, insert::insert, types};
use crate::db::{
    Column, Connection, Insert, NOT_TEXT, NameTaken, OptionalIndex, Referrer, RowRefused,
    RowVisitor, Schema, TableName, Transient, keys_from, quote,
};
use anyhow::{Context, Result};
use rusqlite::{ErrorCode, OpenFlags, params_from_iter, types::ValueRef};
use std::{fs::File, path::Path, time::Duration};

/// How long each attempt waits for another writer.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// Large pages make fewer, larger writes. The log lets readers go on while a load runs.
const NEW_FILE: &str = "PRAGMA page_size = 32768; PRAGMA journal_mode = WAL;";

const FIND_TABLE: &str =
    "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name = $1 COLLATE NOCASE";

pub(super) struct Sqlite3 {
    /// It comes first, so that the connection is closed last and can remove the log.
    checkpointer: Checkpointer,
    connection: rusqlite::Connection,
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
}

impl Connection for Sqlite3 {
    fn execute(&mut self, sql: &str) -> Result<()> {
        self.connection.execute_batch(sql).map_err(classify)
    }

    fn for_each_row(
        &mut self,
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

    fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE")
    }

    fn commit(&mut self) -> Result<()> {
        self.checkpointer.wait();
        self.execute("COMMIT").map(|()| self.checkpointer.after_commit(&self.connection))
    }

    fn schema(&mut self, table: &TableName) -> Result<Option<Schema>> {
        let Some(name) =
            self.query(FIND_TABLE, &[&table.name])?.pop().and_then(|mut row| row.pop())
        else {
            return Ok(None);
        };
        let rows = self.query(
            r#"SELECT name, type, "notnull", dflt_value IS NOT NULL, pk
               FROM pragma_table_xinfo($1) WHERE hidden = 0 ORDER BY cid"#,
            &[&name],
        )?;
        let primary_key: Vec<_> =
            rows.iter().filter(|row| row[4] != "0").map(|row| row[0].clone()).collect();
        let column = |row: &Vec<String>| {
            let is_row_id =
                primary_key == [row[0].clone()] && row[1].eq_ignore_ascii_case("INTEGER");
            Column {
                is_nullable: row[2] == "0",
                has_default: row[3] == "1" || is_row_id,
                ignores_case: self
                    .connection
                    .column_metadata(None, name.as_str(), row[0].as_str())
                    .is_ok_and(|(_, collation, ..)| {
                        collation
                            .is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"NOCASE"))
                    }),
                ..types::column(row[0].clone(), row[1].clone())
            }
        };
        let columns = rows.iter().map(column).collect();

        let keys = self.query(
            r#"SELECT list.name, coalesce(info.name, '') FROM pragma_index_list($1) list, pragma_index_info(list.name) info
               WHERE list."unique" AND NOT list.partial ORDER BY list.name, info.seqno"#,
            &[&name],
        )?;
        let keys = keys_from(&keys).into_iter();
        let unique_keys =
            keys.chain([primary_key]).filter(|key: &Vec<_>| !key.is_empty()).collect();
        // A foreign key that names no columns refers to the primary key.
        let referrers = self.query(
            r#"SELECT child.name || ' ' || list.id, '', child.name, list.on_delete NOT IN ('NO ACTION', 'RESTRICT'), list."from",
                      coalesce(list."to", (SELECT name FROM pragma_table_info($1) WHERE pk = list.seq + 1))
               FROM sqlite_schema child, pragma_foreign_key_list(child.name) list
               WHERE child.type = 'table' AND child.sql LIKE '%references%' AND list."table" = $1 COLLATE NOCASE ORDER BY 1"#,
            &[&name],
        )?;
        Ok(Some(Schema::new(
            TableName { schema: None, name },
            columns,
            unique_keys,
            Referrer::all_from(&referrers),
        )))
    }

    fn has_table(&mut self, table: &TableName) -> Result<bool> {
        Ok(!self.query(FIND_TABLE, &[&table.name])?.is_empty())
    }

    fn tables_beside(&mut self, _: &TableName) -> Result<Vec<String>> {
        Ok(self.query("SELECT name FROM sqlite_schema WHERE type = 'table'", &[])?.concat())
    }

    fn optional_indexes(&mut self, table: &TableName) -> Result<Vec<OptionalIndex>> {
        let sql = r#"SELECT name, sql FROM pragma_index_list($1) JOIN sqlite_schema USING (name) WHERE NOT "unique""#;
        let index = |row: Vec<String>| OptionalIndex {
            set_aside: format!("DROP INDEX {}", quote(&row[0])),
            restore: row[1].replacen("CREATE INDEX", "CREATE INDEX IF NOT EXISTS", 1),
            name: row[0].clone(),
        };
        Ok(self.query(sql, &[&table.name])?.into_iter().map(index).collect())
    }

    fn has_index_on(&mut self, table: &TableName, column: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM pragma_index_list($1) list, pragma_index_info(list.name) info
                   WHERE NOT list.partial AND info.seqno = 0 AND info.name = $2
                   UNION SELECT 1 FROM pragma_table_info($1) WHERE pk = 1 AND name = $2";
        Ok(!self.query(sql, &[&table.name, column])?.is_empty())
    }

    fn check_deferred(&mut self, table: &TableName) -> Result<()> {
        let sql = "SELECT parent FROM sqlite_schema, pragma_foreign_key_check(name)
                   WHERE name = $1 AND sql LIKE '%deferred%' LIMIT 1";
        let Some(parent) = self.query(sql, &[&table.name])?.concat().pop() else { return Ok(()) };
        Err(anyhow::anyhow!("a foreign key finds no row of {parent:?}").context(RowRefused))
    }

    fn insert(&mut self, rows: Insert<'_>) -> Result<()> {
        self.checkpointer.bytes += rows.rows.len() * rows.rows.longest();
        insert(&self.connection, &rows)
    }
}
