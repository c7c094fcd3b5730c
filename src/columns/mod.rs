//! From cells to typed values: one inference and one cast, for every job.
//!
//! A column's cells are read once, by its [`Column`]'s type, into an array of a [`Batch`]. What they
//! show of their decimal mark and date order is noted on the way.

mod arrays;
mod clues;
mod filter;
mod readers;

pub(crate) use clues::{Clue, Clues, Convention};
pub use filter::Filter;
pub(crate) use readers::{DateReader, NumberReader, Reading, Stretch};

cfg_select! {
    feature = "load" => {
        mod batch;
        mod cast;
        mod column;
        mod evidence;
        mod extras;
mod infer;
        mod rest;

        pub use batch::{Array, Batch, Value};
        pub use column::{Column, DecimalShape, Extras, Kind, Limit, NewColumn, NewType, Zone};
        pub(crate) use {batch::Shapes, cast::Cast, cast::Caster, evidence::Evidence, rest::Rest};
        pub(crate) use infer::{Profile, Source, survives_a_double};
    }
    _ => {}
}
