//! PRELOGIN (2.2.6.5) and LOGIN7 (2.2.6.4).

use super::{
    bytes::{Reader, from_utf16},
    packets::{LOGIN, PRELOGIN, Packets},
};
use crate::{
    Certificates,
    error::{BAD_STREAM, Result, UNSUPPORTED},
};
use rustls::version::{TLS12, TLS13};

const VERSION: u8 = 0;
const ENCRYPTION: u8 = 1;
const INSTANCE: u8 = 2;
const MARS: u8 = 4;
const FEDERATED_LOGIN_REQUIRED: u8 = 6;
const TERMINATOR: u8 = 0xFF;
pub const FEDERATED_LOGIN_FEATURE: u8 = 2;

/// An attempt to log in.
#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    /// Who it is.
    pub credentials: Credentials,
    /// The name that the client knows the server by.
    pub server: String,
    /// The database, or nothing for the default one.
    pub database: String,
    /// The name that the client gives itself.
    pub application: String,
    /// The size of packets that was agreed.
    pub packet_size: usize,
    /// What TLS covers.
    pub encryption: Encryption,
}

/// What a client proves itself with.
#[derive(Clone, Debug, PartialEq)]
pub enum Credentials {
    /// A SQL login.
    Password {
        /// Its name.
        user: String,
        /// Its password.
        password: String,
    },
    /// A token of Microsoft Entra ID.
    AccessToken(String),
}

/// What TLS covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encryption {
    /// Nothing.
    None,
    /// The login alone.
    LoginOnly,
    /// Everything after PRELOGIN.
    Full,
    /// Everything, as in TDS 8.0.
    Strict,
}

/// Agrees to the encryption that the client asks for, and reads its login.
pub fn negotiate(packets: &mut Packets, certificates: &Certificates) -> Result<Login> {
    let is_strict = packets.opens_with_tls()?;
    if is_strict {
        packets.start_tls(certificates.config(&TLS13))?;
    }
    let prelogin = packets.read_message(PRELOGIN)?;
    let (encryption, answer) = match option(&prelogin, ENCRYPTION)? {
        _ if is_strict => (Encryption::Strict, 2),
        Some(0) => (Encryption::LoginOnly, 0),
        Some(1 | 3) => (Encryption::Full, 1),
        Some(2) => (Encryption::None, 2),
        other => refuse!(BAD_STREAM, "The encryption option is {other:?}."),
    };
    let answer = [answer];
    let mut options: Vec<(u8, &[u8])> = vec![
        (VERSION, &[16, 0, 16, 0, 0, 0]),
        (ENCRYPTION, &answer),
        (INSTANCE, &[0]),
        (MARS, &[0]),
    ];
    if option(&prelogin, FEDERATED_LOGIN_REQUIRED)? == Some(1) {
        options.push((FEDERATED_LOGIN_REQUIRED, &[1]));
    }
    packets.send(&write_options(&options))?;
    if matches!(encryption, Encryption::LoginOnly | Encryption::Full) {
        packets.start_tls_in_prelogin(certificates.config(&TLS12))?;
    }
    let login = packets.read_message(LOGIN)?;
    if encryption == Encryption::LoginOnly {
        packets.stop_tls();
    }
    read_login(&login, encryption)
}

/// The first byte of an option of PRELOGIN.
fn option(prelogin: &[u8], wanted: u8) -> Result<Option<u8>> {
    let mut entries = prelogin.as_chunks::<5>().0.iter().take_while(|entry| entry[0] != TERMINATOR);
    let offset = |entry: &[u8]| usize::from(u16::from_be_bytes([entry[1], entry[2]]));
    entries.find(|entry| entry[0] == wanted).map(|it| at(prelogin, offset(it))?.byte()).transpose()
}

fn write_options(options: &[(u8, &[u8])]) -> Vec<u8> {
    let (mut table, mut data) = (Vec::new(), Vec::new());
    for (option, value) in options {
        let offset = options.len() * 5 + 1 + data.len();
        table.extend([*option, 0, offset as u8, 0, value.len() as u8]);
        data.extend(*value);
    }
    [table, vec![TERMINATOR], data].concat()
}

fn at(message: &[u8], offset: usize) -> Result<Reader<'_>> {
    let mut reader = Reader(message);
    reader.take(offset).map(|_| reader)
}

fn read_login(message: &[u8], encryption: Encryption) -> Result<Login> {
    require!(at(message, 0)?.number(4)? == message.len(), BAD_STREAM, "LOGIN7 has another length.");
    // The fixed part has the offset and the length of each string.
    let field = |position| {
        let mut entry = at(message, position)?;
        at(message, entry.number(2)?)?.take(entry.number(2)? * 2)
    };
    let [user, password, application, server, database] = [40, 44, 48, 52, 68].map(field);
    let password: Vec<_> = password?.iter().map(|byte| (byte ^ 0xA5).rotate_left(4)).collect();
    let (user, password) = (from_utf16(user?)?, from_utf16(&password)?);
    let credentials = match access_token(message)? {
        Some(token) if user.is_empty() && password.is_empty() => Credentials::AccessToken(token),
        Some(_) => refuse!(BAD_STREAM, "A token came together with a SQL login."),
        None => Credentials::Password { user, password },
    };
    let packet_size = match at(message, 8)?.number(4)? {
        0 => 4096,
        // SQL Server allows encrypted connections no more than 16,383 bytes.
        size if matches!(encryption, Encryption::Full | Encryption::Strict) => {
            size.clamp(512, 16_383)
        }
        size => size.clamp(512, 32_767),
    };
    let (database, application) = (from_utf16(database?)?, from_utf16(application?)?);
    let server = from_utf16(server?)?;
    Ok(Login { credentials, server, database, application, packet_size, encryption })
}

fn access_token(message: &[u8]) -> Result<Option<String>> {
    let has_features = at(message, 27)?.byte()? & 0x10 != 0;
    if !has_features {
        return Ok(None);
    }
    let pointer = at(message, 56)?.number(2)?;
    let mut features = at(message, at(message, pointer)?.number(4)?)?;
    loop {
        let feature = features.byte()?;
        if feature == TERMINATOR {
            return Ok(None);
        }
        let length = features.number(4)?;
        let mut data = Reader(features.take(length)?);
        if feature == FEDERATED_LOGIN_FEATURE {
            require!(data.byte()? >> 1 == 1, UNSUPPORTED, "Only a ready token is supported.");
            let length = data.number(4)?;
            return from_utf16(data.take(length)?).map(Some);
        }
    }
}
