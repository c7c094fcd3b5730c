//! `~/.pgpass`, whose lines are `host:port:database:user:password`.

use super::hosts::Host;
use anyhow::{Context, Result, ensure};
use std::{fs, path::Path};

/// The password of the first line that matches. The error says why there is none.
pub(super) fn look_up(file: &Path, host: &Host, database: &str, user: &str) -> Result<Vec<u8>> {
    let metadata = fs::metadata(file).ok().filter(fs::Metadata::is_file);
    let metadata = metadata.context("there is no password file")?;
    #[cfg(unix)]
    ensure!(
        std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 == 0,
        "the password file is ignored, since others have access to it: give it mode 0600"
    );
    let text = fs::read(file).context("cannot read the password file")?;
    let wanted = [host.name_in_password_file(), &host.port.to_string(), database, user];
    let password_in = |mut line: &[u8]| {
        for wanted in wanted {
            let is_any = line.starts_with(b"*:");
            let (field, rest) = take_field(line);
            line = rest.filter(|_| is_any || field == wanted.as_bytes())?;
        }
        Some(take_field(line).0)
    };
    (text.split(|byte| b"\r\n".contains(byte)))
        .filter(|line| !line.starts_with(b"#"))
        .find_map(password_in)
        .context("no line of the password file matches")
}

/// A field without its escapes, and what follows its colon if it has one.
fn take_field(line: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let (mut field, mut bytes) = (Vec::new(), line.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b':' => return (field, Some(bytes.as_slice())),
            b'\\' => field.push(*bytes.next().unwrap_or(byte)),
            _ => field.push(*byte),
        }
    }
    (field, None)
}
