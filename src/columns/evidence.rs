//! What files have shown of how a column is written, in a form that can be stored.

use super::{Clue, Clues, Convention};
use crate::{
    Remedy,
    read::{ReadError, Spelling},
    value::{DateFormat, DateOrder, Mark},
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The decimal marks and date orders that some values have proved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Evidence {
    point: bool,
    comma: bool,
    /// Whether a file with commas between its cells has had decimal commas too.
    #[serde(default)]
    quoted_comma: bool,
    day_first: bool,
    month_first: bool,
}

impl Evidence {
    pub fn of(clues: &Clues) -> Self {
        Self {
            point: clues.has(Clue::Point),
            comma: clues.has(Clue::Comma),
            quoted_comma: clues.has(Clue::Comma) && clues.has(Clue::CommaDelimited),
            day_first: clues.has(Clue::DayFirst),
            month_first: clues.has(Clue::MonthFirst),
        }
    }

    /// What the user has said.
    pub fn given(spelling: &Spelling) -> Self {
        let has_order = |order| spelling.date_format == Some(DateFormat::Order(order));
        Self {
            point: spelling.mark == Some(Mark::Point),
            comma: spelling.mark == Some(Mark::Comma),
            quoted_comma: false,
            day_first: has_order(DateOrder::DayFirst),
            month_first: has_order(DateOrder::MonthFirst),
        }
    }

    /// The same, as shown by a file with this delimiter.
    pub fn between(self, delimiter: Option<char>) -> Self {
        Self { quoted_comma: self.comma && delimiter == Some(','), ..self }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            point: self.point | other.point,
            comma: self.comma | other.comma,
            quoted_comma: self.quoted_comma | other.quoted_comma,
            day_first: self.day_first | other.day_first,
            month_first: self.month_first | other.month_first,
        }
    }

    pub fn contradicts_itself(self) -> bool {
        (self.point && self.comma) || (self.day_first && self.month_first)
    }

    /// Adds to the evidence about each column.
    pub fn merge<'a>(
        all: &mut BTreeMap<String, Self>,
        more: impl IntoIterator<Item = (&'a String, &'a Self)>,
    ) {
        for (column, more) in more {
            let evidence = all.entry(column.clone()).or_default();
            *evidence = evidence.and(*more);
        }
    }

    /// How to read one file's values that have two readings. Its own `clues` come first, and this
    /// evidence from other files decides only what they leave open.
    pub fn settle(self, clues: &Clues, column: &str) -> Result<Convention, ReadError> {
        clues.check_currency(column)?;
        let mut convention = Convention::default();
        if clues.marks().are_doubtful() {
            convention.mark = self.settle_mark(clues, column)?;
        }
        if clues.has(Clue::DoubtfulDate) {
            convention.order = self.settle_order(clues, column)?;
        }
        Ok(convention)
    }

    fn settle_mark(self, clues: &Clues, column: &str) -> Result<Mark, ReadError> {
        let own = clues.settle_mark(column);
        match (self.point, self.comma) {
            _ if clues.has(Clue::Point)
                || clues.has(Clue::Comma)
                || clues.mark_of_neighbours().is_some() =>
            {
                own
            }
            (true, false) if !clues.has(Clue::PointAmidCommas) => Ok(Mark::Point),
            (false, true) if clues.has(Clue::CommaDelimited) && !self.quoted_comma => {
                let doubt = "has a point that may group digits, since files of another kind have had decimal commas";
                clues
                    .blame(&[Clue::DoubtfulPoint], column, Remedy::Decimal.helps(doubt))
                    .map_or(Ok(Mark::Comma), Err)
            }
            (false, true) => Ok(Mark::Comma),
            (true, true) => {
                let doubt = "has two readings, and other files have had both decimal marks";
                let doubtful = [Clue::DoubtfulPoint, Clue::DoubtfulComma];
                clues.blame(&doubtful, column, Remedy::Decimal.helps(doubt)).map_or(own, Err)
            }
            _ => own,
        }
    }

    fn settle_order(self, clues: &Clues, column: &str) -> Result<DateOrder, ReadError> {
        let is_open =
            ![Clue::DayFirst, Clue::MonthFirst, Clue::DoubtfulYear].iter().any(|&it| clues.has(it));
        match (self.day_first, self.month_first) {
            (true, false) if is_open => Ok(DateOrder::DayFirst),
            (false, true) if is_open => Ok(DateOrder::MonthFirst),
            _ => clues.settle_order(column),
        }
    }
}
