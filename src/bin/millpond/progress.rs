//! Shows a running graph on standard error: as a live table on a terminal, else as plain lines.
//!
//! A thread of its own does the printing, so a slow terminal never holds up the graph.

use crossbeam_channel::Receiver;
use millpond::{Graph, Snapshot};
use std::{
    io::{self, IsTerminal, Write},
    pin::pin,
    thread,
    time::Duration,
};

const REDRAW: Duration = Duration::from_millis(100);
const BETWEEN_LINES: Duration = Duration::from_secs(2);

/// Lines that wrapped could not be erased by counting them.
const NO_WRAPPING: &str = "\x1b[?7l";
const WRAPPING: &str = "\x1b[?7h";

struct Update {
    headline: String,
    snapshot: Snapshot,
}

/// Shows the graph until `work` is done. `headline` says how far it has come, and `tunable` is the
/// block whose parallelism the user can set.
pub async fn show<T>(
    graph: &Graph,
    tunable: &str,
    headline: impl Fn(&Snapshot) -> String,
    work: impl Future<Output = T>,
) -> T {
    let is_live =
        io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
    let (updates, inbox) = crossbeam_channel::bounded(1);
    let printer =
        thread::spawn(move || if is_live { print_tables(&inbox) } else { print_lines(&inbox) });

    let mut work = pin!(work);
    let output = loop {
        if let Ok(output) =
            tokio::time::timeout(if is_live { REDRAW } else { BETWEEN_LINES }, &mut work).await
        {
            break output;
        }
        let mut snapshot = graph.snapshot();
        if let Some(other) = snapshot.bottleneck.as_mut().filter(|found| *found.block != *tunable) {
            other.suggested_parallelism = None;
        }
        // An update that the printer has no time for is stale by the next one.
        _ = updates.try_send(Update { headline: headline(&snapshot), snapshot });
    };
    drop(updates);
    _ = tokio::task::spawn_blocking(|| printer.join()).await;
    output
}

fn print_tables(updates: &Receiver<Update>) -> io::Result<()> {
    let mut eraser = String::new();
    for Update { headline, snapshot } in updates {
        let table = format!("{headline}\n{snapshot}\n");
        io::stderr().write_all(format!("{eraser}{NO_WRAPPING}{table}{WRAPPING}").as_bytes())?;
        eraser = format!("\x1b[{}F\x1b[J", table.lines().count());
    }
    io::stderr().write_all(eraser.as_bytes())
}

fn print_lines(updates: &Receiver<Update>) -> io::Result<()> {
    for Update { headline, snapshot } in updates {
        let bottleneck = snapshot.bottleneck.map(|bottleneck| format!("; {bottleneck}"));
        let seconds = snapshot.elapsed.as_secs();
        writeln!(io::stderr(), "{seconds:>4} s  {headline}{}", bottleneck.unwrap_or_default())?;
    }
    Ok(())
}
