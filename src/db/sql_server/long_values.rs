//! Values that tiberius will not bulk-load. They follow their rows into the temporary table as
//! parameters. `ntext` could carry them too, but a UTF-8 database refuses it.

use super::{bulk::Bulk, client::Client};
use crate::db::{Insert, Value};
use anyhow::Result;
use tiberius::{ColumnData, ToSql};

/// tiberius refuses a `max` value of more than 65,535 bytes, which this many bytes of UTF-8 cannot make.
const LONGEST_IN_BULK: usize = 32_767;
/// With these, one request carries a few megabytes.
const VALUES_AT_ONCE: usize = 100;
const BYTES_AT_ONCE: usize = 4 << 20;

pub(super) fn may_be_in(insert: &Insert<'_>) -> bool {
    insert.rows.longest() > LONGEST_IN_BULK
}

/// A value's length, if it is one of them.
pub(super) fn length_of(value: &Value<'_>) -> Option<usize> {
    match value {
        Value::Text(bytes) | Value::Bytes(bytes) if bytes.len() > LONGEST_IN_BULK => {
            Some(bytes.len())
        }
        _ => None,
    }
}

/// Fills in what `bulk` has left out.
pub(super) fn send(client: &mut Client, bulk: &Bulk, insert: &Insert<'_>) -> Result<()> {
    let (mut updates, mut ordinal) = (Updates::default(), 0_i64);
    insert.rows.for_each(|row| {
        for (value, (name, wire)) in row.values().zip(&bulk.columns) {
            let Some(length) = length_of(&value) else { continue };
            let (table, next) = (&bulk.table, updates.parameters.len() + 1);
            updates.sql +=
                &format!("UPDATE {table} SET {name} = @P{next} WHERE ordinal = @P{};", next + 1);
            updates
                .parameters
                .extend([wire.encode(value), ColumnData::I64(Some(ordinal))].map(Parameter));
            updates.bytes += length;
            if updates.parameters.len() >= 2 * VALUES_AT_ONCE || updates.bytes >= BYTES_AT_ONCE {
                std::mem::take(&mut updates).send(client)?;
            }
        }
        Ok(ordinal += 1)
    })?;
    updates.send(client)
}

#[derive(Default)]
struct Updates {
    sql: String,
    parameters: Vec<Parameter>,
    bytes: usize,
}

impl Updates {
    fn send(self, client: &mut Client) -> Result<()> {
        let parameters = Vec::from_iter(self.parameters.iter().map(|it| it as &dyn ToSql));
        client.call(&self.sql, &parameters, &mut |_| Ok(()))
    }
}

struct Parameter(ColumnData<'static>);

impl ToSql for Parameter {
    fn to_sql(&self) -> ColumnData<'_> {
        self.0.clone()
    }
}
