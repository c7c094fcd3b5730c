//! What follows the last batch.

use super::Plan;
use crate::{
    db::{Pool, blocking},
    load::{
        Mode,
        job::Job,
        tables::{Found, Partition},
    },
    record::LoadedFile,
};
use anyhow::Result;

impl Plan {
    /// Ends a load whose graph has ended: notes the files that have moved, and restores the indexes
    /// that this run or an earlier one set aside. Call it after a failure too.
    ///
    /// # Errors
    ///
    /// If a database cannot be written. Running the load again makes up for that.
    pub async fn finish(&self, has_completed: bool) -> Result<()> {
        let (job, refreshed) = (self.job.clone(), self.refreshed.clone());
        blocking(move || {
            let options = &job.rules.options;
            if has_completed && options.mode == Mode::Replace && job.report.summary().tables == 0 {
                job.report.note("there are no rows to load, so nothing was replaced".to_owned());
            }
            let finish = |(partition, found): (&Partition, _)| {
                let first = refreshed.partition_point(|(other, _)| other < partition);
                let own =
                    &refreshed[first..refreshed.partition_point(|(other, _)| other <= partition)];
                Pool::retrying(|| finish_table(&job, (partition, found), own, has_completed))
            };
            let finished = job
                .tables
                .found
                .iter()
                .filter(|_| !options.dry_run)
                .map(finish)
                .fold(Ok(()), Result::and);
            job.tables.pool.close_idle();
            finished
        })
        .await
    }
}

fn finish_table(
    job: &Job,
    (partition, found): (&str, &Found),
    refreshed: &[(Partition, LoadedFile)],
    has_completed: bool,
) -> Result<()> {
    let (tables, options, is_claimed) =
        (&job.tables, &job.rules.options, found.claimed.get().is_some());
    let was_again = found.claim.as_ref().is_some_and(|claim| claim.again.is_some());
    let ends_again = has_completed && (was_again || (is_claimed && options.again));
    let has_indexes_aside = found.has_indexes_aside || (is_claimed && options.rebuild_indexes);
    let is_missing =
        partition.is_empty() && found.schema.is_none() && !job.rules.columns.is_empty();
    if !(ends_again
        || has_indexes_aside
        || !refreshed.is_empty()
        || (has_completed && is_missing && !is_claimed))
    {
        return Ok(());
    }
    tables.claim(partition, &job.rules)?;
    let indexes = tables.change_record(partition, |record, mut claim| {
        for files in refreshed.chunks(1000) {
            record.put_files(&Vec::from_iter(files.iter().map(|(_, file)| file.clone())))?;
        }
        claim.again.take_if(|_| ends_again);
        claim.batch += 1;
        record.write(&claim).and_then(|()| record.indexes())
    })?;
    // Each index is committed alone, since the log may not have room for all.
    indexes
        .iter()
        .try_for_each(|index| tables.change_record(partition, |record, _| record.restore(index)))
}
