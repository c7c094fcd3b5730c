//! SQL Server and Azure SQL, through TDS bulk loads.

mod bulk;
mod catalog;
mod client;
mod errors;
mod indexes;
mod insert;
mod limits;
mod login;
mod long_values;
mod pairs;
mod script;
mod settings;
mod socket;
mod staging;
mod types;
mod wire;

pub(super) use settings::is_connection_string;

use self::{client::Client, login::Login, settings::Settings, types::SqlType};
use super::{
    Access, Column, Database, Dialect, Insert, Missing, NewColumn, PARTITION, Right, RowVisitor,
    Schema, TableName, TargetOptions, Transient,
    connection::{COMMIT, ROLLBACK},
    table_name::until_closing,
};
use crate::Remedy;
use anyhow::{Result, anyhow, bail, ensure};
use std::sync::Mutex;

/// The database to be in while listing or creating others.
const MASTER: &str = "master";

/// The login cannot open the database, which may be missing, forbidden or on its way up.
const CANNOT_OPEN_DATABASE: u32 = 4060;
/// Azure tells a token only this, also if the database is missing or is being scaled.
const LOGIN_FAILED: u32 = 18456;

const DIALECT: Dialect = Dialect {
    name: "SQL Server",
    most_columns: 1024,
    second_decimals: 7,
    quotes: ['[', ']'],
    parameter_prefix: "@P",
    text_type: "nvarchar(max)",
    change_type: |table, old, new| {
        let nulls = if old.is_nullable { "NULL" } else { "NOT NULL" };
        format!(
            "ALTER TABLE {} ALTER COLUMN {} {}{} {nulls}",
            quote_table(table),
            quote(&new.name),
            new.declared,
            new.collation
        )
    },
    begin: "BEGIN TRANSACTION",
    set_savepoint: "SAVE TRANSACTION millpond; SET XACT_ABORT OFF",
    release_savepoint: "SET XACT_ABORT ON",
    return_to_savepoint: "SET XACT_ABORT ON; ROLLBACK TRANSACTION millpond",
    list_tables: "SELECT name FROM sys.tables WHERE schema_id = SCHEMA_ID(@P1) OR (@P1 = N'' AND schema_id = SCHEMA_ID())",
    ..Dialect::STANDARD
};

pub(super) struct SqlServer {
    login: Login,
    options: TargetOptions,
}

impl SqlServer {
    /// The server and the database that an ADO.NET connection string names, and any warnings.
    pub fn from_connection_string(
        text: &str,
        options: TargetOptions,
    ) -> Result<(Self, String, Vec<String>)> {
        let mut settings = Settings::parse(text)?;
        let (database, warnings) = (settings.database.clone(), settings.warnings.split_off(0));
        Ok((Self { login: Login::new(settings), options }, database, warnings))
    }

    fn client(&self, database: &str) -> Result<Client> {
        let longest = DIALECT.longest_name;
        ensure!(
            database.encode_utf16().count() <= longest,
            "a database's name can have at most {longest} characters"
        );
        Client::open(&self.login, database, self.options)
    }

    /// `None` if there is no such database.
    fn client_if_any(&self, database: &str) -> Result<Option<Client>> {
        let error = match self.client(database) {
            Ok(client) => return Ok(Some(client)),
            Err(error) => error,
        };
        let number = errors::number_of(&error);
        let is_token_refused = number == Some(LOGIN_FAILED) && self.login.uses_a_token();
        if number == Some(CANNOT_OPEN_DATABASE) || is_token_refused {
            let is_it = |name: &String| name.to_lowercase() == database.to_lowercase();
            if self.databases()?.is_some_and(|names| !names.iter().any(is_it)) {
                return Ok(None);
            }
        }
        Err(if is_token_refused && self.login.has_been_admitted() {
            error.context(Transient)
        } else {
            error
        })
    }

    /// Azure lets nobody into `tempdb`, and elsewhere few may create tables there.
    fn tempdb(&self) -> Result<Client> {
        let nowhere = "a dry run tries the DDL in tempdb if the database is missing, and this login cannot: create the database first";
        let mut client = match self.client("tempdb") {
            Err(error) if errors::is_denial(&error) => bail!(nowhere),
            opened => opened?,
        };
        let any = TableName { schema: None, name: "millpond".to_owned() };
        ensure!(catalog::access(&mut client, &any)?.allows(Right::Create), nowhere);
        Ok(client)
    }

    /// `None` if the login may not enter `master`, as is usual for an Azure database's own users.
    fn master(&self) -> Result<Option<Client>> {
        match self.client(MASTER) {
            Err(error) if errors::is_denial(&error) => Ok(None),
            opened => opened.map(Some),
        }
    }

    fn databases(&self) -> Result<Option<Vec<String>>> {
        let list = |mut master: Client| master.query("SELECT name FROM sys.databases", &[]);
        Ok(self.master()?.map(list).transpose()?.map(|rows| rows.concat()))
    }
}

impl Database for SqlServer {
    type Session = Client;

    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn describe(&self, database: &str) -> String {
        format!("{}/{database}", self.login.address())
    }

    fn connect(&self, database: &str, missing: Missing) -> Result<Option<Client>> {
        if let Some(client) = self.client_if_any(database)? {
            return Ok(Some(client));
        }
        ensure!(
            self.options.create_databases,
            Remedy::CreateDatabases.helps("there is no such database")
        );
        match missing {
            Missing::Report => Ok(None),
            Missing::Substitute => self.tempdb().map(Some),
            // If someone else has just created it, that is as good.
            Missing::Create => {
                let created = self
                    .client(MASTER)?
                    .run_script(&format!("CREATE DATABASE {}", quote(database)));
                let gone = || created.err().unwrap_or_else(|| anyhow!(Transient));
                self.client_if_any(database)?.ok_or_else(gone).map(Some)
            }
        }
    }

    fn databases_like(&self, _: &str) -> Result<Vec<String>> {
        Ok(self.databases()?.unwrap_or_default())
    }

    fn lock(&self, database: &str, name: &str, on_wait: &dyn Fn()) -> Result<Box<dyn Send + Sync>> {
        let mut connection = match database.contains(PARTITION) {
            true => self.master()?,
            false => self.connect(database, Missing::Create)?,
        };
        let place = format!("{database} {name}").to_lowercase();
        let resource = format!("millpond {:016x}", xxhash_rust::xxh3::xxh3_64(place.as_bytes()));
        // The lock only spares a second load from being refused, so there need not be one.
        if let Some(connection) = &mut connection {
            let mut is_granted_within = |milliseconds: i32| {
                let sql = format!(
                    "DECLARE @result int; EXEC @result = sp_getapplock @Resource = @P1, @LockMode = 'Exclusive', @LockOwner = 'Session', @LockTimeout = {milliseconds}; SELECT @result"
                );
                anyhow::Ok(
                    !connection.query(&sql, &[&resource])?.concat().concat().starts_with('-'),
                )
            };
            if !is_granted_within(0)? {
                on_wait();
                ensure!(is_granted_within(-1)?, Transient);
            }
        }
        Ok(Box::new(Mutex::new(connection)))
    }

    fn column_for(&self, column: &NewColumn, _: Option<&Schema>) -> Column {
        SqlType::new_column(column)
    }

    fn execute(&self, client: &mut Client, sql: &str) -> Result<()> {
        let Dialect { begin, set_savepoint, release_savepoint, return_to_savepoint, .. } = DIALECT;
        if [begin, COMMIT, ROLLBACK].contains(&sql) {
            client.is_in_transaction = sql == begin;
        } else if ![set_savepoint, release_savepoint, return_to_savepoint].contains(&sql) {
            return client.run_script(sql);
        }
        client.run(sql).map(drop)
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
        insert::insert(client, &insert)
    }
}

fn quote(name: &str) -> String {
    DIALECT.quote(name)
}

fn quote_table(table: &TableName) -> String {
    DIALECT.quote_table(table)
}

fn literal(text: &str) -> String {
    format!("N'{}'", text.replace('\'', "''"))
}
