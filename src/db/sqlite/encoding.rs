//! Values as SQLite stores them: exact numbers as integers or floats, and moments as text.

use crate::{
    columns::{Batch, Column, Kind, Value},
    db::{Encoded, encoding::pack},
    value::{Decimal, Mark, Moment, WrittenDate, WrittenNumber},
};
use jiff::{
    Timestamp,
    civil::{DateTime, Time},
    tz::Offset,
};
use std::io::Write;

pub(super) fn encode(batch: &Batch, columns: &[&Column]) -> Encoded {
    let mut text = Vec::new();
    Encoded::by_row(batch, |row, out| {
        for &index in batch.filled_by(row) {
            let value = match (batch.arrays()[index].value(row), columns[index]) {
                (Value::Text(digits), Column { kind: Kind::Decimal(_), .. }) => {
                    let number = read_digits(digits);
                    number.to_i64().map_or_else(|| Value::Float(number.to_f64()), Value::Integer)
                }
                (Value::Moment { days, nanoseconds, offset }, column) => {
                    text.clear();
                    spell(clock(days, nanoseconds), offset, column, &mut text);
                    Value::Text(&text)
                }
                (value, _) => value,
            };
            pack(value, out);
        }
    })
}

/// An exact number, from the digits that the cast has made of it.
pub(super) fn read_digits(digits: &[u8]) -> Decimal {
    let number = str::from_utf8(digits).ok().and_then(WrittenNumber::parse);
    number.expect("the cast writes plain digits").value(Mark::Point)
}

fn clock(days: i32, nanoseconds: i64) -> DateTime {
    let midnight = Timestamp::from_second(i64::from(days) * 86_400);
    // The last day of 9999 lies past the last timestamp.
    let day = midnight.map_or(DateTime::MAX, |it| Offset::UTC.to_datetime(it)).date();
    let (seconds, fraction) = (nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000);
    day.at((seconds / 3600) as i8, (seconds / 60 % 60) as i8, (seconds % 60) as i8, fraction as i32)
}

/// The one spelling, which is SQLite's own: `2024-01-15 10:00:00`. An offset follows it, but in a key
/// the moment is put in UTC, so that it is one key.
fn spell(mut at: DateTime, mut offset: Option<i16>, column: &Column, out: &mut Vec<u8>) {
    if let Some(minutes) = offset.take_if(|_| column.is_key) {
        at = at.saturating_sub(jiff::SignedDuration::from_mins(minutes.into()));
    }
    let pair = |number: i16| [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8];
    if !matches!(column.kind, Kind::Time(_)) {
        let [[y1, y2], [y3, y4], [m1, m2], [d1, d2]] =
            [at.year() / 100, at.year() % 100, at.month().into(), at.day().into()].map(pair);
        out.extend_from_slice(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]);
        if column.kind == Kind::Date {
            return;
        }
        out.push(b' ');
    }
    if at.subsec_nanosecond() == 0 {
        let [[h1, h2], [m1, m2], [s1, s2]] =
            [at.hour(), at.minute(), at.second()].map(|it| pair(it.into()));
        out.extend_from_slice(&[h1, h2, b':', m1, m2, b':', s1, s2]);
    } else {
        _ = write!(out, "{}", at.time());
    }
    if let Some(minutes) = offset {
        let [[h1, h2], [m1, m2]] = [minutes.abs() / 60, minutes.abs() % 60].map(pair);
        out.extend_from_slice(&[if minutes < 0 { b'-' } else { b'+' }, h1, h2, b':', m1, m2]);
    }
}

/// How a moment that is stored in a key would be spelt now.
pub(super) fn respell(stored: &str, column: &Column) -> Option<String> {
    let (at, offset) = match column.kind {
        Kind::Time(_) => (clock(0, 0).date().to_datetime(Moment::parse_time(stored)?), None),
        _ => {
            let moment = WrittenDate::parse(stored, None)?.only_reading()?;
            (moment.date.to_datetime(moment.time.unwrap_or(Time::midnight())), moment.offset)
        }
    };
    let mut text = Vec::new();
    spell(at, offset, column, &mut text);
    String::from_utf8(text).ok()
}
