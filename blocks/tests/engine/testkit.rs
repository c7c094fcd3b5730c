//! The kit's assertions fail when they should.

use crate::support::*;
use millpond_blocks::{Batch, Buffer, testkit::Probe};

#[test]
#[should_panic = "this wait would never end:\n\"block\" holds 2 items and waits for `send` or `complete()`"]
fn a_read_that_would_hang_says_why() {
    let mut batch = Probe::start(Batch::new(3));
    batch.send_all([1, 2]);
    batch.recv();
}

#[test]
#[should_panic = "\"block\" has 1 result and waits for a receiver to read"]
fn a_send_that_would_hang_says_why() {
    Probe::start(Buffer::new().capacity(1)).send_all([1, 2]);
}

#[test]
#[should_panic = "\"block\" waits for 1 call to return"]
fn a_sync_call_at_a_gate_that_never_opens_does_not_hang_the_test() {
    let mut action = Probe::start(Script::default().holding_all().action());
    action.send(1);
    action.finish();
}

#[test]
#[should_panic = "to hold back, but it gave 1"]
fn holds_back() {
    let mut buffer = Probe::start(Buffer::new());
    buffer.send(1);
    buffer.assert_holds_back();
}

#[test]
#[should_panic = "to be full, but it took the item"]
fn is_full() {
    Probe::start(Buffer::new()).assert_full(1);
}

#[test]
#[should_panic = "completed after giving [1]"]
fn completed() {
    let mut buffer = Probe::start(Buffer::new());
    buffer.send(1);
    buffer.complete();
    buffer.assert_completed();
}

#[test]
#[should_panic = "with \"other\", but block \"block\" failed: bad item 1"]
fn failed_with() {
    let mut action = Probe::start(Script::default().failing([1]).action());
    action.send(1);
    action.assert_failed_with("other");
}

#[test]
fn the_clock_moves_while_a_sync_call_is_held() {
    let script = Script::default().holding_all();
    let mut action = Probe::start(script.action());
    action.send(1);
    action.advance(3600 * SECOND);
    assert_eq!((action.rig().elapsed(), script.running()), (3600 * SECOND, 1));
    script.release_all();
}
