use super::sides::{AnySide, Side};
use crate::{
    Block, Handle, Nothing, Scope,
    engine::{assembly::Assembly, inbox::Settlement},
    stage::Bound,
};
use std::{marker::PhantomData, sync::atomic::Ordering::Relaxed};

/// Drops every item, and counts it as dropped.
///
/// - **Emits** nothing.
/// - **Pushes back** only for as long as dropping takes.
/// - **Completes** when its input has.
#[must_use = "a block does nothing until it is added to a graph"]
pub struct Discard<T>(PhantomData<fn(T)>);

impl<T> Discard<T> {
    /// A block that drops what it is given.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T> Default for Discard<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Send + 'static> Block for Discard<T> {
    type Handle = Handle<T, Nothing>;

    fn add_to(self, scope: &Scope, name: &str) -> Self::Handle {
        let mut assembly = Assembly::new(scope, name, "discard");
        let input = assembly.input(Bound::default().into_inbox(1));
        let outbox = assembly.outbox(assembly.outbox_options());
        let (mut side, node) = (Side::new(&input), assembly.node());
        let output = assembly.finish_with_job(outbox, async move {
            while side.next_run().await {
                let released = side.discard();
                node.counters.dropped.fetch_add(released.items, Relaxed);
                side.release(Settlement { released, ..Settlement::default() });
            }
        });
        Handle::new(input, output)
    }
}
