//! Moving a column's sequence past the ids that have been loaded, so that the next insert works.

use super::{
    catalog::{Details, Sequence},
    connection::Client,
    encoding::{fields, is_text},
};
use crate::db::{Insert, Kind};
use anyhow::Result;
use std::sync::Mutex;

/// Reading a sequence and setting it are two steps, between which another writer could pass it.
static TURN: Mutex<()> = Mutex::new(());

/// A sequence stays moved whatever becomes of the transaction, so no kill leaves it behind.
pub(super) fn catch_up(client: &Client, insert: &Insert<'_>) -> Result<()> {
    for (index, column) in insert.columns.iter().enumerate() {
        let sequence = Details::of(insert.schema).columns[&column.name].sequence.as_ref();
        let Some(sequence) = sequence.filter(|_| matches!(column.kind, Kind::Integer(..))) else {
            continue;
        };
        let further = if sequence.is_descending { i64::min } else { i64::max };
        let mut furthest = None;
        insert.rows.for_each(|row| {
            let id = fields(row.bytes)
                .nth(index)
                .flatten()
                .and_then(|field| id_in(field, is_text(row.bytes)));
            Ok(furthest = furthest.into_iter().chain(id).reduce(further))
        })?;
        furthest.map_or(Ok(()), |id| move_past(id, sequence, client))?;
    }
    Ok(())
}

fn id_in(field: &[u8], is_text: bool) -> Option<i64> {
    if is_text {
        return str::from_utf8(field).ok()?.parse().ok();
    }
    let (first, rest) = field.split_first()?;
    Some(rest.iter().fold(first.cast_signed().into(), |id, &byte| id << 8 | i64::from(byte)))
}

fn move_past(id: i64, sequence: &Sequence, client: &Client) -> Result<()> {
    let Sequence { name, is_descending, may_be_moved, warning } = sequence;
    if !may_be_moved {
        let name = crate::printable(name);
        return Ok(warning.call_once(|| tracing::warn!(
            "ids are being loaded, and their sequence may fall behind them: the role needs GRANT SELECT, UPDATE ON SEQUENCE {name} to move it"
        )));
    }
    let has_reached = if *is_descending { "<=" } else { ">=" };
    let sql = format!(
        "SELECT setval(seqrelid, $2::bigint) FROM {name}, pg_sequence
         WHERE seqrelid = $1::regclass AND $2::bigint {has_reached} last_value AND $2::bigint BETWEEN seqmin AND seqmax"
    );
    let _turn = crate::locked(&TURN);
    client.query(&sql, &[name, &id.to_string()]).map(drop)
}
