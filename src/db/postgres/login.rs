//! Opens connections as libpq would.
//!
//! 1. Hosts are tried in turn until one answers. A refusal, such as of a password, ends the search.
//! 2. The host that answered last is tried first, so that a job stays with one server.
//! 3. A server that has never answered is more likely mistyped than down, so that is not retried.

use super::{
    connection::{Client, classify},
    hosts::Host,
    password_file,
    session::{self, Wanted},
    settings::Settings,
    tls::{self, Mode},
};
use crate::db::Transient;
use anyhow::{Context, Result, anyhow};
use std::{
    error::Error as _,
    io,
    net::IpAddr,
    sync::{
        Once, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::{runtime::Handle, time::timeout};
use tokio_postgres::{Config, Error, NoTls, config::SslMode, error::SqlState};
use tokio_postgres_rustls::MakeRustlsConnect;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// How long to wait for a statement that a pool with no free connection would hold back.
const PARAMETERS_PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Login {
    settings: Settings,
    config: Config,
    user: String,
    hosts: Vec<Host>,
    wanted: &'static [Wanted],
    parameters: Vec<(&'static str, String)>,
    connect_timeout: Duration,
    tls_mode: Mode,
    tls: OnceLock<MakeRustlsConnect>,
    downgrade_warning: Once,
    last_host: AtomicUsize,
    has_answered: AtomicBool,
}

enum Failure {
    /// Another host may do.
    Unavailable(anyhow::Error),
    Refused(Error),
    /// Of our own settings.
    Invalid(anyhow::Error),
}

impl Login {
    /// Reads a URL or a keyword string, and the variables and service that go with it.
    pub fn new(target: &str) -> Result<Self> {
        let settings = Settings::gather(target)?;
        let user = (settings.get("user").map(str::to_owned))
            .or_else(|| whoami::username().ok())
            .context("the target names no user")?;
        Ok(Self {
            config: session::config(&settings)?,
            user,
            hosts: Host::list(&settings)?,
            wanted: Wanted::list(&settings)?,
            parameters: session::parameters()?,
            connect_timeout: match settings.number("connect_timeout")? {
                None => CONNECT_TIMEOUT,
                Some(0) => Duration::MAX,
                Some(seconds) => Duration::from_secs(seconds.into()),
            },
            tls_mode: Mode::of(&settings)?,
            tls: OnceLock::new(),
            downgrade_warning: Once::new(),
            last_host: 0.into(),
            has_answered: false.into(),
            settings,
        })
    }

    pub fn database(&self) -> &str {
        self.settings.get("dbname").unwrap_or(&self.user)
    }

    pub fn describe(&self, database: &str) -> String {
        let hosts = Vec::from_iter(self.hosts.iter().map(Host::to_string));
        format!("postgres://{}/{database}", hosts.join(","))
    }

    /// A connection, unless there is no such database.
    pub fn open(&self, database: &str) -> Result<Option<Client>> {
        let (first, count) = (self.last_host.load(Relaxed), self.hosts.len());
        let mut reasons = Vec::new();
        for &wanted in self.wanted {
            reasons.clear();
            for at in (first..count).chain(0..first) {
                let host = &self.hosts[at];
                match self.try_host(host, database, wanted) {
                    Ok(client) => {
                        self.last_host.store(at, Relaxed);
                        return self.finish(client).map(Some);
                    }
                    Err(Failure::Unavailable(error)) if count == 1 => reasons.push(error),
                    Err(Failure::Unavailable(error)) => {
                        reasons.push(error.context(host.to_string()))
                    }
                    Err(Failure::Refused(error)) => return self.refusal(error, host, database),
                    Err(Failure::Invalid(error)) => return Err(error),
                }
            }
        }
        let is_starting = reasons.iter().any(anyhow::Error::is::<Transient>);
        let error = reasons.into_iter().reduce(|earlier, next| anyhow!("{earlier:#}; {next:#}"));
        let error = error.context("the target names no host")?;
        let may_pass = is_starting || self.has_answered.load(Relaxed);
        Err(if may_pass && !error.is::<Transient>() { error.context(Transient) } else { error })
    }

    fn try_host(
        &self,
        host: &Host,
        database: &str,
        wanted: Wanted,
    ) -> Result<tokio_postgres::Client, Failure> {
        let mut config = self.config.clone();
        config.host(&host.name).port(host.port).dbname(database).user(&self.user);
        if let Ok(password) = self.password(host, database) {
            config.password(password);
        }
        let mut outcome = Err(Failure::Unavailable(anyhow!("the host has no address")));
        for address in host.addresses().map_err(|error| Failure::Unavailable(error.into()))? {
            outcome = self.try_address(config.clone(), address, wanted);
            if !matches!(outcome, Err(Failure::Unavailable(_))) {
                break;
            }
        }
        outcome
    }

    fn try_address(
        &self,
        mut config: Config,
        address: Option<IpAddr>,
        wanted: Wanted,
    ) -> Result<tokio_postgres::Client, Failure> {
        let Some(address) = address else {
            return self.try_once(&mut config, SslMode::Disable, wanted);
        };
        config.hostaddr(address);
        let (first, second) = self.tls_mode.tries();
        match (self.try_once(&mut config, first, wanted), second) {
            (Err(Failure::Refused(error)), Some(second)) if is_about_tls(&error) => {
                match self.try_once(&mut config, second, wanted) {
                    Err(Failure::Refused(other)) if is_about_tls(&other) => {
                        Err(Failure::Refused(error))
                    }
                    Ok(client) if is_tls_failure(&error) => {
                        self.downgrade_warning.call_once(|| {
                            tracing::warn!(
                                "going on without TLS, as sslmode allows: {:#}",
                                anyhow!(error)
                            );
                        });
                        Ok(client)
                    }
                    outcome => outcome,
                }
            }
            (outcome, _) => outcome,
        }
    }

    fn try_once(
        &self,
        config: &mut Config,
        mode: SslMode,
        wanted: Wanted,
    ) -> Result<tokio_postgres::Client, Failure> {
        config.ssl_mode(mode);
        let tls = (mode != SslMode::Disable).then(|| self.connector()).transpose();
        let tls = tls.map_err(Failure::Invalid)?;
        let open = async {
            match tls {
                Some(tls) => session::open(config, tls, wanted).await,
                None => session::open(config, NoTls, wanted).await,
            }
        };
        let reason =
            match Handle::current().block_on(async { timeout(self.connect_timeout, open).await }) {
                Ok(Ok(Some(client))) => return Ok(client),
                Ok(Ok(None)) => {
                    anyhow!(
                        "the server is not what {} asks for",
                        self.settings.origin("target_session_attrs")
                    )
                }
                Ok(Err(error)) if error.code() == Some(&SqlState::CANNOT_CONNECT_NOW) => {
                    classify(error)
                }
                Ok(Err(error)) if is_unreachable(&error) => error.into(),
                Ok(Err(error)) => return Err(Failure::Refused(error)),
                Err(_) => anyhow!("the server has not answered within connect_timeout"),
            };
        Err(Failure::Unavailable(reason))
    }

    /// Its files are read only once TLS is needed.
    fn connector(&self) -> Result<MakeRustlsConnect> {
        if let Some(connector) = self.tls.get() {
            return Ok(connector.clone());
        }
        let connector = tls::connector(&self.settings)?;
        Ok(self.tls.get_or_init(|| connector).clone())
    }

    fn password(&self, host: &Host, database: &str) -> Result<Vec<u8>> {
        if let Some(password) = self.settings.get("password") {
            return Ok(password.into());
        }
        let file = self.settings.file("passfile", ".pgpass").unwrap_or_default();
        let look_up = |database| password_file::look_up(&file, host, database, &self.user);
        // The user has no reason to list the databases that we visit on the way to theirs.
        look_up(database).or_else(|_| look_up(self.database()))
    }

    fn finish(&self, client: tokio_postgres::Client) -> Result<Client> {
        // Values that were accepted once need no answer: they go ahead of whatever is sent next.
        let patience =
            if self.has_answered.load(Relaxed) { PARAMETERS_PATIENCE } else { Duration::MAX };
        let runtime = Handle::current();
        let set = async { timeout(patience, session::set(&client, &self.parameters)).await };
        runtime.block_on(set).unwrap_or(Ok(())).map_err(|error| self.explain(error))?;
        self.has_answered.store(true, Relaxed);
        Ok(Client::new(client, runtime))
    }

    fn refusal(&self, error: Error, host: &Host, database: &str) -> Result<Option<Client>> {
        if error.code() == Some(&SqlState::INVALID_CATALOG_NAME) {
            // A database that nobody has named is not one to create.
            let named = self.settings.get("dbname").map(|_| None);
            return named.context("the target names no database, and none has the user's name");
        }
        let lacks_password = error.source().is_some_and(|it| it.to_string() == "password missing");
        Err(match self.password(host, database) {
            Err(reason) if lacks_password => reason.context(
                "the server wants a password, and neither the target nor PGPASSWORD has one",
            ),
            _ => self.explain(error),
        })
    }

    /// No row is to blame here, whatever the code.
    fn explain(&self, error: Error) -> anyhow::Error {
        let Some(refusal) = error.as_db_error() else {
            return if is_unreachable(&error) { classify(error) } else { error.into() };
        };
        let message = anyhow!("{}", refusal.message());
        // PgBouncer gives every refusal this code, that of a wrong password too.
        let is_final =
            *refusal.code() == SqlState::PROTOCOL_VIOLATION && !self.has_answered.load(Relaxed);
        Some(classify(error)).filter(|it| it.is::<Transient>() && !is_final).unwrap_or(message)
    }
}

fn io_cause(error: &Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

fn is_tls_failure(error: &Error) -> bool {
    io_cause(error).and_then(io::Error::get_ref).is_some_and(|cause| cause.is::<rustls::Error>())
}

fn is_unreachable(error: &Error) -> bool {
    error.is_closed() || (io_cause(error).is_some() && !is_tls_failure(error))
}

/// Whether it may go otherwise with TLS, or without. `pg_hba.conf` refuses with this code.
fn is_about_tls(error: &Error) -> bool {
    is_tls_failure(error) || error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}
