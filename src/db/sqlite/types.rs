//! SQLite's declared types. Those that it does not enforce are still taken at their word.

use super::encoding::read_digits;
use crate::columns::{Column, DecimalShape, Kind, Limit, NewType, Value, Zone, survives_a_double};

pub(super) fn declare(of_type: NewType) -> &'static str {
    match of_type {
        NewType::Boolean => "BOOLEAN",
        NewType::Integer => "INTEGER",
        NewType::Float | NewType::Decimal(DecimalShape { fits_a_float: true, .. }) => "REAL",
        NewType::Decimal(DecimalShape { is_plain: false, .. }) => "DECIMAL_TEXT",
        NewType::Decimal(_) | NewType::Text | NewType::Xml | NewType::Json => "TEXT",
        NewType::Number => "NUMERIC",
        NewType::Date => "DATE",
        NewType::Time => "TIME",
        NewType::Timestamp | NewType::TimestampWithZone => "DATETIME",
    }
}

pub(super) fn column(name: String, declared: String) -> Column {
    let kind = kind_of(&declared.to_ascii_uppercase());
    let limit = matches!(kind, Kind::Decimal(_)).then(|| Limit::new(fits_an_integer_or_a_float));
    Column { limit, ..Column::nullable(name, declared, kind) }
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
        () if declared.is_empty() || declared == "ANY" => Kind::Text(None),
        () => Kind::Other,
    }
}
