//! The runs of a sync, and how each account has fared.

use super::{ACCOUNT, DAMAGED, RUN, Record, entry_of};
use crate::db::{Among, Entry};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

/// Which accounts a run is for. A table has a record of its latest run of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    All,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub scope: Scope,
    /// Greater than that of any earlier run.
    pub number: u64,
    /// A hash of the service's identity.
    pub service: String,
    /// Whether every account has been tried.
    pub is_finished: bool,
    /// Random, so that it tells this run from any of another table or database.
    pub id: String,
}

/// How an account fared when it was last tried.
pub(crate) struct Tried<'a> {
    pub id: &'a str,
    pub run: u64,
    /// Empty if it was saved.
    pub problem: &'a str,
}

impl Record<'_> {
    pub fn runs(&mut self) -> Result<Vec<Run>> {
        self.all(RUN)
    }

    pub fn put_run(&mut self, run: &Run) -> Result<()> {
        self.0.put(RUN, &[entry_of(if run.scope == Scope::All { "all" } else { "failed" }, run)?])
    }

    pub fn for_each_account(
        &mut self,
        among: Among,
        mut visit: impl FnMut(Tried<'_>) -> Result<()>,
    ) -> Result<()> {
        self.0.for_each(ACCOUNT, among, |Entry { name, run, problem, .. }| {
            visit(Tried { id: &name, run: run.parse().context(DAMAGED)?, problem: &problem })
        })
    }

    /// Each is with its number of rows. Call it first in a transaction: it makes two processes that
    /// have one account take turns, where otherwise neither would delete the other's new rows.
    pub fn put_accounts(&mut self, accounts: &[(Tried<'_>, u64)]) -> Result<()> {
        let entry = |(tried, rows): &(Tried<'_>, u64)| Entry {
            name: tried.id.to_owned(),
            run: tried.run.to_string(),
            rows: rows.to_string(),
            problem: tried.problem.to_owned(),
            detail: String::new(),
        };
        self.0.put(ACCOUNT, &Vec::from_iter(accounts.iter().map(entry)))
    }

    pub fn forget_accounts(&mut self, ids: &[&str]) -> Result<()> {
        self.0.remove(ACCOUNT, ids)
    }

    /// For a table that is missing or empty.
    pub fn forget_accounts_with_rows(&mut self) -> Result<()> {
        self.0.clear(ACCOUNT, Among::WithRows)
    }
}
