use super::{database::Database, numbered};

fn in_an_upsert_the_last_row_wins(db: Database) {
    let rows: String = (0..3000).map(|number| format!("{},{number}\n", number % 3)).collect();
    db.write("t.csv", format!("id,value\n{rows}"));
    db.load("t.csv --mode upsert --key id --batch-size 70 --parallelism 4").ok();
    db.write("more.csv", "id,value\n2,-1\n3,-2\n");
    db.load("more.csv --table t --mode upsert --key id").ok();
    assert_eq!(db.sql("SELECT * FROM t ORDER BY id"), "0|2997\n1|2998\n2|-1\n3|-2");
}

fn an_upsert_needs_a_unique_key(db: Database) {
    db.sql("CREATE TABLE t (id integer)");
    db.write("t.csv", "id\n1\n");
    db.load("t.csv --mode upsert --key id").fails_with(&["unique index"]);
}

fn a_replace_is_all_or_nothing_and_keeps_indexes(db: Database) {
    db.write("t.csv", numbered(0..10));
    db.load("t.csv").ok();
    db.sql("CREATE INDEX by_day ON t (day)");
    db.write("t.csv", numbered(20..25) + "bad,,\n");
    db.load("t.csv --mode replace --batch-size 2").fails_with(&["bad", "nothing was committed"]);
    db.has_once_each("t", 10);
    db.write("t.csv", numbered(20..25));
    db.load("t.csv --mode replace --batch-size 2").ok();
    assert_eq!(db.sql("SELECT count(*), min(id) FROM t"), "5|20");
    assert!(db.has_index("by_day"));
}

fn an_empty_input_replaces_nothing_unless_asked(db: Database) {
    db.write("t.csv", numbered(0..10));
    db.load("t.csv").ok();
    db.write("t.csv", numbered(0..0));
    db.load("t.csv --mode replace").ok();
    db.has_once_each("t", 10);
    db.load("t.csv --mode replace --allow-empty").ok();
    db.has_once_each("t", 0);
}

fn indexes_come_back_after_a_failure(db: Database) {
    db.sql("CREATE TABLE t (id integer, day date, label text)");
    db.sql("CREATE INDEX by_day ON t (day)");
    db.write("t.csv", numbered(0..10) + "bad,,\n");
    db.load("t.csv --rebuild-indexes --batch-size 3").fails_with(&["bad"]);
    assert!(db.has_index("by_day"));
}

conformance!(
    in_an_upsert_the_last_row_wins,
    an_upsert_needs_a_unique_key,
    a_replace_is_all_or_nothing_and_keeps_indexes,
    an_empty_input_replaces_nothing_unless_asked,
    indexes_come_back_after_a_failure,
);
