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

const BY_FILE: &str = "--table t --mode replace-files --file-name-column source";

fn a_corrected_file_replaces_only_its_own_rows(db: Database) {
    db.write("in/a.csv", numbered(0..3));
    db.write("in/b.csv", numbered(3..6));
    db.load(&format!("in {BY_FILE}")).ok();
    db.write("in/b.csv", numbered(4..8) + "bad,,\n");
    db.load(&format!("in {BY_FILE} --batch-size 1")).fails_with(&["bad"]);
    db.has_once_each("t", 6);
    db.write("in/b.csv", numbered(4..8));
    assert!(db.load(&format!("in {BY_FILE}")).ok().contains("4 loaded + 0 rejected + 3 already"));
    db.rename("in/a.csv", "in/renamed.csv");
    db.load(&format!("in {BY_FILE}")).ok();
    db.write("in/renamed.csv", numbered(1..2));
    db.load(&format!("in {BY_FILE}")).ok();
    assert_eq!(db.sql("SELECT id FROM t ORDER BY id"), "1\n4\n5\n6\n7");
}

fn a_corrected_file_leaves_the_partitions_that_it_no_longer_has(db: Database) {
    for (ids, left) in [(0..6, 2), (3..4, 0)] {
        db.write("t.csv", numbered(ids));
        db.load(&format!(
            "t.csv {} --partition-by day:month",
            BY_FILE.replace(" t ", " t{partition} ")
        ))
        .ok();
        db.has_once_each("t202302", left);
    }
    db.has_once_each("t202301", 1);
}

fn a_file_never_replaces_its_namesake_in_another_folder(db: Database) {
    db.write("north/t.csv", numbered(0..3));
    db.write("south/t.csv", numbered(3..5));
    db.load(&format!("north south {BY_FILE}")).fails_with(&["cannot tell"]);
    db.load(&format!("north {BY_FILE}")).ok();
    db.load(&format!("south {BY_FILE}")).fails_with(&["cannot tell", "north"]);
    db.has_once_each("t", 3);
}

fn no_mode_reaches_another_table_through_a_cascade(db: Database) {
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, day date, label text, source text)");
    db.sql("CREATE TABLE orders (item integer REFERENCES t (id) ON DELETE CASCADE)");
    db.write("t.csv", numbered(0..3));
    db.load("t.csv --mode replace --file-name-column source").ok();
    db.sql("INSERT INTO orders VALUES (1)");
    db.write("t.csv", numbered(0..4));
    db.load("t.csv --mode replace").fails_with(&["orders", "upsert"]);
    db.load(&format!("t.csv {BY_FILE}")).fails_with(&["orders"]);
    db.load("t.csv --mode upsert --key id").ok();
    assert_eq!(db.sql("SELECT * FROM orders"), "1");
}

fn a_correction_that_begins_like_an_archived_file_leaves_that_alone(db: Database) {
    db.write("in/mon.csv", numbered(0..1));
    db.write("in/tue.csv", numbered(5..6));
    db.load(&format!("in {BY_FILE}")).ok();
    db.rename("in/mon.csv", "archived");
    db.write("in/tue.csv", numbered(0..2));
    db.load(&format!("in {BY_FILE}")).ok();
    assert_eq!(db.sql("SELECT id FROM t ORDER BY id"), "0\n0\n1");
}

fn a_correction_may_be_compressed_and_must_have_a_good_row(db: Database) {
    db.write("in/a.csv", numbered(0..3));
    db.load(&format!("in {BY_FILE}")).ok();
    db.write("in/a.csv", "id,day,label\nbad,,\n");
    db.load(&format!("in {BY_FILE} --rejects bad.csv"))
        .fails_with(&["no good row", "--allow-empty"]);
    db.has_once_each("t", 3);
    db.write("in/a.csv", numbered(1..5));
    db.compress("in/a.csv");
    db.load(&format!("in {BY_FILE}")).ok();
    db.has_once_each("t", 4);
}

#[test]
fn a_correction_does_not_double_a_row_that_was_mended_among_the_rejects() {
    let (db, correct) = (Database::sqlite(), format!("a.csv {BY_FILE} --rejects bad.csv"));
    db.sql("CREATE TABLE t (id integer, source text)");
    db.write("a.csv", "id\n1\ntwo\n");
    assert_eq!(db.load(&correct).code, Some(3));
    db.write("bad.csv", "id\n2\n");
    db.load("bad.csv --table t --file-name-column source").ok();
    db.write("a.csv", "id\n1\n2\n3\n");
    db.load(&correct).fails_with(&["mended rows from bad.csv", "nothing was committed"]);
    db.sql("DELETE FROM t WHERE source = 'bad.csv'");
    db.load(&correct).ok();
    db.has_once_each("t", 3);
}

conformance!(
    in_an_upsert_the_last_row_wins,
    an_upsert_needs_a_unique_key,
    a_replace_is_all_or_nothing_and_keeps_indexes,
    an_empty_input_replaces_nothing_unless_asked,
    indexes_come_back_after_a_failure,
    a_corrected_file_replaces_only_its_own_rows,
    a_corrected_file_leaves_the_partitions_that_it_no_longer_has,
    a_file_never_replaces_its_namesake_in_another_folder,
    no_mode_reaches_another_table_through_a_cascade,
    a_correction_that_begins_like_an_archived_file_leaves_that_alone,
    a_correction_may_be_compressed_and_must_have_a_good_row,
);
