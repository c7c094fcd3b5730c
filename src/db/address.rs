//! Where a table is, or a family of partitions.

use super::{PARTITION, Pool, Server, TableName, Target, is_reserved};
use crate::Remedy;
use anyhow::{Result, ensure};

/// A database and a table, either of which may have [`PARTITION`] in its name.
pub(crate) struct Address {
    pub database: String,
    pub table: TableName,
}

impl Address {
    pub fn new(target: &Target, table: TableName) -> Result<Self> {
        let address = Self { database: target.database.clone(), table };
        address.of("0").checked(&*target.server).map(|_| address)
    }

    /// Fails unless a table can have its name.
    pub fn checked(self, server: &dyn Server) -> Result<Self> {
        let (name, longest) = (&self.table.name, server.traits().longest_name);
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
            let list = || pool.with_existing(&self.database, |it| it.tables_beside(&self.table));
            (&self.table.name, Pool::retrying(list)?.unwrap_or_default())
        };
        let before = pattern.find(PARTITION).unwrap_or(0);
        let partition_in = |name: &String| {
            let mut ends = (before + 1..=name.len()).filter_map(|end| name.get(before..end));
            ends.find(|partition| pattern.replace(PARTITION, partition) == *name).map(str::to_owned)
        };
        Ok(names.iter().filter(|name| !is_reserved(name)).filter_map(partition_in).collect())
    }
}
