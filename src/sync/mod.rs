//! Caches the charges of many accounts, from a slow service into SQLite.
//!
//! ```text
//! ids → fetch → batch → save
//! ```

mod billing;
mod cache;

pub use billing::SimulatedBilling;

use self::cache::Cache;
use crate::{Batch, Buffer, Graph, Input, Stage, Transform};
use std::{path::PathBuf, sync::Arc, time::Duration};

/// How far automatic parallelism may go.
const MOST_CALLS_AT_ONCE: usize = 512;

/// An account, and all of its charges.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    /// The account's number.
    pub id: u32,
    /// They replace whatever is cached for the account.
    pub charges: Vec<Charge>,
}

/// One line of a bill.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charge {
    /// The day, as `YYYY-MM-DD`.
    pub date: String,
    /// What it was for.
    pub description: String,
    /// The amount.
    pub cents: i64,
}

/// Where the charges come from.
pub trait Service: Send + Sync + 'static {
    /// One account's charges.
    fn fetch(&self, id: u32) -> impl Future<Output = anyhow::Result<Account>> + Send;
}

/// Where a sync writes, and how hard it presses the service.
#[derive(Clone, Debug)]
pub struct Options {
    /// The SQLite file, which is created if it is missing.
    pub database: PathBuf,
    /// How many calls run at once, or `None` to find the best number.
    pub parallelism: Option<usize>,
}

/// Adds the sync's blocks to `graph`, and gives the input for the account ids.
pub fn add_to(graph: &Graph, service: Arc<impl Service>, options: Options) -> Input<u32> {
    let fetch = Transform::new_async(move |id| {
        let service = service.clone();
        async move { service.fetch(id).await }
    });
    let fetch = match options.parallelism {
        Some(calls) => fetch.parallelism(calls),
        None => fetch.auto_parallelism(MOST_CALLS_AT_ONCE),
    };

    let ids = graph.add("ids", Buffer::new().capacity(256));
    ids.then("fetch", fetch)
        .then("batch", Batch::new(500).max_wait(Duration::from_millis(200)))
        .then("save", Stage::new(move || Cache::open(&options.database)).blocking());
    ids.input().clone()
}
