use super::sides::Side;
use crate::{
    Block, Handle, Scope,
    engine::{
        assembly::Assembly,
        inbox::InboxOptions,
        outbox::{Deal, OutboxOptions, Progress, Router},
    },
    stage::{Bound, capacity_options},
};

/// A queue.
///
/// - **Emits** its items in order, as its links have room.
/// - **Pushes back** when it holds its capacity.
/// - **Completes** when its input has, and it is empty.
#[must_use = "a block does nothing until it is added to a graph"]
pub struct Buffer<T> {
    bound: Bound<T>,
}

impl<T> Buffer<T> {
    /// A buffer with the default capacity.
    pub fn new() -> Self {
        Self { bound: Bound::default() }
    }

    capacity_options!(T);
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Send + 'static> Block for Buffer<T> {
    type Handle = Handle<T, T>;

    fn add_to(self, scope: &Scope, name: &str) -> Self::Handle {
        let mut assembly = Assembly::new(scope, name, "buffer");
        assembly.set_capacity(self.bound.capacity, "parallelism", 1);
        relay(assembly, self.bound.into_inbox(1), Deal::default())
    }
}

/// Completes a block that hands its items to `router` unchanged.
pub(super) fn relay<T: Send + 'static>(
    mut assembly: Assembly,
    options: InboxOptions<T>,
    router: impl Router<T> + 'static,
) -> Handle<T, T> {
    let input = assembly.input(options);
    let outbox =
        assembly.outbox(OutboxOptions { router: Box::new(router), ..assembly.outbox_options() });
    let mut side = Side::new(&input);
    let results = outbox.clone();
    let output = assembly.finish_with_job(outbox, async move {
        while side.next_run().await {
            let progress = Progress::passing_on(side.items.load());
            let settlement = results.publish_on_account(&mut side.items, progress);
            side.release(settlement);
        }
    });
    Handle::new(input, output)
}
