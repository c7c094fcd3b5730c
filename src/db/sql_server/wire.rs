//! Values in exactly the width and scale of their columns, since tiberius adjusts neither rightly.

use crate::db::Value;
use std::ops::RangeInclusive;
use tiberius::{
    ColumnData, Uuid,
    numeric::Numeric,
    time::{Date, DateTime, DateTime2, DateTimeOffset, SmallDateTime, Time},
};

const SECOND: i64 = 1_000_000_000;
pub(super) const MINUTE: i64 = 60 * SECOND;
const DAY: i64 = 24 * 60 * MINUTE;

/// `datetime` counts three-hundredths of a second.
const TICKS_PER_SECOND: i64 = 300;
const LAST_TICK: i64 = DAY / SECOND * TICKS_PER_SECOND - 1;

// Days since 1970.
const YEAR_1: i32 = -719_162;
const YEAR_1753: i32 = -79_257;
const YEAR_1900: i32 = -25_567;
const END_OF_9999: i32 = 2_932_896;

pub(super) const DAYS: RangeInclusive<i32> = YEAR_1..=END_OF_9999;
pub(super) const DATETIME_DAYS: RangeInclusive<i32> = YEAR_1753..=END_OF_9999;
pub(super) const SMALL_DATETIME_DAYS: RangeInclusive<i32> = YEAR_1900..=YEAR_1900 + u16::MAX as i32;

/// How one column's values are sent. The numbers are its decimals.
#[derive(Clone, Copy)]
pub(super) enum Wire {
    Bit,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Real,
    Float,
    Numeric(u8),
    Date,
    Time(u8),
    DateTime,
    SmallDateTime,
    DateTime2(u8),
    DateTimeOffset(u8),
    Guid,
    Binary,
    Text,
    Xml,
}

impl Wire {
    #[inline(always)]
    pub fn encode(self, value: Value<'_>) -> ColumnData<'static> {
        let integer = || if let Value::Integer(number) = value { Some(number) } else { None };
        let float = || if let Value::Float(number) = value { Some(number) } else { None };
        let bytes = || {
            if let Value::Text(bytes) | Value::Bytes(bytes) = value { Some(bytes) } else { None }
        };
        let text = || bytes().map(String::from_utf8_lossy);
        let moment = || match value {
            Value::Moment { days, nanoseconds, offset } => {
                let offset = offset.unwrap_or(0);
                Some((in_utc(days, nanoseconds, offset), offset))
            }
            _ => None,
        };
        let clock = || moment().map(|(clock, _)| clock);
        match self {
            Self::Bit => ColumnData::Bit(integer().map(|number| number != 0)),
            Self::TinyInt => ColumnData::U8(integer().map(|number| number as u8)),
            Self::SmallInt => ColumnData::I16(integer().map(|number| number as i16)),
            Self::Int => ColumnData::I32(integer().map(|number| number as i32)),
            Self::BigInt => ColumnData::I64(integer()),
            Self::Real => ColumnData::F32(float().map(|number| number as f32)),
            Self::Float => ColumnData::F64(float()),
            Self::Numeric(decimals) => ColumnData::Numeric(
                bytes().map(|digits| Numeric::new_with_scale(scaled(digits, decimals), decimals)),
            ),
            Self::Date => ColumnData::Date(clock().map(|(days, _)| date(days))),
            Self::Time(decimals) => {
                ColumnData::Time(clock().map(|(_, nanoseconds)| time(nanoseconds, decimals)))
            }
            Self::DateTime => ColumnData::DateTime(clock().map(rounded_datetime)),
            Self::SmallDateTime => ColumnData::SmallDateTime(clock().map(|(days, nanoseconds)| {
                SmallDateTime::new((days - YEAR_1900) as u16, (nanoseconds / MINUTE) as u16)
            })),
            Self::DateTime2(decimals) => {
                ColumnData::DateTime2(clock().map(|clock| datetime2(clock, decimals)))
            }
            Self::DateTimeOffset(decimals) => ColumnData::DateTimeOffset(
                moment()
                    .map(|(clock, offset)| DateTimeOffset::new(datetime2(clock, decimals), offset)),
            ),
            Self::Guid => ColumnData::Guid(bytes().and_then(|bytes| Uuid::from_slice(bytes).ok())),
            Self::Binary => ColumnData::Binary(bytes().map(|bytes| bytes.to_vec().into())),
            Self::Text => ColumnData::String(text().map(|text| text.into_owned().into())),
            Self::Xml => {
                ColumnData::String(text().map(|text| without_declaration(&text).to_owned().into()))
            }
        }
    }
}

/// Plain digits as a whole number of units of their last decimal. They have been checked to fit.
pub(super) fn scaled(text: &[u8], decimals: u8) -> i128 {
    let mut sides = text.trim_prefix(b"-").splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (sides.next().unwrap_or_default(), sides.next().unwrap_or_default());
    let fraction = &fraction[..fraction.len().min(decimals.into())];
    let digits = whole
        .iter()
        .chain(fraction)
        .fold(0, |sum: i128, digit| sum * 10 + i128::from(digit - b'0'));
    let size = digits * 10_i128.pow(u32::from(decimals) - fraction.len() as u32);
    if text.starts_with(b"-") { -size } else { size }
}

/// The day, and the nanoseconds since its midnight.
#[inline]
pub(super) fn in_utc(days: i32, nanoseconds: i64, offset: i16) -> (i32, i64) {
    let shifted = nanoseconds - i64::from(offset) * MINUTE;
    (days + shifted.div_euclid(DAY) as i32, shifted.rem_euclid(DAY))
}

fn date(days: i32) -> Date {
    Date::new((days - YEAR_1) as u32)
}

fn time(nanoseconds: i64, decimals: u8) -> Time {
    Time::new(nanoseconds as u64 / 10_u64.pow(9 - u32::from(decimals)), decimals)
}

fn datetime2((days, nanoseconds): (i32, i64), decimals: u8) -> DateTime2 {
    DateTime2::new(date(days), time(nanoseconds, decimals))
}

/// To the nearest tick, as the server rounds, but never into the next day and so the next partition.
fn rounded_datetime((days, nanoseconds): (i32, i64)) -> DateTime {
    let ticks = (nanoseconds * TICKS_PER_SECOND + SECOND / 2) / SECOND;
    DateTime::new(days - YEAR_1900, ticks.min(LAST_TICK) as u32)
}

/// The server gets UTF-16, and refuses a declaration of any other encoding. It would not keep one.
fn without_declaration(xml: &str) -> &str {
    xml.strip_prefix("<?xml ").and_then(|rest| rest.split_once("?>")).map_or(xml, |(_, rest)| rest)
}
