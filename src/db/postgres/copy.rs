//! Rows in COPY's binary format, or in its text format if only the server can parse some column.

use crate::{
    columns::Batch,
    db::{Column, Encoded, Kind, Value, Zone},
};
use jiff::{SignedDuration, civil::DateTime};
use std::{
    fmt::NumBuffer,
    io::{self, Write},
};

pub(super) const BINARY_HEADER: &[u8] = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0";
pub(super) const BINARY_TRAILER: &[u8] = &[0xFF, 0xFF];

/// PostgreSQL counts from 2000-01-01.
const EPOCH_DAYS: i32 = 10_957;
const MICROSECONDS_PER_DAY: i64 = 86_400_000_000;

/// How one column's values are written in binary.
#[derive(Clone, Copy)]
pub(super) enum Wire {
    Byte,
    Short,
    Int,
    Long,
    Single,
    Double,
    Numeric,
    Raw,
    Jsonb,
    Date,
    Time,
    Timestamp,
}

impl Wire {
    pub fn of(column: &Column) -> Option<Self> {
        Some(match column.kind {
            Kind::Bool => Self::Byte,
            Kind::Integer(_, most) if most == i64::from(i16::MAX) => Self::Short,
            Kind::Integer(_, most) if most == i64::from(i32::MAX) => Self::Int,
            Kind::Integer(..) => Self::Long,
            Kind::Float(f64::MAX) => Self::Double,
            Kind::Float(_) => Self::Single,
            Kind::Decimal(_) => Self::Numeric,
            Kind::Json if column.declared == "jsonb" => Self::Jsonb,
            Kind::Text(_) | Kind::DecimalText | Kind::Json | Kind::Bytes | Kind::Uuid => Self::Raw,
            Kind::Date => Self::Date,
            Kind::Time(_) => Self::Time,
            Kind::Timestamp(..) => Self::Timestamp,
            Kind::Other => return None,
        })
    }
}

/// A row is binary if each column that it fills can be.
pub(super) fn encode(batch: &Batch, columns: &[&Column]) -> Encoded {
    let wires = Vec::from_iter(columns.iter().map(|column| Wire::of(column)));
    let is_all_binary = wires.iter().all(Option::is_some);
    Encoded::by_row(batch, |row, out| {
        let filled = batch.filled_by(row);
        if is_all_binary || filled.iter().all(|&index| wires[index].is_some()) {
            out.extend_from_slice(&(filled.len() as u16).to_be_bytes());
            for &index in filled {
                write_binary(
                    batch.arrays()[index].value(row),
                    wires[index].unwrap_or(Wire::Raw),
                    out,
                );
            }
        } else {
            _ = write_text(
                filled.iter().map(|&index| (batch.arrays()[index].value(row), columns[index])),
                out,
            );
        }
    })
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
        (Value::Text(bytes) | Value::Bytes(bytes), _) => {
            let version: &[u8] = if let Wire::Jsonb = wire { &[1] } else { &[] };
            out.extend_from_slice(&((version.len() + bytes.len()) as u32).to_be_bytes());
            out.extend_from_slice(version);
            out.extend_from_slice(bytes);
        }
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

fn write_text<'a>(
    row: impl Iterator<Item = (Value<'a>, &'a Column)>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    for (index, (value, column)) in row.enumerate() {
        out.extend((index > 0).then_some(b'\t'));
        match value {
            Value::Null => out.extend(b"\\N"),
            Value::Integer(number) => {
                out.extend(number.format_into(&mut NumBuffer::new()).as_bytes())
            }
            Value::Float(number) => write!(out, "{number:e}")?,
            Value::Text(text) => text.iter().for_each(|&byte| {
                match b"\\\t\n\r".iter().position(|&special| special == byte) {
                    Some(special) => out.extend([b'\\', b"\\tnr"[special]]),
                    None => out.push(byte),
                }
            }),
            Value::Bytes(bytes) => {
                out.extend(if column.kind == Kind::Bytes { &b"\\\\x"[..] } else { b"" });
                bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?;
            }
            Value::Moment { days, nanoseconds, offset } => {
                let minutes = i64::from(days) * 24 * 60 - i64::from(offset.unwrap_or(0));
                let since_1970 =
                    SignedDuration::from_mins(minutes) + SignedDuration::from_nanos(nanoseconds);
                let moment = DateTime::constant(1970, 1, 1, 0, 0, 0, 0).saturating_add(since_1970);
                match column.kind {
                    Kind::Date => write!(out, "{}", moment.date())?,
                    Kind::Time(_) => write!(out, "{}", moment.time())?,
                    Kind::Timestamp(_, Zone::With) => write!(out, "{moment}Z")?,
                    _ => write!(out, "{moment}")?,
                }
            }
        }
    }
    out.write_all(b"\n")
}
