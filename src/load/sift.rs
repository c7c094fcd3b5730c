//! Finding the rows of a batch that the database refuses, in transactions that are taken back.

use super::{
    Mode,
    batch::{Share, Site},
    job::Job,
};
use crate::{
    db::{Connection, Origin, RowRefused, Rows, Sight},
    read::ReadError,
};
use anyhow::Result;
use std::{collections::BTreeMap, mem, ops::Range};

/// How many of a batch's refusals are explained.
const MOST_REASONS: usize = 20;

/// What is to become of a batch's rows.
#[derive(Default)]
pub(super) struct Verdict {
    /// The positions of those that the database refuses, in order.
    pub refused: Vec<u64>,
    /// Why, for the first few.
    pub reasons: BTreeMap<u64, String>,
    /// The row that stops the load.
    pub stop: Option<(Origin, ReadError)>,
}

impl Verdict {
    /// The positions that the commit passes.
    pub fn passed(&self) -> Range<u64> {
        0..self.stop.as_ref().map_or(u64::MAX, |(origin, _)| origin.position)
    }
}

/// Deletes the rows that a share's own replace, inside a transaction. Gives whether that was all
/// that the table had.
pub(super) fn make_room(
    job: &Job,
    share: &Share,
    has_rows: bool,
    connection: &mut Connection,
) -> Result<bool> {
    let (options, mut table) = (&job.options, job.tables.open(&share.partition, connection));
    if options.mode == Mode::Replace && (has_rows || options.empties_its_table()) {
        return table.delete_all().map(|()| table.schema.sight != Sight::Some);
    }
    let names =
        share.files.iter().flat_map(|&(file, _)| job.tasks[file].names_to_delete(&share.partition));
    job.rules
        .file_name_column()
        .map_or(Ok(()), |column| table.delete_where(column, &Vec::from_iter(names)))?;
    Ok(false)
}

/// Judges a batch, of whose rows `allowed` may be set aside.
pub(super) fn sift(job: &Job, sites: &[Site<'_>], number: u64, allowed: u64) -> Result<Verdict> {
    let most = usize::try_from(allowed).unwrap_or(usize::MAX).saturating_add(1);
    let (mut verdict, mut bad) = (Verdict::default(), Vec::new());
    for site in sites {
        for &share in &site.shares {
            share.bad_rows.for_each(|row| Ok(bad.push(row.origin.position)))?;
            if job.tables.may_refuse(&share.partition, &job.rules, sites.len())
                && !share.rows.is_empty()
            {
                site.begin(job)?.try_out(|connection| {
                    let is_committed =
                        job.tables.hold(&share.partition, connection)?.batch >= number;
                    if is_committed {
                        Ok(())
                    } else {
                        Trial { job, share, connection }.find(most, &mut verdict)
                    }
                })?;
            }
        }
    }
    verdict.refused.sort_unstable();
    bad.extend(&verdict.refused);
    if bad.len() >= most {
        let (_, &mut at, _) = bad.select_nth_unstable(most - 1);
        for share in sites.iter().flat_map(|site| &site.shares) {
            for (rows, reason) in [(&share.rows, verdict.reasons.get(&at)), (&share.bad_rows, None)]
            {
                rows.select(at..at + 1, &[])?.for_each(|row| {
                    let problem = reason
                        .cloned()
                        .unwrap_or_else(|| String::from_utf8_lossy(row.bytes).into());
                    let error = ReadError::of_line(
                        job.place(at, row.origin.line),
                        job.options.remedy_for_bad_rows().helps(problem),
                    );
                    Ok(verdict.stop = Some((row.origin, error)))
                })?;
            }
        }
        verdict.refused.retain(|&position| position < at);
    }
    Ok(verdict)
}

/// One table's rows, in a transaction.
struct Trial<'a> {
    job: &'a Job,
    share: &'a Share,
    connection: &'a mut Connection,
}

impl Trial<'_> {
    /// Halves each stretch that is refused, until single rows are, or `most` have been.
    fn find(&mut self, most: usize, verdict: &mut Verdict) -> Result<()> {
        let (rows, schema) = (&self.share.rows, self.job.tables.schema(&self.share.partition));
        let refers_to_itself = schema.refers_to_itself();
        let (mut stretches, mut refused) = (vec![rows.positions()], Vec::new());
        make_room(self.job, self.share, true, self.connection)?;
        // Deferred constraints can blame a row only if they hold without it.
        let checks_deferred = self.attempt(&Rows::default(), true)?.is_none();
        while let Some(stretch) =
            stretches.pop().filter(|_| refused.len() < most || refers_to_itself)
        {
            let part = rows.select(stretch, &[])?;
            let Range { start, end } = part.positions();
            let refusal =
                if part.is_empty() { None } else { self.attempt(&part, checks_deferred)? };
            let Some(refusal) = refusal else { continue };
            self.recover(0..start, &refused)?;
            if part.len() > 1 {
                stretches.extend([start.midpoint(end)..end, start..start.midpoint(end)]);
                continue;
            }
            refused.push(start);
            // If there is a limit, any of them may be the one that stops the load.
            if refused.len() <= MOST_REASONS || most < usize::MAX {
                verdict.reasons.insert(start, format!("{refusal:#}: mend the row, or the table"));
            }
        }
        // A row may only have lacked a later one.
        let mut tried = if refers_to_itself { 0 } else { refused.len() };
        while mem::replace(&mut tried, refused.len()) != refused.len() {
            for index in (0..refused.len()).rev() {
                match self.attempt(
                    &rows.select(refused[index]..refused[index] + 1, &[])?,
                    checks_deferred,
                )? {
                    Some(_) => self.recover(rows.positions(), &refused)?,
                    None => _ = refused.remove(index),
                }
            }
        }
        Ok(verdict.refused.extend(refused))
    }

    /// Takes back a refused attempt. Some refusals end the whole transaction, which is then made again.
    fn recover(&mut self, tried: Range<u64>, refused: &[u64]) -> Result<()> {
        if self.connection.execute(self.connection.dialect.return_to_savepoint).is_ok() {
            return Ok(());
        }
        _ = self.connection.roll_back();
        self.connection.begin()?;
        make_room(self.job, self.share, true, self.connection)?;
        self.job
            .insert(
                &self.share.partition,
                &self.share.rows.select(tried, refused)?,
                self.connection,
            )
            .map(drop)
    }

    /// Keeps the rows, or gives the refusal and leaves its savepoint to return to.
    fn attempt(&mut self, rows: &Rows, checks_deferred: bool) -> Result<Option<anyhow::Error>> {
        self.connection.execute(self.connection.dialect.set_savepoint)?;
        let mut result = self.job.insert(&self.share.partition, rows, self.connection).map(drop);
        if checks_deferred && result.is_ok() {
            result = self.job.tables.open(&self.share.partition, self.connection).check_deferred();
        }
        match result {
            Ok(()) => {
                self.connection.execute(self.connection.dialect.release_savepoint).map(|()| None)
            }
            Err(refusal) if refusal.is::<RowRefused>() && rows.is_empty() => self
                .connection
                .execute(self.connection.dialect.return_to_savepoint)
                .map(|()| Some(refusal)),
            Err(refusal) if refusal.is::<RowRefused>() => Ok(Some(refusal)),
            Err(error) => Err(error),
        }
    }
}
