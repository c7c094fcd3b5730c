use super::{database::Database, numbered};

const TABLE: &str = "CREATE TABLE t (id integer NOT NULL, code varchar(3))";

fn the_first_bad_row_stops_the_load_and_a_mended_file_carries_on(db: Database) {
    db.sql(TABLE);
    db.write("t.csv", "id,code\n1,a\n2,b\nthree,c\n4,d\n");
    let run = db.load("t.csv").fails_with(&[
        "t.csv",
        "line 4",
        "id",
        "three",
        "--rejects",
        "2 rows are committed",
    ]);
    assert_eq!(run.code, Some(4));
    db.write("t.csv", "id,code\n1,a\n2,b\n3,c\n4,d\n");
    assert!(
        db.load("t.csv").ok().starts_with("4 rows read = 2 loaded + 0 rejected + 2 already loaded")
    );
    db.has_once_each("t", 4);
}

fn rejects_are_kept_as_written_and_can_be_loaded(db: Database) {
    db.sql(TABLE);
    db.write("t.csv", "id,code\n1,a\n,b\n3,\"long\"\n99999999999999999999,d\n5,e,f\n6,g\n");
    let run = db.load("t.csv --rejects bad.csv --json");
    let summary: serde_json::Value = run.stdout.parse().unwrap();
    assert_eq!(run.code, Some(3));
    assert_eq!(["read", "loaded", "rejected"].map(|key| summary[key].as_u64().unwrap()), [6, 2, 4]);
    let kept = std::fs::read_to_string(db.path("bad.csv")).unwrap();
    assert_eq!(kept, "id,code\n,b\n3,\"long\"\n99999999999999999999,d\n5,e,f\n");

    db.write("bad.csv", "id,code\n2,b\n3,c\n4,d\n5,e\n");
    db.load("bad.csv --table t").ok();
    db.has_once_each("t", 6);
}

fn too_many_bad_rows_stop_the_load_and_none_is_kept_twice(db: Database) {
    db.sql(TABLE);
    db.write("t.csv", "id,code\n1,a\nx,b\ny,c\n4,d\n");
    db.load("t.csv --rejects bad.csv --max-errors 1").fails_with(&["line 4", "--max-errors"]);
    assert_eq!(db.load("t.csv --rejects bad.csv").code, Some(3));
    assert_eq!(std::fs::read_to_string(db.path("bad.csv")).unwrap(), "id,code\nx,b\ny,c\n");
    db.has_once_each("t", 2);
}

fn a_row_that_the_database_refuses_is_named(db: Database) {
    db.sql("CREATE TABLE t (id integer PRIMARY KEY)");
    db.write("t.csv", "id\n1\n2\n3\n2\n5\n");
    assert_eq!(db.load("t.csv").fails_with(&["t.csv", "line 5"]).code, Some(4));
    db.write("t.csv", "id\n1\n2\n3\n4\n5\n");
    db.load("t.csv").ok();
    db.has_once_each("t", 5);
}

fn the_rejects_file_cannot_be_an_input(db: Database) {
    db.write("t.csv", "id\n1\n");
    db.load("t.csv --rejects t.csv").fails_with(&["--rejects"]);
}

fn rows_that_the_database_refuses_are_set_aside_in_every_mode(db: Database) {
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, amount integer CHECK (amount > 0), source text)",
    );
    db.write("t.csv", "id,amount\n1,1\n2,-1\n3,x\n4,0\n5,1\n");
    for mode in ["append", "replace", "upsert --key id", "replace-files --again"] {
        let run =
            db.load(&format!("t.csv --rejects bad.csv --file-name-column source --mode {mode}"));
        assert!(
            run.stdout.starts_with("5 rows read = 2 loaded + 3 rejected"),
            "{mode}: {}",
            run.stderr
        );
        assert_eq!(db.sql("SELECT id FROM t ORDER BY id"), "1\n5");
    }
    assert_eq!(db.read("bad.csv"), "id,amount\n2,-1\n3,x\n4,0\n");
}

fn a_rejected_row_is_never_loaded_and_never_comes_back(db: Database) {
    db.sql(TABLE);
    db.write("t.csv", "id,code\n1,a\nTBD,b\n");
    db.write("u.csv", "id,code\nTBD,b\n");
    db.load("t.csv u.csv --table t --rejects bad.csv");
    assert_eq!(db.read("bad.csv"), "id,code\nTBD,b\nTBD,b\n");
    db.write("bad.csv", "id,code\n2,b\n3,b");
    db.load("bad.csv --table t").ok();
    db.write("t.csv", "id,code\n1,a\nTBD,b\n4,d\nx,e\n");
    let summary = db.load("t.csv --rejects bad.csv").stdout;
    assert!(
        summary.contains("1 loaded + 1 rejected + 1 already loaded + 1 already rejected"),
        "{summary}"
    );
    assert_eq!(db.read("bad.csv"), "id,code\n2,b\n3,b\nx,e\n");
    db.has_once_each("t", 4);
}

fn nothing_after_a_refused_row_is_committed(db: Database) {
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, day date, label text)");
    db.write("t.csv", numbered(0..3000).replace("\n120,", "\n7,"));
    db.load("t.csv --batch-size 50 --parallelism 4").fails_with(&["line 122"]);
    db.has_once_each("t", 120);
}

#[test]
fn rejects_whose_commit_never_came_are_taken_back() {
    let db = Database::sql_server_stand_in();
    db.sql(TABLE);
    db.write("t.csv", "id,code\n1,a\nx,b\n3,c\ny,d\n");
    db.stand_in().inject(tds_server::Point::BeforeCommit, 1, tds_server::Fault::Error(9002));
    db.load("t.csv --rejects bad.csv --batch-size 2").fails_with(&["9002"]);
    assert_eq!(db.read("bad.csv"), "id,code\nx,b\ny,d\n");
    db.write("t.csv", "id,code\n1,a\nx,b\n3,c\n4,d\n");
    assert_eq!(db.load("t.csv").code, Some(3));
    assert_eq!(db.read("bad.csv"), "id,code\nx,b\n");
    db.has_once_each("t", 3);
}

fn rejects_load_with_the_options_of_their_source(db: Database) {
    db.sql("CREATE TABLE t (id integer, code text)");
    db.write("t.csv", b"title\nid;code\nx;th\xE9\n1;a\n");
    db.load("t.csv --encoding windows-1252 --skip 1 --rejects bad.csv");
    db.write("bad.csv", db.read("bad.csv").replace("x;", "2;"));
    db.load("bad.csv --table t --encoding windows-1252 --skip 1").ok();
    assert_eq!(db.sql("SELECT * FROM t ORDER BY id"), "1|a\n2|thé");
}

conformance!(
    the_first_bad_row_stops_the_load_and_a_mended_file_carries_on,
    rejects_are_kept_as_written_and_can_be_loaded,
    too_many_bad_rows_stop_the_load_and_none_is_kept_twice,
    a_row_that_the_database_refuses_is_named,
    the_rejects_file_cannot_be_an_input,
    rows_that_the_database_refuses_are_set_aside_in_every_mode,
    a_rejected_row_is_never_loaded_and_never_comes_back,
    nothing_after_a_refused_row_is_committed,
    rejects_load_with_the_options_of_their_source,
);
