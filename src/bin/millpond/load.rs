//! `millpond load`.

use crate::{
    ExitCode, FAILURE, INTERRUPTED, SOME_FAILED, SUCCESS,
    inputs::Inputs,
    progress,
    terminal::{
        advise, complain, is_interruption, note, print_summary, token_for_ctrl_c, unless_closed,
    },
};
use anyhow::{Context, Result};
use millpond::{
    Graph, Problem, Snapshot,
    db::{Target, TargetOptions},
    load::{BadRow, LoadOptions, Observer, Outcome, Plan, load},
};
use std::io::{self, Write};

/// A bad row stopped the load.
const BAD_ROW: ExitCode = 4;

const EXAMPLES: &str = "Examples:
  millpond load rates.csv --to rates.db
  millpond load incoming/ --to 'db{partition}.sqlite' --table facts --partition-by sold:month

Exit codes: 0 every row is loaded, 3 some were rejected, 4 a bad row stopped the load,
1 something else did, 2 wrong usage, 130 interrupted.";

/// Load files into SQLite, PostgreSQL or SQL Server, each row exactly once
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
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

    /// Print the summary as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    loading: LoadOptions,

    #[command(flatten)]
    inputs: Inputs,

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
    let (files, to) =
        (arguments.inputs.files()?, arguments.to.context("name the database with --to")?);
    let target = Target::with_options(&to, arguments.target)?;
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
