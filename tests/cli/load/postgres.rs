//! What is particular to a server.

use super::{database::Database, numbered};
use crate::support::Run;

#[test]
fn a_password_is_never_shown() {
    let db = Database::sqlite();
    db.write("t.csv", "id\n1\n");
    // None of these gets as far as a connection.
    for url in [
        "postgres://u:s3cret@host:port/d",
        "postgres://u:s3cret@host/d?nonsense=s3cret",
        "mysql://u:s3cret@host/d",
    ] {
        let run = db.load_with(&["t.csv", "--to", url]).fails_with(&["error"]);
        assert!(!run.stderr.contains("s3cret"), "{}", run.stderr);
    }
    let help =
        db.command(&["load", "--help"]).env("MILLPOND_TO", "postgres://u:s3cret@host/d").output();
    assert!(!Run::from(help.unwrap()).ok().contains("s3cret"));
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_wrong_password_is_not_repeated() {
    let db = Database::postgres();
    db.write("t.csv", "id\n1\n");
    let url = db.target.replace('@', "s3cret@");
    let run = db
        .load_with(&["t.csv", "--to", &url, "--log", "trace"])
        .fails_with(&["password authentication"]);
    assert!(!run.stderr.contains("s3cret"), "{}", run.stderr);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn tls_is_used_and_certificates_are_checked_when_asked() {
    let db = Database::postgres();
    db.sql("CREATE FUNCTION is_tls() RETURNS boolean RETURN (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid())");
    db.sql("CREATE TABLE t (id integer, tls boolean DEFAULT is_tls())");
    db.write("t.csv", "id\n1\n");
    let load = |query: &str| db.load(&format!("t.csv --again --to {}{query}", db.target));
    let authority = std::env::var("MILLPOND_TEST_POSTGRES_CA").unwrap();
    load("").ok();
    load(&format!("?sslmode=verify-full&sslrootcert={authority}")).ok();
    load("?sslmode=disable").ok();
    load("?sslmode=verify-full").fails_with(&["certificate"]);
    assert_eq!(db.sql("SELECT tls FROM t"), "t\nt\nf");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn dropped_connections_are_made_again() {
    let db = Database::postgres();
    db.sql("CREATE TABLE t (id integer, day date, label text)");
    db.write("t.csv", numbered(0..60_000));
    let load = db.load_command(&["t.csv", "--batch-size", "100"]).spawn().unwrap();
    let rows = db.wait_for_rows(0);
    db.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'millpond' AND datname = current_database()");
    Run::from(load.wait_with_output().unwrap()).ok();
    assert!(rows < 60_000);
    db.has_once_each("t", 60_000);
}
