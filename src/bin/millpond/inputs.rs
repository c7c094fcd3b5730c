//! What `load` and `aggregate` read.

use anyhow::{Result, ensure};
use millpond::read::{Files, ReadOptions};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Inputs {
    /// Files, folders, archives, or - for standard input: CSV, JSON, Excel or Parquet, compressed or not
    #[arg(required_unless_present = "config", value_name = "FILE")]
    paths: Vec<PathBuf>,

    /// Take the options that are not given here from a TOML file, and the files from its `files`
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Where a JSON document has its array of rows, such as /data/items
    #[arg(long, value_name = "POINTER", help_heading = "Reading")]
    records: Option<String>,

    #[command(flatten)]
    reading: ReadOptions,
}

impl Inputs {
    pub fn files(mut self) -> Result<Files> {
        ensure!(
            !self.paths.is_empty(),
            "name the files, on the command line or as `files` in the configuration"
        );
        self.reading.records = self.records;
        Ok(Files::new(self.paths).with(self.reading))
    }
}
