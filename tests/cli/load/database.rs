//! A database of its own for each test, which is read by other means than the loader's.

use super::tds_client;
use crate::support::{Folder, Run};
use rusqlite::types::Value;
use std::{ops::Deref, process::Command};
use tds_server::{BulkRows, Server};

pub struct Database {
    folder: Folder,
    /// What `--to` gets.
    pub target: String,
    stand_in: Option<Server>,
}

impl Deref for Database {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

pub fn server_url() -> String {
    std::env::var("MILLPOND_TEST_POSTGRES").expect("run this under scripts/with-postgres")
}

fn psql(url: &str, sql: &str) -> String {
    let mut psql = Command::new("psql");
    psql.args([url, "-XAtq", "-P", "null=NULL", "-c", sql]).env("PGCLIENTENCODING", "UTF8");
    Run::from(psql.output().unwrap()).ok().trim_end().to_owned()
}

/// SQL Server has no `boolean`, and means other things by `text` and `timestamp`.
fn with_sql_server_types(sql: &str) -> String {
    let is_a_break = |character: char| " ,)".contains(character);
    let translate = |piece: &str| match piece.trim_end_matches(is_a_break) {
        word @ "boolean" => piece.replace(word, "bit"),
        word @ "text" => piece.replace(word, "nvarchar(max)"),
        word @ "timestamp" => piece.replace(word, "datetime2"),
        _ => piece.to_owned(),
    };
    if sql.starts_with("CREATE TABLE") {
        sql.split_inclusive(is_a_break).map(translate).collect()
    } else {
        sql.to_owned()
    }
}

impl Database {
    pub fn sqlite() -> Self {
        Self { folder: Folder::new(), target: "data.db".to_owned(), stand_in: None }
    }

    pub fn postgres() -> Self {
        let (server, name) = (server_url(), format!("test{:x}", fastrand::u64(..)));
        psql(&format!("{server}/postgres"), &format!("CREATE DATABASE {name}"));
        Self { folder: Folder::new(), target: format!("{server}/{name}"), stand_in: None }
    }

    /// Through a pool that deals out connections by the transaction.
    pub fn pgbouncer() -> Self {
        let (direct, pool) = (Self::postgres(), std::env::var("MILLPOND_TEST_PGBOUNCER").unwrap());
        Self { target: direct.target.replace(&server_url(), &pool), ..direct }
    }

    /// On the server whose connection string is in `MILLPOND_TEST_SQL_SERVER`, or else on a stand-in.
    pub fn sql_server() -> Self {
        match std::env::var("MILLPOND_TEST_SQL_SERVER") {
            Ok(server) => Self::create_on(server.trim_end_matches(';'), None),
            Err(_) => Self::sql_server_stand_in(),
        }
    }

    /// For tests that inject faults, or look at what the server was sent.
    pub fn sql_server_stand_in() -> Self {
        let server = Server::start(BulkRows::Store);
        let trusting = format!("{};TrustServerCertificate=True", server.connection_string());
        Self::create_on(&trusting, Some(server))
    }

    /// The database's name comes last in the target, as it does in the others.
    fn create_on(server: &str, stand_in: Option<Server>) -> Self {
        let name = format!("test{:x}", fastrand::u64(..));
        tds_client::run(&format!("{server};Database=master"), &format!("CREATE DATABASE {name}"))
            .unwrap();
        Self { folder: Folder::new(), target: format!("{server};Database={name}"), stand_in }
    }

    pub fn stand_in(&self) -> &Server {
        self.stand_in.as_ref().unwrap()
    }

    pub fn is_sql_server(&self) -> bool {
        self.target.contains(";Database=")
    }

    pub fn is_postgres(&self) -> bool {
        self.target.starts_with("postgres:")
    }

    /// Sets the zone of a PostgreSQL database's sessions.
    pub fn set_zone(&self, zone: &str) {
        self.sql(&format!(
            "ALTER DATABASE {} SET timezone = '{zone}'",
            self.sql("SELECT current_database()")
        ));
    }

    pub fn load_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&[&["load"], arguments].concat());
        command.env("MILLPOND_TO", &self.target);
        command
    }

    /// Runs `millpond load` with arguments that have no spaces in them.
    pub fn load(&self, arguments: &str) -> Run {
        self.load_with(&arguments.split(' ').collect::<Vec<_>>())
    }

    pub fn load_with(&self, arguments: &[&str]) -> Run {
        self.load_command(arguments).output().unwrap().into()
    }

    /// Runs one statement, and gives its rows as lines, with `|` between their values.
    pub fn sql(&self, sql: &str) -> String {
        self.sql_in(&self.target, sql)
    }

    pub fn sql_in(&self, target: &str, sql: &str) -> String {
        if self.is_postgres() {
            return psql(target, sql);
        }
        if self.is_sql_server() {
            return tds_client::run(target, &with_sql_server_types(sql)).unwrap();
        }
        let connection = rusqlite::Connection::open(self.path(target)).unwrap();
        let mut statement = connection.prepare(sql).unwrap();
        let width = statement.column_count();
        let text = |value| match value {
            Value::Null => "NULL".to_owned(),
            Value::Integer(number) => number.to_string(),
            Value::Real(number) => number.to_string(),
            Value::Text(text) => text,
            Value::Blob(bytes) => format!("{bytes:?}"),
        };
        let line = |row: &rusqlite::Row| {
            Ok(Vec::from_fn(width, |column| text(row.get_unwrap(column))).join("|"))
        };
        statement.query_map([], line).unwrap().map(Result::unwrap).collect::<Vec<_>>().join("\n")
    }

    /// Asserts that a table has this many rows, and no `id` twice.
    #[track_caller]
    pub fn has_once_each(&self, table: &str, rows: u32) {
        let counts = self.sql(&format!("SELECT count(*), count(DISTINCT id) FROM {table}"));
        assert_eq!(counts, format!("{rows}|{rows}"));
    }

    pub fn has_index(&self, name: &str) -> bool {
        let column = if self.is_postgres() {
            "pg_indexes WHERE indexname"
        } else if self.is_sql_server() {
            "sys.indexes WHERE is_disabled = 0 AND name"
        } else {
            "sqlite_schema WHERE name"
        };
        self.sql(&format!("SELECT count(*) FROM {column} = '{name}'")) == "1"
    }

    /// Waits until `t` has more rows than this, and gives their number.
    pub fn wait_for_rows(&self, more_than: u32) -> u32 {
        for _ in 0..10_000 {
            match self.sql("SELECT count(*) FROM t").parse().unwrap() {
                rows if rows > more_than => return rows,
                _ => std::thread::sleep(std::time::Duration::from_millis(2)),
            }
        }
        panic!("no more rows have come");
    }
}
