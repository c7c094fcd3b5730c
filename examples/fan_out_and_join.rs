//! Two slow look-ups run side by side for each order, and their answers are paired again.

use millpond::{Broadcast, Graph, Join, Source, Transform};
use std::time::Duration;
use tokio::time::sleep;

async fn price(order: u64) -> anyhow::Result<u64> {
    sleep(Duration::from_millis(50 - 5 * order)).await;
    Ok(order * 250)
}

async fn destination(order: u64) -> anyhow::Result<String> {
    sleep(Duration::from_millis(5 * order)).await;
    Ok(format!("depot {}", order % 3))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let graph = Graph::new("orders");
    let orders = graph.add("orders", Source::new(1..=6)).then("copies", Broadcast::new());
    // Both branches keep their order at any parallelism, so the pairs line up.
    let join = graph.add("join", Join::<(u64, String)>::new());
    orders.then("price", Transform::new_async(price).parallelism(3)).link_to(&join.inputs.0);
    orders
        .then("destination", Transform::new_async(destination).parallelism(3))
        .link_to(&join.inputs.1);
    let mut quotes = join.receiver();

    graph.start()?;
    while let Some((cents, destination)) = quotes.recv().await? {
        println!("{cents} cents to {destination}");
    }
    println!("{}", graph.completion().await?);
    Ok(())
}
