//! Unit tests of one block, in virtual time. In your crate each is a `#[test]`, with the `testkit`
//! feature in `[dev-dependencies]`.

use millpond::{Stage, Transform, Worker, testkit::Probe};
use std::time::Duration;

const MINUTE: Duration = Duration::from_secs(60);

/// The block under test.
fn slow_parser() -> Stage<impl Worker<Input = &'static str, Output = u32>> {
    let parse = |text: &'static str| async move {
        tokio::time::sleep(MINUTE).await;
        Ok(text.parse()?)
    };
    Transform::new_async(parse).parallelism(2).capacity(3)
}

fn it_parses_two_at_a_time() {
    let mut parser = Probe::start(slow_parser());
    parser.send_all(["1", "2", "3"]);
    parser.assert_full("4");
    parser.assert_holds_back();
    parser.advance(MINUTE);
    assert_eq!(parser.ready(), [1, 2]);
    assert_eq!(parser.finish(), [3]);
    assert_eq!(parser.peak_concurrency(), 2);
}

fn it_fails_on_words() {
    let mut parser = Probe::start(slow_parser());
    parser.send("one");
    parser.assert_failed_with("invalid digit");
}

fn main() {
    it_parses_two_at_a_time();
    it_fails_on_words();
    println!("both tests passed, with three virtual minutes between them");
}
