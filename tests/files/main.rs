//! The blocks that read and write files.

mod around;
mod containers;
mod describe;
mod differential;
mod json;
mod mutations;
mod records;
mod shapes;
mod support;
mod writing;
