//! Defaults, constraints, triggers, and columns that the server fills.

use super::Database;
use crate::load::numbered;

/// Options for the way straight into the table, and for the way through a temporary one.
const ROUTES: [&str; 2] = ["--mode append", "--mode upsert --key id"];

#[test]
fn a_null_is_not_turned_into_the_default() {
    for route in ROUTES {
        let db = Database::sql_server();
        db.sql("CREATE TABLE t (id int PRIMARY KEY, given int DEFAULT 7, missing int DEFAULT 8)");
        db.write("t.csv", "id,given\n1,\n");
        db.load(&format!("t.csv {route}")).ok();
        assert_eq!(db.sql("SELECT * FROM t"), "1|NULL|8", "{route}");
    }
}

#[test]
fn constraints_are_checked() {
    for route in ROUTES {
        let db = Database::sql_server();
        db.sql("CREATE TABLE t (id int PRIMARY KEY, size int CHECK (size > 0))");
        db.write("t.csv", "id,size\n1,1\n2,-1\n3,1\n");
        db.load(&format!("t.csv {route}")).fails_with(&["line 3", "CHECK"]);
        assert_eq!(db.sql("SELECT count(*) FROM t WHERE size < 0"), "0");
    }
}

fn with_a_trigger(of_type: &str) -> Database {
    let db = Database::sql_server();
    db.sql(&format!("CREATE TABLE t (id int PRIMARY KEY, v {of_type})"));
    db.sql("CREATE TABLE seen (id int)");
    db.sql("CREATE TRIGGER audit ON t AFTER INSERT AS INSERT INTO seen SELECT id FROM inserted");
    db.write("t.csv", "id,v\n1,a\n2,b\n");
    db
}

#[test]
fn triggers_fire_only_when_asked() {
    let db = with_a_trigger("nvarchar(9)");
    db.load("t.csv").ok();
    db.write("more.csv", "id,v\n3,c\n");
    db.load("more.csv --table t --fire-triggers").ok();
    assert_eq!(db.sql("SELECT id FROM seen"), "3");
    db.has_once_each("t", 3);
}

#[test]
fn rows_that_cannot_pass_by_a_trigger_need_leave_to_fire_it() {
    for (of_type, route) in
        [("xml", ROUTES[0]), ("nvarchar(3000)", ROUTES[0]), ("nvarchar(9)", ROUTES[1])]
    {
        let db = with_a_trigger(of_type);
        for run in [route.to_owned(), format!("{route} --dry-run")] {
            db.load(&format!("t.csv {run}")).fails_with(&["audit", "--fire-triggers"]);
        }
        db.has_once_each("t", 0);
        db.load(&format!("t.csv {route} --fire-triggers")).ok();
        db.has_once_each("seen", 2);
    }
}

#[test]
fn the_table_is_locked_only_when_asked() {
    for route in ROUTES {
        for (option, locks) in [("--again", 0), ("--table-lock", 1)] {
            let db = Database::sql_server_stand_in();
            db.sql("CREATE TABLE t (id int PRIMARY KEY)");
            db.write("t.csv", "id\n1\n");
            db.load(&format!("t.csv {route} {option}")).ok();
            let hinted = db.requests_with("TABLOCK");
            assert_eq!(
                hinted.iter().filter(|sql| sql.contains("[t]")).count(),
                locks,
                "{hinted:?}"
            );
        }
    }
}

#[test]
fn identity_values_are_the_files_if_it_has_them_and_else_the_servers() {
    for of_type in ["nvarchar(9)", "xml"] {
        let db = Database::sql_server();
        db.sql(&format!("CREATE TABLE t (id int IDENTITY, v {of_type})"));
        for (name, content) in
            [("a.csv", "v\na\nb\n"), ("b.csv", "id,v\n50,c\n"), ("c.csv", "v\nd\n")]
        {
            db.write(name, content);
            db.load(&format!("{name} --table t")).ok();
        }
        assert_eq!(db.sql("SELECT * FROM t ORDER BY id"), "1|a\n2|b\n50|c\n51|d", "{of_type}");
    }
}

#[test]
fn an_upsert_may_be_keyed_by_an_identity_column() {
    let db = Database::sql_server();
    db.sql("CREATE TABLE t (id int IDENTITY PRIMARY KEY, v int)");
    db.sql("INSERT INTO t VALUES (10)");
    db.write("t.csv", "id,v\n1,11\n7,70\n");
    db.load("t.csv --mode upsert --key id").ok();
    assert_eq!(db.sql("SELECT * FROM t ORDER BY id"), "1|11\n7|70");
    db.sql("INSERT INTO t VALUES (80)");
    assert_eq!(db.sql("SELECT id FROM t WHERE v = 80"), "8");
}

/// The server never updates an identity column.
#[test]
fn an_upsert_by_another_key_leaves_the_identity_of_a_row_that_is_there() {
    let db = Database::sql_server();
    db.sql("CREATE TABLE t (id int IDENTITY, code int UNIQUE, v int)");
    db.sql("INSERT INTO t VALUES (100, 10)");
    db.write("t.csv", "id,code,v\n5,100,11\n7,700,70\n");
    db.load("t.csv --mode upsert --key code").ok();
    assert_eq!(db.sql("SELECT * FROM t ORDER BY id"), "1|100|11\n7|700|70");
}

#[test]
fn a_computed_column_shifts_no_value_and_takes_none() {
    let db = Database::sql_server();
    db.sql("CREATE TABLE t (id int, twice AS id * 2, last int)");
    db.write("t.csv", "id,last\n1,9\n");
    db.load("t.csv").ok();
    db.write("t.csv", "id,twice,last\n2,5,8\n");
    db.load("t.csv").fails_with(&["twice", "--ignore"]);
    db.load("t.csv --ignore twice").ok();
    assert_eq!(db.sql("SELECT * FROM t ORDER BY id"), "1|2|9\n2|4|8");
}

#[test]
fn text_keys_are_equal_when_their_column_says_so() {
    let db = Database::sql_server();
    db.sql("CREATE TABLE loose (code varchar(5) COLLATE Latin1_General_CI_AS UNIQUE, v int)");
    db.write("t.csv", "code,v\na,1\nA,2\n");
    for (table, expected) in [("loose", "2"), ("created", "1\n2")] {
        db.load(&format!("t.csv --table {table} --mode upsert --key code")).ok();
        assert_eq!(db.sql(&format!("SELECT v FROM {table} ORDER BY v")), expected);
    }
}

#[test]
fn names_are_quoted() {
    for route in ROUTES {
        let db = Database::sql_server();
        db.sql("CREATE SCHEMA [my schema]");
        db.sql(
            "CREATE TABLE [my schema].[a]]b.c'd] (id int PRIMARY KEY, [order] int, [x]], y] int)",
        );
        db.sql("CREATE INDEX [it's]]] ON [my schema].[a]]b.c'd] ([order])");
        db.write("t.csv", "id,order,\"x], y\"\n1,2,3\n");
        let arguments = ["t.csv", "--table", "[my schema].[a]]b.c'd]", "--rebuild-indexes"];
        db.load_with(&arguments.into_iter().chain(route.split(' ')).collect::<Vec<_>>()).ok();
        assert_eq!(db.sql("SELECT * FROM [my schema].[a]]b.c'd]"), "1|2|3");
        assert!(db.has_index("it''s]"));
    }
}

#[test]
fn a_name_may_have_128_characters_and_no_more() {
    let db = Database::sql_server();
    // The names of the table and the file must also fit into the key of the load's record.
    let file = format!("{}.csv", "f".repeat(250));
    db.write(&file, format!("{}\n1\n", "x".repeat(128)));
    db.load(&format!("{file} --table {}", "t".repeat(128))).ok();
    db.load(&format!("{file} --table {}", "t".repeat(129))).fails_with(&["128"]);
    assert_eq!(db.sql("SELECT count(*) FROM sys.tables WHERE name LIKE 'ttt%'"), "1");
}

/// That is past both the 2,100 parameters of a request and the 1,000 rows of a `VALUES`.
#[test]
fn an_upsert_takes_thousands_of_rows_in_one_batch() {
    let db = Database::sql_server();
    db.write("t.csv", numbered(0..3000));
    db.load("t.csv --mode upsert --key id").ok();
    db.has_once_each("t", 3000);
}

#[test]
fn a_batch_larger_than_the_memory_is_still_one_bulk_load() {
    let db = Database::sql_server_stand_in();
    let label = "x".repeat(1000);
    db.write(
        "t.csv",
        (0..20_000).fold("id,label\n".to_owned(), |file, id| file + &format!("{id},{label}\n")),
    );
    db.load("t.csv --batch-size 1250000 --memory 16MB").ok();
    assert_eq!(db.requests_with("INSERT BULK").len(), 1);
    db.has_once_each("t", 20_000);
}

#[test]
fn foreign_keys_are_checked() {
    for route in ROUTES {
        let db = Database::sql_server();
        db.sql("CREATE TABLE owners (id int PRIMARY KEY); INSERT INTO owners VALUES (1)");
        db.sql("CREATE TABLE t (id int PRIMARY KEY, owner int REFERENCES owners (id))");
        db.write("t.csv", "id,owner\n1,1\n2,9\n3,\n");
        db.load(&format!("t.csv {route}")).fails_with(&["line 3", "FOREIGN KEY"]);
        assert_eq!(db.sql("SELECT count(*) FROM t WHERE owner = 9"), "0");
    }
}

#[test]
fn an_alias_type_is_read_as_its_base_type() {
    for route in ROUTES {
        let db = Database::sql_server();
        db.sql("CREATE TYPE code FROM varchar(3) NOT NULL; CREATE TYPE price FROM decimal(5, 2)");
        db.sql("CREATE TABLE t (id int PRIMARY KEY, c dbo.code, p price)");
        db.write("t.csv", "id,c,p\n1,007,1.5\n2,long,1\n3,a,0.001\n4,,1\n");
        assert_eq!(db.load(&format!("t.csv --rejects bad.csv {route}")).code, Some(3));
        assert_eq!(db.sql("SELECT * FROM t"), "1|007|1.5");
    }
}

#[test]
fn rows_that_an_index_drops_are_not_taken_for_loaded() {
    for (of_type, route) in [("int", ROUTES[0]), ("xml", ROUTES[0]), ("int", ROUTES[1])] {
        let db = Database::sql_server();
        db.sql(&format!("CREATE TABLE t (id int PRIMARY KEY, code int, v {of_type})"));
        db.sql("CREATE UNIQUE INDEX one_code ON t (code) WITH (IGNORE_DUP_KEY = ON)");
        db.write("t.csv", "id,code,v\n1,1,\n");
        db.load(&format!("t.csv {route}")).ok();
        db.write("more.csv", "id,code,v\n2,1,\n3,3,\n4,3,\n");
        let summary = db.load(&format!("more.csv --table t {route}")).ok();
        assert!(summary.contains("= 1 loaded") && summary.contains("2 dropped"), "{summary}");
        db.has_once_each("t", 2);
    }
}

/// The server's own count takes in every row that the trigger was shown.
#[test]
fn rows_that_a_trigger_drops_are_not_taken_for_loaded() {
    for route in ROUTES {
        let db = Database::sql_server();
        db.sql("CREATE TABLE t (id int PRIMARY KEY)");
        db.sql("CREATE TRIGGER sieve ON t INSTEAD OF INSERT AS INSERT INTO t SELECT id FROM inserted WHERE id > 0");
        db.write("t.csv", "id\n1\n");
        db.load(&format!("t.csv --fire-triggers {route}")).ok();
        db.write("more.csv", "id\n2\n-3\n4\n");
        let summary = db.load(&format!("more.csv --table t --fire-triggers {route}")).ok();
        assert!(summary.contains("= 2 loaded") && summary.contains("1 dropped"), "{summary}");
        db.has_once_each("t", 3);
    }
}
