use super::{database::Database, numbered};
use crate::support::Run;

const TABLE: &str = "CREATE TABLE t (id integer, day date, label text)";

fn a_loaded_file_is_skipped_wherever_it_lies(db: Database) {
    db.write("t.csv", numbered(0..10));
    db.write("moved/t.csv", numbered(0..10));
    db.load("t.csv").ok();
    let run = db.load("moved/t.csv");
    assert!(run.stderr.contains("already loaded"), "{}", run.stderr);
    assert!(run.ok().starts_with("10 rows read = 0 loaded + 0 rejected + 10 already loaded"));
    db.has_once_each("t", 10);
    db.load("t.csv --again").ok();
    assert_eq!(db.sql("SELECT count(*) FROM t"), "20");
    db.load("t.csv --table other").ok();
    db.has_once_each("other", 10);
}

fn new_content_is_a_new_file_unless_it_extends_the_old(db: Database) {
    for (ids, total) in [(0..10, 10), (0..15, 15), (15..20, 20), (0..15, 20)] {
        db.write("t.csv", numbered(ids));
        db.load("t.csv").ok();
        db.has_once_each("t", total);
    }
}

fn a_change_inside_a_half_loaded_part_is_refused(db: Database) {
    db.sql(TABLE);
    db.write("t.csv", numbered(0..10) + "bad,,\n");
    db.load("t.csv").fails_with(&["bad"]);
    db.write("t.csv", numbered(1..12));
    db.load("t.csv").fails_with(&["half loaded", "changed"]);
    db.has_once_each("t", 10);
}

fn a_file_that_was_loaded_in_the_middle_of_a_row_is_not_doubled(db: Database) {
    db.write("t.csv", "id,amount\n1,100\n2,20");
    db.load("t.csv").ok();
    db.write("t.csv", "id,amount\n1,100\n2,200\n3,300\n");
    db.load("t.csv").fails_with(&["row 2 was only half written"]);
    db.has_once_each("t", 2);
}

fn hundreds_of_small_files_have_one_record_each(db: Database) {
    (0..250).for_each(|file| db.write(&format!("in/{file}.csv"), numbered(2 * file..2 * file + 2)));
    db.load("in --table t --batch-size 301").ok();
    assert!(db.load("in --table t").ok().contains("500 already loaded"));
    assert_eq!(db.sql("SELECT count(*) FROM millpond_record WHERE kind = 'file'"), "250");
    db.has_once_each("t", 500);
}

fn a_table_that_has_lost_its_rows_takes_the_file_again(db: Database) {
    db.write("t.csv", numbered(0..10));
    db.write("other.csv", numbered(50..53));
    db.load("t.csv").ok();
    for statements in [&["DELETE FROM t"][..], &["DROP TABLE t"], &["DROP TABLE t", TABLE]] {
        statements.iter().for_each(|sql| _ = db.sql(sql));
        db.load("t.csv").ok();
        db.has_once_each("t", 10);
    }
    db.load("other.csv --table t --mode replace").ok();
    db.load("t.csv").ok();
    db.has_once_each("t", 13);
}

fn kills_at_random_moments_lose_and_double_nothing(db: Database) {
    let mut random = fastrand::Rng::with_seed(7);
    db.sql(TABLE);
    db.sql("CREATE INDEX by_day ON t (day)");
    db.write("in/a.csv", numbered(0..30_000));
    db.write("in/b.csv", numbered(30_000..60_000));
    let mut rows = 0;
    for round in 0..8 {
        let size = random.u32(20..400).to_string();
        let mut load = db
            .load_command(&["in", "--table", "t", "--batch-size", &size, "--rebuild-indexes"])
            .spawn()
            .unwrap();
        if round % 4 != 3 && rows < 40_000 {
            rows = db.wait_for_rows(
                db.sql("SELECT count(*) FROM t").parse::<u32>().unwrap().min(59_999),
            );
        }
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..20_000)));
        load.kill().and_then(|()| load.wait()).unwrap();
    }
    db.load("in --table t").ok();
    db.has_once_each("t", 60_000);
    assert!(db.has_index("by_day"));
}

fn ctrl_c_stops_the_load_and_the_same_command_ends_it(db: Database) {
    db.sql(TABLE);
    db.write("t.csv", numbered(0..100_000));
    let load = db.load_command(&["t.csv", "--batch-size", "5"]).spawn().unwrap();
    db.wait_for_rows(0);
    std::process::Command::new("kill").args(["-INT", &load.id().to_string()]).status().unwrap();
    let run = Run::from(load.wait_with_output().unwrap());
    assert_eq!(run.code, Some(130), "{}", run.stderr);
    assert!(
        run.stderr.contains(&format!("{} rows are committed", db.sql("SELECT count(*) FROM t"))),
        "{}",
        run.stderr
    );
    db.load("t.csv").ok();
    db.has_once_each("t", 100_000);
}

fn copies_that_run_at_once_do_not_double_rows(db: Database) {
    db.write("t.csv", numbered(0..20_000));
    let loads = ["700", "1100", "5000"]
        .map(|size| db.load_command(&["t.csv", "--batch-size", size]).spawn().unwrap());
    loads.into_iter().for_each(|load| _ = Run::from(load.wait_with_output().unwrap()).ok());
    db.has_once_each("t", 20_000);
}

fn a_record_of_a_later_format_is_refused(db: Database) {
    db.write("t.csv", numbered(0..3));
    db.load("t.csv").ok();
    db.sql(r#"UPDATE millpond_record SET detail = '{"format":3}' WHERE kind = 'claim'"#);
    db.load("t.csv").fails_with(&["format 3"]);
}

fn a_run_that_has_lost_its_claim_commits_nothing_more(db: Database) {
    db.sql(TABLE);
    db.write("t.csv", numbered(0..100_000));
    let load = db.load_command(&["t.csv", "--batch-size", "5"]).spawn().unwrap();
    db.wait_for_rows(0);
    db.sql("UPDATE millpond_record SET run = 'another' WHERE kind = 'claim'");
    let rows = db.sql("SELECT count(*) FROM t");
    Run::from(load.wait_with_output().unwrap()).fails_with(&["another run has taken over"]);
    assert_eq!(db.sql("SELECT count(*) FROM t"), rows);
}

conformance!(
    a_loaded_file_is_skipped_wherever_it_lies,
    new_content_is_a_new_file_unless_it_extends_the_old,
    a_change_inside_a_half_loaded_part_is_refused,
    a_file_that_was_loaded_in_the_middle_of_a_row_is_not_doubled,
    hundreds_of_small_files_have_one_record_each,
    a_table_that_has_lost_its_rows_takes_the_file_again,
    kills_at_random_moments_lose_and_double_nothing,
    ctrl_c_stops_the_load_and_the_same_command_ends_it,
    copies_that_run_at_once_do_not_double_rows,
    a_record_of_a_later_format_is_refused,
    a_run_that_has_lost_its_claim_commits_nothing_more,
);
