//! What follows the last batch.

use super::Plan;
use crate::{
    db::{Pool, Right, blocking},
    load::{Mode, job::Job, tables::Found},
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
        let (job, refreshed, copies) =
            (self.job.clone(), self.refreshed.clone(), self.copies.clone());
        blocking(move || {
            let (options, mut result) = (&job.options, Ok(()));
            if has_completed && options.mode == Mode::Replace && job.report.summary().tables == 0 {
                job.report.note("there are no rows to load, so nothing was replaced".to_owned());
            }
            // A copy counts once its original is loaded, and any one table can say so.
            let mut copies = has_completed.then_some(copies);
            for (partition, found) in job.tables.found.iter().filter(|_| !options.dry_run) {
                let first = refreshed.partition_point(|(other, _)| other < partition);
                let own = refreshed[first..].iter().take_while(|(other, _)| other == partition);
                let copies = copies.take_if(|_| found.has_files || found.claimed.get().is_some()).unwrap_or_default();
                let scheme = job.rules.options.scheme(partition);
                let as_copy = |copy: &LoadedFile| LoadedFile { is_copy: true, partitions: Some(1), scheme, ..copy.clone() };
                let entries = own.map(|(_, entry)| entry.clone()).chain(copies.iter().map(as_copy));
                result = result.and(Pool::retrying(|| finish_table(&job, (partition, found), entries.clone(), has_completed)));
            }
            if let Some(path) = job.tables.stray_rejects.get() {
                job.report.note(format!("{path:?} was changed after a load was killed, so its last rows of that load may be there twice, or be loaded too"));
            }
            job.tables.pool.close_idle();
            result
        })
        .await
    }
}

fn finish_table(
    job: &Job,
    (partition, found): (&str, &Found),
    entries: impl Iterator<Item = LoadedFile>,
    has_completed: bool,
) -> Result<()> {
    let (tables, options, is_claimed) = (&job.tables, &job.options, found.claimed.get().is_some());
    // A load that goes on with a file of an unfinished one takes its place.
    let is_ended = |again| {
        job.again == Some(again)
            || job
                .tasks
                .iter()
                .flat_map(|task| task.entries())
                .any(|(_, it)| it.again == Some(again))
    };
    let again =
        job.again.filter(|_| is_claimed).or(found.claim.as_ref().and_then(|claim| claim.again));
    let ends_again = has_completed && again.is_some_and(is_ended);
    let has_indexes_aside = found.has_indexes_aside || (is_claimed && options.rebuild_indexes);
    let is_missing =
        partition.is_empty() && found.schema.is_none() && !job.rules.columns.is_empty();
    let mut entries = entries.peekable();
    if !(ends_again
        || has_indexes_aside
        || entries.peek().is_some()
        || (has_completed && is_missing && !is_claimed))
    {
        return Ok(());
    }
    tables.claim(partition, &job.rules)?;
    if !found.has_record() {
        return Ok(());
    }
    let indexes = tables.change_record(partition, |record, mut claim| {
        record.put_files(entries)?;
        claim.again.take_if(|_| ends_again);
        claim.batch += 1;
        record.write(&claim).and_then(|()| record.indexes())
    })?;
    let may_alter = found.access.as_ref().is_none_or(|it| !it.exists || it.allows(Right::Alter));
    for stored in &indexes {
        let seen =
            tables.schema(partition).optional_indexes.iter().find(|it| it.name == stored.name);
        match seen.or((!found.standing.is_shared).then_some(stored)).filter(|_| may_alter) {
            // Each is committed alone, since the log may not have room for all.
            Some(index) => tables.change_record(partition, |record, _| record.restore(index))?,
            None => job.report.note(format!(
                "the index {:?} is set aside, says a record that other roles can write. As the table's owner, check and run: {}",
                stored.name, stored.restore
            )),
        }
    }
    Ok(())
}
