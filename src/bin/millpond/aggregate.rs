//! `millpond aggregate`.

use crate::{
    ExitCode, SUCCESS,
    inputs::Inputs,
    terminal::{advise, note, unless_closed},
};
use anyhow::Result;
use millpond::aggregate::{Form, Query, report};
use std::io;

/// Count, nulls, min, max, sum and mean of the columns of files
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  millpond aggregate cars.csv --where 'year>=2005' --columns mileage,price --group-by brand"
)]
pub struct Arguments {
    #[command(flatten)]
    query: Query,

    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,

    /// Print CSV instead of a table
    #[arg(long, conflicts_with = "json")]
    csv: bool,

    #[command(flatten)]
    inputs: Inputs,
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
    let result = report(arguments.inputs.files()?, arguments.query).await?;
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
