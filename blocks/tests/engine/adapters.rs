use crate::support::*;
use actix::{Actor, ActorContext, Context, Handler, Message};
use futures::{FutureExt, SinkExt, StreamExt, stream};
use millpond_blocks::{Action, Buffer, Feed, Graph, Source, Transform, testkit::Probe};

#[test]
fn a_sink_is_held_back_by_the_capacity_and_completes_on_close() {
    let mut buffer = Probe::start(Buffer::new().capacity(2));
    let forwarding = buffer.rig().spawn(stream::iter(1..=9).map(Ok).forward(buffer.block().sink()));
    assert_eq!(buffer.report().accepted, 2);
    assert!(matches!(buffer.read_to_end(), (results, Ok(())) if results == numbers(1..=9)));
    buffer.rig().wait(forwarding).unwrap().unwrap();
    assert_eq!(buffer.rig().wait(buffer.block().sink().send(10)).unwrap_err().item, 10);
}

#[tokio::test]
async fn channels_carry_items_in_and_out_with_backpressure() {
    let ((sender, inputs), (outputs, results)) =
        (crossbeam_channel::bounded(1), crossbeam_channel::bounded(1));
    let graph = Graph::new("test");
    graph
        .add("in", Source::from_channel(inputs).capacity(2))
        .then("out", Action::to_channel(outputs).capacity(2));
    graph.start().unwrap();
    let threads = tokio::task::spawn_blocking(move || {
        // Each channel holds one item, and each block two.
        (1..=6).for_each(|number| sender.send(number).unwrap());
        assert!(sender.send_timeout(7, 20 * MILLISECOND).is_err());
        std::thread::spawn(move || (7..=5000).try_for_each(|number| sender.send(number)));
        results.into_iter().collect::<Vec<u32>>()
    });
    assert_eq!(threads.await.unwrap(), numbers(1..=5000));
    graph.completion().await.unwrap();
}

#[tokio::test]
async fn a_cancel_frees_threads_that_wait_on_channels() {
    let ((sender, inputs), (outputs, results)) =
        (crossbeam_channel::bounded(2), crossbeam_channel::bounded(0));
    let graph = Graph::new("test");
    graph.add("in", Source::from_channel(inputs)).then("out", Action::to_channel(outputs));
    graph.start().unwrap();
    (1..=2).for_each(|number| sender.send(number).unwrap());
    let results = tokio::task::spawn_blocking(move || results.recv().map(|_| results))
        .await
        .unwrap()
        .unwrap();
    graph.cancel();
    assert!(graph.completion().await.unwrap_err().is_cancelled());
    assert!(results.recv().is_err() && sender.send(3).is_err());
}

#[test]
fn a_channel_without_a_receiver_fails_the_graph() {
    let mut action = Probe::start(Action::to_channel(crossbeam_channel::bounded(1).0));
    action.send(1);
    action.assert_failed_with("no receiver");
}

struct Doubler(Log);

impl Actor for Doubler {
    type Context = Context<Self>;
}

#[derive(Message)]
#[rtype(result = "u32")]
struct Double(u32);

#[derive(Message)]
#[rtype(result = "()")]
struct Note(u32);

impl Handler<Double> for Doubler {
    type Result = u32;

    fn handle(&mut self, Double(number): Double, _: &mut Context<Self>) -> u32 {
        number * 2
    }
}

impl Handler<Note> for Doubler {
    type Result = ();

    fn handle(&mut self, Note(number): Note, context: &mut Context<Self>) {
        self.0.push(number);
        if number == 6 {
            context.terminate();
        }
    }
}

#[actix::test]
async fn blocks_talk_to_an_actor_and_fail_when_it_stops() {
    let (graph, notes) = (Graph::new("test"), Log::default());
    let actor = Doubler(notes.clone()).start();
    graph
        .add("source", Source::new((1..).map(Double)))
        .then("ask", Transform::ask_actor(actor.clone().recipient()).capacity(1))
        .then("wrap", Transform::new(|number| Ok(Note(number))).capacity(1))
        .then("tell", Action::to_actor(actor.recipient()).capacity(1));
    graph.start().unwrap();
    let error = graph.completion().await.unwrap_err();
    assert!(error.cause().unwrap().is::<actix::MailboxError>());
    assert_eq!(notes.get(), [2, 4, 6]);
}

#[actix::test]
async fn an_actor_that_feeds_a_block_is_held_back() {
    let graph = Graph::new("test");
    let buffer = graph.add("buffer", Buffer::new().capacity(1));
    let (feeder, mut receiver) = (buffer.input().clone().start().recipient(), buffer.receiver());
    graph.start().unwrap();
    feeder.send(Feed(1)).await.unwrap().unwrap();
    let mut second = Box::pin(feeder.send(Feed(2)));
    tokio::task::yield_now().await;
    assert!((&mut second).now_or_never().is_none());
    assert_eq!(receiver.recv().await.unwrap(), Some(1));
    second.await.unwrap().unwrap();
    assert_eq!(receiver.recv().await.unwrap(), Some(2));
}
