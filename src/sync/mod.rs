//! Caches the records of many accounts, from a slow service into a database.
//!
//! ```text
//! accounts → fetch → batch → save
//! ```
//!
//! [`sync`] does it all, from an [`Http`] API or any other [`Service`]. `docs/sync.md` has the rules.

mod account;
mod accounts;
mod billing;
mod fetch;
mod graph;
mod http;
mod job;
mod options;
mod roster;
mod service;
mod store;
mod summary;

pub use accounts::Accounts;
pub use billing::SimulatedBilling;
pub use http::{Http, HttpOptions};
pub use options::SyncOptions;
pub use service::{Fault, Page, Service};
pub use summary::{Observer, Outcome, Summary};

use self::job::Job;
use crate::locked;
use crate::{Error, db::Target};
use anyhow::Result;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

type Notes = Arc<dyn Fn(&str) + Send + Sync>;

/// Brings a table up to date with a service, or carries on with a run that was cut short.
///
/// After `stop` it saves what has been fetched, and ends with [`Error::Cancelled`]. It needs a tokio
/// runtime with its I/O and timers on.
pub async fn sync(
    service: impl Service,
    accounts: Accounts,
    target: Target,
    options: SyncOptions,
    stop: CancellationToken,
    observer: impl Observer,
) -> Outcome {
    match until_stopped(
        &stop,
        Job::new(service, accounts, target, options, &stop, Arc::new(observer)),
    )
    .await
    {
        Ok(job) => job.run_to_the_end().await,
        Err(error) => Outcome { summary: Summary::default(), error: Some(error) },
    }
}

async fn until_stopped<T>(
    stop: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    stop.run_until_cancelled(work).await.unwrap_or(Err(Error::Cancelled.into()))
}
