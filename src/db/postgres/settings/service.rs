//! Service files, in which a `[name]` is followed by its `keyword=value` lines.

use super::{in_home, keywords, syntax::Pairs};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};

/// libpq's is fixed when it is built. These are Debian's, Red Hat's and the source's.
const SYSTEM_FOLDERS: [&str; 4] =
    ["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/etc", "/usr/local/pgsql/etc"];

/// The service's settings, from the user's file or else from the system's.
pub(super) fn find(service: &str, named_file: Option<&str>) -> Result<Pairs> {
    let own = (named_file.map(PathBuf::from))
        .or_else(|| in_home(".pg_service.conf").filter(|file| file.exists()));
    let folders = std::env::var_os("PGSYSCONFDIR")
        .map_or_else(|| SYSTEM_FOLDERS.map(PathBuf::from).to_vec(), |folder| vec![folder.into()]);
    let system =
        folders.iter().map(|folder| folder.join("pg_service.conf")).find(|file| file.exists());
    let mut found = own.iter().chain(&system).filter_map(|file| read(file, service).transpose());
    found.next().context(
        "the service is not defined in PGSERVICEFILE or ~/.pg_service.conf, nor in pg_service.conf in PGSYSCONFDIR",
    )?
}

fn read(file: &Path, service: &str) -> Result<Option<Pairs>> {
    let bytes = std::fs::read(file).context("cannot read the service file")?;
    let (text, heading) = (String::from_utf8_lossy(&bytes), format!("[{service}]"));
    let mut lines = (text.lines().map(str::trim).zip(1..))
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    if !lines.any(|(line, _)| line.starts_with(&heading)) {
        return Ok(None);
    }
    let pair = |(line, number): (&str, u32)| {
        let place = format!("{file:?}, line {number}");
        ensure!(!line.starts_with("ldap"), "{place}: LDAP is not supported");
        let (keyword, value) = (line.split_once('='))
            .and_then(|(key, value)| Some((keywords::find(key)?, value)))
            .with_context(|| format!("{place}: expected a known keyword, = and a value"))?;
        ensure!(!keyword.name.starts_with("service"), "{place}: a service cannot name another");
        Ok((keyword, value.to_owned()))
    };
    lines.take_while(|(line, _)| !line.starts_with('[')).map(pair).collect::<Result<_>>().map(Some)
}
