//! What reaches a column of each type, and what is kept from it.

use super::{Database, samples::samples};

fn every_type_is_stored(nullability: &str, nulls: usize, options: &str) {
    let db = Database::sql_server();
    for (number, sample) in samples().iter().enumerate() {
        let table = format!("t{number}");
        db.sql(&sample.create_table(&table, nullability));
        db.write("t.csv", sample.csv(nulls));
        let run = db.load(&format!("t.csv --table {table} {options}"));
        assert_eq!(run.code, Some(0), "{}: {:.600}", sample.of_type, run.stderr);
        sample.assert_stored(&db.sql(&sample.select(&table)), nulls);
    }
}

#[test]
fn every_type_keeps_its_edge_values_and_nulls() {
    every_type_is_stored("NULL", 1, "--mode append");
}

/// Most types have another form on the wire when they cannot be NULL.
#[test]
fn every_type_loads_into_a_column_that_is_not_null() {
    every_type_is_stored("NOT NULL", 0, "--mode append");
}

#[test]
fn every_type_survives_an_upsert() {
    every_type_is_stored("NULL", 1, "--mode upsert --key id");
}

/// A second load looks for one of the first's rows, and SQL Server compares few types as text.
#[test]
fn a_file_of_any_type_is_known_again() {
    let db = Database::sql_server();
    for (number, sample) in samples().iter().enumerate() {
        db.sql(&format!("CREATE TABLE t{number} (v {})", sample.of_type));
        db.write("t.jsonl", serde_json::json!({"v": sample.values[0]}).to_string());
        db.load(&format!("t.jsonl --table t{number} --decimal point")).ok();
        let run = db.load(&format!("t.jsonl --table t{number} --decimal point"));
        assert!(run.stdout.contains("1 already loaded"), "{}: {}", sample.of_type, run.stderr);
    }
}

/// Loads the first of each pair, and asserts that the second is stored.
#[track_caller]
fn assert_stored_as(of_type: &str, pairs: &[(&str, &str)]) {
    let db = Database::sql_server();
    db.sql(&format!("CREATE TABLE t (id int, v {of_type})"));
    let rows = pairs.iter().enumerate().map(|(id, (written, _))| format!("{id},{written}\n"));
    db.write("t.csv", format!("id,v\n{}", rows.collect::<String>()));
    db.load("t.csv").ok();
    let expected: Vec<_> = pairs.iter().map(|(_, stored)| *stored).collect();
    assert_eq!(db.sql("SELECT v FROM t ORDER BY id"), expected.join("\n"), "{of_type}");
}

#[test]
fn a_datetime_is_rounded_but_never_into_the_next_day() {
    for of_type in ["datetime NULL", "datetime NOT NULL"] {
        assert_stored_as(
            of_type,
            &[
                ("2023-08-15 10:00:00.001", "2023-08-15 10:00:00"),
                ("2023-08-15 10:00:00.002", "2023-08-15 10:00:00.003"),
                ("2023-08-15 10:00:00.005", "2023-08-15 10:00:00.007"),
                ("2023-08-15 10:00:00.999", "2023-08-15 10:00:01"),
                ("2023-08-31 23:59:59.999", "2023-08-31 23:59:59.997"),
                ("9999-12-31 23:59:59.999", "9999-12-31 23:59:59.997"),
            ],
        );
    }
}

#[test]
fn the_seventh_decimal_of_a_second_is_kept() {
    for (of_type, value) in [
        ("time", "23:59:59.9999999"),
        ("datetime2", "9999-12-31 23:59:59.9999999"),
        ("datetimeoffset", "2023-08-15 00:00:00.0000001+02:00"),
    ] {
        assert_stored_as(of_type, &[(value, value)]);
    }
}

#[test]
fn short_values_are_padded_in_columns_of_a_fixed_length() {
    assert_stored_as("char(3)", &[("a", "a  ")]);
    assert_stored_as("nchar(3)", &[("日", "日  ")]);
    assert_stored_as("binary(3)", &[("0xab", "0xab0000")]);
}

#[test]
fn xml_may_declare_the_encoding_of_its_file() {
    assert_stored_as("xml", &[("<?xml version='1.0' encoding='UTF-8'?><a>é</a>", "<a>é</a>")]);
}

#[test]
fn an_empty_string_is_not_null() {
    let db = Database::sql_server();
    db.sql("CREATE TABLE t (a nvarchar(5), b nvarchar(max), c varchar(5), d varchar(max))");
    db.write("t.jsonl", r#"{"a": "", "b": "", "c": "", "d": ""}"#);
    db.load("t.jsonl").ok();
    assert_eq!(db.sql("SELECT * FROM t"), "|||");
}

/// tiberius would send most of these, and the server would refuse their whole batch or change them.
#[test]
fn a_value_that_its_column_cannot_hold_is_a_bad_row() {
    let db = Database::sql_server();
    let cases = [
        ("tinyint", "-1"),
        ("tinyint", "256"),
        ("smallint", "32768"),
        ("int", "2147483648"),
        ("real", "1e39"),
        ("float", "inf"),
        ("float", "1e999"),
        ("decimal(5, 2)", "1000"),
        ("decimal(5, 2)", "0.001"),
        ("decimal(38, 38)", "1"),
        ("money", "922337203685477.5808"),
        ("smallmoney", "-214748.3649"),
        ("time(0)", "10:00:00.5"),
        ("datetime", "1752-12-31 23:59:59"),
        ("smalldatetime", "2079-06-07 00:00:00"),
        ("smalldatetime", "2023-08-15 10:00:30"),
        ("datetimeoffset", "2023-08-15T10:00:00+14:01"),
        ("datetimeoffset", "0001-01-01T00:00:00+01:00"),
        ("uniqueidentifier", "00112233"),
        ("varchar(3)", "abcd"),
        ("varchar(3)", "日"),
        ("varchar(max)", "日"),
        ("varchar(3) COLLATE Cyrillic_General_CI_AS", "é"),
        ("varchar(3) COLLATE Latin1_General_100_CI_AS_SC_UTF8", "éé"),
        ("nvarchar(3)", "𝄞𝄞"),
        ("varbinary(1)", "0xabcd"),
    ];
    for (number, (of_type, value)) in cases.into_iter().enumerate() {
        db.sql(&format!("CREATE TABLE t{number} (id int, v {of_type})"));
        db.write("t.csv", format!("id,v\n1,\n2,{value}\n3,\n"));
        let run = db.load(&format!("t.csv --table t{number} --rejects bad{number}.csv"));
        assert_eq!(run.code, Some(3), "{value} as {of_type}: {}", run.stderr);
        assert_eq!(db.sql(&format!("SELECT id FROM t{number} ORDER BY id")), "1\n3");
    }
}

#[test]
fn xml_that_is_not_well_formed_is_named_by_its_line() {
    let db = Database::sql_server();
    db.sql("CREATE TABLE t (id int, v xml)");
    db.write("t.csv", "id,v\n1,<a/>\n2,<a>\n3,<b/>\n");
    db.load("t.csv").fails_with(&["t.csv", "line 3", "XML"]);
}

#[test]
fn gathered_cells_go_into_an_xml_column() {
    let db = Database::sql_server();
    db.write("t.csv", format!("id,wide\n1,{}\n", "x".repeat(40_000)));
    db.load("t.csv --columns id --rest-xml rest").ok();
    let columns = "sys.columns WHERE object_id = OBJECT_ID('t') AND name = 'rest'";
    assert_eq!(db.sql(&format!("SELECT TYPE_NAME(system_type_id) FROM {columns}")), "xml");
    let expected = format!("<fields><field name=\"wide\">{}</field></fields>", "x".repeat(40_000));
    assert!(db.sql("SELECT rest FROM t") == expected);
}
