//! PostgreSQL, through binary COPY.

mod connection;
mod copy;
mod hosts;
mod login;
mod password_file;
mod session;
mod settings;
mod tls;
mod types;
mod verifier;

pub(super) use self::settings::{is_keyword_string, is_url};

use self::{connection::Client, login::Login};
use super::{Column, Connection, Encoded, NewColumn, PARTITION, Server, TableName, Traits, quote};
use crate::columns::Batch;
use anyhow::{Context, Result, anyhow, bail};
use std::{sync::Mutex, time::Duration};

/// The database to be in while creating another.
const MAINTENANCE: &str = "postgres";

const BETWEEN_LOCK_ATTEMPTS: Duration = Duration::from_millis(100);
/// If a second connection is not served in this time, the lock has the only one, and is given up.
const POOL_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Postgres {
    login: Login,
}

impl Postgres {
    /// The server and the database that a URL or a keyword string names.
    pub fn from_target(target: &str) -> Result<(Self, String)> {
        let login = Login::new(target)?;
        let database = login.database().to_owned();
        Ok((Self { login }, database))
    }

    fn client(&self, database: &str) -> Result<Option<Client>> {
        if database.len() > self.traits().longest_name {
            bail!("a database's name can have at most {} bytes", self.traits().longest_name);
        }
        self.login.open(database)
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
        self.login.describe(database)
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
