//! Numbers and dates, as people write them in files.
//!
//! Some spellings have two readings, such as `1,234` and `03/04/2023`. The parsers here give both,
//! and the reader of a column settles which one holds from the column's other values.

mod date;
mod decimal;
mod number;
mod plain;

pub use date::{DateFormat, DateOrder, Moment, WrittenDate};
pub use decimal::Decimal;
pub use number::{Mark, Marks, WrittenNumber};
pub(crate) use plain::{POWERS_OF_TEN, Plain};

/// Whether this is one of the words that stand for a gap among numbers or dates.
pub fn is_null_word(text: &str) -> bool {
    ["NULL", "NA", "N/A", "#N/A", "\\N"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Reads `true` or `false`, in any letter case.
pub fn parse_bool(text: &str) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|&value| text.eq_ignore_ascii_case(if value { "true" } else { "false" }))
}
