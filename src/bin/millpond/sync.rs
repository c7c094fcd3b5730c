//! `millpond sync`.

use crate::{ExitCode, INTERRUPTED, SUCCESS, progress};
use anyhow::Result;
use millpond::{
    Graph, Snapshot,
    sync::{self, Options, Service, SimulatedBilling},
};
use std::{
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

/// How many calls are timed by themselves, to estimate a sync of one at a time.
const CALLS_TIMED_ALONE: u32 = 20;

/// Run the demo: cache 40,000 accounts' charges from a simulated billing service in SQLite
#[derive(clap::Args)]
#[command(after_help = "Example:\n  millpond sync --parallelism 16")]
pub struct Arguments {
    /// How many calls run at once [default: found automatically]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    parallelism: Option<u32>,

    /// The SQLite file to write
    #[arg(long, value_name = "FILE", default_value = "millpond-demo.db")]
    to: PathBuf,

    /// How many accounts the simulated service has
    #[arg(long, value_name = "N", default_value_t = 40_000)]
    demo_accounts: u32,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { parallelism, to: database, demo_accounts: accounts } = arguments;
    let mut out = io::stdout();
    writeln!(
        out,
        "Demo: {accounts} accounts from a SIMULATED billing service ({:?} a call, slower past {} at once) into {database:?}\n",
        SimulatedBilling::CALL,
        SimulatedBilling::KNEE,
    )?;
    let service = Arc::new(SimulatedBilling::default());
    let call_alone = time_one_call(&*service).await?;

    let graph = Graph::new("sync");
    let options = Options { database, parallelism: parallelism.map(|calls| calls as usize) };
    let ids = sync::add_to(&graph, service, options);
    graph.start()?;
    let work = async {
        let feed_and_finish = async {
            // A refusal means that the graph has failed, which its completion reports.
            _ = ids.send_all(1..=accounts).await;
            ids.complete();
            graph.completion().await
        };
        tokio::select! {
            outcome = feed_and_finish => outcome.map(Some),
            _ = tokio::signal::ctrl_c() => {
                graph.cancel();
                _ = graph.completion().await;
                Ok(None)
            }
        }
    };
    let headline =
        |snapshot: &Snapshot| format!("{} of {accounts} accounts", snapshot["batch"].report.done);
    let Some(report) = progress::show(&graph, "fetch", headline, work).await? else {
        writeln!(out, "{}\n\nInterrupted. Every account in the file is whole.", graph.report())?;
        return Ok(INTERRUPTED);
    };

    let one_at_a_time = call_alone * accounts;
    writeln!(
        out,
        "{report}\n\nSaved {} accounts in {:.1?}. At {call_alone:.1?} a call, one at a time would take {one_at_a_time:.0?}: a speed-up of {:.1}×.",
        report["batch"].done,
        report.elapsed,
        one_at_a_time.div_duration_f64(report.elapsed),
    )?;
    Ok(SUCCESS)
}

async fn time_one_call(service: &impl Service) -> Result<Duration> {
    let started = Instant::now();
    for id in 1..=CALLS_TIMED_ALONE {
        service.fetch(id).await?;
    }
    Ok(started.elapsed() / CALLS_TIMED_ALONE)
}
