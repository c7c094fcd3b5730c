use crate::support::*;
use millpond_blocks::{
    Batch, Buffer, Error, Graph, Handle, Input, Link, Output, Receiver, SendError, Transform,
    TransformMany,
};
use tokio::time::Instant;

async fn run_every_style() {
    let (graph, results) = (Graph::new("test"), Log::default());
    let head = graph.add("buffer", Buffer::new().capacity(16));
    let nap = |number| async move {
        tokio::time::sleep(MILLISECOND).await;
        Ok(number)
    };
    head.then("sync", Transform::new(Ok))
        .then("parallel", Transform::new(Ok).parallelism(3))
        .then("async", Transform::new_async(nap).parallelism(200))
        .then("batch", Batch::new(7).max_wait(MILLISECOND))
        .then("split", TransformMany::new(|batch: Vec<u32>| Ok(batch)))
        .then("collect", results.action());
    graph.start().unwrap();
    head.send_all(1..=2000).await.unwrap();
    head.complete();
    tokio::time::timeout(60 * SECOND, graph.completion()).await.unwrap().unwrap();
    assert_eq!(results.get(), numbers(1..=2000));
}

#[tokio::test(flavor = "multi_thread")]
async fn on_a_multi_thread_runtime() {
    run_every_style().await;
    tokio::spawn(run_every_style()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn on_one_worker_thread() {
    tokio::spawn(run_every_style()).await.unwrap();
}

#[tokio::test]
async fn on_a_current_thread_runtime() {
    run_every_style().await;
}

#[tokio::test(start_paused = true)]
async fn under_a_paused_clock() {
    run_every_style().await;
}

#[actix::test]
async fn in_an_actix_system() {
    run_every_style().await;
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_stands_still_while_sync_code_works() {
    let (graph, started) = (Graph::new("test"), Instant::now());
    let slow = |number: u32| {
        std::thread::sleep(10 * MILLISECOND);
        Ok(number)
    };
    let head = graph.add("slow", Transform::new(slow));
    let mut receiver = head.receiver();
    graph.start().unwrap();
    head.send_all(1..=3).await.unwrap();
    head.complete();
    let (results, _) = tokio::time::timeout(SECOND, read_to_end(&mut receiver)).await.unwrap();
    assert_eq!((results, started.elapsed()), (vec![1, 2, 3], std::time::Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn an_idle_graph_sets_no_timer() {
    let graph = Graph::new("test");
    let head = graph.add("batch", Batch::new(2).max_wait(SECOND));
    let mut receiver = head.receiver();
    graph.start().unwrap();
    head.send(1).await.unwrap();
    tokio::task::yield_now().await;
    head.send(2).await.unwrap();
    receiver.recv().await.unwrap();

    // With any timer set, the paused clock would jump to it while this waits for another thread.
    let (idle_since, (done, is_done)) = (Instant::now(), tokio::sync::oneshot::channel());
    std::thread::spawn(move || {
        std::thread::sleep(20 * MILLISECOND);
        done.send(())
    });
    is_done.await.unwrap();
    assert_eq!(idle_since, Instant::now());
}

#[test]
fn handles_cross_threads_whatever_the_items() {
    fn shareable<T: Send + Sync>() {}
    type NotSync = std::cell::Cell<u32>;
    shareable::<(Graph, Link, Error, SendError<u32>)>();
    shareable::<(Handle<NotSync, NotSync>, Input<NotSync>, Output<NotSync>, Receiver<NotSync>)>();
}
