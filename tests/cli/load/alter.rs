//! `--alter`.

use super::database::Database;

fn a_table_follows_its_feed(db: Database) {
    db.write("in/1.csv", "id,n,later\n0,1,\n");
    db.load("in --table t").ok();
    db.write("in/2.csv", "id,n,later,note\n1,2.25,9,x\n2,3.75,10,\n");
    db.load("in --table t").fails_with(&["--alter"]);
    db.load("in --table t --alter --dry-run").ok();
    assert_eq!(db.sql("SELECT * FROM t"), "0|1|NULL");
    let notes = db.load("in --table t --alter").stderr;
    assert!(notes.contains("\"note\" is added"), "{notes}");
    assert_eq!(
        db.sql("SELECT n, later, note FROM t WHERE id > 0 ORDER BY later"),
        "2.25|9|x\n3.75|10|NULL"
    );
    assert_eq!(db.sql("SELECT id FROM t WHERE n = 1"), "0");
}

fn no_stored_value_changes(db: Database) {
    db.sql("CREATE TABLE t (id integer, code varchar(2))");
    db.write("1.csv", "id,code\n0,07\n");
    db.load("1.csv --table t").ok();
    db.write("2.csv", "id,code\n1,123\nnone,4\n");
    db.load("2.csv --table t --alter").fails_with(&["line 3", "\"none\""]);
    assert_eq!(db.sql("SELECT id, code FROM t ORDER BY id"), "0|07\n1|123");
}

#[test]
fn a_partition_catches_up_when_it_next_gets_rows() {
    let db = Database::sqlite();
    for (name, text) in
        [("1", "k,a\nx,1\ny,2\n"), ("2", "k,a,b\nx,3,4\n"), ("3", "k,a,b\ny,5,6\nz,7,8\n")]
    {
        db.write(&format!("in/{name}.csv"), text);
        db.load("in --table t_{partition} --partition-by k --alter").ok();
    }
    let all = ["x", "y", "z"].map(|key| db.sql(&format!("SELECT a, b FROM t_{key}")));
    assert_eq!(all, ["1|NULL\n3|4", "2|NULL\n5|6", "7|8"]);
}

#[test]
fn a_partition_gets_the_type_that_another_has_found() {
    let db = Database::sqlite();
    for (name, text) in [("1", "k,n\nx,\ny,\n"), ("2", "k,n\ny,5\n"), ("3", "k,n\nx,\ny,\nx,\n")] {
        db.write(&format!("in/{name}.csv"), text);
        db.load("in --table t_{partition} --partition-by k --alter").ok();
    }
    assert_eq!(db.sql("SELECT type FROM pragma_table_info('t_x')"), "TEXT\nINTEGER");
}

fn a_bad_cell_stops_no_widening_and_a_misread_start_alters_nothing(db: Database) {
    db.write("t.csv", "n\n1\n");
    db.load("t.csv").ok();
    db.write("2.csv", "n,Report,May\n1,2,3\n2,2\n");
    db.load("2.csv --table t --alter").fails_with(&["--skip"]);
    db.write("2.csv", "n\n1.25\nnone\n");
    assert!(
        db.load("2.csv --table t --alter --rejects bad.csv")
            .stdout
            .contains("1 loaded + 1 rejected")
    );
    assert_eq!(db.sql("SELECT * FROM t WHERE n > 1"), "1.25");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn domains_and_collations_stay() {
    let db = Database::postgres();
    db.sql("CREATE DOMAIN zip AS text; CREATE TABLE t (a zip, b varchar(1) COLLATE \"C\")");
    db.write("t.csv", "a,b\n12345,long\n");
    db.load("t.csv --alter").ok();
    assert_eq!(
        db.sql("SELECT pg_typeof(a), pg_typeof(b), pg_collation_for(b) FROM t"),
        "zip|text|\"C\""
    );
}

conformance!(
    a_bad_cell_stops_no_widening_and_a_misread_start_alters_nothing,
    a_table_follows_its_feed,
    no_stored_value_changes,
);
