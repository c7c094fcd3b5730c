use super::{Server, postgres::Postgres, sqlite::Sqlite};
use anyhow::{Result, ensure};
use std::{fmt, str::FromStr, sync::Arc};

/// Where rows go: a SQLite file's path, or a `postgres://` URL. `{partition}` may stand in the path
/// or in the database's name. It never prints a password.
#[derive(Clone)]
pub struct Target {
    pub(crate) server: Arc<dyn Server>,
    pub(crate) database: String,
}

impl Target {
    /// A database of a kind that you have implemented.
    pub fn new(server: impl Server + 'static, database: impl Into<String>) -> Self {
        Self { server: Arc::new(server), database: database.into() }
    }
}

impl FromStr for Target {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let scheme = text.split_once("://").map(|(scheme, _)| scheme.trim().to_ascii_lowercase());
        if let Some("postgres" | "postgresql") = scheme.as_deref() {
            let (server, database) = Postgres::from_url(text.trim())?;
            return Ok(Self::new(server, database));
        }
        // Neither may become the name of a file, least of all with a password in it.
        let lowercase = text.to_ascii_lowercase();
        let is_a_connection_string =
            ["password=", "pwd=", "server=", "dbname="].iter().any(|key| lowercase.contains(key));
        ensure!(
            scheme.is_none() && !is_a_connection_string && !text.is_empty(),
            "the target must be a SQLite file's path or a postgres:// URL"
        );
        Ok(Self::new(Sqlite, text))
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
