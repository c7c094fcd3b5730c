//! Automatic parallelism beside a sweep of fixed settings, in real time and with its search included.

#[path = "../blocks/tests/support/service.rs"]
mod service;

use anyhow::Result;
use millpond::{Discard, Graph, Source, Transform};
use service::{Parallelism, PastTheKnee, Service};
use std::{hint::black_box, time::Duration};

const TIME: Duration = Duration::from_secs(6);
const MAXIMUM: usize = 512;

async fn compute(parallelism: Parallelism) -> Result<u64> {
    let hash = |seed: u64| {
        Ok((0..100_000).fold(seed, |x, _| black_box(x ^ x >> 31).wrapping_mul(0x9E37_79B9)))
    };
    let work = match parallelism {
        Parallelism::Fixed(count) => Transform::new(hash).parallelism(count),
        Parallelism::UpTo(maximum) => Transform::new(hash).auto_parallelism(maximum),
    };
    let graph = Graph::new("compute");
    graph.add("seeds", Source::new(0..)).then("hash", work).then("end", Discard::new());
    graph.start()?;
    tokio::time::sleep(TIME).await;
    Ok(graph.report()["hash"].done)
}

async fn print_row(
    name: &str,
    sweep: &[usize],
    run: impl AsyncFn(Parallelism) -> Result<u64>,
) -> Result<()> {
    let mut best = (0, 0);
    for &count in sweep {
        best = best.max((run(Parallelism::Fixed(count)).await?, count));
    }
    let automatic = run(Parallelism::UpTo(MAXIMUM)).await?;
    let share = 100.0 * automatic as f64 / best.0 as f64;
    println!("| {name} | {sweep:?} | {} | {} | {automatic} | {share:.0}% |", best.1, best.0);
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    println!(
        "| Work | Sweep | Best fixed | Its calls | Automatic | Share |\n|---|---|--:|--:|--:|--:|"
    );
    let services = [
        ("slows past 48", PastTheKnee::Slows, [48; 3], [32, 48, 64]),
        ("refuses past 48", PastTheKnee::Refuses, [48; 3], [32, 48, 64]),
        ("slows past 64, then 16, then 32", PastTheKnee::Slows, [64, 16, 32], [16, 32, 64]),
    ];
    for (name, past_the_knee, knees, sweep) in services {
        let service = Service { past_the_knee, knees, jitter: 0.3, flakiness: 0.0 };
        print_row(name, &sweep, async |parallelism| service.successes_in(TIME, parallelism).await)
            .await?;
    }
    let cores = std::thread::available_parallelism()?.get();
    print_row("computes", &[cores.div_ceil(2), cores, 2 * cores], compute).await
}
