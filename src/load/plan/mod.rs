//! Everything that is settled before a load writes, and the blocks that then do the work.

mod alter;
mod describe;
mod finish;
mod prepare;

use super::{
    Converted, LoadOptions, RowBatch, Summary, batch, commit, convert::convert, history::Entries,
    job::Job, send,
};
use crate::{
    Block, Composite, Handle, Nothing, Output, Stage, Worker,
    db::{Target, blocking},
    mapping::Header,
    read::{Files, Part},
    record::LoadedFile,
};
use anyhow::Result;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// A load that is ready to run: the table's columns are known, and so is what earlier runs have
/// committed. It keeps other loads of the same table waiting until it is dropped.
///
/// ```no_run
/// # use millpond::{Graph, load::{LoadOptions, Plan}, read::Files};
/// # async fn example() -> anyhow::Result<()> {
/// let plan = Plan::new(Files::new(["rates.csv"]), "rates.db".parse()?, LoadOptions::default()).await?;
/// let graph = Graph::new("load");
/// graph.add("read", plan.convert()).then("batch", plan.batch()).then("write", plan.write());
/// graph.start()?;
/// let outcome = graph.completion().await;
/// plan.finish(outcome.is_ok()).await?;
/// # Ok(())
/// # }
/// ```
pub struct Plan {
    pub(super) job: Arc<Job>,
    headers: Vec<Header>,
    /// The entries of skipped files that have moved, in the order of their partitions.
    refreshed: Arc<Entries>,
    copies: Arc<[LoadedFile]>,
    _lock: Option<Box<dyn Send + Sync>>,
}

impl Plan {
    /// Looks at the files and the tables. It writes nothing, unless it needs `ddl` run to learn the
    /// table's columns.
    ///
    /// # Errors
    ///
    /// If the options, files and tables do not fit each other, or cannot be read.
    pub async fn new(files: Files, target: Target, options: LoadOptions) -> Result<Self> {
        let log = Box::new(|note: &crate::Problem| tracing::info!("{note}"));
        Self::with_notes(files, target, options, CancellationToken::new(), log).await
    }

    /// Reads the files now, to settle which way values such as `1.234` and `03/04/2023` are read.
    /// Otherwise that is done when the first such value is met.
    ///
    /// # Errors
    ///
    /// If the files cannot be read.
    pub async fn settle_spellings(&mut self) -> Result<()> {
        let job = self.job.clone();
        blocking(move || job.rules.settle_spellings()).await
    }

    /// The block that reads the files, and casts and encodes their rows, in parallel.
    pub fn convert(&self) -> impl Block<Handle = Output<Part<Converted>>> + use<> {
        let job = self.job.clone();
        self.job.files.clone().scan_with_ragged_rows(move |table| {
            convert(table, &job.rules, job.options.rejects.is_some())
        })
    }

    /// The block that gathers the rows that are still due into batches.
    pub fn batch(
        &self,
    ) -> Stage<impl Worker<Input = Part<Converted>, Output = Arc<RowBatch>> + use<>> {
        batch::block(&self.job)
    }

    /// The blocks that send batches in parallel, and commit them in order, each with its record.
    pub fn write(&self) -> impl Block<Handle = Handle<Arc<RowBatch>, Nothing>> + use<> {
        let (send, commit) = (send::block(&self.job), commit::block(&self.job));
        Composite::new(|inside| {
            let send = inside.add("send", send);
            (send.input().clone(), send.then("commit", commit).output().clone())
        })
    }

    /// What has become of the rows so far.
    pub fn summary(&self) -> Summary {
        let summary = self.job.report.summary().clone();
        let Summary { loaded, rejected, already_loaded, already_rejected, left_out, .. } = summary;
        Summary {
            read: loaded
                + rejected
                + already_loaded
                + already_rejected
                + left_out
                + summary.dropped,
            ..summary
        }
    }
}
