//! The user's own code, between a file's rows and the table's.

use crate::read::{Complaint, ReadOptions, RowReader, Table, with_json};
use anyhow::{Result, ensure};
use serde::{Serialize, de::DeserializeOwned};
use std::{fmt, sync::Arc};

/// For each row, whether it gave a record.
pub(crate) type Outcomes = Vec<Result<bool, Box<Complaint>>>;

/// Filters, enriches or maps the rows of a load, which still resumes exactly: the record counts the
/// files' rows, whatever becomes of them. Put it in [`LoadOptions::step`](crate::load::LoadOptions::step).
#[derive(Clone)]
pub struct Step(Arc<Apply>);

type Apply = dyn Fn(&Table<'_>, &ReadOptions, &mut Vec<u8>) -> Outcomes + Send + Sync;

impl Step {
    /// Each row is read as a `T`. What `step` makes of it is loaded as a JSON record would be, and
    /// `None` leaves it out. A row that is no `T`, or for which `step` fails, is a bad row.
    ///
    /// `step` runs in parallel, on threads that may block. It may be called more than once for a row,
    /// as when a new table's types are found, and for rows that are loaded already.
    pub fn new<T: DeserializeOwned, U: Serialize>(
        step: impl Fn(T) -> Result<Option<U>> + Send + Sync + 'static,
    ) -> Self {
        let write = move |row: T, json: &mut Vec<u8>| {
            let Some(record) = step(row)? else { return Ok(false) };
            let text = serde_json::to_vec(&record)?;
            ensure!(text.starts_with(b"{"), "the step must give a struct or a map");
            json.extend(text);
            Ok(true)
        };
        let complaint =
            |error| Box::new(Complaint { cell: None, problem: format!("{error:#}").into() });
        Self(Arc::new(move |table, options, json| {
            let mut reader = RowReader::new::<T>(table, options);
            Vec::from_fn(table.len(), |row| write(reader.read(row)?, json).map_err(complaint))
        }))
    }

    /// Gives `digest` the records that are made of a table's rows.
    pub(crate) fn apply<T>(
        &self,
        (table, options): (&Table<'_>, &ReadOptions),
        digest: impl FnOnce(&Table<'_>) -> T,
    ) -> Result<(Outcomes, T)> {
        let mut json = Vec::new();
        let outcomes = (self.0)(table, options, &mut json);
        Ok((
            outcomes,
            with_json(&table.file().name, (str::from_utf8(&json)?, options), digest)?.value,
        ))
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Step")
    }
}
