//! The course of one sync: its run is found or begun, its due accounts fetched, and its end recorded.

#[cfg(feature = "queue")]
mod shared_run;

use super::{
    Accounts, Notes, Observer, Outcome, Service, SyncOptions,
    account::Account,
    fetch::Fetcher,
    graph,
    store::{Failures, Store},
    until_stopped,
};
use crate::{
    Error, Graph, Output, Source,
    db::{Target, blocking},
    read::without_block_name,
    record::Run,
};
use anyhow::Result;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

pub(super) struct Job<S, O> {
    fetcher: Arc<Fetcher<S>>,
    store: Arc<Store>,
    observer: Arc<O>,
}

impl<S: Service, O: Observer> Job<S, O> {
    pub async fn new(
        service: S,
        accounts: Accounts,
        target: Target,
        options: SyncOptions,
        stop: &CancellationToken,
        observer: Arc<O>,
    ) -> Result<Self> {
        options.check()?;
        let listener = observer.clone();
        let notes: Notes = Arc::new(move |text| listener.note(text));
        target.warnings().iter().for_each(|warning| notes(warning));
        let fetcher = Arc::new(Fetcher::new(service, &options, stop, notes.clone())?);
        let roster = accounts.read(&target).await?;
        Ok(Self {
            fetcher,
            store: Arc::new(blocking(move || Store::new(&target, roster, options, notes)).await?),
            observer,
        })
    }

    pub async fn run_to_the_end(self) -> Outcome {
        let result = self.run().await;
        let store = self.store.clone();
        _ = tokio::task::spawn_blocking(move || store.close()).await;
        let summary = self.store.summary().clone();
        Outcome { summary, error: self.fetcher.take_fatal_error().or(result.err()) }
    }

    async fn run(&self) -> Result<()> {
        #[cfg(feature = "queue")]
        if let Some(url) = &self.store.options.queue {
            return self.share_a_run(url).await;
        }
        let _lock =
            self.lock(|store| (store.notes)("waiting for another sync of the same table")).await?;
        let mut run = self.join_or_begin().await?;
        let mut due = self.mark_due(&run, Failures::AreDue).await?;
        // One that was killed after its last account has only its end left.
        if due == 0 && !self.store.options.only_failed {
            self.finish(&run).await?;
            run = self.join_or_begin().await?;
            due = self.mark_due(&run, Failures::AreDue).await?;
        }
        self.note_what_is_left(due);

        let graph = Graph::new("sync");
        let (stop, own_run) = (self.fetcher.stop.clone(), run.clone());
        let accounts = self.due_ids().take_while(move |_| !stop.is_cancelled());
        let accounts = accounts.map(move |id| id.map(|id| Account::new(&id, &own_run)));
        let accounts = graph.add("accounts", Source::try_new(accounts).capacity(256));
        let drained = self.drain(&graph, &accounts, &run, due).await;
        let has_tried_all = self.store.summary().tried == due;
        let result = if has_tried_all { self.finish(&run).await } else { drained };
        result.and(self.list_failures(run).await)
    }

    async fn lock(&self, on_wait: fn(&Store)) -> Result<Box<dyn Send + Sync>> {
        self.unless_stopped(move |store| store.lock(&|| on_wait(store))).await
    }

    async fn finish(&self, run: &Run) -> Result<()> {
        let run = run.clone();
        self.on_store(move |store| store.finish(&run)).await
    }

    async fn on_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        blocking(move || work(&store)).await
    }

    /// For work that may take long, and that can be left unfinished.
    async fn unless_stopped<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        until_stopped(&self.fetcher.stop, self.on_store(work)).await
    }

    async fn join_or_begin(&self) -> Result<Run> {
        let service = &self.fetcher.service;
        let (identity, is_simulated) = (service.identity().to_owned(), service.is_simulated());
        self.unless_stopped(move |store| store.join_or_begin(&identity, is_simulated)).await
    }

    /// Gives how many are due.
    async fn mark_due(&self, run: &Run, failures: Failures) -> Result<u64> {
        let run = run.clone();
        let mark = move |store: &Store| {
            Ok((store.mark_due(&run, failures)?, store.roster.count_due()?, store.roster.sample()?))
        };
        let (known_good, due, sample) = self.unless_stopped(mark).await?;
        self.fetcher.probe_with(known_good, sample);
        Ok(due)
    }

    fn due_ids(&self) -> impl Iterator<Item = Result<String>> + use<S, O> {
        self.store.roster.due().flat_map(|page| match page {
            Ok(ids) => ids.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    fn note_what_is_left(&self, due: u64) {
        let listed = self.store.summary().listed;
        self.store.summary().skipped = listed - due;
        if due < listed && !self.store.options.only_failed {
            self.observer.note(&format!(
                "carrying on with an unfinished run: {due} of {listed} accounts are left"
            ));
        }
    }

    /// Fetches and saves these accounts. It succeeds only if none was passed over for a stop.
    async fn drain(
        &self,
        graph: &Graph,
        accounts: &Output<Account>,
        run: &Run,
        due: u64,
    ) -> Result<()> {
        graph::link_from(accounts, &self.fetcher, &self.store, run.number);
        graph.start()?;
        let (store, before) = (self.store.clone(), self.store.summary().tried);
        let progress = move || (store.summary().tried - before, due);
        let completed = self.observer.watch(graph, progress, graph.completion()).await;
        self.store.summary().report = Some(graph.report());
        completed.map_err(without_block_name)?;
        if self.fetcher.stop.is_cancelled() { Err(Error::Cancelled.into()) } else { Ok(()) }
    }

    async fn list_failures(&self, run: Run) -> Result<()> {
        let observer = self.observer.clone();
        self.on_store(move |store| {
            store.list_failures(&run, |id, reason| observer.failed(id, reason))
        })
        .await
    }
}
