//! Sorting converted rows, in the order of the files, into batches for their partitions.
//!
//! This is the one serial stage, so it also numbers and hashes the rows, sets bad ones aside, and
//! leaves out those that are committed already.

use super::{
    BadRow, Mode,
    convert::{Converted, Rejection},
    ledger::{Span, Witness},
    plan::{Rules, Shared},
    rejects::Rejects,
    resume::Prefix,
};
use crate::{
    Emitter, Ending, Worker,
    db::{Kind, Row, Rows, SpillFile, Value},
    read::{Part, ReadError},
};
use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use std::{mem, ops::Range, sync::Arc};

/// How many bad rows are named, of those that are kept.
const MOST_NAMED: u64 = 20;

/// The most values in a witness, and the longest.
const WITNESS_VALUES: usize = 8;
const WITNESS_BYTES: usize = 200;

/// Rows for one transaction, from [`Plan::batch`](super::Plan::batch).
#[derive(Default)]
pub struct RowBatch {
    pub(super) partition: String,
    /// Stretches of rows that fill the same columns.
    pub(super) segments: Vec<(Arc<[usize]>, Rows)>,
    /// Each with its file's number.
    pub(super) spans: Vec<(usize, Span)>,
    /// Its place among all batches.
    pub(super) number: u64,
    rows: usize,
}

impl RowBatch {
    /// The name of its partition, which is empty if there are none.
    pub fn partition(&self) -> &str {
        &self.partition
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.rows
    }

    fn memory(&self) -> usize {
        self.segments.last().map_or(0, |(_, rows)| rows.memory())
    }
}

pub(super) struct Batcher {
    shared: Arc<Shared>,
    rules: Arc<Rules>,
    open: IndexMap<String, RowBatch>,
    /// The memory of all open batches.
    memory: usize,
    memory_for_open: usize,
    memory_for_one: usize,
    spill: SpillFile,
    rejects: Option<Rejects>,
    /// The file in hand, and how far it has been read.
    current: Option<(usize, Prefix)>,
    emitted: u64,
    /// Rows that were put into batches since the shared count was last raised.
    batched: u64,
}

impl Batcher {
    pub fn new(shared: Arc<Shared>, rules: Arc<Rules>) -> Self {
        let rejects = rules.options.rejects.clone().map(Rejects::new);
        // Open batches get a sixth of the memory, and those that wait or are being written another.
        // The reader has a third, and the rest is for the database and the allocator.
        let memory_for_open = rules.options.memory() / 6;
        let memory_for_one = memory_for_open / (2 * rules.options.writers() + 2);
        Self {
            shared,
            rules,
            open: IndexMap::new(),
            memory: 0,
            memory_for_open,
            memory_for_one,
            spill: SpillFile::default(),
            rejects,
            current: None,
            emitted: 0,
            batched: 0,
        }
    }

    fn reject(&mut self, part: &Part<Converted>, line: u32, rejection: Rejection) -> Result<()> {
        let place = part.place(line.into());
        let error = match &rejection.cell {
            Some((column, value)) => ReadError::of_cell(place, column, value, rejection.problem),
            None => ReadError::of_line(place, rejection.problem),
        };
        let rejected = self.shared.progress().summary.rejected;
        let limit = self.rules.options.max_errors.unwrap_or(u64::MAX);
        let Some(rejects) = self.rejects.as_mut().filter(|_| rejected < limit) else {
            let remedy = match self.rejects {
                Some(_) => format!("; that is more bad rows than --max-errors {limit}"),
                None => "; --rejects FILE sets bad rows aside".to_owned(),
            };
            return Err(BadRow(ReadError { problem: error.problem + &remedy, ..error }).into());
        };
        let path = rejects.keep(&part.file, &rejection.text)?;
        self.shared.note(if rejected < MOST_NAMED {
            format!("rejected into {path:?}: {error}")
        } else {
            format!("more rows were rejected into {path:?}")
        });
        self.shared.progress().summary.rejected += 1;
        Ok(())
    }

    fn witness(&self, columns: &[usize], row: &[u8]) -> Witness {
        let values = Row::split_first(row).into_iter().flat_map(|(row, _)| row);
        let exact = |(value, &column): (Value<'_>, &usize)| {
            let column = &self.rules.columns[column];
            let text = match (value, column.kind) {
                (Value::Integer(number), Kind::Integer(..)) => number.to_string(),
                // A column of fixed width may pad it, or drop its padding.
                (Value::Text(text), Kind::Text(_))
                    if text.len() <= WITNESS_BYTES
                        && !text.ends_with(b" ")
                        && !text.starts_with(b"<") =>
                {
                    String::from_utf8_lossy(text).into_owned()
                }
                _ => return None,
            };
            Some((column.name.clone(), text))
        };
        values.zip(columns).filter_map(exact).take(WITNESS_VALUES).collect()
    }

    /// Adds a row to the batch at `index`, and gives whether that has now filled its share.
    #[inline]
    fn add(
        &mut self,
        index: usize,
        part: &Part<Converted>,
        row: &[u8],
        line: u32,
        (file, prefix): (usize, Prefix),
    ) -> Result<bool> {
        let columns = &part.value.columns;
        if self.open[index].spans.last().is_none_or(|(last, _)| *last != file) {
            let span = self.shared.new_span(file, prefix.rows - 1, self.witness(columns, row));
            self.open[index].spans.push((file, span));
        }
        let batch = &mut self.open[index];
        let before = batch.memory();
        if batch
            .segments
            .last()
            .is_none_or(|(last, _)| !Arc::ptr_eq(last, columns) && last != columns)
        {
            batch.segments.last_mut().map_or(Ok(()), |(_, rows)| rows.spill(&mut self.spill))?;
            batch.segments.push((columns.clone(), Rows::default()));
        }
        if let (Some((last, rows)), Some((_, span))) =
            (batch.segments.last_mut(), batch.spans.last_mut())
        {
            if !Arc::ptr_eq(last, columns) {
                *last = columns.clone();
            }
            rows.push(row, file as u32, part.first_line + u64::from(line));
            (span.end_row, span.hash, span.rows) = (prefix.rows, prefix.hash, span.rows + 1);
        }
        batch.rows += 1;
        self.batched += 1;
        self.memory = self.memory + batch.memory() - before;
        Ok(self.open[index].memory() > self.memory_for_one)
    }

    /// Frees a batch's memory: by sending it on if its size is free and it is worth a transaction,
    /// and otherwise by spilling it.
    async fn relieve(&mut self, index: usize, out: &mut Emitter<Arc<RowBatch>>) -> Result<()> {
        let options = &self.rules.options;
        if options.batch_size.is_none()
            && options.mode != Mode::Replace
            && self.open[index].memory() > self.memory_for_one / 8
        {
            return self.emit(index, out).await;
        }
        let before = self.open[index].memory();
        self.open[index]
            .segments
            .last_mut()
            .map_or(Ok(()), |(_, rows)| rows.spill(&mut self.spill))?;
        Ok(self.memory -= before)
    }

    async fn emit(&mut self, index: usize, out: &mut Emitter<Arc<RowBatch>>) -> Result<()> {
        let open = &mut self.open[index];
        let batch = RowBatch {
            number: self.emitted,
            ..mem::replace(
                open,
                RowBatch { partition: open.partition.clone(), ..RowBatch::default() },
            )
        };
        (self.memory, self.emitted) = (self.memory - batch.memory(), self.emitted + 1);
        Ok(out.emit(Arc::new(batch)).await?)
    }

    fn open_batch(&mut self, partition: &str, file: usize) -> Result<usize> {
        let is_known = self.shared.tables.contains_key(partition);
        ensure!(is_known, "{} has changed while it was being read", self.shared.file_name(file));
        let entry = self.open.entry(partition.to_owned());
        let index = entry.index();
        entry
            .or_insert_with(|| RowBatch { partition: partition.to_owned(), ..RowBatch::default() });
        self.shared.progress().touched.entry(partition.to_owned()).or_default().insert(file);
        Ok(index)
    }

    async fn sort_rows(
        &mut self,
        mut part: Part<Converted>,
        file: usize,
        prefix: &mut Prefix,
        out: &mut Emitter<Arc<RowBatch>>,
    ) -> Result<()> {
        let remainder = self.shared.remainder(file);
        let mut bad_rows = mem::take(&mut part.value.bad_rows).into_iter();
        let partitions = part.value.partitions.iter().map(|name| {
            Ok((
                self.open_batch(name, file)?,
                remainder.committed.get(name).map_or(&[][..], Vec::as_slice),
            ))
        });
        let mut partitions: Vec<(usize, &[Range<u64>])> = partitions.collect::<Result<_>>()?;
        let size = self
            .rules
            .options
            .batch_size
            .filter(|_| self.rules.options.mode != Mode::Replace)
            .unwrap_or(usize::MAX);
        let mut start = 0;
        for entry in &part.value.rows {
            let (number, row) = (
                prefix.rows,
                &part.value.bytes[mem::replace(&mut start, entry.end as usize)..entry.end as usize],
            );
            prefix.add(entry.hash);
            let has_changed = remainder
                .checked
                .is_some_and(|checked| checked.rows == prefix.rows && checked != *prefix);
            ensure!(!has_changed, "{} has changed while it was being read", part.file.name);
            let Some((index, committed)) =
                entry.partition.map(|partition| &mut partitions[partition as usize])
            else {
                self.reject(
                    &part,
                    entry.line,
                    bad_rows.next().context("a bad row has no reason")?,
                )?;
                continue;
            };
            while committed.first().is_some_and(|range| range.end <= number) {
                *committed = &committed[1..];
            }
            if committed.first().is_some_and(|range| range.start <= number) {
                self.shared.progress().summary.already_loaded += 1;
                continue;
            }
            let is_full = self.add(*index, &part, row, entry.line, (file, *prefix))?;
            if self.open[*index].rows >= size {
                self.emit(*index, out).await?;
            } else if is_full {
                self.relieve(*index, out).await?;
            }
        }
        Ok(())
    }
}

impl Worker for Batcher {
    type Input = Part<Converted>;
    type Output = Arc<RowBatch>;

    async fn handle(
        &mut self,
        mut part: Part<Converted>,
        out: &mut Emitter<Self::Output>,
    ) -> Result<()> {
        let (file, info, is_last) =
            (self.shared.file_to_read(part.file.number), part.file.clone(), part.is_last);
        let mut prefix = self
            .current
            .filter(|(current, _)| *current == file)
            .map_or_else(|| Prefix::of_header(&info), |(_, prefix)| prefix);
        info.notes.iter().for_each(|note| self.shared.note(format!("{}: {note}", info.name)));
        part.value.short_years.drain(..).for_each(|note| self.shared.note(note));
        part.value.obstacle.take().map_or(Ok(()), Err)?;

        let before = prefix.rows;
        let sorted = self.sort_rows(part, file, &mut prefix, out).await;
        self.shared.progress().summary.read += prefix.rows - before;
        self.shared.progress().rows_batched += mem::take(&mut self.batched);
        self.current = Some((file, prefix));
        sorted?;
        if self.memory > self.memory_for_open {
            let average = self.memory / self.open.len();
            for index in 0..self.open.len() {
                if self.open[index].memory() >= average.max(1) {
                    self.relieve(index, out).await?;
                }
            }
        }
        if is_last {
            let is_shorter = self
                .shared
                .remainder(file)
                .checked
                .is_some_and(|checked| checked.rows > prefix.rows);
            ensure!(!is_shorter, "{} has changed while it was being read", info.name);
            self.shared.progress().read_to_the_end.insert(file, prefix);
        }
        Ok(())
    }

    async fn finish(&mut self, ending: Ending, out: &mut Emitter<Self::Output>) -> Result<()> {
        self.rejects
            .as_mut()
            .map_or(Ok(()), Rejects::sync)
            .inspect_err(|_| self.shared.progress().read_to_the_end.clear())?;
        // Half an input must not replace anything.
        if ending == Ending::Completed
            || (ending == Ending::Failed && self.rules.options.mode != Mode::Replace)
        {
            for index in 0..self.open.len() {
                if self.open[index].rows > 0 {
                    self.emit(index, out).await?;
                }
            }
        }
        Ok(())
    }
}
