use crate::support::*;
use futures::StreamExt;
use millpond_blocks::{Buffer, Source, TryRecv, testkit::Rig};

#[test]
fn rcv_1_9_11_each_kind_of_read() {
    let rig = Rig::new();
    let buffer = rig.add("buffer", Buffer::new().capacity(3));
    let (mut receiver, mut read) = (buffer.receiver(), Vec::new());
    rig.start().unwrap();
    assert_eq!(receiver.try_recv().unwrap(), TryRecv::Empty);
    assert!(rig.wait(async { tokio::time::timeout(SECOND, receiver.recv()).await }).is_err());

    rig.wait(buffer.send_all(1..=3)).unwrap();
    rig.settle();
    assert_eq!(rig.wait(receiver.recv_many(&mut read, 2)).unwrap(), 2);
    assert_eq!(fill(&rig, 9, |number| buffer.try_send(number + 3).is_ok()), 2);
    assert_eq!(receiver.try_recv().unwrap(), TryRecv::Item(3));
    buffer.complete();
    assert_eq!(rig.wait(receiver.recv_many(&mut read, 100)).unwrap(), 2);
    assert_eq!(read, [1, 2, 4, 5]);
    assert_eq!(rig.wait(receiver.recv_many(&mut read, 100)).unwrap(), 0);
    assert_eq!(receiver.try_recv().unwrap(), TryRecv::Completed);
}

#[test]
fn rcv_2_4_5_differs_a_stream_ends_with_the_failure() {
    let rig = Rig::new();
    let receiver = rig
        .add("source", Source::new(1..))
        .then("bad", Script::default().failing([3]).transform())
        .receiver();
    rig.start().unwrap();
    let results: Vec<_> = rig.wait(receiver.collect());
    let [Ok(1), Ok(2), Err(error)] = &results[..] else { panic!("{results:?}") };
    assert_bad_item(error, "bad", 3);
}

#[test]
fn rcv_7_10_waiting_receivers_take_turns() {
    let rig = Rig::new();
    let buffer = rig.add("buffer", Buffer::new());
    let readers = [(); 3].map(|()| {
        let mut receiver = buffer.receiver();
        rig.spawn(async move { receiver.recv().await.unwrap() })
    });
    rig.start().unwrap();
    rig.settle();
    rig.wait(buffer.send_all(1..=2)).unwrap();
    buffer.complete();
    assert_eq!(readers.map(|reader| rig.wait(reader).unwrap()), [Some(1), Some(2), None]);
}

#[test]
fn rcv_8_differs_a_waiting_receiver_gets_its_turn_beside_a_link() {
    let (rig, linked) = (Rig::new(), Log::default());
    let buffer = rig.add("buffer", Buffer::new());
    buffer.then("linked", linked.action());
    let mut receiver = buffer.receiver();
    let reader = rig.spawn(async move { receiver.recv().await.unwrap() });
    rig.start().unwrap();
    rig.settle();
    rig.wait(buffer.send_all(1..=3)).unwrap();
    assert_eq!(rig.wait(reader).unwrap(), Some(2));
    rig.settle();
    assert_eq!(linked.get(), [1, 3]);
}

#[test]
fn cho_1_2_4_select_takes_exactly_one_item_each_time() {
    let rig = Rig::new();
    let mut left = rig.add("left", Source::new(1..=100)).receiver();
    let mut right = rig.add("right", Source::new(101..=200)).receiver();
    rig.start().unwrap();
    let mut chosen = Vec::new();
    rig.wait(async {
        loop {
            tokio::select! {
                Ok(Some(number)) = left.recv() => chosen.push(number),
                Ok(Some(number)) = right.recv() => chosen.push(number),
                else => break,
            }
        }
    });
    chosen.sort();
    assert_eq!(chosen, numbers(1..=200));
}
