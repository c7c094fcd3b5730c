use crate::{
    Error, Output, Report, Snapshot,
    engine::{graph::Registry, runtime::Runtimes},
};
use std::{fmt, pin::pin, sync::Arc, time::Duration};
use tokio_util::sync::CancellationToken;

/// The description of a block, which [`Graph::add`] turns into a running one.
///
/// To write a block that runs code, implement [`Worker`](crate::Worker). To package several blocks
/// as one, use [`Composite`](crate::Composite).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a block",
    note = "wrap a closure in `Transform::new` or `Action::new`, and a `Worker` in `Stage::new`"
)]
pub trait Block {
    /// What links, feeds and controls the block once it has been added.
    type Handle;

    /// Adds the block, or the blocks that it consists of.
    fn add_to(self, scope: &Scope, name: &str) -> Self::Handle;
}

/// A place in a graph to add blocks: the graph itself, or the inside of a composite block.
#[derive(Clone)]
pub struct Scope {
    pub(crate) graph: Arc<Registry>,
    prefix: Option<Arc<str>>,
}

impl Scope {
    /// Adds a block. Inside a composite called `outer`, its full name is `outer/name`.
    pub fn add<B: Block>(&self, name: impl AsRef<str>, block: B) -> B::Handle {
        block.add_to(self, name.as_ref())
    }

    pub(crate) fn qualify(&self, name: &str) -> String {
        self.prefix.as_ref().map_or_else(|| name.to_owned(), |prefix| format!("{prefix}/{name}"))
    }

    /// Adds several blocks under one name, and gives the output that `build` picks, which then
    /// controls them all. For a group with an input, see [`Composite`](crate::Composite).
    pub fn group<T>(&self, name: &str, build: impl FnOnce(&Self) -> Output<T>) -> Output<T> {
        let inside = Self { graph: self.graph.clone(), prefix: Some(self.qualify(name).into()) };
        let (mut output, prefix) = (build(&inside), inside.qualify(""));
        let mut members = self.graph.roster().members;
        members.retain(|member| member.node.name.starts_with(&prefix));
        if !members.is_empty() {
            output.members = members.into();
        }
        output.scope = self.clone();
        output
    }
}

/// Blocks that are linked together, and that start, fail and are cancelled together.
///
/// Dropping the graph cancels it.
pub struct Graph {
    scope: Scope,
}

impl Graph {
    /// An empty graph. The name appears in its report and its tracing span.
    pub fn new(name: impl Into<String>) -> Self {
        Self { scope: Scope { graph: Registry::new(name.into()), prefix: None } }
    }

    pub(crate) fn registry(&self) -> &Arc<Registry> {
        &self.scope.graph
    }

    /// Adds a block, and gives its handle. In a running graph the block starts at once.
    pub fn add<B: Block>(&self, name: impl AsRef<str>, block: B) -> B::Handle {
        self.scope.add(name, block)
    }

    /// Starts the blocks on the current tokio runtime. A second call does nothing.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] names every mistake in the wiring and the options, and
    /// [`Error::NoRuntime`] says that there is no runtime. Either way, nothing has started.
    pub fn start(&self) -> Result<(), Error> {
        let runtime = tokio::runtime::Handle::try_current().map_err(|_| Error::NoRuntime)?;
        self.registry().start(Runtimes { tasks: runtime.clone(), threads: runtime })
    }

    /// Stops every block. Async calls are dropped, running sync calls end by themselves, no new
    /// call starts, and nothing is flushed. An outcome that is already settled stays.
    pub fn cancel(&self) {
        self.registry().cancel();
    }

    /// Cancels the graph when `token` is cancelled.
    pub fn cancel_on(&self, token: CancellationToken) {
        let graph = self.registry().clone();
        if token.is_cancelled() {
            return graph.cancel();
        }
        graph.clone().spawn_watcher(async move {
            let (cancelled, ended) = (pin!(token.cancelled()), pin!(graph.outcome.wait()));
            futures::future::select(cancelled, ended).await;
            graph.cancel();
        });
    }

    /// Waits until every block has ended, user code has stopped, and no task is left.
    ///
    /// # Errors
    ///
    /// The first failure, [`Error::Cancelled`], or [`Error::NotStarted`]. The counts are still
    /// there, in [`report`](Self::report).
    ///
    /// # Cancel safety
    ///
    /// Dropping the future does not affect the graph.
    pub async fn completion(&self) -> Result<Report, Error> {
        let graph = self.registry();
        if graph.is_unstarted() {
            return Err(Error::NotStarted);
        }
        graph.finish_if_empty();
        let outcome = graph.outcome.wait().await;
        graph.lane.ended().await;
        outcome.clone().map(|()| self.report())
    }

    /// What has become of each block's items so far.
    pub fn report(&self) -> Report {
        Report::of(self.registry())
    }

    /// What each block is doing now, where its time has gone, and which one holds the graph back.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(self.registry())
    }

    /// How long items may wait with nothing moving before the graph logs a warning that says who
    /// waits for whom. The default is 30 seconds, of real time.
    pub fn warn_if_stuck_for(&self, patience: Duration) {
        self.registry().set_patience(patience);
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Graph").field(&self.registry().name).finish()
    }
}
