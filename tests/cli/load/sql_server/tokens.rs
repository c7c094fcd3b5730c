//! Access tokens, and managed identities.

use super::{Database, keeping_secrets, ready_for_one_row};
use crate::support::Run;
use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc,
};
use tds_server::{ACCESS_TOKEN, Credentials, Fault, Point};

fn load_with_token(db: &Database, keys: &str, token: &str) -> Run {
    let mut command =
        db.load_to_command(&format!("{};ServerCertificate=ca.pem;{keys}", db.place()));
    keeping_secrets(command.env("MILLPOND_ACCESS_TOKEN", token))
}

#[track_caller]
fn assert_logged_in_by_token(db: &Database) {
    let mut used: Vec<_> =
        db.stand_in().take_logins().into_iter().map(|login| login.credentials).collect();
    used.dedup();
    assert_eq!(used, [Credentials::AccessToken(ACCESS_TOKEN.to_owned())]);
    db.has_once_each("t", 1);
}

#[test]
fn a_token_in_the_environment_logs_in() {
    let db = ready_for_one_row();
    load_with_token(&db, "", &format!("{ACCESS_TOKEN}\n")).ok();
    assert_logged_in_by_token(&db);
    load_with_token(&db, "", "s3cret-but-expired").fails_with(&["Login failed"]);
}

/// Azure answers as it does to a bad token.
#[test]
fn a_token_can_create_a_missing_database() {
    let db = ready_for_one_row();
    let mut command = db.load_to_command(&format!("{}_new;ServerCertificate=ca.pem", db.place()));
    command.env("MILLPOND_ACCESS_TOKEN", ACCESS_TOKEN);
    keeping_secrets(&mut command).fails_with(&["--create-databases"]);
    keeping_secrets(command.arg("--create-databases")).ok();
    assert_eq!(db.sql_in(&format!("{}_new", db.target), "SELECT id FROM t"), "1");
}

#[test]
fn a_good_token_that_is_refused_while_azure_scales_is_tried_again() {
    for passes in [0, 1] {
        let db = ready_for_one_row();
        db.stand_in().inject(Point::Login, passes, Fault::Error(18456));
        load_with_token(&db, "", ACCESS_TOKEN).ok();
        assert_eq!(db.stand_in().faults_left(), 0);
        assert_logged_in_by_token(&db);
    }
}

#[test]
fn a_sql_login_is_not_replaced_by_a_token() {
    let db = ready_for_one_row();
    load_with_token(&db, "User Id=other;Password=s3cret", ACCESS_TOKEN)
        .fails_with(&["Login failed"]);
    load_with_token(&db, "User Id=other", ACCESS_TOKEN).fails_with(&["Password"]);
}

#[test]
fn a_string_with_no_login_says_what_would_do() {
    let db = ready_for_one_row();
    db.load_to(&db.place()).fails_with(&["User Id", "MILLPOND_ACCESS_TOKEN"]);
}

/// Loads as a managed identity, and gives the heads of the requests for a token, in lowercase.
///
/// No test may ask for a managed identity in any other way. Without both of the variables that are
/// set here, the request would go to the machine's real metadata service.
fn load_as_managed_identity(db: &Database, keys: &str, status: &'static str) -> (Run, Vec<String>) {
    let endpoint = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/token", endpoint.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        let token = if status.starts_with("200") { ACCESS_TOKEN } else { "" };
        let body = format!(
            r#"{{"access_token": "{token}", "expires_on": "32503680000", "token_type": "Bearer", "resource": "https://database.windows.net"}}"#
        );
        for mut socket in endpoint.incoming().flatten() {
            let head = BufReader::new(&socket)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            _ = sender.send(head.collect::<Vec<_>>().join("\n").to_lowercase());
            _ = write!(
                socket,
                "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                body.len()
            );
        }
    });
    let target = format!(
        "{};ServerCertificate=ca.pem;Authentication=Active Directory Managed Identity;{keys}",
        db.place()
    );
    let mut command = db.load_to_command(&target);
    command.env("IDENTITY_ENDPOINT", url).env("IDENTITY_HEADER", "s3cret-header");
    (keeping_secrets(&mut command), requests.try_iter().collect())
}

#[test]
fn a_managed_identity_fetches_one_token_for_all_connections() {
    let db = ready_for_one_row();
    let (run, requests) = load_as_managed_identity(&db, "", "200 OK");
    run.ok();
    let [request] = &requests[..] else { panic!("{requests:?}") };
    assert!(request.contains("resource=https%3a%2f%2fdatabase.windows.net"), "{request}");
    assert!(
        request.contains("x-identity-header: s3cret-header") && !request.contains("client_id"),
        "{request}"
    );
    assert_logged_in_by_token(&db);
}

#[test]
fn user_id_picks_one_of_several_managed_identities() {
    let db = ready_for_one_row();
    let (run, requests) = load_as_managed_identity(&db, "User Id=1234-abcd", "200 OK");
    run.ok();
    assert!(requests[0].contains("client_id=1234-abcd"), "{requests:?}");
}

#[test]
fn a_managed_identity_that_is_refused_a_token_does_not_log_in() {
    let db = ready_for_one_row();
    load_as_managed_identity(&db, "", "400 Bad Request").0.fails_with(&["managed identity"]);
    assert_eq!(db.stand_in().take_logins(), []);
}
