//! Reading a column's numbers and dates, and noting their clues.

use super::{Clue, Clues, clues::MARKS};
use crate::read::{Cell, Spelling, Table};
use crate::value::{
    DateFormat, DateOrder, Decimal, Mark, Marks, Moment, Plain, WrittenDate, WrittenNumber,
};
use fearless_simd::{Level, dispatch};
use jiff::{Timestamp, tz::Offset};
use std::sync::LazyLock;

/// What a cell of numbers or dates held.
pub(crate) enum Reading<T> {
    Value(T),
    Gap,
    Other,
}

/// Few enough to stay in the nearest cache between being read and being used.
pub(super) const STRETCH: usize = 512;

/// Cells that follow each other in a column.
pub(crate) enum Stretch<'a> {
    /// Whole numbers of at most eight digits.
    Wholes(&'a [i64]),
    Plains(&'a [Plain]),
    /// One cell of any other kind.
    Other(Reading<Decimal>),
}

// These two loops take most of a query's time. They are compiled for the processor's own shifts.
fn read_wholes(table: &Table<'_>, column: usize, rows: &[u32], into: &mut [i64]) -> usize {
    dispatch!(Level::new(), _ => table.read_while(column, rows, into, Plain::read_short_whole))
}

fn read_plains(
    table: &Table<'_>,
    column: usize,
    rows: &[u32],
    known: Marks,
    into: &mut [Plain],
) -> usize {
    dispatch!(Level::new(), _ => table.read_while(column, rows, into, #[inline(always)] |text, start, end| {
        Plain::read(text, start, end).filter(|plain| known | plain.marks() == known)
    }))
}

/// Unless the user names a mark, no other JSON string is a number.
fn is_plain(text: &str) -> bool {
    text.trim_prefix('-').bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        && text.matches('.').count() < 2
}

/// Reads a column's numbers with one decimal mark.
pub(crate) struct NumberReader<'a> {
    spelling: &'a Spelling,
    mark: Mark,
    trusts_plain: bool,
    /// The marks of plain numbers that are already among the clues.
    plain_marks: Marks,
    has_seen_plain: bool,
    pub clues: Clues,
}

impl<'a> NumberReader<'a> {
    /// `assumed` holds unless the user has given a mark.
    pub fn new(spelling: &'a Spelling, assumed: Mark) -> Self {
        let mark = spelling.mark.unwrap_or(assumed);
        Self {
            spelling,
            mark,
            trusts_plain: spelling.trusts_plain_numbers(mark),
            plain_marks: Marks::NONE,
            has_seen_plain: false,
            clues: Clues::default(),
        }
    }

    /// The quick way, for most cells. Those that it refuses are for [`read`](Self::read).
    #[inline(always)]
    pub fn read_plain(&mut self, table: &Table<'_>, cell: Cell<'_>) -> Option<Plain> {
        let plain = cell.plain_number().filter(|_| self.trusts_plain)?;
        let marks = plain.marks();
        if !self.has_seen_plain || self.plain_marks | marks != self.plain_marks {
            self.note_plain(marks, table, cell);
        }
        Some(plain)
    }

    #[cold]
    fn note_plain(&mut self, marks: Marks, table: &Table<'_>, cell: Cell<'_>) {
        (self.has_seen_plain, self.plain_marks) = (true, self.plain_marks | marks);
        self.note_marks(marks, table, cell);
        self.clues.note(Clue::Number, table, cell);
    }

    /// Reads one column of some rows, and gives `visit` each stretch of them and the index of its
    /// first row, for as long as it gives `true`.
    #[inline(always)]
    pub fn read_column(
        &mut self,
        table: &Table<'_>,
        column: usize,
        rows: &[u32],
        mut visit: impl FnMut(usize, Stretch<'_>) -> bool,
    ) {
        if let Some(array) = table.array(column) {
            if rows.iter().any(|&row| array.is_valid(row as usize)) {
                self.clues.note(Clue::Number, table, table.cell(0, column));
            }
            let infinite = super::arrays::read(array, rows, visit);
            return infinite.into_iter().for_each(|row| self.clues.note_infinity(table, row));
        }
        let (mut wholes, mut plains) = ([0; STRETCH], [Plain { mantissa: 0, scale: 0 }; STRETCH]);
        let (mut index, mut expects_wholes) = (0, true);
        while index < rows.len() {
            let next = &rows[index..rows.len().min(index + STRETCH)];
            let count = match self.trusts_plain && self.has_seen_plain {
                true if expects_wholes => read_wholes(table, column, next, &mut wholes),
                true => read_plains(table, column, next, self.plain_marks, &mut plains),
                false => 0,
            };
            let stretch = match count {
                0 => {
                    let cell = table.cell(rows[index] as usize, column);
                    let plain = self.read_plain(table, cell);
                    expects_wholes &= plain.is_none()
                        || cell.raw().len() <= 8 && cell.raw().iter().all(u8::is_ascii_digit);
                    match plain {
                        Some(plain) => Stretch::Other(Reading::Value(plain.into())),
                        None if cell.raw().is_empty() => Stretch::Other(Reading::Gap),
                        None => Stretch::Other(self.read(table, cell)),
                    }
                }
                _ if expects_wholes => Stretch::Wholes(&wholes[..count]),
                _ => Stretch::Plains(&plains[..count]),
            };
            if !visit(index, stretch) {
                return;
            }
            index += count.max(1);
        }
    }

    #[inline(never)]
    pub fn read(&mut self, table: &Table<'_>, cell: Cell<'_>) -> Reading<Decimal> {
        let text = cell.trimmed();
        if self.spelling.is_gap(&text) {
            return Reading::Gap;
        }
        let given = self.spelling.mark.filter(|_| !cell.is_literal());
        let amount = || WrittenNumber::parse_amount(&text).filter(|_| !table.is_json());
        let Some((number, sign)) = WrittenNumber::parse(&text)
            .map(|number| (number, None))
            .or_else(amount)
            .filter(|(number, _)| {
                given.map_or(!cell.is_json_string() || is_plain(&text), |mark| {
                    !number.marks.rule_out(mark)
                })
            })
        else {
            self.clues.note(Clue::NotANumber, table, cell);
            return Reading::Other;
        };
        self.note_marks(number.marks, table, cell);
        sign.into_iter().for_each(|sign| self.clues.note_currency(sign, table, cell));
        let clues = [
            (Clue::Brackets, text.contains('(')),
            (Clue::Number, !number.looks_like_a_code || cell.is_literal()),
            (Clue::LeadingZero, number.has_leading_zero),
            (Clue::Exponent, number.has_exponent),
            (Clue::Grouping, number.has_groups),
            (Clue::CommaDecimals, number.marks == Marks::COMMA && text.contains(',')),
        ];
        clues
            .into_iter()
            .filter(|(_, applies)| *applies)
            .for_each(|(clue, _)| self.clues.note(clue, table, cell));
        let has_a_point = cell.is_literal() || (cell.is_json_string() && given.is_none());
        Reading::Value(number.value(if has_a_point { Mark::Point } else { self.mark }))
    }

    #[inline(never)]
    fn note_marks(&mut self, marks: Marks, table: &Table<'_>, cell: Cell<'_>) {
        if self.spelling.mark.is_none() && !cell.is_literal() && !cell.is_json_string() {
            MARKS
                .iter()
                .filter(|(mark, _)| marks.has(*mark))
                .for_each(|(_, clue)| self.clues.note(*clue, table, cell));
        }
    }
}

/// A two-digit year that lies further ahead is more likely someone's birth.
const MOST_YEARS_AHEAD: i16 = 5;
static THIS_YEAR: LazyLock<i16> =
    LazyLock::new(|| Offset::UTC.to_datetime(Timestamp::now()).year());

/// Reads a column's dates with one order of day and month.
pub(crate) struct DateReader<'a> {
    spelling: &'a Spelling,
    given: Option<DateOrder>,
    assumed: DateOrder,
    /// Whether no option can give an ISO date another meaning.
    trusts_iso: bool,
    pub clues: Clues,
}

impl<'a> DateReader<'a> {
    /// `assumed` holds for dates with two readings, unless the user has given an order.
    pub fn new(spelling: &'a Spelling, assumed: DateOrder) -> Self {
        let given = match spelling.date_format {
            Some(DateFormat::Order(order)) => Some(order),
            _ => None,
        };
        let has_pattern = matches!(spelling.date_format, Some(DateFormat::Pattern(_)));
        let trusts_iso = !has_pattern
            && spelling.null_words.iter().all(|word| Moment::read_iso(word.as_bytes()).is_none());
        Self { spelling, given, assumed, trusts_iso, clues: Clues::default() }
    }

    #[inline(always)]
    pub fn read(&mut self, table: &Table<'_>, cell: Cell<'_>) -> Reading<Moment> {
        match Moment::read_iso(cell.raw()).filter(|_| self.trusts_iso) {
            Some(moment) => Reading::Value(moment),
            None => self.read_any(table, cell),
        }
    }

    #[inline(never)]
    fn read_any(&mut self, table: &Table<'_>, cell: Cell<'_>) -> Reading<Moment> {
        let text = cell.trimmed();
        let written = WrittenDate::parse(&text, self.spelling.date_format.as_ref())
            .filter(|_| !self.spelling.is_declared_null(&text));
        let order = |date: &WrittenDate| self.given.or(date.proves()).unwrap_or(self.assumed);
        let Some((date, moment)) = written.and_then(|date| Some((date, date.read(order(&date))?)))
        else {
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
            let is_like_a_version = text.split('.').take(2).any(|part| part.len() == 1);
            let is_far_ahead = moment.date.year() > *THIS_YEAR + MOST_YEARS_AHEAD;
            if self.spelling.date_format.is_none() && (is_like_a_version || is_far_ahead) {
                [Clue::DoubtfulYear, Clue::DoubtfulDate]
                    .into_iter()
                    .for_each(|it| self.clues.note(it, table, cell));
            }
        }
        Reading::Value(moment)
    }
}
