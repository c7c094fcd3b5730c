//! `millpond load`.

use crate::{
    ExitCode, FAILURE, INTERRUPTED, SOME_FAILED, SUCCESS,
    config::NO_FILES,
    progress,
    terminal::{
        advise, complain, is_interruption, note, print_summary, token_for_ctrl_c, unless_closed,
    },
};
use anyhow::{Context, Result, ensure};
use millpond::{
    Graph, Problem, Snapshot,
    db::{Target, TargetOptions},
    load::{BadRow, LoadOptions, Observer, Outcome, Plan, load},
    read::{Files, ReadOptions},
};
use std::{
    io::{self, Write},
    path::PathBuf,
};

/// A bad row stopped the load.
const BAD_ROW: ExitCode = 4;

const EXAMPLES: &str = "Examples:
  millpond load rates.csv --to rates.db
  millpond load incoming/ --to 'db{partition}.sqlite' --table facts --partition-by sold:month

Exit codes: 0 every row is loaded, 3 some were rejected, 4 a bad row stopped the load,
1 something else did, 2 wrong usage, 130 interrupted.";

/// Load CSV and JSON files into SQLite, PostgreSQL or SQL Server, each row exactly once
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Files, folders, or - for standard input. They may be gzip, zstd or zip
    #[arg(required_unless_present = "config", value_name = "FILE")]
    paths: Vec<PathBuf>,

    /// A SQLite file, a PostgreSQL URL or keyword string, or a SQL Server connection string. It may have {partition} in it
    // Taken as text, since clap would repeat a value that it cannot parse, password and all.
    #[arg(
        long,
        env = "MILLPOND_TO",
        hide_env_values = true,
        value_name = "TARGET",
        required_unless_present = "config"
    )]
    to: Option<String>,

    /// Take the options that are not given here from a TOML file, and the files from its `files`
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Print the summary as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    loading: LoadOptions,

    #[command(flatten)]
    reading: ReadOptions,

    #[command(flatten)]
    target: TargetOptions,
}

struct Terminal;

impl Observer for Terminal {
    fn note(&self, note: &Problem) {
        advise(note);
    }

    fn watch<T: Send>(
        &self,
        graph: &Graph,
        pass: impl Future<Output = T> + Send,
    ) -> impl Future<Output = T> + Send {
        let headline =
            |snapshot: &Snapshot| format!("{} batches committed", snapshot["commit"].report.done);
        progress::show(graph, "", headline, pass)
    }
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    crate::allocator::return_large_blocks();
    ensure!(!arguments.paths.is_empty(), NO_FILES);
    let to = arguments.to.context("name the database with --to")?;
    let (files, target) = (
        Files::new(arguments.paths).with(arguments.reading),
        Target::with_options(&to, arguments.target)?,
    );
    if arguments.loading.dry_run {
        let plan = Plan::new(files, target, arguments.loading).await?;
        unless_closed(write!(io::stdout(), "{}", plan.describe().await?))?;
        plan.summary().notes.iter().for_each(advise);
        return Ok(SUCCESS);
    }

    let Outcome { summary, error, .. } =
        load(files, target, arguments.loading, token_for_ctrl_c(), Terminal).await;
    let code = match &error {
        None if summary.rejected > 0 => SOME_FAILED,
        None => SUCCESS,
        Some(error) if is_interruption(error) => INTERRUPTED,
        Some(error) if error.is::<BadRow>() => BAD_ROW,
        Some(_) => FAILURE,
    };
    print_summary(&summary, error.as_ref(), arguments.json, summary.read > 0)?;
    if let Some(error) = &error {
        complain(error);
        note(&match summary.loaded + summary.already_loaded {
            0 => "nothing was committed".to_owned(),
            rows => {
                format!("{rows} rows are committed, and the same command carries on from there")
            }
        });
    }
    Ok(code)
}
