//! Decimal marks and date orders from file to file, keys that a record lacks, and moments as keys.

use super::database::Database;

const TABLE: &str = "CREATE TABLE t (id integer, amount numeric(9, 3), day date)";

fn what_one_file_has_shown_settles_a_later_one(db: Database) {
    db.sql(TABLE);
    db.write("mon.csv", "id;amount;day\n1;2,5;03/25/2023\n");
    db.write("tue.csv", "id;amount;day\n2;1.234;03/04/2023\n");
    db.load("tue.csv --table t").fails_with(&["--date-format"]);
    db.load("mon.csv --table t").ok();
    db.load("tue.csv --table t").ok();
    assert_eq!(db.sql("SELECT id FROM t WHERE amount = 1234 AND day = '2023-03-04'"), "2");
    db.write("wed.csv", "id;Betrag\n3;2.345\n");
    db.load("wed.csv --table t --map Betrag=amount").ok();
    assert_eq!(db.sql("SELECT id FROM t WHERE amount = 2345"), "3");
    db.write("thu.csv", "id,amount\n4,3.456\n");
    db.load("thu.csv --table t").fails_with(&["3.456", "--decimal"]);
    db.write("fri.csv", "id,amount\n5,\"2,5\"\n");
    db.load("fri.csv --table t").ok();
    db.load("thu.csv --table t").ok();
    assert_eq!(db.sql("SELECT id FROM t WHERE amount = 3456"), "4");
}

fn each_file_is_read_by_its_own_evidence(db: Database) {
    db.write("in/a.csv", "id;amount;day\n1;2,5;03/25/2023\n2;1.234;03/04/2023\n");
    db.write("in/b.csv", "id;amount;day\n3;2.5;25/03/2023\n4;1.234;03/04/2023\n");
    db.load("in --table t").ok();
    assert_eq!(db.sql("SELECT id, day FROM t WHERE amount > 1000"), "2|2023-03-04");
    assert_eq!(db.sql("SELECT id, day FROM t WHERE amount < 2"), "4|2023-04-03");
    db.write("in/c.csv", "id;amount;day\n5;1.234;2023-01-01\n");
    db.load("in --table t").fails_with(&["c.csv", "both decimal marks", "--decimal"]);
}

fn a_key_that_a_record_lacks_takes_the_default_or_stays(db: Database) {
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, boat varchar(9) DEFAULT 'none', berth integer NOT NULL)");
    db.write(
        "a.jsonl",
        r#"{"id":1,"boat":"Tern","berth":1} {"id":2,"berth":2} {"id":3,"boat":null,"berth":3}"#,
    );
    db.load("a.jsonl --table t").ok();
    let changes = r#"{"id":1,"berth":5} {"id":2,"boat":"Wren"} {"id":2,"berth":6} {"id":2,"boat":"Swan"} {"id":3} {"id":4,"berth":7}"#;
    db.write("b.jsonl", changes);
    db.load("b.jsonl --table t --mode upsert --key id").ok();
    assert_eq!(db.sql("SELECT * FROM t ORDER BY id"), "1|Tern|5\n2|Swan|6\n3|NULL|3\n4|none|7");
    db.write("c.jsonl", r#"{"id":5,"boat":"Coot"}"#);
    assert_eq!(db.load("c.jsonl --table t --mode upsert --key id").code, Some(4));
}

fn one_moment_is_one_key(db: Database) {
    db.write("t.csv", "at,v\n2024-01-15 10:00,1\n2024-01-15T10:00:00,2\n1/15/2024 10:00 AM,3\n2024-01-15 10:00:00.000,4\n");
    db.load("t.csv --mode upsert --key at").ok();
    assert_eq!(db.sql("SELECT at, v FROM t"), "2024-01-15 10:00:00|4");
    db.write("zoned.csv", "at,v\n2024-01-15T10:00Z,1\n2024-01-15 11:00+01:00,2\n");
    db.load("zoned.csv --mode upsert --key at").ok();
    assert_eq!(db.sql("SELECT v FROM zoned"), "2");
}

#[test]
fn sqlite_has_one_spelling_and_keeps_an_offset_outside_a_key() {
    let db = Database::sqlite();
    db.sql("CREATE TABLE t (at DATETIME, clock TIME)");
    db.write("t.csv", "at,clock\n2024-01-15T10:00-03:30,9:30 PM\n0100-01-01,07:08:09.250\n9999-12-31 23:59:59,00:00\n");
    db.load("t.csv").ok();
    let stored = "2024-01-15 10:00:00-03:30|21:30:00\n0100-01-01 00:00:00|07:08:09.25\n9999-12-31 23:59:59|00:00:00";
    assert_eq!(db.sql("SELECT * FROM t"), stored);
}

#[test]
fn sqlite_finds_a_key_in_any_stored_spelling() {
    let db = Database::sqlite();
    db.sql("CREATE TABLE t (boat TEXT, at DATETIME, v INTEGER, UNIQUE (boat, at))");
    db.sql("INSERT INTO t VALUES ('Tern', '2024-01-15T11:00+01:00', 1)");
    db.write("a.csv", "boat,at,v\nWren,2024-01-15 10:00,2\nTern,2024-01-15 10:00,3\n");
    db.load("a.csv --table t").fails_with(&["line 3", "UNIQUE"]);
    db.load("a.csv --table t --mode upsert --key boat,at").ok();
    assert_eq!(
        db.sql("SELECT * FROM t"),
        "Tern|2024-01-15T11:00+01:00|3\nWren|2024-01-15 10:00:00|2"
    );
}

#[test]
fn files_of_opposite_date_orders_share_no_rejects_file() {
    let db = Database::sqlite();
    db.sql(TABLE);
    db.write("a.csv", "id,day\nx,25/03/2023\n");
    db.write("b.csv", "id,day\ny,03/04/2023\n1,03/25/2023\n");
    for file in ["a.csv", "b.csv"] {
        assert_eq!(
            db.load(&format!("{file} --table t --batch-size 1 --rejects bad.csv")).code,
            Some(3)
        );
    }
    assert_eq!(db.read("bad.csv"), "id,day\nx,25/03/2023\n");
    let names = std::fs::read_dir(db.path(""))
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    let own = names.filter(|name| name.starts_with("bad.")).max_by_key(String::len).unwrap();
    assert_eq!(db.read(&own), "id,day\ny,03/04/2023\n");
}

fn amounts_gaps_and_codes_are_told_apart(db: Database) {
    let rows = [
        "fee,level,count,address,version,born,note",
        "$4.50,1.25,\"8,310\",192.168.100.101,1.2.20,23/10/67,(1)",
        "\"($1,950.00)\",nan,\"1,200\",192.168.100.102,1.14.22,02/05/88,(2)",
    ];
    db.write("t.csv", rows.join("\n"));
    assert!(db.load("t.csv").stderr.contains("without their $, and amounts in brackets"));
    let rest = "SELECT level, count, address, version, born, note FROM t WHERE fee = -1950";
    assert_eq!(db.sql(rest), "NULL|1200|192.168.100.102|1.14.22|02/05/88|(2)");
}

#[test]
fn two_currencies_are_never_one_column_of_numbers() {
    let db = Database::sqlite();
    db.sql(TABLE);
    db.write("t.csv", "id,amount\n1,$1.50\n2,3\n3,4\n4,5\n5,€2.50\n");
    for size in [1, 1000] {
        db.load(&format!("t.csv --chunk-size {size}")).fails_with(&["line 6", "another currency"]);
        db.load(&format!("t.csv --chunk-size {size} --table t{size}")).ok();
        assert_eq!(db.sql(&format!("SELECT amount FROM t{size} WHERE id = 5")), "€2.50");
    }
}

#[test]
fn a_year_far_ahead_needs_its_format() {
    let db = Database::sqlite();
    db.sql(TABLE);
    db.write("t.csv", "id,day\n1,23/10/68\n");
    db.load("t.csv").fails_with(&["another century", "--date-format"]);
    db.load("t.csv --date-format dmy").ok();
    assert_eq!(db.sql("SELECT day FROM t"), "2068-10-23");
}

conformance!(
    amounts_gaps_and_codes_are_told_apart,
    what_one_file_has_shown_settles_a_later_one,
    each_file_is_read_by_its_own_evidence,
    a_key_that_a_record_lacks_takes_the_default_or_stays,
    one_moment_is_one_key,
);
