use crate::support::*;
use millpond_blocks::{
    Batch, Buffer, Error, Source, Status, Transform,
    testkit::{Probe, Rig},
};

#[test]
fn err_1_the_items_after_a_failure_are_counted_as_abandoned() {
    let script = Script::default().holding([1]).failing([3]);
    let mut action = Probe::start(script.action());
    action.send_all(1..=6);
    script.release_all();
    action.assert_failed_with("bad item 3");
    let report = action.report();
    assert_eq!((report.done, report.failed, report.abandoned), (2, 1, 3));
}

#[test]
fn err_2_differs_unread_results_survive_a_failure() {
    let mut transform = Probe::start(Script::default().failing([4]).transform());
    transform.send_all(1..=4);
    transform.assert_failed_with("bad item 4");
    assert_eq!(transform.ready(), [1, 2, 3]);
}

#[test]
fn err_3_differs_the_error_is_flat_in_every_block() {
    let rig = Rig::new();
    let first = rig.add("first", Script::default().failing([1]).transform());
    let last = first
        .then("second", Buffer::new())
        .then("third", Buffer::new())
        .then("last", Log::default().action());
    rig.start().unwrap();
    first.try_send(1).unwrap();
    let error = rig.wait(last.completion()).unwrap_err();
    assert_bad_item(&error, "first", 1);
    assert_eq!(format!("{:#}", anyhow::Error::from(error)), "block \"first\" failed: bad item 1");
}

#[test]
fn err_4_5_other_calls_end_first_and_each_error_is_counted() {
    let script = Script::default().holding(1..=3).failing(1..=3);
    let mut action = Probe::start(script.action().parallelism(3));
    action.send_all(1..=3);
    script.release(2);
    assert_eq!(action.report().status, Status::Running);
    assert!(action.block().try_send(4).is_err());
    script.release_all();
    action.assert_failed_with("bad item 2");
    assert_eq!(action.report().failed, 3);
}

#[test]
fn err_6_13_differs_no_error_is_taken_for_a_cancellation() {
    let mut transform =
        Probe::start(Transform::new(|_: u32| Err::<u32, _>(Error::Cancelled.into())));
    transform.send(1);
    assert!(!transform.assert_failed_with("cancelled").is_cancelled());
}

#[test]
fn err_12_14_15_differs_nothing_passes_a_failed_item() {
    let script = Script::default().holding([2, 5]).failing([2]);
    let mut transform = Probe::start(script.async_transform().parallelism(3));
    transform.send_all(1..=5);
    script.release(2);
    transform.rig().settle();
    script.release(5);
    assert_eq!(transform.read_to_end().0, [1]);
}

#[test]
fn can_2_a_token_that_is_already_cancelled() {
    let (rig, token) = (Rig::new(), tokio_util::sync::CancellationToken::new());
    token.cancel();
    rig.cancel_on(token);
    let action = rig.add("action", Log::default().action());
    rig.start().unwrap();
    assert!(action.try_send(1).is_err());
    assert!(rig.outcome().unwrap_err().is_cancelled());
}

#[test]
fn can_3_net_17_differs_a_cancel_is_not_passed_on_as_completion() {
    let (rig, batches, script) =
        (Rig::new(), Log::<Vec<u32>>::default(), Script::default().holding([3]));
    let transform = rig.add("source", Source::new(1..=5)).then("transform", script.transform());
    transform.then("batch", Batch::new(5)).then("sink", batches.action());
    rig.start().unwrap();
    rig.settle();
    rig.cancel();
    script.release_all();
    rig.outcome().unwrap_err();
    assert_eq!((batches.len(), status(&rig, "sink")), (0, Status::Cancelled));
}

#[test]
fn can_5_differs_an_error_after_a_cancel_leaves_it_cancelled() {
    let script = Script::default().holding_all().failing([1]);
    let mut action = Probe::start(script.action());
    action.send(1);
    action.rig().cancel();
    script.release_all();
    assert!(action.rig().outcome().unwrap_err().is_cancelled());
}

#[test]
fn net_1_2_6_differs_a_failure_reaches_upstream_and_sideways() {
    let rig = Rig::new();
    let buffer = rig.add("buffer", Buffer::new().capacity(2));
    buffer.then("bad", Script::default().failing([1]).action().capacity(1));
    buffer.then("good", Log::default().action().capacity(1));
    rig.start().unwrap();
    assert!(rig.wait(buffer.send_all(1..)).is_err());
    rig.outcome().unwrap_err();
    assert!(rig.report().blocks.iter().all(|block| block.status == Status::Failed));
}

#[test]
fn net_4_5_15_differs_a_late_failure_of_one_source_is_not_lost() {
    let (rig, sink) = (Rig::new(), Script::default().holding_all());
    let target = rig.add("good", Source::new(1..=5)).then("sink", sink.action());
    let bad = rig.add("bad", Script::default().failing([9]).transform());
    bad.link_to(&target);
    rig.start().unwrap();
    rig.settle();
    bad.try_send(9).unwrap();
    rig.settle();
    sink.release_all();
    assert_bad_item(&rig.wait(target.completion()).unwrap_err(), "bad", 9);
    assert_eq!(sink.finished.get(), numbers(1..=5));
    assert_eq!(status(&rig, "good"), Status::Completed);
}
