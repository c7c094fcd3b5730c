//! From a table of cells to a database table's encoded rows, for `load`, `insert` and `sync`: which
//! cell fills which column, which partition a row is for, and what a new table's columns are.

mod altering;
mod feeds;
mod json_rows;
mod look;
mod new_table;
mod options;
mod partition;
mod picking;
mod records;
mod rules;
mod step;
mod survey;

pub use options::{PartitionBy, Rename};
pub use step::Step;

#[cfg(feature = "sync")]
pub(crate) use json_rows::Unfit;
pub(crate) use {
    altering::widens,
    feeds::Feed,
    json_rows::{JsonTable, new_columns},
    look::Header,
    new_table::Typist,
    options::MappingOptions,
    partition::{Partition, name_for},
    picking::pick,
    records::{Records, records_of},
    rules::Rules,
    survey::{Depth, Survey, Surveyor, pass},
};
