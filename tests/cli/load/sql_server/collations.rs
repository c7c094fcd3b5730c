//! Databases and columns whose code page is not 1252.

use super::Database;

const WESTERN: &str = "Latin1_General_CI_AS";
const CYRILLIC: &str = "Cyrillic_General_CI_AS";
const DOS: &str = "SQL_Latin1_General_CP850_CI_AS";
const UTF_8: &str = "Latin1_General_100_CI_AS_SC_UTF8";

fn database_in(collation: &str) -> Database {
    let mut db = Database::sql_server();
    db.sql_in(&db.master(), &format!("CREATE DATABASE {}_other COLLATE {collation}", db.name()));
    db.target += "_other";
    db
}

#[test]
fn text_arrives_whole_whatever_the_code_page_of_its_database() {
    for (database, column) in [(CYRILLIC, WESTERN), (UTF_8, WESTERN), (DOS, WESTERN), (DOS, DOS)] {
        let db = database_in(database);
        db.sql(&format!("CREATE TABLE t (v varchar(9) COLLATE {column})"));
        db.write("t.csv", "v\ncafé\n");
        db.load("t.csv").ok();
        // The second load asks whether the table is empty.
        assert!(db.load("t.csv").ok().contains("1 already loaded"));
        assert_eq!(db.sql("SELECT CAST(v AS nvarchar(9)) FROM t"), "café", "{database}");
    }
}

#[test]
fn a_character_that_a_dos_code_page_lacks_is_a_bad_row() {
    let db = Database::sql_server();
    db.sql(&format!("CREATE TABLE t (v varchar(9) COLLATE {DOS})"));
    db.write("t.csv", "v\né\n€\n");
    db.load("t.csv").fails_with(&["line 3", "code page"]);
}

#[test]
fn long_values_load_into_a_database_that_refuses_ntext() {
    let db = database_in(UTF_8);
    db.sql("CREATE TABLE t (id int, v nvarchar(max))");
    let values = Vec::from_fn(150, |id| format!("{id}{}", "é".repeat(id % 7 * 20_000)));
    let rows = values.iter().enumerate().map(|(id, value)| format!("{id},{value}\n"));
    db.write("t.csv", format!("id,v\n{}", rows.collect::<String>()));
    db.load("t.csv").ok();
    assert!(db.sql("SELECT v FROM t ORDER BY id") == values.join("\n"));
}

#[test]
fn a_sync_replaces_an_account_whose_id_the_databases_code_page_lacks() {
    for column in [CYRILLIC, UTF_8] {
        let db = database_in(WESTERN);
        db.sql(&format!("CREATE TABLE t (account_id varchar(9) COLLATE {column}, n int)"));
        db.sql("INSERT INTO t VALUES (N'Иван', 0), ('????', 0)");
        db.write("ids.csv", "id\nИван\n");
        db.sync_with(&["--accounts", "ids.csv"]).ok();
        let rows = db.sql("SELECT CAST(account_id AS nvarchar(9)), n FROM t ORDER BY n");
        assert_eq!(rows, "????|0\nИван|1");
    }
}

/// tiberius cannot read the first, and reads the second as `cafÃ©`.
#[test]
fn ids_that_would_be_misread_need_a_cast() {
    for column in [DOS, UTF_8] {
        let db = Database::sql_server();
        db.sql(&format!("CREATE TABLE customers (id varchar(9) COLLATE {column})"));
        db.sql("INSERT INTO customers VALUES (N'café')");
        db.sync_with(&["--accounts-query", "SELECT id FROM customers"]).fails_with(&["nvarchar"]);
        db.sync_with(&["--accounts-query", "SELECT CAST(id AS nvarchar(9)) FROM customers"]).ok();
        assert_eq!(db.sql("SELECT account_id FROM t"), "café");
    }
}
