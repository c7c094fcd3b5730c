//! PostgreSQL's types, by the names that `format_type` gives them.

use crate::{
    db::{Column, Extras, Kind, Limit, NewType, Value, Zone},
    value::Mark,
};

pub(super) fn declare(of_type: NewType) -> &'static str {
    match of_type {
        NewType::Boolean => "boolean",
        NewType::Integer => "bigint",
        NewType::Float => "double precision",
        NewType::Decimal(_) | NewType::Number => "numeric",
        NewType::Text => "text",
        NewType::Date => "date",
        NewType::Time => "time without time zone",
        NewType::Timestamp => "timestamp without time zone",
        NewType::TimestampWithZone => "timestamp with time zone",
        NewType::Bytes => "bytea",
        NewType::Xml => "xml",
        NewType::Json => "jsonb",
    }
}

/// What a session makes of times and of money.
pub(super) struct Setting {
    zone: Zone,
    currency: Extras,
    money_decimals: i32,
}

impl Setting {
    /// For a table that is yet to be made, and so has no money.
    pub const UNKNOWN: Self =
        Self { zone: Zone::OfSession, currency: Extras::None, money_decimals: 0 };

    /// `no_money` is how it prints an amount of 0.
    pub fn new(zone: &str, no_money: &str) -> Self {
        let (first, last) = (no_money.find('0').unwrap_or(0), no_money.rfind('0').unwrap_or(0));
        let symbol = [no_money.get(..first), no_money.get(last + 1..)]
            .map(|it| it.unwrap_or_default().trim())
            .concat();
        let mark = if no_money.contains("0,0") { Mark::Comma } else { Mark::Point };
        Self {
            zone: if ["UTC", "GMT"].contains(&zone.trim_prefix("Etc/")) {
                Zone::With
            } else {
                Zone::OfSession
            },
            currency: Extras::Currency(symbol, mark),
            money_decimals: no_money.matches('0').count() as i32 - 1,
        }
    }
}

pub(super) fn column(name: String, base_type: String, setting: &Setting) -> Column {
    let kind = kind_of(&base_type, setting);
    let has_no_nul = |value: Value<'_>| {
        let has_nul = matches!(value, Value::Text(text) if memchr::memchr(0, text).is_some());
        (!has_nul).ok_or("has a NUL character, which PostgreSQL cannot hold as")
    };
    let decimals = setting.money_decimals;
    let fits_money = move |value: Value<'_>| {
        matches!(value, Value::Text(digits) if in_smallest_units(digits, decimals).is_some())
            .ok_or("is out of the range of")
    };
    let (limit, extras) = match kind {
        Kind::Other
            if ["date", "timestamp", "tsr", "tsm", "tstz"]
                .iter()
                .any(|it| base_type.starts_with(it)) =>
        {
            (
                Some(Limit::new(move |value| has_no_nul(value).and(has_only_iso_dates(value)))),
                Extras::None,
            )
        }
        Kind::Text(_) | Kind::Json | Kind::Other => (Some(Limit::new(has_no_nul)), Extras::None),
        Kind::Decimal(_) if base_type == "money" => {
            (Some(Limit::new(fits_money)), setting.currency.clone())
        }
        Kind::Bytes => (None, Extras::Escapes),
        _ => (None, Extras::Extremes),
    };
    Column { limit, extras, ..Column::nullable(name, base_type, kind) }
}

/// In an array or a range, the server would read `03/04/2024` by its own order, whatever the file's.
fn has_only_iso_dates(value: Value<'_>) -> Result<(), &'static str> {
    let Value::Text(text) = value else { return Ok(()) };
    let mut words = text.split(|byte| !b"0123456789/.-:".contains(byte));
    let has_year_last = |word: &[u8]| {
        let parts = Vec::from_iter(word.split(|byte| b"/.-".contains(byte)));
        parts.len() > 2 && (1..=2).contains(&parts[0].len())
    };
    (!words.any(has_year_last)).ok_or("has a date that does not start with its year, as it must in")
}

/// An amount as `money` holds it.
pub(super) fn in_smallest_units(digits: &[u8], decimals: i32) -> Option<i64> {
    let digits = str::from_utf8(digits).ok()?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    format!("{whole}{fraction:0<0$.0$}", decimals as usize).parse().ok()
}

fn kind_of(declared: &str, setting: &Setting) -> Kind {
    let (name, sizes) = match declared
        .split_once('(')
        .and_then(|(before, rest)| Some((before, rest.split_once(')')?)))
    {
        Some((before, (sizes, after))) => (format!("{before}{after}"), sizes),
        None => (declared.to_owned(), ""),
    };
    let mut sizes = sizes.split(',').map_while(|size| size.parse::<i32>().ok());
    let size = sizes.next();
    let decimals = size.unwrap_or(6) as u8;
    match name.as_str() {
        "boolean" => Kind::Bool,
        "smallint" => Kind::Integer(i16::MIN.into(), i16::MAX.into()),
        "integer" => Kind::Integer(i32::MIN.into(), i32::MAX.into()),
        "bigint" => Kind::Integer(i64::MIN, i64::MAX),
        "real" => Kind::Float(f32::MAX.into()),
        "double precision" => Kind::Float(f64::MAX),
        "numeric" => Kind::Decimal(size.map(|digits| (digits, sizes.next().unwrap_or(0)))),
        "money" => Kind::Decimal(Some((19, setting.money_decimals))),
        "text" | "character varying" | "character" | "bpchar" | "xml" => {
            Kind::Text(size.map(|length| length as usize))
        }
        "date" => Kind::Date,
        "time without time zone" => Kind::Time(decimals),
        "timestamp without time zone" => Kind::Timestamp(decimals, Zone::Without),
        "timestamp with time zone" => Kind::Timestamp(decimals, setting.zone),
        "bytea" => Kind::Bytes,
        "uuid" => Kind::Uuid,
        "json" | "jsonb" => Kind::Json,
        _ => Kind::Other,
    }
}
