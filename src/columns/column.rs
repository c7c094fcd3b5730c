//! What a table's column can hold.

use super::Value;
use crate::value::Mark;
use std::{fmt, str::FromStr, sync::Arc};

/// A column of a table.
#[derive(Clone, Debug)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// Its type, in the database's words.
    pub declared: String,
    /// The same, or the type that a domain of that name stands on.
    pub base_type: String,
    /// What it can hold.
    pub kind: Kind,
    /// What it takes besides.
    pub extras: Extras,
    /// Whether it can hold NULL.
    pub is_nullable: bool,
    /// Whether the database supplies a value when none is given.
    pub has_default: bool,
    /// Whether it takes text that differs only in letter case for equal.
    pub ignores_case: bool,
    /// A `COLLATE` clause with a space before it, if a change of its type would lose one.
    pub collation: String,
    /// Whether it is part of a unique key.
    pub is_key: bool,
    /// What it cannot hold, though its kind can.
    pub limit: Option<Limit>,
}

impl Column {
    /// A column with no constraint and no default.
    pub fn nullable(name: String, declared: String, kind: Kind) -> Self {
        Self {
            name,
            base_type: declared.clone(),
            declared,
            kind,
            extras: Extras::None,
            is_nullable: true,
            has_default: false,
            ignores_case: false,
            collation: String::new(),
            is_key: false,
            limit: None,
        }
    }
}

/// What a column takes beyond the usual values of its kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Extras {
    /// Nothing.
    None,
    /// `NaN` and `Infinity` among numbers, `infinity` among dates, and `24:00` among times.
    Extremes,
    /// The same but for `NaN`, which is a gap.
    Infinities,
    /// Bytes as text with `\\` and `\001` in it.
    Escapes,
    /// `true` and `false`, as 1 and 0.
    Booleans,
    /// Amounts as the database prints them, with this symbol and this decimal mark.
    Currency(String, Mark),
}

/// A rule for a column's values that only its own kind of database knows.
#[derive(Clone)]
pub struct Limit(Arc<Check>);

type Check = dyn Fn(Value<'_>) -> Result<(), &'static str> + Send + Sync;

impl Limit {
    /// `check` refuses a value in words that go between it and the type, such as "is too long for".
    pub fn new(
        check: impl Fn(Value<'_>) -> Result<(), &'static str> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(check))
    }

    pub(crate) fn check(&self, value: Value<'_>) -> Result<(), &'static str> {
        (self.0)(value)
    }
}

impl fmt::Debug for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Limit")
    }
}

/// What a column can hold, in words that fit every database.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// True or false.
    Bool,
    /// A whole number within these bounds.
    Integer(i64, i64),
    /// A float of at most this magnitude.
    Float(f64),
    /// An exact number, with at most so many digits in all, and so many of them decimals.
    Decimal(Option<(i32, i32)>),
    /// An exact number, kept as its digits.
    DecimalText,
    /// Text of at most so many characters.
    Text(Option<usize>),
    /// A day.
    Date,
    /// A time of day, with so many decimals of a second.
    Time(u8),
    /// A day and a time, with so many decimals of a second.
    Timestamp(u8, Zone),
    /// Bytes, written in hexadecimal.
    Bytes,
    /// A UUID.
    Uuid,
    /// JSON.
    Json,
    /// A type that the database parses from text by itself.
    Other,
    /// The same, where empty text is a value too.
    OtherText,
}

/// What a timestamp does with an offset from UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    /// It has none.
    Without,
    /// It needs one. A value that has none is in UTC.
    With,
    /// It needs one. A value that has none is in the session's zone, which only the database knows.
    OfSession,
    /// It keeps whatever is written.
    AsWritten,
}

/// A column of a table that is to be created.
#[derive(Clone, Debug, PartialEq)]
pub struct NewColumn {
    /// Its name.
    pub name: String,
    /// Its type.
    pub of_type: NewType,
    /// Whether it will be in an index.
    pub is_key: bool,
}

/// The type of a new column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NewType {
    /// True or false.
    Boolean,
    /// 64 bits.
    Integer,
    /// A double.
    Float,
    /// An exact number.
    Decimal(DecimalShape),
    /// An exact number, whole or not, where the values to come are not known.
    Number,
    /// Text of any length.
    Text,
    /// A day.
    Date,
    /// A time of day.
    Time,
    /// A day and a time.
    Timestamp,
    /// An instant.
    TimestampWithZone,
    /// Bytes.
    Bytes,
    /// XML.
    Xml,
    /// JSON.
    Json,
}

/// What the exact numbers of a new column are like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DecimalShape {
    /// Whether a double holds every value exactly as it is written.
    pub fits_a_float: bool,
    /// Whether every value is written as plain digits, with a point if anything.
    pub is_plain: bool,
    /// No value has more digits before the point.
    pub whole_digits: u8,
    /// No value has more after it.
    pub decimals: u8,
}

impl FromStr for NewType {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.trim().to_ascii_lowercase().as_str() {
            "boolean" | "bool" => Self::Boolean,
            "integer" | "int" | "bigint" => Self::Integer,
            "float" | "real" | "double" => Self::Float,
            "decimal" | "numeric" => Self::Decimal(DecimalShape::default()),
            "text" | "string" => Self::Text,
            "date" => Self::Date,
            "time" => Self::Time,
            "timestamp" | "datetime" => Self::Timestamp,
            "timestamptz" => Self::TimestampWithZone,
            "bytes" | "blob" => Self::Bytes,
            "xml" => Self::Xml,
            "json" => Self::Json,
            _ => {
                return Err(
                    "expected boolean, integer, float, decimal, text, date, time, timestamp, timestamptz, bytes, xml or json",
                );
            }
        })
    }
}
