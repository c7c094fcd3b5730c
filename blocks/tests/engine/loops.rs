use crate::support::*;
use millpond_blocks::{
    Batch, BatchedJoin, Buffer, Graph, Join, LinkOptions, Source, Status, Transform, TransformMany,
    testkit::Rig,
};

/// The children of a node in a binary tree of `size` nodes, numbered from 1.
fn children(
    size: u32,
    visited: &Log,
) -> impl Fn(u32) -> anyhow::Result<std::ops::RangeInclusive<u32>> + use<> {
    let visited = visited.clone();
    move |node| {
        visited.push(node);
        Ok(2 * node..=size.min(2 * node + 1))
    }
}

#[test]
fn net_8_9_differs_a_loop_cannot_deadlock_and_completes_by_itself() {
    for (capacity, parallelism) in [(1, 1), (4, 1), (4, 4)] {
        let (rig, visited) = (Rig::new(), Log::default());
        let visit = TransformMany::new(children(1023, &visited))
            .capacity(capacity)
            .parallelism(parallelism);
        let visit = rig.add("root", Source::new([1])).then("visit", visit);
        visit.link_with(&visit, LinkOptions::new().feedback());
        rig.start().unwrap();
        assert_adds_up(&rig.outcome().unwrap());
        assert_eq!(visited.sorted(), numbers(1..=1023));
    }
}

#[test]
fn net_7_a_loop_fed_from_outside_waits_for_complete() {
    let (rig, zeros) = (Rig::new(), Log::default());
    let countdown = rig.add("countdown", Transform::new(|number: u32| Ok(number - 1)));
    countdown.link_with(&countdown, LinkOptions::new().feedback().filter(|&number| number > 0));
    countdown.then("zeros", zeros.action());
    rig.start().unwrap();
    for round in 1..=2 {
        countdown.try_send(3).unwrap();
        rig.settle();
        assert_eq!((zeros.len(), status(&rig, "countdown")), (round, Status::Running));
    }
    countdown.complete();
    assert_eq!(rig.outcome().unwrap()["countdown"].done, 6);
}

#[test]
fn outside_input_waits_while_the_block_is_over_its_bound() {
    let (rig, script) = (Rig::new(), Script::default().holding([2]));
    let calls = script.clone();
    let expand =
        move |number| calls.call(number).map(|number| if number == 1 { 2..9 } else { 0..0 });
    let expand = rig.add("expand", TransformMany::new(expand).capacity(3));
    expand.link_with(&expand, LinkOptions::new().feedback());
    rig.start().unwrap();
    expand.try_send(1).unwrap();
    rig.settle();
    assert_eq!(rig.report()["expand"].accepted, 8);
    assert!(expand.try_send(9).unwrap_err().is_full());
    script.release_all();
    rig.wait(expand.send(9)).unwrap();
}

#[test]
fn a_batch_in_a_loop_is_flushed_when_nothing_else_can_move() {
    let (rig, visited) = (Rig::new(), Log::default());
    let batch = rig.add("root", Source::new([1])).then("batch", Batch::new(10));
    let split = batch.then("split", TransformMany::new(|batch: Vec<u32>| Ok(batch)));
    split
        .then("visit", TransformMany::new(children(100, &visited)))
        .link_with(&batch, LinkOptions::new().feedback());
    rig.start().unwrap();
    rig.outcome().unwrap();
    assert_eq!(visited.sorted(), numbers(1..=100));
}

#[test]
fn a_failure_ends_an_endless_loop_wherever_it_happens() {
    for bad in ["before", "first", "second", "after"] {
        let rig = Rig::new();
        let block =
            |name| Script::default().failing((name == bad).then_some(50)).transform().capacity(2);
        let first = rig
            .add("source", Source::new(1..))
            .then("before", block("before"))
            .then("first", block("first"));
        let second = first.then("second", block("second"));
        second.link_with(&first, LinkOptions::new().feedback().filter(|&number| number == 1));
        let _unread =
            second.then("after", block("after")).then("end", Buffer::new().unbounded()).receiver();
        rig.start().unwrap();
        assert_bad_item(&rig.outcome().unwrap_err(), bad, 50);
        assert_adds_up(&rig.report());
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_loop_never_completes_early_on_real_threads() {
    for _ in 0..200 {
        let (graph, visited) = (Graph::new("test"), Log::default());
        let queue = graph.add("root", Source::new([1])).then("queue", Buffer::new().capacity(2));
        let fetch = Transform::new_async(|node| async move {
            tokio::task::yield_now().await;
            Ok(node)
        });
        let visit = queue
            .then("fetch", fetch.parallelism(3))
            .then("visit", TransformMany::new(children(20, &visited)));
        visit.link_with(&queue, LinkOptions::new().feedback());
        graph.start().unwrap();
        graph.completion().await.unwrap();
        assert_eq!(visited.sorted(), numbers(1..=20));
    }
}

#[test]
fn any_link_of_a_loop_may_be_the_feedback() {
    let (rig, visited) = (Rig::new(), Log::default());
    let visit =
        rig.add("root", Source::new([1])).then("visit", TransformMany::new(children(20, &visited)));
    let again = rig.add("again", Buffer::new());
    visit.link_with(&again, LinkOptions::new().feedback());
    again.link_to(&visit);
    rig.start().unwrap();
    rig.outcome().unwrap();
    assert_eq!(visited.sorted(), numbers(1..=20));
}

#[test]
fn joins_in_a_loop_do_not_keep_it_from_completing() {
    let (rig, visited) = (Rig::new(), Log::default());
    let batch = rig.add("batch", BatchedJoin::<(u32, u32)>::new(10));
    rig.add("root", Source::new([1])).link_to(&batch.inputs.0);
    let pair = rig.add("pair", Join::<(u32, u32)>::new());
    rig.add("spares", Source::new(0..50)).link_to(&pair.inputs.1);
    batch
        .then(
            "split",
            TransformMany::new(|(old, new): (Vec<u32>, Vec<u32>)| Ok([old, new].concat())),
        )
        .link_to(&pair.inputs.0);
    let nodes = pair.then("first", Transform::new(|(node, _)| Ok(node)));
    nodes
        .then("visit", TransformMany::new(children(20, &visited)))
        .link_with(&batch.inputs.1, LinkOptions::new().feedback());
    rig.start().unwrap();
    assert_eq!(rig.outcome().unwrap()["pair"].dropped, 30);
    assert_eq!(visited.sorted(), numbers(1..=20));
}

#[test]
fn a_link_from_a_completed_block_can_be_a_loops_only_input() {
    let rig = Rig::new();
    let (ended, circle) = (rig.add("ended", Source::new(NONE)), rig.add("circle", Buffer::new()));
    let _reader = ended.receiver();
    circle.link_with(&circle, LinkOptions::new().feedback());
    rig.start().unwrap();
    rig.settle();
    ended.link_to(&circle);
    assert_eq!(rig.outcome().unwrap()["circle"].accepted, 0);
}
