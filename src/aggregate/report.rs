//! A result whose groups are made as they are needed.
//!
//! ```text
//! merge → summarize and print, in parallel → write
//! ```

use super::{
    Aggregate, Group,
    order::Order,
    output::{Form, Printer},
    records::Record,
    sort::{Merge, Run},
    stats::Stats,
};
use crate::{Graph, Problem, Source, Transform, read::without_block_name};
use anyhow::Result;
use std::{fmt, io::Write, mem::take, sync::Arc};

/// About 200 kB of output.
const SUMMARIES_IN_A_BATCH: usize = 2048;

/// The result of a query, which stays within the query's memory however many groups it has.
pub struct Report {
    /// All but the groups.
    pub(super) outline: Aggregate,
    pub(super) runs: Arc<[Run]>,
    pub(super) summarizer: Summarizer,
    pub(super) threads: usize,
}

/// Turns sorted records into groups.
#[derive(Clone)]
pub(super) struct Summarizer {
    pub order: Order,
    /// For each column of the records, its place in the result if it has one.
    pub places: Vec<Option<usize>>,
    /// How many columns the result has.
    pub width: usize,
}

impl Summarizer {
    fn for_each_group(&self, batch: &[u8], mut visit: impl FnMut(&Group)) {
        let mut stats = vec![Stats::default(); self.width];
        let mut group = Group { key: Vec::new(), rows: 0, columns: Vec::new() };
        let (mut records, mut buffer) = (Record::all(batch).peekable(), Vec::new());
        while let Some(record) = records.next() {
            group.rows += record.read_figures(|column, more| {
                if let Some(place) = self.places[column] {
                    stats[place].merge(more);
                }
            });
            if records.peek().is_none_or(|next| next.key != record.key) {
                self.order.decode(record.key, &mut buffer, &mut group.key);
                group.columns.clear();
                group.columns.extend(stats.iter_mut().map(|it| take(it).summarize(group.rows)));
                visit(&group);
                group.rows = 0;
            }
        }
    }
}

impl Report {
    /// The columns that were not numeric, each with the reason.
    pub fn left_out(&self) -> &[(String, String)] {
        &self.outline.left_out
    }

    /// What a user should know about how the files were read.
    pub fn notes(&self) -> &[Problem] {
        &self.outline.notes
    }

    /// Writes the groups, in large pieces and from the calling task.
    ///
    /// # Errors
    ///
    /// Those of `out`, which downcast to `io::Error`, or if spilled groups cannot be read.
    pub async fn write(&self, form: Form, mut out: impl Write) -> Result<()> {
        let mut printer = Printer::new(form, &self.outline);
        if form == Form::Table {
            let (empty, measurer) = (printer.widths.clone(), printer.clone());
            let mut widths = empty.clone();
            let measure = move |widths: &mut _, group: &Group| measurer.measure(group, widths);
            self.fold_batches(move || empty.clone(), measure, |more| Ok(widths.widen(&more)))
                .await?;
            printer.widths = widths;
        }
        out.write_all(&printer.opening())?;
        let (closing, mut skipped) = (printer.closing(), printer.separator().len());
        let print = move |text: &mut _, group: &Group| printer.print(group, text);
        self.fold_batches(Vec::new, print, |text| Ok(out.write_all(&text[take(&mut skipped)..])?))
            .await?;
        out.write_all(closing)?;
        Ok(out.flush()?)
    }

    /// Brings every group into memory.
    pub(super) async fn collect(self) -> Result<Aggregate> {
        let mut groups = Vec::new();
        let keep = |kept: &mut Vec<Group>, group: &Group| kept.push(group.clone());
        self.fold_batches(Vec::new, keep, |more| Ok(groups.extend(more))).await?;
        Ok(Aggregate { groups, ..self.outline })
    }

    /// Folds each batch of groups by itself, in parallel, and gives `receive` the results in order.
    async fn fold_batches<T: Send + 'static>(
        &self,
        start: impl Fn() -> T + Send + Sync + 'static,
        add: impl Fn(&mut T, &Group) + Send + Sync + 'static,
        mut receive: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let groups = SUMMARIES_IN_A_BATCH.div_ceil(self.outline.columns.len().max(1));
        let merge = Source::try_new(Merge::new(self.runs.clone(), groups)).capacity(4).blocking();
        let summarizer = self.summarizer.clone();
        let summarize = Transform::new(move |batch: Vec<u8>| {
            let mut folded = start();
            summarizer.for_each_group(&batch, |group| add(&mut folded, group));
            Ok(folded)
        });
        let summarize = summarize.blocking().parallelism(self.threads).capacity(3 * self.threads);
        let graph = Graph::new("report");
        let mut results =
            graph.add("merge", merge).then("summarize", summarize).output().receiver();
        graph.start()?;
        while let Some(folded) = results.recv().await.map_err(without_block_name)? {
            receive(folded)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Aggregate { group_by, columns, .. } = &self.outline;
        let mut fields = f.debug_struct("Report");
        fields.field("group_by", group_by).field("columns", columns).finish_non_exhaustive()
    }
}
