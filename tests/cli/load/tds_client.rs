//! Asks SQL Server, or its stand-in, for the tests.

use jiff::{
    SignedDuration,
    civil::{DateTime, date},
};
use tiberius::{Client, ColumnData, Config, SqlBrowser, error::Error, time};
use tokio::{net::TcpStream, runtime::Runtime};
use tokio_util::compat::{Compat, TokioAsyncWriteCompatExt};

pub struct Session {
    client: Client<Compat<TcpStream>>,
    runtime: Runtime,
}

/// Runs a batch on a connection of its own.
pub fn run(target: &str, sql: &str) -> Result<String, Error> {
    Session::open(target)?.run(sql)
}

impl Session {
    pub fn open(target: &str) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut config = Config::from_ado_string(target)?;
        loop {
            let socket = runtime.block_on(TcpStream::connect_named(&config))?;
            socket.set_nodelay(true)?;
            match runtime.block_on(Client::connect(config.clone(), socket.compat_write())) {
                Err(Error::Routing { host, port }) => {
                    config.host(host);
                    config.port(port);
                }
                client => return Ok(Self { client: client?, runtime }),
            }
        }
    }

    /// Gives the rows as lines, with `|` between their values.
    pub fn run(&mut self, sql: &str) -> Result<String, Error> {
        let results =
            self.with_client(async |client| client.simple_query(sql).await?.into_results().await)?;
        let line = |row: tiberius::Row| {
            let values = row.into_iter().map(|value| text(value).unwrap_or("NULL".to_owned()));
            values.collect::<Vec<_>>().join("|")
        };
        Ok(results.into_iter().flatten().map(line).collect::<Vec<_>>().join("\n"))
    }

    pub fn with_client<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Client<Compat<TcpStream>>) -> T,
    ) -> T {
        self.runtime.block_on(work(&mut self.client))
    }
}

/// Numbers and times have no zeros at their end, whatever their column's scale.
fn text(value: ColumnData) -> Option<String> {
    let since_1900 = |days: i64, milliseconds: i64| {
        moment(
            date(1900, 1, 1).at(0, 0, 0, 0)
                + SignedDuration::from_millis(days * 86_400_000 + milliseconds),
        )
    };
    Some(match value {
        ColumnData::Bit(bit) => u8::from(bit?).to_string(),
        ColumnData::U8(number) => number?.to_string(),
        ColumnData::I16(number) => number?.to_string(),
        ColumnData::I32(number) => number?.to_string(),
        ColumnData::I64(number) => number?.to_string(),
        ColumnData::F32(number) => format!("{:?}", number?).trim_end_matches(".0").to_owned(),
        ColumnData::F64(number) => format!("{:?}", number?).trim_end_matches(".0").to_owned(),
        ColumnData::Numeric(number) => {
            bigdecimal::BigDecimal::new(number?.value().into(), number?.scale().into())
                .normalized()
                .to_plain_string()
        }
        ColumnData::String(text) => text?.into_owned(),
        ColumnData::Xml(xml) => xml?.to_string(),
        ColumnData::Guid(id) => id?.to_string(),
        ColumnData::Binary(bytes) => {
            bytes?.iter().fold("0x".to_owned(), |text, byte| text + &format!("{byte:02x}"))
        }
        ColumnData::Date(day) => {
            civil(time::DateTime2::new(day?, time::Time::new(0, 0))).date().to_string()
        }
        ColumnData::Time(clock) => {
            civil(time::DateTime2::new(time::Date::new(0), clock?)).time().to_string()
        }
        ColumnData::DateTime2(at) => moment(civil(at?)),
        ColumnData::DateTimeOffset(at) => {
            let (utc, offset) = (civil(at?.datetime2()), at?.offset());
            let (local, sign) = (
                utc + SignedDuration::from_mins(offset.into()),
                if offset < 0 { '-' } else { '+' },
            );
            format!("{}{sign}{:02}:{:02}", moment(local), offset.abs() / 60, offset.abs() % 60)
        }
        ColumnData::DateTime(at) => {
            since_1900(at?.days().into(), (i64::from(at?.seconds_fragments()) * 10 + 1) / 3)
        }
        ColumnData::SmallDateTime(at) => {
            since_1900(at?.days().into(), i64::from(at?.seconds_fragments()) * 60_000)
        }
    })
}

fn civil(at: time::DateTime2) -> DateTime {
    let nanoseconds = at.time().increments() * 10_u64.pow(9 - u32::from(at.time().scale()));
    let days = SignedDuration::from_hours(24 * i64::from(at.date().days()));
    date(1, 1, 1).at(0, 0, 0, 0) + days + SignedDuration::from_nanos(nanoseconds as i64)
}

fn moment(at: DateTime) -> String {
    format!("{} {}", at.date(), at.time())
}
