//! `millpond aggregate`.

use crate::{
    ExitCode, SUCCESS,
    terminal::{advise, note, unless_closed},
};
use anyhow::Result;
use millpond::{
    aggregate::{Query, aggregate},
    read::{Files, ReadOptions},
};
use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
};

/// Count, nulls, min, max, sum and mean of the columns of CSV and JSON files
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  millpond aggregate cars.csv --where 'year>=2005' --columns mileage,price --group-by brand"
)]
pub struct Arguments {
    /// Files, folders, or - for standard input. They may be gzipped
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    query: Query,

    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reading: ReadOptions,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let result =
        aggregate(Files::new(arguments.paths).with(arguments.reading), arguments.query).await?;
    let mut out = BufWriter::new(io::stdout());
    let written =
        if arguments.json { result.write_json(&mut out) } else { writeln!(out, "{result}") };
    unless_closed(written.and_then(|()| out.flush()))?;

    result.notes.iter().for_each(advise);
    let left_out: Vec<_> =
        result.left_out.iter().map(|(name, reason)| format!("{name:?} ({reason})")).collect();
    if !left_out.is_empty() {
        note(&format!("left out as not numeric: {}", left_out.join(", ")));
    }
    Ok(SUCCESS)
}
