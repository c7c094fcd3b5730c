//! A sink for serde structs. They pass through JSON, so they are checked exactly as a file's rows are.

use super::{
    LoadOptions,
    convert::convert,
    infer::Profile,
    plan::{Rules, infer_columns},
    survey::Survey,
};
use crate::{
    Action, Batch, Block, Composite, Handle, Nothing,
    db::{Connection, Insert, Pool, Rows, Schema, Target},
    read::{ReadOptions, Spelling, name_key, with_json},
};
use anyhow::{Context, Result, bail};
use serde::Serialize;
use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

const BATCH_SIZE: usize = 10_000;
const MAX_WAIT: Duration = Duration::from_secs(1);

/// A block that bulk-inserts serde structs into a table, one transaction for each 10,000, or for
/// those of one second.
///
/// Fields match columns by name, and are checked as a file's values are. A missing table is created
/// with the types of the first batch. A batch that fails fails the graph, and is not tried again,
/// since there is no record to say whether it was committed.
pub fn insert<T: Serialize + Send + 'static>(
    target: Target,
    table: &str,
) -> impl Block<Handle = Handle<T, Nothing>> + use<T> {
    let sink = Sink {
        pool: Pool::new(target.server.clone()),
        table: table.to_owned(),
        target,
        prepared: Mutex::default(),
    };
    let write = Action::new(move |items: Vec<T>| sink.write(&items)).blocking();
    Composite::new(|inside| {
        let batch = inside.add("batch", Batch::new(BATCH_SIZE).max_wait(MAX_WAIT));
        (batch.input().clone(), batch.then("write", write).output().clone())
    })
}

struct Sink {
    pool: Pool,
    target: Target,
    table: String,
    prepared: Mutex<Option<Arc<(Schema, Rules)>>>,
}

impl Sink {
    fn write(&self, items: &[impl Serialize]) -> Result<()> {
        let mut json = Vec::new();
        items.iter().try_for_each(|item| serde_json::to_writer(&mut json, item))?;
        let json = str::from_utf8(&json)?;
        let prepared = self.prepare(json)?;
        let (schema, rules) = &*prepared;

        let converted = with_json("the items", json, |table| convert(table, rules))?.value;
        converted.obstacle.map_or(Ok(()), Err)?;
        if let Some(bad) = converted.bad_rows.first() {
            let (field, value) = bad.cell.clone().unwrap_or_default();
            bail!("in the field {field:?}, {value:?} {}", bad.problem);
        }
        let (mut rows, mut start) = (Rows::default(), 0);
        converted.rows.iter().for_each(|row| {
            rows.push(
                &converted.bytes[std::mem::replace(&mut start, row.end as usize)..start],
                0,
                0,
            )
        });
        let columns: Vec<_> =
            converted.columns.iter().map(|&column| &rules.columns[column]).collect();
        let insert = Insert {
            table: &schema.table,
            columns: &columns,
            key: &[],
            rows: &rows,
            count: rows.len(),
        };
        self.pool.with(&self.target.database, |connection| {
            connection.in_transaction(|connection| connection.insert(insert))
        })
    }

    fn prepare(&self, first_batch: &str) -> Result<Arc<(Schema, Rules)>> {
        let mut prepared = self.prepared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(prepared) = &*prepared {
            return Ok(prepared.clone());
        }
        let (server, options, reading) =
            (&*self.target.server, LoadOptions::default(), ReadOptions::default());
        let name = server.parse_table_name(&self.table);
        let find_or_create = |connection: &mut dyn Connection| {
            if connection.schema(&name)?.is_none() {
                let survey = with_json("the items", first_batch, |table| {
                    let rows: Vec<_> = (0..table.len() as u32).collect();
                    let profile = |(column, name): (usize, &String)| {
                        (
                            name_key(name),
                            (
                                name.clone(),
                                Profile::of(table, column, &rows, &Spelling::default(), false)
                                    .of_a_struct(),
                            ),
                        )
                    };
                    Survey {
                        columns: table.columns().iter().enumerate().map(profile).collect(),
                        ..Survey::default()
                    }
                })?;
                let columns =
                    infer_columns(&survey.value, (&options, &reading), server, &|note| {
                        tracing::info!("{note}")
                    })?;
                connection.execute(&server.create_table(&name, &columns, &[]))?;
            }
            connection.schema(&name)?.context("the table has gone")
        };
        let schema = Pool::retrying(|| self.pool.with(&self.target.database, find_or_create))?;
        let rules = Rules::new(schema.columns.clone(), options, reading, server.traits())?;
        Ok(prepared.insert(Arc::new((schema, rules))).clone())
    }
}
