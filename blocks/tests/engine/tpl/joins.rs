use crate::support::*;
use millpond_blocks::{BatchedJoin, Buffer, Join, Refusal, Source, testkit::Rig};

#[test]
fn join_1_8_differs_leftovers_are_counted_and_the_longer_side_released() {
    let rig = Rig::new();
    let join = rig.add("join", Join::<(u32, u32)>::new().capacity(1));
    rig.add("short", Source::new(1..=2)).link_to(&join.inputs.0);
    rig.add("long", Source::new(11..=20)).link_to(&join.inputs.1);
    let mut receiver = join.receiver();
    rig.start().unwrap();
    assert_eq!(rig.wait(read_to_end(&mut receiver)).0, [(1, 11), (2, 12)]);
    let report = rig.outcome().unwrap();
    assert_adds_up(&report);
    assert_eq!((report["join"].accepted, report["join"].done, report["join"].dropped), (12, 4, 8));
}

#[test]
fn join_2_it_completes_when_one_side_is_spent() {
    let rig = Rig::new();
    let join = rig.add("join", Join::<(u32, u32)>::new());
    let ((left, right), mut receiver) = (&join.inputs, join.receiver());
    rig.start().unwrap();
    rig.wait(left.send_all(1..=2)).unwrap();
    left.complete();
    rig.wait(right.send_all(11..=12)).unwrap();
    rig.settle();
    assert!(matches!(right.try_send(13).unwrap_err().reason, Refusal::Closed));
    assert!(matches!(rig.wait(read_to_end(&mut receiver)), (pairs, Ok(())) if pairs.len() == 2));
}

#[test]
fn join_3_capacity_is_per_input() {
    let rig = Rig::new();
    let join = rig.add("join", Join::<(u32, u32)>::new().capacity(2));
    let ((left, right), mut receiver) = (&join.inputs, join.receiver());
    rig.start().unwrap();
    let fill_both =
        || [left, right].map(|side| fill(&rig, 5, |number| side.try_send(number).is_ok()));
    assert_eq!(fill_both(), [2, 2]);
    rig.wait(receiver.recv()).unwrap();
    assert_eq!(fill_both(), [1, 1]);
}

#[test]
fn join_7_9_differs_a_failure_on_one_side_delivers_the_pairs_before_it() {
    let rig = Rig::new();
    let join = rig.add("join", Join::<(u32, u32)>::new());
    let left = rig.add("left", Script::default().failing([2]).transform());
    left.link_to(&join.inputs.0);
    let mut receiver = join.receiver();
    rig.start().unwrap();
    rig.wait(join.inputs.1.send_all(1..=3)).unwrap();
    _ = rig.wait(left.send_all(1..=3));
    let (pairs, end) = rig.wait(read_to_end(&mut receiver));
    assert_eq!(pairs, [(1, 1)]);
    assert_bad_item(&end.unwrap_err(), "left", 2);
    assert_eq!(rig.report()["join"].abandoned, 2);
}

#[test]
fn join_10_three_inputs() {
    let rig = Rig::new();
    let join = rig.add("join", Join::<(u32, char, bool)>::new());
    let mut receiver = join.receiver();
    rig.start().unwrap();
    rig.wait(join.inputs.0.send_all([1, 2])).unwrap();
    rig.wait(join.inputs.1.send_all(['a', 'b'])).unwrap();
    assert_eq!(ready(&rig, &mut receiver), []);
    join.inputs.2.try_send(true).unwrap();
    assert_eq!(ready(&rig, &mut receiver), [(1, 'a', true)]);
}

#[test]
fn join_11_differs_one_source_may_feed_both_inputs() {
    let rig = Rig::new();
    let (source, join) =
        (rig.add("source", Source::new(1..=4)), rig.add("join", Join::<(u32, u32)>::new()));
    source.link_to(&join.inputs.0);
    source.link_to(&join.inputs.1);
    let mut receiver = join.receiver();
    rig.start().unwrap();
    assert_eq!(rig.wait(read_to_end(&mut receiver)).0, [(1, 2), (3, 4)]);
}

#[test]
fn a_tuple_weighs_what_its_heaviest_item_does() {
    let rig = Rig::new();
    let join = rig.add("join", Join::<(u32, u32)>::new());
    rig.add("heavy", Source::new(0..100).weight(|_| 512)).link_to(&join.inputs.0);
    rig.add("light", Source::new(0..100)).link_to(&join.inputs.1);
    let mut receiver = join.then("buffer", Buffer::new()).receiver();
    rig.start().unwrap();
    rig.settle();
    assert_eq!(rig.report()["buffer"].accepted, 2);
    assert_eq!(rig.wait(read_to_end(&mut receiver)).0.len(), 100);
}

#[test]
fn bj_1_3_the_size_counts_all_inputs_and_it_ends_when_all_have() {
    let rig = Rig::new();
    let join = rig.add("join", BatchedJoin::<(u32, u32)>::new(3));
    let ((left, right), mut receiver) = (&join.inputs, join.receiver());
    rig.start().unwrap();
    rig.wait(left.send_all(1..=2)).unwrap();
    rig.settle();
    rig.wait(right.send_all(11..=14)).unwrap();
    rig.settle();
    left.try_send(3).unwrap();
    left.complete();
    assert_eq!(ready(&rig, &mut receiver), [(vec![1, 2], vec![11]), (vec![], vec![12, 13, 14])]);
    right.try_send(15).unwrap();
    right.complete();
    assert_eq!(rig.wait(read_to_end(&mut receiver)).0, [(vec![3], vec![15])]);
    assert_eq!(rig.outcome().unwrap()["join"].done, 8);
}

#[test]
fn bj_2_differs_it_is_bounded_and_can_be_flushed() {
    let rig = Rig::new();
    let join = rig.add("join", BatchedJoin::<(u32, u32, u32)>::new(3).capacity(4));
    let mut receiver = join.receiver();
    rig.start().unwrap();
    assert_eq!(fill(&rig, 10, |number| join.inputs.2.try_send(number).is_ok()), 4);
    join.flush();
    let lists: Vec<_> = ready(&rig, &mut receiver).into_iter().map(|(_, _, third)| third).collect();
    assert_eq!(lists, [vec![1, 2, 3], vec![4]]);
}
