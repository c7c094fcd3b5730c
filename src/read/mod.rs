//! Source blocks for CSV, JSON, Excel and Parquet files of any size.
//!
//! ```no_run
//! # use millpond::{Action, Graph, read::{Files, Located}};
//! #[derive(serde::Deserialize)]
//! struct Car {
//!     brand: String,
//!     price: Option<f64>,
//! }
//!
//! # fn main() -> anyhow::Result<()> {
//! let graph = Graph::new("cars");
//! graph
//!     .add("read", Files::new(["cars.csv.gz"]).records::<Car>())
//!     .then("print", Action::new(|car: Located<Car>| Ok(println!("{}: {}", car.place, car.value.brand))));
//! # Ok(())
//! # }
//! ```
//!
//! Each is a few ordinary blocks: one cuts the files into chunks, one parses the chunks in
//! parallel, and one checks that each chunk began where the one before it ended. `docs/files.md`
//! has the rules by which files are read.

mod archive;
mod chunks;
mod containers;
mod csv;
mod deserialize;
mod error;
mod files;
mod folder;
mod json;
mod layout;
mod open;
mod options;
mod parquet;
mod piped;
mod records;
mod scan;
mod table;
mod watched;
mod workbook;

pub(crate) use containers::{COMPRESSED_ENDINGS, without_compression};
pub use error::{Place, ReadError};
pub(crate) use error::{copy_of, has_changed, no_such_column, quotation, without_block_name};
pub use files::{Files, Origin};
pub(crate) use files::{base_name, container_of};
#[cfg(feature = "sync")]
pub(crate) use json::steps_of;
pub use layout::FileInfo;
pub(crate) use options::{Spelling, loose_name_key, name_key};
pub(crate) use {deserialize::RowReader, records::Complaint, scan::with_json};
pub(crate) use {layout::OwnType, parquet::Wanted};

pub use options::{ForColumn, Format, ReadOptions, TotalsRow};
pub use records::{Located, Row};
pub use scan::Part;
pub use table::{Cell, Lines, Ragged, Table};

/// The most bytes in one record.
pub const LONGEST_RECORD: usize = 64 << 20;
/// The most columns in a table.
pub const MOST_COLUMNS: usize = 10_000;
/// The deepest nesting of JSON.
pub const DEEPEST_JSON: usize = 128;
