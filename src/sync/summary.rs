//! What a sync tells of itself.

use crate::{Graph, Remedy, Report};
use serde::Serialize;
use std::fmt;

/// A sync that has ended, well or not.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// What it counts as saved is committed, even after an error.
    pub summary: Summary,
    /// Why the run is unfinished. Running it again carries on from there. Accounts that have failed
    /// are no such reason: see [`Summary::failed`].
    pub error: Option<anyhow::Error>,
}

/// What became of the accounts.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Different accounts in the list.
    pub listed: u64,
    /// Accounts whose rows this process has committed.
    pub saved: u64,
    /// Their rows, less any that the table has dropped.
    pub rows: u64,
    /// Accounts that have failed in this run, in any process. Their earlier rows are untouched.
    pub failed: u64,
    /// Accounts that were not this process's to fetch: saved before an interruption or by another
    /// copy, or passed over by `only_failed`.
    pub skipped: u64,
    /// Accounts that were removed for not being listed.
    pub pruned: u64,
    /// The options that would help with the accounts that this process has given up.
    #[serde(skip)]
    pub remedies: Vec<Remedy>,
    /// Accounts that this process has saved or given up.
    #[serde(skip)]
    pub(super) tried: u64,
    /// The report of its graph, if it came as far as that.
    #[serde(skip)]
    pub report: Option<Report>,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { listed, saved, rows, failed, skipped, pruned, .. } = self;
        write!(f, "{listed} accounts = {saved} saved + {failed} failed + {skipped} skipped")?;
        match listed.saturating_sub(saved + failed + skipped) {
            0 => write!(f, "; {rows} rows")?,
            rest => write!(f, " + {rest} not fetched; {rows} rows")?,
        }
        if *pruned > 0 { write!(f, "; {pruned} accounts pruned") } else { Ok(()) }
    }
}

/// What a sync tells while it runs. `()` logs it.
pub trait Observer: Send + Sync + 'static {
    /// Something that the user should know.
    fn note(&self, text: &str) {
        tracing::info!("{text}");
    }

    /// Called at the end, for each account that has failed.
    fn failed(&self, account: &str, reason: &str) {
        tracing::warn!(?account, "failed: {reason}");
    }

    /// Runs while the graph does, and may watch it. `progress` gives how many accounts this process
    /// has committed, and how many were due when the graph started.
    fn watch<T: Send>(
        &self,
        graph: &Graph,
        progress: impl Fn() -> (u64, u64) + Send + Sync,
        work: impl Future<Output = T> + Send,
    ) -> impl Future<Output = T> + Send {
        let _ = (graph, progress);
        work
    }
}

impl Observer for () {}
