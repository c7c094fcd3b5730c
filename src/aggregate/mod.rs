//! Count, nulls, min, max, sum and mean over files of any size.
//!
//! ```text
//!                                      ┌→ partition → sort ─┐
//! chunks → reduce, in parallel → check ┼→ partition → sort ─┼→ report
//!                                      └→ partition → sort ─┘
//! ```
//!
//! All arithmetic is exact, so no result depends on chunks, threads, order or what was spilled.

mod grouping;
mod keys;
mod order;
mod output;
mod partition;
mod plan;
mod records;
mod reduce;
mod report;
mod result;
mod sort;
mod spill;
mod stats;
mod totals;

pub use crate::columns::Filter;
pub use output::Form;
pub use report::Report;
pub use result::{Aggregate, Group, Key};
pub use stats::Summary;

use self::{
    order::{Kind, Order},
    partition::Partition,
    plan::Plan,
    sort::Run,
    totals::Totals,
};
use crate::{
    Graph, Source, Stage, Transform,
    read::{Files, Origin, without_block_name},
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

    /// Summarize each combination of these columns' values by itself. A date takes :year, :month or :day
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME,...", value_delimiter = ','))]
    pub group_by: Vec<String>,

    /// The memory to stay within, such as 512MB. Further groups go to a temporary file [default: 256MB]
    #[cfg_attr(feature = "cli", arg(long, value_name = "SIZE", value_parser = crate::value::parse_size))]
    pub memory: Option<usize>,
}

/// Runs a query over files, and brings all of its groups into memory.
///
/// # Errors
///
/// Those of [`report`].
pub async fn aggregate(files: Files, query: Query) -> Result<Aggregate> {
    report(files, query).await?.collect().await
}

/// Runs a query over files, within its memory.
///
/// They are read once, unless a later value shows that earlier ones such as `1.234` or `03/04/2023`
/// were read the wrong way. Then they are read again.
///
/// # Errors
///
/// If a file cannot be read, a named column is missing or holds text, a value that the query needs
/// has two readings, or groups cannot be spilled.
pub async fn report(files: Files, query: Query) -> Result<Report> {
    let files = tokio::task::spawn_blocking(move || files.with_small_streams_in_memory()).await??;
    let mut plan = Plan::new(query, &files)?;
    let files = files.with(plan.options.clone()).wanting(plan.wanted());
    let can_reread = !files.list()?.iter().any(Origin::is_stream);
    let (totals, partitions) = loop {
        let (totals, partitions) = read_once(files.clone(), Arc::new(plan.clone())).await?;
        if !plan.learn_from(&totals, can_reread)? {
            break (totals, partitions);
        }
    };
    let kind_of = |key| match totals.text_keys.contains(&key) {
        true => Kind::Text,
        false => partitions.iter().map(|it| it.kinds[key]).fold(Kind::default(), Kind::and),
    };
    let kinds: Vec<_> = (0..plan.query.group_by.len()).map(kind_of).collect();
    let (outline, summarizer) = totals.finish(&plan, &kinds)?;
    let runs = sort(partitions, summarizer.order.clone()).await?.into();
    Ok(Report { outline, runs, summarizer, threads: plan.partitions })
}

async fn read_once(files: Files, plan: Arc<Plan>) -> Result<(Totals, Vec<Partition>)> {
    let (graph, shared) = (Graph::new("aggregate"), plan.clone());
    let mut parts =
        graph.add("read", files.scan(move |table| reduce::reduce(table, &shared))).receiver();
    let add_partition = |number| {
        let plan = plan.clone();
        let stage = Stage::new(move || Ok(Partition::new(&plan))).blocking().capacity(3);
        let block = graph.add(format!("partition {number}"), stage);
        (block.input().clone(), block.output().receiver())
    };
    let (inputs, outputs): (Vec<_>, Vec<_>) = (0..plan.partitions).map(add_partition).unzip();
    graph.start()?;

    let mut totals = Totals::default();
    while let Some(part) = parts.recv().await.map_err(without_block_name)? {
        for (input, piece) in inputs.iter().zip(totals.merge(part, &plan)?) {
            // Only a failed graph refuses it, and the next `recv` says why.
            _ = input.send(piece).await;
        }
    }
    inputs.iter().for_each(|input| input.complete());
    let mut partitions = Vec::new();
    for mut output in outputs {
        partitions.extend(output.recv().await.map_err(without_block_name)?);
    }
    Ok((totals, partitions))
}

async fn sort(partitions: Vec<Partition>, order: Order) -> Result<Vec<Run>> {
    let (graph, threads) = (Graph::new("sort"), partitions.len().max(1));
    let sort = Transform::new(move |partition: Partition| partition.into_runs(&order));
    let sorted = graph
        .add("partitions", Source::new(partitions))
        .then("sort", sort.blocking().parallelism(threads));
    let (mut sorted, mut runs) = (sorted.output().receiver(), Vec::new());
    graph.start()?;
    while let Some(more) = sorted.recv().await.map_err(without_block_name)? {
        runs.extend(more);
    }
    Ok(runs)
}
