//! Inserts and upserts.

use super::{DIALECT, catalog::Details, connection::classify, spellings::values_as_stored};
use crate::db::{Insert, Row, Value};
use anyhow::Result;
use rusqlite::{
    Connection, Statement,
    types::{Null, ValueRef},
};

/// Several rows in each statement share the cost of starting it. More only lengthen its program.
const VALUES_PER_STATEMENT: usize = 1024;

/// Gives how many rows the table kept.
pub(super) fn insert(connection: &Connection, insert: &Insert<'_>) -> Result<u64> {
    if insert.rows.is_empty() {
        return Ok(0);
    }
    let respelt = values_as_stored(connection, insert).map_err(classify)?;
    // A row that has only its key changes nothing if that is there, and would look dropped.
    let hides_its_count = insert.may_drop_rows() && insert.key.len() == insert.columns.len();
    let parameters = || Vec::from_fn(insert.columns.len(), |index| format!("?{}", index + 1));
    let changed = match respelt.is_some() || hides_its_count || insert.lacks_a_required_column() {
        true => insert_singly(connection, insert, &respelt.unwrap_or_else(parameters))?,
        false => insert_in_groups(connection, insert)?,
    };
    Ok(if insert.may_drop_rows() { changed } else { insert.rows.len() } as u64)
}

/// `rows` are lists of values, in brackets.
fn statement(insert: &Insert<'_>, rows: &str) -> String {
    let columns = DIALECT.quote_list(insert.columns.iter().map(|column| &column.name));
    // A key's own `ON CONFLICT REPLACE` would delete the old row, and its referrers with it.
    let would_cascade = Details::of(insert.schema).may_replace
        && insert.schema.referrers.iter().any(|it| it.cascades);
    let or_abort = if would_cascade { " OR ABORT" } else { "" };
    let names = insert.columns.iter().map(|column| &column.name);
    let others = Vec::from_iter(names.filter(|name| !insert.key.contains(name)));
    let table = DIALECT.quote(&insert.schema.table.name);
    format!(
        "INSERT{or_abort} INTO {table} ({columns}) VALUES {rows}{}",
        DIALECT.on_conflict(insert.key, &others)
    )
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

fn insert_in_groups(connection: &Connection, insert: &Insert<'_>) -> Result<usize> {
    const BYTES_PER_STATEMENT: usize = 1 << 20;
    let (width, mut left, mut changed) = (insert.columns.len(), insert.rows.len(), 0);
    // SQLite keeps a copy of each value that is bound.
    let group =
        (VALUES_PER_STATEMENT / width).min(BYTES_PER_STATEMENT / insert.rows.longest()).max(1);
    let (mut current, mut bound, one_row) = (None, 0, format!("({})", vec!["?"; width].join(",")));
    insert.rows.for_each(|row| {
        let size = if bound / width + left >= group { group } else { 1 };
        current.take_if(|(rows, _)| *rows != size);
        let (_, prepared) = match &mut current {
            Some(same) => same,
            other => other.insert((
                size,
                connection
                    .prepare_cached(&statement(insert, &vec![&*one_row; size].join(",")))
                    .map_err(classify)?,
            )),
        };
        bind(prepared, bound, row)?;
        (left, bound) = (left - 1, (bound + width) % (size * width));
        Ok(if bound == 0 {
            changed += prepared.raw_execute().map_err(classify)?
        })
    })?;
    Ok(changed)
}

/// `values` has an expression for each column. An upsert tries an update first, since its row may lack
/// what an insert needs.
fn insert_singly(connection: &Connection, insert: &Insert<'_>, values: &[String]) -> Result<usize> {
    let (mut changes, mut same_key, mut changed) = (Vec::new(), Vec::new(), 0);
    for (column, value) in insert.columns.iter().zip(values) {
        let (name, is_key) = (DIALECT.quote(&column.name), insert.key.contains(&column.name));
        changes.push(format!("{name} = {}", if is_key { &name } else { value }));
        same_key.extend(is_key.then(|| format!("{name} = {value}")));
    }
    let (table, changes) = (DIALECT.quote(&insert.schema.table.name), changes.join(", "));
    let update = format!("UPDATE {table} SET {changes} WHERE {}", same_key.join(" AND "));
    let add = statement(insert, &format!("({})", values.join(", ")));
    let statements = (!same_key.is_empty()).then_some(update).into_iter().chain([add]);
    let statements = statements.map(|sql| connection.prepare_cached(&sql));
    let mut statements: Vec<_> = statements.collect::<Result<_, _>>().map_err(classify)?;
    insert.rows.for_each(|row| {
        for statement in &mut statements {
            bind(statement, 0, row)?;
            if statement.raw_execute().map_err(classify)? > 0 {
                changed += 1;
                break;
            }
        }
        Ok(())
    })?;
    Ok(changed)
}
