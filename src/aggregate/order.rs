//! The order of groups. A key column whose values are all numbers sorts as numbers.
//!
//! That is known only at the end. A sort key is then made from each key, in which such a number is
//! the length of its whole part, its digits, and 0. In a negative one every bit is inverted.

use super::{
    Key,
    keys::{NULL, push_text, take_text},
};
use crate::{
    read::Spelling,
    value::{Decimal, Mark, Marks, WrittenNumber},
};
use bigdecimal::BigDecimal;

const POSITIVE: u16 = 1 << 15;

/// What a key column's values have been.
#[derive(Clone, Copy, Default)]
pub(super) enum Kind {
    #[default]
    Gaps,
    Numbers(Marks),
    Text,
}

impl Kind {
    pub fn of(text: &str, spelling: &Spelling) -> Self {
        let is_quantity =
            |number: &WrittenNumber| !number.has_leading_zero && !number.looks_like_a_code;
        match text.trim() {
            text if spelling.is_gap(text) => Self::Gaps,
            text if is_plain_whole(text) => Self::Numbers(Marks::NONE),
            text => WrittenNumber::parse(text)
                .filter(is_quantity)
                .map_or(Self::Text, |number| Self::Numbers(number.marks)),
        }
    }

    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Gaps, kind) | (kind, Self::Gaps) => kind,
            (Self::Numbers(marks), Self::Numbers(more)) => Self::Numbers(marks | more),
            _ => Self::Text,
        }
    }

    /// The decimal mark, if the keys are numbers. `seen` is from the column's other rows.
    pub fn mark(self, spelling: &Spelling, seen: Marks) -> Option<Mark> {
        let Self::Numbers(marks) = self else { return None };
        spelling.mark.or((marks | seen).settle())
    }
}

fn is_plain_whole(text: &str) -> bool {
    (1..=18).contains(&text.len())
        && !text.starts_with('0')
        && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// For each key column, its decimal mark if it has numbers.
#[derive(Clone, Debug)]
pub(super) struct Order(pub Vec<Option<Mark>>);

impl Order {
    /// Appends the sort key, which is the same for `5` and `5.0`.
    pub fn push_sort_key(&self, mut key: &[u8], out: &mut Vec<u8>, buffer: &mut Vec<u8>) {
        if self.0.iter().all(Option::is_none) {
            return out.extend_from_slice(key);
        }
        for mark in &self.0 {
            match (take_text(&mut key, buffer), mark) {
                (Some(text), Some(_)) if is_plain_whole(text) => push_number(out, text),
                (Some(text), Some(mark)) => match WrittenNumber::parse(text.trim()) {
                    Some(number) => push_number(out, &number.value(*mark).normalized().to_string()),
                    None => out.push(NULL),
                },
                (text, _) => push_text(out, text.map(str::as_bytes)),
            }
        }
    }

    /// The values of a sort key.
    pub fn decode(&self, mut key: &[u8], buffer: &mut Vec<u8>, values: &mut Vec<Key>) {
        values.clear();
        values.extend(self.0.iter().map(|mark| match mark {
            Some(_) if key[0] != NULL => Key::Number(take_number(&mut key, buffer)),
            _ => take_text(&mut key, buffer).map_or(Key::Null, |text| Key::Text(text.to_owned())),
        }));
    }
}

fn push_number(out: &mut Vec<u8>, number: &str) {
    let (start, digits) = (out.len(), number.trim_prefix('-').as_bytes());
    let whole = digits.iter().position(|&byte| byte == b'.').unwrap_or(digits.len());
    out.extend((POSITIVE | whole as u16).to_be_bytes());
    out.extend_from_slice(digits);
    out.push(0);
    if number.starts_with('-') {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

fn take_number(key: &mut &[u8], digits: &mut Vec<u8>) -> Decimal {
    let is_negative = u16::from_be_bytes([key[0], key[1]]) < POSITIVE;
    let (inversion, sign) = if is_negative { (u8::MAX, -1) } else { (0, 1_i64) };
    digits.clear();
    digits.extend(key[2..].iter().map(|byte| byte ^ inversion).take_while(|&byte| byte != 0));
    *key = &key[digits.len() + 3..];
    if digits.len() > 18 {
        let number = BigDecimal::parse_bytes(digits, 10).expect("a sort key has plain digits");
        return (number * sign).into();
    }
    let decimals = digits.iter().rev().position(|&byte| byte == b'.').unwrap_or(0);
    let value = (digits.iter().filter(|byte| byte.is_ascii_digit()))
        .fold(0_i64, |value, digit| value * 10 + i64::from(digit - b'0'));
    Decimal::from_digits((value * sign).into(), decimals as u32)
}
