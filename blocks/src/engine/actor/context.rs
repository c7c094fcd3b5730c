//! An actix context that can move between threads.
//!
//! actix's own context is not `Send` and needs a `LocalSet`. This one lets a block's actor run on
//! whatever runtime the user has, and so under its paused clock too.

use super::BlockActor;
use actix::{
    Actor, ActorContext, ActorState, Handler, Message,
    dev::{Envelope, EnvelopeProxy, MessageResponse, ToEnvelope, channel::AddressReceiver},
};
use futures::StreamExt;
use tokio::sync::oneshot;

pub(crate) struct BlockContext {
    state: ActorState,
}

impl BlockContext {
    /// Handles the actor's messages until it stops.
    pub async fn run(mut actor: BlockActor, mut mailbox: AddressReceiver<BlockActor>) {
        let mut context = Self { state: ActorState::Running };
        actor.started(&mut context);
        while context.state.alive()
            && let Some(mut envelope) = mailbox.next().await
        {
            envelope.handle(&mut actor, &mut context);
        }
        actor.stopped(&mut context);
    }
}

impl ActorContext for BlockContext {
    fn stop(&mut self) {
        self.state = ActorState::Stopping;
    }

    fn terminate(&mut self) {
        self.state = ActorState::Stopped;
    }

    fn state(&self) -> ActorState {
        self.state
    }
}

struct Letter<M: Message>(Option<(M, Option<oneshot::Sender<M::Result>>)>);

impl<M> ToEnvelope<BlockActor, M> for BlockContext
where
    BlockActor: Handler<M> + Actor<Context = Self>,
    M: Message<Result: Send> + Send + 'static,
{
    fn pack(message: M, reply: Option<oneshot::Sender<M::Result>>) -> Envelope<BlockActor> {
        Envelope::with_proxy(Box::new(Letter(Some((message, reply)))))
    }
}

impl<M: Message> EnvelopeProxy<BlockActor> for Letter<M>
where
    BlockActor: Handler<M> + Actor<Context = BlockContext>,
{
    fn handle(&mut self, actor: &mut BlockActor, context: &mut BlockContext) {
        if let Some((message, reply)) = self.0.take() {
            actor.handle(message, context).handle(context, reply);
        }
    }
}
