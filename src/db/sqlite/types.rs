//! SQLite's declared types. Those that it does not enforce are still taken at their word.

use super::encoding::read_digits;
use crate::columns::{
    Column, DecimalShape, Extras, Kind, Limit, NewType, Value, Zone, survives_a_double,
};

pub(super) fn declare(of_type: NewType, is_strict: bool) -> &'static str {
    let usual = match of_type {
        NewType::Boolean => "BOOLEAN",
        NewType::Integer => "INTEGER",
        NewType::Float | NewType::Decimal(DecimalShape { fits_a_float: true, .. }) => "REAL",
        NewType::Decimal(DecimalShape { is_plain: false, .. }) => "DECIMAL_TEXT",
        NewType::Decimal(_) | NewType::Text | NewType::Xml | NewType::Json => "TEXT",
        NewType::Number => "NUMERIC",
        NewType::Bytes => "BLOB",
        NewType::Date => "DATE",
        NewType::Time => "TIME",
        NewType::Timestamp | NewType::TimestampWithZone => "DATETIME",
    };
    match usual {
        _ if !is_strict || usual == "BLOB" => usual,
        "BOOLEAN" | "INTEGER" => "INTEGER",
        "NUMERIC" | "REAL" => "REAL",
        _ => "TEXT",
    }
}

pub(super) fn column(name: String, declared: String) -> Column {
    let kind = kind_of(&declared.to_ascii_uppercase());
    let limit = match kind {
        Kind::Decimal(_) => Some(Limit::new(fits_an_integer_or_a_float)),
        Kind::OtherText => Some(Limit::new(survives_numeric_affinity)),
        _ => None,
    };
    // SQLite's own `true` is 1, and a strict table has no other place for it.
    let extras = if let Kind::Integer(..) = kind { Extras::Booleans } else { Extras::None };
    Column { limit, extras, ..Column::nullable(name, declared, kind) }
}

/// A column of a type that SQLite does not know stores text as a number, if it reads as one.
fn survives_numeric_affinity(value: Value<'_>) -> Result<(), &'static str> {
    let Value::Text(text) = value else { return Ok(()) };
    let text = str::from_utf8(text).unwrap_or_default();
    let number = text.trim_matches([' ', '\t', '\n', '\x0B', '\x0C', '\r']).parse::<f64>().ok();
    let Some(number) = number.filter(|_| text.contains(|it: char| it.is_ascii_digit())) else {
        return Ok(());
    };
    let reads_back = match text.parse::<i64>() {
        Ok(whole) => whole.to_string() == text,
        // SQLite prints 15 digits, and small numbers with an exponent.
        Err(_) => {
            number.fract() != 0.0
                && number.abs() >= 1e-4
                && text.len() <= 16
                && number.to_string() == text
        }
    };
    reads_back.ok_or("would be changed, since SQLite stores what looks like a number as one in")
}

fn fits_an_integer_or_a_float(value: Value<'_>) -> Result<(), &'static str> {
    let Value::Text(digits) = value else { return Ok(()) };
    let fits = |number| survives_a_double(&number) || number.to_i64().is_some();
    (digits.len() <= 15 || fits(read_digits(digits))).ok_or("would be rounded as")
}

/// In the order of SQLite's own rules for a column's affinity.
fn kind_of(declared: &str) -> Kind {
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    let mut sizes =
        declared.split(['(', ',', ')']).skip(1).map_while(|size| size.trim().parse::<i32>().ok());
    match () {
        () if has(&["INT"]) => Kind::Integer(i64::MIN, i64::MAX),
        () if declared == "DECIMAL_TEXT" => Kind::DecimalText,
        () if has(&["CHAR", "CLOB", "TEXT"]) => {
            Kind::Text(sizes.next().and_then(|length| length.try_into().ok()))
        }
        () if has(&["BLOB"]) => Kind::Bytes,
        () if has(&["REAL", "FLOA", "DOUB"]) => Kind::Float(f64::MAX),
        () if has(&["BOOL"]) => Kind::Bool,
        () if has(&["DATETIME", "TIMESTAMP"]) => Kind::Timestamp(9, Zone::AsWritten),
        () if has(&["DATE"]) => Kind::Date,
        () if has(&["TIME"]) => Kind::Time(9),
        () if has(&["DEC", "NUM", "MONEY"]) => {
            Kind::Decimal(sizes.next().map(|digits| (digits, sizes.next().unwrap_or(0))))
        }
        () if declared.is_empty() => Kind::Text(None),
        () => Kind::OtherText,
    }
}
