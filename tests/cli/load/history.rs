//! What people do to files and tables between two loads.

use super::{database::Database, numbered};

fn deleted_and_changed_rows_reload_nothing(db: Database) {
    db.write("t.csv", numbered(0..10));
    db.load("t.csv").ok();
    db.sql("DELETE FROM t WHERE id < 9");
    db.sql("UPDATE t SET id = 77");
    db.load("t.csv").ok();
    db.has_once_each("t", 1);
}

fn a_file_may_be_named_twice_compressed_and_renamed(db: Database) {
    db.write("in/a.csv", numbered(0..10));
    db.load("in in/a.csv ./in/../in/a.csv --table t").ok();
    db.compress("in/a.csv");
    db.load("in --table t").ok();
    db.rename("in/a.csv.gz", "in/january.csv.gz");
    let run = db.load("in --table t");
    assert!(run.stderr.contains("already loaded from another path"), "{}", run.stderr);
    db.has_once_each("t", 10);
}

fn a_copy_under_another_name_is_asked_about(db: Database) {
    db.write("in/a.csv", numbered(0..10));
    db.write("in/b.csv", numbered(0..10));
    db.load("in --table t").fails_with(&["b.csv", "exactly the rows of", "a.csv"]);
    db.load("in/a.csv --table t").ok();
    db.load("in/b.csv --table t").fails_with(&["exactly the rows of", "--allow-overlap"]);
    db.has_once_each("t", 10);
    db.load("in --table named --file-name-column source").ok();
    assert_eq!(db.sql("SELECT count(*) FROM named"), "20");
}

fn a_rotated_log_is_loaded_once(db: Database) {
    db.write("in/app.csv", numbered(0..10));
    db.load("in --table t").ok();
    db.write("in/app.1.csv", numbered(0..15));
    db.write("in/app.csv", numbered(15..20));
    db.load("in --table t").ok();
    db.rename("in/app.1.csv", "in/app.2.csv");
    db.write("in/app.1.csv", numbered(15..22));
    db.write("in/app.csv", numbered(22..23));
    db.load("in --table t").ok();
    db.has_once_each("t", 23);
}

fn a_file_that_begins_like_another_of_its_name_is_new(db: Database) {
    db.write("north/t.csv", numbered(0..1));
    db.write("south/t.csv", numbered(0..2));
    db.load("north/t.csv").ok();
    db.load("south/t.csv").ok();
    assert_eq!(db.sql("SELECT count(*) FROM t"), "3");
}

fn an_export_that_shares_rows_is_asked_about(db: Database) {
    db.write("t.csv", numbered(0..500));
    db.load("t.csv").ok();
    for ids in [0..499, 0..2, 100..600, 499..900] {
        db.write("t.csv", numbered(ids));
        db.load("t.csv").fails_with(&["shares rows", "--again", "upsert", "replace-files"]);
    }
    db.load("t.csv --allow-overlap").ok();
    db.load("t.csv").ok();
    assert_eq!(db.sql("SELECT count(*) FROM t"), "901");
}

fn a_half_written_row_of_any_length_is_never_two(db: Database) {
    let long = "x".repeat(100_000);
    db.write("in/a.csv", format!("id,label\n1,{long}"));
    db.load("in --table t").ok();
    db.write("in/a.csv", format!("id,label\n1,{long}y\n2,z\n"));
    db.load("in --table t --allow-overlap").fails_with(&["row 1 was only half written"]);
    db.rename("in/a.csv", "in/b.csv");
    db.load("in --table t").fails_with(&["row 1 was only half written"]);
    db.write("in/b.csv", format!("id,label\n1,{long}\n2,z\n"));
    db.load("in --table t").ok();
    db.has_once_each("t", 2);
}

fn an_old_file_with_its_size_and_time_is_not_read(db: Database) {
    for (text, partitions) in [
        (numbered(0..9), "--table t"),
        (numbered(0..9), "--table p{partition} --partition-by day:month"),
    ] {
        db.write_long_ago("t.csv", &text);
        db.load(&format!("t.csv {partitions}")).ok();
        db.write_long_ago("t.csv", &"\0".repeat(text.len()));
        assert!(db.load(&format!("t.csv {partitions}")).ok().contains("9 already loaded"));
    }
}

fn a_failed_load_of_files_again_carries_on(db: Database) {
    db.write("in/a.csv", numbered(0..3));
    db.write("in/b.csv", numbered(3..6));
    db.load("in --table t").ok();
    db.write("in/b.csv", numbered(3..5) + "bad,,\n");
    db.load("in --table t --again").fails_with(&["bad"]);
    db.write("in/b.csv", numbered(3..6));
    db.write("other.csv", numbered(9..10));
    db.load("other.csv --table t").ok();
    for total in ["13", "19"] {
        db.load("in --table t --again").ok();
        assert_eq!(db.sql("SELECT count(*) FROM t"), total);
    }
}

fn a_failed_pipe_does_not_block_the_next(db: Database) {
    db.sql("CREATE TABLE t (id integer, day date, label text)");
    for (text, code) in [(numbered(0..5) + "bad,,\n", 4), (numbered(5..8), 0), (numbered(5..8), 0)]
    {
        db.write("input", text);
        let input = std::fs::File::open(db.path("input")).unwrap();
        assert_eq!(
            db.load_command(&["-", "--table", "t"]).stdin(input).output().unwrap().status.code(),
            Some(code)
        );
    }
    db.has_once_each("t", 8);
}

fn a_copy_stays_a_copy_when_its_original_grows(db: Database) {
    db.write("in/log.csv", numbered(0..3));
    db.compress("in/log.csv");
    for rows in [3, 4, 4] {
        db.write("in/log.csv", numbered(0..rows));
        db.load("in --table t").ok();
        db.has_once_each("t", rows);
    }
    db.write("in/log.csv", numbered(0..6));
    db.write("backup/log.csv", numbered(0..6));
    db.load("backup in --table t").ok();
    db.has_once_each("t", 6);
}

fn a_file_may_be_mended_in_a_copy(db: Database) {
    db.sql("CREATE TABLE t (id integer, day date, label text)");
    db.write("a.csv", numbered(0..4) + "bad,,\n");
    db.write("mended.csv", numbered(0..5));
    db.load("a.csv --table t").fails_with(&["bad"]);
    db.load("a.csv mended.csv --table t --rejects bad.csv")
        .fails_with(&["begins with the rows of"]);
    db.load("mended.csv --table t").ok();
    db.load("a.csv --table t --rejects bad.csv").fails_with(&["shares rows"]);
    db.has_once_each("t", 5);
}

fn the_rejects_of_a_whole_file_are_not_that_file(db: Database) {
    db.sql("CREATE TABLE t (id integer)");
    db.write("a.csv", "id\nnone\n");
    db.load("a.csv --table t --rejects bad.csv");
    db.rename("a.csv", "archived");
    db.load("bad.csv --table t --null none").ok();
    assert_eq!(db.sql("SELECT * FROM t"), "NULL");
}

fn a_file_that_a_spreadsheet_has_saved_is_not_taken_for_new(db: Database) {
    db.sql("CREATE TABLE t (id integer, amount real)");
    db.write("t.csv", "id,amount\n1,1.50\n2,2.00\n3,x\n");
    db.load("t.csv").fails_with(&["line 4"]);
    db.write("t.csv", "id;amount\r\n\"1\";1,5\r\n\"2\";2\r\n\"3\";3\r\n");
    db.load("t.csv").fails_with(&["half loaded"]);
}

fn labelled_files_that_may_overlap_are_never_taken_for_moved(db: Database) {
    for (name, rows) in [("mon.csv", 1), ("tue.csv", 2), ("wed.csv", 2)] {
        db.write(name, numbered(0..rows));
        db.load(&format!("{name} --table t --file-name-column source --allow-overlap")).ok();
        db.rename(name, "archived");
    }
    assert_eq!(db.sql("SELECT count(*) FROM t"), "5");
}

fn skipped_lines_keep_their_place_in_the_record(db: Database) {
    db.sql("CREATE TABLE t (id integer, day date, label text)");
    let export = |ids| numbered(ids) + "\nSource: the mill's own book\n";
    db.write("t.csv", numbered(0..3) + &export(3..6).replace("\n5,", "\nx,"));
    db.load("t.csv").fails_with(&["line 8"]);
    db.write("t.csv", numbered(0..3) + &export(3..6));
    let run = db.load("t.csv");
    assert!(run.stderr.contains("line 5 was skipped as a repeat of the header"), "{}", run.stderr);
    assert!(run.ok().contains("6 rows read"));
    let mark = r#"SELECT count(*) FROM millpond_record WHERE detail LIKE '%"mark":{"rows":8,%'"#;
    assert_eq!(db.sql(mark), "1");
    db.load("t.csv").ok();
    // The notice is all that these two share.
    db.write("t.csv", export(6..9));
    db.load("t.csv").ok();
    db.has_once_each("t", 9);
}

fn padded_cells_are_null_and_plain_quotes_are_kept(db: Database) {
    db.write("t.tsv", "id\tcode\tkg\n1\t\"7\"\t2\n2");
    db.load("t.tsv --pad-rows --no-quotes").ok();
    assert_eq!(db.sql("SELECT code FROM t WHERE kg = 2"), "\"7\"");
    assert_eq!(db.sql("SELECT id FROM t WHERE code IS NULL AND kg IS NULL"), "2");
}

conformance!(
    skipped_lines_keep_their_place_in_the_record,
    padded_cells_are_null_and_plain_quotes_are_kept,
    deleted_and_changed_rows_reload_nothing,
    a_file_may_be_named_twice_compressed_and_renamed,
    a_copy_under_another_name_is_asked_about,
    a_rotated_log_is_loaded_once,
    a_file_that_begins_like_another_of_its_name_is_new,
    an_export_that_shares_rows_is_asked_about,
    a_half_written_row_of_any_length_is_never_two,
    an_old_file_with_its_size_and_time_is_not_read,
    a_failed_load_of_files_again_carries_on,
    a_failed_pipe_does_not_block_the_next,
    a_copy_stays_a_copy_when_its_original_grows,
    a_file_may_be_mended_in_a_copy,
    the_rejects_of_a_whole_file_are_not_that_file,
    a_file_that_a_spreadsheet_has_saved_is_not_taken_for_new,
    labelled_files_that_may_overlap_are_never_taken_for_moved,
);
