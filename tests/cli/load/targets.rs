//! Targets that are refused, and what is said of them. None of these reaches a server.

use crate::support::{Folder, Run};
use millpond::db::Target;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("t.csv", "id\n1\n");
    folder
}

fn run(folder: &Folder, arguments: &[&str], variables: &[(&str, &str)]) -> Run {
    let mut command = folder.command(arguments);
    folder.isolate(&mut command);
    command.envs(variables.iter().copied()).output().unwrap().into()
}

fn load(folder: &Folder, target: &str) -> Run {
    run(folder, &["load", "t.csv", "--log=trace", "--json", &format!("--to={target}")], &[])
}

fn files_in(folder: &Folder) -> usize {
    std::fs::read_dir(folder.path("")).unwrap().count()
}

#[track_caller]
fn keeps_the_secret(run: Run) {
    let run = run.fails_with(&["error"]);
    assert!(!(run.stdout + &run.stderr).contains("zq"), "{}", run.stderr);
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let folder = folder();
    for setting in [
        "gssencmode=require",
        "sslcrl=zq",
        "require_auth=zq",
        "requirepeer=zq",
        "sslcertmode=require",
        "replication=database",
        "oauth_client_secret=zq",
        "sslmode=zq",
        "sslnegotiation=direct",
        "port=zq",
        "hostaddr=zq",
        "host=@zq",
        "connect_timeout=zq",
        "nonsense=zq",
    ] {
        let keyword = setting.split('=').next().unwrap();
        keeps_the_secret(load(&folder, &format!("dbname=d {setting}")).fails_with(&[keyword]));
        keeps_the_secret(load(&folder, &format!("postgres:///d?{setting}")).fails_with(&[keyword]));
    }
    for name in ["PGSSLCRL", "PGREQUIREAUTH", "PGGSSENCMODE", "PGPORT"] {
        let run = run(&folder, &["load", "t.csv", "--to", "dbname=d"], &[(name, "zq")]);
        keeps_the_secret(run.fails_with(&[name]));
    }
    folder.write(".pg_service.conf", "[s]\nsslcrl=zq");
    keeps_the_secret(load(&folder, "service=s").fails_with(&["the service's sslcrl"]));
}

#[test]
fn no_part_of_a_password_is_shown() {
    let folder = folder();
    let socket = folder.path("nowhere").display().to_string();
    for form in [
        "postgres://u:PW@/d",
        "postgres://u:PW@",
        "postgres://u:PW@SOCKET/d?sslmode=disable",
        "postgres:///d?password=PW",
        "postgres://?user=u&password=PW",
        "postgres:///d&password=PW",
        "postgres:///d?sslmode=disable?password=PW",
        "dbname=d password=PW",
        "dbname=d password='PW'",
        "dbname= password=PW",
        "dbname=d;password=PW",
        "dbname=postgres://u:PW@/d",
        "Host=h;Username=u;Password=PW",
        "pgsql:host=h;password=PW",
        "postgress://u:PW@h/d",
        "postgres:/u:PW@h/d",
        "jdbc:postgresql://h/d?password=PW",
        "postgresql+psycopg2://u:PW@h/d",
        "u:PW@h/d",
        "u:PW@h.db",
    ] {
        for mark in
            ["", "@", "/", "?", "#", ":", "&", "'", " ", "%", "@zq/", "/zq?zq=", " zq=", "&zq="]
        {
            let target = form.replace("SOCKET", &socket.replace('/', "%2F"));
            let target = target.replace("PW", &format!("zq1{mark}zq2"));
            // This comes first, so that no piece of a password is looked up as a host.
            let shown = format!("{:?}", target.parse::<Target>());
            assert!(!shown.contains("zq"), "{target}: {shown}");
            keeps_the_secret(load(&folder, &target));
        }
    }
    assert_eq!(files_in(&folder), 1);
}

#[test]
fn a_misplaced_target_is_not_repeated() {
    let folder = folder();
    let url = "postgres://u:zq@/d";
    folder.write("value.toml", format!("parallelism = '{url}'"));
    folder.write("broken.toml", format!("to = {url}"));
    folder.write("table.toml", format!("to = {{ url = '{url}' }}"));
    for line in [
        "URL",
        "sync URL",
        "sync --too=URL",
        "sync --config URL",
        "sync --config value.toml",
        "sync --config broken.toml",
        "sync --config table.toml",
        "sync --to dbname=d password=zq",
        "sync --to postgres://u:zq zq@/d",
        "load t.csv --to dbname=d password=zq",
        "load t.csv --to password=zq zq",
        "load URL --to t.db",
        "load t.csv --to t.db --mode URL",
        "load t.csv --to t.db --json=URL",
    ] {
        keeps_the_secret(run(&folder, &Vec::from_iter(line.replace("URL", url).split(' ')), &[]));
    }
    run(&folder, &["load", "t.csv", "--to", url, "--mod=x"], &[]).fails_with(&["'--mod'"]);
    for command in ["load", "sync"] {
        assert!(!run(&folder, &[command, "--help"], &[("MILLPOND_TO", url)]).ok().contains("zq"));
    }
}

#[test]
fn what_is_plainly_not_a_sqlite_file_does_not_become_one() {
    let folder = folder();
    for (targets, reason) in [
        (
            &["out.parquet", "out.DuckDB", "./out.csv", "a.db.gz", "{partition}.xlsx"][..],
            "another format",
        ),
        (
            &["", "sqlite:a.db", "s3://b/a.db", "10.0.0.1:5432/d", "me@h/d", "hots=h user=a.db"],
            "must be",
        ),
        (&["-"], "standard output"),
        (&[":memory:"], "memory"),
        (&["out/", "."], "folder"),
        (&["dbname=d", "user=u dbname=a/b.db"], "nowhere"),
    ] {
        targets.iter().for_each(|target| _ = load(&folder, target).fails_with(&[reason]));
    }
    assert_eq!(files_in(&folder), 1);
}

#[test]
fn a_file_of_another_kind_is_left_as_it_is() {
    let folder = folder();
    for content in ["\n".to_owned(), "text\n".repeat(1000)] {
        folder.write("other.db", &content);
        load(&folder, "other.db").fails_with(&["other.db", "not a database"]);
        assert_eq!((folder.read("other.db"), files_in(&folder)), (content, 2));
    }
}

#[test]
fn a_sqlite_file_may_have_an_odd_name() {
    let folder = folder();
    folder.write("empty", "");
    for name in
        ["year=2024/data.db", "user=42/data.db", "a=b/c", "at-10:30.db", "./host=h", "empty"]
    {
        load(&folder, name).ok();
        assert!(std::fs::read(folder.path(name)).unwrap().starts_with(b"SQLite"), "{name}");
    }
    folder.rename("empty", "data.parquet");
    assert!(load(&folder, "data.parquet").ok().contains(r#""already_loaded":1"#));
}
