//! What an ADO.NET connection string means. tiberius's own reader skips keys that it does not know,
//! among them `Authentication`.

use super::pairs::{Pairs, folded};
use anyhow::{Context, Result, bail, ensure};
use std::{path::PathBuf, time::Duration};
use tiberius::EncryptionLevel;

const TOKEN_VARIABLE: &str = "MILLPOND_ACCESS_TOKEN";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// With more, a packet and its header outgrow a TLS record, and the server may cut the connection.
const LARGEST_PACKET: u32 = 16_368;

const SERVER_KEYS: [&str; 5] = ["server", "datasource", "address", "addr", "networkaddress"];

/// They tune ADO.NET's own pool and API, and nothing that they could say changes a load.
const IDLE_KEYS: [&str; 3] = ["persistsecurityinfo", "multipleactiveresultsets", "pooling"];

/// Keys that bear on security or identity, each with the only values that we can honour.
const GUARDED_KEYS: [(&str, &[&str]); 13] = [
    ("integratedsecurity", &["false", "no"]),
    ("trustedconnection", &["false", "no"]),
    ("userinstance", &["false", "no"]),
    ("columnencryptionsetting", &["disabled"]),
    ("attestationprotocol", &["notspecified"]),
    ("applicationintent", &["readwrite"]),
    ("enclaveattestationurl", &[]),
    ("serverspn", &[]),
    ("failoverpartnerspn", &[]),
    ("attachdbfilename", &[]),
    ("clientcertificate", &[]),
    ("clientkey", &[]),
    ("clientkeypassword", &[]),
];

pub(super) struct Settings {
    pub host: String,
    pub port: Option<u16>,
    pub instance: Option<String>,
    pub database: String,
    pub identity: Identity,
    pub encryption: EncryptionLevel,
    pub trust: Trust,
    pub name_in_certificate: Option<String>,
    pub application: String,
    pub workstation: Option<String>,
    pub tries_all_addresses: bool,
    pub packet_size: u32,
    pub connect_timeout: Option<Duration>,
    pub command_timeout: Option<Duration>,
    pub warnings: Vec<String>,
}

pub(super) enum Identity {
    Password { user: String, password: String },
    Token(String),
    Managed { client_id: Option<String> },
}

/// Whose certificates the server may show.
pub(super) enum Trust {
    System,
    SystemAnd(PathBuf),
    Anyone,
}

pub(in crate::db) fn is_connection_string(text: &str) -> bool {
    let keys = text.split(';').filter_map(|pair| Some(pair.split_once('=')?.0));
    keys.map(folded).any(|key| SERVER_KEYS.contains(&key.as_str()))
}

impl Pairs {
    fn identity(&mut self) -> Result<Identity> {
        let (user, password) =
            (self.text(&["userid", "user", "uid"]), self.text(&["password", "pwd"]));
        ensure!(
            password.as_deref().is_none_or(|password| !password.starts_with("{your_password")),
            "the connection string still has the portal's placeholder for a password"
        );
        let given_token = self.text(&["accesstoken"]);
        let method = self.text(&["authentication"]).map(|method| folded(&method));
        ensure!(
            given_token.is_none() || (user.is_none() && password.is_none() && method.is_none()),
            "Access Token cannot go with User Id, Password or Authentication"
        );
        let token = given_token.or_else(|| std::env::var(TOKEN_VARIABLE).ok());
        let token = token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        Ok(match (method.as_deref(), user, password, token) {
            (None | Some("sqlpassword"), Some(user), Some(password), _) => {
                Identity::Password { user, password }
            }
            (Some("activedirectorymanagedidentity" | "activedirectorymsi"), client_id, None, _) => {
                Identity::Managed { client_id }
            }
            (None | Some("activedirectorydefault"), None, None, Some(token)) => {
                Identity::Token(token)
            }
            (None | Some("sqlpassword"), ..) => bail!(
                "the connection string needs both User Id and Password, or Authentication=Active Directory Managed Identity, or a token in {TOKEN_VARIABLE}"
            ),
            _ => bail!(
                "this Authentication is not supported: use a SQL login, or Active Directory Managed Identity with no Password, or leave out Authentication, User Id and Password and put a token in {TOKEN_VARIABLE}"
            ),
        })
    }

    fn encryption(&mut self) -> Result<EncryptionLevel> {
        Ok(match self.text(&["encrypt"]).map(|level| folded(&level)).as_deref() {
            None | Some("true" | "yes" | "mandatory") => EncryptionLevel::Required,
            Some("false" | "no" | "optional") => EncryptionLevel::Off,
            Some("strict") => EncryptionLevel::Strict,
            Some(_) => bail!("Encrypt must be True, False, Mandatory, Optional or Strict"),
        })
    }

    fn refuse_guarded_keys(&mut self) -> Result<()> {
        for (key, honoured) in GUARDED_KEYS {
            if let Some(pair) =
                self.take(&[key]).filter(|pair| !honoured.contains(&folded(&pair.value).as_str()))
            {
                bail!(
                    "the connection string's {} is not supported, and it is not safe to ignore",
                    pair.written
                );
            }
        }
        Ok(())
    }
}

impl Settings {
    pub fn parse(text: &str) -> Result<Self> {
        let mut pairs = Pairs::parse(text)?;
        pairs.refuse_guarded_keys()?;
        pairs.take(&IDLE_KEYS);
        let server = pairs.text(&SERVER_KEYS).context("the connection string names no Server")?;
        let (host, instance, port) = place(&server)?;
        let encryption = pairs.encryption()?;
        // With strict encryption, ADO.NET too verifies the certificate whatever else is set.
        let trusts_anyone =
            pairs.flag("trustservercertificate")? && encryption != EncryptionLevel::Strict;
        let trust = match (pairs.text(&["servercertificate"]), trusts_anyone) {
            (Some(file), _) => Trust::SystemAnd(file.into()),
            (None, true) => Trust::Anyone,
            (None, false) => Trust::System,
        };
        let packet_size = pairs.number(&["packetsize"])?.unwrap_or(LARGEST_PACKET);
        ensure!((512..=32_768).contains(&packet_size), "Packet Size must be from 512 to 32768");
        Ok(Self {
            host,
            port,
            instance,
            database: pairs
                .text(&["database", "initialcatalog"])
                .context("the connection string names no Database")?,
            identity: pairs.identity()?,
            encryption,
            trust,
            name_in_certificate: pairs.text(&["hostnameincertificate"]),
            application: pairs.text(&["applicationname", "app"]).unwrap_or("millpond".to_owned()),
            workstation: pairs.text(&["workstationid", "wsid"]),
            tries_all_addresses: pairs.flag("multisubnetfailover")?,
            packet_size: packet_size.min(LARGEST_PACKET),
            connect_timeout: pairs.timeout(
                &["connecttimeout", "connectiontimeout", "timeout"],
                Some(CONNECT_TIMEOUT),
            )?,
            command_timeout: pairs.timeout(&["commandtimeout"], None)?,
            warnings: pairs.warnings(),
        })
    }
}

/// The host, instance and port of `tcp:host\instance,port`. A port makes the instance needless.
fn place(server: &str) -> Result<(String, Option<String>, Option<u16>)> {
    let lowercase = server.to_ascii_lowercase();
    ensure!(
        !["np:", "lpc:", "admin:", "(localdb)"].iter().any(|other| lowercase.starts_with(other)),
        "the Server must be reached by TCP: expected tcp:host,port"
    );
    ensure!(
        !server.contains('@'),
        "the Server cannot have a login in it: use User Id and Password"
    );
    let server = if lowercase.starts_with("tcp:") { &server["tcp:".len()..] } else { server };
    let (server, port) =
        server.split_once(',').map_or((server, None), |(server, port)| (server, Some(port)));
    let port = port
        .map(|port| port.trim().parse())
        .transpose()
        .ok()
        .context("the Server's port is not a number")?;
    let (host, instance) =
        server.split_once('\\').map_or((server, None), |(host, instance)| (host, Some(instance)));
    ensure!(
        host.matches(':').count() != 1,
        "the Server's port goes after a comma, as in host,1433"
    );
    let host = match host.trim().trim_matches(['[', ']']) {
        "." | "(local)" | "" => "localhost",
        host => host,
    };
    Ok((
        host.to_owned(),
        instance.filter(|_| port.is_none()).map(|name| name.trim().to_owned()),
        port,
    ))
}
