use crate::engine::SessionId;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub enum Error {
    /// What the client is told, under SQL Server's own number where it has one.
    Refused(u32, String),
    /// Another session's transaction is in the way. The statement has changed nothing, so it can be
    /// run again.
    Blocked(SessionId),
    /// The connection has ended, or is to end, with no answer.
    Cut,
    /// The session is to end, with an answer that names no error.
    Killed,
    /// The client is to be kept waiting until it leaves.
    Stalled,
}

/// The number for what SQL Server may well do, but this server does not.
pub const UNSUPPORTED: u32 = 40517;
/// The number for a request that breaks the protocol.
pub const BAD_STREAM: u32 = 4002;

impl From<std::io::Error> for Error {
    fn from(_: std::io::Error) -> Self {
        Self::Cut
    }
}

macro_rules! refusal {
    ($number:expr, $($message:tt)+) => {
        $crate::error::Error::Refused($number, format!($($message)+))
    };
}

macro_rules! refuse {
    ($($refusal:tt)+) => {
        return Err(refusal!($($refusal)+))
    };
}

macro_rules! require {
    ($condition:expr, $($refusal:tt)+) => {
        match $condition {
            true => {}
            false => refuse!($($refusal)+),
        }
    };
}
