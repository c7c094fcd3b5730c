//! What is particular to SQL Server.

mod collations;
mod connection_strings;
mod databases;
mod encryption;
mod faults;
mod indexes;
mod microsoft_client;
mod microsoft_server;
mod permissions;
mod samples;
mod scripts;
mod stand_in;
mod tables;
mod tokens;
mod values;

use super::database::Database;
use crate::support::Run;
use axum::Router;
use std::process::Command;
use tokio::{net::TcpListener, runtime::Runtime};

/// A database on the stand-in, with an empty table `t` and a file `t.csv` of one row.
fn ready_for_one_row() -> Database {
    let db = with_one_row(Database::sql_server_stand_in());
    db.write("ca.pem", &db.stand_in().certificates().authority);
    db.stand_in().take_logins();
    db
}

fn with_one_row(db: Database) -> Database {
    db.sql("CREATE TABLE t (id int)");
    db.write("t.csv", "id\n1\n");
    db
}

impl Database {
    fn name(&self) -> &str {
        self.target.rsplit_once('=').unwrap().1
    }

    fn master(&self) -> String {
        self.target.replace(self.name(), "master")
    }

    /// The stand-in's address and this database, with no login.
    fn place(&self) -> String {
        format!("Server=tcp:127.0.0.1,{};Database={}", self.stand_in().port(), self.name())
    }

    /// Loads `t.csv` once more, with as much logging as there is, and with no environment: neither
    /// a token nor a proxy of the developer's may take part.
    fn load_to_command(&self, target: &str) -> Command {
        let mut command =
            self.command(&["load", "t.csv", "--again", "--log", "trace", "--to", target]);
        command.env_clear();
        command
    }

    fn load_to(&self, target: &str) -> Run {
        keeping_secrets(&mut self.load_to_command(target))
    }

    /// Syncs the accounts that `options` name into `t`. Each has one row.
    fn sync_with(&self, options: &[&str]) -> Run {
        let (runtime, service) =
            (Runtime::new().unwrap(), Router::new().fallback(async || r#"[{"n": 1}]"#));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/{{id}}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, service).into_future());
        let mut command = self.command(&["sync", "--table", "t", "--url", &url]);
        command.args(options).env("MILLPOND_TO", &self.target).env("NO_PROXY", "*");
        command.output().unwrap().into()
    }

    /// The requests with this text in them that the stand-in has had since the last call.
    fn requests_with(&self, text: &str) -> Vec<String> {
        self.stand_in().take_requests().into_iter().filter(|sql| sql.contains(text)).collect()
    }
}

/// Every password and token in these tests has `s3cret` in it.
fn keeping_secrets(command: &mut Command) -> Run {
    let run = Run::from(command.output().unwrap());
    let output = format!("{}{}", run.stdout, run.stderr);
    assert!(!output.to_lowercase().contains("s3cret"), "{output}");
    run
}
