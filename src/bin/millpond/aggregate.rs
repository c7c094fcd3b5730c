//! `millpond aggregate`.

use crate::{
    ExitCode, SUCCESS,
    terminal::{advise, note, unless_closed},
};
use anyhow::Result;
use millpond::{
    aggregate::{Form, Query, report},
    read::{Files, ReadOptions},
};
use std::{io, path::PathBuf};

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

    /// Print CSV instead of a table
    #[arg(long, conflicts_with = "json")]
    csv: bool,

    #[command(flatten)]
    reading: ReadOptions,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    if !arguments.query.group_by.is_empty() {
        crate::allocator::return_large_blocks();
    }
    let form = match (arguments.json, arguments.csv) {
        (true, _) => Form::Json,
        (_, true) => Form::Csv,
        _ => Form::Table,
    };
    let result =
        report(Files::new(arguments.paths).with(arguments.reading), arguments.query).await?;
    if let Err(error) = result.write(form, io::stdout()).await {
        unless_closed(Err(error.downcast::<io::Error>()?))?;
    }

    result.notes().iter().for_each(advise);
    let left_out: Vec<_> =
        result.left_out().iter().map(|(name, reason)| format!("{name:?} ({reason})")).collect();
    if !left_out.is_empty() {
        note(&format!("left out as not numeric: {}", left_out.join(", ")));
    }
    Ok(SUCCESS)
}
