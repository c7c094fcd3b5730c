//! `millpond sync`.

use crate::{
    ExitCode, FAILURE, INTERRUPTED, SOME_FAILED, SUCCESS,
    advice::wording,
    demo, progress,
    terminal::{complain, is_interruption, note, print_summary, token_for_ctrl_c},
};
use anyhow::{Context, Result};
use millpond::{
    Graph, Snapshot,
    db::{Target, TargetOptions},
    printable,
    read::Files,
    sync::{Accounts, Http, HttpOptions, Observer, Outcome, SyncOptions, sync},
};
use std::{
    io::{self, Write},
    path::PathBuf,
};

const EXAMPLES: &str = "Examples:
  millpond sync    # the demo, against a simulated service
  millpond sync --accounts ids.csv --url 'https://billing.example/accounts/{id}/charges' \\
      --header 'Authorization: Bearer ${TOKEN}' --to cache.db --table charges

Exit codes: 0 every account is saved, 3 some have failed, 1 the run was stopped by an error,
2 wrong usage, 130 interrupted.";

/// Cache each account's records from a slow API in a database. With no --url, run the demo
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Each account's URL, with {id} in it
    #[arg(long, value_name = "URL")]
    url: Option<String>,

    /// A file with a header, whose first column is the ids
    #[arg(long, value_name = "FILE", conflicts_with = "accounts_query")]
    accounts: Option<PathBuf>,

    /// A query on the target, whose first column is the ids
    #[arg(long, value_name = "SQL", conflicts_with = "accounts")]
    accounts_query: Option<String>,

    /// A SQLite file, a PostgreSQL URL or keyword string, or a SQL Server connection string [env: MILLPOND_TO]
    // The demo must not take it from the environment, so clap does not.
    #[arg(long, value_name = "TARGET")]
    to: Option<String>,

    /// Take the options that are not given here from a TOML file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Print the summary as JSON
    #[arg(long)]
    json: bool,

    /// How many accounts the demo has [default: 40000]
    #[arg(long, value_name = "N", conflicts_with = "url")]
    demo_accounts: Option<u32>,

    #[command(flatten)]
    http: HttpOptions,

    #[command(flatten)]
    syncing: SyncOptions,

    #[command(flatten)]
    target: TargetOptions,
}

pub struct Terminal;

impl Observer for Terminal {
    fn note(&self, text: &str) {
        note(text);
    }

    fn failed(&self, account: &str, reason: &str) {
        _ = writeln!(io::stderr(), "failed: account {account:?}: {}", printable(reason));
    }

    fn watch<T: Send>(
        &self,
        graph: &Graph,
        progress: impl Fn() -> (u64, u64) + Send + Sync,
        work: impl Future<Output = T> + Send,
    ) -> impl Future<Output = T> + Send {
        let headline = move |_: &Snapshot| {
            let (done, due) = progress();
            format!("{done} of {due} accounts")
        };
        progress::show(graph, "fetch", headline, work)
    }
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments {
        url,
        accounts,
        accounts_query,
        to,
        json,
        demo_accounts,
        http,
        syncing,
        target,
        ..
    } = arguments;
    let files = accounts.map(|path| Files::new([path]).with(syncing.reading.clone()));
    let accounts =
        files.map(|files| Accounts::Files(files.into())).or(accounts_query.map(Accounts::Query));
    let Some(url) = url else {
        anyhow::ensure!(
            accounts.is_none() && syncing.table.is_empty() && http.headers.is_empty(),
            "name the service with --url: the demo takes no accounts, table or headers"
        );
        let target = Target::with_options(to.as_deref().unwrap_or(demo::FILE), target)?;
        return demo::run(demo_accounts, target, syncing, json).await;
    };
    let accounts = accounts.context("list the accounts with --accounts or --accounts-query")?;
    let to =
        to.or_else(|| std::env::var("MILLPOND_TO").ok()).context("name the database with --to")?;
    let (service, target) = (Http::new(&url, &http, &syncing)?, Target::with_options(&to, target)?);
    conclude(&sync(service, accounts, target, syncing, token_for_ctrl_c(), Terminal).await, json)
}

/// Prints the summary, and what to do next.
pub fn conclude(Outcome { summary, error, .. }: &Outcome, as_json: bool) -> Result<ExitCode> {
    let has_run = summary.report.is_some();
    print_summary(summary, error.as_ref(), as_json, has_run)?;
    if summary.failed > 0 && error.is_none() {
        note(
            "the accounts that failed keep their earlier rows, and --only-failed tries just those again",
        );
    }
    summary.remedies.iter().for_each(|&remedy| note(wording(remedy)));
    let Some(error) = error else {
        return Ok(if summary.failed > 0 { SOME_FAILED } else { SUCCESS });
    };
    complain(error);
    if has_run {
        note(
            "the run is unfinished: what was fetched is saved, and the same command fetches the rest",
        );
    }
    Ok(if is_interruption(error) { INTERRUPTED } else { FAILURE })
}
