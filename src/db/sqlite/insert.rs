//! Inserts and upserts.

use super::{connection::classify, encoding::respell};
use crate::db::{Column, Insert, Kind, Row, Value, on_conflict, quote, quote_list};
use anyhow::Result;
use rusqlite::{
    Connection, Statement,
    functions::FunctionFlags,
    types::{Null, ValueRef},
};

/// Several rows in each statement share the cost of starting it. More only lengthen its program.
const VALUES_PER_STATEMENT: usize = 1024;

pub(super) fn insert(connection: &Connection, insert: &Insert<'_>) -> Result<()> {
    let keys =
        insert.columns.iter().zip(1..).filter(|(column, _)| insert.key.contains(&column.name));
    let (mut conditions, mut updates_first) = (Vec::new(), insert.lacks_a_required_column());
    for (column, number) in keys {
        let name = quote(&column.name);
        conditions.push(match other_spellings(connection, insert, column).map_err(classify)? {
            Some(spellings) => {
                updates_first = true;
                format!("{name} IN (SELECT stored FROM {spellings} WHERE spelling = ?{number} UNION ALL SELECT ?{number})")
            }
            None => format!("{name} = ?{number}"),
        });
    }
    match updates_first {
        true => update_or_insert(connection, insert, &conditions.join(" AND ")),
        false => insert_in_groups(connection, insert),
    }
}

fn statement(insert: &Insert<'_>, rows: usize) -> String {
    let row = format!("({})", vec!["?"; insert.columns.len()].join(","));
    let columns = quote_list(insert.columns.iter().map(|column| &column.name));
    // A key's own `ON CONFLICT REPLACE` would delete the old row, and its referrers with it.
    let or_abort =
        if insert.schema.referrers.iter().any(|it| it.cascades) { " OR ABORT" } else { "" };
    let (table, rows) = (quote(&insert.schema.table.name), vec![row; rows].join(","));
    format!("INSERT{or_abort} INTO {table} ({columns}) VALUES {rows}{}", on_conflict(insert))
}

/// Binds a row's values after the first `bound` parameters.
#[inline(always)]
fn bind(statement: &mut Statement<'_>, bound: usize, row: Row<'_>) -> Result<()> {
    for (value, index) in row.values().zip(bound + 1..) {
        // Numbers have quicker ways in than a `ValueRef`.
        let result = match value {
            Value::Null => statement.raw_bind_parameter(index, Null),
            Value::Moment { .. } => unreachable!("moments are encoded as text"),
            Value::Integer(number) => statement.raw_bind_parameter(index, number),
            Value::Float(number) => statement.raw_bind_parameter(index, number),
            Value::Text(text) => statement.raw_bind_parameter(index, ValueRef::Text(text)),
            Value::Bytes(bytes) => statement.raw_bind_parameter(index, bytes),
        };
        result.map_err(classify)?;
    }
    Ok(())
}

fn insert_in_groups(connection: &Connection, insert: &Insert<'_>) -> Result<()> {
    const BYTES_PER_STATEMENT: usize = 1 << 20;
    let (width, mut left) = (insert.columns.len(), insert.rows.len());
    // SQLite keeps a copy of each value that is bound.
    let group =
        (VALUES_PER_STATEMENT / width).min(BYTES_PER_STATEMENT / insert.rows.longest()).max(1);
    let (mut current, mut bound) = (None, 0);
    insert.rows.for_each(|row| {
        let size = if bound / width + left >= group { group } else { 1 };
        current.take_if(|(rows, _)| *rows != size);
        let (_, prepared) = match &mut current {
            Some(same) => same,
            other => other.insert((
                size,
                connection.prepare_cached(&statement(insert, size)).map_err(classify)?,
            )),
        };
        bind(prepared, bound, row)?;
        (left, bound) = (left - 1, (bound + width) % (size * width));
        if bound == 0 { prepared.raw_execute().map(drop).map_err(classify) } else { Ok(()) }
    })
}

fn update_or_insert(connection: &Connection, insert: &Insert<'_>, same_key: &str) -> Result<()> {
    let change = |(column, number): (&&Column, usize)| match quote(&column.name) {
        name if insert.key.contains(&column.name) => format!("{name} = {name}"),
        name => format!("{name} = ?{number}"),
    };
    let changes = Vec::from_iter(insert.columns.iter().zip(1..).map(change)).join(", ");
    let update =
        format!("UPDATE {} SET {changes} WHERE {same_key}", quote(&insert.schema.table.name));
    let mut update = connection.prepare_cached(&update).map_err(classify)?;
    let mut add = connection.prepare_cached(&statement(insert, 1)).map_err(classify)?;
    insert.rows.for_each(|row| {
        bind(&mut update, 0, row)?;
        if update.raw_execute().map_err(classify)? == 0 {
            bind(&mut add, 0, row)?;
            add.raw_execute().map_err(classify)?;
        }
        Ok(())
    })
}

/// A temporary table of the moments in a key's column that are not spelt as we spell them, if there
/// are any. It is made once for each connection.
fn other_spellings(
    connection: &Connection,
    insert: &Insert<'_>,
    column: &Column,
) -> rusqlite::Result<Option<String>> {
    if !matches!(column.kind, Kind::Time(_) | Kind::Timestamp(..)) {
        return Ok(None);
    }
    let (table, name) = (quote(&insert.schema.table.name), quote(&column.name));
    let spellings = format!("millpond spellings of {table}.{name}");
    if !connection.table_exists(Some("temp"), &spellings)? {
        let column = column.clone();
        connection.create_scalar_function(
            "millpond_respell",
            1,
            FunctionFlags::SQLITE_UTF8,
            move |call| {
                Ok(call.get_raw(0).as_str().ok().and_then(|stored| respell(stored, &column)))
            },
        )?;
        connection.execute_batch(&format!(
            "CREATE TEMP TABLE {0} (spelling, stored, PRIMARY KEY (spelling, stored)) WITHOUT ROWID;
             INSERT OR IGNORE INTO temp.{0} SELECT millpond_respell({name}), {name} FROM {table} WHERE millpond_respell({name}) <> {name}",
            quote(&spellings)
        ))?;
    }
    let spellings = format!("temp.{}", quote(&spellings));
    let has_any = connection.prepare_cached(&format!("SELECT 1 FROM {spellings}"))?.exists([])?;
    Ok(has_any.then_some(spellings))
}
