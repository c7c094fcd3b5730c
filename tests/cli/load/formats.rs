//! Workbooks, Parquet and nested JSON.

use super::database::Database;
use crate::formats::{parquet, workbook, zipped};
use arrow_array::{Date32Array, Decimal128Array, Float64Array, Int32Array, StringArray};
use std::sync::Arc;

fn parquet_keeps_its_types(db: Database) {
    let prices = Decimal128Array::from(vec![1234, 5, 999]).with_precision_and_scale(9, 3).unwrap();
    db.write(
        "t.parquet",
        parquet([
            ("id", Arc::new(Int32Array::from(vec![0, 1, 2]))),
            ("code", Arc::new(StringArray::from(vec!["1.50", "NA", "2024-01-01"]))),
            ("day", Arc::new(Date32Array::from(vec![Some(0), None, Some(31)]))),
            ("price", Arc::new(prices)),
            ("later", Arc::new(Int32Array::from(vec![None; 3]))),
        ]),
    );
    db.load("t.parquet").ok();
    assert_eq!(
        db.sql("SELECT * FROM t ORDER BY id"),
        "0|1.50|1970-01-01|1.234|NULL\n1|NA|NULL|0.005|NULL\n2|2024-01-01|1970-02-01|0.999|NULL"
    );
    db.write("more.csv", "later\nsoon\n");
    db.load("more.csv --table t").fails_with(&["\"soon\""]);
}

fn each_format_resumes_after_a_refused_row(db: Database) {
    db.sql("CREATE TABLE t (id integer PRIMARY KEY)");
    let ids = || parquet([("id", Arc::new(Int32Array::from_iter_values(0..5)))]);
    let files = [
        ("t.parquet", ids(), 3),
        ("t.xlsx", workbook(&[("S", "id\n5\n6\n7\n8\n9")]), 8),
        ("t.zip", zipped(&[("in.xlsx", &workbook(&[("S", "id\n10\n11\n12\n13\n14")]))]), 13),
        ("t.json", br#"{"d":[{"id":15},{"id":16},{"id":17},{"id":18},{"id":19}]}"#.into(), 18),
    ];
    for (name, bytes, taken) in files {
        db.write(name, bytes);
        db.sql(&format!("INSERT INTO t VALUES ({taken})"));
        db.load(&format!("{name} --table t")).fails_with(&[name]);
        db.sql(&format!("DELETE FROM t WHERE id = {taken}"));
        let summary = db.load(&format!("{name} --table t --chunk-size 1")).ok();
        assert!(summary.contains("2 loaded + 0 rejected + 3 already"), "{summary}");
    }
    db.has_once_each("t", 20);
}

#[test]
fn each_sheet_is_a_file_of_its_own_and_its_text_stays_text() {
    let db = Database::sqlite();
    db.write("t.xlsx", workbook(&[("A", "id|code\n0|'12"), ("B", "id|code\n1|'1.50")]));
    db.load("t.xlsx").fails_with(&["--sheet"]);
    for sheet in ["A", "B", "a"] {
        db.load(&format!("t.xlsx --table t --sheet {sheet}")).ok();
    }
    assert_eq!(db.sql("SELECT id, quote(code) FROM t"), "0|'12'\n1|'1.50'");
}

#[test]
fn nested_json_is_flattened_and_its_strings_are_not_cells() {
    let db = Database::sqlite();
    db.write("t.json", r#"{"r":{"s":[{"by":null,"n":NaN},{"by":{"id":"7"},"n":2}]}}"#);
    db.load("t.json --records /r/s --flatten").ok();
    assert_eq!(db.sql("SELECT n, quote(by_id) FROM t"), "NULL|NULL\n2|'7'");
    db.write("u.json", r#"{"n":"3"} {"n":"1,5"}"#);
    db.load("u.json --table t").fails_with(&["\"1,5\""]);
    assert_eq!(db.sql("SELECT sum(n) FROM t"), "5");
}

#[test]
fn a_formula_that_guards_a_code_is_the_code() {
    let db = Database::sqlite();
    db.write("t.csv", "a,b\n=\"007\",\"=\"\"12\"\"\"\n=\"8\",=1+1\n");
    db.load("t.csv").ok();
    assert_eq!(db.sql("SELECT quote(a), b FROM t"), "'007'|12\n'8'|=1+1");
}

fn a_misread_start_leaves_no_table(db: Database) {
    db.write("t.csv", "Report,May,2024\nid,x\n0,a\n1,b\n");
    db.load("t.csv").fails_with(&["--skip"]);
    db.load("t.csv --skip 1").ok();
    db.has_once_each("t", 2);
}

#[test]
fn a_member_or_a_sheet_that_is_still_there_has_not_moved() {
    let db = Database::sqlite();
    db.write("mon.zip", zipped(&[("mon.csv", b"id\n1\n")]));
    db.write("tue.zip", zipped(&[("tue.csv", b"id\n1\n2\n")]));
    db.write("t.xlsx", workbook(&[("A", "id\n3"), ("B", "id\n3")]));
    for input in ["mon.zip", "tue.zip", "t.xlsx --sheet A"] {
        db.load(&format!("{input} --table t")).ok();
    }
    db.load("t.xlsx --sheet B --table t").fails_with(&["exactly the rows of", "t.xlsx#a"]);
    assert_eq!(db.sql("SELECT id FROM t"), "1\n1\n2\n3");
}

#[test]
fn a_sheet_is_not_loaded_twice_once_it_has_to_be_named() {
    let db = Database::sqlite();
    db.write("t.xlsx", workbook(&[("A", "id\n0")]));
    db.load("t.xlsx").ok();
    db.write("t.xlsx", workbook(&[("A", "id\n0\n1"), ("B", "id\n2")]));
    db.load("t.xlsx --sheet B").fails_with(&["may be the sheet", "--again"]);
    db.load("t.xlsx --sheet A").ok();
    db.load("t.xlsx --sheet B").ok();
    db.has_once_each("t", 3);
}

#[test]
fn a_null_object_clears_its_members_and_a_null_column_only_itself() {
    let db = Database::sqlite();
    let upsert = |text| {
        db.write("t.jsonl", text);
        db.load("t.jsonl --flatten --mode upsert --key id").ok();
        db.sql("SELECT * FROM t")
    };
    upsert(r#"{"id":1,"price":5,"price_unit":"EUR","by":{"a":2,"b":3}}"#);
    assert_eq!(upsert(r#"{"id":1,"price":null,"by":{"a":4}}"#), "1|NULL|EUR|4|3");
    assert_eq!(upsert(r#"{"id":1,"by":null}"#), "1|NULL|EUR|NULL|NULL");
}

#[test]
fn rejects_get_an_ending_by_which_they_can_be_read() {
    let db = Database::sqlite();
    db.sql("CREATE TABLE t (id integer)");
    db.write("t.parquet", parquet([("id", Arc::new(StringArray::from(vec!["0", "x"])))]));
    assert_eq!(db.load("t.parquet --rejects bad.csv").code, Some(3));
    db.write("bad.jsonl", db.read("bad.jsonl").replace('x', "1"));
    db.load("bad.jsonl --table t").ok();
    db.has_once_each("t", 2);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn parquet_with_no_rows_or_an_infinity_makes_its_table() {
    let db = Database::postgres();
    let floats = |values: Vec<f64>| parquet([("x", Arc::new(Float64Array::from(values)))]);
    db.write("t.parquet", floats(vec![]));
    db.write("u.parquet", floats(vec![f64::INFINITY]));
    db.load("t.parquet").ok();
    db.load("u.parquet").ok();
    assert_eq!(db.sql("SELECT x FROM t UNION ALL SELECT x FROM u"), "Infinity");
}

conformance!(
    parquet_keeps_its_types,
    each_format_resumes_after_a_refused_row,
    a_misread_start_leaves_no_table,
);
