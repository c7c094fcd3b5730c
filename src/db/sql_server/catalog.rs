//! What the `sys` views say of a table.

use super::{quote, quote_table, types::SqlType};
use crate::db::{Column, Connection, Kind, Referrer, Schema, TableName, keys_from};
use anyhow::Result;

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
    let describe = |column: SqlColumn| {
        let plain = column.of_type.column(column.name);
        Column {
            // A parameter is cast to the type of sized text, and by the database's code page. So here
            // the size is left to the limit, and the parameter is compared as Unicode.
            kind: if column.has_own_code_page { Kind::Text(None) } else { plain.kind },
            is_nullable: column.is_nullable,
            has_default: column.has_default || column.is_identity,
            ignores_case: column.collation.contains("_CI"),
            ..plain
        }
    };
    let columns = columns(connection, &table)?.into_iter().map(describe).collect();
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

pub(super) fn has_instead_of_trigger(
    connection: &mut dyn Connection,
    table: &TableName,
) -> Result<bool> {
    let sql = "SELECT name FROM sys.triggers WHERE parent_id = OBJECT_ID(@P1) AND is_disabled = 0 AND is_instead_of_trigger = 1";
    Ok(!connection.query(sql, &[&quote_table(table)])?.is_empty())
}

/// Which of `SELECT`, `INSERT`, `UPDATE` and `DELETE` the login may do to a table, which is none if
/// that is missing, and `CREATE` if it may create tables in the table's schema.
pub(super) fn rights(connection: &mut dyn Connection, table: &TableName) -> Result<Vec<String>> {
    let named = table.schema.as_deref().map(quote);
    let schema = if named.is_some() { "@P2" } else { "QUOTENAME(SCHEMA_NAME())" };
    let on_table = |right| {
        format!("OBJECT_ID(@P1) IS NOT NULL AND HAS_PERMS_BY_NAME(@P1, 'OBJECT', '{right}') = 1")
    };
    let may_create = format!(
        "HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'CREATE TABLE') = 1 AND HAS_PERMS_BY_NAME({schema}, 'SCHEMA', 'ALTER') = 1"
    );
    let conditions = ["SELECT", "INSERT", "UPDATE", "DELETE"].map(|right| (right, on_table(right)));
    let queries = conditions.into_iter().chain([("CREATE", may_create)]);
    let sql = String::from_iter(
        queries.map(|(right, condition)| format!("SELECT N'{right}' WHERE {condition};")),
    );
    Ok(connection.query(&sql, &[&quote_table(table), &named.unwrap_or_default()])?.concat())
}

#[cfg(test)]
mod tests {
    use super::{super::SqlServer, rights};
    use crate::db::{Server, TargetOptions};
    use tds_server::BulkRows;

    #[test]
    fn rights_are_those_that_were_granted() {
        let (runtime, stand_in) =
            (tokio::runtime::Runtime::new().unwrap(), tds_server::Server::start(BulkRows::Store));
        let _context = runtime.enter();
        let server = |login: &str| {
            let text = format!(
                "Server=127.0.0.1,{};Database=d;TrustServerCertificate=True;{login}",
                stand_in.port()
            );
            let options = TargetOptions { create_databases: true, ..TargetOptions::default() };
            SqlServer::from_connection_string(&text, options).unwrap().0
        };
        let owner = server(&format!("UID={};PWD={}", tds_server::USER, tds_server::PASSWORD));
        let mut admin = owner.create("d").unwrap();
        admin.execute(
            "CREATE SCHEMA [a.b]\nGO\nCREATE TABLE t (id int); CREATE LOGIN u WITH PASSWORD = 'p'; CREATE USER u;
             GRANT SELECT, UPDATE ON t TO u; GRANT ALTER ON SCHEMA::[a.b] TO u",
        ).unwrap();
        let mut user = server("UID=u;PWD=p").connect("d").unwrap().unwrap();
        let mut of_user =
            |name| rights(&mut *user, &owner.parse_table_name(name)).unwrap().join(" ");
        assert_eq!(["t", "[a.b].new"].map(&mut of_user), ["SELECT UPDATE", ""]);
        admin.execute("GRANT CREATE TABLE TO u").unwrap();
        assert_eq!(["t", "[a.b].new"].map(&mut of_user), ["SELECT UPDATE", "CREATE"]);
        let all = rights(&mut *admin, &owner.parse_table_name("t")).unwrap();
        assert_eq!(all, ["SELECT", "INSERT", "UPDATE", "DELETE", "CREATE"]);
    }
}
