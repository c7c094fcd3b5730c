//! Numbers and dates, as people write them in files.
//!
//! Some spellings have two readings, such as `1,234` and `03/04/2023`. The parsers here give both,
//! and the reader of a column settles which one holds from the column's other values.

mod date;
mod decimal;
mod grain;
mod number;
mod plain;

pub use date::{DateFormat, DateOrder, Moment, WrittenDate};
pub use decimal::Decimal;
pub use grain::Grain;
pub use number::{Mark, Marks, WrittenNumber};
pub(crate) use plain::{POWERS_OF_TEN, Plain};

/// Whether this is one of the words that stand for a gap among numbers or dates.
pub fn is_null_word(text: &str) -> bool {
    ["NULL", "NA", "N/A", "#N/A", "\\N", "NaN", "0000-00-00", "0000-00-00 00:00:00"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text))
}

/// Reads `true` or `false`, in any letter case.
pub fn parse_bool(text: &str) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|&value| text.eq_ignore_ascii_case(if value { "true" } else { "false" }))
}

/// Reads a size such as `512MB`.
#[cfg(feature = "cli")]
pub(crate) fn parse_size(text: &str) -> Result<usize, &'static str> {
    let (digits, unit) = text
        .split_at(text.find(|character: char| !character.is_ascii_digit()).unwrap_or(text.len()));
    let number: usize = digits.parse().map_err(|_| "expected a size such as 512MB")?;
    let shift = match unit.trim().to_ascii_lowercase().trim_end_matches("ib").trim_end_matches('b')
    {
        // Nobody means 512 bytes.
        "" if unit.is_empty() && number < 1 << 20 => 20,
        "" => 0,
        "k" => 10,
        "m" => 20,
        "g" => 30,
        _ => return Err("expected a size such as 512MB"),
    };
    Ok(number.saturating_mul(1 << shift))
}
