//! Streams a JSON file of any size through a step of your own into a table. If it is stopped, the
//! same command carries on, and each order is loaded once.
//!
//! `cargo run --example json_to_sqlite -- orders.json orders.db` takes your own file. The target
//! may be a PostgreSQL URL too.

use millpond::{
    load::{LoadOptions, Step, load},
    read::Files,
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

    let mut options = LoadOptions::default();
    options.table = Some("sales".to_owned());
    options.step = Some(Step::new(|order: Order| {
        let sale = Sale { id: order.id, total_cents: order.cents * order.quantity };
        Ok((order.quantity > 0).then_some(sale))
    }));
    let outcome = load(Files::new([file]), target.parse()?, options, Default::default(), ()).await;
    println!("{}", outcome.summary);
    outcome.error.map_or(Ok(()), Err)
}
