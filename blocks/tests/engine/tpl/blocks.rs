use crate::support::*;
use futures::{FutureExt, StreamExt, stream};
use millpond_blocks::{
    Action, Buffer, Composite, Discard, Input, LinkOptions, Refusal, Source, Status, Transform,
    TransformMany,
    testkit::{Gate, Probe, Rig},
};
use std::sync::{Arc, OnceLock};

#[test]
fn buf_1_2_4_9_a_buffer_is_a_bounded_queue() {
    let mut buffer = Probe::start(Buffer::new().capacity(3));
    buffer.send_all([Some(1), None, Some(3)]);
    buffer.assert_full(Some(4));
    assert_eq!(buffer.recv(), Some(1));
    buffer.send(Some(6));
    buffer.complete();
    buffer.complete();
    assert!(matches!(buffer.block().try_send(None).unwrap_err().reason, Refusal::Closed));
    assert_eq!(buffer.report().status, Status::Running);
    assert_eq!(buffer.finish(), [None, Some(3), Some(6)]);
}

#[test]
fn buf_3_8_any_number_of_senders_wait_and_are_served_in_order() {
    let mut buffer = Probe::start(Buffer::new().capacity(1));
    for number in 1..=1000 {
        let block = buffer.block().clone();
        buffer.rig().spawn(async move { block.send(number).await.unwrap() });
    }
    assert_eq!(buffer.report().accepted, 1);
    assert_eq!(buffer.ready(), numbers(1..=1000));
}

#[test]
fn buf_7_a_waiting_sender_is_not_overtaken() {
    let mut buffer = Probe::start(Buffer::new().capacity(1));
    buffer.send(1);
    let block = buffer.block().clone();
    let mut waiting = Box::pin(block.send(2));
    assert!((&mut waiting).now_or_never().is_none());
    assert_eq!(buffer.recv(), 1);
    buffer.assert_full(3);
    buffer.rig().wait(waiting).unwrap();
    assert_eq!(buffer.finish(), [2]);
}

#[test]
fn act_2_3_running_items_take_room_and_a_place() {
    let script = Script::default().holding_all();
    let mut action = Probe::start(script.action().capacity(10).parallelism(3));
    action.send_all(1..=10);
    action.assert_full(11);
    let block = &action.rig().snapshot()["block"];
    assert_eq!((block.running, block.queued), (3, 7));
    script.release_all();
}

#[test]
fn act_5_parallelism_may_be_unlimited() {
    let script = Script::default().holding_all();
    Probe::start(script.async_transform().parallelism(usize::MAX)).send_all(1..=200);
    assert_eq!(script.started.len(), 200);
}

#[test]
#[should_panic = "waits for 1 call to return"]
fn act_8_a_call_that_waits_to_send_to_its_own_full_block_is_stuck_and_says_so() {
    let own = Arc::new(OnceLock::<Input<u32>>::new());
    let input = own.clone();
    let resend = move |number| {
        let input = input.get().unwrap().clone();
        async move { Ok(input.send(number).await?) }
    };
    let mut action = Probe::start(Action::new_async(resend).capacity(1));
    own.set(action.block().input().clone()).unwrap();
    action.send_all([1, 2]);
}

#[test]
fn act_9_a_follow_up_after_complete_is_refused() {
    let (own, gate) = (Arc::new(OnceLock::<Input<u32>>::new()), Gate::new());
    let input = own.clone();
    let mut action = Probe::start(Action::new(
        gate.holding(move |number| Ok(input.get().unwrap().try_send(number)?)),
    ));
    own.set(action.block().input().clone()).unwrap();
    action.send(1);
    action.complete();
    gate.open();
    action.assert_failed_with("closed");
}

#[test]
fn trf_1_2_7_queued_running_and_unread_share_one_capacity() {
    let script = Script::default().holding([3]);
    let mut transform = Probe::start(script.transform().capacity(4));
    transform.send_all(1..=4);
    transform.assert_full(5);
    assert_eq!(transform.recv(), 1);
    transform.send(5);
    transform.assert_full(6);
    script.release_all();
    assert_eq!(transform.finish(), [2, 3, 4, 5]);
}

#[test]
fn trf_4_5_unordered_results_pass_a_held_item() {
    let script = Script::default().holding(1..=3);
    let mut transform =
        Probe::start(script.async_transform().parallelism(3).capacity(5).unordered());
    transform.send_all(1..=3);
    for item in [3, 2] {
        script.release(item);
        assert_eq!(transform.ready(), [item]);
    }
    for item in 4..=100 {
        transform.send(item);
        assert_eq!(transform.recv(), item);
    }
}

#[test]
fn many_1_9_an_input_may_give_nothing() {
    let mut many = Probe::start(
        TransformMany::new(|number: u32| Ok(vec![number; number as usize])).capacity(1),
    );
    many.send_all([0, 0, 0, 0, 0, 1]);
    assert_eq!(many.recv(), 1);
    many.send(2);
    assert_eq!(many.finish(), [2, 2]);
    assert_eq!((many.report().done, many.report().emitted), (7, 3));
}

#[test]
fn many_2_3_differs_a_sequence_is_pulled_only_as_there_is_room() {
    let pulled = Log::default();
    let log = pulled.clone();
    let thousand = move |_: u32| {
        let log = log.clone();
        Ok((1..=1000).inspect(move |&number| log.push(number)))
    };
    let mut many = Probe::start(TransformMany::new(thousand).capacity(2));
    many.send(0);
    assert_eq!(pulled.len(), 2);
    many.assert_full(0);
    assert_eq!(many.recv(), 1);
    assert_eq!(pulled.len(), 3);
    assert_eq!(many.finish(), numbers(2..=1000));
}

/// Input `n` gives `n1`, waits for its gate, and gives `n2`.
fn halves(script: &Script, parallelism: usize, is_async: bool, ordered: bool) -> Probe<u32, u32> {
    let (script, shared) = (script.clone(), Arc::new(script.clone()));
    let iterator = move |input: u32| {
        let script = script.clone();
        Ok((1..=2).map(move |half| script.call(input * 10 + half)))
    };
    let stream = move |input: u32| {
        let script = shared.clone();
        stream::iter(1..=2).then(move |half| {
            let script = script.clone();
            async move { script.call_async(input * 10 + half).await }
        })
    };
    let (sync, not_sync) = (TransformMany::try_new(iterator), TransformMany::from_stream(stream));
    match (is_async, ordered) {
        (false, true) => Probe::start(sync.parallelism(parallelism)),
        (false, false) => Probe::start(sync.parallelism(parallelism).unordered()),
        (true, true) => Probe::start(not_sync.parallelism(parallelism)),
        (true, false) => Probe::start(not_sync.parallelism(parallelism).unordered()),
    }
}

#[test]
fn many_4_5_11_ordered_results_stream_out_for_the_oldest_input_only() {
    for is_async in [false, true] {
        let script = Script::default().holding([12, 22, 32]);
        let mut many = halves(&script, 3, is_async, true);
        many.send_all(1..=3);
        assert_eq!(script.finished.sorted(), [11, 21, 31]);
        script.release(22);
        assert_eq!(many.ready(), [11]);
        script.release_all();
        assert_eq!(many.finish(), [12, 21, 22, 31, 32]);
    }
}

#[test]
fn many_6_10_unordered_results_interleave() {
    for is_async in [false, true] {
        let script = Script::default().holding([12, 22]);
        let mut many = halves(&script, 2, is_async, false);
        many.send(1);
        many.send(2);
        script.release(22);
        assert_eq!(many.ready(), [11, 21, 22]);
        script.release(12);
        assert_eq!(many.finish(), [12]);
    }
}

#[test]
fn many_7_differs_results_before_a_failure_are_all_delivered() {
    let mut many =
        Probe::start(TransformMany::try_new(|_: u32| Ok([Ok(1), Ok(2), Err(BadItem(3))])));
    many.send(0);
    many.assert_failed_with("bad item 3");
    assert_eq!(many.ready(), [1, 2]);
}

#[test]
fn many_8_differs_a_cancel_drops_a_paused_stream() {
    let script = Script::default().holding([12]);
    let mut many = halves(&script, 1, true, true);
    many.send(1);
    many.rig().cancel();
    assert!(many.read_to_end().1.unwrap_err().is_cancelled());
    assert_eq!(script.finished.get(), [11]);
}

#[test]
fn nul_1_differs_discard_counts_and_completes() {
    let rig = Rig::new();
    rig.add("source", Source::new(1..=3)).then("discard", Discard::new());
    rig.start().unwrap();
    let discard = &rig.outcome().unwrap()["discard"];
    assert_eq!((discard.accepted, discard.dropped, discard.done), (3, 3, 0));
}

fn two_steps(
    script: &Script,
) -> impl millpond_blocks::Block<Handle = millpond_blocks::Handle<u32, u32>> {
    let first = script.transform().capacity(2);
    Composite::new(|inside| {
        let first = inside.add("first", first);
        let second =
            first.then("second", Transform::new(|number: u32| Ok(number * 10)).capacity(3));
        (first.input().clone(), second.output().clone())
    })
}

#[test]
fn enc_1_3_a_composite_holds_what_its_blocks_do_and_completes() {
    let mut composite = Probe::start(two_steps(&Script::default()));
    composite.send_all(1..=5);
    composite.assert_full(6);
    assert_eq!(composite.finish(), [10, 20, 30, 40, 50]);
}

#[test]
fn enc_2_differs_an_inner_failure_reaches_the_composite() {
    let mut composite = Probe::start(two_steps(&Script::default().failing([1])));
    composite.send(1);
    assert_bad_item(
        &composite.rig().wait(composite.block().completion()).unwrap_err(),
        "block/first",
        1,
    );
}

#[test]
fn enc_4_differs_a_link_limit_holds_for_a_composite() {
    let rig = Rig::new();
    let (source, composite) =
        (rig.add("source", Source::new(1..=5)), rig.add("outer", two_steps(&Script::default())));
    source.link_with(&composite, LinkOptions::new().limit(2));
    let mut receiver = composite.then("after", Buffer::new()).receiver();
    rig.start().unwrap();
    assert_eq!(rig.wait(read_to_end(&mut receiver)).0, [10, 20]);
    assert!(rig.report().block("after").is_some());
}
