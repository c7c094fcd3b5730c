//! Requests, replies and options.

use super::{Api, Database, Reply, charges, targets};
use crate::support::Run;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[test]
fn pages_are_followed_and_a_retry_carries_on_at_the_one_that_failed() {
    let (db, has_failed) = (Database::sqlite(), AtomicBool::new(false));
    let page = |number| Reply::json(format!(r#"{{"data": {{"a/b": [{{"page": {number}}}]}}}}"#));
    let api = Api::new(move |request| match request.target.as_str() {
        "1" => page(1).with(r#"Link: </0>; rel="prev", <?page=2>; rel="next""#),
        "1?page=2" if !has_failed.swap(true, Relaxed) => Reply::status(502),
        "1?page=2" => Reply::status(302).with("Location: /moved/2"),
        "moved/2" => page(2).with("Link: <3>; rel=next"),
        _ => page(3),
    });
    db.list([1]);
    db.sync(&api, "--records /data/a~1b").ok();
    assert_eq!(db.sql("SELECT account_id, page FROM t"), "1|1\n1|2\n1|3");
    assert_eq!(targets(&api), ["1", "1?page=2", "1?page=2", "moved/2", "moved/3"]);
}

#[test]
fn each_page_has_attempts_of_its_own() {
    let (db, has_just_failed) = (Database::sqlite(), AtomicBool::new(false));
    let api = Api::new(move |request| match request.target.len() {
        _ if !has_just_failed.fetch_not(Relaxed) => Reply::status(500),
        5 => Reply::json("[{}]"),
        _ => Reply::json("[{}]").with(format!("Link: <{}x>; rel=next", request.target)),
    });
    db.list([1]);
    assert!(db.sync(&api, "--attempts 2").ok().ends_with("5 rows\n"));
}

#[test]
fn a_reply_that_is_not_whole_records_fails_its_account() {
    let db = Database::sqlite();
    let api = Api::new(|request| match request.target.as_str() {
        "html" => Reply::json("<html>"),
        "object" => Reply::json(r#"{"items": []}"#),
        "numbers" => Reply::json("[1]"),
        "large" => Reply::json(format!(r#"[{{"a": "{}"}}]"#, "x".repeat(2000))),
        "circle" => Reply::json("[]").with("Link: <circle>; rel=next"),
        endless => {
            Reply::json(r#"[{"a": "some text"}]"#).with(format!("Link: <{endless}s>; rel=next"))
        }
    });
    db.list(["html", "object", "numbers", "large", "circle", "page"]);
    let problems = [
        "not JSON",
        "--records",
        "not objects",
        "a reply has more than 1024",
        "circle",
        "its pages have more than 1024",
    ];
    assert!(
        db.sync(&api, "--max-size 1kB --attempts 1")
            .fails_with(&problems)
            .stdout
            .contains("0 saved + 6 failed")
    );
}

#[test]
fn ids_are_text_in_the_url() {
    let (db, api) = (Database::sqlite(), Api::new(|_| Reply::json("[{}]")));
    db.write("ids.csv", "\u{FEFF}id,name\r\n a/b?c#d ,x\r\n\r\n,\r\n100%é,y\r\n..,z\r\n");
    db.sync(&api, "").fails_with(&["\"..\": its id cannot"]);
    assert_eq!(targets(&api), ["100%25%C3%A9", "a%2Fb%3Fc%23d"]);
    assert_eq!(db.sql("SELECT account_id FROM t ORDER BY 1"), "100%é\na/b?c#d");

    for (list, problem) in [
        ("id,name\n1,x\n,y\n", "ids.csv, line 3: an account has no id"),
        ("998\n1002\n", "--no-header"),
        ("A-001\nB-002\n", "--no-header"),
        ("Our accounts\nid\n1\n", "--skip"),
        ("id\n1.23457E+11\n", "rounded"),
    ] {
        db.write("ids.csv", list);
        db.sync(&api, "").fails_with(&[problem]);
    }
    assert_eq!(api.count(), 0);
}

#[test]
fn secrets_are_never_printed_stored_or_sent_to_another_origin() {
    let (db, other) = (Database::sqlite(), Api::new(charges(1)));
    let elsewhere = other.url();
    let api = Api::new(move |request| match &request.target[..1] {
        "1" => Reply::status(307).with(format!("Location: {elsewhere}")),
        "2" => Reply::json("[]").with(format!("Link: <{elsewhere}>; rel=next")),
        "3" => Reply::json(format!("{:?}", request.headers)),
        _ => Reply::Reset,
    });
    db.list(1..=4);
    let url = api.url() + "?key=${SECRET}";
    let mut command = db.sync_command(&url, "--attempts 1 --log trace --header X-Key:${SECRET}");
    let run = Run::from(command.env("SECRET", "s3cret").output().unwrap());
    let run = run.fails_with(&[
        "redirected to another origin",
        "next page is on another origin",
        "\"4\"",
    ]);
    let stored =
        db.sql("SELECT problem FROM millpond_record UNION SELECT detail FROM millpond_record");
    assert!(!(run.stdout + &run.stderr + &stored).contains("s3cret"));
    assert_eq!(other.count(), 0);
    assert!(
        api.take_requests().iter().all(|request| request.headers.contains("x-key: s3cret")
            && request.target.ends_with("s3cret"))
    );

    for wrong in ["--header s3cret", "--header Key: s3cret", "--header Key:s3cret${NOT_SET}"] {
        assert!(!db.sync(&api, wrong).fails_with(&["--header"]).stderr.contains("s3cret"));
    }
}

#[test]
fn a_url_that_cannot_work_is_refused_before_any_call() {
    let db = Database::sqlite();
    db.list([1]);
    for (url, problem) in [
        ("http://127.0.0.1/all", "must have {id}"),
        ("http://{id}.localhost/{id}", "in its host"),
        ("ftp://127.0.0.1/{id}", "https://"),
        ("127.0.0.1/{id}", "not a URL"),
    ] {
        Run::from(db.sync_command(url, "").output().unwrap()).fails_with(&[problem]);
    }
    assert!(!db.path("data.db").exists());
}

#[test]
fn a_config_file_holds_any_option_and_the_command_line_wins() {
    let (db, api) = (Database::sqlite(), Api::new(charges(1)));
    db.list([1]);
    let settings = "accounts = 'ids.csv'\nto = 'data.db'\ntable = 'other'\nmax_outage = 5\njson = true\nheader = ['A: 1', 'B: 2']";
    db.write("sync.toml", format!("url = '{}'\n{settings}", api.url()));
    assert!(
        db.run(&["sync", "--config", "sync.toml", "--table", "t"]).ok().contains("\"saved\":1")
    );
    assert!(api.take_requests()[0].headers.contains("a: 1\r\nb: 2"));
    db.has_charges(1, 1);

    for (text, problem) in
        [("paralelism = 1", "not an option"), ("json = true\nheader = 'Key: s3cret", "line 2")]
    {
        db.write("sync.toml", text);
        assert!(
            !db.run(&["sync", "--config", "sync.toml"])
                .fails_with(&[problem])
                .stderr
                .contains("s3cret")
        );
    }
}

#[test]
fn a_list_may_have_any_format_and_replies_may_be_flattened() {
    use crate::formats::{parquet, workbook, zipped};
    let (db, api) = (Database::sqlite(), Api::new(|_| Reply::json(r#"[{"by":{"id":1}}]"#)));
    let ids = std::sync::Arc::new(arrow_array::StringArray::from(vec!["07", "8"]));
    let lists = [
        ("ids.xlsx", workbook(&[("S", "id\n'07\n8")])),
        ("ids.parquet", parquet([("id", ids)])),
        ("ids.zip", zipped(&[("a.csv", b"id\n07\n"), ("b.json", br#"{"list":[{"id":8}]}"#)])),
    ];
    for (name, bytes) in lists {
        db.write(name, bytes);
        let mut command = db.command(&["sync", "--accounts", name, "--table", "t", "--flatten"]);
        command.args(["--to", &db.target, "--url", &api.url()]).env("NO_PROXY", "*");
        Run::from(command.output().unwrap()).ok();
        assert_eq!(targets(&api), ["07", "8"]);
    }
    assert_eq!(db.sql("SELECT sum(by_id) FROM t"), "2");
}
