//! Reading a column's numbers and dates, and collecting what their spellings say about it.

use super::{Cell, Part, Place, ReadError, Spelling, Table};
use crate::value::{DateFormat, DateOrder, Decimal, Mark, Marks, Moment, Plain, WrittenDate, WrittenNumber};

/// Something that one value shows about its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clue {
    NotANumber,
    /// A number that cannot be taken for a code.
    Number,
    LeadingZero,
    Exponent,
    Point,
    Comma,
    DoubtfulPoint,
    DoubtfulComma,
    NotADate,
    DayFirst,
    MonthFirst,
    DoubtfulDate,
    ShortYear,
}

const MARKS: [(Marks, Clue); 4] = [
    (Marks::POINT, Clue::Point),
    (Marks::COMMA, Clue::Comma),
    (Marks::DOUBTFUL_POINT, Clue::DoubtfulPoint),
    (Marks::DOUBTFUL_COMMA, Clue::DoubtfulComma),
];

/// The clues that a column has shown, and the first value to show each.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clues {
    seen: u32,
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
        let place = Place { file: table.file().name.clone(), line: table.lines().at(cell.offset()) };
        self.firsts.push((clue, place, cell.text().unwrap_or_default().chars().take(100).collect()));
    }

    /// Adds the clues of a part that comes after all those so far.
    pub fn merge<T>(&mut self, later: &Self, part: &Part<T>) {
        for (clue, place, value) in later.firsts.iter().filter(|(clue, ..)| self.seen & 1 << *clue as u32 == 0) {
            self.firsts.push((*clue, part.place(place.line), value.clone()));
        }
        self.seen |= later.seen;
    }

    /// Forgets that some value was of another kind.
    pub fn overlook_text(&mut self) {
        self.firsts.retain(|(clue, ..)| !matches!(clue, Clue::NotANumber | Clue::NotADate));
        self.seen &= !(1 << Clue::NotANumber as u32 | 1 << Clue::NotADate as u32);
    }

    /// An error about the first value that showed any of `clues`.
    pub fn blame(&self, clues: &[Clue], column: &str, problem: impl Into<String>) -> Option<ReadError> {
        let (_, place, value) = self.firsts.iter().find(|(clue, ..)| clues.contains(clue))?;
        Some(ReadError::of_cell(place.clone(), column, value, problem))
    }

    /// An error about whichever of two contrary clues came second.
    fn contradiction(&self, clues: [Clue; 2], column: &str, what: &str) -> Option<ReadError> {
        let mut firsts = self.firsts.iter().filter(|(clue, ..)| clues.contains(clue));
        let ((_, place, value), (second, ..)) = (firsts.next()?, firsts.next()?);
        self.blame(&[*second], column, format!("has another {what} than {value:?} at {place}: write them alike"))
    }

    pub fn marks(&self) -> Marks {
        MARKS.iter().filter(|(_, clue)| self.has(*clue)).fold(Marks::NONE, |marks, (mark, _)| marks | *mark)
    }

    /// The column's decimal mark, or why its values do not settle that.
    pub fn settle_mark(&self, column: &str) -> Result<Mark, ReadError> {
        let doubt = "has a comma that may group digits or mark decimals: pass --decimal point or --decimal comma";
        let error = || self.contradiction([Clue::Point, Clue::Comma], column, "decimal mark").or_else(|| self.blame(&[Clue::DoubtfulComma], column, doubt));
        self.marks().settle().map_or_else(|| error().map_or(Ok(Mark::Point), Err), Ok)
    }

    /// The order of day and month in the column, or why its values do not settle that.
    pub fn settle_order(&self, column: &str) -> Result<DateOrder, ReadError> {
        let doubt = "may have the day or the month first: pass --date-format dmy or --date-format mdy";
        let error = match (self.has(Clue::DayFirst), self.has(Clue::MonthFirst)) {
            (false, true) => return Ok(DateOrder::MonthFirst),
            (false, false) => self.blame(&[Clue::DoubtfulDate], column, doubt),
            (true, _) => self.contradiction([Clue::DayFirst, Clue::MonthFirst], column, "order of day and month"),
        };
        error.map_or(Ok(DateOrder::DayFirst), Err)
    }

    /// What to tell the user if a century had to be supplied.
    pub fn short_year_note(&self, column: &str) -> Option<String> {
        self.has(Clue::ShortYear).then(|| format!("in column {column:?}, two-digit years 69–99 were read as 19xx and the rest as 20xx"))
    }
}

/// What a cell of numbers or dates held.
pub(crate) enum Reading<T> {
    Value(T),
    Gap,
    Other,
}

/// Reads a column's numbers with one decimal mark.
pub(crate) struct NumberReader<'a> {
    spelling: &'a Spelling,
    mark: Mark,
    trusts_plain: bool,
    /// The marks of plain numbers that are already among the clues.
    plain_marks: Option<Marks>,
    pub clues: Clues,
}

impl<'a> NumberReader<'a> {
    /// `assumed` holds unless the user has given a mark.
    pub fn new(spelling: &'a Spelling, assumed: Mark) -> Self {
        let mark = spelling.mark.unwrap_or(assumed);
        Self { spelling, mark, trusts_plain: spelling.trusts_plain_numbers(mark), plain_marks: None, clues: Clues::default() }
    }

    /// The quick way, for most cells. Those that it refuses are for [`read`](Self::read).
    #[inline(always)]
    pub fn read_plain(&mut self, table: &Table<'_>, cell: Cell<'_>) -> Option<Plain> {
        let plain = cell.plain_number().filter(|_| self.trusts_plain)?;
        let marks = plain.marks();
        if self.plain_marks.is_none_or(|known| known | marks != known) {
            self.plain_marks = Some(self.plain_marks.unwrap_or_default() | marks);
            self.note_marks(marks, table, cell);
            self.clues.note(Clue::Number, table, cell);
        }
        Some(plain)
    }

    #[inline(never)]
    pub fn read(&mut self, table: &Table<'_>, cell: Cell<'_>) -> Reading<Decimal> {
        let text = cell.trimmed();
        if self.spelling.is_gap(&text) {
            return Reading::Gap;
        }
        let given = self.spelling.mark.filter(|_| !cell.is_json_literal());
        let Some(number) = WrittenNumber::parse(&text).filter(|number| given.is_none_or(|mark| !number.marks.rule_out(mark))) else {
            self.clues.note(Clue::NotANumber, table, cell);
            return Reading::Other;
        };
        self.note_marks(number.marks, table, cell);
        let clues = [
            (Clue::Number, !number.looks_like_a_code || cell.is_json_literal()),
            (Clue::LeadingZero, number.has_leading_zero),
            (Clue::Exponent, number.has_exponent),
        ];
        clues.into_iter().filter(|(_, applies)| *applies).for_each(|(clue, _)| self.clues.note(clue, table, cell));
        Reading::Value(number.value(if cell.is_json_literal() { Mark::Point } else { self.mark }))
    }

    #[inline(never)]
    fn note_marks(&mut self, marks: Marks, table: &Table<'_>, cell: Cell<'_>) {
        if self.spelling.mark.is_none() && !cell.is_json_literal() {
            MARKS.iter().filter(|(mark, _)| marks.has(*mark)).for_each(|(_, clue)| self.clues.note(*clue, table, cell));
        }
    }
}

/// Reads a column's dates with one order of day and month.
pub(crate) struct DateReader<'a> {
    spelling: &'a Spelling,
    given: Option<DateOrder>,
    assumed: DateOrder,
    pub clues: Clues,
}

impl<'a> DateReader<'a> {
    /// `assumed` holds for dates with two readings, unless the user has given an order.
    pub fn new(spelling: &'a Spelling, assumed: DateOrder) -> Self {
        let given = match spelling.date_format {
            Some(DateFormat::Order(order)) => Some(order),
            _ => None,
        };
        Self { spelling, given, assumed, clues: Clues::default() }
    }

    #[inline]
    pub fn read(&mut self, table: &Table<'_>, cell: Cell<'_>) -> Reading<Moment> {
        let text = cell.trimmed();
        let written = WrittenDate::parse(&text, self.spelling.date_format.as_ref()).filter(|_| !self.spelling.is_declared_null(&text));
        let order = |date: &WrittenDate| self.given.or(date.proves()).unwrap_or(self.assumed);
        let Some((date, moment)) = written.and_then(|date| Some((date, date.read(order(&date))?))) else {
            if self.spelling.is_gap(&text) {
                return Reading::Gap;
            }
            self.clues.note(Clue::NotADate, table, cell);
            return Reading::Other;
        };
        match date.proves() {
            _ if self.given.is_some() => {}
            Some(DateOrder::DayFirst) => self.clues.note(Clue::DayFirst, table, cell),
            Some(DateOrder::MonthFirst) => self.clues.note(Clue::MonthFirst, table, cell),
            None if date.is_ambiguous() => self.clues.note(Clue::DoubtfulDate, table, cell),
            None => {}
        }
        if date.has_short_year {
            self.clues.note(Clue::ShortYear, table, cell);
        }
        Reading::Value(moment)
    }
}
