//! PostgreSQL's types, by the names that `format_type` gives them.

use crate::db::{Column, Kind, Limit, NewType, Value, Zone};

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
        NewType::Xml => "xml",
        NewType::Json => "jsonb",
    }
}

pub(super) fn column(name: String, declared: String) -> Column {
    let kind = kind_of(&declared);
    let has_no_nul = |value: Value<'_>| {
        let has_nul = matches!(value, Value::Text(text) if memchr::memchr(0, text).is_some());
        (!has_nul).ok_or("has a NUL character, which PostgreSQL cannot hold as")
    };
    let limit =
        matches!(kind, Kind::Text(_) | Kind::Json | Kind::Other).then(|| Limit::new(has_no_nul));
    Column { limit, ..Column::nullable(name, declared, kind) }
}

fn kind_of(declared: &str) -> Kind {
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
        "text" | "character varying" | "character" | "bpchar" | "xml" => {
            Kind::Text(size.map(|length| length as usize))
        }
        "date" => Kind::Date,
        "time without time zone" => Kind::Time(decimals),
        "timestamp without time zone" => Kind::Timestamp(decimals, Zone::Without),
        "timestamp with time zone" => Kind::Timestamp(decimals, Zone::With),
        "bytea" => Kind::Bytes,
        "uuid" => Kind::Uuid,
        "json" | "jsonb" => Kind::Json,
        _ => Kind::Other,
    }
}
