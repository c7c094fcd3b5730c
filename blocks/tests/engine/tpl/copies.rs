use crate::support::*;
use millpond_blocks::{
    Broadcast, Buffer, Latest, Refusal, Source, Status, WriteOnce,
    testkit::{Probe, Rig},
};

#[test]
fn brc_1_every_target_with_room_gets_every_value() {
    let (rig, logs) = (Rig::new(), <[Log; 4]>::default());
    let broadcast = rig.add("source", Source::new(1..=5)).then("broadcast", Broadcast::new());
    let latest = broadcast.then("latest", Latest::new());
    for (index, log) in logs.iter().enumerate() {
        (if index < 2 { &broadcast } else { &latest }).then(format!("{index}"), log.action());
    }
    rig.start().unwrap();
    assert_eq!(rig.outcome().unwrap()["latest"].dropped, 0);
    assert!(logs.iter().all(|log| log.get() == [1, 2, 3, 4, 5]));
}

#[test]
fn brc_2_3_differs_latest_counts_its_skips_and_delivers_the_final_value() {
    let (rig, script) = (Rig::new(), Script::default().holding_all());
    let latest = rig.add("latest", Latest::new());
    latest.then("slow", script.action().capacity(1));
    rig.start().unwrap();
    rig.wait(latest.send_all(1..=5000)).unwrap();
    latest.complete();
    rig.settle();
    script.release_all();
    let report = rig.outcome().unwrap();
    assert_eq!(script.finished.get(), [1, 5000]);
    assert_eq!((report["latest"].done, report["latest"].dropped), (2, 4998));
}

#[test]
fn brc_4_11_differs_a_broadcast_goes_at_the_pace_of_its_slowest_target() {
    let (rig, fast, slow) = (Rig::new(), Log::default(), Script::default().holding_all());
    let broadcast =
        rig.add("source", Source::new(1..=10)).then("broadcast", Broadcast::new().capacity(3));
    broadcast.then("fast", fast.action());
    broadcast.then("slow", slow.action().capacity(1));
    rig.start().unwrap();
    rig.settle();
    assert_eq!(fast.get(), [1, 2, 3, 4]);
    slow.release_all();
    rig.outcome().unwrap();
    assert_eq!((fast.get(), slow.finished.get()), (numbers(1..=10), numbers(1..=10)));
}

#[test]
fn brc_5_6_10_a_late_link_starts_with_the_newest_value_and_gets_it_once() {
    let mut latest = Probe::start(Latest::new());
    latest.assert_holds_back();
    latest.send_all(1..=3);
    let mut late = latest.block().receiver();
    assert_eq!(ready(latest.rig(), &mut late), [3]);
    latest.send(4);
    assert_eq!(ready(latest.rig(), &mut late), [4]);
    assert_eq!(latest.finish(), [4]);

    let mut after_the_end = latest.block().receiver();
    assert!(
        matches!(latest.rig().wait(read_to_end(&mut after_the_end)), (values, Ok(())) if values == [4])
    );
}

#[derive(Debug)]
struct Counted(Log<()>, bool);

impl Clone for Counted {
    fn clone(&self) -> Self {
        assert!(!self.1, "cannot be cloned");
        self.0.push(());
        Self(self.0.clone(), self.1)
    }
}

#[test]
fn brc_7_9_the_last_link_gets_the_original_and_a_failed_clone_fails_the_block() {
    let clones = Log::default();
    let (mut broadcast, _second) = Probe::start_with(Broadcast::new(), |block| block.receiver());
    broadcast.send_all((0..3).map(|_| Counted(clones.clone(), false)));
    assert_eq!(clones.len(), 3);
    broadcast.send(Counted(clones, true));
    broadcast.assert_failed_with("cannot be cloned");
}

#[test]
fn brc_8_latest_counts_what_no_link_wants_and_a_broadcast_fails() {
    let (rig, evens) = (Rig::new(), Log::default());
    let latest = rig.add("source", Source::new(1..=6)).then("latest", Latest::new());
    latest.link_if(&rig.add("evens", evens.action()), |number| number % 2 == 0);
    rig.start().unwrap();
    assert_eq!(rig.outcome().unwrap()["latest"].dropped, 3);
    assert_eq!(evens.get(), [2, 4, 6]);

    let rig = Rig::new();
    let broadcast = rig.add("source", Source::new(1..=6)).then("broadcast", Broadcast::new());
    broadcast.link_if(&rig.add("evens", evens.action()), |number| number % 2 == 0);
    rig.start().unwrap();
    assert_eq!(rig.outcome().unwrap_err().block(), Some("broadcast"));
}

#[test]
fn a_broadcast_counts_what_a_removed_link_missed() {
    let (mut broadcast, second) = Probe::start_with(Broadcast::new(), |block| block.receiver());
    broadcast.send_all(1..=3);
    drop(second);
    assert_eq!(broadcast.finish(), [1, 2, 3]);
    assert_eq!(broadcast.report().dropped, 3);
}

#[test]
fn once_1_the_first_value_wins_and_completes_the_block() {
    let mut once = Probe::start(WriteOnce::new());
    once.block().try_send(1).unwrap();
    assert!(matches!(once.block().try_send(2).unwrap_err().reason, Refusal::Closed));
    assert_eq!(once.recv(), 1);
    once.assert_completed();
}

#[test]
fn once_2_links_before_and_after_get_the_value() {
    let (rig, [before, after]) = (Rig::new(), <[Log; 2]>::default());
    let once = rig.add("once", WriteOnce::new());
    once.then("before", before.action());
    let target = rig.add("after", after.action());
    rig.start().unwrap();
    once.try_send(7).unwrap();
    rig.wait(once.completion()).unwrap();
    once.link_to(&target);
    rig.outcome().unwrap();
    assert_eq!((before.get(), after.get()), (vec![7], vec![7]));
}

#[test]
fn once_3_it_may_complete_without_a_value() {
    assert_eq!(Probe::start(WriteOnce::<u32>::new()).finish(), NONE);
}

#[test]
fn once_4_differs_the_rest_is_taken_and_counted() {
    let rig = Rig::new();
    let buffer = rig.add("buffer", Buffer::new());
    let mut receiver = buffer.then("once", WriteOnce::new()).receiver();
    rig.start().unwrap();
    rig.wait(buffer.send_all(1..=3)).unwrap();
    assert_eq!(rig.wait(read_to_end(&mut receiver)).0, [1]);
    assert_eq!(status(&rig, "once"), Status::Completed);
    rig.wait(buffer.send_all(4..=5)).unwrap();
    buffer.complete();
    let once = &rig.outcome().unwrap()["once"];
    assert_eq!((once.accepted, once.done, once.dropped), (5, 1, 4));
}

#[test]
fn a_broadcast_keeps_its_capacity_when_filters_split_its_items() {
    let rig = Rig::new();
    let broadcast = rig.add("broadcast", Broadcast::new().capacity(4));
    let _unread = [0, 1, 2].map(|remainder| {
        let target = rig.add(format!("{remainder}"), Buffer::new().capacity(1));
        broadcast.link_if(&target, move |number: &u32| number % 3 == remainder);
        target.receiver()
    });
    rig.start().unwrap();
    assert_eq!(fill(&rig, 100, |number| broadcast.try_send(number).is_ok()), 7);
    assert_eq!(rig.report()["broadcast"].done, 3);
}
