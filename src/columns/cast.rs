//! Checking a column's cells against its type, and making them its values.

use super::{
    Array, Clues, Column, Convention, DateReader, Extras, Kind, NumberReader, Reading, Stretch,
    Value, Zone,
    batch::Builder,
    extras::{self, Extra},
    survives_a_double,
};
use crate::{
    Problem, Remedy,
    read::{Cell, Spelling, Table},
    value::{Decimal, Moment, Plain, WrittenNumber, parse_bool},
};
use jiff::civil::{Date, Time};

const UNIX_EPOCH: Date = Date::constant(1970, 1, 1);

/// What is wrong with a value, in words that follow it. It is boxed to keep results small.
type Fit<T = ()> = Result<T, Box<Problem>>;

/// One column of a table, cast.
pub(crate) struct Cast {
    /// It has NULL for each misfit.
    pub array: Array,
    /// The rows whose values do not fit, in order.
    pub misfits: Vec<(usize, Box<Problem>)>,
    /// What the values have shown of how they are written.
    pub clues: Clues,
}

pub(crate) struct Caster<'a> {
    column: &'a Column,
    is_key: bool,
    spelling: &'a Spelling,
    convention: Convention,
    values: Builder,
    misfits: Vec<(usize, Box<Problem>)>,
}

fn misfit<T>(problem: impl Into<Problem>) -> Fit<T> {
    Err(Box::new(problem.into()))
}

impl<'a> Caster<'a> {
    pub fn new(
        column: &'a Column,
        is_key: bool,
        (spelling, convention): (&'a Spelling, Convention),
        rows: usize,
    ) -> Self {
        let values = Builder::new(column.kind, rows);
        Self { column, is_key, spelling, convention, values, misfits: Vec::new() }
    }

    /// Casts one column of a table. `rows` are all of its rows' numbers.
    pub fn cast(mut self, table: &Table<'_>, column: usize, rows: &[u32]) -> Cast {
        let cells = (0..table.len()).map(|row| (row, table.cell(row, column)));
        let clues = match self.column.kind {
            Kind::Integer(..) | Kind::Float(_) | Kind::Decimal(_) | Kind::DecimalText => {
                let mut numbers = NumberReader::new(self.spelling, self.convention.mark);
                numbers.read_column(table, column, rows, |first, stretch| {
                    self.add_numbers(first, stretch, |row| table.cell(row, column));
                    true
                });
                numbers.clues
            }
            Kind::Date | Kind::Timestamp(..) => {
                let mut dates = DateReader::new(self.spelling, self.convention.order);
                for (row, cell) in cells {
                    let reading = dates.read(table, cell);
                    self.add(
                        row,
                        #[inline(always)]
                        |this| this.fit_moment(reading, cell),
                    );
                }
                dates.clues
            }
            _ => {
                for (row, cell) in cells {
                    let text = cell.text().filter(|text| !self.spelling.is_declared_null(text));
                    self.add(row, |this| this.fit_text(text.as_deref(), cell.is_json_string()));
                }
                Clues::default()
            }
        };
        Cast { clues, ..self.finish() }
    }

    /// Adds a row's value that no cell holds, such as its file's name.
    pub fn add_text(&mut self, row: usize, text: Option<&str>) {
        self.add(row, |this| this.fit_text(text, false));
    }

    pub fn finish(self) -> Cast {
        Cast { array: self.values.finish(), misfits: self.misfits, clues: Clues::default() }
    }

    #[inline(always)]
    fn add(&mut self, row: usize, fit: impl FnOnce(&mut Self) -> Fit) {
        if let Err(problem) = fit(self) {
            self.values.push(Value::Null);
            self.misfits.push((row, problem));
        }
    }

    /// Checks a value against its database's own limit.
    #[inline(always)]
    fn check(&self, value: Value<'_>) -> Fit {
        let Some(limit) = &self.column.limit else { return Ok(()) };
        limit.check(value).or_else(|why| self.does_not_fit(why))
    }

    #[inline(always)]
    fn push(&mut self, value: Value<'_>) -> Fit {
        self.check(value).map(|()| self.values.push(value))
    }

    #[inline(always)]
    fn push_text(&mut self, text: &str) -> Fit {
        self.check(Value::Text(text.as_bytes())).map(|()| self.values.push_text(text))
    }

    fn fit_null(&mut self) -> Fit {
        match (self.column.is_nullable, self.is_key) {
            (true, false) => Ok(self.values.push(Value::Null)),
            (true, true) => misfit("is NULL, but the column is part of the key"),
            (false, _) => misfit("is NULL, but the column is NOT NULL"),
        }
    }

    #[cold]
    fn does_not_fit<T>(&self, why: &str) -> Fit<T> {
        misfit(format!("{why} {}: mend it, or change the column's type", self.column.declared))
    }

    #[inline(always)]
    fn add_numbers<'t>(
        &mut self,
        first: usize,
        stretch: Stretch<'_>,
        cell: impl Fn(usize) -> Cell<'t>,
    ) {
        match (stretch, self.column.kind, &mut self.values) {
            (Stretch::Wholes(wholes), Kind::Integer(least, most), Builder::Integers(values))
                if self.column.limit.is_none()
                    && wholes
                        .iter()
                        .fold(true, |all, whole| all & (least..=most).contains(whole)) =>
            {
                values.append_slice(wholes)
            }
            (Stretch::Plains(plains), Kind::Integer(least, most), Builder::Integers(values))
                if self.column.limit.is_none()
                    && plains.iter().fold(true, |all, it| {
                        all & (it.scale == 0) & (least..=most).contains(&it.mantissa)
                    }) =>
            {
                plains.iter().for_each(|plain| values.append_value(plain.mantissa))
            }
            (Stretch::Wholes(wholes), ..) => {
                for (&mantissa, row) in wholes.iter().zip(first..) {
                    self.add(row, |this| {
                        this.fit_plain(Plain { mantissa, scale: 0 }, || cell(row))
                    });
                }
            }
            (Stretch::Plains(plains), ..) => {
                for (&plain, row) in plains.iter().zip(first..) {
                    self.add(
                        row,
                        #[inline(always)]
                        |this| this.fit_plain(plain, || cell(row)),
                    );
                }
            }
            (Stretch::Other(reading), ..) => {
                self.add(first, |this| this.fit_reading(reading, cell(first)))
            }
        }
    }

    #[inline(always)]
    fn fit_plain<'t>(&mut self, plain: Plain, cell: impl Fn() -> Cell<'t>) -> Fit {
        match self.column.kind {
            Kind::Integer(least, most)
                if plain.scale == 0 && (least..=most).contains(&plain.mantissa) =>
            {
                self.push(Value::Integer(plain.mantissa))
            }
            Kind::Float(f64::MAX) if plain.mantissa.abs() < 1 << 53 => {
                self.push(Value::Float(Decimal::from(plain).to_f64()))
            }
            _ => self
                .fit_number(plain.into(), cell().text().filter(|_| plain.mantissa != 0).as_deref()),
        }
    }

    #[inline(never)]
    fn fit_reading(&mut self, reading: Reading<Decimal>, cell: Cell<'_>) -> Fit {
        match reading {
            Reading::Value(_)
                if WrittenNumber::parse(&cell.trimmed()).is_some_and(|it| it.has_leading_zero) =>
            {
                self.does_not_fit("would lose its leading zero as")
            }
            Reading::Value(number) => self.fit_number(number, None),
            Reading::Gap if self.holds_nan(cell) => self.fit_extra("NaN", "is not a number".into()),
            Reading::Gap => self.fit_null(),
            Reading::Other => {
                self.fit_extra(&cell.trimmed(), Remedy::Null.helps("is not a number"))
            }
        }
    }

    fn holds_nan(&self, cell: Cell<'_>) -> bool {
        let text = if cell.raw() == b"NaN" { "NaN".into() } else { cell.trimmed() };
        text.eq_ignore_ascii_case("NaN")
            && self.column.extras == Extras::Extremes
            && matches!(self.column.kind, Kind::Float(_) | Kind::Decimal(_))
            && !self.spelling.is_declared_null(&text)
    }

    #[cold]
    fn fit_extra(&mut self, text: &str, otherwise: Problem) -> Fit {
        match extras::read(text, self.column, self.spelling.mark).ok_or(otherwise)? {
            Extra::Value(value) => self.push(value),
            Extra::Bytes(bytes) => self.push(Value::Bytes(&bytes)),
            Extra::Word(word) => self.push_text(word),
            Extra::Number(number) => self.fit_number(number, None),
        }
    }

    /// `digits` spares printing a number that was written plainly.
    #[inline(never)]
    fn fit_number(&mut self, number: Decimal, digits: Option<&str>) -> Fit {
        match self.column.kind {
            Kind::Integer(..) if number.normalized().decimals() > 0 => {
                self.does_not_fit("has decimals, which would be lost as")
            }
            Kind::Integer(least, most) => {
                match number.to_i64().filter(|whole| (least..=most).contains(whole)) {
                    Some(whole) => self.push(Value::Integer(whole)),
                    None => self.does_not_fit("is out of the range of"),
                }
            }
            Kind::Float(most) => self.push(Value::Float(self.to_float(&number, most)?)),
            Kind::Decimal(Some(size)) if !fits_digits(&number, size) => {
                self.does_not_fit("has too many digits or decimals for")
            }
            _ => match digits {
                Some(digits) => self.push_text(digits),
                None => self.push_text(&number.to_string()),
            },
        }
    }

    /// A float column rounds by its nature, but not a number that has more digits than any float.
    fn to_float(&self, number: &Decimal, most: f64) -> Fit<f64> {
        let float = number.to_f64();
        let narrowed = if most < f64::MAX { to_single(number, float).into() } else { float };
        if narrowed.abs() > most || (narrowed == 0.0 && !number.is_zero()) {
            return self.does_not_fit("is out of the range of");
        }
        let is_whole = number.decimals() == 0;
        let may_round = !is_whole && (number.digits() <= 17 || number.normalized().digits() <= 17);
        // A large single is printed as the shortest digits that give it back.
        let prints_alike = || {
            narrowed == float
                || !is_whole
                || zmij::Buffer::new().format(narrowed as f32).parse() == Ok(float)
        };
        match may_round || (survives_a_double(number) && prints_alike()) {
            true => Ok(narrowed),
            false => self.does_not_fit("would be rounded as"),
        }
    }

    #[inline(always)]
    fn fit_moment(&mut self, reading: Reading<Moment>, cell: Cell<'_>) -> Fit {
        let Moment { date, time, mut offset } = match reading {
            Reading::Value(moment) => moment,
            Reading::Gap => return self.fit_null(),
            Reading::Other => {
                return self.fit_extra(&cell.trimmed(), Remedy::DateFormat.helps("is not a date"));
            }
        };
        let time = time.unwrap_or(Time::midnight());
        let is_shifted = offset.is_some_and(|offset| offset != 0);
        match self.column.kind {
            Kind::Timestamp(_, Zone::Without) if is_shifted => {
                return self.does_not_fit("would lose its offset from UTC as");
            }
            Kind::Timestamp(decimals, _) => self.check_seconds(time, decimals)?,
            _ if time != Time::midnight() || is_shifted => {
                return self.does_not_fit("would lose its time as");
            }
            _ => offset = None,
        }
        let days = (date.duration_since(UNIX_EPOCH).as_hours() / 24) as i32;
        self.push(Value::Moment { days, nanoseconds: since_midnight(time), offset })
    }

    fn check_seconds(&self, time: Time, decimals: u8) -> Fit {
        let nanoseconds = time.subsec_nanosecond();
        match nanoseconds == 0 || nanoseconds % 10_i32.pow(9 - u32::from(decimals)) == 0 {
            true => Ok(()),
            false => self.does_not_fit("has too many decimals of a second for"),
        }
    }

    /// Any kind of column but numbers and dates.
    fn fit_text(&mut self, text: Option<&str>, is_json_string: bool) -> Fit {
        let Some(text) = text else { return self.fit_null() };
        let (kind, word) = (self.column.kind, || text.trim());
        match kind {
            Kind::Text(Some(longest)) if text.len() > longest && text.chars().count() > longest => {
                self.does_not_fit("is too long for")
            }
            Kind::Text(_) | Kind::OtherText => self.push_text(text),
            Kind::Json if is_json_string => {
                self.push_text(&serde_json::Value::from(text).to_string())
            }
            Kind::Other if !text.is_empty() => self.push_text(text),
            Kind::Bytes => match text.strip_prefix("\\x").or(text.strip_prefix("0x")).map(from_hex)
            {
                Some(Some(bytes)) => self.push(Value::Bytes(&bytes)),
                Some(None) => misfit("is not hexadecimal"),
                None if self.column.extras == Extras::Escapes => {
                    self.fit_extra(text, "has a backslash that is no escape".into())
                }
                None => self.push(Value::Bytes(text.as_bytes())),
            },
            _ if self.spelling.is_gap(word()) && !(kind == Kind::Json && text == "null") => {
                self.fit_null()
            }
            Kind::Json => match serde_json::from_str::<serde::de::IgnoredAny>(text) {
                Ok(_) => self.push_text(text),
                Err(_) => misfit("is not JSON"),
            },
            Kind::Uuid => match from_hex(&word().trim_matches(['{', '}']).replace('-', "")) {
                Some(bytes) if bytes.len() == 16 => self.push(Value::Bytes(&bytes)),
                _ => misfit("is not a UUID"),
            },
            Kind::Bool => match read_bool(word()) {
                Some(truth) => self.push(Value::Integer(truth.into())),
                None => misfit("is not true or false"),
            },
            Kind::Time(decimals) => {
                let Some(time) = Moment::parse_time(word()) else {
                    return self.fit_extra(word(), "is not a time of day".into());
                };
                self.check_seconds(time, decimals)?;
                self.push(Value::Moment {
                    days: 0,
                    nanoseconds: since_midnight(time),
                    offset: None,
                })
            }
            _ => self.does_not_fit("is text, and the column is"),
        }
    }
}

/// Rounding twice goes wrong only where the double lies halfway between two singles.
fn to_single(number: &Decimal, double: f64) -> f32 {
    let is_halfway = double.to_bits() & 0x1FFF_FFFF == 0x1000_0000;
    if is_halfway { number.to_string().parse().unwrap_or(f32::INFINITY) } else { double as f32 }
}

/// A column that is known to be boolean takes more words than inference would.
fn read_bool(word: &str) -> Option<bool> {
    let is_among = |words: [&str; 4]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    parse_bool(word)
        .or(is_among(["1", "t", "y", "yes"]).then_some(true))
        .or(is_among(["0", "f", "n", "no"]).then_some(false))
}

fn fits_digits(number: &Decimal, (digits, decimals): (i32, i32)) -> bool {
    let number = number.normalized();
    let (has_decimals, whole_digits) =
        (number.decimals(), i64::from(number.digits()) - number.decimals());
    number.is_zero()
        || (has_decimals <= decimals.into() && whole_digits <= (digits - decimals).into())
}

#[inline]
fn since_midnight(time: Time) -> i64 {
    let seconds =
        (i64::from(time.hour()) * 60 + i64::from(time.minute())) * 60 + i64::from(time.second());
    seconds * 1_000_000_000 + i64::from(time.subsec_nanosecond())
}

fn from_hex(digits: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    digits
        .as_bytes()
        .chunks(2)
        .map(|pair| Some((digit(pair[0])? * 16 + digit(*pair.get(1)?)?) as u8))
        .collect()
}
