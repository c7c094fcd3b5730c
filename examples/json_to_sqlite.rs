//! Streams a JSON file of any size into models, and bulk-inserts them.
//!
//! `cargo run --example json_to_sqlite -- orders.json orders.db` takes your own file. The target
//! may be a PostgreSQL URL too.

use millpond::{
    Graph, Transform,
    load::insert,
    read::{Files, Located},
};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Order {
    id: u64,
    cents: u64,
    quantity: u64,
}

#[derive(Serialize)]
struct Sale {
    id: u64,
    total_cents: u64,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let in_folder = |name| folder.path().join(name).display().to_string();
    std::fs::write(in_folder("sample.json"), r#"[{"id": 1, "cents": 250, "quantity": 3}]"#)?;
    let mut arguments = std::env::args().skip(1);
    let file = arguments.next().unwrap_or_else(|| in_folder("sample.json"));
    let target = arguments.next().unwrap_or_else(|| in_folder("sales.db"));

    let total = |Located { value: order, .. }: Located<Order>| {
        Ok(Sale { id: order.id, total_cents: order.cents * order.quantity })
    };
    let graph = Graph::new("sales");
    graph
        .add("read", Files::new([file]).records::<Order>())
        .then("total", Transform::new(total))
        .then("insert", insert(target.parse()?, "sales"));
    graph.start()?;
    println!("{}", graph.completion().await?);
    Ok(())
}
