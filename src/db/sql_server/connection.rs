use super::{
    bulk::Bulk,
    catalog,
    login::{Login, Tds},
    quote, quote_table, staging,
};
use crate::db::{
    Connection, Insert, NOT_TEXT, NameTaken, OptionalIndex, RowRefused, RowVisitor, Schema,
    TableName, TargetOptions, Transient,
};
use anyhow::{Context, Result, anyhow, bail};
use futures::TryStreamExt;
use std::time::Duration;
use tiberius::{ColumnData, ToSql, error::Error};
use tokio::runtime::Handle;

/// Lost connections, lost races, and Azure's throttling and moves.
const TRANSIENT_ERRORS: [u32; 23] = [
    233, 997, 1204, 1205, 1222, 1807, 4060, 4221, 4891, 10060, 10928, 10929, 10936, 40143, 40197,
    40501, 40540, 40613, 42108, 42109, 49918, 49919, 49920,
];
/// Broken constraints, values that do not convert, and values that do not fit.
const REFUSALS: [u32; 17] =
    [220, 241, 242, 245, 511, 515, 547, 1946, 2601, 2627, 2628, 4815, 6522, 8114, 8115, 8152, 8169];
/// XML that is not well formed, and XML that breaks its schema.
const XML_REFUSALS: [std::ops::Range<u32>; 2] = [9400..9500, 6900..7000];
/// An index, a column and a table.
const TAKEN_NAMES: [u32; 3] = [1913, 2705, 2714];
/// The login is not let in.
const DENIALS: [u32; 5] = [916, 4060, 18456, 40532, 40615];

#[derive(Debug, thiserror::Error)]
#[error("{message} (error {number})")]
struct ServerError {
    number: u32,
    message: String,
}

pub(super) fn number_of(error: &anyhow::Error) -> Option<u32> {
    error.downcast_ref().map(|ServerError { number, .. }| *number)
}

pub(super) fn is_denial(error: &anyhow::Error) -> bool {
    number_of(error).is_some_and(|number| DENIALS.contains(&number))
}

pub(super) fn classify(error: Error) -> anyhow::Error {
    let token = match error {
        Error::Server(token) => token,
        Error::Io { message, .. } => return anyhow!(message).context(Transient),
        error => return error.into(),
    };
    let number = token.code();
    let error = anyhow!(ServerError { number, message: token.message().to_owned() });
    let is_about_xml = XML_REFUSALS.iter().any(|range| range.contains(&number));
    match () {
        () if TRANSIENT_ERRORS.contains(&number) => error.context(Transient),
        () if REFUSALS.contains(&number) || is_about_xml => error.context(RowRefused),
        () if TAKEN_NAMES.contains(&number) => error.context(NameTaken),
        () => error,
    }
}

pub(super) struct Client {
    /// `None` once a request has been left unfinished, since anything sent after that would hang.
    pub tds: Option<Tds>,
    pub runtime: Handle,
    pub options: TargetOptions,
    pub command_timeout: Option<Duration>,
}

impl Client {
    pub fn open(login: &Login, database: &str, options: TargetOptions) -> Result<Self> {
        let runtime = Handle::current();
        let tds = Some(runtime.block_on(login.connect(database))?);
        let mut client =
            Self { tds, runtime, options, command_timeout: login.settings.command_timeout };
        // Otherwise most errors end only their own statement, and the rest could be committed.
        client.execute("SET XACT_ABORT ON")?;
        Ok(client)
    }

    pub fn take_tds(&mut self) -> Result<Tds> {
        self.tds.take().context("the connection is closed").context(Transient)
    }

    fn request<T>(&mut self, work: impl AsyncFnOnce(&mut Tds) -> tiberius::Result<T>) -> Result<T> {
        let mut tds = self.take_tds()?;
        let result = self.runtime.block_on(work(&mut tds));
        self.tds = matches!(result, Ok(_) | Err(Error::Server(_))).then_some(tds);
        result.map_err(classify)
    }
}

impl Connection for Client {
    fn execute(&mut self, sql: &str) -> Result<()> {
        // Scripts from Microsoft's tools have `GO` between their batches. Their `USE` would take the
        // rows that follow to another database than the target.
        let is_use = |line: &str| {
            line.trim_start().get(..4).is_some_and(|start| start.eq_ignore_ascii_case("USE "))
        };
        let lines: Vec<_> = sql.split_inclusive('\n').filter(|line| !is_use(line)).collect();
        let batches = lines.split(|line| line.trim().eq_ignore_ascii_case("GO")).map(<[_]>::concat);
        for batch in batches.filter(|batch| !batch.trim().is_empty()) {
            self.request(async |tds| tds.simple_query(batch).await?.into_results().await)?;
        }
        Ok(())
    }

    fn for_each_row(
        &mut self,
        sql: &str,
        parameters: &[&str],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()> {
        let parameters: Vec<_> = parameters.iter().map(|text| text as &dyn ToSql).collect();
        self.request(async |tds| {
            let (mut rows, mut visited) =
                (tds.query(sql, &parameters).await?.into_row_stream(), Ok(()));
            // The reply is read to its end, whatever happens, so that the connection can go on.
            while let Some(row) = rows.try_next().await? {
                visited = visited
                    .and_then(|()| visit(row.into_iter().map(text_of).collect::<Result<_>>()?));
            }
            Ok(visited)
        })?
    }

    fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN TRANSACTION")
    }

    fn schema(&mut self, table: &TableName) -> Result<Option<Schema>> {
        catalog::schema(self, table)
    }

    fn tables_beside(&mut self, table: &TableName) -> Result<Vec<String>> {
        catalog::tables_beside(self, table)
    }

    fn optional_indexes(&mut self, table: &TableName) -> Result<Vec<OptionalIndex>> {
        catalog::optional_indexes(self, table)
    }

    fn has_index_on(&mut self, table: &TableName, column: &str) -> Result<bool> {
        Ok(catalog::index_columns(self, table, "k.key_ordinal = 1")?
            .iter()
            .any(|row| row[1] == column))
    }

    fn has_table(&mut self, table: &TableName) -> Result<bool> {
        Ok(catalog::find(self, table)?.is_some())
    }

    fn set_savepoint(&mut self) -> Result<()> {
        self.execute("SAVE TRANSACTION millpond; SET XACT_ABORT OFF")
    }

    fn release_savepoint(&mut self) -> Result<()> {
        self.execute("SET XACT_ABORT ON")
    }

    fn return_to_savepoint(&mut self) -> Result<()> {
        self.execute("SET XACT_ABORT ON; ROLLBACK TRANSACTION millpond")
    }

    fn insert(&mut self, insert: Insert<'_>) -> Result<()> {
        let known = catalog::columns(self, &insert.schema.table)?;
        let find = |name: &String| {
            known
                .iter()
                .find(|column| column.name == *name)
                .with_context(|| format!("the column {name:?} has gone"))
        };
        let columns: Vec<_> =
            insert.columns.iter().map(|column| find(&column.name)).collect::<Result<_>>()?;
        if let Some(reason) = staging::reason_for(&insert, &columns) {
            return staging::insert(self, &insert, &columns, &reason);
        }
        let bulk = Bulk {
            table: quote_table(&insert.schema.table),
            columns: columns
                .iter()
                .map(|column| (quote(&column.name), column.of_type.wire()))
                .collect(),
            options: self.options,
        };
        bulk.send(self, &insert)
    }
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
