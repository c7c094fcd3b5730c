//! Gathering converted rows into batches. A batch is a stretch of the input, sorted by partition.
//!
//! This stage sees the rows in order, so it also numbers and hashes them, and passes over those that
//! are committed already.

use super::{
    Mode,
    convert::{Converted, Fate},
    job::{Job, position},
    tables::Tables,
};
use crate::{
    Emitter, Ending, Stage, Worker,
    columns::Evidence,
    db::{Origin, Row, Rows, RowsWriter, SpillFile, Transaction},
    mapping::{Partition, name_for},
    read::{Complaint, FileInfo, Part, Place, has_changed},
    record::{Fingerprint, LoadedFile, Tally},
};
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use std::{collections::BTreeMap, mem, ops::Range, sync::Arc};

/// What makes a transaction on one table worthwhile: the least, even if that spills, and as much as helps.
const BYTES_PER_TABLE: Range<usize> = 512 << 10..2 << 20;

/// About what a file's progress takes, here and when it is written.
const BYTES_PER_FILE: usize = 2048;

/// Rows to be committed together, from [`Plan::batch`](super::Plan::batch).
pub struct RowBatch {
    /// From 1.
    pub(super) number: u64,
    pub(super) shares: Vec<Share>,
    /// How far each of its files has been read, by their numbers.
    pub(super) reached: BTreeMap<usize, Reached>,
    pub(super) evidence: BTreeMap<String, Evidence>,
    pub(super) left_out: u64,
}

/// A batch's shares for one database, which are one transaction.
pub(super) struct Site<'a> {
    pub database: String,
    pub shares: Vec<&'a Share>,
}

impl Site<'_> {
    pub fn begin(&self, job: &Job) -> Result<Transaction> {
        job.tables.begin(
            &self.database,
            self.shares.iter().map(|share| &*share.partition),
            &job.rules,
        )
    }
}

impl RowBatch {
    pub(super) fn sites(&self, tables: &Tables) -> Vec<Site<'_>> {
        let mut sites = IndexMap::<_, Vec<_>>::new();
        self.shares.iter().for_each(|share| {
            sites.entry(tables.address.of(&share.partition).database).or_default().push(share)
        });
        sites.into_iter().map(|(database, shares)| Site { database, shares }).collect()
    }

    /// How many rows it has for the tables.
    pub fn rows(&self) -> usize {
        self.shares.iter().map(|share| share.rows.len()).sum()
    }
}

/// What a batch has for one table.
#[derive(Default)]
pub(super) struct Share<R = Rows> {
    pub partition: Partition,
    pub rows: R,
    /// Each has what is wrong with it for its bytes.
    pub bad_rows: R,
    /// The files whose marks in this table it moves, in order, and their rows in it.
    pub files: Vec<(usize, Tally)>,
}

pub(super) struct Reached {
    pub info: Arc<FileInfo>,
    pub fingerprint: Fingerprint,
    pub is_the_end: bool,
}

pub(super) fn block(
    job: &Arc<Job>,
) -> Stage<impl Worker<Input = Part<Converted>, Output = Arc<RowBatch>> + use<>> {
    let job = job.clone();
    // Batches get a quarter of the memory: one here, those that are being sent, and a few in line.
    let share = job.memory / 4 / (job.options.writers() + 4);
    let build = move || {
        Ok(Batcher {
            job: job.clone(),
            share,
            open: Open { evidence: job.tables.evidence(), ..Open::default() },
            file: None,
            closed: 0,
            bad_rows: 0,
            spill: SpillFile::default(),
        })
    };
    Stage::new(build).blocking().capacity(2)
}

#[derive(Default)]
struct Open {
    shares: IndexMap<Partition, Share<RowsWriter>>,
    reached: BTreeMap<usize, Reached>,
    evidence: BTreeMap<String, Evidence>,
    rows: usize,
    left_out: u64,
    /// All of its bytes, and those that have not been spilled.
    bytes: usize,
    memory: usize,
}

impl Open {
    /// The index of a partition's share, which from now on moves this file's mark.
    fn share_for(&mut self, partition: &Partition, file: usize) -> usize {
        let entry = self.shares.entry(partition.clone());
        let index = entry.index();
        let share =
            entry.or_insert_with(|| Share { partition: partition.clone(), ..Share::default() });
        if share.files.last().is_none_or(|(last, _)| *last != file) {
            share.files.push((file, Tally::default()));
            self.bytes += BYTES_PER_FILE;
        }
        index
    }

    #[inline]
    fn push(&mut self, share: usize, row: Row<'_>, is_good: bool) {
        let Share { rows, bad_rows, files, .. } = &mut self.shares[share];
        let writer = if is_good { rows } else { bad_rows };
        let before = writer.memory();
        writer.push(row);
        let growth = writer.memory() - before;
        (self.bytes, self.memory, self.rows) =
            (self.bytes + growth, self.memory + growth, self.rows + 1);
        if let Some((_, tally)) = files.last_mut() {
            *tally += Tally::of_row(is_good);
        }
    }
}

struct Batcher {
    job: Arc<Job>,
    /// The bytes that a batch for one table may have in memory.
    share: usize,
    open: Open,
    /// The file in hand, and how far it has been read.
    file: Option<(Arc<FileInfo>, Fingerprint)>,
    closed: u64,
    bad_rows: u64,
    spill: SpillFile,
}

impl Batcher {
    fn is_full(&self) -> bool {
        match self.job.options.batch_size {
            Some(rows) => self.open.rows >= rows,
            None => {
                self.open.bytes >= self.room().max(self.open.shares.len() * BYTES_PER_TABLE.start)
            }
        }
    }

    /// The bytes that the batch may have in memory.
    fn room(&self) -> usize {
        (self.open.shares.len() * BYTES_PER_TABLE.end).clamp(self.share, 2 * self.share)
    }

    fn note_reached(&mut self, is_the_end: bool) {
        if let Some((info, fingerprint)) = self.file.clone() {
            self.open.reached.insert(info.number, Reached { info, fingerprint, is_the_end });
        }
    }

    async fn close(&mut self, out: &mut Emitter<Arc<RowBatch>>) -> Result<()> {
        self.note_reached(false);
        let Open { shares, reached, evidence, left_out, .. } = mem::take(&mut self.open);
        let finish = |Share { partition, rows, bad_rows, files }: Share<RowsWriter>| Share {
            partition,
            rows: rows.finish(),
            bad_rows: bad_rows.finish(),
            files,
        };
        (self.closed, self.open.evidence) = (self.closed + 1, evidence.clone());
        let shares = shares.into_values().map(finish).collect();
        Ok(out
            .emit(Arc::new(RowBatch { number: self.closed, shares, reached, evidence, left_out }))
            .await?)
    }

    /// Gives what is wrong with a row and the partition that records it, if it can be set aside.
    fn excuse<'a>(
        &mut self,
        complaint: Complaint,
        place: Place,
        home: Option<&'a Partition>,
    ) -> Result<(String, &'a Partition)> {
        let (options, mut error) = (&self.job.options, complaint.at(place));
        let Some(home) = home.filter(|_| self.bad_rows < options.most_rejects()) else {
            error.remedies.extend(home.map(|_| options.remedy_for_bad_rows()));
            return Err(error.into());
        };
        self.bad_rows += 1;
        Ok((error.without_place(), home))
    }

    async fn sort_rows(
        &mut self,
        part: Part<Converted>,
        out: &mut Emitter<Arc<RowBatch>>,
    ) -> Result<()> {
        let (job, file) = (self.job.clone(), part.file.number);
        let (task, Converted { rows, records, text, open_row, .. }) =
            (&job.tasks[file], part.value);
        let null_partition = job.options.null_partition.as_deref().map(name_for);
        let passed_by = |name: &String| {
            // Rows for it were bad, and went with the others, when there was no such partition.
            let is_new = |home: &&LoadedFile| {
                !home.has_null_partition && null_partition.as_ref() == Some(name)
            };
            let home = task.home().and_then(|home| task.earlier(home));
            task.earlier(name).or(home.filter(is_new))
        };
        let places = Vec::from_iter(
            records.partitions.iter().map(|name| (task.partition(name), passed_by(name))),
        );
        // For each place and shape, its share and its number there, while the batch is open.
        let mut slots = vec![None; places.len() * records.shapes.len()];
        let rejected_until = task.rejected_until();
        let (checked, may_close) = (task.furthest_mark(), job.options.mode.commits_by_batch());
        for (left, entry) in (0..rows.len()).rev().zip(rows) {
            let before = self.file.as_ref().map_or_default(|(_, read)| read.prefix);
            let after = before.and(entry.hash);
            ensure!(after.rows != checked.rows || after == checked, has_changed(&part.file.name));
            let mut row = Row {
                origin: Origin {
                    position: position(file, before.rows),
                    line: part.first_line + u64::from(entry.line),
                    hash_before: before.hash,
                },
                written: text
                    .as_bytes()
                    .get(entry.span.start as usize..entry.span.end as usize)
                    .unwrap_or_default(),
                ..Row::default()
            };
            let is_skipped = matches!(entry.fate, Fate::Skipped);
            match entry.fate {
                Fate::Skipped => {}
                Fate::LeftOut => self.open.left_out += u64::from(before.rows >= checked.rows),
                Fate::Bad(_) if before.rows < rejected_until => {}
                Fate::Bad(complaint) => {
                    let place = job.place(row.origin.position, row.origin.line);
                    let (reason, home) = self.excuse(*complaint, place, task.home())?;
                    let share = self.open.share_for(home, file);
                    self.open.push(share, Row { bytes: reason.as_bytes(), ..row }, false);
                }
                Fate::Good(record) => 'good: {
                    let [shape, place, key] = records.tags_of(record);
                    let (partition, earlier) = places[place as usize];
                    if earlier.is_some_and(|it| it.has_passed(before.rows)) {
                        break 'good;
                    }
                    let partition = partition.ok_or_else(|| has_changed(&part.file.name))?;
                    let slot = &mut slots[place as usize * records.shapes.len() + shape as usize];
                    let (share, shape) = *slot.get_or_insert_with(|| {
                        let share = self.open.share_for(partition, file);
                        (share, self.open.shares[share].rows.shape(&records.shapes[shape as usize]))
                    });
                    (row.bytes, row.shape, row.key) =
                        (records.encoded.row(record as usize), shape, key);
                    self.open.push(share, row, true);
                }
            }
            if let Some((_, read)) = &mut self.file {
                read.add(entry.hash, is_skipped);
                read.open_row = open_row.filter(|_| left == 0);
            }
            if may_close && self.is_full() {
                self.close(out).await?;
                slots.fill(None);
            } else if self.open.memory > self.room() + self.share / 4 {
                for share in self.open.shares.values_mut() {
                    share
                        .rows
                        .spill(&mut self.spill)
                        .and_then(|()| share.bad_rows.spill(&mut self.spill))?;
                }
                self.open.memory = 0;
            }
        }
        Ok(())
    }

    /// Has each of the file's tables note that it is finished.
    fn end_file(&mut self, info: &FileInfo) -> Result<()> {
        let job = self.job.clone();
        let (task, rows) =
            (&job.tasks[info.number], self.file.as_ref().map_or(0, |(_, read)| read.prefix.rows));
        ensure!(rows >= task.furthest_mark().rows, has_changed(&info.name));
        let own = task.partitions.iter().filter(|_| rows > 0);
        own.chain(task.replaced_partitions())
            .for_each(|partition| _ = self.open.share_for(partition, info.number));
        self.note_reached(true);
        Ok(self.file = None)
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
        let (info, is_last) = (part.file.clone(), part.is_last);
        if self.file.is_none() || is_last {
            info.notes.iter().for_each(|note| self.job.report.note(note.of_file(&info.name)));
        }
        if self.file.is_none() {
            self.file = Some((info.clone(), Fingerprint::of_header(&info)));
        }
        self.file.iter_mut().for_each(|(_, read)| {
            read.first_values = read.first_values.or(part.value.first_values)
        });
        part.value.obstacle.take().map_or(Ok(()), Err)?;
        part.value.records.notes.drain(..).for_each(|note| self.job.report.note(note));
        Evidence::merge(
            &mut self.open.evidence,
            part.value.records.evidence.iter().map(|(column, more)| (column, more)),
        );
        self.sort_rows(part, out).await?;
        if is_last {
            self.end_file(&info)?;
            if self.job.options.mode != Mode::Replace && self.is_full() {
                self.close(out).await?;
            }
        }
        Ok(())
    }

    async fn finish(&mut self, ending: Ending, out: &mut Emitter<Self::Output>) -> Result<()> {
        let options = &self.job.options;
        if options.empties_its_table() && !self.job.rules.columns.is_empty() {
            self.open.shares.entry(Partition::default()).or_default();
        }
        // Half an input must not replace anything.
        let is_due = ending == Ending::Completed
            || (ending == Ending::Failed && options.mode.commits_by_batch());
        let has_news = !self.open.shares.is_empty() || self.open.left_out > 0;
        if is_due && has_news { self.close(out).await } else { Ok(()) }
    }
}
