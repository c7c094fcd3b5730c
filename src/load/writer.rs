//! Writing a batch and its record in one transaction.

use super::{
    BadRow, Mode, RowBatch,
    ledger::Ledger,
    plan::{Rules, Shared},
    tables::Trust,
};
use crate::{
    db::{Connection, Insert, PARTITION, RowRefused, Schema},
    read::{Place, ReadError},
};
use anyhow::{Context, Result, bail, ensure};
use std::sync::PoisonError;

impl Shared {
    pub(super) fn write(&self, batch: &RowBatch, rules: &Rules) -> Result<()> {
        let schema = self.prepare(&batch.partition, rules)?;
        let database = self.template.address(&batch.partition).database;
        self.pool.with(&database, |connection| {
            let written = connection.in_transaction(|connection| {
                if self.record(batch, &schema, rules, connection)? {
                    insert(batch, batch.rows(), &schema, rules, connection)?;
                }
                Ok(())
            });
            match written {
                Err(error) if error.is::<RowRefused>() => {
                    Err(self.blame_a_row(batch, &schema, rules, connection, error))
                }
                written => written,
            }
        })?;
        let mut progress = self.progress();
        progress.summary.loaded += batch.rows() as u64;
        progress.committed.extend(
            batch
                .spans
                .iter()
                .map(|(file, span)| (*file, batch.partition.clone(), span.first_row..span.end_row)),
        );
        progress.written.insert(batch.partition.clone());
        Ok(())
    }

    /// Notes the batch in the ledger. Gives `false` if an attempt that seemed to fail has committed it.
    fn record(
        &self,
        batch: &RowBatch,
        schema: &Schema,
        rules: &Rules,
        connection: &mut dyn Connection,
    ) -> Result<bool> {
        let mut ledger = Ledger { server: &*self.pool.server, connection, table: &schema.table };
        match rules.options.mode {
            // Writing these rows twice does no harm.
            Mode::Upsert => return Ok(true),
            Mode::Replace => ledger.forget_files()?,
            Mode::Append => {}
        }
        for (file, span) in &batch.spans {
            let name = self.ledger_name(*file);
            for other in ledger.spans_of(name)? {
                if other.run == span.run
                    && (&other.version, other.first_row) == (&span.version, span.first_row)
                {
                    return Ok(false);
                }
                ensure!(
                    self.knows_run(&other.run),
                    "another load is writing {name:?} into this table: run this one again when that has ended"
                );
            }
            // This fails if the attempt before is committing only now, and the next attempt sees that.
            ledger.add_span(name, span).map_err(|error| {
                if error.is::<RowRefused>() { anyhow::anyhow!(crate::db::Transient) } else { error }
            })?;
        }
        Ok(true)
    }

    /// Finds the first row that the database refuses, by trying ever closer numbers of rows.
    fn blame_a_row(
        &self,
        batch: &RowBatch,
        schema: &Schema,
        rules: &Rules,
        connection: &mut dyn Connection,
        mut error: anyhow::Error,
    ) -> anyhow::Error {
        let (mut accepted, mut refused) = (0, batch.rows() + 1);
        while refused - accepted > 1 {
            let count = accepted.midpoint(refused);
            let attempt =
                connection.begin().and_then(|()| insert(batch, count, schema, rules, connection));
            _ = connection.execute("ROLLBACK");
            match attempt {
                Ok(()) => accepted = count,
                Err(refusal) if refusal.is::<RowRefused>() => (refused, error) = (count, refusal),
                Err(_) => return error,
            }
        }
        // With a deferred constraint, every row passes until the commit.
        let (mut place, mut seen) = (None, 0);
        for (_, rows) in &batch.segments {
            _ = rows.for_each(rows.len(), |row| {
                seen += 1;
                Ok(place = place.take().or((seen == refused).then(|| Place {
                    file: self.file_name(row.file as usize).into(),
                    line: row.line,
                })))
            });
        }
        match place {
            Some(place) => {
                BadRow(ReadError::of_line(place, format!("{error:#}: mend the row, or the table")))
                    .into()
            }
            None => error,
        }
    }

    /// Makes a partition's table ready for its first batch, once, and gives its schema.
    pub(super) fn prepare(&self, partition: &str, rules: &Rules) -> Result<Schema> {
        let mut prepared =
            self.tables[partition].prepared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(schema) = &*prepared {
            return Ok(schema.clone());
        }
        let address = self.template.address(partition);
        let server = &*self.pool.server;
        let prepare = |connection: &mut dyn Connection| {
            let existing = connection.schema(&address.table)?;
            if existing.is_none() {
                connection.execute(&match &self.ddl {
                    Some(ddl) => ddl.replace(PARTITION, partition),
                    None => server.create_table(&address.table, &rules.columns, &rules.key),
                })?;
            }
            let Some(schema) = connection.schema(&address.table)? else {
                bail!("--ddl does not create the table {:?}", address.table.to_string())
            };
            rules
                .check(&schema)
                .with_context(|| format!("table {:?}", address.table.to_string()))?;

            let mut ledger = Ledger { server, connection, table: &schema.table };
            ledger.create()?;
            match (existing, self.tables[partition].found.trust) {
                (None, _) => ledger.forget_all()?,
                (_, Trust::Stale) => ledger.forget_files()?,
                _ => {}
            }
            if rules.options.rebuild_indexes {
                ledger.set_indexes_aside()?;
            }
            Ok(schema)
        };
        let attempt =
            || self.pool.with(&address.database, |connection| connection.in_transaction(prepare));
        // Two partitions of one database can race to create its ledger.
        let schema = attempt().or_else(|_| attempt())?;
        Ok(prepared.insert(schema).clone())
    }
}

/// Inserts a batch's first `count` rows, in place of the table's own if the mode is replace.
fn insert(
    batch: &RowBatch,
    mut count: usize,
    schema: &Schema,
    rules: &Rules,
    connection: &mut dyn Connection,
) -> Result<()> {
    if rules.options.mode == Mode::Replace {
        connection.delete_all(&schema.table)?;
    }
    for (columns, rows) in &batch.segments {
        let columns: Vec<_> = columns.iter().map(|&column| &rules.columns[column]).collect();
        let share = count.min(rows.len());
        count -= share;
        connection.insert(Insert {
            table: &schema.table,
            columns: &columns,
            key: &rules.key,
            rows,
            count: share,
        })?;
    }
    Ok(())
}
