//! Where a PostgreSQL target leads, beside where psql goes with the same text and variables.

use super::database::{Database, server_url};
use crate::support::Run;
use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt, process::Command};

const SESSION: &str = "concat_ws(' ', current_database(), current_user, current_schema(),
    current_setting('TimeZone'), current_setting('DateStyle'), current_setting('client_encoding'),
    CASE WHEN inet_client_addr() IS NULL THEN 'socket'
         WHEN (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()) THEN 'tls' ELSE 'plain' END)";
const LOGIN: &str = "host=127.0.0.1 port=$port user=millpond password=$password dbname=$db";
const URL: &str = "postgres://millpond:$password@127.0.0.1:$port/$db";
const POOL: &str = "postgres://millpond:$password@127.0.0.1:$pool/$db";

type Variables<'a> = &'a [(&'a str, &'a str)];

/// A database whose tables `public.t` and `staging.t` note the session that each row came by.
struct Site(Database);

impl Site {
    fn new() -> Self {
        let db = Database::postgres();
        db.sql(&format!(
            "CREATE FUNCTION session() RETURNS text RETURN {SESSION};
             CREATE TABLE t (id integer PRIMARY KEY, session text DEFAULT session());
             CREATE SCHEMA staging; CREATE TABLE staging.t (LIKE t INCLUDING ALL)"
        ));
        db.write("t.csv", "id\n1\n");
        Self(db)
    }

    /// Puts the server's particulars in place of `$port` and the like.
    fn fill(&self, text: &str) -> String {
        let last = |text: &str, mark| text.rsplit(mark).next().unwrap().to_owned();
        let variable = |name| std::env::var(name).unwrap();
        let (url, folder) = (server_url(), variable("MILLPOND_TEST_POSTGRES_FOLDER"));
        [
            ("$password", last(url.split('@').next().unwrap(), ':')),
            ("$port", last(&url, ':')),
            ("$pool", last(&variable("MILLPOND_TEST_PGBOUNCER"), ':')),
            ("$db", last(&self.0.target, '/')),
            ("$encoded_folder", folder.replace('/', "%2F")),
            ("$folder", folder),
            ("$home", self.0.path("").display().to_string()),
        ]
        .iter()
        .fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
    }

    fn write(&self, name: &str, text: &str, mode: u32) {
        self.0.write(name, self.fill(text));
        fs::set_permissions(self.0.path(name), PermissionsExt::from_mode(mode)).unwrap();
    }

    fn copy(&self, from_server: &str, name: &str, mode: u32) {
        let text = fs::read_to_string(self.fill(&format!("$folder/{from_server}"))).unwrap();
        self.write(name, &text, mode);
    }

    fn run(&self, mut command: Command, variables: Variables) -> Run {
        self.0.isolate(&mut command);
        command.envs(variables.iter().map(|(name, value)| (name, self.fill(value))));
        let run = Run::from(command.output().unwrap());
        assert!(!(run.stdout.clone() + &run.stderr).contains(&self.fill("$password")));
        run
    }

    fn load_with(&self, target: &str, variables: Variables, more: &[&str]) -> Run {
        let mut load =
            self.0.command(&["load", "t.csv", "--log=trace", "--to", &self.fill(target)]);
        load.args(more);
        self.run(load, variables)
    }

    fn load(&self, target: &str, variables: Variables) -> Run {
        self.load_with(target, variables, &["--mode=upsert", "--key=id"])
    }

    fn psql(&self, target: &str, variables: Variables) -> Run {
        let mut psql = Command::new("psql");
        psql.args(["-XAtqw", "-c", "SELECT public.session()", "-d", &self.fill(target)]);
        self.run(psql, variables)
    }

    /// The session that a load has, which has all of `words`.
    #[track_caller]
    fn session(&self, target: &str, variables: Variables, words: &str) -> String {
        self.load(target, variables).ok();
        let session = self.0.sql(
            "WITH a AS (DELETE FROM t RETURNING *), b AS (DELETE FROM staging.t RETURNING *)
             SELECT session FROM a WHERE session ~ ' public ' UNION ALL SELECT session FROM b",
        );
        let has = |word| session.split(' ').any(|it| it == word);
        assert!(words.split(' ').all(has), "{target}: {session}");
        session
    }

    #[track_caller]
    fn both_reach(&self, target: &str, variables: Variables, words: &str) {
        let session = self.session(target, variables, words);
        assert_eq!(session, self.psql(target, variables).ok().trim_end(), "{target}");
    }

    #[track_caller]
    fn both_fail(&self, target: &str, variables: Variables, reason: &str) {
        self.psql(target, variables).fails_with(&[]);
        self.load(target, variables).fails_with(&[reason]);
    }
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn every_spelling_leads_where_it_leads_psql() {
    let site = Site::new();
    for (target, words) in [
        (URL, "millpond public tls"),
        (LOGIN, "millpond public tls"),
        (
            " host = '127.0.0.1'\tport=$port user=x user=mill\\pond password='$password' dbname=$db ",
            "tls",
        ),
        (
            "host=$folder port=$port user=millpond password=$password dbname=$db sslmode=verify-full",
            "socket",
        ),
        ("postgresql://millpond:$password@$encoded_folder:$port/$db", "socket"),
        ("postgres:///$db?host=$folder&port=$port&user=millpond&password=$password", "socket"),
        (
            "postgres://x:y@127.0.0.1:$port/z?dbname=$db&user=encrypted&password=$password&ssl=true",
            "encrypted",
        ),
        (
            &format!(
                "{URL}?options=-c%20search_path%3Dstaging&keepalives_count=3&gssencmode=disable"
            ),
            "staging",
        ),
        (&format!("{LOGIN} options='-c search_path=staging'"), "staging"),
        (
            &format!("{LOGIN} host=elsewhere.invalid hostaddr=127.0.0.1 channel_binding=require"),
            "tls",
        ),
        (&format!("{LOGIN} host='' hostaddr=127.0.0.1"), "tls"),
    ] {
        site.both_reach(target, &[], words);
    }
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn variables_fill_in_what_the_target_leaves_out() {
    let site = Site::new();
    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", "$port"),
        ("PGUSER", "encrypted"),
        ("PGPASSWORD", "$password"),
        ("PGDATABASE", "$db"),
        ("PGOPTIONS", "-c search_path=staging -c timezone=Europe/Paris"),
        ("PGTZ", "Asia/Tokyo"),
        ("PGDATESTYLE", "German"),
    ];
    site.both_reach("postgres://", &variables, "encrypted staging Asia/Tokyo German,");
    site.both_reach("user=millpond options=''", &variables, "millpond public");
    site.both_reach("postgres://", &variables[..6], "Europe/Paris");
    site.both_reach(URL, &[("PGSSLMODE", "disable"), ("PGTZ", "default")], "plain");
    site.both_fail(URL, &[("PGTZ", "Nowhere/Land")], "TimeZone");
    site.both_fail(URL, &[("PGOPTIONS", "-c work_mem=lots")], "work_mem");
    site.both_fail("postgres://", &variables[..4], "names no database");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn the_client_encoding_stays_utf_8() {
    let variables = [("PGCLIENTENCODING", "LATIN1"), ("PGOPTIONS", "-c client_encoding=LATIN1")];
    Site::new().session(URL, &variables, "UTF8");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_service_comes_between_the_target_and_the_variables() {
    let site = Site::new();
    let service = |user| {
        let lines = LOGIN.replace("millpond", user).replace(' ', "\r\n  ");
        format!("[other]\nnonsense\n# A comment\n[shop]\n{lines}\nuser=x\n\n[next]\noptions=-z\n")
    };
    site.both_fail("service=shop", &[], "service is not defined");
    site.write("etc/pg_service.conf", &service("unencrypted"), 0o644);
    site.both_reach("service=shop", &[], "unencrypted");
    site.write(".pg_service.conf", &service("encrypted"), 0o644);
    site.both_reach("postgres://", &[("PGSERVICE", "shop"), ("PGUSER", "x")], "encrypted");
    site.both_reach("postgres://millpond@?service=shop", &[], "millpond");
    site.write("named", &service("millpond"), 0o644);
    site.both_reach("service=shop", &[("PGSERVICEFILE", "named")], "millpond");
    site.both_fail("service=shop", &[("PGSERVICEFILE", "missing")], "service file");
    site.both_fail("service=other", &[], "line 2");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn the_password_file_is_matched_for_each_host() {
    let site = Site::new();
    let target = "host=$home,127.0.0.1 port=$port user=millpond dbname=$db";
    site.both_fail(target, &[], "no password file");
    let lines = "#*:*:*:*:no\n$home:*:*:*:no\n*:1:*:*:no\n*:*:*:\\*:no\n*:*:*:millpond\n\
                 127.0.0.\\1:$port:$db:millpond:$password:ignored\r\n";
    site.write(".pgpass", lines, 0o600);
    site.both_reach(target, &[], "tls");
    site.load_with(target, &[], &["--dry-run", "--table=new"]).ok();
    site.both_fail(target, &[("PGPASSWORD", "wrong")], "password authentication");
    site.both_fail(&format!("{target} user=encrypted"), &[], "no line");
    site.write(".pgpass", lines, 0o640);
    site.both_fail(target, &[], "0600");
    site.write("named", "*:*:*:*:$password", 0o600);
    site.both_reach(target, &[("PGPASSFILE", "named")], "tls");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_password_may_have_any_character() {
    let site = Site::new();
    site.0.sql(
        &site.fill(r"CREATE ROLE $db LOGIN PASSWORD 'a@b?c#d:e&f''g\ ;server=h' IN ROLE millpond"),
    );
    let login = "host=127.0.0.1 port=$port user=$db";
    site.both_reach(&format!(r"{login} password='a@b?c#d:e&f\'g\\ ;server=h'"), &[], "tls");
    site.both_reach(r"postgres://$db:a%40b?c#d:e&f'g\%20;server=h@127.0.0.1:$port", &[], "tls");
    site.session(r"postgres://$db:a@b%3Fc#d:e&f'g\ ;server=h@127.0.0.1:$port", &[], "tls");
    site.session(
        r"postgres://127.0.0.1:$port?user=$db&password=a@b?c#d:e%26f'g\ ;server=h",
        &[],
        "tls",
    );
    site.write(".pgpass", r"*:*:*:*:a@b?c#d\:e&f'g\\ ;server=h", 0o600);
    site.both_reach(login, &[], "tls");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn hosts_are_tried_in_turn() {
    let site = Site::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_port = silent.local_addr().unwrap().port();
    let hosts = format!("host=$home,127.0.0.1,$folder port=$port,{silent_port},$port");
    site.both_reach(&format!("{LOGIN} {hosts} connect_timeout=2"), &[], "socket");
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 2, "once by each program");

    let two = "postgres://millpond:$password@127.0.0.1:$port,$encoded_folder:$port/$db";
    for kind in ["any", "primary", "read-write", "prefer-standby"] {
        site.both_reach(&format!("{two}?target_session_attrs={kind}"), &[], "tls");
    }
    site.both_fail(&format!("{two}?target_session_attrs=standby"), &[], "target_session_attrs");
    let read_only = [("PGOPTIONS", "-c default_transaction_read_only=on")];
    site.both_fail(
        &format!("{two}?target_session_attrs=read-write"),
        &read_only,
        "target_session_attrs",
    );
    // The socket would let this role in.
    site.both_fail(&format!("{two}?user=unencrypted&sslmode=require"), &[], "pg_hba.conf");
    site.both_fail(&format!("{LOGIN} port=$port,$port"), &[], "one for each host");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn each_sslmode_means_what_it_means_to_psql() {
    let site = Site::new();
    let elsewhere = "host=elsewhere.invalid hostaddr=127.0.0.1";
    for (settings, words) in [
        ("sslmode=disable", "plain"),
        ("sslmode=allow", "plain"),
        ("sslmode=allow user=encrypted", "tls"),
        ("sslmode=prefer user=unencrypted", "plain"),
        ("sslmode=prefer sslrootcert=$folder/pool.crt", "plain"),
        ("sslmode=require ssl_max_protocol_version=TLSv1.2", "tls"),
        (&format!("sslmode=verify-ca sslrootcert=$folder/ca.crt {elsewhere}"), "tls"),
        ("sslmode=verify-full sslrootcert=$folder/ca.crt", "tls"),
        ("sslmode=verify-full sslrootcert=$folder/ca.crt host=server hostaddr=127.0.0.1", "tls"),
    ] {
        site.both_reach(&format!("{LOGIN} {settings}"), &[], words);
    }
    for (settings, reason) in [
        ("sslmode=disable user=encrypted", "pg_hba.conf"),
        ("sslmode=require sslrootcert=$folder/pool.crt", "certificate"),
        ("sslmode=verify-ca", "certificate"),
        ("sslmode=verify-full sslrootcert=missing", "sslrootcert"),
        (&format!("sslmode=verify-full sslrootcert=$folder/ca.crt {elsewhere}"), "name"),
        ("password=wrong$password", "password authentication"),
    ] {
        site.both_fail(&format!("{LOGIN} {settings}"), &[], reason);
    }
    let wrong_root = format!("{LOGIN} sslrootcert=$folder/pool.crt");
    site.load(&wrong_root, &[]).fails_with(&["certificate"]);
    let fallen_back = site.load(&format!("{wrong_root} sslmode=prefer"), &[]);
    assert!(fallen_back.stderr.contains("without TLS"), "{}", fallen_back.stderr);
    site.0.sql("TRUNCATE t");

    site.copy("ca.crt", ".postgresql/root.crt", 0o644);
    site.both_reach(URL, &[("PGSSLMODE", "verify-full")], "tls");
    site.load(&format!("{URL}?sslrootcert=system"), &[]).fails_with(&["certificate"]);
    site.write(".postgresql/root.crl", "", 0o644);
    site.load(URL, &[]).fails_with(&["root.crl is not supported"]);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_certificate_may_be_its_own_root_and_have_only_a_common_name() {
    let site = Site::new();
    let pool = format!("{LOGIN} port=$pool hostaddr=127.0.0.1 sslmode=verify-full");
    site.both_reach(&format!("{pool} sslmode=require"), &[], "millpond");
    site.both_reach(
        &format!("{pool} host=pool.invalid sslrootcert=$folder/pool.crt"),
        &[],
        "millpond",
    );
    site.both_fail(
        &format!("{pool} host=other.invalid sslrootcert=$folder/pool.crt"),
        &[],
        "certificate",
    );
    site.both_fail(
        &format!("{pool} host=pool.invalid sslrootcert=$folder/ca.crt"),
        &[],
        "certificate",
    );
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_client_certificate_logs_in() {
    let site = Site::new();
    let target = "postgres://certified@127.0.0.1:$port/$db";
    site.both_fail(target, &[], "client certificate");
    site.copy("client.key", "key", 0o600);
    site.both_reach(
        &format!("{target}?sslcert=$folder/client.crt"),
        &[("PGSSLKEY", "key")],
        "certified",
    );
    site.copy("client.crt", ".postgresql/postgresql.crt", 0o644);
    site.both_fail(target, &[], "sslkey");
    site.copy("client.key", ".postgresql/postgresql.key", 0o644);
    site.both_fail(target, &[], "0600");
    site.copy("client.key", ".postgresql/postgresql.key", 0o600);
    site.both_reach(target, &[], "certified");

    let mut encrypt = Command::new("openssl");
    encrypt.args("pkey -in key -out locked -aes256 -passout pass:word".split(' '));
    site.run(encrypt, &[]).ok();
    site.load(&format!("{target}?sslkey=locked&sslpassword=word"), &[])
        .fails_with(&["encrypted key"]);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_pool_treats_us_as_it_treats_psql() {
    let site = Site::new();
    site.both_reach(POOL, &[("PGTZ", "Asia/Tokyo"), ("PGDATESTYLE", "SQL, DMY")], "Asia/Tokyo DMY");
    site.both_reach(&format!("{POOL}?target_session_attrs=read-write"), &[], "MDY");
    // Whether it takes options depends on its version.
    let options = [("PGOPTIONS", "-c search_path=staging")];
    match site.psql(POOL, &options).code {
        Some(0) => site.both_reach(POOL, &options, "staging"),
        _ => site.both_fail(POOL, &options, "unsupported startup parameter"),
    }
    site.both_fail(&format!("{POOL}?password=wrong"), &[], "authentication failed");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn the_time_zone_is_set_through_a_pool_of_one_connection() {
    let site = Site::new();
    let sql = |sql| site.0.sql_in(&format!("{}/postgres", server_url()), &site.fill(sql));
    sql("CREATE TABLE $db (id integer, zone text DEFAULT current_setting('TimeZone'))");
    let target = POOL.replace("$db", "narrow");
    site.load_with(&target, &[("PGTZ", "Asia/Tokyo")], &["--table", &site.fill("$db")]).ok();
    assert_eq!(sql("SELECT zone FROM $db"), "Asia/Tokyo");
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn a_partition_may_stand_in_any_name_of_the_database() {
    let site = Site::new();
    let login = LOGIN.replace(" dbname=$db", "");
    site.write(".pg_service.conf", "[parts]\ndbname=$db_service{partition}", 0o644);
    for (target, name) in [
        (format!("{URL}_url{{partition}}"), "url"),
        (format!("{login} dbname=$db_pairs{{partition}}"), "pairs"),
        (format!("{login} service=parts"), "service"),
        (login, "variable"),
    ] {
        let variables = [("PGDATABASE", "$db_variable{partition}")];
        site.load_with(&target, &variables, &["--partition-by=id"]).ok();
        assert_eq!(
            site.0.sql_in(&format!("{}_{name}1", site.0.target), "SELECT count(*) FROM t"),
            "1"
        );
    }
}
