//! The other tests mean little unless the stand-in is as strict, and as lax, as SQL Server. Those
//! here that make no use of its own interface check the same beliefs on a real server, given one.

use super::Database;
use crate::load::tds_client::Session;
use crate::{load::numbered, support::Run};
use std::{assert_matches, process::Command};
use tds_server::{BulkRows, Server};
use tiberius::{
    ColumnData, IntoRow, SqlBulkCopyOption, SqlBulkCopyOptions, TokenRow, error::Error,
    xml::XmlData,
};

fn session(db: &Database) -> Session {
    Session::open(&db.target).unwrap()
}

fn bulk_load(
    db: &Database,
    options: SqlBulkCopyOptions,
    row: TokenRow<'static>,
) -> Result<(), Error> {
    session(db).with_client(async |client| {
        let mut request = client.bulk_insert_with_options("t", &["*"], options, &[]).await?;
        request.send(row).await?;
        request.finalize().await.map(drop)
    })
}

#[test]
fn sql_that_sql_server_refuses_is_refused() {
    let db = Database::sql_server();
    db.sql("CREATE TABLE t (id int NOT NULL UNIQUE, old ntext, short varchar(2), counter int IDENTITY)");
    for (sql, numbers) in [
        ("SELECT id FROM t LIMIT 1", &[102][..]),
        ("CREATE TABLE IF NOT EXISTS u (id int)", &[102, 156]),
        ("CREATE TABLE u (flag boolean)", &[2715]),
        ("CREATE TABLE u (name nvarchar(4001))", &[2717]),
        ("CREATE TABLE u (name nvarchar(max) PRIMARY KEY)", &[1919]),
        ("SELECT id FROM t WHERE id", &[4145]),
        ("SELECT id FROM t WHERE old = N'a'", &[306, 402]),
        ("SELECT missing FROM t", &[207]),
        ("INSERT INTO t (id) VALUES (NULL)", &[515]),
        ("INSERT INTO t (id) VALUES (1), (1)", &[2627]),
        ("INSERT INTO t (id, short) VALUES (1, 'abc')", &[2628]),
        ("INSERT INTO t (id, counter) VALUES (1, 1)", &[544]),
        ("BEGIN TRANSACTION; COMMIT; ROLLBACK", &[3903]),
    ] {
        let number = session(&db).run(sql).unwrap_err().code();
        assert!(number.is_some_and(|number| numbers.contains(&number)), "{sql}: {number:?}");
    }
    db.has_once_each("t", 0);
}

#[test]
fn a_request_takes_2100_parameters_at_most() {
    let db = Database::sql_server();
    let values = vec![&"a" as &dyn tiberius::ToSql; 2101];
    let outcome =
        session(&db).with_client(async |client| client.execute("SELECT 1", &values).await);
    assert_eq!(outcome.unwrap_err().code(), Some(8003));
}

#[test]
fn databases_are_created_from_master_and_outside_transactions() {
    let db = Database::sql_server_stand_in();
    assert_eq!(session(&db).run("CREATE DATABASE other").unwrap_err().code(), Some(5001));
    let mut master = Session::open(&db.master()).unwrap();
    master.run("BEGIN TRANSACTION").unwrap();
    assert_eq!(master.run("CREATE DATABASE other").unwrap_err().code(), Some(226));
}

#[test]
fn a_transaction_is_hidden_from_others_and_dies_with_its_connection() {
    let db = Database::sql_server();
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    let mut writer = session(&db);
    writer
        .run("BEGIN TRANSACTION; DELETE FROM t; INSERT INTO t VALUES (2); CREATE TABLE u (id int)")
        .unwrap();
    assert_eq!([writer.run("SELECT id FROM t").unwrap(), db.sql("SELECT id FROM t")], ["2", "1"]);
    drop(writer);
    // These wait for the rollback, since they need the same key and the same name.
    db.sql("INSERT INTO t VALUES (2); CREATE TABLE u (id int)");
    db.has_once_each("t", 2);
}

#[test]
fn a_bulk_load_with_no_options_takes_defaults_and_skips_constraints() {
    let db = Database::sql_server();
    db.sql("CREATE TABLE t (id int CHECK (id > 0), given int DEFAULT 7)");
    let row = || (-1, None::<i32>).into_row();
    bulk_load(&db, SqlBulkCopyOptions::empty(), row()).unwrap();
    assert_eq!(db.sql("SELECT * FROM t"), "-1|7");
    let checked = bulk_load(&db, SqlBulkCopyOption::CheckConstraints.into(), row());
    assert_eq!(checked.unwrap_err().code(), Some(547));
}

/// When one of these passes, tiberius has been mended, and the loader's way around it can go.
#[test]
fn what_tiberius_sends_wrongly_is_refused() {
    for (of_type, value) in [
        ("xml", ColumnData::Xml(Some(std::borrow::Cow::Owned(XmlData::new("<a/>"))))),
        ("nvarchar(2001)", ColumnData::String(Some("a".into()))),
        ("int", ColumnData::I64(Some(1))),
        ("float", ColumnData::F64(Some(f64::NAN))),
    ] {
        let db = Database::sql_server();
        db.sql(&format!("CREATE TABLE t (v {of_type})"));
        let mut row = TokenRow::new();
        row.push(value);
        let number = bulk_load(&db, SqlBulkCopyOptions::empty(), row).unwrap_err().code();
        assert_matches!(number, Some(4815..=4819), "{of_type}");
    }
}

#[test]
fn a_delete_cascades_or_is_refused_as_the_foreign_key_says() {
    let db = Database::sql_server();
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)");
    db.sql("CREATE TABLE firm (id int REFERENCES t (id)); INSERT INTO firm VALUES (1)");
    db.sql("CREATE TABLE loose (id int REFERENCES t (id) ON DELETE CASCADE)");
    db.sql("INSERT INTO loose VALUES (1), (2); DELETE FROM t WHERE id = 2");
    assert_eq!(session(&db).run("DELETE FROM t").unwrap_err().code(), Some(547));
    assert_eq!(db.sql("SELECT id FROM loose"), "1");
}

/// The benchmarks rely on it, since the loader checks the count.
#[test]
fn discarded_rows_are_counted() {
    let (folder, server) = (crate::support::Folder::new(), Server::start(BulkRows::Discard));
    folder.write("t.csv", numbered(0..3000));
    let target =
        format!("{};Database=tempdb;TrustServerCertificate=True", server.connection_string());
    assert!(folder.run(&["load", "t.csv", "--to", &target]).ok().contains("3000 loaded"));
}

#[test]
fn the_switch_takes_a_test_to_another_server_unless_it_injects_faults() {
    let server = Server::start(BulkRows::Store);
    let named = format!("{};TrustServerCertificate=True", server.connection_string());
    for (test, goes_there) in [
        ("tables::constraints_are_checked", true),
        ("faults::a_cut_in_the_middle_of_a_bulk_load_is_retried", false),
    ] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--exact", &format!("load::sql_server::{test}")])
            .env("MILLPOND_TEST_SQL_SERVER", &named);
        assert!(Run::from(command.output().unwrap()).ok().contains("1 passed"));
        assert_eq!(!server.take_logins().is_empty(), goes_there, "{test}");
    }
}
