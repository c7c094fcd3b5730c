use crate::support::{Folder, Run};
use millpond::{
    aggregate::{Key, Query, aggregate},
    read::Files,
};
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn run(content: &str, options: &[&str]) -> Run {
    let folder = Folder::new();
    folder.write("in.txt", content);
    folder.run(&[&["aggregate", "in.txt"], options].concat())
}

fn groups(content: &str, options: &[&str]) -> Value {
    serde_json::from_str::<Value>(&run(content, &[options, &["--json"]].concat()).ok()).unwrap()["groups"].take()
}

/// The sum of column `x`, with all its digits.
fn sum(content: &str, options: &[&str]) -> String {
    let output = run(content, &[options, &["--json", "--columns", "x"]].concat()).ok();
    output.split("\"sum\":").nth(1).unwrap().split(',').next().unwrap().to_owned()
}

const CARS: &str = "year,price,brand,sold\n2004,10.5,Kia,2023-01-05\n2005,20.25,Audi,2023-02-01 10:00\n2010,NA,Kia,\n2020,4,,2023-03-09\n";

#[test]
fn the_json_has_every_figure() {
    let output = run(CARS, &["--where", "year>=2005", "--columns", "PRICE", "--json"]).ok();
    let figures = r#"{"count":2,"nulls":1,"min":4,"max":20.25,"sum":24.25,"mean":12.125}"#;
    assert_eq!(
        output,
        format!(
            "{{\"groups\":[{{\"key\":{{}},\"rows\":3,\"columns\":{{\"price\":{figures}}}}}]}}\n"
        )
    );
}

#[test]
fn the_table_has_every_numeric_column_and_names_the_others() {
    let run = run(CARS, &[]);
    assert!(run.stderr.contains(r#"left out as not numeric: "brand" (text), "sold" (text)"#));
    let table = "\
column  rows  count  nulls   min    max    sum                mean
year       4      4      0  2004   2020   8039             2009.75
price      4      3      1     4  20.25  34.75  11.583333333333334
";
    assert_eq!(run.ok(), table);
}

#[test]
fn groups_are_sorted_and_numeric_keys_are_numbers() {
    let keys = |groups: Value| {
        groups
            .as_array()
            .unwrap()
            .iter()
            .map(|group| json!([group["key"], group["rows"]]))
            .collect::<Value>()
    };
    assert_eq!(
        keys(groups(CARS, &["--group-by", "brand"])),
        json!([[{"brand": "Audi"}, 1], [{"brand": "Kia"}, 2], [{"brand": null}, 1]])
    );
    let sizes = "size,zip,x\n10,01,1\n9,01,1\n10.0,01,1\nNA,02,1\n";
    let expected = json!([[{"size": 9, "zip": "01"}, 1], [{"size": 10, "zip": "01"}, 2], [{"size": null, "zip": "02"}, 1]]);
    assert_eq!(keys(groups(sizes, &["--group-by", "size,zip"])), expected);
}

#[test]
fn conditions_compare_numbers_dates_and_text() {
    let cases: [(&[&str], u64); 9] = [
        (&["price>10.49"], 2),
        (&["price != 4"], 2),
        (&["year>2004", "year<2020"], 2),
        (&["sold<=2023-02-01"], 2),
        (&["sold>2023-02-01 09:59"], 2),
        (&["brand=Kia"], 2),
        (&["brand<B"], 1),
        (&["brand="], 1),
        (&["year='2004.0'"], 0),
    ];
    for (conditions, rows) in cases {
        let options: Vec<_> =
            conditions.iter().flat_map(|condition| ["--where", condition]).collect();
        assert_eq!(groups(CARS, &options)[0]["rows"], rows, "{conditions:?}");
    }
    run(CARS, &["--where", "brand>3"]).fails_with(&["line 2", "\"Kia\" is not a number"]);
    run(CARS, &["--where", "year"]).fails_with(&["expected a column"]);
}

#[test]
fn sums_are_exact_in_any_chunks() {
    let cents = format!("x\n{}", "0.10\n".repeat(10_000));
    let huge = format!("x\n{}0.000000000000000001\n", "999999999999999999\n".repeat(1000));
    for size in ["50", "1000000"] {
        assert_eq!(sum(&cents, &["--chunk-size", size]), "1000");
        assert_eq!(sum(&huge, &["--chunk-size", size]), "999999999999999999000.000000000000000001");
        assert_eq!(
            sum("x\n1e30\n1.5e-25\n-1E+30\n", &["--chunk-size", size]),
            "0.00000000000000000000000015"
        );
    }
}

#[test]
fn the_decimal_mark_is_settled_by_the_whole_column() {
    assert_eq!(sum("x;y\n1.234;a\n2,5;b\n", &["--chunk-size", "1"]), "1236.5");
    assert_eq!(sum("x;y\n1,234;a\n2,5;b\n", &[]), "3.734");
    assert_eq!(sum("x;y\n1,234;a\n2.5;b\n", &[]), "1236.5");
    assert_eq!(sum("x;y\n1.234;a\n2,5;b\n", &["--where", "y=a"]), "1234");
    assert_eq!(sum("x;y\n1.234;a\n2,5;b\n", &["--where", "x>1000"]), "1234");
    assert_eq!(sum("x;y\n1.234;a\n", &[]), "1.234");
    run("x;y\n1,234;a\n", &[]).fails_with(&["line 2", "\"1,234\"", "--decimal"]);
    assert_eq!(sum("x;y\n1,234;a\n", &["--decimal", "x=comma"]), "1.234");
    run("x;y\n1.5;a\n2,5;b\n", &["--columns", "x"]).fails_with(&[
        "line 3",
        "\"2,5\"",
        "\"1.5\" at in.txt, line 2",
    ]);
}

#[test]
fn the_order_of_day_and_month_is_settled_by_the_whole_column() {
    let april = ["--where", "day>=2023-04-01", "--where", "day<2023-05-01"];
    assert_eq!(sum("day,x\n03/04/2023,1\n27/01/2023,2\n04/03/2023,4\n", &april), "1");
    assert_eq!(sum("day,x\n03/04/2023,1\n01/27/2023,2\n04/03/2023,4\n", &april), "4");
    run("day,x\n03/04/2023,1\n", &april).fails_with(&["line 2", "--date-format"]);
    assert_eq!(
        sum("day,x\n03/04/2023,1\n", &[&april[..], &["--date-format", "dmy"]].concat()),
        "1"
    );
    assert!(run("day,x\n13/04/23,1\n", &april).stderr.contains("two-digit years"));
}

#[test]
fn text_in_a_named_column_is_an_error_and_elsewhere_a_reason() {
    let dirty = "id,x,zip,code\n1,5,00731,12E4\n2,about 7,10001,3E5\n";
    run(dirty, &["--columns", "x"])
        .fails_with(&["in.txt, line 3, column \"x\": \"about 7\" is not a number"]);
    assert_eq!(sum(dirty, &["--null", "x=about 7"]), "5");
    let run = run(dirty, &["--json"]);
    assert!(
        ["\"about 7\" is not a number", "leading zero", "\"code\" (text)"]
            .iter()
            .all(|reason| run.stderr.contains(reason))
    );
    assert_eq!(run.ok().matches("\"count\"").count(), 1);
}

#[test]
fn a_missing_column_or_file_is_named() {
    run(CARS, &["--columns", "cost"]).fails_with(&["no column \"cost\"", "\"price\""]);
    run("{\"a\":1}", &["--group-by", "b"]).fails_with(&["no column \"b\""]);
    Folder::new().run(&["aggregate", "gone.csv"]).fails_with(&["gone.csv", "No such file"]);
}

#[test]
fn files_of_both_kinds_and_stdin_are_joined_by_column_name() {
    let folder = Folder::new();
    folder.write("in/a.csv", "x,y\n1,10\n");
    folder.write("in/b.jsonl", "{\"Y\":20}\n{\"y\":30,\"late\":1.234}\n");
    folder.write("piped", "y;x\n40;2\n");
    let mut command = folder.command(&["aggregate", "in", "-", "--json"]);
    let output = Run::from(
        command.stdin(std::fs::File::open(folder.path("piped")).unwrap()).output().unwrap(),
    )
    .ok();
    let columns = &serde_json::from_str::<Value>(&output).unwrap()["groups"][0]["columns"];
    assert_eq!(
        json!([columns["x"]["nulls"], columns["y"]["sum"], columns["late"]["sum"]]),
        json!([2, 100, 1.234])
    );
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    let run = run("na\x1bme,x\n\x1b[2J,1\n", &["--group-by", "na\x1bme"]);
    assert!(!run.stderr.contains('\x1b') && run.ok().contains("\\u{1b}[2J"));
}

#[test]
fn a_lone_point_among_decimal_commas_is_not_guessed() {
    let content = "x;price\n181.000;3.200,50\n";
    run(content, &[]).fails_with(&["181.000", "--decimal"]);
    assert_eq!(sum(content, &["--decimal", "comma"]), "181000");
    assert_eq!(sum("x;price\n1.125;3.5\n", &[]), "1.125");
}

#[test]
fn a_key_is_read_with_the_mark_of_its_whole_column() {
    let groups = groups("x;y\n1.234;a\n2,5;b\n", &["--group-by", "x", "--where", "y=a"]);
    assert_eq!(groups[0]["key"], json!({"x": 1234}));
}

#[test]
fn a_mistyped_condition_is_not_compared_as_text() {
    for condition in ["x>5 or x<1", "x=1 || x=2", "x>$10", "x>1O", "x>2024-02-30", "x>="] {
        assert_eq!(run("x\n1\n", &["--where", condition]).code, Some(2), "{condition}");
    }
}

#[test]
fn a_mean_is_rounded_once() {
    assert_eq!(
        groups("x\n36250.74\n0\n0\n0\n0\n", &[])[0]["columns"]["x"]["mean"],
        json!(7250.148)
    );
}

#[test]
fn a_header_of_numbers_gets_a_note() {
    assert!(run("1,2\n3,4\n", &[]).stderr.contains("--no-header"));
}

fn keys_and_sums(content: &str, options: &[&str]) -> Value {
    let key_and_sum = |group: &Value| json!([group["key"], group["columns"]["x"]["sum"]]);
    groups(content, options).as_array().unwrap().iter().map(key_and_sum).collect()
}

#[test]
fn numeric_keys_sort_by_value_whatever_their_sign_and_length() {
    let sorted = [
        "-100000000000000000000.5",
        "-10",
        "-1.5",
        "-1",
        "-0.05",
        "0",
        "0.05",
        "1",
        "1.5",
        "10",
        "100000000000000000000",
    ];
    let rows: String = sorted.iter().rev().map(|key| format!("{key},1\n")).collect();
    let output = run(
        &format!("k,x\n{rows}-0.0,1\n1.0e1,1\n"),
        &["--group-by", "k", "--columns", "x", "--csv"],
    )
    .ok();
    let keys: Vec<_> = output.lines().skip(1).map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!(keys, sorted);
}

#[test]
fn dates_are_grouped_by_year_month_or_day() {
    let sales = "Sold,x\n2024-02-01 23:00,4\n2024-01-15,1\n20 Jan 2024,2\n,8\n2023-12-31,16\n";
    let key = |month: Option<&str>| json!({"Sold:month": month});
    assert_eq!(
        keys_and_sums(sales, &["--group-by", "sold:MONTH"]),
        json!([
            [key(Some("2023-12")), 16],
            [key(Some("2024-01")), 3],
            [key(Some("2024-02")), 4],
            [key(None), 8]
        ])
    );
    assert_eq!(
        keys_and_sums(sales, &["--group-by", "sold:year,sold:day"])[3],
        json!([{"Sold:year": 2024, "Sold:day": "2024-02-01"}, 4])
    );
    run("sold,x\n2024-01-15,1\nsoon,2\n", &["--group-by", "sold:day"]).fails_with(&[
        "line 3",
        "\"soon\" is not a date",
        "--date-format",
    ]);
    run(sales, &["--group-by", "bought:day"]).fails_with(&["no column \"bought\""]);
}

#[test]
fn a_grain_takes_the_order_of_day_and_month_from_the_whole_column() {
    let options = ["--group-by", "day:month", "--where", "x=1"];
    let month = |content| groups(content, &options)[0]["key"]["day:month"].take();
    assert_eq!(month("day,x\n03/04/2023,1\n27/01/2023,2\n"), "2023-04");
    assert_eq!(month("day,x\n03/04/2023,1\n01/27/2023,2\n"), "2023-03");
    run("day,x\n03/04/2023,1\n", &options).fails_with(&["line 2", "--date-format"]);
}

#[test]
fn a_column_whose_name_ends_like_a_grain_is_itself() {
    let options = ["--group-by", "a:month", "--chunk-size", "1"];
    let csv = "a,a:month,x\n2024-01-15,May,1\n";
    assert_eq!(keys_and_sums(csv, &options), json!([[{"a:month": "May"}, 1]]));
    let late = "{\"a\":\"2024-01-15\",\"x\":1}\n".repeat(5000) + "{\"a:month\":\"May\",\"x\":2}\n";
    assert_eq!(
        keys_and_sums(&late, &["--group-by", "a:month", "--chunk-size", "1000"]),
        json!([[{"a:month": "May"}, 2], [{"a:month": null}, 5000]])
    );
}

#[test]
fn csv_has_every_digit_and_no_formula() {
    let content = "@k,=x\n=1+1,-0.0000000012\n\"a;=2, \"\"b\"\"\",\nKia,3\n,4\n";
    let expected = r#""'@k",column,rows,count,nulls,min,max,sum,mean
"'=1+1","'=x",1,1,0,-0.0000000012,-0.0000000012,-0.0000000012,-1.2e-9
Kia,"'=x",1,1,0,3,3,3,3.0
"a;=2, ""b""","'=x",1,0,1,,,,
,"'=x",1,1,0,4,4,4,4.0
"#;
    assert_eq!(run(content, &["--group-by", "@k", "--csv"]).ok(), expected);
    assert_eq!(run(content, &["--csv", "--json"]).code, Some(2));
}

#[test]
fn sparse_json_gives_what_the_same_csv_does() {
    let names: Vec<_> = (0..40).map(|column| format!("c{column}")).collect();
    let (mut json, mut csv) = (String::new(), format!("k,{}\n", names.join(",")));
    for row in 0..400 {
        let (key, column) = (row % 97, row % 40);
        json += &format!("{{\"k\":{key},\"c{column}\":{row}.5}}\n");
        csv += &format!("{key},{}{row}.5{}\n", ",".repeat(column), ",".repeat(39 - column));
    }
    for options in [&["--where", "k>3"][..], &["--group-by", "k", "--chunk-size", "500"]] {
        assert_eq!(run(&json, options).ok(), run(&csv, options).ok());
    }
}

/// Each group's rows and sum of `x`, by key.
type Expected = BTreeMap<(i32, String), (u64, i64)>;

/// Rows in more groups than the least memory holds.
fn many_groups() -> (String, Expected) {
    let (mut random, mut expected) = (fastrand::Rng::with_seed(16), BTreeMap::new());
    let mut content = "n,name,x,y\n".to_owned();
    for _ in 0..60_000 {
        let (number, x) = (random.i32(-9000..9000), random.i64(-1_000_000..1_000_000));
        let name = random.choice(["a", "é", "a name too long to be a short key"]).unwrap();
        let decimals = random.choice(["", "", ".0"]).unwrap();
        let y = random.choice(["", "7", "-0.25", "0.1234567890123", "1.5e40"]).unwrap();
        content += &format!("{number}{decimals},{name},{x},{y}\n");
        let (rows, sum) = expected.entry((number, name.to_owned())).or_default();
        (*rows, *sum) = (*rows + 1, *sum + x);
    }
    (content, expected)
}

#[test]
fn spilled_groups_equal_those_kept_in_memory() {
    let (folder, (content, expected)) = (Folder::new(), many_groups());
    folder.write("in.csv", content);
    let run = |options: &[&str], temporary: &str| {
        let query = ["aggregate", "in.csv", "--group-by", "n,name", "--columns", "x,y"];
        let mut command = folder.command(&[&query, options].concat());
        Run::from(command.env("TMPDIR", folder.path(temporary)).output().unwrap())
    };
    // With no folder to spill to, a query succeeds only if it does not spill.
    run(&["--memory", "16MB"], "gone").fails_with(&["outgrow their memory", "gone"]);
    for form in [&[][..], &["--json"], &["--csv"]] {
        let kept = run(&[form, &["--threads", "1"]].concat(), "gone").ok();
        let spilled = run(&[form, &["--memory", "16MB", "--threads", "3"]].concat(), ".").ok();
        assert!(kept == spilled, "{form:?}");
        if form == ["--csv"] {
            let figures = |line: &str| {
                let cells: Vec<_> = line.split(',').collect();
                let key = (cells[0].parse().unwrap(), cells[1].to_owned());
                (key, (cells[3].parse().unwrap(), cells[8].parse().unwrap()))
            };
            assert!(spilled.lines().skip(1).step_by(2).map(figures).eq(expected.clone()));
        }
    }
    run(&["--memory", "1MB"], ".").fails_with(&["16MB"]);
}

#[tokio::test]
async fn the_library_gives_what_the_command_prints() {
    let folder = Folder::new();
    folder.write("in.txt", CARS);
    let mut query = Query::default();
    query.group_by.push("brand".to_owned());
    let result = aggregate(Files::new([folder.path("in.txt")]), query).await.unwrap();
    assert_eq!((&result.groups[1].key, result.groups[1].rows), (&vec![Key::Text("Kia".into())], 2));
    assert_eq!(format!("{result}\n"), run(CARS, &["--group-by", "brand"]).ok());
    let mut json = Vec::new();
    result.write_json(&mut json).unwrap();
    assert_eq!(json, run(CARS, &["--group-by", "brand", "--json"]).ok().as_bytes());
}

#[test]
fn parquet_gives_what_its_rows_give_as_json() {
    use arrow_array::{ArrayRef, Date32Array, Float64Array, Int64Array, StringArray};
    use std::sync::Arc;
    let wholes = || -> ArrayRef {
        Arc::new(Int64Array::from(vec![Some(1), None, Some(i64::MAX), Some(-9), Some(1)]))
    };
    let folder = Folder::new();
    let bytes = crate::formats::parquet([
        ("k", Arc::new(StringArray::from(vec!["x", "y", "x", "y", "y"]))),
        ("day", Arc::new(Date32Array::from(vec![0, 1, 31, 32, 400]))),
        ("f", Arc::new(Float64Array::from(vec![0.1, 0.2, f64::NAN, 1e-30, 1e22]))),
        ("a", wholes()),
        ("b", wholes()),
        ("c", wholes()),
        ("d", wholes()),
    ]);
    folder.write("t.parquet", bytes);
    let rows = [
        ("x", "1970-01-01", "0.1", "1"),
        ("y", "1970-01-02", "0.2", "null"),
        ("x", "1970-02-01", "NaN", "9223372036854775807"),
        ("y", "1970-02-02", "1e-30", "-9"),
        ("y", "1971-02-05", "1e22", "1"),
    ];
    let line = |(k, day, f, n)| {
        format!(r#"{{"k":"{k}","day":"{day}","f":{f},"a":{n},"b":{n},"c":{n},"d":{n}}}"#)
    };
    folder.write("t.json", rows.map(line).concat());
    for query in [
        "",
        "--columns f,a,b,c,d",
        "--columns f --where a>0 --group-by day:month",
        "--columns a --group-by a,k --where f!=0.1",
        "--columns a,b --null a=-9",
        "--columns a --group-by k --null k=y",
        "--columns f --where a= --where k=y",
    ] {
        let run = |name| {
            folder
                .run(&Vec::from_iter(
                    ["aggregate", name, "--csv"].into_iter().chain(query.split_whitespace()),
                ))
                .ok()
        };
        assert_eq!(run("t.parquet"), run("t.json"), "{query}");
    }
}

#[test]
fn a_configuration_gives_the_files_and_the_query() {
    let folder = Folder::new();
    folder.write("t.json", r#"{"d":{"e":[{"a":{"b":2}},{"a":{"b":3}}]}}"#);
    folder.write("q.toml", "files = 't.json'\nrecords = '/d/e'\nflatten = true\nwhere = 'a_b>2'");
    let flags = ["aggregate", "t.json", "--records", "/d/e", "--flatten", "--where", "a_b=3"];
    let table = folder.run(&["aggregate", "--config", "q.toml"]).ok();
    assert!(table.contains("a_b"));
    assert_eq!(table, folder.run(&flags).ok());
}

#[test]
fn keys_that_their_file_marks_as_text_stay_apart_and_a_minus_may_come_last() {
    let folder = Folder::new();
    folder.write("t.json", r#"{"v":"1.1","ok":true} {"v":"1.10","ok":true} {"v":"2","ok":false}"#);
    let run = |query: &str| folder.run(&Vec::from_iter(query.split(' '))).ok();
    let groups = run("aggregate t.json --group-by v --where ok=TRUE --csv");
    assert_eq!(
        Vec::from_iter(groups.lines().flat_map(|it| it.split(',').next())),
        ["v", "\"1.1\"", "\"1.10\""]
    );
    folder.write("t.csv", "n\n5.00\n1.50-\n");
    assert!(run("aggregate t.csv --csv").ends_with("-1.5,5,3.5,1.75\n"));
}
