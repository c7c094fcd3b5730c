//! Files into databases: mapped, partitioned, in parallel and exactly once.
//!
//! ```text
//! read, cast and encode  →  batch  →  send  →  commit
//!      in parallel          in order   in parallel   in order
//! ```
//!
//! [`load`] does it all, and a [`Step`] puts code of your own into it. To have the stages in a graph
//! of your own, make a [`Plan`]. To send serde structs to a table, use [`insert`]. `docs/load.md`
//! has the rules.

mod batch;
mod commit;
mod convert;
mod error;
mod history;
mod insert;
mod job;
mod options;
mod plan;
mod rejects;
mod report;
mod send;
mod sift;
mod summary;
mod tables;

pub use crate::{
    columns::Filter,
    mapping::{PartitionBy, Rename, Step},
    record::ClaimLost,
    value::Grain,
};
pub use batch::RowBatch;
pub use convert::Converted;
pub use error::{BadRow, Doubt, UnclearFile};
pub use insert::insert;
pub use options::{LoadOptions, Mode};
pub use plan::Plan;
pub use summary::Summary;

use crate::{Graph, Problem, db::Target, read::Files};
use anyhow::Result;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// A load that has ended, well or not.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// What became of the rows. What it counts as loaded is committed, even after an error.
    pub summary: Summary,
    /// Why the load stopped. Running it again carries on from there. It is a [`BadRow`], an
    /// [`UnclearFile`], a [`Problem`] with the options, [`ClaimLost`], [`NotAllowed`](crate::db::NotAllowed),
    /// [`WouldCascade`](crate::db::WouldCascade), [`Error::Cancelled`](crate::Error::Cancelled), or else
    /// the database's or the system's own.
    pub error: Option<anyhow::Error>,
}

/// What a load tells of itself while it runs.
pub trait Observer: Send + Sync + 'static {
    /// Something that the user should know.
    fn note(&self, note: &Problem) {
        tracing::info!("{note}");
    }

    /// Runs while a pass over the files does, and may watch its graph.
    fn watch<T: Send>(
        &self,
        graph: &Graph,
        pass: impl Future<Output = T> + Send,
    ) -> impl Future<Output = T> + Send {
        let _ = graph;
        pass
    }
}

impl Observer for () {}

/// Loads files into a table. It needs a tokio runtime with its I/O and timers on.
pub async fn load(
    files: Files,
    target: Target,
    options: LoadOptions,
    cancel: CancellationToken,
    observer: impl Observer,
) -> Outcome {
    let observer = Arc::new(observer);
    let listener = observer.clone();
    let notes = Box::new(move |note: &Problem| listener.note(note));
    let plan = match Plan::with_notes(files, target, options, cancel.clone(), notes).await {
        Ok(plan) => plan,
        Err(error) => return Outcome { summary: Summary::default(), error: Some(error) },
    };
    let result = run(&plan, cancel, &*observer).await;
    let finished = plan.finish(result.is_ok()).await;
    // Of two errors, the commit's is about the earlier row.
    let error = plan.job.take_commit_error().or(result.err().map(error::plain)).or(finished.err());
    Outcome { summary: plan.summary(), error }
}

async fn run(plan: &Plan, cancel: CancellationToken, observer: &impl Observer) -> Result<()> {
    let graph = Graph::new("load");
    graph
        .add("read", plan.convert())
        .then("batch", plan.batch())
        .then("send", send::block(&plan.job))
        .then("commit", commit::block(&plan.job));
    graph.cancel_on(cancel);
    graph.start()?;
    Ok(observer.watch(&graph, graph.completion()).await.map(drop)?)
}
