//! JSON objects that are in memory, as a table's rows. They are checked exactly as a file's are.

use super::{MappingOptions, records::records_of, rules::Rules};
use crate::{
    Problem,
    columns::{Profile, Source},
    db::{
        Connection, Dialect, NewColumn, NewType, Origin, Row, Rows, RowsWriter, Schema, Server,
        Table,
    },
    read::{ReadOptions, Spelling, name_key, with_json},
};
use anyhow::{Result, anyhow, bail};
use std::collections::HashSet;

/// Marks an error that the objects are to blame for.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unfit(pub Problem);

fn unfit(error: anyhow::Error) -> anyhow::Error {
    anyhow!(Unfit(error.root_cause().to_string().into()))
}

pub(crate) struct JsonTable {
    pub schema: Schema,
    rules: Rules,
}

/// A column for each key that is not among `known`, and whether it has had a value to be typed by.
pub(crate) fn new_columns(
    json: (&str, &ReadOptions),
    known: &[&str],
    dialect: &Dialect,
    source: Source,
) -> Result<Vec<(NewColumn, bool)>> {
    let known: HashSet<_> = known.iter().map(|name| name_key(name)).collect();
    let found = with_json("", json, |table| {
        let rows = Vec::from_iter(0..table.len() as u32);
        let keys = table.columns().iter().map(|key| dialect.shortened(key)).enumerate();
        let describe = |(column, name): (usize, String)| {
            let has_values = (0..table.len()).any(|row| table.cell(row, column).text().is_some());
            let profile = Profile::of(table, column, &rows, &Spelling::default(), false);
            let of_type =
                if has_values { profile.decide_early(&name, source)? } else { NewType::Text };
            anyhow::Ok((NewColumn { name, of_type, is_key: false }, has_values))
        };
        keys.filter(|(_, name)| !known.contains(&name_key(name))).map(describe).collect()
    });
    found.and_then(|part| part.value).map_err(unfit)
}

impl JsonTable {
    pub fn new(
        schema: Schema,
        options: MappingOptions,
        reading: ReadOptions,
        server: Server,
    ) -> Result<Self> {
        Ok(Self { rules: Rules::new(schema.columns.clone(), options, reading, server)?, schema })
    }

    /// `json` is objects, one after another.
    pub fn rows_of(&self, json: &str) -> Result<Rows> {
        let made = with_json("", (json, &self.rules.reading), |table| {
            Ok((table.len(), records_of(table, 0, &self.rules)?))
        });
        let (count, records) = made.and_then(|part| part.value).map_err(unfit)?;
        if let Some(complaint) = records.complaints.values().next() {
            let cell = complaint
                .cell
                .as_ref()
                .map_or_default(|(field, value)| format!("in the field {field:?}, {value:?} "));
            let Problem { text, remedies } = complaint.problem.clone();
            bail!(Unfit(Problem { text: cell + &text, remedies }));
        }
        let mut rows = RowsWriter::default();
        let shapes = Vec::from_iter(records.shapes.iter().map(|shape| rows.shape(shape)));
        for record in 0..count {
            let [shape, ..] = records.tags_of(record as u32);
            let origin = Origin { position: record as u64, ..Origin::default() };
            rows.push(Row {
                bytes: records.encoded.row(record),
                origin,
                shape: shapes[shape as usize],
                ..Row::default()
            });
        }
        Ok(rows.finish())
    }

    pub fn on<'a>(&'a self, connection: &'a mut Connection) -> Table<'a> {
        Table { connection, schema: &self.schema }
    }

    pub fn insert(&self, rows: &Rows, connection: &mut Connection) -> Result<u64> {
        self.on(connection).insert(&self.rules.columns, &[], rows)
    }
}
