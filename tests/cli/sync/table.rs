//! What a sync does to its table, in every kind of database.

use super::{Api, Database, Reply, charges, targets};

fn an_account_is_replaced_cleared_or_left_alone(db: Database) {
    let api = Api::new(charges(1));
    db.list(["007", "2", "3", "2"]);
    assert_eq!(db.sync(&api, "").ok(), "3 accounts = 3 saved + 0 failed + 0 skipped; 6 rows\n");
    assert_eq!(targets(&api), ["007", "2", "3"]);
    db.has_charges(3, 1);
    assert!(db.has_index("t_by_account_id"));

    api.change(|request| match request.target.as_str() {
        "007" => Reply::json(r#"[{"version": 2}]"#),
        "2" => Reply::json("[]"),
        _ => Reply::status(404),
    });
    assert_eq!(
        db.sync(&api, "").fails_with(&["account \"3\": HTTP 404", "--only-failed"]).code,
        Some(3)
    );
    let rows = db.sql("SELECT account_id, CAST(version AS integer) FROM t ORDER BY account_id");
    assert_eq!(rows, "007|2\n3|1\n3|1");
}

fn later_keys_add_columns_and_later_amounts_may_have_decimals(db: Database) {
    let api =
        Api::new(|_| Reply::json(r#"[{"amount": 10, "paid": null, "day": "2024-01-02"}, {}]"#));
    db.list([1]);
    db.sync(&api, "").ok();
    api.change(|_| {
        Reply::json(
            r#"[{"Amount": 10.25, "paid": 3, "day": "soon", "a\"b]": [1, {}], "account_id": 2}]"#,
        )
    });
    db.list([2]);
    db.sync(&api, "").ok();
    assert_eq!(
        db.sql("SELECT day, \"a\"\"b]\" FROM t WHERE amount * paid = 30.75"),
        "soon|[1, {}]"
    );
    assert_eq!(db.sql("SELECT count(*) FROM t"), "3");
}

fn a_value_that_does_not_fit_fails_only_its_account(db: Database) {
    db.sql("CREATE TABLE t (account_id integer NOT NULL, n integer CHECK (n < 100))");
    db.sql("INSERT INTO t VALUES (5, 1), (6, 1), (7, 1)");
    let api = Api::new(|request| {
        Reply::json(match request.target.as_str() {
            "5" => r#"[{"n": 2}, {"n": "many"}]"#,
            "6" => r#"[{"n": 2}, {"n": 100}]"#,
            "8" => r#"[{"n": 2, "account_id": 9}]"#,
            "10" => r#"[{"n": 2, "N": 3}]"#,
            "11" => r#"[{"": 2}]"#,
            _ => r#"[{"n": 2}]"#,
        })
    });
    db.list((1..=20).filter(|id| *id != 7).map(|id| id.to_string()).chain(["07".to_owned()]));
    let run = db.sync(&api, "--parallelism 20").fails_with(&[
        r#""5": in the field "n", "many" is not a number"#,
        r#""6": the database refused"#,
        r#""07": its id does not fit"#,
        "--id-column",
        "twice",
        "cannot be a column's name",
        "given an index",
    ]);
    assert!(run.stdout.starts_with("20 accounts = 14 saved + 6 failed"), "{}", run.stdout);
    assert_eq!(db.sql("SELECT n, count(*) FROM t GROUP BY n ORDER BY n"), "1|3\n2|14");
}

fn accounts_come_from_a_query_and_unlisted_ones_are_pruned(db: Database) {
    let api = Api::new(charges(1));
    db.list(1..=5);
    db.sync(&api, "").ok();
    db.sql("CREATE TABLE customers (id integer)");
    let prune = || {
        let mut command = db.command(&[
            "sync",
            "--url",
            &api.url(),
            "--table",
            "t",
            "--to",
            &db.target,
            "--prune",
        ]);
        crate::support::Run::from(
            command.args(["--accounts-query", "SELECT id FROM customers"]).output().unwrap(),
        )
    };
    prune().fails_with(&["would empty the table"]);
    db.sql("INSERT INTO customers VALUES (2), (9)");
    assert!(prune().ok().ends_with("4 accounts pruned\n"));
    db.has_charges(2, 1);
    assert_eq!(db.sql("SELECT count(*) FROM millpond_record WHERE kind = 'account'"), "2");
}

fn a_reader_never_sees_half_an_account(db: Database) {
    let api = Api::new(charges(1));
    db.list(1..=3000);
    db.sync(&api, "--parallelism 32").ok();
    api.change(charges(2));
    let mut sync = db.sync_command(&api.url(), "--parallelism 32").spawn().unwrap();
    while sync.try_wait().unwrap().is_none() {
        assert_eq!(db.sql("SELECT count(*) FROM t"), "6000");
    }
    db.has_charges(3000, 2);
}

fn a_record_of_a_later_format_is_refused(db: Database) {
    let api = Api::new(charges(1));
    db.list([1]);
    db.sync(&api, "").ok();
    db.sql(r#"UPDATE millpond_record SET detail = '{"format":3}' WHERE kind = 'claim'"#);
    db.sync(&api, "").fails_with(&["format 3"]);
}

fn a_run_that_0_1_0_began_carries_on(db: Database) {
    let api = Api::new(charges(1));
    db.list([] as [u32; 0]);
    db.sync(&api, "");
    // The service is known by its URL, which has another port here.
    let run: serde_json::Value =
        db.sql("SELECT detail FROM millpond_record WHERE kind = 'run'").parse().unwrap();
    db.sql("DROP TABLE millpond_record");
    let fixture = include_str!("../format_1/sync.sql")
        .replace("150c3902cd82b2d3", run["service"].as_str().unwrap());
    db.restore(
        &[("t", "(account_id varchar(9), line integer, version integer, owner varchar(9))")],
        &fixture,
    );
    db.list(1..=5);
    db.sync(&api, "").ok();
    assert_eq!(super::targets(&api), ["3", "4", "5"]);
    db.has_charges(5, 1);
    assert_eq!(db.sql("SELECT format FROM millpond_syncs"), "2");
}

fn an_account_whose_rows_have_referrers_is_left_alone(db: Database) {
    db.sql("CREATE TABLE t (account_id varchar(9), id integer PRIMARY KEY, name varchar(9) DEFAULT 'none')");
    db.sql("CREATE TABLE notes (item integer REFERENCES t (id) ON DELETE CASCADE)");
    let api = Api::new(|request| {
        Reply::json(format!(r#"[{{"id":{0}}},{{"id":1{0},"name":"n"}}]"#, request.target))
    });
    db.list([1, 2]);
    db.sync(&api, "").ok();
    db.sql("INSERT INTO notes VALUES (1)");
    assert_eq!(db.sync(&api, "").fails_with(&["notes"]).code, Some(3));
    db.list([2]);
    db.sync(&api, "--prune").fails_with(&["notes"]);
    assert_eq!(db.sql("SELECT name FROM notes JOIN t ON id = item"), "none");
}

fn a_sync_that_has_lost_its_claim_saves_nothing_more(db: Database) {
    let api = Api::new(|_| Reply::status(503));
    db.list([1]);
    let sync = db.sync_command(&api.url(), "").spawn().unwrap();
    super::wait_until(|| api.count() > 0);
    db.sql("UPDATE millpond_record SET run = 'another' WHERE kind = 'claim'");
    api.change(charges(1));
    crate::support::Run::from(sync.wait_with_output().unwrap())
        .fails_with(&["another run has taken over"]);
    assert_eq!(db.sql("SELECT count(*) FROM millpond_record WHERE kind = 'account'"), "0");
}

fn an_unfinished_run_begins_again_if_the_table_is_emptied(db: Database) {
    let api =
        Api::new(|request| if request.target == "2" { Reply::Never } else { charges(1)(request) });
    db.sql(
        "CREATE TABLE t (account_id varchar(9), line integer, version integer, owner varchar(9))",
    );
    db.list([1, 2]);
    let mut sync = db.sync_command(&api.url(), "--parallelism 2").spawn().unwrap();
    db.wait_for_rows(0);
    sync.kill().and_then(|()| sync.wait()).unwrap();
    db.sql("DELETE FROM t");
    api.change(charges(1));
    db.sync(&api, "").ok();
    db.has_charges(2, 1);
}

conformance!(
    an_account_is_replaced_cleared_or_left_alone,
    later_keys_add_columns_and_later_amounts_may_have_decimals,
    a_value_that_does_not_fit_fails_only_its_account,
    accounts_come_from_a_query_and_unlisted_ones_are_pruned,
    a_reader_never_sees_half_an_account,
    a_record_of_a_later_format_is_refused,
    a_run_that_0_1_0_began_carries_on,
    an_account_whose_rows_have_referrers_is_left_alone,
    a_sync_that_has_lost_its_claim_saves_nothing_more,
    an_unfinished_run_begins_again_if_the_table_is_emptied,
);

#[test]
fn an_id_column_that_ignores_case_or_has_no_type_loses_and_doubles_nothing() {
    let (db, api) = (Database::sqlite(), Api::new(charges(1)));
    db.sql("CREATE TABLE t (account_id text COLLATE NOCASE)");
    for id in ["abc", "ABC"] {
        db.list([id]);
        db.sync(&api, "--prune").ok();
        db.has_charges(1, 1);
    }
    db.list(["abc", "ABC"]);
    db.sync(&api, "").fails_with(&["ignores letter case"]);
    db.sql("DROP TABLE t");
    db.sql("CREATE TABLE t (account_id)");
    db.sync(&api, "").fails_with(&["must be declared"]);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_key_that_the_database_keeps_for_itself_fails_only_its_account() {
    let db = Database::postgres();
    let api = Api::new(|request| Reply::json(format!(r#"[{{"{}": 1}}]"#, request.target)));
    db.list(["xmin", "x", "xmax"]);
    assert!(db.sync(&api, "").fails_with(&["system column"]).stdout.contains("1 saved + 2 failed"));
}

#[test]
fn a_strict_table_gets_columns_of_its_own_types() {
    let db = Database::sqlite();
    db.sql("CREATE TABLE t (account_id TEXT) STRICT");
    let api = Api::new(|_| Reply::json(r#"[{"amount": 2.5, "paid": true, "tags": [1]}]"#));
    db.list([1]);
    db.sync(&api, "").ok();
    assert_eq!(db.sql("SELECT * FROM t"), "1|2.5|1|[1]");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_role_is_told_what_a_sync_needs_and_dropped_rows_are_not_counted() {
    let db = Database::postgres();
    db.sql("CREATE TABLE t (account_id text, line integer, version integer, owner text)");
    db.sql("CREATE RULE first AS ON INSERT TO t WHERE new.line > 1 DO INSTEAD NOTHING");
    let (clerk, api) = (crate::load::roles::Clerk::new(&db, "INSERT"), Api::new(charges(1)));
    db.list([1, 2]);
    let sync = || db.sync(&api, &format!("--to {}", clerk.target));
    clerk.ask(sync());
    assert!(sync().ok().ends_with("2 saved + 0 failed + 0 skipped; 2 rows\n"));
    api.change(|_| Reply::json(r#"[{"new": "x"}]"#));
    sync().fails_with(&["ALTER TABLE", "must be owner"]);
}
