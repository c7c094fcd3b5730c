//! A sink for serde structs. They reach the table by way of JSON.

use crate::{
    Action, Batch, Block, Composite, Handle, Nothing,
    columns::Source,
    db::{Address, Connection, Pool, TableName, Target, lost_race},
    locked,
    mapping::{JsonTable, MappingOptions, new_columns},
    read::ReadOptions,
};
use anyhow::{Context, Result};
use serde::Serialize;
use std::{
    sync::{Arc, Mutex},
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
        pool: Pool::new(target.server.clone(), 1),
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
    prepared: Mutex<Option<Arc<JsonTable>>>,
}

impl Sink {
    fn write(&self, items: &[impl Serialize]) -> Result<()> {
        let mut json = Vec::new();
        items.iter().try_for_each(|item| serde_json::to_writer(&mut json, item))?;
        let json = str::from_utf8(&json)?;
        let table = self.prepare(json)?;
        let rows = table.rows_of(json)?;
        self.pool.with(&self.target.database, |connection| {
            connection.in_transaction(|connection| table.insert(&rows, connection).map(drop))
        })
    }

    fn prepare(&self, first_batch: &str) -> Result<Arc<JsonTable>> {
        let mut prepared = locked(&self.prepared);
        if let Some(prepared) = &*prepared {
            return Ok(prepared.clone());
        }
        let server = &self.target.server;
        let readings = TableName::readings(&self.table, server.dialect())?;
        let name = Address::find(&self.pool, &self.target.database, readings)?.table;
        let find_or_create = |connection: &mut Connection| {
            if connection.schema(&name)?.is_none() {
                let columns = new_columns(
                    (first_batch, &ReadOptions::default()),
                    &[],
                    server.dialect(),
                    Source::Structs,
                )?;
                let columns = Vec::from_iter(
                    columns.iter().map(|(column, _)| server.column_for(column, None)),
                );
                connection
                    .execute(&server.dialect().create_table(&name, &columns, &[]))
                    .map_err(lost_race)?;
            }
            connection.schema(&name)?.context("the table has gone")
        };
        let schema = Pool::retrying(|| self.pool.with(&self.target.database, find_or_create))?;
        let table = JsonTable::new(
            schema,
            MappingOptions::default(),
            ReadOptions::default(),
            self.target.server.clone(),
        )?;
        Ok(prepared.insert(Arc::new(table)).clone())
    }
}
