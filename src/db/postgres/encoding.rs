//! Rows as binary `COPY` has them: a count of fields, and each field after its length.
//!
//! Where only the server can read some value, the fields of its whole batch are text, and the count
//! says so.

use super::types::in_smallest_units;
use crate::{
    columns::{Array, Batch},
    db::{Column, Encoded, Extras, Kind, Value, Zone},
    value::Mark,
};
use jiff::{SignedDuration, civil::DateTime};
use serde_json::value::RawValue;
use std::{
    fmt::NumBuffer,
    io::{self, Write},
};
use tokio_postgres::types::Type;

/// The bit of a row's count that says that its fields are text.
const AS_TEXT: u16 = 1 << 15;

/// PostgreSQL counts from 2000-01-01.
const EPOCH_DAYS: i32 = 10_957;
const MICROSECONDS_PER_DAY: i64 = 86_400_000_000;

/// How one column's values are written in binary.
#[derive(Clone, Copy)]
enum Wire {
    Byte,
    Short,
    Int,
    Long,
    Single,
    Double,
    Numeric,
    /// With so many decimals.
    Money(i32),
    Raw,
    Jsonb,
    Date,
    Time,
    Timestamp,
}

/// How a column's values are written in binary, and the type of an array of them.
fn wire_of(column: &Column) -> Option<(Wire, Type)> {
    Some(match (column.kind, column.base_type.as_str()) {
        (Kind::Bool, _) => (Wire::Byte, Type::BOOL_ARRAY),
        (Kind::Integer(..), "smallint") => (Wire::Short, Type::INT2_ARRAY),
        (Kind::Integer(..), "integer") => (Wire::Int, Type::INT4_ARRAY),
        (Kind::Integer(..), _) => (Wire::Long, Type::INT8_ARRAY),
        (Kind::Float(_), "real") => (Wire::Single, Type::FLOAT4_ARRAY),
        (Kind::Float(_), _) => (Wire::Double, Type::FLOAT8_ARRAY),
        (Kind::Decimal(Some((_, decimals))), "money") => (Wire::Money(decimals), Type::MONEY_ARRAY),
        (Kind::Decimal(_), _) => (Wire::Numeric, Type::NUMERIC_ARRAY),
        (Kind::Json, "jsonb") => (Wire::Jsonb, Type::JSONB_ARRAY),
        (Kind::Json, _) => (Wire::Raw, Type::JSON_ARRAY),
        (Kind::Text(_) | Kind::DecimalText, _) => (Wire::Raw, Type::TEXT_ARRAY),
        (Kind::Bytes, _) => (Wire::Raw, Type::BYTEA_ARRAY),
        (Kind::Uuid, _) => (Wire::Raw, Type::UUID_ARRAY),
        (Kind::Date, _) => (Wire::Date, Type::DATE_ARRAY),
        (Kind::Time(_), _) => (Wire::Time, Type::TIME_ARRAY),
        (Kind::Timestamp(_, Zone::Without), _) => (Wire::Timestamp, Type::TIMESTAMP_ARRAY),
        (Kind::Timestamp(..), _) => (Wire::Timestamp, Type::TIMESTAMPTZ_ARRAY),
        (Kind::Other | Kind::OtherText, _) => return None,
    })
}

/// The type of an array of rows' fields for this column.
pub(super) fn array_type(column: &Column, is_text: bool) -> Type {
    wire_of(column).filter(|_| !is_text).map_or(Type::TEXT_ARRAY, |(_, of_type)| of_type)
}

pub(super) fn is_text(row: &[u8]) -> bool {
    u16::from_be_bytes([row[0], row[1]]) & AS_TEXT != 0
}

/// A row's fields, with `None` for NULL.
pub(super) fn fields(row: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    let mut rest = &row[2..];
    std::iter::from_fn(move || {
        let length = i32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?);
        Some(usize::try_from(length).ok().and_then(|length| rest.split_off(..length)))
    })
}

pub(super) fn encode(batch: &Batch, columns: &[&Column]) -> Encoded {
    let wire = |(column, array): (&&Column, _)| {
        let (wire, _) =
            wire_of(column).filter(|_| !needs_the_server(column, array, batch.rows()))?;
        Some(wire)
    };
    match columns.iter().zip(batch.arrays()).map(wire).collect::<Option<Vec<_>>>() {
        Some(wires) => Encoded::by_row(batch, |row, out| {
            let filled = batch.filled_by(row);
            out.extend_from_slice(&(filled.len() as u16).to_be_bytes());
            for &index in filled {
                write_binary(batch.arrays()[index].value(row), wires[index], out);
            }
        }),
        None => Encoded::by_row(batch, |row, out| {
            let filled = batch.filled_by(row);
            out.extend_from_slice(&(filled.len() as u16 | AS_TEXT).to_be_bytes());
            for &index in filled {
                let (value, start) = (batch.arrays()[index].value(row), out.len() + 4);
                out.extend_from_slice(&[0xFF; 4]);
                if value != Value::Null {
                    _ = write_text(value, columns[index], out);
                    let length = (out.len() - start) as u32;
                    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
                }
            }
        }),
    }
}

/// Only the server knows its zone's rules. In binary it would decode XML by its declaration, though
/// the cell is text already.
fn needs_the_server(column: &Column, array: &Array, rows: usize) -> bool {
    let mut values = (0..rows).map(|row| array.value(row));
    match column.kind {
        Kind::Timestamp(_, Zone::OfSession) => {
            values.any(|it| matches!(it, Value::Moment { offset: None, .. }))
        }
        _ if column.base_type == "xml" => {
            values.any(|it| matches!(it, Value::Text([b'<', b'?', ..])))
        }
        _ => false,
    }
}

#[inline(always)]
fn write_binary(value: Value<'_>, wire: Wire, out: &mut Vec<u8>) {
    /// A field of up to eight bytes, from the top of `bits`. One copy of a fixed size is quickest.
    #[inline(always)]
    fn fixed(out: &mut Vec<u8>, length: u32, bits: u64) {
        let field = u128::from(length) << 96 | u128::from(bits << (64 - 8 * length)) << 32;
        out.extend_from_slice(&field.to_be_bytes());
        out.truncate(out.len() - 12 + length as usize);
    }

    match (value, wire) {
        (Value::Null, _) => out.extend_from_slice(&[0xFF; 4]),
        (Value::Integer(number), Wire::Byte) => fixed(out, 1, number as u64),
        (Value::Integer(number), Wire::Short) => fixed(out, 2, number as u64),
        (Value::Integer(number), Wire::Int) => fixed(out, 4, number as u64),
        (Value::Integer(number), _) => fixed(out, 8, number as u64),
        (Value::Float(number), Wire::Single) => fixed(out, 4, (number as f32).to_bits().into()),
        (Value::Float(number), _) => fixed(out, 8, number.to_bits()),
        (Value::Text(digits), Wire::Numeric) => write_numeric(digits, out),
        (Value::Text(digits), Wire::Money(decimals)) => fixed(
            out,
            8,
            in_smallest_units(digits, decimals).expect("its limit was checked") as u64,
        ),
        (Value::Text(bytes) | Value::Bytes(bytes), _) => {
            let version: &[u8] = if let Wire::Jsonb = wire { &[1] } else { &[] };
            out.extend_from_slice(&((version.len() + bytes.len()) as u32).to_be_bytes());
            out.extend_from_slice(version);
            out.extend_from_slice(bytes);
        }
        (Value::Moment { days: days @ (i32::MIN | i32::MAX), .. }, Wire::Date) => {
            fixed(out, 4, days as u64)
        }
        (Value::Moment { days: i32::MIN, .. }, _) => fixed(out, 8, i64::MIN as u64),
        (Value::Moment { days: i32::MAX, .. }, _) => fixed(out, 8, i64::MAX as u64),
        (Value::Moment { days, .. }, Wire::Date) => fixed(out, 4, (days - EPOCH_DAYS) as u64),
        (Value::Moment { nanoseconds, .. }, Wire::Time) => {
            fixed(out, 8, (nanoseconds / 1000) as u64)
        }
        (Value::Moment { days, nanoseconds, offset }, _) => {
            let since_midnight = nanoseconds / 1000 - i64::from(offset.unwrap_or(0)) * 60_000_000;
            fixed(
                out,
                8,
                (i64::from(days - EPOCH_DAYS) * MICROSECONDS_PER_DAY + since_midnight) as u64,
            );
        }
    }
}

/// A `numeric` is groups of four digits on both sides of the point.
fn write_numeric(text: &[u8], out: &mut Vec<u8>) {
    let digits = text.trim_prefix(b"-");
    if let [b'N' | b'I', ..] = digits {
        let sign = match text[0] {
            b'N' => 0xC0,
            b'I' => 0xD0,
            _ => 0xF0,
        };
        return out.extend_from_slice(&[0, 0, 0, 8, 0, 0, 0, 0, sign, 0, 0, 0]);
    }
    let (whole, decimals) = digits
        .iter()
        .position(|&byte| byte == b'.')
        .map_or((digits, &[][..]), |point| (&digits[..point], &digits[point + 1..]));
    let value =
        |group: &[u8]| group.iter().fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0'));
    let (whole_groups, count) =
        (whole.len().div_ceil(4), whole.len().div_ceil(4) + decimals.len().div_ceil(4));
    let sign = if digits.len() < text.len() { 0x4000 } else { 0 };
    out.extend_from_slice(&(8 + 2 * count as u32).to_be_bytes());
    let header = [count as u16, (whole_groups as u16).wrapping_sub(1), sign, decimals.len() as u16];
    let decimal_groups =
        decimals.chunks(4).map(|group| value(group) * 10_u16.pow(4 - group.len() as u32));
    for word in header.into_iter().chain(whole.rchunks(4).rev().map(value)).chain(decimal_groups) {
        out.extend_from_slice(&word.to_be_bytes());
    }
}

fn write_text(value: Value<'_>, column: &Column, out: &mut Vec<u8>) -> io::Result<()> {
    match value {
        Value::Null => Ok(()),
        Value::Integer(number) => {
            out.write_all(number.format_into(&mut NumBuffer::new()).as_bytes())
        }
        Value::Float(number) => out.write_all(zmij::Buffer::new().format(number).as_bytes()),
        Value::Text(digits) if matches!(column.extras, Extras::Currency(_, Mark::Comma)) => {
            Ok(out.extend(digits.iter().map(|&byte| if byte == b'.' { b',' } else { byte })))
        }
        Value::Text(text) => match column.base_type.strip_suffix("[]").zip(json_array(text)) {
            Some((element, items)) => write_array(&items, element, out),
            None => out.write_all(text),
        },
        Value::Bytes(bytes) => {
            out.extend(if column.kind == Kind::Bytes { &b"\\x"[..] } else { b"" });
            bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
        }
        Value::Moment { days: i32::MAX, .. } => out.write_all(b"infinity"),
        Value::Moment { days: i32::MIN, .. } => out.write_all(b"-infinity"),
        Value::Moment { days, nanoseconds, offset } => {
            let since_1970 = SignedDuration::from_hours(i64::from(days) * 24)
                + SignedDuration::from_nanos(nanoseconds);
            let moment = DateTime::constant(1970, 1, 1, 0, 0, 0, 0).saturating_add(since_1970);
            match (column.kind, offset) {
                (Kind::Date, _) => write!(out, "{}", moment.date()),
                (Kind::Time(_), _) if moment.day() > 1 => out.write_all(b"24:00"),
                (Kind::Time(_), _) => write!(out, "{}", moment.time()),
                (Kind::Timestamp(_, Zone::Without), _) | (_, None) => write!(out, "{moment}"),
                (_, Some(minutes)) => {
                    let sign = if minutes < 0 { '-' } else { '+' };
                    write!(out, "{moment}{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60)
                }
            }
        }
    }
}

fn json_array(text: &[u8]) -> Option<Vec<&RawValue>> {
    text.starts_with(b"[").then(|| serde_json::from_slice(text).ok())?
}

/// A JSON array as the text of an array of `element`. Arrays within it are further dimensions, as far
/// as PostgreSQL has any, unless the elements are JSON themselves.
fn write_array(items: &[&RawValue], element: &str, out: &mut Vec<u8>) -> io::Result<()> {
    fn write(items: &[&RawValue], element: &str, dimensions_left: u8, out: &mut Vec<u8>) {
        let is_json = ["json", "jsonb"].contains(&element);
        out.push(b'{');
        for (index, item) in items.iter().map(|item| item.get()).enumerate() {
            out.extend((index > 0).then_some(if element == "box" { b';' } else { b',' }));
            match json_array(item.as_bytes()).filter(|_| !is_json && dimensions_left > 0) {
                Some(inner) => write(&inner, element, dimensions_left - 1, out),
                None if item == "null" => out.extend(b"NULL"),
                None => {
                    let string = serde_json::from_str::<String>(item).ok().filter(|_| !is_json);
                    let text = string.as_deref().unwrap_or(item);
                    _ = write!(out, "\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
                }
            }
        }
        out.push(b'}');
    }
    const MOST_DIMENSIONS: u8 = 6;
    Ok(write(items, element, MOST_DIMENSIONS, out))
}
