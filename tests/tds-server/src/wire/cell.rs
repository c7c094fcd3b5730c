//! One value on the wire (2.2.5.2 and 2.2.5.5).

use super::{
    bytes::{Reader, Writer, from_utf16, signed, to_utf16, unsigned},
    type_info::TypeInfo,
};
use crate::{
    error::{BAD_STREAM, Result},
    types::{
        Size, Type, Value,
        time::{self, DAY, MINUTE, YEAR_1900},
    },
};
use std::borrow::Cow;

const NULL_IN_CHUNKS: usize = usize::MAX;
const UNKNOWN_LENGTH: usize = usize::MAX - 1;

pub fn read(reader: &mut Reader, info: TypeInfo) -> Result<Value> {
    take(reader, info)?.map_or(Ok(Value::Null), |bytes| decode(&bytes, info.of_type))
}

/// A value's bytes, unless it is NULL.
pub fn take<'a>(reader: &mut Reader<'a>, info: TypeInfo) -> Result<Option<Cow<'a, [u8]>>> {
    let of_type = info.of_type;
    let length = match of_type.size() {
        _ if info.is_bare => of_type.width(),
        Some(Size::Max) => return take_chunks(reader),
        Some(Size::Legacy) => match reader.number(1)? {
            0 => return Ok(None),
            // A pointer and a timestamp come first, and mean nothing.
            pointer => reader.take(pointer + 8).and_then(|_| reader.number(4))?,
        },
        Some(_) => match reader.number(2)? {
            0xFFFF => return Ok(None),
            length => length,
        },
        None => match reader.number(1)? {
            0 => return Ok(None),
            length => length,
        },
    };
    Ok(Some(reader.take(length)?.into()))
}

fn take_chunks<'a>(reader: &mut Reader<'a>) -> Result<Option<Cow<'a, [u8]>>> {
    let total = reader.number(8)?;
    if total == NULL_IN_CHUNKS {
        return Ok(None);
    }
    let mut bytes = Cow::Borrowed(&[][..]);
    while let length @ 1.. = reader.number(4)? {
        match reader.take(length)? {
            chunk if bytes.is_empty() => bytes = chunk.into(),
            chunk => bytes.to_mut().extend(chunk),
        }
    }
    require!(
        [UNKNOWN_LENGTH, bytes.len()].contains(&total),
        BAD_STREAM,
        "Chunks miss their total."
    );
    Ok(Some(bytes))
}

fn decode(bytes: &[u8], of_type: Type) -> Result<Value> {
    let length = bytes.len();
    let has_valid_length = match (of_type, of_type.size()) {
        (Type::Decimal { .. }, _) => matches!(length, 5 | 9 | 13 | 17),
        (_, Some(Size::Max | Size::Legacy)) => true,
        (_, Some(_)) => length <= of_type.width(),
        (_, None) => length == of_type.width(),
    };
    require!(has_valid_length, 4815, "Received an invalid length, {length}, for {of_type}.");
    let value = interpret(bytes, of_type).filter(|value| of_type.holds(value));
    value.ok_or_else(|| refusal!(4819, "Invalid data for type {of_type}: {bytes:02X?}."))
}

fn interpret(bytes: &[u8], of_type: Type) -> Option<Value> {
    let count = |bytes| unsigned(bytes) as i64;
    let within_a_day = |ticks: i64| (ticks < DAY).then_some(ticks);
    let clock = |bytes, scale| within_a_day(count(bytes) * time::step(scale));
    let moment = |end: usize, scale| {
        Some(count(&bytes[end - 3..end]) * DAY + clock(&bytes[..end - 3], scale)?)
    };
    let since_1900 =
        |days: i64, ticks| days.checked_mul(DAY)?.checked_add(YEAR_1900 + within_a_day(ticks)?);
    Some(match of_type {
        Type::Bit | Type::Integer(1) => Value::Integer(count(bytes)),
        Type::Integer(_) => Value::Integer(signed(bytes)),
        Type::Float(4) => Value::Float(f32::from_bits(count(bytes) as u32).into()),
        Type::Float(_) => Value::Float(f64::from_bits(count(bytes) as u64)),
        Type::Money(4) => Value::Decimal(signed(bytes).into(), 4),
        // The high half comes first.
        Type::Money(_) => {
            Value::Decimal((signed(&bytes[..4]) << 32 | count(&bytes[4..])).into(), 4)
        }
        Type::Decimal { scale, .. } => {
            let sign = [-1, 1].get(usize::from(bytes[0]))?;
            Value::Decimal(sign * i128::try_from(unsigned(&bytes[1..])).ok()?, scale)
        }
        Type::Date => Value::Time(count(bytes).checked_mul(DAY)?, 0),
        Type::Time(scale) => Value::Time(clock(bytes, scale)?, 0),
        Type::DateTime2(scale) => Value::Time(moment(bytes.len(), scale)?, 0),
        Type::DateTimeOffset(scale) => {
            let end = bytes.len() - 2;
            Value::Time(moment(end, scale)?, signed(&bytes[end..]))
        }
        Type::DateTime => {
            let ticks = time::from_three_hundredths(count(&bytes[4..]));
            Value::Time(since_1900(signed(&bytes[..4]), ticks)?, 0)
        }
        Type::SmallDateTime => {
            Value::Time(since_1900(count(&bytes[..2]), count(&bytes[2..]) * MINUTE)?, 0)
        }
        Type::Guid => Value::Bytes(swap_guid(bytes)),
        Type::Binary(_) => Value::Bytes(bytes.to_vec()),
        Type::Text(_, collation) => Value::Text(collation.decode(bytes)?),
        Type::Unicode(..) | Type::Xml => Value::Text(from_utf16(bytes).ok()?),
        Type::Null => Value::Null,
    })
}

/// A GUID's first three groups are little-endian on the wire.
fn swap_guid(bytes: &[u8]) -> Vec<u8> {
    [3, 2, 1, 0, 5, 4, 7, 6].into_iter().chain(8..16).map(|index| bytes[index]).collect()
}

pub fn write(out: &mut Vec<u8>, info: TypeInfo, value: &Value) {
    match (info.of_type.size(), encode(value, info.of_type)) {
        (_, bytes) if info.is_bare => out.extend(bytes.expect("the column has no NULL")),
        (None, bytes) => out.counted_bytes(1, &bytes.unwrap_or_default()),
        (Some(Size::Max), None) => out.number(8, -1),
        (Some(Size::Max), Some(bytes)) => {
            out.number(8, bytes.len() as i128);
            bytes.chunks(8000).chain([&[][..]]).for_each(|chunk| out.counted_bytes(4, chunk));
        }
        (Some(Size::Legacy), None) => out.push(0),
        (Some(Size::Legacy), Some(bytes)) => {
            out.push(16);
            out.extend([0; 24]);
            out.counted_bytes(4, &bytes);
        }
        (Some(_), None) => out.number(2, -1),
        (Some(_), Some(bytes)) => out.counted_bytes(2, &bytes),
    }
}

fn encode(value: &Value, of_type: Type) -> Option<Vec<u8>> {
    let parts = |parts: &[(usize, i64)]| {
        parts.iter().flat_map(|&(width, part)| part.to_le_bytes().into_iter().take(width)).collect()
    };
    Some(match (value, of_type) {
        (Value::Null, _) => return None,
        (&Value::Integer(number), _) => parts(&[(of_type.width(), number)]),
        (&Value::Float(number), Type::Float(4)) => (number as f32).to_le_bytes().into(),
        (&Value::Float(number), _) => number.to_le_bytes().into(),
        (&Value::Decimal(units, _), Type::Money(4)) => parts(&[(4, units as i64)]),
        (&Value::Decimal(units, _), Type::Money(_)) => {
            parts(&[(4, units as i64 >> 32), (4, units as i64)])
        }
        (&Value::Decimal(units, _), _) => {
            [&[u8::from(units >= 0)][..], &units.abs().to_le_bytes()].concat()
        }
        (Value::Bytes(bytes), Type::Guid) => swap_guid(bytes),
        (Value::Bytes(bytes), _) => bytes.clone(),
        (Value::Text(text), Type::Text(_, collation)) => collation.encode(text),
        (Value::Text(text), _) => to_utf16(text),
        (&Value::Time(ticks, offset), _) => {
            let (days, clock) = (ticks / DAY, ticks % DAY);
            let scaled = |scale| (Type::Time(scale).width(), clock / time::step(scale));
            let since_1900 = days - YEAR_1900 / DAY;
            match of_type {
                Type::Time(scale) => parts(&[scaled(scale)]),
                Type::DateTime2(scale) => parts(&[scaled(scale), (3, days)]),
                Type::DateTimeOffset(scale) => parts(&[scaled(scale), (3, days), (2, offset)]),
                Type::DateTime => parts(&[(4, since_1900), (4, time::to_three_hundredths(clock))]),
                Type::SmallDateTime => parts(&[(2, since_1900), (2, clock / MINUTE)]),
                _ => parts(&[(3, days)]),
            }
        }
    })
}
