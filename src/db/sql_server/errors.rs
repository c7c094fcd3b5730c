//! What the server's errors mean to a load.

use crate::db::{NameTaken, RowRefused, Transient};
use anyhow::anyhow;
use std::io::ErrorKind;
use tiberius::error::Error;

const TRANSIENT_ERRORS: [&[u32]; 4] = [
    // Lost connections, and sessions that a restart or a failover has ended.
    &[233, 596, 997, 3947, 3948, 3980, 6005, 10060],
    // Databases that are on their way up.
    &[615, 921, 922, 941, 952, 983, 988, 4060, 4221],
    // Lost races, for locks, row versions and memory-optimized rows.
    &[1204, 1205, 1222, 1807, 3953, 3960, 3966, 4891, 41301, 41302, 41305, 41325, 41839],
    // Azure's throttling and moves.
    &[10928, 10929, 10936, 40143, 40197, 40501, 40540, 40613, 42108, 42109, 49918, 49919, 49920],
];
/// Broken constraints, values that do not convert, and values that do not fit.
const REFUSALS: [u32; 17] =
    [220, 241, 242, 245, 511, 515, 547, 1946, 2601, 2627, 2628, 4815, 6522, 8114, 8115, 8152, 8169];
/// XML that is not well formed, and XML that breaks its schema.
const XML_REFUSALS: [std::ops::Range<u32>; 2] = [9400..9500, 6900..7000];
/// An index, a column and a table.
const TAKEN_NAMES: [u32; 3] = [1913, 2705, 2714];
/// The login is not let in.
const DENIALS: [u32; 5] = [916, 4060, 18456, 40532, 40615];

pub(super) const NEEDS_UNICODE: &str = "text in this code page cannot be read: CAST it to nvarchar";

#[derive(Debug, thiserror::Error)]
#[error("{message} (error {number})")]
struct ServerError {
    number: u32,
    message: String,
}

pub(super) fn number_of(error: &anyhow::Error) -> Option<u32> {
    error.downcast_ref().map(|ServerError { number, .. }| *number)
}

pub(super) fn is_denial(error: &anyhow::Error) -> bool {
    number_of(error).is_some_and(|number| DENIALS.contains(&number))
}

pub(super) fn classify(error: Error) -> anyhow::Error {
    let token = match error {
        Error::Server(token) => token,
        Error::Io { message, .. } => return anyhow!(message).context(Transient),
        error @ Error::Encoding(_) => return anyhow!(error).context(NEEDS_UNICODE),
        error => return error.into(),
    };
    let number = token.code();
    let error = anyhow!(ServerError { number, message: token.message().to_owned() });
    let is_about_xml = XML_REFUSALS.iter().any(|range| range.contains(&number));
    match () {
        () if TRANSIENT_ERRORS.iter().any(|group| group.contains(&number)) => {
            error.context(Transient)
        }
        () if REFUSALS.contains(&number) || is_about_xml => error.context(RowRefused),
        () if TAKEN_NAMES.contains(&number) => error.context(NameTaken),
        () => error,
    }
}

/// A session that is killed may say so only by a bit that tiberius does not read. It counts as a
/// lost connection.
pub(super) fn cut_short() -> Error {
    let message = "the server ended a request early, and gave no reason".to_owned();
    Error::Io { kind: ErrorKind::UnexpectedEof, message }
}
