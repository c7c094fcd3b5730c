//! SQLite: each database is a file.

mod catalog;
mod checkpoint;
mod connection;
mod encoding;
mod insert;
mod spellings;
mod types;

use self::{catalog::Details, connection::Sqlite3};
use super::{
    Access, Column, Database, Dialect, Encoded, Insert, Missing, NewColumn, PARTITION, RowVisitor,
    Schema, TableName,
};
use crate::columns::Batch;
use anyhow::{Context, Result};
use std::{
    fs::{self, File},
    path::PathBuf,
};

const DIALECT: Dialect = Dialect {
    name: "SQLite",
    longest_name: usize::MAX,
    most_columns: 2000,
    second_decimals: 9,
    is_loosely_typed: true,
    has_one_writer: true,
    has_on_conflict: true,
    has_explain: true,
    only_schema: Some("main"),
    parameter_prefix: "?",
    change_type: catalog::change_type,
    begin: "BEGIN IMMEDIATE",
    list_tables: "SELECT name FROM sqlite_schema WHERE type = 'table' AND ?1 = ''",
    ..Dialect::STANDARD
};

pub(super) struct Sqlite;

impl Database for Sqlite {
    type Session = Sqlite3;

    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn describe(&self, database: &str) -> String {
        database.to_owned()
    }

    fn connect(&self, database: &str, missing: Missing) -> Result<Option<Sqlite3>> {
        let path = std::path::absolute(database)?;
        match missing {
            Missing::Create => {
                path.parent()
                    .map_or(Ok(()), fs::create_dir_all)
                    .context("cannot create its folder")?;
                Sqlite3::create(&path).map(Some)
            }
            _ if fs::exists(&path)? => Sqlite3::open(&path).map(Some),
            Missing::Substitute => Sqlite3::in_memory().map(Some),
            Missing::Report => {
                let folder = path.ancestors().find(|it| it.exists()).unwrap_or(&path);
                tempfile::tempfile_in(folder)
                    .map(|_| None)
                    .with_context(|| format!("cannot create a file in {folder:?}"))
            }
        }
    }

    fn databases_like(&self, pattern: &str) -> Result<Vec<String>> {
        let (before, after) = pattern.split_once(PARTITION).unwrap_or((pattern, ""));
        let folder = &before[..before.rfind(std::path::is_separator).map_or(0, |slash| slash + 1)];
        let below = after.find(std::path::is_separator).map_or("", |slash| &after[slash..]);
        let entries = fs::read_dir(if folder.is_empty() { "." } else { folder })
            .into_iter()
            .flatten()
            .flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        Ok(names.map(|name| format!("{folder}{name}{}", below.replace(PARTITION, &name))).collect())
    }

    fn lock(&self, database: &str, name: &str, on_wait: &dyn Fn()) -> Result<Box<dyn Send + Sync>> {
        let path = std::path::absolute(database)?;
        let folder = path.parent().and_then(|folder| fs::canonicalize(folder).ok());
        let path: PathBuf = folder
            .zip(path.file_name())
            .map_or_else(|| path.clone(), |(folder, name)| folder.join(name));
        let name = format!(
            "millpond-{:016x}.lock",
            xxhash_rust::xxh3::xxh3_64(
                &[path.as_os_str().as_encoded_bytes(), name.to_lowercase().as_bytes()].join(&0)
            )
        );
        let path = std::env::temp_dir().join(name);
        // The lock only spares a second load from being refused, so there need not be one.
        let file = File::create_new(&path).or_else(|_| File::open(&path)).ok();
        if let Some(file) = file
            .as_ref()
            .filter(|file| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)))
        {
            on_wait();
            file.lock()?;
        }
        Ok(Box::new(file))
    }

    fn column_for(&self, column: &NewColumn, table: Option<&Schema>) -> Column {
        let is_strict = table.is_some_and(|table| Details::of(table).is_strict);
        let declared = types::declare(column.of_type, is_strict).to_owned();
        Column { is_key: column.is_key, ..types::column(column.name.clone(), declared) }
    }

    fn encode(&self, batch: &Batch, columns: &[&Column]) -> Encoded {
        encoding::encode(batch, columns)
    }

    fn execute(&self, session: &mut Sqlite3, sql: &str) -> Result<()> {
        session.execute(sql)
    }

    fn query(
        &self,
        session: &mut Sqlite3,
        sql: &str,
        parameters: &[&str],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()> {
        session.for_each_row(sql, parameters, visit)
    }

    fn access(&self, session: &mut Sqlite3, table: &TableName) -> Result<Access> {
        catalog::access(session, table)
    }

    fn schema(&self, session: &mut Sqlite3, table: &TableName) -> Result<Option<Schema>> {
        catalog::schema(session, table)
    }

    fn insert(&self, session: &mut Sqlite3, insert: Insert<'_>) -> Result<u64> {
        session.insert(&insert)
    }
}
