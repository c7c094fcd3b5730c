//! From settings to a logged-in client: the token, the socket, TLS and redirects.

use super::{
    errors::classify,
    settings::{Identity, Settings, Trust},
    socket::Socket,
};
use anyhow::{Context, Result, anyhow, bail};
use azure_core::credentials::TokenCredential;
use azure_identity::{ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId};
use std::{
    io::ErrorKind,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use tiberius::{AuthMethod, Config, error::Error};
use tokio::sync::OnceCell;

const TOKEN_SCOPE: &str = "https://database.windows.net/.default";
const MOST_REDIRECTS: usize = 4;

pub(super) type Tds = tiberius::Client<Socket>;

pub(super) struct Login {
    pub settings: Settings,
    /// It keeps its token until that is about to expire.
    managed_identity: OnceCell<Arc<ManagedIdentityCredential>>,
    /// A server that has never answered is more likely mistyped than down, so that is not retried.
    has_answered: Arc<AtomicBool>,
    has_admitted: AtomicBool,
}

impl Login {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            managed_identity: OnceCell::new(),
            has_answered: Arc::default(),
            has_admitted: false.into(),
        }
    }

    pub fn uses_a_token(&self) -> bool {
        !matches!(self.settings.identity, Identity::Password { .. })
    }

    /// Whether the server has let it into any database.
    pub fn has_been_admitted(&self) -> bool {
        self.has_admitted.load(Relaxed)
    }

    pub fn address(&self) -> String {
        let Settings { host, instance, port, .. } = &self.settings;
        match (instance, port) {
            (_, Some(port)) => format!("{host},{port}"),
            (Some(instance), _) => format!("{host}\\{instance}"),
            _ => host.clone(),
        }
    }

    pub async fn connect(&self, database: &str) -> Result<Tds> {
        let authentication = self.authentication().await?;
        let Settings { host, instance, port, connect_timeout, .. } = &self.settings;
        let (mut host, mut instance, mut port) = (host.clone(), instance.as_ref(), *port);
        for _ in 0..=MOST_REDIRECTS {
            let mut config = self.config(database);
            config.authentication(authentication.clone());
            instance.into_iter().for_each(|instance| config.instance_name(instance));
            port.into_iter().for_each(|port| config.port(port));
            match within(*connect_timeout, self.log_in(config, &host)).await {
                Ok(client) => {
                    self.has_admitted.store(true, Relaxed);
                    return Ok(client);
                }
                Err(Error::Routing { host: other_host, port: other_port }) => {
                    (host, instance, port) = (other_host, None, Some(other_port));
                }
                Err(error) => return Err(self.explain(error)),
            }
        }
        bail!("the server has redirected the login more than {MOST_REDIRECTS} times")
    }

    /// After a redirect, `server` may end in `\instance`. That is not to be looked up, but Microsoft
    /// Fabric wants it back in the login.
    async fn log_in(&self, mut config: Config, server: &str) -> tiberius::Result<Tds> {
        let host = server.split('\\').next().unwrap_or_default();
        config.host(if host.contains(':') { format!("[{host}]") } else { host.to_owned() });
        let socket = Socket::connect(&config, self.has_answered.clone()).await?;
        if host != server {
            config.hostname_in_certificate(
                self.settings.name_in_certificate.as_deref().unwrap_or(host),
            );
            config.host(server);
        }
        Tds::connect(config, socket).await
    }

    fn explain(&self, error: Error) -> anyhow::Error {
        match error {
            Error::Io { message, .. } | Error::Tls(message) if message.contains("certificate") => {
                anyhow!(
                    "{message}: name its authority with ServerCertificate=FILE, or its host with HostNameInCertificate, or do without the check by TrustServerCertificate=True"
                )
            }
            // A paused serverless database shakes hands, and then holds the login until it is up.
            Error::Io { kind: ErrorKind::TimedOut, .. } if self.has_answered.load(Relaxed) => {
                classify(error)
            }
            Error::Io { message, .. } if !self.has_been_admitted() => {
                anyhow!("cannot connect: {message}")
            }
            error => classify(error),
        }
    }

    fn config(&self, database: &str) -> Config {
        let (settings, mut config) = (&self.settings, Config::new());
        config.database(database);
        config.application_name(&settings.application);
        config.encryption(settings.encryption);
        config.packet_size(settings.packet_size);
        config.multi_subnet_failover(settings.tries_all_addresses);
        config.handshake_timeout(None);
        config.command_timeout(settings.command_timeout);
        settings.workstation.iter().for_each(|name| config.client_name(name));
        settings.name_in_certificate.iter().for_each(|name| config.hostname_in_certificate(name));
        match &settings.trust {
            Trust::System => {}
            Trust::SystemAnd(file) => config.trust_cert_ca(file.display()),
            Trust::Anyone => config.trust_cert(),
        }
        config
    }

    async fn authentication(&self) -> Result<AuthMethod> {
        Ok(match &self.settings.identity {
            Identity::Password { user, password } => AuthMethod::sql_server(user, password),
            Identity::Token(token) => AuthMethod::aad_token(token),
            Identity::Managed { client_id } => {
                let token = self.managed_token(client_id.clone()).await;
                AuthMethod::aad_token(token.context("cannot get a token for the managed identity")?)
            }
        })
    }

    async fn managed_token(&self, client_id: Option<String>) -> Result<String> {
        let options = ManagedIdentityCredentialOptions {
            user_assigned_id: client_id.map(UserAssignedId::ClientId),
            ..Default::default()
        };
        let create = || async { ManagedIdentityCredential::new(Some(options)) };
        let credential = self.managed_identity.get_or_try_init(create).await?;
        Ok(credential.get_token(&[TOKEN_SCOPE], None).await?.token.secret().to_owned())
    }
}

pub(super) async fn within<T>(
    limit: Option<Duration>,
    work: impl Future<Output = tiberius::Result<T>>,
) -> tiberius::Result<T> {
    match limit {
        Some(limit) => tokio::time::timeout(limit, work).await.map_err(std::io::Error::from)?,
        None => work.await,
    }
}
