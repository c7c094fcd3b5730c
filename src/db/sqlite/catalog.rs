//! What SQLite's own tables and pragmas say of a table.

use super::{DIALECT, connection::Sqlite3, types};
use crate::db::{
    Access, Column, OptionalIndex, Referrer, Right, Schema, TableName, schema::keys_from,
};
use anyhow::Result;
use std::sync::Arc;

/// What a new column or an insert must know of its table.
#[derive(Clone, Copy, Default)]
pub(super) struct Details {
    pub is_strict: bool,
    /// Whether a key may have `ON CONFLICT REPLACE`.
    pub may_replace: bool,
}

impl Details {
    pub fn of(schema: &Schema) -> Self {
        schema.details.downcast_ref().copied().unwrap_or_default()
    }
}

/// A table's true name, its type and its definition.
fn find(session: &Sqlite3, table: &TableName) -> Result<Option<[String; 3]>> {
    let sql = "SELECT name, type, lower(sql) FROM sqlite_schema WHERE type IN ('table', 'view') AND name = $1 COLLATE NOCASE";
    Ok(session.query(sql, &[&table.name])?.concat().try_into().ok())
}

pub(super) fn access(session: &Sqlite3, table: &TableName) -> Result<Access> {
    let (found, is_read_only) = (find(session, table)?, session.connection.is_readonly("main")?);
    Ok(Access {
        exists: found.is_some(),
        table: found.map_or_else(|| table.clone(), |[name, ..]| TableName { schema: None, name }),
        role: None,
        is_shared: false,
        without_policy: Vec::new(),
        rights: if is_read_only { vec![Right::Select] } else { Right::ALL.into() },
    })
}

pub(super) fn schema(session: &Sqlite3, table: &TableName) -> Result<Option<Schema>> {
    let Some([name, of_type, definition]) = find(session, table)? else { return Ok(None) };
    let query = |sql: &str| session.query(sql, &[&name]);
    let traits =
        query("SELECT strict, wr FROM pragma_table_list($1) WHERE schema = 'main'")?.concat();
    let (is_strict, has_row_ids) = (traits[0] == "1", traits[1] == "0");
    let rows = query(
        r#"SELECT name, type, "notnull", dflt_value IS NOT NULL, pk FROM pragma_table_xinfo($1) WHERE hidden = 0 ORDER BY cid"#,
    )?;
    let primary_key =
        Vec::from_iter(rows.iter().filter(|row| row[4] != "0").map(|row| row[0].clone()));
    let column = |row: &Vec<String>| {
        let is_row_id = has_row_ids
            && primary_key == [row[0].clone()]
            && row[1].eq_ignore_ascii_case("INTEGER");
        let collation = session.connection.column_metadata(None, name.as_str(), row[0].as_str());
        // In a strict table, ANY is what no type is in any other.
        let is_untyped = is_strict && row[1].eq_ignore_ascii_case("ANY");
        Column {
            is_nullable: row[2] == "0",
            has_default: row[3] == "1" || is_row_id,
            ignores_case: collation.is_ok_and(|(_, name, ..)| {
                name.is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"NOCASE"))
            }),
            ..types::column(row[0].clone(), if is_untyped { String::new() } else { row[1].clone() })
        }
    };
    let columns = rows.iter().map(column).collect();
    let keys = query(
        r#"SELECT list.name, coalesce(info.name, '') FROM pragma_index_list($1) list, pragma_index_info(list.name) info
           WHERE list."unique" AND NOT list.partial ORDER BY list.name, info.seqno"#,
    )?;
    let keys =
        keys_from(&keys).into_iter().chain([primary_key]).filter(|key| !key.is_empty()).collect();
    // A foreign key that names no columns refers to the primary key.
    let referrers = query(
        r#"SELECT child.name || ' ' || list.id, '', child.name, list.on_delete NOT IN ('NO ACTION', 'RESTRICT'), list."from",
                  coalesce(list."to", (SELECT name FROM pragma_table_info($1) WHERE pk = list.seq + 1))
           FROM sqlite_schema child, pragma_foreign_key_list(child.name) list
           WHERE child.type = 'table' AND child.sql LIKE '%references%' AND list."table" = $1 COLLATE NOCASE ORDER BY 1"#,
    )?;
    let indexed = query(
        "SELECT info.name FROM pragma_index_list($1) list, pragma_index_info(list.name) info WHERE NOT list.partial AND info.seqno = 0
         UNION SELECT name FROM pragma_table_info($1) WHERE pk = 1",
    )?;
    let ignoring = query(
        "SELECT 1 FROM sqlite_schema WHERE tbl_name = $1 COLLATE NOCASE AND sql LIKE '%ignore%'",
    )?;
    let broken_keys = format!(
        "SELECT 'a foreign key finds no row of ' || quote(parent) FROM pragma_foreign_key_check({}) LIMIT 1",
        literal(&name)
    );
    Ok(Some(Schema {
        indexed: indexed.concat(),
        optional_indexes: optional_indexes(session, &name)?,
        deferred_check: definition.contains("deferred").then_some(broken_keys),
        // What a view's trigger does is not counted.
        may_pass_by: if of_type == "table" && !ignoring.is_empty() {
            Right::ON_ROWS.into()
        } else {
            Vec::new()
        },
        details: Arc::new(Details { is_strict, may_replace: definition.contains("replace") }),
        ..Schema::new(
            TableName { schema: None, name },
            columns,
            keys,
            Referrer::all_from(&referrers),
        )
    }))
}

fn optional_indexes(session: &Sqlite3, table: &str) -> Result<Vec<OptionalIndex>> {
    let statistics = TableName { schema: None, name: "sqlite_stat1".to_owned() };
    let analysed = match find(session, &statistics)? {
        Some(_) => session.query("SELECT idx FROM sqlite_stat1 WHERE tbl = $1", &[table])?.concat(),
        None => Vec::new(),
    };
    let index = |row: Vec<String>| {
        let name = DIALECT.quote(&row[0]);
        // The line end closes any comment that the definition ends in.
        let analysis =
            if analysed.contains(&row[0]) { format!("\n; ANALYZE {name}") } else { String::new() };
        OptionalIndex {
            set_aside: format!("DROP INDEX {name}"),
            restore: row[1].replacen("CREATE INDEX", "CREATE INDEX IF NOT EXISTS", 1) + &analysis,
            name: row[0].clone(),
        }
    };
    let sql = r#"SELECT name, sql FROM pragma_index_list($1) JOIN sqlite_schema USING (name) WHERE NOT "unique""#;
    Ok(session.query(sql, &[table])?.into_iter().map(index).collect())
}

/// SQLite has no statement for it, and its manual has the definition edited where no stored value
/// changes. Renaming the column shows where in that it is, and renaming it back has the rest checked.
pub(super) fn change_type(table: &TableName, old: &Column, new: &Column) -> String {
    const MARK: &str = "\"millpond: this column\"";
    let (name, quoted, column) =
        (literal(&table.name), DIALECT.quote(&table.name), DIALECT.quote(&old.name));
    let (old, new) = (literal(&old.declared), literal(&new.declared));
    let end = format!("instr(sql, '{MARK}') + {}", MARK.len() - 1);
    let rest = format!("ltrim(substr(sql, {end} + 1), char(9, 10, 13, 32))");
    format!(
        "ALTER TABLE {quoted} RENAME COLUMN {column} TO {MARK};
         PRAGMA writable_schema = ON;
         UPDATE sqlite_schema SET sql = substr(sql, 1, {end}) || ' ' || {new} || substr({rest}, length({old}) + 1)
         WHERE type = 'table' AND name = {name} AND substr({rest}, 1, length({old})) = {old} COLLATE NOCASE;
         PRAGMA writable_schema = RESET;
         ALTER TABLE {quoted} RENAME COLUMN {MARK} TO {column}"
    )
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
