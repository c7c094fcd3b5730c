//! Busy replies are tried again. Items that still fail go to a block of their own, with their error.

use anyhow::{bail, ensure};
use millpond::{Action, DeadLetter, Graph, Retry, RetryAfter, Source, Transform};
use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

static CALLS: AtomicU32 = AtomicU32::new(0);

/// Stands in for a service that is busy at every third call, and has no account 4.
async fn look_up(account: u32) -> anyhow::Result<String> {
    if CALLS.fetch_add(1, Relaxed) % 3 == 2 {
        bail!(RetryAfter(Duration::from_millis(20)));
    }
    ensure!(account != 4, "no such account");
    Ok(format!("account {account} is in credit"))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let graph = Graph::new("accounts");
    let look_up = Transform::new_async(look_up)
        .timeout(Duration::from_secs(5))
        .retry(Retry::attempts(4).when(|error| error.is::<RetryAfter>()))
        .dead_letter_errors();
    let look_up = graph.add("accounts", Source::new(1..=6)).then("look up", look_up);
    look_up.then("print", Action::new(|line: String| Ok(println!("{line}"))));
    let complain =
        |letter: DeadLetter<u32>| Ok(println!("account {}: {}", letter.item, letter.error));
    look_up.dead_letters().then("complain", Action::new(complain));

    graph.start()?;
    println!("{}", graph.completion().await?);
    Ok(())
}
