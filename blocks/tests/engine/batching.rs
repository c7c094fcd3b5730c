use crate::support::*;
use millpond_blocks::{Batch, Graph, testkit::Probe};

#[test]
fn max_wait_is_exact_and_never_makes_an_empty_batch() {
    let mut batch = Probe::start(Batch::new(10).max_wait(200 * MILLISECOND));
    batch.advance(SECOND);
    batch.send(1);
    batch.advance(199 * MILLISECOND);
    batch.send(2);
    batch.assert_holds_back();
    batch.advance(MILLISECOND);
    assert_eq!(batch.ready(), [[1, 2]]);
    batch.advance(SECOND);
    assert!(batch.finish().is_empty());
}

#[tokio::test(start_paused = true)]
async fn max_wait_runs_from_when_the_item_was_accepted() {
    let (graph, started) = (Graph::new("test"), tokio::time::Instant::now());
    let batch = graph.add("batch", Batch::new(10).max_wait(200 * MILLISECOND));
    let mut receiver = batch.receiver();
    graph.start().unwrap();
    batch.send(1).await.unwrap();
    tokio::time::advance(150 * MILLISECOND).await;
    assert_eq!(receiver.recv().await.unwrap(), Some(vec![1]));
    assert_eq!(started.elapsed(), 200 * MILLISECOND);
}

#[test]
fn each_key_has_a_batch_and_a_deadline_of_its_own() {
    let mut batch = Probe::start(Batch::new(3).by_key(|number: &u32| number / 10).max_wait(SECOND));
    batch.send_all([11, 21, 12]);
    batch.advance(SECOND / 2);
    batch.send_all([31, 13, 14]);
    assert_eq!(batch.ready(), [(1, vec![11, 12, 13])]);
    batch.advance(SECOND / 2);
    assert_eq!(batch.ready(), [(2, vec![21])]);
    assert_eq!(batch.finish(), [(3, vec![31]), (1, vec![14])]);
}

#[test]
fn the_largest_batch_goes_early_when_open_ones_fill_the_block() {
    let mut batch = Probe::start(Batch::new(4).by_key(|number: &u32| number / 10).capacity(5));
    batch.send_all([11, 21, 22, 23]);
    batch.assert_holds_back();
    batch.send(31);
    assert_eq!(batch.ready(), [(2, vec![21, 22, 23])]);
}

#[test]
fn thousands_of_keys_never_deadlock() {
    let (mut batch, results) =
        (Probe::start(Batch::new(50).by_key(|number: &u32| number % 3000)), Log::default());
    let (log, mut receiver) = (results.clone(), batch.block().receiver());
    let reading = batch.rig().spawn(async move {
        while let Ok(Some((_, items))) = receiver.recv().await {
            items.into_iter().for_each(|item| log.push(item));
        }
    });
    batch.send_all(1..=20_000);
    batch.complete();
    batch.rig().wait(reading).unwrap();
    assert_eq!(results.sorted(), numbers(1..=20_000));
}

#[test]
fn a_batch_closes_before_it_would_weigh_too_much() {
    let mut batch = Probe::start(Batch::by_weight(10, |weight: &usize| *weight).unbounded());
    batch.send_all([4, 4, 4, 6, 25, 1]);
    assert_eq!(batch.finish(), [vec![4, 4], vec![4, 6], vec![25], vec![1]]);
}

#[test]
fn a_batch_by_weight_holds_two_of_its_batches_by_default() {
    let batch = Probe::start(Batch::by_weight(5000, |_: &u32| 2));
    assert_eq!(fill(batch.rig(), 100_000, |number| batch.block().try_send(number).is_ok()), 5000);
}

#[test]
fn size_and_weight_together() {
    let mut batch = Probe::start(Batch::new(3).max_weight(10, |weight: &usize| *weight));
    batch.send_all([1, 1, 1, 6, 6]);
    assert_eq!(batch.finish(), [vec![1, 1, 1], vec![6], vec![6]]);
}

#[test]
fn an_item_too_heavy_for_the_room_left_sends_the_heaviest_batch_early() {
    let by_letter = Batch::new(100).by_key(|text: &&str| text.as_bytes()[0]);
    let mut batch = Probe::start(by_letter.capacity_by_weight(10, |text| text.len()));
    batch.send_all(["a", "a", "bbbbb"]);
    let block = batch.block().clone();
    let sending = batch.rig().spawn(async move { block.send("cccc").await.is_ok() });
    assert_eq!(batch.ready(), [(b'b', vec!["bbbbb"])]);
    assert!(batch.rig().wait(sending).unwrap());
}
