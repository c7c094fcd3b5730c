//! Committing batches, one at a time and in the order of the files.
//!
//! 1. No database commits a batch until all of its databases have accepted their rows. So nothing after
//!    a row that stops the load is committed, in any partition.
//! 2. A table's rows, its marks and its claim are one transaction. An attempt that finds its own number
//!    in the claim has been committed already.
//! 3. Bad rows are on disk before the commit that passes them, and the claim says so before that.

use super::{
    BadRow, Mode,
    batch::{RowBatch, Share, Site},
    job::{Job, file_and_row},
    rejects::Rejects,
    send::Sent,
    sift::{Verdict, make_room, sift},
    tables::Found,
};
use crate::{
    Emitter, Ending, Nothing, Remedy, Stage, Worker,
    columns::Evidence,
    db::{Connection, Pool, Row, RowRefused, Transaction},
    locked,
    mapping::Partition,
    read::ReadError,
    record::{LoadedFile, Prefix, Tally},
};
use anyhow::Result;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    panic::resume_unwind,
    sync::Arc,
};

/// How many bad rows are named, of those that are kept.
const MOST_NAMED: u64 = 20;

pub(super) fn block(job: &Arc<Job>) -> Stage<impl Worker<Input = Sent, Output = Nothing> + use<>> {
    let job = job.clone();
    let build = move || {
        let options = &job.options;
        let rejects = options.rejects.as_deref().map(|path| Rejects::new(path, &job.files.options));
        let (marks, written, turn) = Default::default();
        Ok(Committer { job: job.clone(), rejects, rejected: 0, marks, written, turn, error: None })
    };
    Stage::new(build).blocking().capacity(1).retry(Pool::retry())
}

struct Committer {
    job: Arc<Job>,
    rejects: Option<Rejects>,
    rejected: u64,
    /// What this run has recorded of the files that it has not finished.
    marks: HashMap<(usize, Partition), LoadedFile>,
    written: HashSet<Partition>,
    turn: Turn,
    /// That of the last attempt.
    error: Option<anyhow::Error>,
}

/// What is known of the batch in hand, from one attempt to the next.
#[derive(Default)]
struct Turn {
    number: u64,
    verdict: Option<Arc<Verdict>>,
    committed: HashSet<String>,
}

/// What a transaction does to one table's record.
struct Progress {
    partition: Partition,
    added: Tally,
    files: Vec<(usize, LoadedFile)>,
}

impl Worker for Committer {
    type Input = Sent;
    type Output = Nothing;

    async fn handle(&mut self, sent: Sent, _: &mut Emitter<Nothing>) -> Result<()> {
        self.error = self.commit(&sent).err();
        // With no record to take them back by, the next attempt must find this one's rejects in the file.
        if self.error.is_some() && !self.job.tables.found.values().all(Found::has_record) {
            self.rejects.iter_mut().for_each(Rejects::forget);
        }
        // The graph shares its error, so it gets a copy, and the load's caller the original.
        self.error.as_ref().map_or(Ok(()), |error| Err(Pool::copy_of(error)))
    }

    async fn finish(&mut self, ending: Ending, _: &mut Emitter<Nothing>) -> Result<()> {
        Ok(*locked(&self.job.report.commit_error) =
            self.error.take().filter(|_| ending == Ending::Failed))
    }
}

impl Committer {
    fn commit(&mut self, sent: &Sent) -> Result<()> {
        let (job, batch) = (self.job.clone(), &*sent.batch);
        if self.turn.number != batch.number {
            self.turn = Turn { number: batch.number, ..Turn::default() };
        }
        if batch.number == 1 {
            job.tables.settle_rejects(&job.rules)?;
        }
        let verdict = match self.turn.verdict.clone() {
            Some(verdict) => verdict,
            None if self.commit_whole(batch, sent.take_transaction())? => Arc::default(),
            None => {
                let allowed = job.options.most_rejects() - self.rejected;
                let verdict = sift(&job, &self.sites_left(batch), batch.number, allowed)?;
                self.turn.verdict.insert(Arc::new(verdict)).clone()
            }
        };
        self.refuse_to_replace_with_nothing(batch, &verdict)?;
        if verdict.stop.is_none() || job.options.mode.commits_by_batch() {
            for site in self.sites_left(batch) {
                match self.write(batch, &[site], &verdict, None) {
                    // The rows before the bad one may need a later one.
                    Err(error) if error.is::<RowRefused>() && verdict.stop.is_some() => break,
                    written => written?,
                }
            }
        }
        match &verdict.stop {
            Some((_, error)) => Err(BadRow(error.clone()).into()),
            None => Ok(job.report.summary().left_out += batch.left_out),
        }
    }

    /// A correction that has only bad rows would just delete its file's old ones.
    fn refuse_to_replace_with_nothing(&self, batch: &RowBatch, verdict: &Verdict) -> Result<()> {
        let Job { options, tasks, files, .. } = &*self.job;
        if options.mode != Mode::ReplaceFiles || options.allow_empty || verdict.stop.is_some() {
            return Ok(());
        }
        let mut good_rows = BTreeMap::<usize, u64>::new();
        batch
            .shares
            .iter()
            .flat_map(|share| &share.files)
            .for_each(|&(file, tally)| *good_rows.entry(file).or_default() += tally.loaded);
        verdict
            .refused
            .iter()
            .for_each(|&row| *good_rows.entry(file_and_row(row).0).or_default() -= 1);
        match good_rows.into_iter().find(|&(file, rows)| rows == 0 && tasks[file].replaces_rows()) {
            Some((file, _)) => {
                let name = files.origins()[file].name();
                Err(Remedy::AllowEmpty
                    .helps(format!("{name} has no good row, so its old rows were kept"))
                    .into())
            }
            None => Ok(()),
        }
    }

    fn sites_left<'a>(&self, batch: &'a RowBatch) -> Vec<Site<'a>> {
        let mut sites = batch.sites(&self.job.tables);
        sites.retain(|site| !self.turn.committed.contains(&site.database));
        sites
    }

    /// The usual way, with all databases open at once. Gives `false` if the batch must be sifted.
    fn commit_whole(&mut self, batch: &RowBatch, ahead: Option<Transaction>) -> Result<bool> {
        self.refuse_to_replace_with_nothing(batch, &Verdict::default())?;
        let sites = self.sites_left(batch);
        let bad_rows = |site: &Site<'_>| {
            site.shares.iter().map(|share| share.bad_rows.len() as u64).sum::<u64>()
        };
        // The end of a rejects file can be taken back for only one transaction.
        let is_simple = sites.len() <= self.job.tables.most_open
            && sites.iter().filter(|site| bad_rows(site) > 0).count() <= 1
            && self.rejected + sites.iter().map(bad_rows).sum::<u64>()
                <= self.job.options.most_rejects();
        match is_simple.then(|| self.write(batch, &sites, &Verdict::default(), ahead)) {
            Some(Err(error)) if error.is::<RowRefused>() => Ok(false),
            written => Ok(written.transpose()?.is_some()),
        }
    }

    fn write(
        &mut self,
        batch: &RowBatch,
        sites: &[Site<'_>],
        verdict: &Verdict,
        ahead: Option<Transaction>,
    ) -> Result<()> {
        let (job, writers) = (self.job.clone(), self.job.options.writers());
        let mut notes = Vec::new();
        self.rejects.iter_mut().for_each(Rejects::begin);
        sites
            .iter()
            .try_for_each(|site| self.announce_rejects(batch, site, verdict, &mut notes))?;
        let work = sites.iter().zip(std::iter::once(ahead).chain(std::iter::repeat_with(|| None)));
        let filled = in_parallel(work.collect(), writers, |(site, ahead)| {
            self.fill(batch, site, verdict, ahead, sites.len() > 1)
        });
        let filled = filled.into_iter().collect::<Result<Vec<_>>>()?;
        // The transactions hold the claim, so a run that has lost it never touches the file.
        self.rejects.as_mut().map_or(Ok(()), Rejects::append)?;

        // A commit waits for a disk, so they all run at once.
        let commit =
            |(transaction, progress): (Transaction, _)| transaction.commit().map(|()| progress);
        let mut result = Ok(());
        for (site, committed) in sites.iter().zip(in_parallel(filled, sites.len(), commit)) {
            match committed {
                Ok(progress) => self.note_commit(site, progress),
                Err(error) => result = result.and(Err(error)),
            }
        }
        result.inspect(|()| notes.into_iter().for_each(|note| job.report.note(note)))
    }

    /// Stages a database's bad rows, and has its claim say where they will go.
    fn announce_rejects(
        &mut self,
        batch: &RowBatch,
        site: &Site<'_>,
        verdict: &Verdict,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let (job, partition) = (&*self.job, &site.shares[0].partition);
        let has_any = |share: &&Share| !share.bad_rows.is_empty() || !verdict.refused.is_empty();
        let Some(rejects) = self.rejects.as_mut().filter(|_| site.shares.iter().any(has_any))
        else {
            return Ok(());
        };
        let mut transaction = site.begin(job)?;
        let mut claim = transaction.run(|connection| job.tables.hold(partition, connection))?;
        if claim.batch >= batch.number {
            return transaction.commit();
        }
        claim
            .rejects
            .iter()
            .try_for_each(|addition| job.tables.take_back(partition, addition).map(drop))?;
        let is_blind = matches!(job.options.mode, Mode::Upsert | Mode::Replace)
            || job.tables.stray_rejects.get().is_some();
        let keeps_apart = job.rules.files_disagree(&batch.evidence);
        for share in &site.shares {
            for_each_rejected(share, verdict, |row, reason| {
                let (file, _) = file_and_row(row.origin.position);
                let may_be_there = is_blind || job.tasks[file].may_repeat_rejects();
                let from = (&*batch.reached[&file].info, keeps_apart.then_some(job.tasks[file].id));
                let path = rejects.stage(from, row.written, may_be_there)?;
                if self.rejected + (notes.len() as u64) < MOST_NAMED {
                    let error =
                        ReadError::of_line(job.place(row.origin.position, row.origin.line), reason);
                    notes.push(format!("rejected into {path:?}: {error}"));
                } else if notes.len() <= MOST_NAMED as usize {
                    notes.push(format!("more rows were rejected into {path:?}"));
                }
                Ok(())
            })?;
        }
        claim.rejects = rejects.additions()?;
        transaction.run(|connection| {
            job.tables.update(partition, connection, |record| record.write(&claim))
        })?;
        transaction.commit()
    }

    /// Does all of one database's transaction but its commit.
    fn fill(
        &self,
        batch: &RowBatch,
        site: &Site<'_>,
        verdict: &Verdict,
        ahead: Option<Transaction>,
        has_partners: bool,
    ) -> Result<(Transaction, Vec<Progress>)> {
        let (job, has_rows) = (&*self.job, ahead.is_some());
        let mut transaction = ahead.map_or_else(|| site.begin(job), Ok)?;
        let fill_table = |share: &Share, connection: &mut Connection| {
            let (tables, partition) = (&job.tables, &share.partition);
            let mut claim = tables.hold(partition, connection)?;
            if claim.batch >= batch.number {
                return self.progress(batch, share, verdict, &claim.dropped);
            }
            if !has_rows {
                let rows = share.rows.select(verdict.passed(), &verdict.refused)?;
                if make_room(job, share, !rows.is_empty(), connection)? {
                    tables.update(partition, connection, |record| record.forget_all_files())?;
                }
                claim.dropped = job.insert(partition, &rows, connection)?;
            }
            if has_partners {
                tables.open(partition, connection).check_deferred()?;
            }
            (claim.batch, claim.again) = (batch.number, job.again.or(claim.again));
            claim.rejects.clear();
            Evidence::merge(&mut claim.evidence, &batch.evidence);
            let progress = self.progress(batch, share, verdict, &claim.dropped)?;
            tables.update(partition, connection, |record| {
                record.forget_files(
                    share
                        .files
                        .iter()
                        .flat_map(|&(file, _)| job.tasks[file].replaced_in(partition)),
                )?;
                record.put_files(progress.files.iter().map(|(_, file)| file.clone()))?;
                record.write(&claim)
            })?;
            Ok(progress)
        };
        let all = site.shares.iter().map(|share| transaction.run(|it| fill_table(share, it)));
        let all = all.collect::<Result<_>>()?;
        Ok((transaction, all))
    }

    fn progress(
        &self,
        batch: &RowBatch,
        share: &Share,
        verdict: &Verdict,
        dropped: &BTreeMap<usize, u64>,
    ) -> Result<Progress> {
        let (mut tallies, partition) = (share.files.clone(), share.partition.clone());
        if verdict.stop.is_some() || !verdict.refused.is_empty() {
            tallies.iter_mut().for_each(|(_, tally)| *tally = Tally::default());
            let mut count = |row: Row<'_>, more| {
                let (file, _) = file_and_row(row.origin.position);
                let index = tallies.partition_point(|(other, _)| *other < file);
                Ok(tallies[index].1 += more)
            };
            share
                .rows
                .select(verdict.passed(), &verdict.refused)?
                .for_each(|row| count(row, Tally::of_row(true)))?;
            for_each_rejected(share, verdict, |row, _| count(row, Tally::of_row(false)))?;
        }
        let stop = verdict
            .stop
            .as_ref()
            .map(|(origin, _)| (file_and_row(origin.position), origin.hash_before));
        let mut progress = Progress { partition, added: Tally::default(), files: Vec::new() };
        for (file, mut tally) in tallies {
            tally.dropped = dropped.get(&file).copied().unwrap_or(0);
            tally.loaded -= tally.dropped;
            let (task, reached) = (&self.job.tasks[file], &batch.reached[&file]);
            let (mut read, mut is_the_end) = (reached.fingerprint.clone(), reached.is_the_end);
            if let Some(((last, rows), hash)) = stop.filter(|((last, _), _)| *last <= file) {
                (read.prefix, read.open_row, is_the_end) =
                    (Prefix { rows: if last == file { rows } else { 0 }, hash }, None, false);
            }
            if read.prefix.rows > 0 && task.partition(&share.partition).is_some() {
                let known = self.marks.get(&(file, share.partition.clone()));
                let mut entry = task.entry(&share.partition, known);
                let options = &self.job.options;
                (entry.again, entry.scheme) =
                    (self.job.again, self.job.rules.options.scheme(&share.partition));
                entry.has_null_partition = options.null_partition.is_some();
                entry.advance(&read);
                entry.tally += tally;
                entry.partitions = is_the_end.then_some(task.partitions.len() as u32);
                progress.files.push((file, entry));
            }
            progress.added += tally;
        }
        Ok(progress)
    }

    fn note_commit(&mut self, site: &Site<'_>, all: Vec<Progress>) {
        self.turn.committed.insert(site.database.clone());
        let mut summary = self.job.report.summary();
        for Progress { partition, added, files } in all {
            for (file, entry) in files {
                match entry.partitions {
                    Some(_) => self.marks.remove(&(file, partition.clone())),
                    None => self.marks.insert((file, partition.clone()), entry),
                };
            }
            self.written.extend(
                (added.loaded > 0 || self.job.options.empties_its_table()).then_some(partition),
            );
            self.rejects.iter_mut().filter(|_| added.rejected > 0).for_each(Rejects::confirm);
            self.rejected += added.rejected;
            summary.loaded += added.loaded;
            summary.rejected += added.rejected;
            summary.dropped += added.dropped;
        }
        summary.tables = self.written.len();
    }
}

/// Gives each of a share's rows that is to be set aside, in order, with the reason.
fn for_each_rejected(
    share: &Share,
    verdict: &Verdict,
    mut visit: impl FnMut(Row<'_>, &str) -> Result<()>,
) -> Result<()> {
    let mut from = 0;
    let mut visit_until = |end, refused: Option<Row<'_>>| {
        let bad_rows = share.bad_rows.select(std::mem::replace(&mut from, end)..end, &[])?;
        bad_rows.for_each(|row| visit(row, &String::from_utf8_lossy(row.bytes)))?;
        let reason = verdict.reasons.get(&end).map_or("the database refused it", String::as_str);
        refused.map_or(Ok(()), |row| visit(row, reason))
    };
    if !verdict.refused.is_empty() {
        share.rows.for_each(|row| match verdict.refused.binary_search(&row.origin.position) {
            Ok(_) => visit_until(row.origin.position, Some(row)),
            Err(_) => Ok(()),
        })?;
    }
    visit_until(verdict.passed().end, None)
}

/// Works on each database's part, on up to so many threads.
fn in_parallel<T: Send, U: Send>(
    mut parts: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    let (size, runtime) = (parts.len().div_ceil(threads.max(1)), tokio::runtime::Handle::current());
    let work_off = |parts: Vec<T>| {
        let _entered = runtime.enter();
        Vec::from_iter(parts.into_iter().map(&work))
    };
    let mut next_group =
        || Some(Vec::from_iter(parts.drain(..size.min(parts.len())))).filter(|it| !it.is_empty());
    std::thread::scope(|scope| {
        let own = next_group().unwrap_or_default();
        let others =
            Vec::from_iter(std::iter::from_fn(next_group).map(|it| scope.spawn(|| work_off(it))));
        let others =
            others.into_iter().flat_map(|it| it.join().unwrap_or_else(|it| resume_unwind(it)));
        work_off(own).into_iter().chain(others).collect()
    })
}
