//! Count, nulls, min, max, sum and mean over files of any size.
//!
//! ```text
//! chunks → reduce, in parallel → check → merge
//! ```
//!
//! All arithmetic is exact, so no result depends on chunks, threads or order.

mod groups;
mod merge;
mod output;
mod plan;
mod reduce;
mod stats;

pub use crate::columns::Filter;
pub use output::{Aggregate, Group, Key};
pub use stats::Summary;

use self::{merge::Totals, plan::Plan};
use crate::{
    Graph,
    read::{Files, Origin},
};
use anyhow::Result;
use std::sync::Arc;

/// What to compute.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[non_exhaustive]
pub struct Query {
    /// Use only the rows for which this holds, such as 'year>=2005'. It can be repeated
    #[cfg_attr(feature = "cli", arg(long = "where", value_name = "CONDITION"))]
    pub filters: Vec<Filter>,

    /// The columns to summarize [default: every numeric one]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME,...", value_delimiter = ','))]
    pub columns: Vec<String>,

    /// Summarize each combination of these columns' values by itself
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME,...", value_delimiter = ','))]
    pub group_by: Vec<String>,
}

/// Runs a query over files.
///
/// They are read once, unless a later value shows that earlier ones such as `1.234` or `03/04/2023`
/// were read the wrong way. Then they are read again.
///
/// # Errors
///
/// If a file cannot be read, a named column is missing or holds text, or a value that the query
/// needs has two readings.
pub async fn aggregate(files: Files, query: Query) -> Result<Aggregate> {
    let files = tokio::task::spawn_blocking(move || files.with_small_streams_in_memory()).await??;
    let can_reread = !files.list()?.iter().any(Origin::is_stream);
    let mut plan = Plan::new(query, files.options.clone());
    loop {
        let totals = read_once(files.clone(), Arc::new(plan.clone())).await?;
        if !plan.learn_from(&totals, can_reread)? {
            return totals.finish(&plan);
        }
    }
}

async fn read_once(files: Files, plan: Arc<Plan>) -> Result<Totals> {
    let (graph, shared) = (Graph::new("aggregate"), plan.clone());
    let mut parts =
        graph.add("read", files.scan(move |table| reduce::reduce(table, &shared))).receiver();
    graph.start()?;
    let mut totals = Totals::default();
    while let Some(part) = parts.recv().await.map_err(crate::read::without_block_name)? {
        totals.merge(part, &plan)?;
    }
    Ok(totals)
}
