//! ADO.NET's keys. [`Database::load_to`](super::Database) asserts that no secret is ever shown.

use super::{Database, keeping_secrets, ready_for_one_row, with_one_row};
use std::net::TcpListener;
use tds_server::{Credentials, Encryption, PASSWORD, USER};

#[test]
fn a_string_from_the_azure_portal_works_as_it_is_pasted() {
    let db = ready_for_one_row();
    let (port, name) = (db.stand_in().port(), db.name());
    let pasted = format!(
        "Server=tcp:127.0.0.1,{port};Initial Catalog={name};Persist Security Info=False;User ID={USER};Password={{your_password}};\
         MultipleActiveResultSets=False;Encrypt=True;TrustServerCertificate=False;Connection Timeout=30;"
    );
    db.load_to(&pasted).fails_with(&["placeholder"]);
    assert_eq!(db.stand_in().take_logins(), []);

    let mut command = db.load_to_command(&pasted.replace("{your_password}", PASSWORD));
    let run = keeping_secrets(command.env("SSL_CERT_FILE", db.path("ca.pem")));
    assert!(!run.stderr.contains("ignored"), "{}", run.stderr);
    run.ok();
    assert!(db.stand_in().take_logins().iter().all(|login| login.encryption == Encryption::Full));
    db.has_once_each("t", 1);
}

#[test]
fn keys_have_synonyms_and_any_case() {
    let db = ready_for_one_row();
    let (port, name) = (db.stand_in().port(), db.name());
    for key in ["Data Source", "Address", "addr", "NETWORK ADDRESS"] {
        db.load_to(&format!(" {key} = 127.0.0.1, {port} ; database={name};user='{USER}';pwd=\"{PASSWORD}\";Trust Server Certificate=yes")).ok();
    }
    assert_eq!(db.sql("SELECT count(*) FROM t"), "4");
}

#[test]
fn the_packet_size_and_the_application_name_reach_the_server() {
    let db = ready_for_one_row();
    for (keys, expected) in
        [("", (16_368, "millpond")), ("Packet Size=512;Application Name=nightly", (512, "nightly"))]
    {
        db.load_to(&format!("{};{keys}", db.target)).ok();
        let login = db.stand_in().take_logins().pop().unwrap();
        assert_eq!((login.packet_size, login.application.as_str()), expected);
    }
}

#[test]
fn a_password_in_quotes_may_hold_anything() {
    let db = ready_for_one_row();
    db.load_to(&format!("{};Password='s3cret;=\"''é'", db.target)).fails_with(&["Login failed"]);
    let expected =
        Credentials::Password { user: USER.to_owned(), password: "s3cret;=\"'é".to_owned() };
    let logins = db.stand_in().take_logins();
    // More than one try would bring the account nearer to being locked.
    assert_eq!(logins.iter().map(|login| &login.credentials).collect::<Vec<_>>(), [&expected]);
}

#[test]
fn an_unknown_key_is_a_warning() {
    let db = with_one_row(Database::sql_server());
    let run = db.load_to(&format!("{};Max Pool Size=s3cret", db.target));
    assert!(
        run.stderr.contains("Max Pool Size") && run.stderr.contains("ignored"),
        "{}",
        run.stderr
    );
    run.ok();
}

#[test]
fn a_key_about_security_or_identity_is_honoured_or_refused() {
    let db = ready_for_one_row();
    for pair in [
        "Integrated Security=SSPI",
        "Trusted_Connection=yes",
        "Authentication=Active Directory Password",
        "Authentication=Active Directory Interactive",
        "Authentication=Active Directory Service Principal",
        "Column Encryption Setting=Enabled",
        "Server SPN=other",
        "Encrypt=perhaps",
        "TrustServerCertificate=perhaps",
    ] {
        db.load_to(&format!("{};{pair}", db.target)).fails_with(&[pair.split_once('=').unwrap().0]);
    }
    assert_eq!(db.stand_in().take_logins(), []);
    db.load_to(&format!("{};Integrated Security=False;Authentication=Sql Password", db.target))
        .ok();
}

#[test]
fn no_part_of_a_mistyped_password_is_shown() {
    let db = ready_for_one_row();
    for password in [
        "a;s3cret",
        "a;s3cret=b",
        "a;b=c;s3cret=d",
        "'s3cret",
        "'a's3cret",
        "{a;s3cret}",
        "a;App=b;s3cret=c",
        "a;Database=s3cret",
        "{a;App=b;Database=s3cret}",
    ] {
        db.load_to(&format!("{};Password={password}", db.target)).fails_with(&["error"]);
    }
}

#[test]
fn a_password_that_has_strayed_into_another_setting_is_not_shown() {
    let db = ready_for_one_row();
    for pair in [
        "Database=d Password=s3cret",
        "Database=d,PWD = s3cret",
        "Database=d Access Token=s3cret",
        "ServerCertificate=ca.pem pwd=s3cret",
        "Server=sa:s3cret@127.0.0.1:1",
    ] {
        db.load_to(&format!("{};{pair}", db.target)).fails_with(&["error"]);
    }
    let run = db.load_to(&format!("Password:s3cret==;{}", db.target));
    assert!(run.stderr.contains("key number 1"), "{}", run.stderr);
}

#[test]
fn plans_and_summaries_show_no_secret() {
    let db = with_one_row(Database::sql_server());
    for option in ["--dry-run", "--json"] {
        assert!(!keeping_secrets(db.load_to_command(&db.target).arg(option)).ok().is_empty());
    }
}

#[test]
fn a_server_that_never_answers_is_given_up() {
    let db = ready_for_one_row();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    db.load_to(&format!("{};Server=127.0.0.1,{port};Connect Timeout=1", db.target))
        .fails_with(&["cannot connect", "timed out"]);
}

#[test]
fn a_redirect_is_followed_but_not_for_ever() {
    let (db, gateway) = (ready_for_one_row(), ready_for_one_row());
    let target = gateway.target.replace(gateway.name(), db.name());
    gateway.stand_in().redirect_to("127.0.0.1", db.stand_in().port());
    db.load_to(&target).ok();
    db.has_once_each("t", 1);
    db.stand_in().redirect_to("127.0.0.1", gateway.stand_in().port());
    db.load_to(&target).fails_with(&["redirected"]);
}

/// Microsoft Fabric finds the database by it.
#[test]
fn the_instance_in_a_redirect_is_named_in_the_next_login() {
    let (db, gateway) = (ready_for_one_row(), ready_for_one_row());
    gateway.stand_in().redirect_to(r"127.0.0.1\warehouse", db.stand_in().port());
    db.write("both.pem", db.read("ca.pem") + &gateway.read("ca.pem"));
    let login = gateway.stand_in().connection_string();
    db.load_to(&format!("{login};Database={};ServerCertificate=both.pem", db.name())).ok();
    assert_eq!(db.stand_in().take_logins()[0].server, r"127.0.0.1\warehouse");
}

#[test]
fn no_mixture_of_settings_panics_or_shows_its_password() {
    let pieces = [
        "Server",
        "Database=d;",
        "User Id=u;",
        "Encrypt",
        "pwd",
        "=",
        ";",
        " ",
        ",",
        "\\",
        "tcp:",
        "://",
        "é",
        "1",
    ];
    let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut mixture = || {
            (0..random.usize(..4)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>()
        };
        let text =
            format!("Server=host;User Id=u;Database=d;{};Password=s3cret;{}", mixture(), mixture());
        let target = text.parse::<millpond::db::Target>().inspect(|_| read += 1);
        let printed = target.map_or_else(
            |error| format!("{error:#}"),
            |target| format!("{target} {:?}", target.warnings()),
        );
        assert!(!printed.contains("s3cret"), "{text}: {printed}");
    }
    assert!(read > 1000);
}
