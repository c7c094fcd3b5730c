//! Logins against Microsoft's `mssql-mock-tds`. It answers a request without running it, which the
//! loader takes for a killed session. So the first request is as far as a load can go there.

use super::{Database, keeping_secrets, ready_for_one_row};
use crate::support::Run;
use std::{
    io::{self, BufRead, BufReader, Lines, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::{Child, ChildStdout, Command, Stdio},
    thread,
};
use tds_server::{ACCESS_TOKEN, PASSWORD, USER, start_tls_front};

struct Mock {
    process: Child,
    log: Lines<BufReader<ChildStdout>>,
    port: u16,
}

impl Mock {
    /// It has the same certificate as the stand-in of `db`.
    fn start(db: &Database, options: &str) -> Self {
        let program = std::env::var("MILLPOND_TEST_MOCK_TDS")
            .expect("run this under scripts/with-mssql-mock");
        db.write("server.pem", &db.stand_in().certificates().server);
        db.write("key.pem", &db.stand_in().certificates().key);
        let arguments =
            format!("--host 127.0.0.1 --port 0 --cert server.pem --key key.pem {options}");
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).current_dir(db.path("")).env("RUST_LOG", "debug");
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stdout.take().unwrap()).lines();
        let port = log.find_map(|line| {
            line.ok()?.strip_prefix("Mock TDS Server listening on 127.0.0.1:")?.parse().ok()
        });
        let port =
            if options == "--tls-mode optional" { port.map(with_mended_handshake) } else { port };
        Self { process, log, port: port.unwrap() }
    }

    /// Stops it, and asserts that it has logged this.
    #[track_caller]
    fn assert_logged(mut self, text: &str) {
        self.process.kill().unwrap();
        let log: Vec<_> = self.log.by_ref().map_while(Result::ok).collect();
        assert!(log.iter().any(|line| line.contains(text)), "{text:?} is not in {log:#?}");
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// The mock sends its side of the TLS handshake in packets of type 4. MS-TDS has type 18 there, and
/// tiberius takes no other. So this starts a relay that changes that byte, and gives its port.
fn with_mended_handshake(mock_port: u16) -> u16 {
    fn relabel(server: TcpStream, mut client: TcpStream) -> io::Result<u64> {
        let (mut server, mut label) = (BufReader::new(server), 4);
        while server.fill_buf()?.first() == Some(&4) {
            let mut packet = vec![0; 8];
            server.read_exact(&mut packet)?;
            packet.resize(u16::from_be_bytes([packet[2], packet[3]]).into(), 0);
            server.read_exact(&mut packet[8..])?;
            // The first packet answers PRELOGIN, and is rightly of type 4.
            packet[0] = std::mem::replace(&mut label, 18);
            client.write_all(&packet)?;
        }
        io::copy(&mut server, &mut client)
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", mock_port)).unwrap();
            let [from, to] = [&server, &client].map(|socket| socket.try_clone().unwrap());
            thread::spawn(move || relabel(from, to));
            thread::spawn(move || {
                io::copy(&mut &client, &mut &server).and(server.shutdown(Shutdown::Both))
            });
        }
    });
    port
}

fn sql_login(db: &Database, port: u16) -> String {
    format!("Server=tcp:127.0.0.1,{port};Database={};User Id={USER};Password={PASSWORD}", db.name())
}

/// Waits for the mock's answer to the first request, and stops the loader before it tries again.
#[track_caller]
fn assert_gets_in(command: &mut Command) {
    let mut loader = command.arg("--dry-run").spawn().unwrap();
    let log = BufReader::new(loader.stderr.take().unwrap()).lines().map_while(Result::ok);
    let mut log = log.inspect(|line| assert!(!line.contains("s3cret"), "{line}"));
    let has_got_in = log.any(|line| line.contains("ended a request early"));
    loader.kill().and_then(|()| loader.wait()).unwrap();
    assert!(has_got_in);
}

fn dry_run(db: &Database, target: &str) -> Run {
    keeping_secrets(db.load_to_command(target).arg("--dry-run"))
}

#[test]
#[ignore = "needs the programs that scripts/test installs"]
fn a_sql_login_passes_through_either_kind_of_tls_once_the_certificate_is_verified() {
    for (mode, encrypt) in [("optional", "True"), ("strict", "Strict")] {
        let db = ready_for_one_row();
        let mock = Mock::start(&db, &format!("--tls-mode {mode}"));
        let target = format!("{};Encrypt={encrypt}", sql_login(&db, mock.port));
        dry_run(&db, &target).fails_with(&["certificate"]);
        assert_gets_in(&mut db.load_to_command(&format!("{target};ServerCertificate=ca.pem")));
        mock.assert_logged("SET XACT_ABORT ON");
    }
}

#[test]
#[ignore = "needs the programs that scripts/test installs"]
fn a_token_arrives_whole() {
    let db = ready_for_one_row();
    let mock = Mock::start(&db, "--tls-mode optional");
    let target = format!("Server=127.0.0.1,{};Database=any;ServerCertificate=ca.pem", mock.port);
    assert_gets_in(db.load_to_command(&target).env("MILLPOND_ACCESS_TOKEN", ACCESS_TOKEN));
    mock.assert_logged(&format!("Stored access token ({} bytes)", 2 * ACCESS_TOKEN.len()));
}

#[test]
#[ignore = "needs the programs that scripts/test installs"]
fn a_server_with_no_tls_is_refused() {
    let db = ready_for_one_row();
    let mock = Mock::start(&db, "--tls-mode none");
    dry_run(&db, &sql_login(&db, mock.port)).fails_with(&["encryption"]);
}

#[test]
#[ignore = "needs the programs that scripts/test installs"]
fn a_redirect_leads_to_the_server_that_takes_the_rows() {
    let db = ready_for_one_row();
    let gateway = Mock::start(
        &db,
        &format!("--redirect-host 127.0.0.1 --redirect-port {}", db.stand_in().port()),
    );
    // The mock redirects only without TLS, and the loader logs in only with it.
    let port = start_tls_front(db.stand_in().certificates(), gateway.port);
    db.load_to(&format!("{};Encrypt=Strict;ServerCertificate=ca.pem", sql_login(&db, port))).ok();
    db.has_once_each("t", 1);
    gateway.assert_logged("Redirecting client");
}
