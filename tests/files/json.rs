use crate::support::{drain, files, read_every_way, shown};
use fastrand::Rng;
use millpond::read::ReadOptions;
use serde_json::{Value, json};

fn value(random: &mut Rng, depth: usize) -> Value {
    match random.u8(..if depth < 3 { 8 } else { 6 }) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => random.i64(..).into(),
        3 => (random.f64() * 10_f64.powi(random.i32(-9..25))).into(),
        4 | 5 => random.choice(["", "plain", "\"}, {\"a\":", "line\nbreak\\", "é😀"]).into(),
        6 => (0..random.usize(..4)).map(|_| object(random, depth + 1)).collect(),
        _ => object(random, depth + 1),
    }
}

fn object(random: &mut Rng, depth: usize) -> Value {
    let keys: Vec<_> = ["a", "b", "c\"d"].into_iter().filter(|_| random.u8(..4) > 0).collect();
    keys.into_iter().map(|key| (key, value(random, depth))).collect()
}

#[test]
fn every_layout_agrees_with_serde_json_at_every_chunk_size() {
    for seed in 0..120 {
        let mut random = Rng::with_seed(seed);
        let objects = Vec::from_fn(random.usize(..25), |_| object(&mut random, 0));
        let mut options = ReadOptions::default();
        options.records = Some(if seed % 5 == 4 { "/d/1" } else { "" }.into());
        let text = match seed % 5 {
            0 => objects.iter().map(|object| format!("{object}\n")).collect(),
            1 => objects.iter().map(|object| format!("{object:#}")).collect(),
            2 => json!(objects).to_string(),
            3 => format!("{:#}", json!(objects)).replace('\n', "\r\n"),
            _ => json!({"a": [{}], "d": [{}, objects, [{}]], "e": "]"}).to_string(),
        };
        let (_, error) =
            read_every_way("t.json", text.as_bytes(), &options, &[1, random.usize(2..300)]);
        let (rows, _) = drain(files("t.json", &text, &options).rows());
        let rewritten: Value =
            serde_json::from_str(&serde_json::to_string(&rows).unwrap()).unwrap();
        assert_eq!((rewritten, error), (json!(objects), None), "seed {seed}");
    }
}

#[test]
fn malformed_json_names_its_line() {
    let deep = |levels: usize| {
        format!("{{}}\n{{\"a\":{}{}}}", "[".repeat(levels - 1), "]".repeat(levels - 1))
    };
    let cases = [
        ("[{\"a\":1},\n{\"a\":2}", "line 2: the file ends"),
        ("[{\"a\":1}\n{\"a\":2}]", "line 2: expected `,` or `]`"),
        ("[{\"a\":1}]\n[]", "line 2: there is more"),
        ("{\"a\":1}\n7", "line 2: expected a JSON object"),
        ("{\"a\":1}\n{\"a\":None}", "line 2: expected a JSON value"),
        ("{\"a\":1}\n{\"a\":007}", "line 2: a JSON number cannot start with 0"),
        ("{\"a\":1}\n{\"a\":1,\"a\":2}", "line 2: the key \"a\" appears twice"),
        ("{\"a\":1}\n{\"a\":[1,,2]}\n", "line 2: in the value"),
        (&deep(129), "line 2: JSON is nested more than 128 deep"),
    ];
    for (text, expected) in cases {
        let error = read_every_way("t.json", text.as_bytes(), &ReadOptions::default(), &[1, 5])
            .1
            .unwrap_or_default();
        assert!(error.contains(expected), "{text}: {error}");
    }
    assert_eq!(
        read_every_way("t.json", deep(128).as_bytes(), &ReadOptions::default(), &[5]).1,
        None
    );
}

#[test]
fn the_rows_of_a_document_are_in_its_one_array_or_where_the_user_says() {
    let wrapped = r#"{"n":2,"tags":[1],"data":[{"a":1},{"a":2}],"next":{"b":[{}]}}"#;
    let two = r#"{"x":[{"a":1}],"y":{"z/w":[{"a":2}]}}"#;
    for (name, text, pointer, expected) in [
        ("t.json", wrapped, None, "a=1; a=2"),
        ("t.json", r#"{"x":[{}]}"#, Some(""), "x=[{}]"),
        ("t.json", r#"{"x":[{"a":1}],"errors":[]}"#, None, "a=1"),
        ("t.json", r#"{"x":[]}"#, Some("x"), ""),
        (
            "t.json",
            r#"{"x":[],"errors":[{}]}"#,
            None,
            "t.json, line 1: it is one object, whose empty \"x\" may be its list of rows; Records; WholeObjects",
        ),
        ("t.jsonl", r#"{"x":[{}]}"#, None, "x=[{}]"),
        ("t.json", r#"{"x":[{}]} {"x":[]}"#, None, "x=[{}]; x=[]"),
        ("t.json", r#"{"x":[{}],"y":[{}]}"#, None, "x=[{}] y=[{}]"),
        ("t.json", &two.repeat(2), Some("/y/z~1w"), "a=2; a=2"),
        ("t.json", two, Some("q"), "t.json, line 1: the JSON has no \"q\"; Records"),
        ("t.json", two, Some("y"), "t.json, line 1: \"y\" is not an array; Records"),
    ] {
        let mut options = ReadOptions::default();
        options.records = pointer.map(str::to_owned);
        assert_eq!(shown(name, text, &options), expected, "{text}");
    }
}

#[test]
fn a_second_array_far_into_a_document_is_an_error() {
    let rows = vec![json!({"a": "x".repeat(1000)}); 3000];
    let text = json!({"x": rows, "y": [{"a": 1}]}).to_string();
    let error = drain(files("t.json", text, &ReadOptions::default()).rows()).1.unwrap();
    assert!(error.ends_with("a second array of objects; Records"), "{error}");
}

#[test]
fn flattening_joins_keys_and_refuses_two_of_one_name() {
    let mut options = ReadOptions::default();
    options.flatten = true;
    let flat = |text| shown("t.jsonl", text, &options);
    assert_eq!(flat(r#"{"a":{"b":{"c":1},"d":[{"e":2}]},"f":{}}"#), r#"a_b_c=1 a_d=[{"e":2}]"#);
    assert!(flat(r#"{"a":{"b":1},"a_b":2}"#).contains("\"a_b\" appears twice"));
}

#[test]
fn keys_that_differ_in_case_are_told_apart_and_nan_is_a_gap() {
    let text = r#"{"T":1,"t":NaN} {"t":-Infinity,"T":4}"#;
    assert_eq!(shown("t.json", text, &ReadOptions::default()), "t_2=1; t=-Infinity t_2=4");
}
