//! Reading the values that only some columns take.

use super::{Column, Extras, Kind, Value};
use crate::value::{Decimal, Mark, WrittenNumber, parse_bool};

const NANOSECONDS_PER_DAY: i64 = 86_400_000_000_000;

pub(super) enum Extra {
    /// It needs no further check.
    Value(Value<'static>),
    Word(&'static str),
    Number(Decimal),
    Bytes(Vec<u8>),
}

/// What a text stands for, which is no usual value of its column's kind. `mark` is the user's.
#[cold]
pub(super) fn read(text: &str, column: &Column, mark: Option<Mark>) -> Option<Extra> {
    match &column.extras {
        Extras::None => None,
        Extras::Extremes | Extras::Infinities => extreme(text, column.kind),
        Extras::Escapes => unescaped(text.as_bytes()).map(Extra::Bytes),
        Extras::Booleans => {
            parse_bool(text).map(|truth| Extra::Value(Value::Integer(truth.into())))
        }
        Extras::Currency(symbol, own_mark) => amount(text, symbol, mark.unwrap_or(*own_mark)),
    }
}

fn extreme(text: &str, kind: Kind) -> Option<Extra> {
    let moment =
        |days, nanoseconds| Extra::Value(Value::Moment { days, nanoseconds, offset: None });
    if let Kind::Time(_) = kind {
        let rest = text.strip_prefix("24:00")?.trim_prefix(":00");
        let is_midnight = rest.is_empty() || rest.strip_prefix('.')?.bytes().all(|it| it == b'0');
        return is_midnight.then(|| moment(0, NANOSECONDS_PER_DAY));
    }
    let float =
        text.parse::<f64>().ok().filter(|_| !text.contains(|it: char| it.is_ascii_digit()))?;
    match kind {
        Kind::Float(_) => Some(Extra::Value(Value::Float(float))),
        Kind::Decimal(_) if float.is_nan() => Some(Extra::Word("NaN")),
        Kind::Decimal(None) => {
            Some(Extra::Word(if float < 0.0 { "-Infinity" } else { "Infinity" }))
        }
        Kind::Date | Kind::Timestamp(..) if float.is_infinite() => Some(moment(float as i32, 0)),
        _ => None,
    }
}

fn unescaped(mut text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let (byte, rest) = match *text {
            [] => return Some(bytes),
            [b'\\', b'\\', ref rest @ ..] => (b'\\', rest),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ref rest @ ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | low & 7, rest)
            }
            [b'\\', ..] => return None,
            [byte, ref rest @ ..] => (byte, rest),
        };
        bytes.push(byte);
        text = rest;
    }
}

fn amount(text: &str, symbol: &str, mark: Mark) -> Option<Extra> {
    let (before, after) = text.split_once(symbol)?;
    let digits = format!("{}{}", before.trim(), after.trim());
    let digits = digits.strip_circumfix('(', ')').map_or(digits.clone(), |owed| format!("-{owed}"));
    let number = WrittenNumber::parse(&digits).filter(|number| !number.marks.rule_out(mark))?;
    Some(Extra::Number(number.value(mark)))
}
