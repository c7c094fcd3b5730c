//! Tables as other people have set them up.

use super::{database::Database, numbered};

fn a_table_is_named_as_sql_names_it(db: Database) {
    let (schema, [open, close]) = match () {
        () if db.is_postgres() => ("public", ['"', '"']),
        () if db.is_sql_server() => ("dbo", ['[', ']']),
        () => ("main", ['"', '"']),
    };
    db.write("t.csv", numbered(0..2));
    let quoted = format!("{open}Or.der \"\"s{close}");
    db.load_with(&["t.csv", "--table", &format!("{schema}.{quoted}")]).ok();
    assert!(db.load_with(&["t.csv", "--table", &quoted]).ok().contains("2 already loaded"));
    db.has_once_each(&quoted, 2);
    db.load("t.csv --table Sales").ok();
    db.has_once_each("Sales", 2);
    db.load("t.csv --table \"open").fails_with(&["not a table's name"]);
}

fn the_next_insert_works_after_ids_are_loaded(db: Database) {
    let id = match () {
        () if db.is_postgres() => "integer GENERATED ALWAYS AS IDENTITY",
        () if db.is_sql_server() => "integer IDENTITY",
        () => "integer",
    };
    db.sql(&format!("CREATE TABLE t (id {id} PRIMARY KEY, label varchar(20) UNIQUE, day date)"));
    db.write("t.csv", numbered(1..300));
    db.load("t.csv --batch-size 7").ok();
    db.write("more.csv", "id,label,day\n5,row 5,2001-01-01\n400,new,\n");
    db.load("more.csv --table t --mode upsert --key label").ok();
    db.sql("INSERT INTO t (label) VALUES ('next')");
    assert_eq!(
        db.sql("SELECT id FROM t WHERE label = 'next' OR day = '2001-01-01' ORDER BY id"),
        "5\n401"
    );
    if db.is_postgres() || db.is_sql_server() {
        db.write("other.csv", "id,label\n999,row 5\n");
        db.load("other.csv --table t --mode upsert --key label").ok();
        assert_eq!(db.sql("SELECT id FROM t WHERE label = 'row 5'"), "5");
    }
}

fn a_dry_run_refuses_what_the_load_would(db: Database) {
    let header = Vec::from_fn(2500, |index| format!("c{index}")).join(",");
    db.write("wide.csv", format!("{header}\n{}\n", ["1"; 2500].join(",")));
    db.load("wide.csv --dry-run").fails_with(&["2500 columns", "--rest-json"]);
    db.sql("CREATE TABLE t (id integer PRIMARY KEY)");
    db.sql("CREATE TABLE child (id integer REFERENCES t (id) ON DELETE CASCADE)");
    db.write("t.csv", "id\n1\n");
    db.load("t.csv").ok();
    db.load("t.csv --table child").ok();
    db.load("t.csv --mode replace --dry-run").fails_with(&["child"]);
    db.load("t.csv --table other --dry-run").ok();
    db.sql("CREATE TABLE other (id integer)");
}

fn rows_that_the_table_drops_are_not_counted_as_loaded(db: Database) {
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, day date, label text)");
    if db.is_postgres() {
        db.sql("CREATE FUNCTION odd() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN CASE new.id % 2 WHEN 1 THEN new END; END'");
        db.sql("CREATE TRIGGER odd BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION odd()");
    } else {
        db.sql("CREATE TRIGGER odd BEFORE INSERT ON t WHEN new.id % 2 = 0 BEGIN SELECT RAISE(IGNORE); END");
    }
    db.write("in/a.csv", numbered(0..5));
    db.write("in/b.csv", numbered(5..9));
    let summary = db.load("in --table t --batch-size 3").ok();
    assert!(
        summary.starts_with("9 rows read = 4 loaded + 0 rejected + 0 already loaded + 5 dropped"),
        "{summary}"
    );
    assert!(db.load("in/a.csv --table t").ok().contains("2 already loaded + 3 dropped"));
    db.write("again.csv", "id,label\n1,a\n1,b\n2,c\n11,d\n");
    assert!(
        db.load("again.csv --table t --mode upsert --key id")
            .ok()
            .contains("3 loaded + 0 rejected + 0 already loaded + 1 dropped")
    );
    db.has_once_each("t", 5);
    db.sql(match db.is_postgres() {
        true => "CREATE RULE kept AS ON DELETE TO t DO INSTEAD NOTHING",
        false => "CREATE TRIGGER kept BEFORE DELETE ON t BEGIN SELECT RAISE(IGNORE); END",
    });
    db.load("in --table t --mode replace").fails_with(&["keeps rows"]);
}

#[test]
fn sqlite_counts_what_it_kept() {
    rows_that_the_table_drops_are_not_counted_as_loaded(Database::sqlite());
    let db = Database::sqlite();
    db.sql("CREATE TABLE t (id INTEGER UNIQUE ON CONFLICT IGNORE)");
    db.write("t.csv", "id\n1\n1\n2\n");
    assert!(db.load("t.csv --json").ok().contains(r#""dropped":1"#));
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn postgres_counts_what_it_kept_and_keeps_to_rules() {
    rows_that_the_table_drops_are_not_counted_as_loaded(Database::postgres());
    let db = Database::postgres();
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, v integer); CREATE RULE small AS ON INSERT TO t WHERE new.id > 5 DO INSTEAD NOTHING");
    db.sql("CREATE VIEW seen AS SELECT * FROM t");
    db.write("t.csv", "id,v\n1,1\n9,1\n");
    assert!(db.load("t.csv").ok().contains("1 dropped"));
    assert!(db.load("t.csv --mode upsert --key id").ok().contains("1 dropped"));
    db.sql("DROP RULE small ON t; CREATE TABLE log (id integer); CREATE RULE logged AS ON INSERT TO t DO ALSO INSERT INTO log VALUES (new.id)");
    db.load("t.csv --mode upsert --key id").ok();
    assert_eq!(db.sql("DELETE FROM t WHERE id IN (TABLE log) RETURNING id"), "9");
    db.write("seen.csv", "id\n2\n");
    db.load("seen.csv").ok();
    db.has_once_each("t", 2);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_sequence_is_never_moved_back() {
    let db = Database::postgres();
    db.sql("CREATE TABLE t (id integer GENERATED ALWAYS AS IDENTITY, code text UNIQUE, n bigserial); ALTER SEQUENCE t_n_seq RESTART 1000");
    db.write("t.csv", "id,code,n\n1,a,5\n");
    db.load("t.csv").ok();
    assert_eq!(db.sql("INSERT INTO t (code) VALUES ('b') RETURNING id, n"), "2|1000");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn an_index_comes_back_with_all_that_it_had() {
    let db = Database::postgres();
    let space = db.sql("SELECT current_database()");
    let own_space = format!("{}?options=-callow_in_place_tablespaces%3Don", db.target);
    db.sql_in(&own_space, &format!("CREATE TABLESPACE {space} LOCATION ''"));
    db.sql("CREATE TABLE t (id integer, day date, label text)");
    db.sql(&format!(r#"CREATE INDEX "By ""Id" ON t (id DESC, lower(label)) INCLUDE (day) WITH (fillfactor = 70) TABLESPACE {space}"#));
    db.sql(r#"COMMENT ON INDEX "By ""Id" IS 'it''s kept'; ALTER TABLE t CLUSTER ON "By ""Id"; ALTER INDEX "By ""Id" ALTER 2 SET STATISTICS 7"#);
    let describe = || {
        let about = "pg_get_indexdef(oid), obj_description(oid), indisclustered, reltablespace, (SELECT max(attstattarget) FROM pg_attribute WHERE attrelid = oid)";
        let from = "FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = 't'::regclass";
        [about, "oid"].map(|what| db.sql(&format!("SELECT {what} {from}")))
    };
    let before = describe();
    db.write("t.csv", numbered(0..3));
    db.load("t.csv --rebuild-indexes").ok();
    let after = describe();
    assert_eq!(after[0], before[0]);
    assert_ne!(after[1], before[1]);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn triggers_may_fill_a_column_and_send_rows_on() {
    let db = Database::postgres();
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, name text NOT NULL, price integer, wait interval minute)");
    db.sql("CREATE FUNCTION named() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.name = coalesce(new.name, ''none''); RETURN new; END'");
    db.sql("INSERT INTO t VALUES (1, 'one'); CREATE TRIGGER named BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION named()");
    db.write("t.csv", "id,price,wait\n1,5,90\n");
    db.load("t.csv --mode upsert --key id").ok();
    assert_eq!(db.sql("SELECT * FROM t"), "1|one|5|01:30:00");

    db.sql("CREATE TABLE heir () INHERITS (t); CREATE TRIGGER first BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION named()");
    db.sql("CREATE FUNCTION send_on() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO heir SELECT new.*; RETURN NULL; END'");
    db.sql("CREATE TRIGGER send_on BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION send_on()");
    db.write("more.csv", "id\n2\n3\n");
    assert!(db.load("more.csv --table t").ok().contains("= 2 loaded"));
    db.load("more.csv --table t --mode upsert --key id").ok();
    db.has_once_each("heir", 2);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_cascade_is_seen_behind_a_partition_or_a_view() {
    let db = Database::postgres();
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, up integer REFERENCES t ON DELETE CASCADE) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF t DEFAULT");
    db.sql("CREATE VIEW seen AS SELECT id FROM t; INSERT INTO t VALUES (1, 1)");
    db.write("t.csv", "id\n1\n");
    db.load("t.csv --mode replace").ok();
    db.sql("CREATE TABLE child (id integer REFERENCES part ON DELETE CASCADE); INSERT INTO child VALUES (1)");
    db.load("t.csv --mode replace").fails_with(&["child"]);
    db.load("t.csv --table seen --mode replace").fails_with(&["foreign key"]);
    db.has_once_each("child", 1);
    db.sql("CREATE VIEW counted AS SELECT count(*) id FROM t");
    db.load("t.csv --table counted --dry-run").fails_with(&["cannot insert into view"]);
    db.load("t.csv --table pg_temp.t").fails_with(&["temporary"]);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_script_commits_nothing_and_leaves_no_setting() {
    let db = Database::postgres();
    db.sql("CREATE TABLE kept (id integer)");
    db.write("t.csv", "id\n1\n");
    let table =
        "CREATE TABLE public.t (id integer, path text DEFAULT current_setting('search_path'))";
    db.write("t.sql", format!("DROP TABLE kept; COMMIT; {table}"));
    db.load("t.csv --ddl t.sql --dry-run").fails_with(&["transaction commands"]);
    db.write("t.sql", format!("-- dump\n\\restrict x\nBEGIN; DROP TABLE kept;\nSET search_path = ''; {table};\nCOMMIT;\n"));
    db.load("t.csv --ddl t.sql --dry-run").ok();
    db.has_once_each("kept", 0);
    db.load("t.csv --ddl t.sql").ok();
    assert_eq!(db.sql("SELECT path FROM t"), db.sql("SHOW search_path"));
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_files_name_may_be_beyond_the_databases_encoding() {
    let db = Database::postgres();
    db.sql(&format!(
        "CREATE DATABASE {}l ENCODING LATIN1 TEMPLATE template0",
        db.sql("SELECT current_database()")
    ));
    db.write("日本😀.csv", "id\n1\n");
    let load = || db.load(&format!("日本😀.csv --table t --to {}l", db.target)).ok();
    assert!(load().contains("= 1 loaded") && load().contains("1 already loaded"));
}

#[test]
fn sqlite_keeps_the_statistics_of_a_rebuilt_index() {
    let db = Database::sqlite();
    db.write("t.csv", numbered(0..3));
    db.load("t.csv").ok();
    db.sql("CREATE INDEX by_day ON t (day) -- for reports");
    db.sql("ANALYZE");
    db.write("t.csv", numbered(0..6));
    db.load("t.csv --rebuild-indexes").ok();
    assert_eq!(db.sql("SELECT stat FROM sqlite_stat1 WHERE idx = 'by_day'"), "6 2");
}

#[test]
fn affinity_changes_no_value() {
    let values = [
        "00501",
        "501",
        "1.5",
        "1.50",
        "1e3",
        " 7",
        "+7",
        ".5",
        "5.",
        "-0",
        "0.00001",
        "12345678901234567890",
        "0x1F",
        "inf",
        "1 2",
        "1e999",
    ];
    for of_type in ["STRING", "UUID", "ANY", "JSON"] {
        let db = Database::sqlite();
        db.sql(&format!("CREATE TABLE t (v {of_type}, written TEXT)"));
        db.write("t.csv", String::from_iter(values.map(|it| format!("\"{it}\",\"{it}\"\n"))));
        let run = db.load("t.csv --no-header --by-position --rejects bad.csv");
        run.fails_with(&["\"00501\" would be changed"]);
        assert_eq!(
            db.sql("SELECT written FROM t WHERE CAST(v AS TEXT) = written"),
            "501\n1.5\n0x1F\ninf\n1 2"
        );
        assert_eq!(db.sql("SELECT count(*) FROM t"), "5");
    }
}

#[test]
fn a_strict_table_takes_what_its_types_hold() {
    let db = Database::sqlite();
    db.sql("CREATE TABLE t (flag INT, amount REAL, day TEXT, other ANY) STRICT");
    db.write("t.jsonl", r#"{"flag":true,"amount":2,"day":"2024-01-15","other":"00501"}"#);
    db.load("t.jsonl").ok();
    assert_eq!(db.sql("SELECT * FROM t"), "1|2|2024-01-15|00501");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_name_with_no_quotes_is_in_lower_case_unless_only_the_other_exists() {
    let db = Database::postgres();
    db.write("t.csv", numbered(0..2));
    db.sql(r#"CREATE TABLE "Orders" (id integer, day date, label text)"#);
    db.load("t.csv --table Orders").ok();
    db.has_once_each(r#""Orders""#, 2);
    db.sql(r#"CREATE TABLE orders (LIKE "Orders")"#);
    db.load("t.csv --table Orders").ok();
    db.has_once_each("orders", 2);
    db.load(r#"t.csv --table "ORDERS""#).ok();
    db.has_once_each(r#""ORDERS""#, 2);
}

conformance!(
    a_table_is_named_as_sql_names_it,
    the_next_insert_works_after_ids_are_loaded,
    a_dry_run_refuses_what_the_load_would,
);
