use super::{
    Retry, Worker,
    auto::AutoParallelism,
    emitter::Outlet,
    keys::{ByKey, KeyOrder},
    pace::Style,
    policy::{OnError, Policy},
    rate::RateLimit,
    runner::{Factory, Runner, Shared},
};
use crate::engine::lock::Lock;
use crate::{
    Block, Handle, Nothing, Problem, Scope,
    engine::{
        assembly::{Assembly, Counting},
        inbox::InboxOptions,
        load::{Capacity, Limit, Weigher},
        outbox::OutboxOptions,
    },
};
use futures::FutureExt;
use std::{any::TypeId, hash::Hash, sync::Arc, time::Duration};

/// A block's capacity, and the measure that it is in.
pub(crate) struct Bound<T> {
    pub capacity: Capacity,
    pub weigher: Option<Weigher<T>>,
}

impl<T> Default for Bound<T> {
    fn default() -> Self {
        Self { capacity: Capacity::Default, weigher: None }
    }
}

impl<T> Bound<T> {
    pub fn into_inbox(self, working_set: usize) -> InboxOptions<T> {
        InboxOptions {
            weigher: self.weigher,
            ..InboxOptions::serial(self.capacity.limit(working_set))
        }
    }
}

/// The methods that set the `bound` of a block whose input is `$item`.
macro_rules! capacity_options {
    ($item:ty) => {
        /// The most items that the block holds: queued, running and undelivered together.
        ///
        /// By default it holds a weight of 1024, but always twice its parallelism in items, or two
        /// of its own batches. An item weighs 1, a batch its length, and a result what its input did.
        pub fn capacity(mut self, items: usize) -> Self {
            self.bound = $crate::stage::Bound::default();
            self.bound.capacity = $crate::engine::load::Capacity::Items(items);
            self
        }

        /// Bounds what the block holds by a measure of your own, such as bytes. An item that is
        /// heavier than `total` passes alone. `weigh` runs as items arrive, so keep it quick.
        pub fn capacity_by_weight(
            mut self,
            total: usize,
            weigh: impl Fn(&$item) -> usize + Send + Sync + 'static,
        ) -> Self {
            self.bound.capacity = $crate::engine::load::Capacity::Size(total);
            self.bound.weigher = Some(std::sync::Arc::new(weigh));
            self
        }

        /// Lets the block hold any number of items. It then never pushes back.
        pub fn unbounded(mut self) -> Self {
            self.bound = $crate::stage::Bound::default();
            self.bound.capacity = $crate::engine::load::Capacity::Unbounded;
            self
        }
    };
}
pub(crate) use capacity_options;

/// A block that runs code, with its options.
///
/// [`Transform`](crate::Transform), [`TransformMany`](crate::TransformMany) and
/// [`Action`](crate::Action) make one from a closure, and [`Stage::new`] from a [`Worker`].
#[must_use = "a block does nothing until it is added to a graph"]
pub struct Stage<W: Worker> {
    factory: Factory<W>,
    kind: &'static str,
    style: Style,
    bound: Bound<W::Input>,
    parallelism: usize,
    ordered: bool,
    policy: Policy<W::Input>,
    keys: Option<Box<dyn KeyOrder<W::Input>>>,
    output_weigher: Option<Weigher<W::Output>>,
    problems: Vec<Problem>,
}

impl<W: Worker> Stage<W> {
    /// A block of your own, whose workers `build` makes as they are needed.
    ///
    /// They run as async tasks. For code that computes or blocks, add
    /// [`synchronous`](Self::synchronous) or [`blocking`](Self::blocking).
    pub fn new(build: impl Fn() -> anyhow::Result<W> + Send + Sync + 'static) -> Self {
        Self::new_async(move || std::future::ready(build()))
    }

    /// As [`new`](Self::new), for workers that take time to build, as a connection does.
    pub fn new_async<F>(build: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = anyhow::Result<W>> + Send + 'static,
    {
        Self {
            factory: Box::new(move || build().boxed()),
            kind: "custom",
            style: Style::Async,
            bound: Bound::default(),
            parallelism: 1,
            ordered: true,
            policy: Policy::default(),
            keys: None,
            output_weigher: None,
            problems: Vec::new(),
        }
    }

    pub(crate) fn built_in(
        kind: &'static str,
        style: Style,
        build: impl Fn() -> W + Send + Sync + 'static,
    ) -> Self {
        Self { kind, style, ..Self::new(move || Ok(build())) }
    }

    capacity_options!(W::Input);

    /// How many calls run at once. The default is 1.
    ///
    /// Sync calls each take one of the runtime's blocking threads, of which tokio has 512 by default.
    pub fn parallelism(mut self, calls: usize) -> Self {
        (self.parallelism, self.policy.auto) = (calls, None);
        self
    }

    /// Finds the parallelism, up to `maximum`, at which the most calls succeed per second, and
    /// follows it if it moves.
    pub fn auto_parallelism(mut self, maximum: usize) -> Self {
        (self.parallelism, self.policy.auto) = (maximum, Some(AutoParallelism::new(maximum)));
        self
    }

    /// Emits results as they finish. By default they keep the order of their inputs.
    pub fn unordered(self) -> Self {
        Self { ordered: false, ..self }
    }

    /// Makes one call at a time for each key, in order. Items of other keys run in parallel.
    pub fn order_by_key<K>(self, key_of: impl Fn(&W::Input) -> K + Send + 'static) -> Self
    where
        K: Hash + Eq + Clone + Send + 'static,
    {
        Self { keys: Some(Box::new(ByKey::new(key_of))), ..self }
    }

    /// Keeps the calls on blocking threads, and hands on each result before the next call starts.
    ///
    /// Without this, a sync closure that has been cheap for a while is called in runs, on the
    /// runtime. Use it for one that is usually quick and sometimes blocks.
    pub fn blocking(self) -> Self {
        Self { style: Style::Blocking, ..self }
    }

    /// Declares that a [`Worker`] awaits nothing but its emitter. It then runs as a sync closure
    /// does, which costs far less per item.
    pub fn synchronous(self) -> Self {
        Self { style: Style::Sync, ..self }
    }

    /// Says what each result weighs against the default capacity of this block and of later ones.
    pub fn result_weight(
        self,
        weigh: impl Fn(&W::Output) -> usize + Send + Sync + 'static,
    ) -> Self {
        Self { output_weigher: Some(Arc::new(weigh)), ..self }
    }

    /// Starts at most `calls` calls in each `per`, evenly spaced. Each retry counts as a call.
    pub fn rate_limit(mut self, calls: u32, per: Duration) -> Self {
        self.problems.extend((calls == 0).then_some(Problem::Zero("rate limit")));
        self.policy.rate = Some(RateLimit::new(calls, per));
        self
    }

    /// Drops an async attempt that takes longer than `limit`, which then fails with
    /// [`TimedOut`](crate::TimedOut). Time spent waiting for room to emit does not count.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.problems.extend(limit.is_zero().then_some(Problem::Zero("timeout")));
        self.policy.timeout = Some(limit);
        self
    }

    /// Tries an item again after an error. A panic is never retried, and nor is an attempt that has
    /// emitted a result. A worker waits out the delay, so it counts towards the parallelism.
    pub fn retry(mut self, retry: Retry) -> Self
    where
        W::Input: Clone,
    {
        self.problems.extend((retry.attempts == 0).then_some(Problem::Zero("number of attempts")));
        self.policy.retry = Some(retry);
        self.policy.copy = Some(Clone::clone);
        self
    }

    /// Goes on after an item's error, which is logged and counted as failed. A panic still fails
    /// the graph.
    pub fn skip_errors(mut self) -> Self {
        self.policy.on_error = OnError::Skip;
        self
    }

    /// Goes on after an item's error, and sends the item and the error to
    /// [`Handle::dead_letters`], which must be linked. A panic still fails the graph.
    pub fn dead_letter_errors(mut self) -> Self
    where
        W::Input: Clone,
    {
        self.policy.on_error = OnError::DeadLetter;
        self.policy.copy = Some(Clone::clone);
        self
    }

    /// Adds the block as one whose only input is `seed`.
    pub(crate) fn add_source(
        self,
        scope: &Scope,
        name: &str,
        seed: W::Input,
    ) -> crate::Output<W::Output> {
        let mut assembly = Assembly::new(scope, name, self.kind);
        assembly.member.counting = Counting::Outputs;
        assembly.set_capacity(self.bound.capacity, "parallelism", 1);
        let options = InboxOptions::serial(Limit::UNBOUNDED);
        let input = assembly.input(options);
        input.inbox.seed(seed);
        self.assemble(assembly, input).output
    }

    /// Completes a block whose input has been set up.
    pub(crate) fn assemble(
        mut self,
        mut assembly: Assembly,
        input: crate::Input<W::Input>,
    ) -> Handle<W::Input, W::Output> {
        let limit = assembly.member.capacity.output_limit(self.parallelism);
        let results = assembly.outbox(OutboxOptions { limit, ..assembly.outbox_options() });
        if self.policy.on_error == OnError::DeadLetter {
            self.policy.dead_letters = Some(assembly.outbox(assembly.outbox_options()));
        }
        if self.policy.timeout.is_some() && !self.style.is_async() {
            self.problems.push(Problem::SyncTimeout);
        }
        assembly.member.problems.append(&mut self.problems);

        let dead_letters = self.policy.dead_letters.clone();
        let outlet = Outlet {
            outbox: results.clone(),
            inbox: input.inbox.clone(),
            ordered: self.ordered && TypeId::of::<W::Output>() != TypeId::of::<Nothing>(),
            weigher: self.output_weigher,
        };
        let shared = Arc::new(Shared {
            factory: self.factory,
            style: self.style,
            starts_serial: self.parallelism == 1,
            inbox: input.inbox.clone(),
            outlet: Arc::new(outlet),
            policy: Some(self.policy).filter(Policy::is_needed),
            keys: self.keys.map(Lock::new),
            has_built_a_worker: false.into(),
        });
        let output =
            assembly.finish(results, Box::new(move |seat| Runner::spawn(shared.clone(), seat)));
        Handle { dead_letters: dead_letters.map(|outbox| output.sibling(outbox, 1)), input, output }
    }
}

impl<W: Worker> Block for Stage<W> {
    type Handle = Handle<W::Input, W::Output>;

    fn add_to(mut self, scope: &Scope, name: &str) -> Self::Handle {
        let mut assembly = Assembly::new(scope, name, self.kind);
        assembly.set_capacity(self.bound.capacity, "parallelism", self.parallelism);
        assembly.member.resizable = self.policy.auto.is_none();
        let parallelism = match self.policy.auto {
            Some(_) => AutoParallelism::FIRST,
            None => self.parallelism.max(1),
        };
        let options = std::mem::take(&mut self.bound).into_inbox(parallelism);
        let input = assembly.input(InboxOptions { parallelism, ..options });
        self.assemble(assembly, input)
    }
}
