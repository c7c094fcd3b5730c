use serde::Serialize;
use std::fmt;

/// What became of a load's rows. `read` is the sum of the six counts that follow it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Rows in the files, as far as the load has come.
    pub read: u64,
    /// Rows that this run has committed.
    pub loaded: u64,
    /// Bad rows, which are in the rejects file. It has those of a half-loaded file's earlier runs too.
    pub rejected: u64,
    /// Rows that an earlier run had committed.
    pub already_loaded: u64,
    /// Rows that were rejected when an earlier run finished their file.
    pub already_rejected: u64,
    /// Rows that a filter has left out, or for which the [`Step`](super::Step) gave nothing.
    pub left_out: u64,
    /// Rows that the table's own rule, trigger or `ON CONFLICT IGNORE` has dropped, in any run.
    pub dropped: u64,
    /// How many files there are.
    pub files: usize,
    /// How many tables this run has written to.
    pub tables: usize,
    /// What the user was told along the way.
    pub notes: Vec<crate::Problem>,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { read, loaded, rejected, already_loaded, files, tables, .. } = self;
        write!(
            f,
            "{read} rows read = {loaded} loaded + {rejected} rejected + {already_loaded} already loaded"
        )?;
        let rare = [
            (self.already_rejected, "already rejected"),
            (self.left_out, "left out"),
            (self.dropped, "dropped by the table"),
        ];
        rare.iter()
            .filter(|(rows, _)| *rows > 0)
            .try_for_each(|(rows, what)| write!(f, " + {rows} {what}"))?;
        let plural = |count: &usize| if *count == 1 { "" } else { "s" };
        write!(f, ", from {files} file{} into {tables} table{}", plural(files), plural(tables))
    }
}
