//! A run that several processes share.
//!
//! The database says what is left to do, and the queue only deals it out. Whoever finds the queue
//! empty takes the table's lock, and either fills it with what is missing or ends the run. So lost
//! messages are made up for, and repeated ones only cost a call.

use super::Job;
use crate::{
    Graph, Source, Status, Transform,
    queue::{Claimed, Options, Queue, SourceHandle},
    read::without_block_name,
    record::Run,
    sync::{
        Observer, Service,
        account::Account,
        store::{Failures, Saver},
        until_stopped,
    },
};
use anyhow::Result;
use futures::TryStreamExt;
use std::{sync::Arc, time::Duration};

/// How long the accounts of a killed process wait.
const CLAIM_TIME: Duration = Duration::from_secs(10);
/// How long a process that is stopping gives the broker to hear of that.
const FAREWELL: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(25);
/// The most accounts that are claimed while they wait to be saved or tried again.
const MOST_PAST_FETCH: usize = 8192;

impl<S: Service, O: Observer> Job<S, O> {
    pub(super) async fn share_a_run(&self, url: &str) -> Result<()> {
        let lock = self.lock(|_| {}).await?;
        let run = self.join_or_begin().await?;
        let result = self.take_part(url, &run, lock).await;
        let result = result.and(self.list_failures(run).await);
        if result.is_ok() {
            let mut summary = self.store.summary();
            summary.skipped = summary.listed.saturating_sub(summary.saved + summary.failed);
        }
        result
    }

    async fn take_part(&self, url: &str, run: &Run, mut lock: Box<dyn Send + Sync>) -> Result<()> {
        // A copy with another list has a queue of its own, and sees to its own accounts.
        let list = self.unless_stopped(|store| store.roster.fingerprint()).await?;
        let name = format!("sync-{}-{list:016x}", run.id);
        while let Some((queue, due)) =
            until_stopped(&self.fetcher.stop, self.fill_or_finish(url, &name, run)).await?
        {
            drop(lock);
            self.work_off(&queue, run, due).await?;
            lock = self.lock(|_| {}).await?;
        }
        Ok(())
    }

    /// Gives a queue that has work, and how many accounts are due, or `None` once there are none.
    async fn fill_or_finish(
        &self,
        url: &str,
        name: &str,
        run: &Run,
    ) -> Result<Option<(Queue, u64)>> {
        let queue =
            Queue::open(url, name, Options { claim_time: CLAIM_TIME, ..Options::default() })
                .await?;
        let is_empty = queue.backlog().await?.is_empty();
        if is_empty {
            self.give_up_on_dead_letters(&queue, run).await?;
        }
        let due = self.mark_due(run, Failures::AreSettled).await?;
        if due == 0 {
            self.finish(run).await?;
            queue.delete().await?;
            return Ok(None);
        }
        if is_empty {
            self.fill(&queue).await?;
        }
        Ok(Some((queue, due)))
    }

    async fn fill(&self, queue: &Queue) -> Result<()> {
        let graph = Graph::new("fill");
        graph.add("accounts", Source::try_new(self.due_ids())).then("publish", queue.sink());
        graph.start()?;
        graph.completion().await.map(drop).map_err(without_block_name)
    }

    async fn give_up_on_dead_letters(&self, queue: &Queue, run: &Run) -> Result<()> {
        let mut letters = queue.dead_letters();
        while let Some(letter) = letters.try_next().await? {
            let Ok(id) = letter.item::<String>() else { continue };
            let account =
                Account::new(&id, run).given_up(format!("the queue gave it up: {}", letter.reason));
            let mut saver = Saver::new(self.store.clone(), run.number);
            self.on_store(move |_| saver.save(&[account])).await?;
        }
        Ok(())
    }

    async fn work_off(&self, queue: &Queue, run: &Run, due: u64) -> Result<()> {
        let own_run = run.clone();
        let with_receipt = move |Claimed { item: id, receipt }: Claimed<String>| {
            let mut account = Account::new(&id, &own_run);
            account.on_commit = Some(Arc::new(move || receipt.clone().confirm()));
            Ok(account)
        };
        let graph = Graph::new("sync");
        let source = graph.add("queue", queue.source().capacity(2).until_empty());
        let accounts = source.then("accounts", Transform::new(with_receipt));
        let stop_taking = async {
            self.fetcher.stop.run_until_cancelled(claim_no_more_than_needed(&source, &graph)).await;
            source.stop();
            // The database is the record, so a broker that is away is not waited for.
            while graph.report()["save"].status == Status::Running {
                tokio::time::sleep(TICK).await;
            }
            tokio::time::sleep(FAREWELL).await;
            graph.cancel();
            std::future::pending::<!>().await
        };
        tokio::select! {
            biased;
            drained = self.drain(&graph, accounts.output(), run, due) => drained,
            never = stop_taking => never,
        }
    }
}

/// Keeps enough accounts at hand for the calls of the next moments. More would leave other processes
/// idle at the end of the run, and fewer would starve this one while a batch waits for its commit.
async fn claim_no_more_than_needed(source: &SourceHandle<String>, graph: &Graph) -> ! {
    let mut fetched_before = 0;
    loop {
        let snapshot = graph.snapshot();
        let fetch = &snapshot["fetch"];
        let fetched = fetch.report.done + fetch.report.failed;
        let unfetched = fetch.report.accepted.saturating_sub(fetched) as usize;
        let past_fetch = source.unacknowledged().saturating_sub(unfetched).min(MOST_PAST_FETCH);
        let in_a_tick =
            fetched.saturating_sub(std::mem::replace(&mut fetched_before, fetched)) as usize;
        source.set_capacity(past_fetch + 2 * fetch.parallelism + 3 * in_a_tick);
        tokio::time::sleep(TICK).await;
    }
}
