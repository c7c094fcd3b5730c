//! A connection that blocks, and what its errors mean.

use crate::db::{NOT_TEXT, NameTaken, RowRefused, RowVisitor, Transient, connection::all_rows};
use anyhow::{Context, Result, anyhow};
use futures::{SinkExt, TryStreamExt};
use std::{
    io::Cursor,
    pin::{Pin, pin},
    time::Duration,
};
use tokio::runtime::Handle;
use tokio_postgres::{
    CopyInSink, Row, SimpleQueryMessage,
    types::{FromSql, ToSql, Type},
};

/// Lost connections, a server that is starting or stopping or has no slot, and lost races.
const TRANSIENT_CODES: [&str; 9] =
    ["08", "40001", "40P01", "53300", "55P03", "57P01", "57P02", "57P03", "57P05"];
/// Bad data, broken constraints, a row that is too large, and a trigger's exception.
const REFUSAL_CODES: [&str; 4] = ["22", "23", "54000", "P0"];
/// A trigger may raise any code, and row security shares its own with a missing right.
const REFUSING_ROUTINES: [&str; 2] = ["exec_stmt_raise", "ExecWithCheckOptions"];
/// A table or an index, a column, and a table's row type.
const TAKEN_CODES: [&str; 3] = ["42P07", "42701", "42710"];

/// A syntax error or an internal one, as which some types' parsers refuse a value.
const UNPARSED_CODES: [&str; 2] = ["42601", "XX000"];

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Unparsed(String);

pub(super) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub(in crate::db) struct Client {
    client: tokio_postgres::Client,
    runtime: Handle,
}

pub(super) fn classify(error: tokio_postgres::Error) -> anyhow::Error {
    let Some(refusal) = error.as_db_error() else {
        let is_lost = error.is_closed()
            || std::error::Error::source(&error).is_some_and(|cause| cause.is::<std::io::Error>());
        return if is_lost { anyhow!(error).context(Transient) } else { error.into() };
    };
    let message = anyhow!(
        "{}{}{}",
        refusal.message(),
        refusal.detail().map_or_default(|detail| format!(": {detail}")),
        refusal.hint().map_or_default(|hint| format!(" ({hint})"))
    );
    let is_among =
        |codes: &[&str]| codes.iter().any(|code| refusal.code().code().starts_with(code));
    match () {
        () if is_among(&TRANSIENT_CODES) => message.context(Transient),
        () if is_among(&REFUSAL_CODES)
            || refusal.routine().is_some_and(|it| REFUSING_ROUTINES.contains(&it)) =>
        {
            message.context(RowRefused)
        }
        () if is_among(&TAKEN_CODES) => message.context(NameTaken),
        () if is_among(&UNPARSED_CODES) => Unparsed(message.to_string()).into(),
        () => message,
    }
}

impl Client {
    pub fn new(client: tokio_postgres::Client, runtime: Handle) -> Self {
        Self { client, runtime }
    }

    /// Whether the server answers within this time, as a pool with no connection left does not.
    pub fn answers_within(&self, time: Duration) -> bool {
        self.runtime.block_on(async {
            tokio::time::timeout(time, self.client.batch_execute("SELECT")).await.is_ok()
        })
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        self.runtime.block_on(self.client.batch_execute(sql)).map_err(classify)
    }

    pub fn for_each_row(
        &self,
        sql: &str,
        parameters: &[&str],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()> {
        let parameters = parameters.iter().map(|text| (text, Type::TEXT));
        self.runtime.block_on(async {
            let mut rows =
                pin!(self.client.query_typed_raw(sql, parameters).await.map_err(classify)?);
            while let Some(row) = rows.try_next().await.map_err(classify)? {
                visit((0..row.len()).map(|column| text_at(&row, column)).collect::<Result<_>>()?)?;
            }
            Ok(())
        })
    }

    pub fn query(&self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>> {
        all_rows(|visit| self.for_each_row(sql, parameters, visit))
    }

    /// Runs statements as one transaction, and gives the first value that any of them gives.
    pub fn first_value(&self, sql: &str) -> Result<String> {
        let messages = self.runtime.block_on(self.client.simple_query(sql)).map_err(classify)?;
        let mut values = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0),
            _ => None,
        });
        Ok(values.next().unwrap_or_default().to_owned())
    }

    /// Runs a statement with parameters of any type, and gives how many rows it has changed.
    pub fn change(&self, sql: &str, parameters: &[Parameter<'_>]) -> Result<u64> {
        self.runtime.block_on(self.client.execute_typed(sql, parameters)).map_err(classify)
    }

    /// Runs a query that gives one text.
    pub fn value(&self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Option<String>> {
        let row = self.runtime.block_on(self.client.query_typed_one(sql, parameters));
        Ok(row.map_err(classify)?.try_get(0)?)
    }

    pub(super) fn start_copy(&self, statement: &str) -> Result<Copy<'_>> {
        let sink = self.runtime.block_on(self.client.copy_in(statement)).map_err(classify)?;
        Ok(Copy { sink: Box::pin(sink), runtime: &self.runtime })
    }
}

/// A `COPY` that is under way. Dropping it fails it.
pub(super) struct Copy<'a> {
    sink: Pin<Box<CopyInSink<Cursor<Vec<u8>>>>>,
    runtime: &'a Handle,
}

impl Copy<'_> {
    pub fn send(&mut self, message: Vec<u8>) -> Result<()> {
        self.runtime.block_on(self.sink.send(Cursor::new(message))).map_err(classify)
    }

    /// Gives how many rows the table kept.
    pub fn finish(mut self) -> Result<u64> {
        self.runtime.block_on(self.sink.as_mut().finish()).map_err(classify)
    }
}

fn text_at(row: &Row, column: usize) -> Result<String> {
    fn read<'a, T: FromSql<'a> + ToString>(row: &'a Row, column: usize) -> Option<String> {
        let value = row.try_get::<_, Option<T>>(column).ok()?;
        Some(value.map_or_default(|value| value.to_string()))
    }
    let readers = [read::<&str>, read::<i64>, read::<i32>, read::<i16>];
    let text = readers.into_iter().find_map(|read| read(row, column));
    text.context(NOT_TEXT)
}
