//! What is particular to databases that are files.

use super::{database::Database, numbered};
use crate::support::Run;
use std::process::Command;

/// Runs a load under a shell's `ulimit`. A file that grows past its limit stands for a full disk.
fn limited(db: &Database, limit: &str, arguments: &str) -> Run {
    let script = format!("trap '' XFSZ; ulimit {limit}; exec \"$0\" load {arguments}");
    let mut shell = Command::new("bash");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_millpond")]).current_dir(db.path(""));
    shell.output().unwrap().into()
}

#[test]
fn rows_keep_the_order_of_the_file() {
    let db = Database::sqlite();
    db.write("t.csv", numbered(1..30_000));
    db.load("t.csv --batch-size 500 --parallelism 4 --memory 16MB").ok();
    assert_eq!(db.sql("SELECT count(*) FROM t WHERE rowid = id"), "29999");
}

#[test]
fn a_reader_and_a_load_do_not_lock_each_other_out() {
    let db = Database::sqlite();
    db.write("t.csv", numbered(0..5));
    db.load("t.csv").ok();
    let reader = rusqlite::Connection::open(db.path("data.db")).unwrap();
    reader.execute_batch("BEGIN").unwrap();
    let count = || reader.query_row("SELECT count(*) FROM t", [], |row| row.get::<_, u32>(0));
    assert_eq!(count(), Ok(5));
    db.write("t.csv", numbered(0..9));
    db.load("t.csv").ok();
    assert_eq!(count(), Ok(5));
    db.has_once_each("t", 9);
}

#[test]
fn a_key_cannot_leave_its_folder() {
    let db = Database::sqlite();
    db.write("t.csv", "id,kind\n1,../up\n2,..\n3,/root\n");
    db.load("t.csv --to out/{partition}/x.db --partition-by kind").ok();
    let names = |folder| std::fs::read_dir(db.path(folder)).unwrap().count();
    assert_eq!((names(""), names("out")), (2, 3));
}

#[test]
fn there_can_be_more_partitions_than_open_files() {
    let db = Database::sqlite();
    let rows: String = (0..900).map(|id| format!("{id},{}\n", id % 300)).collect();
    db.write("t.csv", format!("id,kind\n{rows}"));
    let summary = limited(&db, "-n 64", "t.csv --to 'out/{partition}.db' --partition-by kind").ok();
    assert!(summary.contains("900 loaded") && summary.contains("300 tables"), "{summary}");
    assert_eq!(db.sql_in("out/299.db", "SELECT id FROM t"), "299\n599\n899");
}

#[test]
fn a_load_ends_after_the_disk_was_full() {
    let db = Database::sqlite();
    db.write("t.csv", numbered(0..60_000));
    limited(&db, "-f 1000", "t.csv --to data.db --batch-size 4000")
        .fails_with(&["rows are committed"]);
    db.load("t.csv").ok();
    db.has_once_each("t", 60_000);
}

#[test]
fn the_database_may_lie_in_the_folder_that_is_loaded() {
    let db = Database::sqlite();
    db.write("in/a.csv", numbered(0..3));
    db.load("in --to in/all.db").ok();
    assert!(db.load("in --to in/all.db").ok().contains("3 already loaded, from 1 file"));
}

#[test]
fn a_refusal_is_found_though_it_ends_the_transaction_or_waits_for_the_commit() {
    for parent in ["UNIQUE ON CONFLICT ROLLBACK", "REFERENCES t DEFERRABLE INITIALLY DEFERRED"] {
        let db = Database::sqlite();
        db.sql(&format!("CREATE TABLE t (id integer PRIMARY KEY, parent integer {parent})"));
        let bad = if parent.starts_with("UNIQUE") { "3,1\n" } else { "3,99\n" };
        db.write("t.csv", format!("id,parent\n1,\n2,1\n{bad}4,2\n"));
        assert_eq!(db.load("t.csv --rejects bad.csv").code, Some(3));
        assert_eq!(db.read("bad.csv"), format!("id,parent\n{bad}"));
        db.has_once_each("t", 3);
    }
}

#[test]
fn a_refusal_stops_more_databases_than_can_be_open() {
    let db = Database::sqlite();
    db.write("t.sql", "CREATE TABLE t (id integer CHECK (id <> 55), kind integer)");
    let rows: String = (0..80).map(|id| format!("{id},{}\n", id % 20)).collect();
    db.write("t.csv", format!("id,kind\n{rows}"));
    db.load("t.csv --to {partition}.db --partition-by kind --ddl t.sql")
        .fails_with(&["line 57", "55 rows are committed"]);
    assert_eq!(db.sql_in("19.db", "SELECT id FROM t"), "19\n39");
}
