//! Which way rows take into their table, and how many of them it keeps.

use super::{
    bulk::Bulk,
    catalog,
    client::Client,
    errors::{classify, cut_short, number_of},
    quote, quote_table, staging,
};
use crate::db::{Insert, TableName};
use anyhow::{Context, Result};

/// "Cannot find the object", which is also what a login without `ALTER` is told.
const NOT_FOUND_OR_NOT_ALLOWED: u32 = 1088;

/// Inserts or upserts rows, and gives the number that the table kept. A row that a later one with
/// the same key has superseded counts as kept.
pub(super) fn insert(client: &mut Client, insert: &Insert<'_>) -> Result<u64> {
    let table = &insert.schema.table;
    let known = catalog::columns(client, table)?;
    let find = |name: &String| {
        let found = known.iter().find(|column| column.name == *name);
        found.with_context(|| format!("the column {name:?} has gone"))
    };
    let columns: Vec<_> =
        insert.columns.iter().map(|column| find(&column.name)).collect::<Result<_>>()?;
    let kept = match staging::reason_for(insert, &columns) {
        Some(reason) => staging::insert(client, insert, &columns, &reason),
        None if insert.rows.is_empty() => Ok(0),
        None => {
            let bulk = Bulk {
                table: quote_table(table),
                columns: columns.iter().map(|it| (quote(&it.name), it.of_type.wire())).collect(),
                options: client.options,
                leaves_out_long_values: false,
            };
            kept_by(client, table, insert.rows.len() as u64, |client| bulk.send(client, insert))
        }
    };
    kept.map_err(|error| match columns.iter().find(|column| column.is_identity) {
        Some(column) if number_of(&error) == Some(NOT_FOUND_OR_NOT_ALLOWED) => {
            error.context(format!(
                "new values for the identity column {:?} need the ALTER permission on its table",
                column.name
            ))
        }
        _ => error,
    })
}

/// How many of the `offered` rows a table keeps. `write` inserts them, and gives the server's count.
pub(super) fn kept_by(
    client: &mut Client,
    table: &TableName,
    offered: u64,
    write: impl FnOnce(&mut Client) -> Result<u64>,
) -> Result<u64> {
    // The server counts the rows that such a trigger is shown, whatever it does with them.
    if client.options.fire_triggers && catalog::has_instead_of_trigger(client, table)? {
        let locked = format!("{} WITH (TABLOCKX)", quote_table(table));
        let before = count(client, &locked)?;
        write(client)?;
        return Ok(count(client, &locked)?.saturating_sub(before).min(offered));
    }
    let written = write(client)?;
    if written < offered && !catalog::ignores_duplicates(client, table)? {
        return Err(classify(cut_short()));
    }
    Ok(written.min(offered))
}

pub(super) fn count(client: &mut Client, from: &str) -> Result<u64> {
    Ok(client.query(&format!("SELECT COUNT_BIG(*) FROM {from}"), &[])?.concat().concat().parse()?)
}
