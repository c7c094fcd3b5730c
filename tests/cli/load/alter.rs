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

conformance!(a_table_follows_its_feed, no_stored_value_changes,);
