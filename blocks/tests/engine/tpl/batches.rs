use crate::support::*;
use millpond_blocks::{
    Batch, Source,
    testkit::{Probe, Rig},
};

#[test]
fn bat_1_2_a_batch_closes_on_size_and_completion() {
    let mut batch = Probe::start(Batch::new(3));
    batch.send_all(1..=7);
    assert_eq!(batch.ready(), [[1, 2, 3], [4, 5, 6]]);
    batch.advance(SECOND);
    batch.assert_holds_back();
    assert_eq!(batch.finish(), [[7]]);
}

#[test]
fn bat_3_a_flush_covers_what_came_before_it_and_is_not_remembered() {
    let mut batch = Probe::start(Batch::new(3));
    let block = batch.block().clone();
    (1..=2).for_each(|number| block.try_send(number).unwrap());
    block.flush();
    block.flush();
    (3..=6).for_each(|number| block.try_send(number).unwrap());
    assert_eq!(batch.ready(), [vec![1, 2], vec![3, 4, 5]]);
}

#[test]
fn bat_5_capacity_counts_single_items() {
    let mut batch = Probe::start(Batch::new(3).capacity(7));
    batch.send_all(1..=7);
    batch.assert_full(8);
    assert_eq!(batch.recv(), [1, 2, 3]);
    batch.send_all(8..=10);
    batch.assert_full(11);
}

#[test]
fn bat_10_a_cancel_flushes_nothing() {
    let mut batch = Probe::start(Batch::new(3));
    batch.send_all(1..=5);
    batch.rig().cancel();
    assert!(batch.read_to_end().0.is_empty());
    assert_eq!(batch.report().abandoned, 5);
}

#[test]
fn bat_10_differs_a_failure_upstream_flushes() {
    let rig = Rig::new();
    let bad =
        rig.add("source", Source::new(1..)).then("bad", Script::default().failing([6]).transform());
    let mut receiver = bad.then("batch", Batch::new(3)).receiver();
    rig.start().unwrap();
    let (batches, end) = rig.wait(read_to_end(&mut receiver));
    assert_eq!(batches, [vec![1, 2, 3], vec![4, 5]]);
    assert_bad_item(&end.unwrap_err(), "bad", 6);
}

#[test]
fn bat_12_an_unread_short_batch_takes_room() {
    let mut batch = Probe::start(Batch::new(5).capacity(5));
    batch.send_all(1..=2);
    batch.block().flush();
    batch.send_all(3..=5);
    batch.assert_full(6);
    assert_eq!(batch.ready(), [[1, 2]]);
    batch.send_all(6..=7);
    assert_eq!(batch.ready(), [[3, 4, 5, 6, 7]]);
}

#[test]
fn bat_13_differs_max_wait_runs_from_the_oldest_item() {
    let mut batch = Probe::start(Batch::new(100).max_wait(450 * MILLISECOND));
    for number in 1..=10 {
        batch.send(number);
        batch.advance(100 * MILLISECOND);
    }
    assert_eq!(batch.ready(), [[1, 2, 3, 4, 5], [6, 7, 8, 9, 10]]);
}

#[test]
fn bat_14_differs_a_flush_does_not_reach_items_that_wait_upstream() {
    let rig = Rig::new();
    let source = rig.add("source", millpond_blocks::Buffer::new());
    let batch = source.then("batch", Batch::new(5).capacity(5));
    let mut receiver = batch.receiver();
    rig.start().unwrap();
    rig.wait(source.send_all(1..=7)).unwrap();
    rig.settle();
    batch.flush();
    assert_eq!(ready(&rig, &mut receiver), [[1, 2, 3, 4, 5]]);
    batch.flush();
    assert_eq!(ready(&rig, &mut receiver), [[6, 7]]);
}
