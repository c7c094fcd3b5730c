//! What the spellings of a column's values say about it.

use crate::{
    Problem, Remedy,
    read::{Cell, Part, Place, ReadError, Table},
    value::{DateOrder, Mark, Marks},
};

/// How a column's values with two readings are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Convention {
    pub mark: Mark,
    pub order: DateOrder,
}

impl Default for Convention {
    fn default() -> Self {
        Self { mark: Mark::Point, order: DateOrder::DayFirst }
    }
}

/// Something that one value shows about its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clue {
    NotANumber,
    /// A number that cannot be taken for a code.
    Number,
    LeadingZero,
    Exponent,
    Grouping,
    /// Decimals after what can only be a decimal comma.
    CommaDecimals,
    Point,
    Comma,
    DoubtfulPoint,
    DoubtfulComma,
    /// A doubtful point, in a file whose other columns have decimal commas.
    PointAmidCommas,
    /// A doubtful comma, in a file whose other columns have only decimal points, or only decimal commas.
    CommaAmidPoints,
    CommaAmidCommas,
    /// A currency's sign, and another than the first.
    Currency,
    OtherCurrency,
    Brackets,
    /// The file has commas between its cells.
    CommaDelimited,
    NotADate,
    DayFirst,
    MonthFirst,
    DoubtfulDate,
    ShortYear,
    /// A two-digit year that may be of another century, or no year at all.
    DoubtfulYear,
}

pub(super) const MARKS: [(Marks, Clue); 4] = [
    (Marks::POINT, Clue::Point),
    (Marks::COMMA, Clue::Comma),
    (Marks::DOUBTFUL_POINT, Clue::DoubtfulPoint),
    (Marks::DOUBTFUL_COMMA, Clue::DoubtfulComma),
];

/// The clues that a column has shown, and the first value to show each.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clues {
    seen: u32,
    currency: Option<char>,
    /// Until they are [merged](Self::merge), lines count from the start of a table.
    firsts: Vec<(Clue, Place, String)>,
}

impl Clues {
    #[inline(always)]
    pub fn has(&self, clue: Clue) -> bool {
        self.seen & 1 << clue as u32 != 0
    }

    #[inline(always)]
    pub fn note(&mut self, clue: Clue, table: &Table<'_>, cell: Cell<'_>) {
        if !self.has(clue) {
            self.note_first(clue, table, cell);
        }
    }

    #[cold]
    fn note_first(&mut self, clue: Clue, table: &Table<'_>, cell: Cell<'_>) {
        self.seen |= 1 << clue as u32;
        let place =
            Place { file: table.file().name.clone(), line: table.lines().at(cell.offset()) };
        self.firsts.push((
            clue,
            place,
            cell.text().unwrap_or_default().chars().take(100).collect(),
        ));
    }

    /// For an infinity in a column that has no cells.
    pub fn note_infinity(&mut self, table: &Table<'_>, row: usize) {
        let clue = Clue::NotANumber;
        self.seen |= 1 << clue as u32;
        self.firsts.push((
            clue,
            Place { file: table.file().name.clone(), line: row as u64 },
            "Infinity".to_owned(),
        ));
    }

    /// Amounts in different currencies are not numbers of one column.
    pub fn note_currency(&mut self, sign: char, table: &Table<'_>, cell: Cell<'_>) {
        let is_first = *self.currency.get_or_insert(sign) == sign;
        let clues: &[_] =
            if is_first { &[Clue::Currency] } else { &[Clue::OtherCurrency, Clue::NotANumber] };
        clues.iter().for_each(|&clue| self.note(clue, table, cell));
    }

    /// Adds the clues of a part that comes after all those so far.
    pub fn merge<T>(&mut self, later: &Self, part: &Part<T>) {
        let differs = later.currency.is_some_and(|sign| *self.currency.get_or_insert(sign) != sign);
        for (clue, place, value) in &later.firsts {
            let is_other = differs && *clue == Clue::Currency;
            for &clue in if is_other {
                &[Clue::OtherCurrency, Clue::NotANumber]
            } else {
                std::slice::from_ref(clue)
            } {
                if !self.has(clue) {
                    self.seen |= 1 << clue as u32;
                    self.firsts.push((clue, part.place(place.line), value.clone()));
                }
            }
        }
        self.seen |= later.seen;
        self.seen |=
            u32::from(part.file.written_delimiter() == Some(',')) << Clue::CommaDelimited as u32;
        for (doubt, mark, clue) in [
            (Clue::DoubtfulPoint, Mark::Comma, Clue::PointAmidCommas),
            (Clue::DoubtfulComma, Mark::Comma, Clue::CommaAmidCommas),
            (Clue::DoubtfulComma, Mark::Point, Clue::CommaAmidPoints),
        ] {
            self.seen |=
                u32::from(later.has(doubt) && part.file.first_mark() == Some(mark)) << clue as u32;
        }
    }

    /// Whether some value cannot be read without the rest of its column.
    pub fn are_doubtful(&self) -> bool {
        self.marks().are_doubtful() || self.has(Clue::DoubtfulDate) || self.has(Clue::Currency)
    }

    pub fn check_currency(&self, column: &str) -> Result<(), ReadError> {
        self.contradiction([Clue::Currency, Clue::OtherCurrency], column, "currency")
            .map_or(Ok(()), Err)
    }

    /// The mark that the file's other columns give a column of doubtful commas.
    pub fn mark_of_neighbours(&self) -> Option<Mark> {
        match (self.has(Clue::CommaAmidPoints), self.has(Clue::CommaAmidCommas)) {
            (true, false) => Some(Mark::Point),
            (false, true) => Some(Mark::Comma),
            _ => None,
        }
        .filter(|_| !self.has(Clue::Point) && !self.has(Clue::Comma))
    }

    /// Equal for those that have the same clues.
    pub fn bits(&self) -> u32 {
        self.seen
    }

    /// Takes one clue for another, and gives whether it was there.
    pub fn overlook(&mut self, clue: Clue, instead: Clue) -> bool {
        let has_it = self.has(clue);
        self.firsts.retain(|(other, ..)| *other != clue);
        self.seen = self.seen & !(1 << clue as u32) | u32::from(has_it) << instead as u32;
        has_it
    }

    /// Forgets that some value was of another kind.
    pub fn overlook_text(&mut self) {
        self.firsts.retain(|(clue, ..)| !matches!(clue, Clue::NotANumber | Clue::NotADate));
        self.seen &= !(1 << Clue::NotANumber as u32 | 1 << Clue::NotADate as u32);
    }

    /// An error about the first value that showed any of `clues`.
    pub fn blame(
        &self,
        clues: &[Clue],
        column: &str,
        problem: impl Into<Problem>,
    ) -> Option<ReadError> {
        let (_, place, value) = self.firsts.iter().find(|(clue, ..)| clues.contains(clue))?;
        Some(ReadError::of_cell(place.clone(), column, value, problem))
    }

    /// An error about whichever of two contrary clues came second.
    fn contradiction(&self, clues: [Clue; 2], column: &str, what: &str) -> Option<ReadError> {
        let mut firsts = self.firsts.iter().filter(|(clue, ..)| clues.contains(clue));
        let ((_, place, value), (second, ..)) = (firsts.next()?, firsts.next()?);
        self.blame(
            &[*second],
            column,
            format!("has another {what} than {value:?} at {place}: write them alike"),
        )
    }

    pub fn marks(&self) -> Marks {
        MARKS
            .iter()
            .filter(|(_, clue)| self.has(*clue))
            .fold(Marks::NONE, |marks, (mark, _)| marks | *mark)
    }

    /// The column's decimal mark, or why its values do not settle that.
    pub fn settle_mark(&self, column: &str) -> Result<Mark, ReadError> {
        let doubt = Remedy::Decimal.helps("has a comma that may group digits or mark decimals");
        let error = || {
            self.contradiction([Clue::Point, Clue::Comma], column, "decimal mark")
                .or_else(|| self.blame(&[Clue::DoubtfulComma], column, doubt))
        };
        let suspicion = Remedy::Decimal
            .helps("has a point that may group digits, since other columns have decimal commas");
        match self.marks().settle().or(self.mark_of_neighbours()) {
            Some(Mark::Point) if self.has(Clue::PointAmidCommas) && !self.has(Clue::Point) => {
                self.blame(&[Clue::DoubtfulPoint], column, suspicion).map_or(Ok(Mark::Point), Err)
            }
            Some(mark) => Ok(mark),
            None => error().map_or(Ok(Mark::Point), Err),
        }
    }

    /// The order of day and month in the column, or why its values do not settle that.
    pub fn settle_order(&self, column: &str) -> Result<DateOrder, ReadError> {
        let doubt = Remedy::DateFormat.helps("may have the day or the month first");
        let suspicion = Remedy::DateFormat.helps("may be no date, or one of another century");
        let error = match (self.has(Clue::DayFirst), self.has(Clue::MonthFirst)) {
            _ if self.has(Clue::DoubtfulYear) => {
                self.blame(&[Clue::DoubtfulYear], column, suspicion)
            }
            (false, true) => return Ok(DateOrder::MonthFirst),
            (false, false) => self.blame(&[Clue::DoubtfulDate], column, doubt),
            (true, _) => self.contradiction(
                [Clue::DayFirst, Clue::MonthFirst],
                column,
                "order of day and month",
            ),
        };
        error.map_or(Ok(DateOrder::DayFirst), Err)
    }

    /// What to tell the user if a century had to be supplied, or a sign was taken off.
    pub fn remark(&self, column: &str) -> Option<String> {
        let remarks = [
            self.has(Clue::ShortYear)
                .then(|| "two-digit years 69–99 were read as 19xx and the rest as 20xx".to_owned()),
            self.currency.map(|sign| format!("amounts were read without their {sign}")),
            self.has(Clue::Brackets)
                .then(|| "amounts in brackets were read as negative".to_owned()),
        ];
        let is_text = self.has(Clue::NotANumber) && !self.has(Clue::ShortYear);
        let remarks = Vec::from_iter(remarks.into_iter().flatten());
        (!remarks.is_empty() && !is_text)
            .then(|| format!("in column {column:?}, {}", remarks.join(", and ")))
    }
}
