mod file;

#[cfg(feature = "sql-server")]
use super::sql_server::{SqlServer, is_connection_string};
use super::{
    Database, Server,
    connection::Erased,
    postgres::{Postgres, is_keyword_string, is_url},
    sqlite::Sqlite,
};
use crate::Remedy;
use anyhow::{Result, ensure};
use std::{fmt, str::FromStr, sync::Arc};

/// Where rows go: a SQLite file's path, a `postgres://` URL or libpq keyword string, or an ADO.NET
/// connection string for SQL Server. `{partition}` may stand in the path or in the database's name. It
/// never prints a password.
///
/// A PostgreSQL target takes what it leaves out from the `PG*` variables and the service file, as they
/// are when it is read.
#[derive(Clone)]
pub struct Target {
    pub(crate) server: Server,
    pub(crate) database: String,
    warnings: Vec<String>,
}

/// What only SQL Server leaves to the user.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "SQL Server"))]
#[non_exhaustive]
pub struct TargetOptions {
    /// Create databases that are missing, each of which Azure bills
    #[cfg_attr(feature = "cli", arg(long))]
    pub create_databases: bool,

    /// Lock the table for each batch. Only a table with no index then takes batches in parallel
    #[cfg_attr(feature = "cli", arg(long))]
    pub table_lock: bool,

    /// Let the table's triggers run
    #[cfg_attr(feature = "cli", arg(long))]
    pub fire_triggers: bool,
}

impl Target {
    /// A database of a kind that you have implemented.
    pub fn new(server: impl Database, database: impl Into<String>) -> Self {
        Self { server: Arc::new(Erased(server)), database: database.into(), warnings: Vec::new() }
    }

    /// What the user should know of it, such as the keys of a connection string that are ignored.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Reads a target, as `parse` does with the default options.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or the options are not for its kind of database.
    pub fn with_options(text: &str, options: TargetOptions) -> Result<Self> {
        #[cfg(feature = "sql-server")]
        if is_for_sql_server(text) {
            let (server, database, warnings) = SqlServer::from_connection_string(text, options)?;
            return Ok(Self { warnings, ..Self::new(server, database) });
        }
        // The others create databases and fire triggers without being asked.
        ensure!(
            !options.table_lock,
            Remedy::NoTableLock.helps("a table lock is only for SQL Server")
        );
        if is_url(text) || (is_keyword_string(text) && !file::is_in_keyed_folder(text)) {
            let (server, database) = Postgres::from_target(text)?;
            return Ok(Self::new(server, database));
        }
        file::check(text)?;
        Ok(Self::new(Sqlite, text))
    }

    /// Whether some text looks like a target, or a piece of one, that could have a password in it.
    /// Such text is best kept out of messages.
    pub fn may_hold_password(text: &str) -> bool {
        let squeezed = text.to_ascii_lowercase().replace(char::is_whitespace, "");
        // A whole path may have anything in its folders' names, and begins with a drive on Windows.
        let is_login = !file::is_anchored(text)
            && text.split_once(':').is_some_and(|(_, rest)| rest.contains('@'));
        is_login || ["://", "password=", "pwd="].iter().any(|mark| squeezed.contains(mark))
    }
}

/// A password in a URL or a keyword string may have `;server=` in it.
#[cfg(feature = "sql-server")]
fn is_for_sql_server(text: &str) -> bool {
    let mut pieces = text.split('=');
    let (key, value) = (pieces.next().unwrap_or_default(), pieces.next().unwrap_or_default());
    let ends_in_space = value.contains(char::is_whitespace) && !value.contains(';');
    is_connection_string(text)
        && !key.contains("://")
        && !(is_keyword_string(text) && ends_in_space)
}

impl FromStr for Target {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::with_options(text, TargetOptions::default())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.server.describe(&self.database))
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Target({self})")
    }
}
