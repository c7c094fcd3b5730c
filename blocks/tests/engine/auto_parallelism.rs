//! Counts of calls in virtual time, beside the best fixed setting.

#[path = "../support/service.rs"]
mod service;

use crate::support::*;
use millpond_blocks::testkit::Probe;
use service::{Parallelism, PastTheKnee, Service};

async fn assert_within_85_percent(past_the_knee: PastTheKnee, knees: [usize; 3], flakiness: f64) {
    fastrand::seed(1);
    for jitter in [0.0, 0.5] {
        let (service, time) = (Service { past_the_knee, knees, jitter, flakiness }, 9 * SECOND);
        let mut best = 0;
        for knee in std::collections::BTreeSet::from(knees) {
            best = best.max(service.successes_in(time, Parallelism::Fixed(knee)).await.unwrap());
        }
        let automatic = service.successes_in(time, Parallelism::UpTo(1000)).await.unwrap();
        assert!(automatic * 100 >= best * 85, "{service:?}: {automatic} of {best}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_that_slows_or_refuses() {
    for knee in [1, 8, 50] {
        assert_within_85_percent(PastTheKnee::Slows, [knee; 3], 0.0).await;
        assert_within_85_percent(PastTheKnee::Refuses, [knee; 3], 0.0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_knee_that_moves() {
    assert_within_85_percent(PastTheKnee::Slows, [40, 8, 24], 0.0).await;
    assert_within_85_percent(PastTheKnee::Refuses, [40, 8, 24], 0.0).await;
}

#[tokio::test(start_paused = true)]
async fn failures_that_are_not_about_load_do_not_lower_the_parallelism() {
    assert_within_85_percent(PastTheKnee::Slows, [50; 3], 0.005).await;
}

#[test]
fn the_maximum_is_reached_and_never_passed() {
    let nap = |_: u32| async { Ok(tokio::time::sleep(10 * MILLISECOND).await) };
    let mut block = Probe::start(millpond_blocks::Action::new_async(nap).auto_parallelism(12));
    block.send_all(0..3000);
    block.finish();
    assert_eq!(block.peak_concurrency(), 12);
}
