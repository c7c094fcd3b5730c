#[cfg(feature = "sql-server")]
use super::sql_server::{SqlServer, is_connection_string};
use super::{Server, postgres::Postgres, sqlite::Sqlite};
use crate::Remedy;
use anyhow::{Result, ensure};
use std::{fmt, str::FromStr, sync::Arc};

/// Where rows go: a SQLite file's path, a `postgres://` URL, or an ADO.NET connection string for SQL
/// Server. `{partition}` may stand in the path or in the database's name. It never prints a password.
#[derive(Clone)]
pub struct Target {
    pub(crate) server: Arc<dyn Server>,
    pub(crate) database: String,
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
    pub fn new(server: impl Server + 'static, database: impl Into<String>) -> Self {
        Self { server: Arc::new(server), database: database.into() }
    }

    /// What the user should know of it, such as the keys of a connection string that are ignored.
    pub fn warnings(&self) -> &[String] {
        self.server.warnings()
    }

    /// Reads a target, as `parse` does with the default options.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or the options are not for its kind of database.
    pub fn with_options(text: &str, options: TargetOptions) -> Result<Self> {
        let scheme = text.split_once("://").map(|(scheme, _)| scheme.trim().to_ascii_lowercase());
        #[cfg(feature = "sql-server")]
        if scheme.as_ref().is_none_or(|scheme| scheme.contains('=')) && is_connection_string(text) {
            let (server, database) = SqlServer::from_connection_string(text, options)?;
            return Ok(Self::new(server, database));
        }
        // The others create databases and fire triggers without being asked.
        ensure!(
            !options.table_lock,
            Remedy::NoTableLock.helps("a table lock is only for SQL Server")
        );
        if let Some("postgres" | "postgresql") = scheme.as_deref() {
            let (server, database) = Postgres::from_url(text.trim())?;
            return Ok(Self::new(server, database));
        }
        // Neither may become the name of a file, least of all with a password in it.
        let lowercase = text.to_ascii_lowercase();
        let has_settings =
            ["password=", "pwd=", "server=", "source=", "dbname=", "database=", "catalog="]
                .iter()
                .any(|key| lowercase.contains(key));
        ensure!(
            scheme.is_none() && !has_settings && !text.is_empty(),
            "the target must be a SQLite file's path, a postgres:// URL, or {}",
            if cfg!(feature = "sql-server") {
                "a connection string with Server="
            } else {
                "with the feature sql-server a connection string"
            }
        );
        ensure!(text != ":memory:", "a database in memory would be gone at the end: name a file");
        Ok(Self::new(Sqlite, text))
    }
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
