//! Databases that 0.1.0 left behind. Each file here has the rows that it wrote, as they were.

use crate::load::{database::Database, numbered};

const COLUMNS: &str = "(id integer, day date, label text)";

impl Database {
    /// Creates these tables and those of format 1, and fills them.
    pub fn restore(&self, tables: &[(&str, &str)], fixture: &str) {
        let own = [
            (
                "millpond_loads",
                "(table_name text, file_name text, part text, format text, detail text)",
            ),
            ("millpond_syncs", "(table_name text, scope text, format text, detail text)"),
            (
                "millpond_accounts",
                "(table_name text, account_id text, run text, row_count text, problem text)",
            ),
        ];
        for (name, columns) in tables.iter().chain(&own) {
            self.sql(&format!("CREATE TABLE {name} {columns}"));
        }
        // An index is restored in its own database's words.
        let fits = |line: &&str| self.is_postgres() || !line.contains("USING btree");
        fixture.lines().skip(1).filter(fits).for_each(|statement| _ = self.sql(statement));
    }
}

fn with_finished_files(db: &Database) {
    db.restore(&[("t", COLUMNS)], include_str!("finished.sql"));
    db.write("in/t.csv", numbered(0..5) + "bad,,\n");
    db.write("in/u.csv", numbered(10..13).trim_end());
}

fn finished_files_stay_loaded_and_0_1_0_is_shut_out(db: Database) {
    with_finished_files(&db);
    let counts = "9 rows read = 0 loaded + 0 rejected + 8 already loaded + 1 already rejected";
    for _ in 0..2 {
        let summary = db.load("in --table t").ok();
        assert!(summary.starts_with(counts), "{summary}");
    }
    assert_eq!(db.sql("SELECT DISTINCT format FROM millpond_loads"), "2");
    db.write("in/u.csv", numbered(9..13));
    db.load("in --table t").fails_with(&["shares rows"]);
}

fn a_file_that_has_grown_or_been_renamed_is_known(db: Database) {
    with_finished_files(&db);
    db.rename("in/t.csv", "in/january.csv");
    db.write("in/u.csv", numbered(10..15));
    db.load("in --table t").ok();
    db.has_once_each("t", 10);
}

fn a_row_that_was_half_written_is_noticed(db: Database) {
    with_finished_files(&db);
    db.write("in/u.csv", numbered(10..13).trim_end().to_owned() + "345\n");
    db.load("in --table t").fails_with(&["row 3 was only half written"]);
}

fn a_gap_between_committed_batches_is_filled(db: Database) {
    db.restore(&[("t", COLUMNS)], include_str!("killed.sql"));
    db.write("t.csv", numbered(1..12));
    db.load("t.csv").fails_with(&["half loaded"]);
    db.write("t.csv", numbered(0..14));
    assert!(
        db.load("t.csv --batch-size 2")
            .ok()
            .starts_with("14 rows read = 5 loaded + 0 rejected + 9 already")
    );
    db.load("t.csv").ok();
    db.has_once_each("t", 14);
    assert_eq!(db.has_index("by_day"), db.is_postgres());
}

fn a_partitioned_load_carries_on(db: Database) {
    let tables = ["t202301", "t202302", "t202303"];
    db.restore(&tables.map(|table| (table, COLUMNS)), include_str!("partitions.sql"));
    db.write("t.csv", numbered(0..12));
    for loaded in [5, 0] {
        let summary = db.load("t.csv --table t{partition} --partition-by day:month").ok();
        assert!(summary.starts_with(&format!("12 rows read = {loaded} loaded")), "{summary}");
    }
    tables.iter().for_each(|table| db.has_once_each(table, 4));
}

#[test]
fn an_upsert_finds_moments_as_they_were_spelt() {
    let db = Database::sqlite();
    db.restore(&[("t", "(at DATETIME UNIQUE, v integer)")], include_str!("moments.sql"));
    db.write("t.csv", "at,v\n1/15/2024 10:00 AM,4\n2024-01-15T11:00:00.5,5\n2024-01-15 12:00Z,6\n2024-01-15 14:00,7\n");
    db.load("t.csv --mode upsert --key at").ok();
    assert_eq!(db.sql("SELECT v FROM t ORDER BY rowid"), "4\n5\n6\n7");
}

fn a_mended_file_is_asked_about_and_one_with_other_rows_is_new(db: Database) {
    with_finished_files(&db);
    db.write("in/t.csv", numbered(0..6));
    db.load("in --table t").fails_with(&["t.csv", "shares rows"]);
    db.write("in/t.csv", numbered(20..22));
    db.load("in --table t").ok();
    db.has_once_each("t", 10);
}

fn a_file_whose_start_is_now_read_otherwise_is_asked_about(db: Database) {
    with_finished_files(&db);
    db.write("in/t.csv", numbered(0..5).replace("id,day,label", "9,2023-01-15,first"));
    db.load("in/t.csv --no-header --by-position").fails_with(&["shares rows"]);
    db.write("in/t.csv", "# by hand, in ink, today\n".to_owned() + &numbered(1..5));
    db.load("in/t.csv").fails_with(&["shares rows"]);
}

conformance!(
    a_file_whose_start_is_now_read_otherwise_is_asked_about,
    finished_files_stay_loaded_and_0_1_0_is_shut_out,
    a_file_that_has_grown_or_been_renamed_is_known,
    a_row_that_was_half_written_is_noticed,
    a_gap_between_committed_batches_is_filled,
    a_partitioned_load_carries_on,
    a_mended_file_is_asked_about_and_one_with_other_rows_is_new,
);
