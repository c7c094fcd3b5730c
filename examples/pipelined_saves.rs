//! Twenty bulks take 300 ms each to make and a second to save: 26 s one at a time, 7 s pipelined.
//!
//! The clock is virtual, so this prints at once what a real one would show.

use millpond::{Action, Graph, Source, Transform};
use std::time::Duration;
use tokio::time::{Instant, sleep};

const BULKS: u32 = 20;

async fn make(number: u32) -> anyhow::Result<Vec<u32>> {
    sleep(Duration::from_millis(300)).await;
    Ok(vec![number; 1000])
}

async fn save(_rows: Vec<u32>) -> anyhow::Result<()> {
    sleep(Duration::from_secs(1)).await;
    Ok(())
}

async fn pipelined(savers: usize) -> anyhow::Result<Graph> {
    let graph = Graph::new("saves");
    graph
        .add("numbers", Source::new(0..BULKS))
        .then("make", Transform::new_async(make).capacity(1))
        .then("save", Action::new_async(save).parallelism(savers).capacity(savers + 1));
    graph.start()?;
    let report = graph.completion().await?;
    println!("\npipelined, saving {savers} at once: {:?}\n{}", report.elapsed, graph.snapshot());
    Ok(graph)
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> anyhow::Result<()> {
    let started = Instant::now();
    for number in 0..BULKS {
        save(make(number).await?).await?;
    }
    println!("one at a time: {:?}", started.elapsed());

    let first_try = pipelined(1).await?.snapshot();
    let suggestion = first_try.bottleneck.and_then(|bottleneck| bottleneck.suggested_parallelism);
    let graph = pipelined(suggestion.unwrap_or(1)).await?;
    println!("\n{}", graph.snapshot().mermaid());
    Ok(())
}
