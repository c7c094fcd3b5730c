//! What a cell seems to be, which is how a header or a notice is told from a row.

use crate::value::{WrittenDate, WrittenNumber, is_null_word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Gap,
    Text,
    Number,
    Date,
}

impl Kind {
    pub fn of(cell: &str) -> Self {
        match cell.trim() {
            cell if cell.is_empty() || is_null_word(cell) => Self::Gap,
            cell if amount(cell).is_some() => Self::Number,
            cell if WrittenDate::parse(cell, None).is_some() => Self::Date,
            _ => Self::Text,
        }
    }

    /// The kind of most of a column's values.
    pub fn of_most<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let kinds = Vec::from_iter(cells.map(Self::of).filter(|&kind| kind != Self::Gap));
        let is_usual =
            |kind: &Self| 2 * kinds.iter().filter(|&it| it == kind).count() > kinds.len();
        let otherwise = if kinds.is_empty() { Self::Gap } else { Self::Text };
        [Self::Number, Self::Date].into_iter().find(is_usual).unwrap_or(otherwise)
    }

    pub fn is_number_or_date(self) -> bool {
        matches!(self, Self::Number | Self::Date)
    }
}

/// A number, a sum of money or a percentage.
pub(super) fn amount(cell: &str) -> Option<WrittenNumber> {
    let cell = cell.trim().trim_suffix('%').trim_end();
    WrittenNumber::parse(cell).or_else(|| Some(WrittenNumber::parse_amount(cell)?.0))
}
