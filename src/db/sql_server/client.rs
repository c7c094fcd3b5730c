//! Requests on one session.
//!
//! 1. No request is believed until the server has shown that it reached the end. A killed session's
//!    answer looks like success, with fewer rows or with no commit.
//! 2. A connection that is out of step is closed, since anything sent on it would hang.

use super::{
    errors::{NEEDS_UNICODE, classify, cut_short},
    login::{Login, Tds},
    script,
};
use crate::db::{NOT_TEXT, RowVisitor, TargetOptions, Transient, connection::all_rows};
use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use std::time::Duration;
use tiberius::{ColumnData, ColumnType, QueryStream, Row, ToSql, error::Error};
use tokio::runtime::Handle;

/// The column of the row that ends each answer.
const END: &str = "millpond_end";

/// Without the first, most errors end only their own statement, and the rest could be committed. A
/// bulk load's count needs the second, and filtered indexes need the others.
const SETTINGS: &str = "SET XACT_ABORT ON; SET NOCOUNT OFF; SET ANSI_NULLS, ANSI_PADDING, ANSI_WARNINGS, QUOTED_IDENTIFIER ON";

pub(in crate::db) struct Client {
    /// `None` once it is closed.
    pub(super) tds: Option<Tds>,
    pub runtime: Handle,
    pub options: TargetOptions,
    pub is_in_transaction: bool,
    pub command_timeout: Option<Duration>,
}

impl Client {
    pub(super) fn open(login: &Login, database: &str, options: TargetOptions) -> Result<Self> {
        let runtime = Handle::current();
        let tds = Some(runtime.block_on(login.connect(database))?);
        let mut client = Self {
            tds,
            runtime,
            options,
            is_in_transaction: false,
            command_timeout: login.settings.command_timeout,
        };
        client.run(SETTINGS)?;
        Ok(client)
    }

    pub(super) fn take_tds(&mut self) -> Result<Tds> {
        self.tds.take().context("the connection is closed").context(Transient)
    }

    /// Runs statements of our own, and gives the number of rows that the last one affected.
    pub fn run(&mut self, sql: &str) -> Result<u64> {
        self.request(async |tds| read(tds.simple_query(with_end(sql)).await?, drop).await)
    }

    /// Runs batches that may have to stand alone, and may change the session's settings.
    pub fn run_script(&mut self, sql: &str) -> Result<()> {
        for batch in script::batches(sql) {
            self.request(async |tds| tds.simple_query(batch).await?.into_results().await)?;
        }
        // A killed session would not answer this.
        self.run(SETTINGS).map(drop)
    }

    pub fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>> {
        all_rows(|visit| self.for_each_row(sql, parameters, visit))
    }

    pub fn for_each_row(
        &mut self,
        sql: &str,
        parameters: &[&str],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()> {
        self.call(sql, &Vec::from_iter(parameters.iter().map(|text| text as &dyn ToSql)), visit)
    }

    /// Runs statements with parameters, and gives their rows as text.
    pub fn call(
        &mut self,
        sql: &str,
        parameters: &[&dyn ToSql],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()> {
        // The answer is read to its end, whatever happens, so that the connection can go on.
        let mut visited = Ok(());
        let visit = |row| {
            if visited.is_ok() {
                visited = texts_of(row).and_then(&mut *visit);
            }
        };
        self.request(async |tds| read(tds.query(with_end(sql), parameters).await?, visit).await)?;
        visited
    }

    fn request<T>(&mut self, work: impl AsyncFnOnce(&mut Tds) -> tiberius::Result<T>) -> Result<T> {
        let mut tds = self.take_tds()?;
        let result = self.runtime.block_on(work(&mut tds));
        self.tds = matches!(result, Ok(_) | Err(Error::Server(_))).then_some(tds);
        result.map_err(classify)
    }
}

/// The new line ends any comment.
fn with_end(sql: &str) -> String {
    format!("{sql}\n;SELECT CAST(@@ROWCOUNT AS bigint) AS {END}")
}

/// Visits the rows before the end, and gives the count that is in the end.
async fn read(answer: QueryStream<'_>, mut visit: impl FnMut(Row)) -> tiberius::Result<u64> {
    let (mut rows, mut count) = (answer.into_row_stream(), None);
    while let Some(row) = rows.try_next().await? {
        match row.columns() {
            [only] if only.name() == END => count = row.try_get::<i64, _>(0)?,
            _ => visit(row),
        }
    }
    count.map(i64::unsigned_abs).ok_or_else(cut_short)
}

fn texts_of(row: Row) -> Result<Vec<String>> {
    for (column, value) in row.cells() {
        if let ColumnType::BigVarChar | ColumnType::BigChar | ColumnType::Text =
            column.column_type()
            && let ColumnData::String(Some(text)) = value
        {
            ensure!(!is_misread_utf8(text), NEEDS_UNICODE);
        }
    }
    row.into_iter().map(text_of).collect()
}

/// tiberius reads UTF-8 as code page 1252, and does not tell which a column has.
fn is_misread_utf8(text: &str) -> bool {
    let (bytes, _, has_lost_some) = encoding_rs::WINDOWS_1252.encode(text);
    !text.is_ascii() && !has_lost_some && str::from_utf8(&bytes).is_ok()
}

fn text_of(value: ColumnData<'_>) -> Result<String> {
    fn printed(value: Option<impl ToString>) -> String {
        value.map_or_default(|value| value.to_string())
    }
    Ok(match value {
        ColumnData::String(text) => text.unwrap_or_default().into_owned(),
        ColumnData::Bit(bit) => printed(bit.map(u8::from)),
        ColumnData::U8(number) => printed(number),
        ColumnData::I16(number) => printed(number),
        ColumnData::I32(number) => printed(number),
        ColumnData::I64(number) => printed(number),
        ColumnData::Guid(id) => printed(id),
        _ => bail!(NOT_TEXT),
    })
}
