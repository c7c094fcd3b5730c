//! One `INSERT BULK`.

use super::{
    client::Client,
    errors::{classify, cut_short},
    login::within,
    long_values,
    wire::Wire,
};
use crate::db::{Insert, TargetOptions, Value};
use anyhow::Result;
use futures::FutureExt;
use std::pin::pin;
use tiberius::{SqlBulkCopyOption, SqlBulkCopyOptions, TokenRow, error::Error};

pub(super) struct Bulk {
    /// In quotes, as are the columns' names: tiberius adds none.
    pub table: String,
    /// One more than the rows have gets each row's number.
    pub columns: Vec<(String, Wire)>,
    pub options: TargetOptions,
    /// Whether to send NULL for what [`long_values`] will send.
    pub leaves_out_long_values: bool,
}

impl Bulk {
    /// Gives the server's count, which is 0 if the session was killed.
    pub fn send(&self, client: &mut Client, insert: &Insert<'_>) -> Result<u64> {
        let names: Vec<_> = self.columns.iter().map(|(name, _)| name.as_str()).collect();
        // An early return drops the connection, which is the only way out of an unfinished load.
        let mut tds = client.take_tds()?;
        let (runtime, timeout) = (&client.runtime, client.command_timeout);
        let request = tds.bulk_insert_with_options(&self.table, &names, self.flags(), &[]);
        let mut request = runtime.block_on(request).map_err(|error| match error {
            Error::Protocol(message) if message.starts_with("expecting column metadata") => {
                classify(cut_short())
            }
            error => classify(error),
        })?;

        let mut ordinal = 0;
        insert.rows.for_each(|encoded| {
            let mut values = encoded.values();
            let mut row = TokenRow::with_capacity(self.columns.len());
            for (_, wire) in &self.columns {
                let value = values.next().unwrap_or(Value::Integer(ordinal));
                let is_left_out =
                    self.leaves_out_long_values && long_values::length_of(&value).is_some();
                row.push(wire.encode(if is_left_out { Value::Null } else { value }));
            }
            ordinal += 1;
            // Most rows only go into a buffer, and entering the runtime would cost more than that.
            let mut sending = pin!(request.send(row));
            let sent = sending.as_mut().now_or_never();
            sent.unwrap_or_else(|| runtime.block_on(within(timeout, sending))).map_err(classify)
        })?;

        let result = runtime.block_on(within(timeout, request.finalize()));
        client.tds = matches!(result, Ok(_) | Err(Error::Server(_))).then_some(tds);
        // Any counts before the last are those of triggers.
        Ok(result.map_err(classify)?.rows_affected().last().copied().unwrap_or(0))
    }

    /// By default the server skips constraints and turns NULL into a column's default, and tiberius
    /// leaves out an identity column that it was given.
    fn flags(&self) -> SqlBulkCopyOptions {
        use SqlBulkCopyOption::{
            CheckConstraints, FireTriggers, KeepIdentity, KeepNulls, TableLock,
        };
        let mut flags = CheckConstraints | KeepNulls | KeepIdentity;
        flags.set(TableLock, self.options.table_lock);
        flags.set(FireTriggers, self.options.fire_triggers);
        flags
    }
}
