//! Simulated services with a best number of calls at once. The benchmark of automatic parallelism
//! uses them too.

use anyhow::{Result, bail, ensure};
use millpond_blocks::{Discard, Graph, Retry, Source, Transform};
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::time::{Instant, sleep};

const CALL: Duration = Duration::from_millis(10);

/// What a service does with more calls at once than its knee.
#[derive(Clone, Copy, Debug)]
pub enum PastTheKnee {
    /// Each takes longer, so that it gets less done in all.
    Slows,
    /// The extra ones fail.
    Refuses,
}

#[derive(Clone, Copy, Debug)]
pub struct Service {
    pub past_the_knee: PastTheKnee,
    /// The knee in the first, second and last third of the time.
    pub knees: [usize; 3],
    /// By what part of its time a call may be quicker or slower.
    pub jitter: f64,
    /// The part of the calls that fail whatever the load.
    pub flakiness: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Parallelism {
    Fixed(usize),
    UpTo(usize),
}

#[derive(Default)]
struct Load {
    running: AtomicUsize,
    calls: AtomicU64,
    successes: AtomicU64,
}

impl Service {
    async fn call(self, load: Arc<Load>, knee: usize) -> Result<()> {
        let running = load.running.fetch_add(1, Relaxed) + 1;
        let overload = (running as f64 / knee as f64).max(1.0);
        if overload > 1.0 && matches!(self.past_the_knee, PastTheKnee::Refuses) {
            load.running.fetch_sub(1, Relaxed);
            sleep(CALL / 10).await;
            bail!("too many requests");
        }
        let mut chance = fastrand::Rng::with_seed(load.calls.fetch_add(1, Relaxed));
        sleep(CALL.mul_f64(overload.powf(1.5) * (1.0 + self.jitter * (2.0 * chance.f64() - 1.0))))
            .await;
        load.running.fetch_sub(1, Relaxed);
        ensure!(chance.f64() >= self.flakiness, "connection reset");
        load.successes.fetch_add(1, Relaxed);
        Ok(())
    }

    /// How many calls succeed in `time`, in order and with the default backoff.
    pub async fn successes_in(self, time: Duration, parallelism: Parallelism) -> Result<u64> {
        let (graph, load, started) =
            (Graph::new("service"), Arc::<Load>::default(), Instant::now());
        let shared = load.clone();
        let call = move |_: u64| {
            let third = (3.0 * started.elapsed().div_duration_f64(time)) as usize;
            self.call(shared.clone(), self.knees[third.min(2)])
        };
        let calls = Transform::new_async(call).retry(Retry::attempts(u32::MAX));
        let calls = match parallelism {
            Parallelism::Fixed(count) => calls.parallelism(count),
            Parallelism::UpTo(maximum) => calls.auto_parallelism(maximum),
        };
        graph.add("ids", Source::new(0..)).then("call", calls).then("end", Discard::new());
        graph.start()?;
        sleep(time).await;
        Ok(load.successes.load(Relaxed))
    }
}
