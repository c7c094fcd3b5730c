//! Whatever fails, and whenever, each row arrives once.

use super::Database;
use crate::load::{numbered, tds_client::Session};
use tds_server::{Fault, Point};

const DEADLOCK: Fault = Fault::Error(1205);
const ROWS: u32 = 3000;

/// The table has no key, so nothing but the loader keeps a row from coming twice.
fn prepared(label_type: &str) -> Database {
    let db = Database::sql_server_stand_in();
    db.sql(&format!("CREATE TABLE t (id int, day date, label {label_type})"));
    db.write("t.csv", numbered(0..ROWS));
    db
}

/// Tries rows that go straight in, rows that go through a temporary table, and a replacement.
#[track_caller]
fn assert_survives(point: Point, fault: Fault) {
    for (label_type, mode, passes) in
        [("nvarchar(20)", "append", 1), ("xml", "append", 1), ("nvarchar(20)", "replace", 0)]
    {
        let db = prepared(label_type);
        db.stand_in().inject(point, passes, fault);
        // Small packets make a batch many of them.
        let target = format!("Packet Size=512;{}", db.target);
        let summary =
            db.load_with(&["t.csv", "--batch-size", "1000", "--mode", mode, "--to", &target]).ok();
        assert!(
            summary.starts_with("3000 rows read = 3000 loaded"),
            "{label_type}, {mode}: {summary}"
        );
        assert_eq!(db.stand_in().faults_left(), 0);
        db.has_once_each("t", ROWS);
    }
}

#[test]
fn a_deadlock_in_a_bulk_load_is_retried() {
    assert_survives(Point::BulkLoad, DEADLOCK);
}

#[test]
fn a_deadlock_before_the_rows_are_sent_is_retried() {
    assert_survives(Point::Sql("INSERT BULK"), DEADLOCK);
}

#[test]
fn a_deadlock_over_the_record_of_a_batch_is_retried() {
    assert_survives(Point::Sql("INSERT INTO [dbo].[millpond_record]"), DEADLOCK);
}

#[test]
fn a_cut_in_the_middle_of_a_bulk_load_is_retried() {
    assert_survives(Point::BulkLoad, Fault::Cut);
}

#[test]
fn a_cut_before_a_commit_takes_effect_loses_no_row() {
    assert_survives(Point::BeforeCommit, Fault::Cut);
}

#[test]
fn a_cut_after_a_commit_takes_effect_doubles_no_row() {
    assert_survives(Point::AfterCommit, Fault::Cut);
}

/// Azure may report a failover in place of the outcome.
#[test]
fn an_error_after_a_commit_takes_effect_doubles_no_row() {
    assert_survives(Point::AfterCommit, Fault::Error(40197));
}

#[test]
fn a_session_that_is_killed_in_silence_loses_and_doubles_no_row() {
    std::thread::scope(|scope| {
        for point in [
            Point::BeforeCommit,
            Point::AfterCommit,
            Point::BulkLoad,
            Point::Sql("INSERT BULK"),
            Point::Sql("SELECT TOP 0"),
            Point::Rows("sys.columns"),
        ] {
            scope.spawn(move || assert_survives(point, Fault::Kill));
        }
    });
}

#[test]
fn a_query_that_is_killed_halfway_prunes_no_account() {
    let db = Database::sql_server_stand_in();
    db.sql("CREATE TABLE customers (id int); INSERT INTO customers VALUES (1), (2), (3), (4)");
    let options = ["--prune", "--accounts-query", "SELECT id FROM customers -- all of them"];
    db.sync_with(&options).ok();
    db.stand_in().inject(Point::Rows("customers"), 0, Fault::Kill);
    db.sync_with(&options).ok();
    assert_eq!(db.stand_in().faults_left(), 0);
    assert_eq!(db.sql("SELECT count(*) FROM t"), "4");
}

#[test]
fn a_paused_database_that_holds_the_login_open_is_waited_for() {
    let db = super::ready_for_one_row();
    db.stand_in().inject(Point::Login, 0, Fault::Stall);
    db.load_to(&format!("Connect Timeout=2;{}", db.target)).ok();
    assert_eq!(db.stand_in().faults_left(), 0);
    db.has_once_each("t", 1);
}

#[test]
fn every_transient_error_is_retried() {
    let numbers = [
        233, 997, 1204, 1205, 1222, 4060, 4221, 10060, 10928, 10929, 40143, 40197, 40501, 40540,
        40613, 42108, 42109, 49918, 49919, 49920, 596, 3947, 3948, 6005, 952, 3960, 41302,
    ];
    // Each has a load of its own, and they wait out their pauses together.
    std::thread::scope(|scope| {
        for number in numbers {
            scope.spawn(move || {
                let db = super::ready_for_one_row();
                db.stand_in().inject(Point::BulkLoad, 0, Fault::Error(number));
                // A batch that is sent ahead of its turn is sent again after any error.
                db.load("t.csv --parallelism 1").ok();
                assert_eq!(db.stand_in().faults_left(), 0);
                db.has_once_each("t", 1);
            });
        }
    });
}

#[test]
fn a_database_that_is_waking_up_is_waited_for() {
    for (passes, number) in [(0, 40613), (0, 4060), (1, 40613)] {
        let db = super::ready_for_one_row();
        db.stand_in().inject(Point::Login, passes, Fault::Error(number));
        db.load("t.csv --mode replace").ok();
        assert_eq!(db.stand_in().faults_left(), 0);
        db.has_once_each("t", 1);
    }
}

#[test]
fn another_error_stops_the_load_and_the_same_command_ends_it() {
    const LOG_IS_FULL: u32 = 9002;
    let db = prepared("nvarchar(20)");
    db.stand_in().inject(Point::BulkLoad, 1, Fault::Error(LOG_IS_FULL));
    let command = "t.csv --batch-size 1000 --parallelism 1";
    db.load(command).fails_with(&["9002", "1000 rows are committed"]);
    db.has_once_each("t", 1000);
    db.load(command).ok();
    db.has_once_each("t", ROWS);
}

#[test]
fn a_command_timeout_ends_the_wait_for_a_lock() {
    let db = super::ready_for_one_row();
    let mut blocker = Session::open(&db.target).unwrap();
    blocker.run("BEGIN TRANSACTION; CREATE INDEX in_the_way ON t (id)").unwrap();
    db.stand_in().take_requests();
    let target = format!("Command Timeout=1;{}", db.target);
    let mut load = db.load_command(&["t.csv", "--to", &target]).spawn().unwrap();
    // A second try at the table shows that the first was given up.
    let mut tries = 0;
    while tries < 2 && load.try_wait().unwrap().is_none() {
        tries += db.requests_with("sys.objects").len();
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    drop(blocker);
    crate::support::Run::from(load.wait_with_output().unwrap()).ok();
    db.has_once_each("t", 1);
}
