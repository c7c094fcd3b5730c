//! SQL Server and Azure SQL, through TDS bulk loads.

mod bulk;
mod catalog;
mod client;
mod connection;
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
    Column, Connection, NewColumn, PARTITION, Server, TableName, TargetOptions, Traits, Transient,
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

const TRAITS: Traits = Traits {
    name: "SQL Server",
    longest_name: 128,
    is_loosely_typed: false,
    has_one_writer: false,
    second_decimals: 7,
    parameter_prefix: "@P",
    text_type: "nvarchar(max)",
};

pub(super) struct SqlServer {
    login: Login,
    options: TargetOptions,
    warnings: Vec<String>,
}

impl SqlServer {
    /// The server and the database that an ADO.NET connection string names.
    pub fn from_connection_string(text: &str, options: TargetOptions) -> Result<(Self, String)> {
        let mut settings = Settings::parse(text)?;
        let (database, warnings) = (settings.database.clone(), settings.warnings.split_off(0));
        Ok((Self { login: Login::new(settings), options, warnings }, database))
    }

    fn client(&self, database: &str) -> Result<Client> {
        let longest = TRAITS.longest_name;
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
        ensure!(catalog::rights(&mut client, &any)?.iter().any(|right| right == "CREATE"), nowhere);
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

impl Server for SqlServer {
    fn traits(&self) -> Traits {
        TRAITS
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn describe(&self, database: &str) -> String {
        format!("{}/{database}", self.login.address())
    }

    fn connect(&self, database: &str) -> Result<Option<Box<dyn Connection>>> {
        Ok(self.client_if_any(database)?.map(|client| Box::new(client) as _))
    }

    fn check_may_create(&self) -> Result<()> {
        ensure!(
            self.options.create_databases,
            Remedy::CreateDatabases.helps("there is no such database")
        );
        Ok(())
    }

    fn create(&self, database: &str) -> Result<Box<dyn Connection>> {
        if let Some(connection) = self.connect(database)? {
            return Ok(connection);
        }
        self.check_may_create()?;
        // If someone else has just created it, that is as good.
        let created = self.client(MASTER)?.execute(&format!("CREATE DATABASE {}", quote(database)));
        self.connect(database)?.ok_or_else(|| created.err().unwrap_or_else(|| anyhow!(Transient)))
    }

    fn scratch(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.tempdb()?))
    }

    fn databases_like(&self, _: &str) -> Result<Vec<String>> {
        Ok(self.databases()?.unwrap_or_default())
    }

    fn lock(
        &self,
        database: &str,
        table: &str,
        on_wait: &dyn Fn(),
    ) -> Result<Box<dyn Send + Sync>> {
        let mut connection = match database.contains(PARTITION) {
            true => self.master()?.map(|master| Box::new(master) as Box<dyn Connection>),
            false => Some(self.create(database)?),
        };
        let place = format!("{database} {}", self.parse_table_name(table).name).to_lowercase();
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

    fn parse_table_name(&self, name: &str) -> TableName {
        let (schema, name) = match unbracket(name) {
            Some((schema, rest)) if rest.starts_with('.') => (Some(schema), &rest[1..]),
            Some((_, "")) => (None, name),
            _ => name
                .split_once('.')
                .map_or((None, name), |(schema, name)| (Some(schema.into()), name)),
        };
        let unquoted = unbracket(name).filter(|(_, rest)| rest.is_empty());
        TableName { schema, name: unquoted.map_or(name.to_owned(), |(name, _)| name) }
    }

    fn column_for(&self, column: &NewColumn) -> Column {
        SqlType::new_column(column)
    }

    fn overwrite(&self, _: &[&str], _: &[&str]) -> Option<String> {
        None
    }

    fn quote(&self, name: &str) -> String {
        quote(name)
    }
}

fn quote(name: &str) -> String {
    format!("[{}]", name.replace(']', "]]"))
}

fn quote_table(table: &TableName) -> String {
    table.quoted_by(quote)
}

fn literal(text: &str) -> String {
    format!("N'{}'", text.replace('\'', "''"))
}

/// The name in brackets that `text` starts with, and what follows it.
fn unbracket(text: &str) -> Option<(String, &str)> {
    until_closing(text.strip_prefix('[')?, ']')
}

/// The text before a closing mark, in which a doubled mark stands for one, and the text after it.
fn until_closing(mut text: &str, mark: char) -> Option<(String, &str)> {
    let mut inside = String::new();
    loop {
        let (piece, rest) = text.split_once(mark)?;
        inside.push_str(piece);
        let Some(after_double) = rest.strip_prefix(mark) else { return Some((inside, rest)) };
        inside.push(mark);
        text = after_double;
    }
}
