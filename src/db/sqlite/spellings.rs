//! Keys whose moments are stored in another spelling than ours, by 0.1.0 or by another program.

use super::{DIALECT, encoding::respell};
use crate::db::{Column, Insert, Kind};
use rusqlite::{Connection, Result, functions::FunctionFlags};

/// An expression for each of a row's values, in which a key that the table has is spelt as it is there.
/// The table's own constraints then see it. `None` if no key has another spelling.
pub(super) fn values_as_stored(
    connection: &Connection,
    insert: &Insert<'_>,
) -> Result<Option<Vec<String>>> {
    let spellings = insert.columns.iter().map(|column| other_spellings(connection, insert, column));
    let spellings = spellings.collect::<Result<Vec<_>>>()?;
    if spellings.iter().all(Option::is_none) {
        return Ok(None);
    }
    let is_same = |name: &String| {
        let index = insert.columns.iter().position(|column| column.name == *name)?;
        let (name, value) = (DIALECT.quote(name), format!("?{}", index + 1));
        Some(match &spellings[index] {
            Some(others) => format!(
                "{name} IN (SELECT stored FROM {others} WHERE spelling = {value} UNION ALL SELECT {value})"
            ),
            None => format!("{name} = {value}"),
        })
    };
    let value = |index: usize| {
        let (name, table) = (&insert.columns[index].name, DIALECT.quote(&insert.schema.table.name));
        let keys = insert
            .schema
            .unique_keys
            .iter()
            .filter(|key| spellings[index].is_some() && key.contains(name));
        let conditions = keys.filter_map(|key| key.iter().map(is_same).collect::<Option<Vec<_>>>());
        conditions.fold(format!("?{}", index + 1), |otherwise, same_key| {
            format!(
                "coalesce((SELECT {} FROM {table} WHERE {}), {otherwise})",
                DIALECT.quote(name),
                same_key.join(" AND ")
            )
        })
    };
    Ok(Some(Vec::from_fn(insert.columns.len(), value)))
}

/// A temporary table of the moments in a key's column that are not spelt as we spell them, if there
/// are any. It is made once for each connection.
fn other_spellings(
    connection: &Connection,
    insert: &Insert<'_>,
    column: &Column,
) -> Result<Option<String>> {
    if !column.is_key || !matches!(column.kind, Kind::Time(_) | Kind::Timestamp(..)) {
        return Ok(None);
    }
    let (table, name) = (DIALECT.quote(&insert.schema.table.name), DIALECT.quote(&column.name));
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
             INSERT OR IGNORE INTO temp.{0} SELECT millpond_respell({name}), {name} FROM {table} 
             WHERE (length({name}) <> 19 OR substr({name}, 11, 1) <> ' ') AND millpond_respell({name}) <> {name}",
            DIALECT.quote(&spellings)
        ))?;
    }
    let spellings = format!("temp.{}", DIALECT.quote(&spellings));
    let has_any = connection.prepare_cached(&format!("SELECT 1 FROM {spellings}"))?.exists([])?;
    Ok(has_any.then_some(spellings))
}
