use crate::support::*;
use millpond_blocks::{
    Broadcast, Buffer, Discard, Handle, LinkOptions, Receiver, Source, Status, testkit::Rig,
};

fn target(rig: &Rig, name: &str, capacity: usize) -> (Handle<u32, u32>, Receiver<u32>) {
    let buffer = rig.add(name, Buffer::new().capacity(capacity));
    let receiver = buffer.receiver();
    (buffer, receiver)
}

fn is_even(number: &u32) -> bool {
    number.is_multiple_of(2)
}

#[test]
fn link_2_3_differs_plain_links_with_room_take_turns() {
    let rig = Rig::new();
    let source = rig.add("source", Source::new(1..=6));
    let [(first, mut firsts), (second, mut seconds)] =
        ["first", "second"].map(|name| target(&rig, name, 2));
    source.link_to(&first);
    source.link_to(&second);
    rig.start().unwrap();
    rig.settle();
    assert_eq!(ready(&rig, &mut seconds), [2, 4, 5, 6]);
    assert_eq!(ready(&rig, &mut firsts), [1, 3]);
}

#[test]
fn link_5_18_differs_a_limit_removes_the_link_and_so_completes_its_target() {
    let (rig, [limited, rest]) = (Rig::new(), <[Log; 2]>::default());
    let source = rig.add("source", Buffer::new());
    source.link_with(
        &rig.add("limited", limited.action()),
        LinkOptions::new().filter(is_even).limit(2),
    );
    source.then("rest", rest.action());
    rig.start().unwrap();
    rig.wait(source.send_all(1..=8)).unwrap();
    rig.settle();
    assert_eq!((limited.get(), rest.get()), (vec![2, 4], vec![1, 3, 5, 6, 7, 8]));
    assert_eq!(status(&rig, "limited"), Status::Completed);
}

#[test]
fn link_7_differs_an_item_that_no_link_takes_fails_the_block() {
    let (rig, evens) = (Rig::new(), Log::default());
    rig.add("source", Source::new([2, 3, 4, 6]))
        .link_if(&rig.add("evens", evens.action()), is_even);
    rig.start().unwrap();
    assert!(
        format!("{:#}", rig.outcome().unwrap_err())
            .contains("\"source\" failed: no link takes an item")
    );
    assert_eq!(evens.get(), [2]);
    assert_eq!(rig.report()["source"].failed, 1);
}

#[test]
fn link_6_8_9_16_a_matching_item_waits_for_room_and_is_asked_about_once() {
    let (rig, asked, odds) = (Rig::new(), Log::default(), Log::default());
    let source = rig.add("source", Buffer::new());
    let (evens, mut receiver) = target(&rig, "evens", 1);
    let log = asked.clone();
    source.link_if(&evens, move |number| {
        log.push(*number);
        is_even(number)
    });
    source.then("odds", odds.action().capacity(1));
    rig.start().unwrap();
    rig.wait(source.send_all(1..=10)).unwrap();
    rig.settle();
    assert_eq!((odds.get(), asked.get()), (vec![1, 3], numbers(1..=4)));
    assert_eq!(ready(&rig, &mut receiver), [2, 4, 6, 8, 10]);
    assert_eq!(asked.get(), numbers(1..=10));
}

#[test]
fn link_10_11_differs_nothing_crosses_a_removed_link_and_its_target_completes() {
    let rig = Rig::new();
    let source = rig.add("source", Source::new(1..=3));
    let (full, mut receiver) = target(&rig, "full", 1);
    let link = source.link_to(&full);
    rig.start().unwrap();
    rig.settle();
    link.unlink();
    link.unlink();
    assert!(matches!(rig.wait(read_to_end(&mut receiver)), (items, Ok(())) if items == [1]));
    assert_eq!(ready(&rig, &mut source.receiver()), [2, 3]);
}

#[test]
fn link_12_a_link_from_a_completed_block_is_complete() {
    let rig = Rig::new();
    let (source, late) = (rig.add("source", Source::new([1])), rig.add("late", Discard::new()));
    source.then("early", Discard::new());
    rig.start().unwrap();
    rig.wait(source.completion()).unwrap();
    source.link_to(&late);
    assert_eq!(rig.outcome().unwrap()["late"].accepted, 0);
}

#[test]
fn link_13_a_filter_that_panics_fails_the_source_after_the_items_before() {
    let (rig, results) = (Rig::new(), Log::default());
    let script = Script::default().panicking([2]);
    let source = rig.add("source", Source::new(1..=3));
    source
        .link_if(&rig.add("target", results.action()), move |&number| script.call(number).is_ok());
    rig.start().unwrap();
    assert_eq!(rig.outcome().unwrap_err().block(), Some("source"));
    assert_eq!(results.get(), [1]);
}

#[test]
fn link_14_two_links_to_one_target() {
    let (rig, [once, twice]) = (Rig::new(), <[Log; 2]>::default());
    let buffer = rig.add("source", Source::new(1..=2));
    buffer.link_to(&buffer.then("once", once.action()));
    let broadcast = rig.add("other source", Source::new(1..=2)).then("broadcast", Broadcast::new());
    broadcast.link_to(&broadcast.then("twice", twice.action()));
    rig.start().unwrap();
    rig.outcome().unwrap();
    assert_eq!((once.sorted(), twice.sorted()), (vec![1, 2], vec![1, 1, 2, 2]));
}

#[test]
fn link_15_differs_complete_on_a_linked_block_closes_only_the_outside() {
    let (rig, results) = (Rig::new(), Log::default());
    let source = rig.add("source", Buffer::new());
    source.then("target", results.action()).complete();
    rig.start().unwrap();
    rig.wait(source.send_all(1..=2)).unwrap();
    rig.settle();
    assert_eq!(results.get(), [1, 2]);
}

#[test]
fn net_10_a_chain_holds_the_sum_of_its_capacities() {
    let (rig, script) = (Rig::new(), Script::default().holding_all());
    let head = rig.add("first", Buffer::new().capacity(2));
    head.then("second", Script::default().transform().capacity(3))
        .then("third", script.action().capacity(4));
    rig.start().unwrap();
    assert_eq!(fill(&rig, 100, |number| head.try_send(number).is_ok()), 9);
    script.release_all();
}

#[test]
fn net_12_differs_a_diamond_waits_for_its_slow_branch() {
    let (rig, results, slow) = (Rig::new(), Log::default(), Script::default().holding_all());
    let top = rig.add("source", Source::new(1..=3)).then("top", Broadcast::new());
    let bottom = top.then("fast", Buffer::new()).then("bottom", results.action());
    top.then("slow", slow.transform()).link_to(&bottom);
    rig.start().unwrap();
    rig.settle();
    assert_eq!(status(&rig, "bottom"), Status::Running);
    slow.release_all();
    rig.outcome().unwrap();
    assert_eq!(results.get(), [1, 2, 3, 1, 2, 3]);
}

#[test]
fn net_13_differs_waiting_sources_take_turns() {
    let rig = Rig::new();
    let (sink, mut receiver) = target(&rig, "sink", 1);
    let sources = ["first", "second"].map(|name| rig.add(name, Buffer::new()));
    sources.iter().for_each(|source| _ = source.link_to(&sink));
    rig.start().unwrap();
    for (source, items) in sources.iter().zip([1..=4, 11..=14]) {
        rig.wait(source.send_all(items)).unwrap();
        rig.settle();
    }
    assert_eq!(ready(&rig, &mut receiver), [1, 2, 11, 3, 12, 4, 13, 14]);
}

#[test]
fn net_16_many_small_workers_get_everything() {
    let (rig, results) = (Rig::new(), Log::default());
    let buffer =
        rig.add("source", Source::new(1..=2000)).then("buffer", Buffer::new().capacity(10));
    for worker in 0..4 {
        buffer.then(format!("worker {worker}"), results.action().capacity(2).parallelism(2));
    }
    rig.start().unwrap();
    rig.outcome().unwrap();
    assert_eq!(results.sorted(), numbers(1..=2000));
}
