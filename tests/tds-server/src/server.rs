use crate::{
    Certificates, Fault, Login, Point, connection, engine::Database, faults::Faults,
    types::Collation,
};
use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

/// The SQL login that may do anything.
pub const USER: &str = "loader";
/// Its password.
pub const PASSWORD: &str = "s3cret-Passw0rd";
/// The one access token that logs in.
pub const ACCESS_TOKEN: &str = "eyJ.s3cret-token.signature";

/// What becomes of the rows of bulk loads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BulkRows {
    /// They are checked and stored.
    Store,
    /// They are counted and thrown away, so that a client can be timed.
    Discard,
}

/// A server on a free loopback port. It takes no more connections once it is dropped.
pub struct Server {
    shared: Arc<Shared>,
    port: u16,
}

pub(crate) struct Shared {
    pub bulk_rows: BulkRows,
    pub certificates: Certificates,
    pub faults: Faults,
    /// By their names in lowercase.
    pub databases: Mutex<BTreeMap<String, Arc<Database>>>,
    /// The passwords that `CREATE LOGIN` has set.
    pub passwords: Mutex<BTreeMap<String, String>>,
    pub redirect: Mutex<Option<(String, u16)>>,
    pub logins: Mutex<Vec<Login>>,
    pub requests: Mutex<Vec<String>>,
    pub bulk_bytes: AtomicUsize,
    is_stopped: AtomicBool,
}

impl Server {
    /// Starts one that has only the databases `master` and `tempdb`.
    pub fn start(bulk_rows: BulkRows) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port is free");
        let port = listener.local_addr().expect("it is bound").port();
        let shared = Arc::new(Shared {
            bulk_rows,
            certificates: Certificates::generate(),
            faults: Faults::default(),
            databases: Mutex::new(
                ["master", "tempdb"]
                    .map(|name| (name.into(), Database::new(name, Collation::SERVER)))
                    .into(),
            ),
            passwords: Mutex::default(),
            redirect: Mutex::default(),
            logins: Mutex::default(),
            requests: Mutex::default(),
            bulk_bytes: AtomicUsize::new(0),
            is_stopped: AtomicBool::new(false),
        });
        let server = Self { shared: shared.clone(), port };
        thread::spawn(move || {
            let sockets = listener.incoming().take_while(|_| !shared.is_stopped.load(SeqCst));
            for (socket, id) in sockets.flatten().zip(1..) {
                let shared = shared.clone();
                thread::spawn(move || connection::serve(socket, id, &shared));
            }
        });
        server
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Its address and SQL login, with no database and nothing about encryption.
    pub fn connection_string(&self) -> String {
        format!("Server=tcp:127.0.0.1,{};UID={USER};PWD={PASSWORD}", self.port)
    }

    /// Its certificate and the authority's.
    pub fn certificates(&self) -> &Certificates {
        &self.shared.certificates
    }

    /// Plans a fault. Once those planned earlier have struck, `point` is passed safely so many
    /// times, and then this one strikes.
    pub fn inject(&self, point: Point, passes: usize, fault: Fault) {
        self.shared.faults.plan(point, passes, fault);
    }

    /// How many planned faults have not struck.
    pub fn faults_left(&self) -> usize {
        self.shared.faults.left()
    }

    /// Sends all who log in from now on to another server, as Azure's gateway does.
    pub fn redirect_to(&self, server: &str, port: u16) {
        *self.shared.redirect.lock().unwrap() = Some((server.to_owned(), port));
    }

    /// The attempts to log in since the last call.
    pub fn take_logins(&self) -> Vec<Login> {
        std::mem::take(&mut self.shared.logins.lock().unwrap())
    }

    /// The SQL of the requests since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }

    /// The bytes of all bulk loads so far.
    pub fn bulk_bytes(&self) -> usize {
        self.shared.bulk_bytes.load(SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, SeqCst);
        // The listener looks at the flag only when someone connects.
        _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}
