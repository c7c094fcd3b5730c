//! Folders that are loaded every day.

use super::{database::Database, numbered};
use std::io::Write;

fn a_day_with_no_files_changes_nothing(db: Database) {
    std::fs::create_dir(db.path("in")).unwrap();
    db.load("in --table t").fails_with(&["no file"]);
    db.load("in --table t --allow-empty --mode upsert --key id").ok();
    db.write("t.csv", numbered(0..3));
    db.load("t.csv").ok();
    for mode in ["append", "replace", "replace-files --file-name-column source"] {
        assert!(
            db.load(&format!("in --table t --allow-empty --mode {mode}"))
                .ok()
                .contains("from 0 files")
        );
        db.has_once_each("t", 3);
    }
}

fn headers_match_loosely_and_a_column_that_is_lacking_is_named(db: Database) {
    db.sql(
        "CREATE TABLE t (order_id integer PRIMARY KEY, valid_from date, a_b integer, note text)",
    );
    db.write("t.csv", "OrderId,Valid from,a_b,A-B\n1,2024-01-01,2,3\n");
    db.load("t.csv").fails_with(&["no place for [\"A-B\"]"]);
    let run = db.load("t.csv --ignore --mode upsert --key OrderId");
    assert!(
        run.stderr.contains("t.csv: it has nothing for the table's [\"note\"]"),
        "{}",
        run.stderr
    );
    assert_eq!(db.sql("SELECT * FROM t"), "1|2024-01-01|2|NULL");
}

fn rows_are_filtered_and_another_filter_is_asked_about(db: Database) {
    db.sql("CREATE TABLE t (id integer)");
    db.write("t.csv", "id,day\nx,03/04/2023\n1,04/03/2023\n2,soon\n3,04/25/2023\n");
    let load = |more: &str| db.load(&format!("t.csv --columns id --batch-size 1 {more}"));
    load("--where day>2023-03-31").fails_with(&["line 4", "\"soon\"", "--where"]);
    assert!(
        load("--where day>2023-03-31 --rejects bad.csv")
            .stdout
            .contains("1 loaded + 1 rejected + 1 already loaded")
    );
    assert_eq!(db.sql("SELECT id FROM t ORDER BY id"), "1\n3");
    load("--where id=2").fails_with(&["other filters", "--again"]);
    assert!(load("--where id=2 --again").ok().contains("3 left out"));
    load("--where none=2 --again").fails_with(&["no column \"none\""]);
    db.has_once_each("t", 3);
}

#[test]
fn a_filter_makes_no_empty_partition() {
    let db = Database::sqlite();
    db.write("t.csv", numbered(0..9));
    db.load("t.csv --to out/{partition}.db --partition-by day:month --where day<2023-02-01").ok();
    assert_eq!(std::fs::read_dir(db.path("out")).unwrap().count(), 1);
    assert_eq!(db.sql_in("out/202301.db", "SELECT id FROM t"), "0\n3\n6");
}

#[test]
fn archived_and_recompressed_files_are_loaded_once() {
    let db = Database::sqlite();
    db.write("in/a.csv", numbered(0..3));
    db.load("in --table t").ok();
    db.write("in/a.csv.zst", zstd::encode_all(db.read("in/a.csv").as_bytes(), 0).unwrap());
    std::fs::remove_file(db.path("in/a.csv")).unwrap();
    let archive = |last: &str| {
        let mut archive =
            zip::ZipWriter::new(std::fs::File::create(db.path("in/day.zip")).unwrap());
        for (name, text) in [("x/b.csv", numbered(3..5)), ("y/b.csv", numbered(5..8) + last)] {
            archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            archive.write_all(text.as_bytes()).unwrap();
        }
        archive.finish().unwrap();
    };
    archive("bad,,\n");
    db.load("in --table t").fails_with(&["in/day.zip/y/b.csv, line 5"]);
    archive("8,,\n");
    assert!(db.load("in --table t").ok().contains("1 loaded + 0 rejected + 8 already loaded"));
    db.has_once_each("t", 9);
}

#[test]
fn a_configuration_gives_what_the_command_line_does_not() {
    let db = Database::sqlite();
    db.write("a.csv", numbered(0..5));
    db.write("b.csv", numbered(5..9));
    db.write(
        "load.toml",
        "files = ['a.csv']\nto = 'data.db'\ntable = 't'\nwhere = ['id>1', 'id<8']\n",
    );
    db.run(&["load", "--config", "load.toml"]).ok();
    db.has_once_each("t", 3);
    db.run(&["load", "b.csv", "--config", "load.toml"]).ok();
    db.has_once_each("t", 6);
    db.write("none.toml", "to = 'data.db'");
    db.run(&["load", "--config", "none.toml"]).fails_with(&["name the files"]);
}

#[test]
fn folders_that_have_the_same_file_are_asked_about() {
    let db = Database::sqlite();
    ["north", "south"]
        .into_iter()
        .for_each(|shop| db.write(&format!("t/{shop}/a.csv"), numbered(0..1)));
    db.load("t --glob **/*.csv").fails_with(&["exactly the rows of", "--allow-overlap"]);
    assert!(db.load("t --glob **/*.csv --allow-overlap").ok().contains("2 loaded"));
}

#[test]
fn two_spellings_of_a_header_make_one_column_unless_a_file_has_both() {
    let db = Database::sqlite();
    db.write("t/1.csv", "valid_from\n1\n");
    db.write("t/2.csv", "Valid from\n2.5\n");
    db.load("t").ok();
    db.write("t/3.csv", "valid_from,valid-from\n3,4\n");
    db.load("t --alter").ok();
    assert_eq!(db.sql("SELECT * FROM t"), "1|NULL\n2.5|NULL\n3|4");
}

conformance!(
    a_day_with_no_files_changes_nothing,
    headers_match_loosely_and_a_column_that_is_lacking_is_named,
    rows_are_filtered_and_another_filter_is_asked_about,
);
