//! PostgreSQL, through binary COPY.

mod connection;
mod copy;
mod tls;
mod types;

use self::{
    connection::{Client, classify},
    tls::Verification,
};
use super::{
    Column, Connection, Encoded, NewColumn, PARTITION, Server, TableName, Traits, Transient, quote,
};
use crate::columns::Batch;
use anyhow::{Context, Result, anyhow, bail};
use std::{
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::runtime::Handle;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
    error::SqlState,
};
use tokio_postgres_rustls::MakeRustlsConnect;

/// The database to be in while creating another.
const MAINTENANCE: &str = "postgres";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

const BETWEEN_LOCK_ATTEMPTS: Duration = Duration::from_millis(100);
/// If a second connection is not served in this time, the lock has the only one, and is given up.
const POOL_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Postgres {
    config: Config,
    verification: Verification,
    tls: OnceLock<MakeRustlsConnect>,
    /// A server that has never answered is more likely mistyped than down, so that is not retried.
    has_answered: AtomicBool,
}

impl Postgres {
    /// The server and the database that a URL names. No error repeats any part of the URL.
    pub fn from_url(url: &str) -> Result<(Self, String)> {
        let after_credentials = url.rfind('@').unwrap_or(0);
        let (address, query) = url.split_at(
            url[after_credentials..].find('?').map_or(url.len(), |mark| after_credentials + mark),
        );
        let (ours, others): (Vec<_>, Vec<_>) = query
            .trim_start_matches('?')
            .split('&')
            .filter(|pair| !pair.is_empty())
            .partition(|pair| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert="));
        let setting = |key: &str, variable| {
            let given = ours.iter().find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
            given
                .map(|value| {
                    percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned()
                })
                .or_else(|| std::env::var(variable).ok())
        };
        let (_, address) = address.split_once("://").unwrap_or_default();
        // With a second `@`, the end of a password would be taken for the host, and printed.
        let (credentials, place) =
            address.rsplit_once('@').map_or((String::new(), address), |(credentials, place)| {
                (credentials.replace('@', "%40") + "@", place)
            });
        let unreadable = "the PostgreSQL URL cannot be read: expected postgres://user:password@host:port/database, with known options and special characters percent-encoded";
        let mut config: Config = format!("postgres://{credentials}{place}?{}", others.join("&"))
            .parse()
            .map_err(|_| anyhow!(unreadable))?;

        let (mode, verification) = match (
            setting("sslmode", "PGSSLMODE").as_deref(),
            setting("sslrootcert", "PGSSLROOTCERT"),
        ) {
            (Some("disable"), _) => (SslMode::Disable, Verification::None),
            (None | Some("allow" | "prefer"), None) => (SslMode::Prefer, Verification::None),
            (Some("require"), None) => (SslMode::Require, Verification::None),
            (None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full"), root) => (
                SslMode::Require,
                Verification::Against(root.filter(|root| root != "system").map(Into::into)),
            ),
            _ => bail!("sslmode must be disable, prefer, require, verify-ca or verify-full"),
        };
        config.ssl_mode(mode);
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            config.host("localhost");
        }
        if let Some(password) =
            std::env::var_os("PGPASSWORD").filter(|_| config.get_password().is_none())
        {
            config.password(password.as_encoded_bytes());
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("millpond");
        }
        let database = config
            .get_dbname()
            .or(config.get_user())
            .context("the PostgreSQL URL names no database")?
            .to_owned();
        Ok((
            Self { config, verification, tls: OnceLock::new(), has_answered: false.into() },
            database,
        ))
    }

    fn client(&self, database: &str) -> Result<Option<Client>> {
        if database.len() > self.traits().longest_name {
            bail!("a database's name can have at most {} bytes", self.traits().longest_name);
        }
        let tls = match self.tls.get() {
            Some(tls) => tls,
            None => tls::connector(&self.verification).map(|tls| self.tls.get_or_init(|| tls))?,
        };
        let runtime = Handle::current();
        match runtime.block_on(self.config.clone().dbname(database).connect(tls.clone())) {
            Ok((client, connection)) => {
                self.has_answered.store(true, Relaxed);
                runtime.spawn(connection);
                Ok(Some(Client::new(client, runtime)))
            }
            Err(error) if error.code() == Some(&SqlState::INVALID_CATALOG_NAME) => Ok(None),
            Err(error) if error.code().is_none() && !self.has_answered.load(Relaxed) => {
                Err(error.into())
            }
            Err(error) if error.code().is_none() => Err(anyhow!(error).context(Transient)),
            Err(error) => Err(classify(error)),
        }
    }

    fn maintenance(&self) -> Result<Client> {
        self.client(MAINTENANCE)?
            .with_context(|| format!("the server has no database {MAINTENANCE:?} to work from"))
    }
}

impl Server for Postgres {
    fn traits(&self) -> Traits {
        Traits {
            name: "PostgreSQL",
            longest_name: 63,
            is_loosely_typed: false,
            has_one_writer: false,
            second_decimals: 6,
            parameter_prefix: "$",
            text_type: "text",
        }
    }

    fn describe(&self, database: &str) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(host)) => host.as_str(),
            _ => "",
        };
        let port = self.config.get_ports().first().map_or_default(|port| format!(":{port}"));
        format!("postgres://{host}{port}/{database}")
    }

    fn connect(&self, database: &str) -> Result<Option<Box<dyn Connection>>> {
        Ok(self.client(database)?.map(|client| Box::new(client) as Box<dyn Connection>))
    }

    fn create(&self, database: &str) -> Result<Box<dyn Connection>> {
        if let Some(connection) = self.connect(database)? {
            return Ok(connection);
        }
        // If someone else has just created it, that is as good.
        let created = self.maintenance()?.execute(&format!("CREATE DATABASE {}", quote(database)));
        self.connect(database)?
            .ok_or_else(|| created.err().unwrap_or_else(|| anyhow!("the database has gone")))
    }

    fn scratch(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.maintenance()?))
    }

    fn databases_like(&self, _: &str) -> Result<Vec<String>> {
        Ok(self
            .maintenance()?
            .query("SELECT datname::text FROM pg_database WHERE datallowconn", &[])?
            .concat())
    }

    fn lock(
        &self,
        database: &str,
        table: &str,
        on_wait: &dyn Fn(),
    ) -> Result<Box<dyn Send + Sync>> {
        let database_to_lock_in = if database.contains(PARTITION) { MAINTENANCE } else { database };
        let mut client = self.create(database_to_lock_in)?;
        let key =
            format!("millpond {database} {}", self.parse_table_name(table).name.to_lowercase());
        let key = xxhash_rust::xxh3::xxh3_64(key.as_bytes()).cast_signed();
        // A pool that deals out connections by the transaction would leak a session's lock, and a
        // waiter that stayed in a transaction would keep a connection from the holder.
        for attempt in 0.. {
            client.begin()?;
            if client.query(&format!("SELECT pg_try_advisory_xact_lock({key})::text"), &[])?
                == [["true"]]
            {
                break;
            }
            client.roll_back()?;
            (attempt == 0).then(on_wait);
            std::thread::sleep(BETWEEN_LOCK_ATTEMPTS);
        }
        // This also ends the query's snapshot, which would hold back vacuums.
        client.execute("SET LOCAL idle_in_transaction_session_timeout = 0")?;
        let leaves_room = self
            .client(database_to_lock_in)?
            .is_some_and(|other| other.answers_within(POOL_PATIENCE));
        Ok(Box::new(Mutex::new(leaves_room.then_some(client))))
    }

    fn parse_table_name(&self, name: &str) -> TableName {
        let (schema, name) = name
            .split_once('.')
            .map_or((None, name), |(schema, name)| (Some(schema.to_owned()), name));
        TableName { schema, name: name.to_owned() }
    }

    fn column_for(&self, column: &NewColumn) -> Column {
        types::column(column.name.clone(), types::declare(column.of_type).to_owned())
    }

    fn encode(&self, batch: &Batch, columns: &[&Column]) -> Encoded {
        copy::encode(batch, columns)
    }
}
