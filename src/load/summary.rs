use crate::read::ReadError;
use serde::Serialize;
use std::fmt;

/// What became of a load's rows. When it has succeeded, read = loaded + rejected + already loaded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Rows in the files, as far as they were read.
    pub read: u64,
    /// Rows that this run has committed.
    pub loaded: u64,
    /// Bad rows, which are in the rejects file.
    pub rejected: u64,
    /// Rows that an earlier run had committed.
    pub already_loaded: u64,
    /// How many files there are.
    pub files: usize,
    /// How many tables this run has written to.
    pub tables: usize,
    /// What the user was told along the way.
    pub notes: Vec<String>,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { read, loaded, rejected, already_loaded, files, tables, .. } = self;
        write!(
            f,
            "{read} rows read = {loaded} loaded + {rejected} rejected + {already_loaded} already loaded"
        )?;
        match read.saturating_sub(loaded + rejected + already_loaded) {
            0 => {}
            rest => write!(f, " + {rest} not committed")?,
        }
        let plural = |count: &usize| if *count == 1 { "" } else { "s" };
        write!(f, ", from {files} file{} into {tables} table{}", plural(files), plural(tables))
    }
}

/// The row at which a load stopped. Every row before it has been committed, unless it was the
/// database that refused it, or the mode is replace.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadRow(pub ReadError);

/// An error as the user should see it, who never gave the blocks their names.
#[doc(hidden)]
pub fn plain_error(error: anyhow::Error) -> anyhow::Error {
    let cause = super::cause_of(&error);
    let bad_row = cause.downcast_ref::<BadRow>().map(|bad| &bad.0).or(cause.downcast_ref());
    match (bad_row, error.downcast_ref::<crate::Error>()) {
        (Some(bad_row), _) => BadRow(bad_row.clone()).into(),
        (None, Some(crate::Error::Failed { .. })) => anyhow::anyhow!("{cause:#}"),
        _ => error,
    }
}
