//! What the `sys` views say of a table.

use super::{literal, quote, quote_table, types::SqlType};
use crate::db::{Column, Connection, OptionalIndex, Referrer, Schema, TableName, keys_from};
use anyhow::{Result, ensure};

/// A column that can be written.
pub(super) struct SqlColumn {
    pub name: String,
    pub of_type: SqlType,
    pub is_nullable: bool,
    pub is_identity: bool,
    pub has_default: bool,
    /// Empty unless it holds text.
    pub collation: String,
}

/// A table's true name.
pub(super) fn find(
    connection: &mut dyn Connection,
    table: &TableName,
) -> Result<Option<TableName>> {
    let sql = "SELECT OBJECT_SCHEMA_NAME(object_id), name FROM sys.objects WHERE object_id = OBJECT_ID(@P1) AND type IN ('U', 'V')";
    let found = <[_; 2]>::try_from(connection.query(sql, &[&quote_table(table)])?.concat());
    Ok(found.ok().map(|[schema, name]| TableName { schema: Some(schema), name }))
}

pub(super) fn schema(connection: &mut dyn Connection, table: &TableName) -> Result<Option<Schema>> {
    let Some(table) = find(connection, table)? else { return Ok(None) };
    let describe = |column: SqlColumn| Column {
        is_nullable: column.is_nullable,
        has_default: column.has_default || column.is_identity,
        ignores_case: column.collation.contains("_CI"),
        ..column.of_type.column(column.name)
    };
    let columns = columns(connection, &table)?.into_iter().map(describe).collect();
    ensure!(
        index_columns(connection, &table, "i.ignore_dup_key = 1")?.is_empty(),
        "an index of {:?} has IGNORE_DUP_KEY, and would drop rows that are counted as written: switch that off, and use an upsert",
        table.to_string()
    );
    let keys = index_columns(connection, &table, "i.is_unique = 1 AND k.key_ordinal > 0")?;
    let referrers = connection.query(
        "SELECT k.object_id, OBJECT_SCHEMA_NAME(child.object_id), child.name, k.delete_referential_action,
                COL_NAME(c.parent_object_id, c.parent_column_id), COL_NAME(c.referenced_object_id, c.referenced_column_id)
         FROM sys.foreign_keys k JOIN sys.foreign_key_columns c ON c.constraint_object_id = k.object_id
         JOIN sys.objects child ON child.object_id = k.parent_object_id
         WHERE k.referenced_object_id = OBJECT_ID(@P1) AND k.is_disabled = 0 ORDER BY k.object_id",
        &[&quote_table(&table)],
    )?;
    Ok(Some(Schema::new(table, columns, keys_from(&keys), Referrer::all_from(&referrers))))
}

/// Rows of an index's id and one of its columns, from the indexes that cover the whole table.
pub(super) fn index_columns(
    connection: &mut dyn Connection,
    table: &TableName,
    condition: &str,
) -> Result<Vec<Vec<String>>> {
    let sql = format!(
        "SELECT i.index_id, COL_NAME(k.object_id, k.column_id) FROM sys.indexes i
         JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
         WHERE i.object_id = OBJECT_ID(@P1) AND i.has_filter = 0 AND i.is_disabled = 0 AND {condition}
         ORDER BY i.index_id, k.key_ordinal"
    );
    connection.query(&sql, &[&quote_table(table)])
}

/// It leaves out the columns that only the server writes, which tiberius would drop silently.
pub(super) fn columns(
    connection: &mut dyn Connection,
    table: &TableName,
) -> Result<Vec<SqlColumn>> {
    let rows = connection.query(
        "SELECT name, TYPE_NAME(system_type_id), max_length, precision, scale, is_nullable, is_identity, default_object_id,
                collation_name, CAST(COLLATIONPROPERTY(collation_name, 'CodePage') AS int)
         FROM sys.columns
         WHERE object_id = OBJECT_ID(@P1) AND is_computed = 0 AND generated_always_type = 0 AND is_column_set = 0
         ORDER BY column_id",
        &[&quote_table(table)],
    )?;
    let column = |row: Vec<String>| {
        let code_page = row[9].parse().unwrap_or_default();
        Ok(SqlColumn {
            of_type: SqlType::from_catalog(
                &row[1],
                row[2].parse()?,
                (row[3].parse()?, row[4].parse()?),
                code_page,
            ),
            is_nullable: row[5] == "1",
            is_identity: row[6] == "1",
            has_default: row[7] != "0",
            collation: row[8].clone(),
            name: row[0].clone(),
        })
    };
    // `timestamp` is the old name of `rowversion`.
    rows.into_iter().filter(|row| row[1] != "timestamp").map(column).collect()
}

pub(super) fn tables_beside(
    connection: &mut dyn Connection,
    table: &TableName,
) -> Result<Vec<String>> {
    let rows = match &table.schema {
        Some(schema) => connection
            .query("SELECT name FROM sys.tables WHERE schema_id = SCHEMA_ID(@P1)", &[schema]),
        None => connection.query("SELECT name FROM sys.tables WHERE schema_id = SCHEMA_ID()", &[]),
    };
    Ok(rows?.concat())
}

pub(super) fn triggers(connection: &mut dyn Connection, table: &TableName) -> Result<Vec<String>> {
    let sql = "SELECT name FROM sys.triggers WHERE parent_id = OBJECT_ID(@P1) AND is_disabled = 0";
    Ok(connection.query(sql, &[&quote_table(table)])?.concat())
}

/// Only non-unique nonclustered ones. Disabling a clustered index locks the table away, and a unique
/// one takes its constraint and foreign keys with it. One that is disabled already stays so.
pub(super) fn optional_indexes(
    connection: &mut dyn Connection,
    table: &TableName,
) -> Result<Vec<OptionalIndex>> {
    let table = quote_table(table);
    let sql = "SELECT name FROM sys.indexes
               WHERE object_id = OBJECT_ID(@P1) AND type = 2 AND is_unique = 0 AND is_disabled = 0 AND is_hypothetical = 0";
    let index = |name: String| {
        let alter = format!("ALTER INDEX {} ON {table}", quote(&name));
        let is_disabled = format!(
            "INDEXPROPERTY(OBJECT_ID({}), {}, 'IsDisabled') = 1",
            literal(&table),
            literal(&name)
        );
        OptionalIndex {
            set_aside: format!("{alter} DISABLE"),
            restore: format!("IF {is_disabled} {alter} REBUILD"),
            name,
        }
    };
    Ok(connection.query(sql, &[&table])?.concat().into_iter().map(index).collect())
}
