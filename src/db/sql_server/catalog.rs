//! What the `sys` views say of a table.

use super::{client::Client, errors::number_of, indexes, quote_table, types::SqlType};
use crate::db::{
    Access, Column, Kind, Referrer, Right, Schema, Sight, TableName, schema::keys_from,
};
use anyhow::{Result, bail};

/// A column that can be written.
pub(super) struct SqlColumn {
    pub name: String,
    pub of_type: SqlType,
    pub is_nullable: bool,
    pub is_identity: bool,
    pub has_default: bool,
    /// Empty unless it holds text.
    pub collation: String,
    /// Whether it is `varchar` or its kin, in another code page than its database.
    pub has_own_code_page: bool,
}

/// A table's true name.
fn find(client: &mut Client, table: &TableName) -> Result<Option<TableName>> {
    let sql = "SELECT OBJECT_SCHEMA_NAME(object_id), name FROM sys.objects WHERE object_id = OBJECT_ID(@P1) AND type IN ('U', 'V')";
    let found = <[_; 2]>::try_from(client.query(sql, &[&quote_table(table)])?.concat());
    Ok(found.ok().map(|[schema, name]| TableName { schema: Some(schema), name }))
}

pub(super) fn schema(client: &mut Client, table: &TableName) -> Result<Option<Schema>> {
    let Some(table) = find(client, table)? else { return Ok(None) };
    let describe = |column: SqlColumn| {
        let plain = column.of_type.column(column.name);
        Column {
            // A parameter is cast to the type of sized text, and by the database's code page. So here
            // the size is left to the limit, and the parameter is compared as Unicode.
            kind: if column.has_own_code_page { Kind::Text(None) } else { plain.kind },
            is_nullable: column.is_nullable,
            has_default: column.has_default || column.is_identity,
            ignores_case: column.collation.contains("_CI"),
            collation: Some(&column.collation)
                .filter(|it| !it.is_empty())
                .map_or_default(|it| format!(" COLLATE {it}")),
            ..plain
        }
    };
    let columns = columns(client, &table)?.into_iter().map(describe).collect();
    let keys = index_columns(client, &table, "i.is_unique = 1 AND k.key_ordinal > 0")?;
    let referrers = client.query(
        "SELECT k.object_id, OBJECT_SCHEMA_NAME(child.object_id), child.name, k.delete_referential_action,
                COL_NAME(c.parent_object_id, c.parent_column_id), COL_NAME(c.referenced_object_id, c.referenced_column_id)
         FROM sys.foreign_keys k JOIN sys.foreign_key_columns c ON c.constraint_object_id = k.object_id
         JOIN sys.objects child ON child.object_id = k.parent_object_id
         WHERE k.referenced_object_id = OBJECT_ID(@P1) AND k.is_disabled = 0 ORDER BY k.object_id",
        &[&quote_table(&table)],
    )?;
    let first_columns = index_columns(client, &table, "k.key_ordinal = 1")?;
    Ok(Some(Schema {
        indexed: first_columns.into_iter().filter_map(|mut row| row.pop()).collect(),
        optional_indexes: indexes::optional(client, &table)?,
        may_pass_by: match (
            has_instead_of_trigger(client, &table)?,
            ignores_duplicates(client, &table)?,
        ) {
            (true, _) => Right::ON_ROWS.into(),
            (false, is_ignoring) => Vec::from_iter(is_ignoring.then_some(Right::Insert)),
        },
        sight: if access(client, &table)?.allows(Right::Select) { Sight::All } else { Sight::None },
        ..Schema::new(table, columns, keys_from(&keys), Referrer::all_from(&referrers))
    }))
}

pub(super) fn ignores_duplicates(client: &mut Client, table: &TableName) -> Result<bool> {
    Ok(!index_columns(client, table, "i.ignore_dup_key = 1")?.is_empty())
}

/// Rows of an index's id and one of its columns, from the indexes that cover the whole table.
fn index_columns(
    client: &mut Client,
    table: &TableName,
    condition: &str,
) -> Result<Vec<Vec<String>>> {
    let sql = format!(
        "SELECT i.index_id, COL_NAME(k.object_id, k.column_id) FROM sys.indexes i
         JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
         WHERE i.object_id = OBJECT_ID(@P1) AND i.has_filter = 0 AND i.is_disabled = 0 AND {condition}
         ORDER BY i.index_id, k.key_ordinal"
    );
    client.query(&sql, &[&quote_table(table)])
}

/// It leaves out the columns that only the server writes, which tiberius would drop silently.
pub(super) fn columns(client: &mut Client, table: &TableName) -> Result<Vec<SqlColumn>> {
    let rows = client.query(
        "SELECT name, TYPE_NAME(system_type_id), max_length, precision, scale, is_nullable, is_identity, default_object_id,
                collation_name, CAST(COLLATIONPROPERTY(collation_name, 'CodePage') AS int),
                CAST(COLLATIONPROPERTY(CAST(DATABASEPROPERTYEX(DB_NAME(), 'Collation') AS nvarchar(128)), 'CodePage') AS int)
         FROM sys.columns
         WHERE object_id = OBJECT_ID(@P1) AND is_computed = 0 AND generated_always_type = 0 AND is_column_set = 0
         ORDER BY column_id",
        &[&quote_table(table)],
    )?;
    let column = |row: Vec<String>| {
        let code_page = row[9].parse().unwrap_or_default();
        let of_type = SqlType::from_catalog(
            &row[1],
            row[2].parse()?,
            (row[3].parse()?, row[4].parse()?),
            code_page,
        );
        Ok(SqlColumn {
            has_own_code_page: matches!(of_type, SqlType::Encoded(..)) && row[9] != row[10],
            of_type,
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

pub(super) fn triggers(client: &mut Client, table: &TableName) -> Result<Vec<String>> {
    let sql = "SELECT name FROM sys.triggers WHERE parent_id = OBJECT_ID(@P1) AND is_disabled = 0";
    Ok(client.query(sql, &[&quote_table(table)])?.concat())
}

pub(super) fn has_instead_of_trigger(client: &mut Client, table: &TableName) -> Result<bool> {
    let sql = "SELECT name FROM sys.triggers WHERE parent_id = OBJECT_ID(@P1) AND is_disabled = 0 AND is_instead_of_trigger = 1";
    Ok(!client.query(sql, &[&quote_table(table)])?.is_empty())
}

pub(super) fn access(client: &mut Client, table: &TableName) -> Result<Access> {
    // This comes first, or a table that has just been created would seem to grant nothing.
    let found = find(client, table)?;
    // A missing schema is for the DDL to create.
    let schema = if table.schema.is_some() { "@P2" } else { "SCHEMA_NAME()" };
    let if_granted = |right: Right| {
        let condition = match right {
            Right::Create => format!(
                "HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'CREATE TABLE') = 1 AND (SCHEMA_ID({schema}) IS NULL OR HAS_PERMS_BY_NAME(QUOTENAME({schema}), 'SCHEMA', 'ALTER') = 1)"
            ),
            _ => format!("HAS_PERMS_BY_NAME(@P1, 'OBJECT', '{}') = 1", right.keyword()),
        };
        format!("; SELECT N'{}' WHERE {condition}", right.keyword())
    };
    let sql = String::from_iter(
        ["SELECT USER_NAME(), SCHEMA_NAME()".to_owned()]
            .into_iter()
            .chain(Right::ALL.map(if_granted)),
    );
    let answers = client
        .query(&sql, &[&quote_table(table), table.schema.as_deref().unwrap_or_default()])?
        .concat();
    let [role, own_schema, granted @ ..] = &answers[..] else { bail!("the server names no user") };
    let rights =
        Vec::from_iter(Right::ALL.into_iter().filter(|it| granted.contains(&it.keyword())));
    let exists = found.is_some() || (!rights.contains(&Right::Create) && is_hidden(client, table)?);
    let would_be = || TableName {
        schema: table.schema.clone().or(Some(own_schema.clone())),
        name: table.name.clone(),
    };
    Ok(Access {
        table: found.unwrap_or_else(would_be),
        exists,
        role: Some(role.clone()),
        without_policy: Vec::new(),
        is_shared: false,
        rights,
    })
}

/// The catalogue leaves out a table on which the login has no permission, but a query of it fails in
/// another way than one of a missing table. Either failure could end a transaction.
fn is_hidden(client: &mut Client, table: &TableName) -> Result<bool> {
    const NO_SUCH_OBJECT: u32 = 208;
    const PERMISSION_DENIED: u32 = 229;
    if client.is_in_transaction {
        return Ok(false);
    }
    match client.run(&format!("SELECT 1 FROM {} WHERE 1 = 0", quote_table(table))) {
        Err(error) if number_of(&error) == Some(PERMISSION_DENIED) => Ok(true),
        Err(error) if number_of(&error) != Some(NO_SUCH_OBJECT) => Err(error),
        _ => Ok(false),
    }
}
