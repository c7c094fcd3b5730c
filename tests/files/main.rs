//! The blocks that read and write files.

mod around;
mod containers;
mod describe;
mod differential;
mod formats;
mod json;
mod mutations;
mod parquet;
mod records;
mod shapes;
mod support;
mod workbooks;
mod writing;
