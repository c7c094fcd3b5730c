//! What is particular to a server.

use super::{database::Database, numbered};
use crate::support::Run;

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

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_table_may_refer_to_itself() {
    let db = Database::postgres();
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, parent integer REFERENCES t)");
    let children: String = (1..3000).map(|id| format!("{id},{}\n", id - 1)).collect();
    db.write("t.csv", format!("id,parent\n0,\n{children}"));
    db.load("t.csv --batch-size 100 --parallelism 4").ok();
    db.has_once_each("t", 3000);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_later_batch_gives_up_a_key_that_an_earlier_one_waits_for() {
    let db = Database::postgres();
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, label text)");
    db.sql("CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.3); RETURN new; END'");
    db.sql("CREATE TRIGGER nap BEFORE INSERT ON t FOR EACH ROW WHEN (new.label = 'first') EXECUTE FUNCTION nap()");
    db.write("t.csv", "id,label\n1,first\n1,second\n");
    db.load("t.csv --batch-size 1 --parallelism 2").fails_with(&["line 3"]);
    assert_eq!(db.sql("SELECT label FROM t"), "first");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn copies_behind_a_pool_take_turns_in_every_mode() {
    let db = Database::pgbouncer();
    db.write("t.csv", numbered(0..2000));
    for mode in ["--mode=upsert --key=id", "--mode=replace", "--mode=append"] {
        let arguments =
            Vec::from_iter(["t.csv", "--batch-size=100"].into_iter().chain(mode.split(' ')));
        let copies = [(); 3].map(|()| db.load_command(&arguments).spawn().unwrap());
        copies.into_iter().for_each(|copy| _ = Run::from(copy.wait_with_output().unwrap()).ok());
        db.has_once_each("t", 2000);
    }
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_row_that_refers_to_a_later_one_is_not_blamed_for_another() {
    let db = Database::postgres();
    db.sql("CREATE TABLE t (id integer PRIMARY KEY CHECK (id > 0), parent integer REFERENCES t)");
    db.write("t.csv", "id,parent\n1,4\n2,\n3,\n4,\n-5,\n6,\n");
    db.load("t.csv").fails_with(&["line 6"]);
    db.has_once_each("t", 4);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn an_upsert_takes_records_of_thousands_of_shapes() {
    let db = Database::postgres();
    let keys = |id: u32| {
        String::from_iter(
            (0..12).filter(|bit| id >> bit & 1 == 1).map(|bit| format!(r#","c{bit}":"x""#)),
        )
    };
    db.write(
        "t.json",
        String::from_iter((0..3000).map(|id| format!(r#"{{"id":{id}{}}}"#, keys(id)))),
    );
    db.load("t.json --mode upsert --key id").ok();
    assert_eq!(db.sql("SELECT count(*), count(c0) FROM t"), "3000|1500");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_trigger_may_refuse_a_row_with_any_code() {
    let db = Database::postgres();
    db.sql("CREATE TABLE t (id integer)");
    db.sql("CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'no' USING errcode = 'U0001'; END$$");
    db.sql("CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW WHEN (new.id = 2) EXECUTE FUNCTION refuse()");
    db.write("t.csv", "id\n1\n2\n3\n");
    assert_eq!(db.load("t.csv --rejects bad.csv").code, Some(3));
    assert_eq!(db.read("bad.csv"), "id\n2\n");
}
