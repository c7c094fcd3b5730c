//! A new column's type, from all of its values.

use super::{Clue, Clues, DateReader, DecimalShape, NewType, NumberReader, Reading, Stretch};
use crate::{
    read::{Cell, OwnType, Part, ReadError, Spelling, Table},
    value::{DateOrder, Decimal, Mark, Moment, parse_bool},
};
use jiff::civil::Time;

/// Any decimal of up to this many digits comes back from a double as it went in.
const DIGITS_OF_A_DOUBLE: u32 = 15;

/// Where records come from whose table is made before the last of them has been seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    /// Serde structs, whose fields each have one type.
    Structs,
    /// A service's JSON, which writes 10.00 as 10.
    #[cfg(feature = "sync")]
    Service,
}

/// What some values of one column have in common. Each flag is set by a value that shows it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    pub numbers: Clues,
    pub dates: Clues,
    flags: u16,
    /// The most digits of a number before its point, and after it.
    digits: (u8, u8),
    /// The most decimals of a second, where that is more than every database keeps.
    second_decimals: u8,
    /// Each different type that its files declare, and `None` for those that declare none.
    own_types: Vec<Option<OwnType>>,
}

const HAS_DATES: u16 = 1;
const HAS_TIMES: u16 = 1 << 1;
const HAS_OFFSETS: u16 = 1 << 2;
const LACKS_OFFSETS: u16 = 1 << 3;
const HAS_DECIMALS: u16 = 1 << 4;
const HAS_MANY_DIGITS: u16 = 1 << 5;
const EXCEEDS_A_DOUBLE: u16 = 1 << 6;
const EXCEEDS_AN_INTEGER: u16 = 1 << 7;
const HAS_VALUES: u16 = 1 << 8;
const NOT_BOOLEAN: u16 = 1 << 9;
const NOT_A_TIME: u16 = 1 << 10;
const HAS_MARKED_TEXT: u16 = 1 << 11;
const NOT_NESTED: u16 = 1 << 12;

/// Whether a double gives the number back, in its shortest form or at the length that was written.
pub(crate) fn survives_a_double(number: &Decimal) -> bool {
    let float = number.to_f64();
    let reads_back = |text: &str| {
        crate::value::WrittenNumber::parse(text)
            .is_some_and(|back| back.value(Mark::Point) == *number)
    };
    let digits = number.digits();
    (digits <= DIGITS_OF_A_DOUBLE && float.is_normal())
        || (float.is_finite() && reads_back(zmij::Buffer::new().format_finite(float)))
        || (digits <= 17 && reads_back(&format!("{float:.*e}", digits as usize - 1)))
}

impl Profile {
    pub fn of_type(own_type: OwnType) -> Self {
        Self { own_types: vec![Some(own_type)], ..Self::default() }
    }

    /// `is_thorough` reads every value as a number and as a date, even after one that is neither.
    pub fn of(
        table: &Table<'_>,
        column: usize,
        rows: &[u32],
        spelling: &Spelling,
        is_thorough: bool,
    ) -> Self {
        let mut profile = Self::default();
        let cells = || rows.iter().map(|&row| table.cell(row as usize, column));
        profile.read_numbers(table, column, rows, spelling, is_thorough);
        profile.read_dates(table, cells(), spelling, is_thorough);

        for text in cells().map(|cell| cell.trimmed()).filter(|text| !spelling.is_gap(text)) {
            let time = Moment::parse_time(&text);
            profile.set(HAS_VALUES, true);
            profile.set(NOT_BOOLEAN, parse_bool(&text).is_none());
            profile.set(NOT_A_TIME, time.is_none());
            profile.note_time(time);
            if profile.has(NOT_BOOLEAN) && profile.has(NOT_A_TIME) {
                break;
            }
        }
        let is_flat = |cell: Cell<'_>| {
            cell.text().is_some_and(|text| {
                !table.is_json() || cell.is_json_string() || !text.starts_with(['{', '['])
            })
        };
        profile.set(NOT_NESTED, cells().any(is_flat));
        let is_text = |cell: Cell<'_>| {
            cell.is_marked_as_text() && (table.is_json() || !spelling.is_gap(&cell.trimmed()))
        };
        profile.set(HAS_MARKED_TEXT, cells().any(is_text));
        profile.own_types = Vec::from_iter(
            (!rows.is_empty())
                .then(|| table.file().own_types.get(&table.columns()[column]).copied()),
        );
        profile
    }

    fn read_numbers(
        &mut self,
        table: &Table<'_>,
        column: usize,
        rows: &[u32],
        spelling: &Spelling,
        is_thorough: bool,
    ) {
        let mut numbers = NumberReader::new(spelling, Mark::Point);
        numbers.read_column(table, column, rows, |_, stretch| {
            match stretch {
                Stretch::Wholes(_) | Stretch::Other(Reading::Gap) => {}
                Stretch::Plains(plains) => {
                    let is_long = |mantissa: i64| mantissa.abs() >= 10_i64.pow(DIGITS_OF_A_DOUBLE);
                    let decimals = plains.iter().map(|plain| plain.scale).max().unwrap_or(0);
                    self.set(HAS_DECIMALS, decimals > 0);
                    self.note_digits((0, decimals as u8));
                    plains
                        .iter()
                        .filter(|plain| is_long(plain.mantissa))
                        .for_each(|&plain| self.note_number(&plain.into()));
                }
                Stretch::Other(Reading::Value(number)) => self.note_number(&number),
                Stretch::Other(Reading::Other) => return is_thorough,
            }
            true
        });
        self.numbers = numbers.clues;
    }

    fn note_digits(&mut self, (whole, decimals): (u8, u8)) {
        self.digits = (self.digits.0.max(whole), self.digits.1.max(decimals));
    }

    fn note_time(&mut self, time: Option<Time>) {
        let decimals = match time.map_or(0, |time| time.nanosecond()) {
            0 => 0,
            nanoseconds if nanoseconds % 100 == 0 => 7,
            _ => 9,
        };
        self.second_decimals = self.second_decimals.max(decimals);
    }

    fn note_number(&mut self, number: &Decimal) {
        let count = |digits: i64| digits.clamp(0, u8::MAX.into()) as u8;
        let whole_digits = i64::from(number.digits()) - number.decimals();
        self.note_digits((count(whole_digits), count(number.decimals())));
        let is_whole = number.decimals() <= 0;
        self.set(HAS_DECIMALS, !is_whole);
        self.set(EXCEEDS_AN_INTEGER, is_whole && number.to_i64().is_none());
        self.set(HAS_MANY_DIGITS, !is_whole && number.digits() > DIGITS_OF_A_DOUBLE);
        self.set(EXCEEDS_A_DOUBLE, self.has(EXCEEDS_A_DOUBLE) || !survives_a_double(number));
    }

    fn read_dates<'a>(
        &mut self,
        table: &Table<'_>,
        cells: impl Iterator<Item = Cell<'a>>,
        spelling: &Spelling,
        is_thorough: bool,
    ) {
        let mut dates = DateReader::new(spelling, DateOrder::DayFirst);
        for cell in cells {
            match dates.read(table, cell) {
                Reading::Value(moment) => {
                    self.set(HAS_DATES, true);
                    self.set(HAS_TIMES, moment.time.is_some());
                    self.note_time(moment.time);
                    self.set(
                        if moment.offset.is_some() { HAS_OFFSETS } else { LACKS_OFFSETS },
                        true,
                    );
                }
                Reading::Other if !is_thorough => break,
                Reading::Other | Reading::Gap => {}
            }
        }
        self.dates = dates.clues;
    }

    #[inline]
    fn set(&mut self, flag: u16, applies: bool) {
        self.flags |= flag * u16::from(applies);
    }

    fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    pub fn merge<T>(&mut self, later: &Self, part: &Part<T>) {
        self.numbers.merge(&later.numbers, part);
        self.dates.merge(&later.dates, part);
        self.flags |= later.flags;
        self.own_types.extend(Vec::from_iter(
            later.own_types.iter().filter(|it| !self.own_types.contains(it)),
        ));
        self.note_digits(later.digits);
        self.second_decimals = self.second_decimals.max(later.second_decimals);
    }

    /// The type, and why it is text if that may surprise.
    ///
    /// # Errors
    ///
    /// If the values are numbers with two readings.
    pub fn decide(
        &self,
        name: &str,
        spelling: &Spelling,
        second_decimals_kept: u8,
    ) -> Result<(NewType, Option<String>), ReadError> {
        let as_text = |reason: Option<ReadError>| {
            Ok((
                NewType::Text,
                reason.map(|reason| format!("column {name:?} is kept as text: {reason}")),
            ))
        };
        let is_too_fine = self.second_decimals > second_decimals_kept;
        if let [Some(own_type)] = self.own_types[..] {
            return Ok((self.as_declared(own_type, is_too_fine), None));
        }
        let is_dates = self.has(HAS_DATES) && !self.dates.has(Clue::NotADate);
        let is_numbers = self.numbers.has(Clue::Number)
            && !self.numbers.has(Clue::NotANumber)
            && !self.has(HAS_MARKED_TEXT);
        if is_numbers && !(is_dates && spelling.date_format.is_some()) {
            let is_mixed = self.numbers.has(Clue::Point) && self.numbers.has(Clue::Comma);
            return match self.numbers.settle_mark(name) {
                _ if self.numbers.has(Clue::LeadingZero) => as_text(None),
                Err(error) if is_mixed => as_text(Some(error)),
                mark => Ok((self.number_type(spelling.mark.unwrap_or(mark?), spelling), None)),
            };
        }
        let of_type = match () {
            () if is_dates => match (
                self.dates.settle_order(name),
                self.has(HAS_OFFSETS),
                self.has(LACKS_OFFSETS),
            ) {
                (Err(error), ..) => return as_text(Some(error)),
                (_, true, true) => NewType::Text,
                _ if is_too_fine => NewType::Text,
                (_, true, _) => NewType::TimestampWithZone,
                _ if self.has(HAS_TIMES) => NewType::Timestamp,
                _ => NewType::Date,
            },
            () if self.has(HAS_VALUES) && !self.has(NOT_BOOLEAN) && !self.has(HAS_MARKED_TEXT) => {
                NewType::Boolean
            }
            () if self.has(HAS_VALUES) && !self.has(NOT_A_TIME) && !is_too_fine => NewType::Time,
            () if self.has(HAS_VALUES) && !self.has(NOT_NESTED) => NewType::Json,
            () => NewType::Text,
        };
        Ok((of_type, None))
    }

    fn as_declared(&self, own_type: OwnType, is_too_fine: bool) -> NewType {
        match own_type {
            OwnType::Boolean => NewType::Boolean,
            OwnType::Integer if !self.has(EXCEEDS_AN_INTEGER) => NewType::Integer,
            OwnType::Integer | OwnType::Decimal => self.decimal_type(),
            OwnType::Float => NewType::Float,
            OwnType::Bytes => NewType::Bytes,
            OwnType::Json => NewType::Json,
            OwnType::Text => NewType::Text,
            _ if is_too_fine || (own_type != OwnType::Time && self.dates.has(Clue::NotADate)) => {
                NewType::Text
            }
            OwnType::Date => NewType::Date,
            OwnType::Time => NewType::Time,
            OwnType::Timestamp => NewType::Timestamp,
            OwnType::Instant => NewType::TimestampWithZone,
        }
    }

    /// The type for a JSON key of which these are only the first values. Later ones may hold any
    /// string, so strings are text whatever they look like.
    pub fn decide_early(mut self, name: &str, source: Source) -> Result<NewType, ReadError> {
        self.set(NOT_A_TIME, true);
        self.flags &= !HAS_DATES;
        let is_an_id = name == "id" || ["_id", "Id", "ID"].iter().any(|end| name.ends_with(end));
        let has_fixed_types = source == Source::Structs;
        Ok(match self.decide(name, &Spelling::default(), 0)?.0 {
            NewType::Integer if !has_fixed_types && !is_an_id => NewType::Number,
            NewType::Decimal(shape) if shape.fits_a_float && has_fixed_types => NewType::Float,
            NewType::Decimal(shape) if shape.fits_a_float => NewType::Number,
            of_type => of_type,
        })
    }

    /// The same, where each file has its own decimal mark and order of dates.
    pub fn of_files_that_differ(&self) -> Self {
        let mut profile = self.clone();
        profile.dates.overlook(Clue::MonthFirst, Clue::DayFirst);
        if profile.numbers.has(Clue::Comma)
            && profile.numbers.overlook(Clue::Point, Clue::CommaDecimals)
        {
            profile.set(HAS_DECIMALS, true);
        }
        profile
    }

    /// The exact type for these values, when the user asks for one.
    pub fn decimal_type(&self) -> NewType {
        let fits_a_float = !self.has(EXCEEDS_A_DOUBLE) && !self.numbers.has(Clue::NotANumber);
        self.decimal(fits_a_float, false)
    }

    fn decimal(&self, fits_a_float: bool, is_plain: bool) -> NewType {
        // Numbers that a double holds are not measured one by one.
        let (whole_digits, decimals) = (self.digits.0.max(DIGITS_OF_A_DOUBLE as u8), self.digits.1);
        NewType::Decimal(DecimalShape { fits_a_float, is_plain, whole_digits, decimals })
    }

    fn number_type(&self, mark: Mark, spelling: &Spelling) -> NewType {
        let clues = &self.numbers;
        // Doubtful values were read with a decimal point, so their flags may be wrong either way.
        let has_decimals = match mark {
            _ if spelling.mark.is_some() || !clues.marks().are_doubtful() => self.has(HAS_DECIMALS),
            Mark::Point => self.has(HAS_DECIMALS),
            Mark::Comma => clues.has(Clue::DoubtfulComma) || clues.has(Clue::CommaDecimals),
        };
        let fits_a_float = !self.has(EXCEEDS_A_DOUBLE);
        let is_plain =
            mark == Mark::Point && !clues.has(Clue::Exponent) && !clues.has(Clue::Grouping);
        match () {
            () if fits_a_float && (clues.has(Clue::Exponent) || self.has(HAS_MANY_DIGITS)) => {
                NewType::Float
            }
            () if has_decimals || clues.has(Clue::Exponent) => self.decimal(fits_a_float, is_plain),
            () if self.has(EXCEEDS_AN_INTEGER) => self.decimal(false, is_plain),
            () => NewType::Integer,
        }
    }
}
