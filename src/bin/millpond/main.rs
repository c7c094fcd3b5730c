//! The `millpond` command.

mod advice;
mod aggregate;
mod allocator;
mod config;
mod demo;
mod inputs;
mod load;
mod progress;
mod secrets;
mod sync;
mod terminal;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use std::{
    ffi::OsString,
    io::{self, Write},
};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    prelude::*,
};

type ExitCode = u8;

const SUCCESS: ExitCode = 0;
const FAILURE: ExitCode = 1;
/// The job has ended, and some rows were rejected or some accounts have failed.
const SOME_FAILED: ExitCode = 3;
/// Ctrl-C has stopped the command.
const INTERRUPTED: ExitCode = 130;

const EXAMPLES: &str = "Examples:
  millpond sync
  millpond load rates.csv --to rates.db
  millpond aggregate cars.csv --group-by brand
  millpond completions bash > ~/.local/share/bash-completion/completions/millpond";

/// Dataflow jobs on the Millpond engine.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// Log to standard error: off, error, warn, info, debug or trace
    #[arg(long, global = true, env = "MILLPOND_LOG", value_name = "LEVEL", default_value = "warn")]
    log: LevelFilter,
}

#[derive(Subcommand)]
enum Command {
    Sync(Box<sync::Arguments>),
    Load(Box<load::Arguments>),
    Aggregate(Box<aggregate::Arguments>),
    /// Print a script that completes these commands and their options in a shell
    #[command(
        after_help = "Example:\n  millpond completions fish > ~/.config/fish/completions/millpond.fish"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

fn parse_arguments() -> Result<Arguments> {
    let mut command = Arguments::command();
    let matches = command
        .try_get_matches_from_mut(std::env::args_os())
        .unwrap_or_else(|error| secrets::exit(error));
    let chosen = matches
        .subcommand()
        .and_then(|(name, given)| Some((command.find_subcommand(name)?, given)));
    chosen.map_or(Ok(()), |(_, given)| secrets::check_paths(given))?;
    let more =
        chosen.map_or(Ok(Vec::new()), |(command, given)| config::arguments(command, given))?;
    let all = std::env::args_os().chain(more.into_iter().map(OsString::from));
    Ok(Arguments::try_parse_from(all).unwrap_or_else(|error| secrets::exit(error)))
}

async fn run() -> Result<ExitCode> {
    let arguments = parse_arguments()?;
    // The drivers' own logs repeat errors that are then retried, and could show a header's secret.
    let only_ours = Targets::new().with_target("millpond", arguments.log);
    let log = tracing_subscriber::fmt()
        .with_ansi(false)
        .log_internal_errors(false)
        .with_max_level(arguments.log)
        .with_writer(io::stderr);
    log.finish().with(only_ours).init();
    match arguments.command {
        Command::Sync(arguments) => sync::run(*arguments).await,
        Command::Load(arguments) => load::run(*arguments).await,
        Command::Aggregate(arguments) => aggregate::run(*arguments).await,
        Command::Completions { shell } => {
            // It panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "millpond", &mut script);
            terminal::unless_closed(io::stdout().write_all(&script)).map(|()| SUCCESS)
        }
    }
}

#[tokio::main]
async fn main() {
    let code = run().await.unwrap_or_else(|error| {
        terminal::complain(&error);
        FAILURE
    });
    // A runtime that shut down would wait for a thread that is still reading a silent pipe.
    std::process::exit(code.into())
}
