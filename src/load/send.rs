//! Sending a batch's rows ahead of its turn, in a transaction that is left open for the commit.
//!
//! This only saves time. A batch that is not sent here, for any reason, is sent when its turn comes.

use super::{Mode, batch::RowBatch, job::Job};
use crate::{
    Stage, Transform, Worker,
    db::{Transaction, Transient},
    locked,
};
use anyhow::{Result, ensure};
use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// An earlier batch may be waiting for a lock or a pooled connection that a later one holds, and nothing
/// else knows that the later one waits for it. So an open transaction is given up after this long.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Sent {
    pub batch: Arc<RowBatch>,
    transaction: Arc<Mutex<Option<Transaction>>>,
}

impl Sent {
    /// The transaction that has the batch's rows, if there is one still.
    pub fn take_transaction(&self) -> Option<Transaction> {
        locked(&self.transaction).take()
    }
}

pub(super) fn block(
    job: &Arc<Job>,
) -> Stage<impl Worker<Input = Arc<RowBatch>, Output = Sent> + use<>> {
    let (job, writers) = (job.clone(), job.options.writers());
    let (mode, dialect) = (job.options.mode, job.tables.dialect());
    // Of two open upserts of one key, `ON CONFLICT` has the second wait for the first.
    let is_safe = mode == Mode::Append || (mode == Mode::Upsert && dialect.has_on_conflict);
    let can_overlap = is_safe && !dialect.has_one_writer;
    // Once batches have got in each other's way, as in a table that refers to itself, later ones will too.
    let pays = Arc::new(AtomicBool::new(can_overlap && writers > 1));
    let send = move |batch: Arc<RowBatch>| {
        let sent = Sent { batch, transaction: Arc::default() };
        match pays.load(Relaxed).then(|| send_ahead(&job, &sent.batch)) {
            Some(Ok(Some((transaction, took)))) if pays.load(Relaxed) => {
                *locked(&sent.transaction) = Some(transaction);
                let (open, pays) = (Arc::downgrade(&sent.transaction), pays.clone());
                tokio::spawn(async move {
                    tokio::time::sleep(LEAST_PATIENCE.max(2 * took)).await;
                    let given_up = open.upgrade().and_then(|open| locked(&open).take());
                    pays.fetch_and(given_up.is_none(), Relaxed);
                });
            }
            Some(Err(error)) if mode == Mode::Upsert || !error.is::<Transient>() => {
                pays.store(false, Relaxed)
            }
            _ => {}
        }
        Ok(sent)
    };
    let writers = if can_overlap { writers } else { 1 };
    Transform::new(send).blocking().parallelism(writers).capacity(writers)
}

/// Gives the open transaction, and how long its rows took.
fn send_ahead(job: &Job, batch: &RowBatch) -> Result<Option<(Transaction, Duration)>> {
    let sites = batch.sites(&job.tables);
    let ([site], true) = (&sites[..], batch.shares.iter().all(|share| share.bad_rows.is_empty()))
    else {
        return Ok(None);
    };
    let (mut transaction, start) = (site.begin(job)?, Instant::now());
    // Such a table's triggers may judge a row by those before it.
    ensure!(
        site.shares
            .iter()
            .all(|share| !job.tables.schema(&share.partition).may_drop_rows(&job.rules.key))
    );
    for share in &site.shares {
        transaction.run(|connection| job.insert(&share.partition, &share.rows, connection))?;
    }
    Ok(Some((transaction, start.elapsed())))
}
