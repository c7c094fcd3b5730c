//! The servers that a target names.

use super::settings::Settings;
use anyhow::{Context, Result, ensure};
use std::{
    fmt, io,
    net::{IpAddr, Ipv6Addr, ToSocketAddrs},
    path::Path,
};

const DEFAULT_PORT: u16 = 5432;

pub(super) struct Host {
    /// A host's name, or the folder of a socket.
    pub name: String,
    /// Where to connect, whatever the name.
    address: Option<IpAddr>,
    pub port: u16,
}

/// libpq's is fixed when it is built: Linux distributions choose the first, and the source the second.
fn default_host() -> &'static str {
    let folder = ["/var/run/postgresql", "/tmp"].into_iter().find(|it| Path::new(it).is_dir());
    folder.filter(|_| cfg!(unix)).unwrap_or("localhost")
}

impl Host {
    /// At least one, in the order to try them.
    pub fn list(settings: &Settings) -> Result<Vec<Self>> {
        let [names, addresses, ports] = ["host", "hostaddr", "port"].map(|keyword| {
            settings.get(keyword).map_or_default(|it| Vec::from_iter(it.split(',')))
        });
        let count = names.len().max(addresses.len()).max(1);
        ensure!(
            [names.len(), addresses.len()].iter().all(|length| [0, count].contains(length)),
            "{} must list as many addresses as there are hosts",
            settings.origin("hostaddr")
        );
        ensure!(
            [0, 1, count].contains(&ports.len()),
            "{} must list one port, or one for each host",
            settings.origin("port")
        );
        let host = |at: usize| {
            let [name, address, port] = [&names, &addresses, &ports]
                .map(|list| list.get(at).or(list.first()).copied().filter(|it| !it.is_empty()));
            Self::new(name, address, port, settings)
        };
        let mut hosts = (0..count).map(host).collect::<Result<Vec<_>>>()?;
        // Once, so that all of a job's connections go to one server.
        if settings.choice("load_balance_hosts", &[("disable", false), ("random", true)])?
            == Some(true)
        {
            fastrand::shuffle(&mut hosts);
        }
        Ok(hosts)
    }

    fn new(
        name: Option<&str>,
        address: Option<&str>,
        port: Option<&str>,
        settings: &Settings,
    ) -> Result<Self> {
        let name = name.filter(|name| address.is_none() || !name.starts_with('/'));
        let name = name.or(address).unwrap_or_else(|| default_host()).to_owned();
        let address = (address.map(str::parse).transpose().ok())
            .with_context(|| format!("{} must be an IP address", settings.origin("hostaddr")))?;
        let origin = settings.origin("host");
        ensure!(!name.starts_with('@'), "{origin} is an abstract socket, which is not supported");
        let without_zone = name.split('%').next().unwrap_or_default();
        ensure!(
            name.starts_with('/')
                || without_zone.parse::<Ipv6Addr>().is_ok()
                || name.chars().all(|it| it.is_alphanumeric() || "._-".contains(it)),
            "{origin} must be a host's name, an IP address, or the whole path of a socket's folder"
        );
        let port = port.map_or(Some(DEFAULT_PORT), |port| port.trim().parse().ok());
        let port = port.filter(|&port| port > 0).with_context(|| {
            format!("{} must be a number from 1 to 65535", settings.origin("port"))
        })?;
        Ok(Self { name, address, port })
    }

    /// Each address to try. A socket has one try, with no address.
    pub fn addresses(&self) -> io::Result<Vec<Option<IpAddr>>> {
        if self.address.is_some() || self.name.starts_with('/') {
            return Ok(vec![self.address]);
        }
        Ok((self.name.as_str(), self.port).to_socket_addrs()?.map(|it| Some(it.ip())).collect())
    }

    pub fn name_in_password_file(&self) -> &str {
        if self.name == default_host() { "localhost" } else { &self.name }
    }
}

/// As it would stand in a URL.
impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address.map_or_else(|| self.name.replace('/', "%2F"), |it| it.to_string()) {
            place if place.contains(':') => write!(f, "[{place}]:{}", self.port),
            place => write!(f, "{place}:{}", self.port),
        }
    }
}
