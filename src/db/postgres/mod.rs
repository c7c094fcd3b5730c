//! PostgreSQL, through binary COPY.

mod catalog;
mod connection;
mod copy;
mod encoding;
mod hosts;
mod login;
mod password_file;
mod script;
mod sequences;
mod session;
mod settings;
mod statements;
mod tls;
mod types;
mod verifier;

pub(super) use self::settings::{is_keyword_string, is_url};

use self::{
    catalog::Details,
    connection::{Client, Unparsed},
    login::Login,
    types::Setting,
};
use super::{
    Access, Column, Database, Dialect, Encoded, Extras, Insert, Kind, Missing, NewColumn,
    NotAllowed, PARTITION, RowRefused, RowVisitor, Schema, TableName,
};
use crate::columns::Batch;
use anyhow::{Context, Result, anyhow, bail};
use std::{sync::Mutex, time::Duration};

const DIALECT: Dialect = Dialect {
    name: "PostgreSQL",
    longest_name: 63,
    most_columns: 1600,
    has_on_conflict: true,
    has_explain: true,
    // A published table cannot be updated without one.
    key_constraint: "PRIMARY KEY",
    contain_script: script::contain,
    folds_names: true,
    change_type: |table, old, new| {
        let change = (Dialect::STANDARD.change_type)(table, old, new);
        format!(
            "{change}{} USING {}::{}",
            new.collation,
            Dialect::STANDARD.quote(&new.name),
            new.declared
        )
    },
    begin: "BEGIN ISOLATION LEVEL READ COMMITTED",
    // Until a table has been analysed, hundreds of keys are taken to match half of it.
    prefer_indexes: Some("SET LOCAL enable_seqscan = off; SET LOCAL jit = off"),
    list_tables: "SELECT tablename::text FROM pg_tables WHERE schemaname = coalesce(nullif($1, ''), current_schema())",
    ..Dialect::STANDARD
};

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
        if database.len() > DIALECT.longest_name {
            bail!("a database's name can have at most {} bytes", DIALECT.longest_name);
        }
        self.login.open(database)
    }

    fn maintenance(&self) -> Result<Client> {
        self.client(MAINTENANCE)?
            .with_context(|| format!("the server has no database {MAINTENANCE:?} to work from"))
    }
}

impl Database for Postgres {
    type Session = Client;

    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn describe(&self, database: &str) -> String {
        self.login.describe(database)
    }

    fn connect(&self, database: &str, missing: Missing) -> Result<Option<Client>> {
        if let Some(client) = self.client(database)? {
            return Ok(Some(client));
        }
        let (maintenance, creation) =
            (self.maintenance()?, format!("CREATE DATABASE {}", DIALECT.quote(database)));
        let unable = "SELECT rolname::text FROM pg_roles WHERE rolname = current_user AND NOT (rolcreatedb OR rolsuper)";
        if let Some(role) = maintenance.query(unable, &[])?.concat().pop() {
            let creation = format!("{creation} OWNER {}", DIALECT.quote(&role));
            return Err(
                anyhow!(NotAllowed::Ungranted(vec![creation])).context("there is no such database")
            );
        }
        match missing {
            Missing::Report => Ok(None),
            Missing::Substitute => Ok(Some(maintenance)),
            // If someone else has just created it, that is as good.
            Missing::Create => match (maintenance.execute(&creation), self.client(database)?) {
                (Err(error), None) => Err(error),
                (_, client) => Ok(client),
            },
        }
    }

    fn databases_like(&self, _: &str) -> Result<Vec<String>> {
        Ok(self
            .maintenance()?
            .query("SELECT datname::text FROM pg_database WHERE datallowconn", &[])?
            .concat())
    }

    fn lock(&self, database: &str, name: &str, on_wait: &dyn Fn()) -> Result<Box<dyn Send + Sync>> {
        let database_to_lock_in = if database.contains(PARTITION) { MAINTENANCE } else { database };
        let client =
            self.connect(database_to_lock_in, Missing::Create)?.context("the database has gone")?;
        let key = format!("millpond {database} {}", name.to_lowercase());
        let key = xxhash_rust::xxh3::xxh3_64(key.as_bytes()).cast_signed();
        // A pool that deals out connections by the transaction would leak a session's lock, and a
        // waiter that stayed in a transaction would keep a connection from the holder.
        for attempt in 0.. {
            client.execute(DIALECT.begin)?;
            if client.query(&format!("SELECT pg_try_advisory_xact_lock({key})::text"), &[])?
                == [["true"]]
            {
                break;
            }
            client.execute("ROLLBACK")?;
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

    fn column_for(&self, column: &NewColumn, _: Option<&Schema>) -> Column {
        let declared = types::declare(column.of_type).to_owned();
        let column = types::column(column.name.clone(), declared, &Setting::UNKNOWN);
        match column.extras {
            // Its type was found with `NaN` taken for a gap.
            Extras::Extremes => Column { extras: Extras::Infinities, ..column },
            _ => column,
        }
    }

    fn encode(&self, batch: &Batch, columns: &[&Column]) -> Encoded {
        encoding::encode(batch, columns)
    }

    fn execute(&self, client: &mut Client, sql: &str) -> Result<()> {
        client.execute(sql)
    }

    fn query(
        &self,
        client: &mut Client,
        sql: &str,
        parameters: &[&str],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()> {
        client.for_each_row(sql, parameters, visit)
    }

    fn access(&self, client: &mut Client, table: &TableName) -> Result<Access> {
        catalog::access(client, table)
    }

    fn schema(&self, client: &mut Client, table: &TableName) -> Result<Option<Schema>> {
        catalog::schema(client, table)
    }

    fn insert(&self, client: &mut Client, insert: Insert<'_>) -> Result<u64> {
        let details = Details::of(insert.schema);
        // A statement's own count leaves out the rows that were sent on.
        let added = || {
            if details.routes_rows {
                catalog::rows_added(client, &insert.schema.table)
            } else {
                Ok(0)
            }
        };
        let before = added()?;
        let counted = match insert.key.is_empty() && details.takes_copy {
            true => copy::copy(client, &insert),
            false => statements::insert(client, &insert),
        };
        let is_parsed_there =
            insert.columns.iter().any(|it| matches!(it.kind, Kind::Other | Kind::OtherText));
        let counted = counted.map_err(|error| match is_parsed_there && error.is::<Unparsed>() {
            true => error.context(RowRefused),
            false => error,
        })?;
        let kept = counted.max(added()? - before).min(insert.rows.len() as u64);
        sequences::catch_up(client, &insert).map(|()| kept)
    }
}
