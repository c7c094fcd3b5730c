//! A database of its own for each test, which is read by other means than the loader's.

use crate::support::{Folder, Run};
use rusqlite::types::Value;
use std::{ops::Deref, process::Command};

pub struct Database {
    folder: Folder,
    /// What `--to` gets.
    pub target: String,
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

impl Database {
    pub fn sqlite() -> Self {
        Self { folder: Folder::new(), target: "data.db".to_owned() }
    }

    pub fn postgres() -> Self {
        let (server, name) = (server_url(), format!("test{:x}", fastrand::u64(..)));
        psql(&format!("{server}/postgres"), &format!("CREATE DATABASE {name}"));
        Self { folder: Folder::new(), target: format!("{server}/{name}") }
    }

    pub fn is_postgres(&self) -> bool {
        self.target.starts_with("postgres:")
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
            Ok((0..width).map(|column| text(row.get_unwrap(column))).collect::<Vec<_>>().join("|"))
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
