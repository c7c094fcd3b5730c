//! Where a table is, or a family of partitions.

use super::{Connection, Dialect, PARTITION, Pool, TableName, is_reserved};
use crate::Remedy;
use anyhow::{Result, ensure};

/// A database and a table, either of which may have [`PARTITION`] in its name.
pub(crate) struct Address {
    pub database: String,
    pub table: TableName,
}

impl Address {
    /// Of the readings of a table's name, takes the first that names something, or else the first.
    pub fn find(pool: &Pool, database: &str, readings: Vec<TableName>) -> Result<Self> {
        let mut all = Vec::from_iter(
            readings.into_iter().map(|table| Self { database: database.to_owned(), table }),
        );
        all[0].of("0").checked(pool.server.dialect())?;
        for index in 0..all.len() {
            if all.len() == 1 || all[index].is_there(pool)? {
                return Ok(all.swap_remove(index));
            }
        }
        Ok(all.swap_remove(0))
    }

    fn is_there(&self, pool: &Pool) -> Result<bool> {
        let exists = |Self { database, table }: &Self| {
            let access = Pool::retrying(|| pool.with_existing(database, |it| it.access(table)))?;
            Ok(access.is_some_and(|access| access.exists))
        };
        match self.is_partitioned() {
            true => {
                Ok(self.partitions(pool)?.iter().any(|it| exists(&self.of(it)).unwrap_or(false)))
            }
            false => exists(self),
        }
    }

    /// Fails unless a table can have its name.
    pub fn checked(self, dialect: &Dialect) -> Result<Self> {
        let (name, longest) = (&self.table.name, dialect.longest_name);
        ensure!(
            !name.is_empty() && !is_reserved(name),
            Remedy::Table.helps(format!("a table cannot be called {name:?}"))
        );
        ensure!(
            name.len() <= longest,
            Remedy::Table.helps(format!("the table name {name:?} is longer than {longest} bytes"))
        );
        Ok(self)
    }

    pub fn is_partitioned(&self) -> bool {
        self.database.contains(PARTITION) || self.table.to_string().contains(PARTITION)
    }

    /// That of one partition.
    pub fn of(&self, partition: &str) -> Self {
        let (fill, table) = (|name: &String| name.replace(PARTITION, partition), &self.table);
        let table = TableName { schema: table.schema.as_ref().map(fill), name: fill(&table.name) };
        Self { database: fill(&self.database), table }
    }

    /// The partitions for which some database or table has the right name.
    pub fn partitions(&self, pool: &Pool) -> Result<Vec<String>> {
        let (pattern, names) = if self.database.contains(PARTITION) {
            (&self.database, Pool::retrying(|| pool.server.databases_like(&self.database))?)
        } else {
            let schema = self.table.schema.as_deref().unwrap_or_default();
            let list = |connection: &mut Connection| {
                connection.query(connection.dialect.list_tables, &[schema])
            };
            let tables = Pool::retrying(|| pool.with_existing(&self.database, list))?;
            (&self.table.name, tables.unwrap_or_default().concat())
        };
        let before = pattern.find(PARTITION).unwrap_or(0);
        let partition_in = |name: &String| {
            let mut ends = (before + 1..=name.len()).filter_map(|end| name.get(before..end));
            ends.find(|partition| pattern.replace(PARTITION, partition) == *name).map(str::to_owned)
        };
        Ok(names.iter().filter(|name| !is_reserved(name)).filter_map(partition_in).collect())
    }
}
