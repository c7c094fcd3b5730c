//! The `millpond` command.

mod progress;
mod sync;

use clap::{Parser, Subcommand};
use std::{
    io::{self, Write},
    process::ExitCode,
};
use tracing_subscriber::filter::LevelFilter;

/// The exit code of a command that Ctrl-C has stopped.
const INTERRUPTED: u8 = 130;

/// Dataflow jobs on the Millpond engine.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// Log to standard error: off, error, warn, info, debug or trace
    #[arg(long, global = true, env = "MILLPOND_LOG", value_name = "LEVEL", default_value = "warn")]
    log: LevelFilter,
}

#[derive(Subcommand)]
enum Command {
    Sync(sync::Arguments),
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    tracing_subscriber::fmt().with_max_level(arguments.log).with_writer(io::stderr).init();
    let outcome = match arguments.command {
        Command::Sync(arguments) => sync::run(arguments).await,
    };
    outcome.unwrap_or_else(|error| {
        // Whoever closed the pipe has all that they want.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        _ = writeln!(io::stderr(), "error: {}", millpond::printable(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}
