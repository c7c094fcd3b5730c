//! Why a load stops.

use crate::{
    Remedy,
    read::{ReadError, copy_of},
};

/// The row at which a load stopped. No row after it has been committed, and unless the mode replaces
/// rows, every row before it has.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadRow(pub ReadError);

/// A file of which the record cannot say whether it is new. Nothing has been loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file} {doubt}")]
#[non_exhaustive]
pub struct UnclearFile {
    /// Its path as it was given.
    pub file: String,
    /// What is unclear.
    pub doubt: Doubt,
}

/// What is unclear about a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Doubt {
    /// It may be a copy of the file at this path.
    #[error("has exactly the rows of {0}: if it is a copy, leave it out")]
    SameRows(String),
    /// It may be a mended copy of the half-loaded file at this path, which the load has too.
    #[error(
        "begins with the rows of {0}, which is half loaded: if one is a copy of the other, leave one out"
    )]
    SameStart(String),
    /// The table may have its rows already, by way of other partitions or filters.
    #[error(
        "was loaded into other partitions, through other filters, or with its dates in the other order: load it as it was loaded then, or empty those tables"
    )]
    OtherPartitions,
    /// It may be the sheet that was loaded as this, when just one of the two has its sheet named.
    #[error("may be the sheet that was loaded as {0}: if so, delete its old rows first")]
    UnsureSheet(String),
    /// It may be a correction of a loaded file.
    #[error("has changed since it was loaded, and shares rows with what the table has")]
    Overlap,
    /// It may be a correction of a half-loaded file.
    #[error(
        "is half loaded, and has changed inside the part that is in the table: undo the change, or empty the table"
    )]
    ChangedInside,
    /// This row, from 1, has grown since it was loaded.
    #[error(
        "was loaded while its row {0} was only half written: mend that row in the table or among the rejects, and move the rest into a new file"
    )]
    HalfWrittenRow(u64),
    /// Its rows cannot be told from those of the file at this path.
    #[error(
        "has the name of {0}, and the file-name column cannot tell their rows apart: rename it, or delete those rows yourself"
    )]
    SameName(String),
    /// The table may have some of its rows by way of the rejects file of this name.
    #[error(
        "had rows rejected, and the table has mended rows from {0}: delete those that this file brings again"
    )]
    MendedRejects(String),
}

impl UnclearFile {
    /// The options that would settle it.
    pub fn remedies(&self) -> &'static [Remedy] {
        match self.doubt {
            Doubt::SameRows(_) | Doubt::SameStart(_) => &[Remedy::AllowOverlap],
            Doubt::Overlap => &[Remedy::Again, Remedy::AllowOverlap],
            Doubt::ChangedInside | Doubt::HalfWrittenRow(_) | Doubt::OtherPartitions => {
                &[Remedy::Again]
            }
            Doubt::UnsureSheet(_) => &[Remedy::LoadAnyway],
            Doubt::MendedRejects(_) => &[Remedy::AllowMended],
            Doubt::SameName(_) => &[],
        }
    }
}

/// An error as the user should see it, who never gave the blocks their names.
pub(super) fn plain(error: anyhow::Error) -> anyhow::Error {
    let error = match error.downcast_ref().and_then(crate::Error::cause) {
        Some(cause) => copy_of(cause),
        None => error,
    };
    error.downcast().map_or_else(|other| other, |unreadable| BadRow(unreadable).into())
}
