//! A [`Client`] as the jobs see it.

use super::{catalog, client::Client, indexes, insert};
use crate::db::{Connection, Insert, OptionalIndex, RowVisitor, Schema, TableName};
use anyhow::{Result, ensure};
use tiberius::ToSql;

impl Connection for Client {
    fn execute(&mut self, sql: &str) -> Result<()> {
        self.run_script(sql)
    }

    fn for_each_row(
        &mut self,
        sql: &str,
        parameters: &[&str],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()> {
        let parameters: Vec<_> = parameters.iter().map(|text| text as &dyn ToSql).collect();
        // With no `N`, a literal comes back in the database's code page, which tiberius may not know.
        match sql.strip_prefix("SELECT '") {
            Some(rest) => self.call(&format!("SELECT N'{rest}"), &parameters, visit),
            None => self.call(sql, &parameters, visit),
        }
    }

    fn begin(&mut self) -> Result<()> {
        self.run("BEGIN TRANSACTION").map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        self.run("COMMIT").map(drop)
    }

    fn roll_back(&mut self) -> Result<()> {
        self.run("ROLLBACK").map(drop)
    }

    fn schema(&mut self, table: &TableName) -> Result<Option<Schema>> {
        catalog::schema(self, table)
    }

    fn tables_beside(&mut self, table: &TableName) -> Result<Vec<String>> {
        catalog::tables_beside(self, table)
    }

    fn optional_indexes(&mut self, table: &TableName) -> Result<Vec<OptionalIndex>> {
        indexes::optional(self, table)
    }

    fn has_index_on(&mut self, table: &TableName, column: &str) -> Result<bool> {
        Ok(catalog::index_columns(self, table, "k.key_ordinal = 1")?
            .iter()
            .any(|row| row[1] == column))
    }

    fn has_table(&mut self, table: &TableName) -> Result<bool> {
        Ok(catalog::find(self, table)?.is_some())
    }

    fn set_savepoint(&mut self) -> Result<()> {
        self.run("SAVE TRANSACTION millpond; SET XACT_ABORT OFF").map(drop)
    }

    fn release_savepoint(&mut self) -> Result<()> {
        self.run("SET XACT_ABORT ON").map(drop)
    }

    fn return_to_savepoint(&mut self) -> Result<()> {
        self.run("SET XACT_ABORT ON; ROLLBACK TRANSACTION millpond").map(drop)
    }

    fn insert(&mut self, insert: Insert<'_>) -> Result<()> {
        let (kept, sent) = (insert::insert(self, &insert)?, insert.rows.len() as u64);
        ensure!(
            kept == sent,
            "{:?} kept {kept} of {sent} rows, and IGNORE_DUP_KEY or an INSTEAD OF trigger dropped the others: switch that off, and use an upsert",
            insert.schema.table.to_string()
        );
        Ok(())
    }
}
