use crate::support::*;
use millpond_blocks::{
    Batch, Block, Buffer, Discard, Error, Graph, Handle, LinkOptions, Mistake, Problem, Refusal,
    Retry, Source, testkit::Rig,
};
use std::time::Duration;

#[track_caller]
fn assert_mistake<T>(result: Result<T, Error>, block: &str, problem: Problem) {
    let Err(Error::Invalid(mistakes)) = result else { panic!("no mistake was named") };
    assert_eq!(mistakes, [Mistake { block: block.to_owned(), problem }]);
    assert!(Error::Invalid(mistakes).to_string().contains(block));
}

#[track_caller]
fn assert_bad_options<O: Send + 'static>(
    block: impl Block<Handle = Handle<u32, O>>,
    problem: Problem,
) {
    let rig = Rig::new();
    let _reader = rig.add("odd", block).receiver();
    assert_mistake(rig.start(), "odd", problem);
}

#[test]
fn zero_limits() {
    let transform = || Script::default().async_transform();
    assert_bad_options(Buffer::new().capacity(0), Problem::Zero("capacity"));
    assert_bad_options(Buffer::new().capacity_by_weight(0, |_| 1), Problem::Zero("capacity"));
    assert_bad_options(transform().parallelism(0), Problem::Zero("parallelism"));
    assert_bad_options(transform().auto_parallelism(0), Problem::Zero("parallelism"));
    assert_bad_options(transform().rate_limit(0, SECOND), Problem::Zero("rate limit"));
    assert_bad_options(transform().timeout(Duration::ZERO), Problem::Zero("timeout"));
    assert_bad_options(transform().retry(Retry::attempts(0)), Problem::Zero("number of attempts"));
    assert_bad_options(Batch::new(0), Problem::Zero("batch size"));
    assert_bad_options(Batch::by_weight(0, |_| 1), Problem::Zero("batch weight"));
}

#[test]
fn a_capacity_that_is_too_small() {
    let too_small = |option, needed| Problem::CapacityTooSmall { capacity: 3, option, needed };
    assert_bad_options(
        Script::default().action().capacity(3).parallelism(8),
        too_small("parallelism", 8),
    );
    assert_bad_options(Batch::new(5).capacity(3), too_small("batch size", 5));
}

#[test]
fn a_timeout_on_sync_code() {
    assert_bad_options(Script::default().transform().timeout(SECOND), Problem::SyncTimeout);
}

#[test]
fn dead_letters_that_go_nowhere_or_do_not_exist() {
    assert_bad_options(
        Script::default().action().dead_letter_errors(),
        Problem::UnlinkedDeadLetters,
    );
    let rig = Rig::new();
    rig.add("plain", Script::default().action()).dead_letters().then("discard", Discard::new());
    assert_mistake(rig.start(), "plain", Problem::NoDeadLetters);
}

#[test]
fn an_output_that_goes_nowhere_can_be_mended() {
    let rig = Rig::new();
    let lonely = rig.add("lonely", Buffer::new());
    drop(lonely.receiver());
    assert_mistake(rig.start(), "lonely", Problem::UnlinkedOutput);
    assert!(matches!(lonely.try_send(1).unwrap_err().reason, Refusal::NotStarted));
    assert!(matches!(rig.outcome(), Err(Error::NotStarted)));

    lonely.then("discard", Discard::new());
    rig.start().unwrap();
    lonely.try_send(1).unwrap();
}

#[test]
fn a_repeated_name() {
    let rig = Rig::new();
    rig.add("twin", Source::new([1])).then("twin", Discard::new());
    assert_mistake(rig.start(), "twin", Problem::RepeatedName);
}

#[test]
fn a_cycle_at_the_start_or_while_running() {
    for is_running in [false, true] {
        let rig = Rig::new();
        let first = rig.add("first", Buffer::<u32>::new());
        let second = first.then("second", Buffer::new());
        let _reader = second.receiver();
        if is_running {
            rig.start().unwrap();
            second.link_to(&first);
            assert_mistake(rig.outcome(), "second", Problem::Cycle);
        } else {
            second.link_to(&first);
            assert_mistake(rig.start(), "first", Problem::Cycle);
        }
    }
}

#[test]
fn a_link_between_two_graphs_fails_both() {
    let (here, there) = (Rig::new(), Rig::new());
    let source = here.add("source", Buffer::<u32>::new());
    let _reader = source.receiver();
    source.link_to(&there.add("target", Discard::new()));
    for rig in [here, there] {
        assert_mistake(rig.start(), "source", Problem::OtherGraph("target".to_owned()));
    }
}

#[test]
fn a_link_with_a_limit_of_zero() {
    let rig = Rig::new();
    let source = rig.add("source", Buffer::<u32>::new());
    source.link_with(&source.then("target", Discard::new()), LinkOptions::new().limit(0));
    assert_mistake(rig.start(), "source", Problem::Zero("link limit"));
}

#[test]
fn a_link_to_a_block_whose_input_has_ended() {
    let rig = Rig::new();
    let source = rig.add("source", Buffer::<u32>::new());
    let target = rig.add("target", Discard::new());
    let link = source.link_to(&target);
    rig.start().unwrap();
    link.unlink();
    source.link_to(&target);
    assert_mistake(rig.outcome(), "source", Problem::EndedTarget("target".to_owned()));
}

#[test]
fn a_block_that_is_added_after_the_end() {
    let rig = Rig::new();
    rig.start().unwrap();
    rig.outcome().unwrap();
    let late = rig.add("late", Discard::<u32>::new());
    assert_mistake(rig.wait(late.completion()), "late", Problem::EndedGraph);
}

#[test]
fn starting_outside_a_runtime() {
    assert!(matches!(Graph::new("test").start(), Err(Error::NoRuntime)));
}
