//! PostgreSQL's types, beside what psql makes of them.

use super::database::Database;

/// Each with SQL that makes a value from `r` and `s`, which are random from 0 to 1, and some edge cases.
const BUILT_IN: &[(&str, &str, &[&str])] = &[
    ("boolean", "r < 0.5", &[]),
    ("smallint", "(r - 0.5) * 65534", &["-32768", "32767"]),
    ("integer", "(r - 0.5) * 4e9", &["-2147483648"]),
    ("bigint", "(r - 0.5) * 1.8e19", &["-9223372036854775808", "9223372036854775807"]),
    (
        "real",
        "(r - 0.5) * 10 ^ (s * 68 - 30)",
        &["NaN", "-Infinity", "1e20", "3.4028235e38", "1e-45", "7.038531e-26", "16777216", "1.234"],
    ),
    (
        "double precision",
        "(r - 0.5) * 10 ^ (s * 600 - 300)",
        &["NaN", "Infinity", "5e-324", "1.7976931348623157e308", "1e22", "9007199254740992"],
    ),
    (
        "numeric",
        "round((r - 0.5)::numeric * 10::numeric ^ (s * 60)::int, (r * 40)::int)",
        &["NaN", "Infinity", "-Infinity", "1.500", "0.000", "1e200"],
    ),
    ("numeric(8, 3)", "(r - 0.5) * 1e5", &["NaN", "0"]),
    ("money", "((r - 0.5) * 10 ^ (s * 15))::numeric", &["-92233720368547758.08", "0", "1000"]),
    (
        "text",
        "chr((r * 50000)::int + 1) || md5(s::text)",
        &["", " ", "NULL", "NA", "\\N", "\\.", "a\r\nb", "\"", "a,b\t\\", "007"],
    ),
    ("varchar(4)", "left(md5(r::text), 4)", &["", "é é "]),
    ("char(4)", "left(md5(r::text), 2)", &[""]),
    ("\"char\"", "chr((r * 90)::int + 33)", &[""]),
    ("name", "md5(r::text)", &[""]),
    ("bytea", "decode(md5(r::text), 'hex')", &[""]),
    ("date", "date '0001-01-01' + (r * 3652058)::int", &["infinity", "-infinity"]),
    ("time", "time '00:00' + r * interval '24 h'", &["24:00", "00:00"]),
    ("timetz", "timetz '00:00+05:30' + r * interval '24 h'", &["24:00-11"]),
    ("timestamp", "timestamp '0001-01-01' + r * interval '3652058 d'", &["infinity", "-infinity"]),
    (
        "timestamptz",
        "timestamptz '1920-01-01' + r * interval '99999 d'",
        &["infinity", "2024-11-03 01:30-04", "2024-11-03 01:30-05"],
    ),
    ("interval", "(r - 0.5) * interval '99 y 3 d 1 s'", &["0"]),
    ("uuid", "md5(r::text)", &[]),
    (
        "json",
        "json_build_object('a', r, 'b', ARRAY[s])",
        &["null", "\"\"", "\"NA\"", " [1,  2]", "1.10"],
    ),
    ("jsonb", "json_build_array(r, s::text)", &["null", "1e400", "true"]),
    ("jsonpath", "'$.a[' || (r * 9)::int || ']'", &[]),
    ("xml", "xmlelement(name a, r)", &["", "é &amp; text", "<?xml version=\"1.1\"?><é/>"]),
    ("inet", "inet '0.0.0.0' + (r * 4e9)::bigint", &["::1/64"]),
    ("cidr", "'10.' || (r * 255)::int || '.0.0/16'", &[]),
    ("macaddr", "left(md5(r::text), 12)", &[]),
    ("macaddr8", "left(md5(r::text), 16)", &[]),
    ("bit(8)", "(r * 255)::int", &["00000001"]),
    ("varbit", "(r * 255)::int::bit(9)", &[""]),
    ("point", "point(r, s)", &[]),
    ("line", "line(point(r, s), point(2, 3))", &[]),
    ("lseg", "lseg(point(r, s), point(2, 3))", &[]),
    ("box", "box(point(r, s), point(2, 3))", &[]),
    ("path", "popen(path(polygon(box(point(r, s), point(2, 3)))))", &[]),
    ("polygon", "polygon(box(point(r, s), point(2, 3)))", &[]),
    ("circle", "circle(point(r, s), r)", &[]),
    ("tsvector", "to_tsvector('simple', md5(r::text) || ' b')", &[""]),
    ("tsquery", "to_tsquery('simple', 'a & b' || (r * 9)::int)", &[""]),
    ("int4range", "int4range(0, (r * 99)::int)", &["empty", "[1,)"]),
    ("int8range", "int8range(0, (r * 1e15)::bigint)", &[]),
    ("numrange", "numrange(0, r::numeric, '[]')", &[]),
    ("daterange", "daterange('2000-01-01', date '2000-01-01' + (r * 999)::int)", &[]),
    ("tsrange", "tsrange(NULL, timestamp '2000-01-01' + r * interval '9 d')", &[]),
    ("tstzrange", "tstzrange(timestamptz '2000-01-01' + r * interval '9 d', NULL)", &[]),
    ("int4multirange", "int4multirange(int4range(0, (r * 9)::int), int4range(20, 30))", &["{}"]),
    ("int8multirange", "int8multirange(int8range(0, (r * 9)::int))", &[]),
    ("nummultirange", "nummultirange(numrange(0, r::numeric))", &[]),
    ("datemultirange", "NULL", &["{[2024-01-01,2024-02-01)}"]),
    ("tsmultirange", "NULL", &["{[2024-01-01,2024-02-01)}"]),
    ("tstzmultirange", "NULL", &["{[2024-01-01,2024-02-01)}"]),
    ("oid", "(r * 4e9)::bigint", &[]),
    ("regclass", "NULL", &["pg_class"]),
    ("pg_lsn", "pg_lsn '0/0' + (r * 1e12)::bigint", &[]),
    ("pg_snapshot", "NULL", &["10:20:14,15"]),
    ("txid_snapshot", "NULL", &["10:20:"]),
    ("xid8", "(r * 1e9)::bigint::text", &[]),
    ("tid", "NULL", &["(1,2)"]),
    ("integer[]", "ARRAY[[r * 9, NULL], [s * 9, 1]]", &["{}", "[0:1]={1,2}"]),
    ("text[]", "ARRAY[r::text, 'a,\"b\\', '', NULL, 'NULL']", &[]),
];

/// Exports `source`, and loads that with psql and with each kind of our statements.
fn check_beside_psql(db: &Database, format: &str) {
    let file = db.path("export.csv");
    db.sql(&format!("\\copy (SELECT * FROM source) TO '{}' CSV HEADER", file.display()));
    db.sql("CREATE TABLE theirs (LIKE source INCLUDING ALL); CREATE TABLE ours (LIKE source INCLUDING ALL)");
    db.sql(&format!("\\copy theirs FROM '{}' CSV HEADER", file.display()));
    let all = |table: &str| db.sql(&format!("SELECT t::text FROM {table} t ORDER BY id"));
    for mode in ["append", "upsert --key id"] {
        db.sql("TRUNCATE ours");
        db.load(&format!("export.csv --table ours --mode {mode}")).ok();
        let (ours, theirs) = (all("ours"), all("theirs"));
        ours.lines()
            .zip(theirs.lines())
            .for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{format}, {mode}"));
        assert_eq!(ours.len(), theirs.len());
    }
    db.sql("DROP TABLE source, theirs, ours");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn an_export_of_every_built_in_type_loads_as_psql_loads_it() {
    let db = Database::postgres();
    db.set_zone("America/New_York");
    let mut tables = String::new();
    for (index, (of_type, random, fixed)) in BUILT_IN.iter().enumerate() {
        let fixed = fixed.iter().zip(1..).map(|(text, id)| format!(", (-{id}, $${text}$$)"));
        tables += &format!(
            "CREATE TABLE t{index} (id integer PRIMARY KEY, v{index} {of_type});
             INSERT INTO t{index} VALUES (0, NULL){};
             INSERT INTO t{index} SELECT id, ({random})::{of_type} FROM (SELECT id, random() r, random() s FROM generate_series(1, 200) id) seeds;",
            String::from_iter(fixed)
        );
    }
    db.sql(&format!("SELECT setseed(0.15); {tables}"));
    let join = |indices: Vec<usize>| {
        let joins = String::from_iter(
            indices.iter().map(|index| format!(" FULL JOIN t{index} USING (id)")),
        );
        db.sql(&format!("CREATE TABLE source AS SELECT * FROM (SELECT 0 id) first {joins}; ALTER TABLE source ADD PRIMARY KEY (id)"));
    };
    // With no type that only the server reads, the rows go in binary.
    let in_binary = BUILT_IN.iter().enumerate().take_while(|(_, it)| it.0 != "jsonpath");
    let in_binary =
        in_binary.filter(|(_, it)| !["\"char\"", "name", "timetz", "interval"].contains(&it.0));
    join(in_binary.map(|(index, _)| index).collect());
    check_beside_psql(&db, "binary");
    join((0..BUILT_IN.len()).collect());
    check_beside_psql(&db, "text");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn what_an_export_has_beyond_our_dates_is_a_bad_row() {
    let db = Database::postgres();
    db.sql("CREATE TABLE t (at timestamptz)");
    db.write(
        "t.csv",
        "at\n0044-03-15 00:00:00+00 BC\n12024-01-01 00:00:00+00\n1850-01-01 00:00:00-04:56:02\n",
    );
    let run = db.load("t.csv --rejects bad.csv");
    assert_eq!((run.code, run.stderr.matches("is not a date").count()), (Some(3), 3));
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_domain_is_read_as_its_base_type_however_deep() {
    let db = Database::postgres();
    db.sql("CREATE DOMAIN price AS numeric(6, 2) NOT NULL; CREATE DOMAIN fee AS price CHECK (VALUE < 50); CREATE DOMAIN day AS date DEFAULT '2000-01-01'");
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, fee fee, due day, cash money)");
    db.write(
        "t.csv",
        "id;fee;due;cash\n1;1,25;03/04/2023;12,50\n2;1,239;;\n3;;;\n4;60;;\n5;1;;0,001\n",
    );
    let run = db.load("t.csv --decimal comma --date-format dmy --rejects bad.csv");
    run.fails_with(&[
        "too many digits or decimals for fee",
        "NOT NULL",
        "fee_check",
        "decimals for money",
    ]);
    db.write("more.jsonl", r#"{"id":1,"due":"2024-01-01"} {"id":6,"fee":2}"#);
    db.load("more.jsonl --table t --mode upsert --key id").ok();
    assert_eq!(
        db.sql("SELECT * FROM t ORDER BY id"),
        "1|1.25|2024-01-01|$12.50\n6|2.00|2000-01-01|NULL"
    );
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_time_with_no_offset_is_in_the_sessions_zone() {
    let db = Database::postgres();
    db.set_zone("America/New_York");
    db.sql("CREATE TABLE t (at timestamptz)");
    db.write("a.csv", "at\n2024-01-01 12:00\n2024-03-10 02:30\n2024-11-03 01:30\n");
    db.write("b.csv", "at\n2024-12-01 12:00Z\n");
    db.load("a.csv b.csv --table t").ok();
    let stored = "2024-01-01 12:00:00-05\n2024-03-10 03:30:00-04\n2024-11-03 01:30:00-05\n2024-12-01 07:00:00-05";
    assert_eq!(db.sql("SELECT * FROM t ORDER BY at"), stored);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn json_fills_arrays_and_a_new_table_keeps_it_as_jsonb() {
    let db = Database::postgres();
    db.write("t.jsonl", r#"{"tags":["a,b","q\"\\","NULL",null],"grid":[[1,2],[3,4]],"parts":[{"k":1},[2],"s"],"mixed":{}} {"tags":[],"mixed":1}"#);
    db.load("t.jsonl --table made").ok();
    assert_eq!(db.sql("SELECT DISTINCT pg_typeof(tags), pg_typeof(mixed) FROM made"), "jsonb|text");
    db.sql("CREATE TABLE t (tags text[], grid integer[], parts jsonb[], mixed json)");
    db.load("t.jsonl").ok();
    let same = "to_jsonb(t.tags) = made.tags AND to_jsonb(t.grid) = made.grid AND to_jsonb(t.parts) = made.parts";
    assert_eq!(db.sql(&format!("SELECT count(*) FROM t, made WHERE {same}")), "1");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn other_types_get_the_text_as_it_was_written() {
    let db = Database::postgres();
    db.sql("CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('NA', '01')");
    db.sql("CREATE TABLE t (name citext, mood mood, x xml, raw bytea)");
    db.write("t.csv", "name,mood,x,raw\n\"\",\"\",<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>,a\\\\\\001\n1.50,NA,,\n,01,,\n");
    db.load("t.csv").ok();
    assert_eq!(
        db.sql("SELECT * FROM t"),
        "|NULL|<a>é</a>|\\x615c01\n1.50|NA|NULL|NULL\nNULL|01|NULL|NULL"
    );
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn what_the_server_cannot_parse_or_would_misread_is_a_bad_row() {
    let db = Database::postgres();
    db.sql("CREATE EXTENSION hstore; CREATE TABLE t (id integer PRIMARY KEY, pairs hstore, words tsquery, days date[])");
    let bad = "2,oops,,\n3,,a &,\n4,,,{03/04/2024}\n";
    db.write("t.csv", format!("id,pairs,words,days\n1,a=>1,a,{{2024-03-04}}\n{bad}"));
    for mode in ["append", "upsert --key id"] {
        assert_eq!(db.load(&format!("t.csv --rejects bad.csv --mode {mode}")).code, Some(3));
        assert_eq!(db.read("bad.csv"), format!("id,pairs,words,days\n{bad}"));
    }
}
