//! SQLite: each database is a file.

mod checkpoint;
mod connection;
mod encoding;
mod insert;
mod spellings;
mod types;

use self::connection::Sqlite3;
use super::{Column, Connection, Encoded, NewColumn, PARTITION, Server, TableName, Traits};
use crate::columns::Batch;
use anyhow::{Context, Result};
use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

pub(super) struct Sqlite;

impl Server for Sqlite {
    fn traits(&self) -> Traits {
        Traits {
            name: "SQLite",
            longest_name: usize::MAX,
            is_loosely_typed: true,
            has_one_writer: true,
            second_decimals: 9,
            parameter_prefix: "?",
            text_type: "text",
        }
    }

    fn describe(&self, database: &str) -> String {
        database.to_owned()
    }

    fn connect(&self, database: &str) -> Result<Option<Box<dyn Connection>>> {
        let open =
            || anyhow::Ok(Box::new(Sqlite3::open(Path::new(database))?) as Box<dyn Connection>);
        fs::exists(database)?.then(open).transpose()
    }

    fn create(&self, database: &str) -> Result<Box<dyn Connection>> {
        let path = std::path::absolute(database)?;
        path.parent().map_or(Ok(()), fs::create_dir_all).context("cannot create its folder")?;
        Ok(Box::new(Sqlite3::create(&path)?))
    }

    fn scratch(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(Sqlite3::in_memory()?))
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

    fn lock(
        &self,
        database: &str,
        table: &str,
        on_wait: &dyn Fn(),
    ) -> Result<Box<dyn Send + Sync>> {
        let path = std::path::absolute(database)?;
        let folder = path.parent().and_then(|folder| fs::canonicalize(folder).ok());
        let path: PathBuf = folder
            .zip(path.file_name())
            .map_or_else(|| path.clone(), |(folder, name)| folder.join(name));
        let name = format!(
            "millpond-{:016x}.lock",
            xxhash_rust::xxh3::xxh3_64(
                &[path.as_os_str().as_encoded_bytes(), table.to_lowercase().as_bytes()].join(&0)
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

    fn parse_table_name(&self, name: &str) -> TableName {
        TableName { schema: None, name: name.to_owned() }
    }

    fn column_for(&self, column: &NewColumn) -> Column {
        let declared = types::declare(column.of_type).to_owned();
        Column { is_key: column.is_key, ..types::column(column.name.clone(), declared) }
    }

    fn encode(&self, batch: &Batch, columns: &[&Column]) -> Encoded {
        encoding::encode(batch, columns)
    }
}
