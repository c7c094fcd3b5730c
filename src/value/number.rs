//! Numbers as they are written, with either decimal mark.

use super::Decimal;
use bigdecimal::{BigDecimal, num_bigint::BigInt};
use std::{
    ops::{BitOr, BitOrAssign},
    str::FromStr,
};

/// Anything longer, or with a larger exponent, is text. Both are well beyond a double's range.
const LONGEST: usize = 1100;
const LARGEST_EXPONENT: u32 = 400;

/// A decimal mark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mark {
    /// As in `1,234.5`.
    #[default]
    Point,
    /// As in `1.234,5`.
    Comma,
}

impl FromStr for Mark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "." | "point" => Ok(Self::Point),
            "," | "comma" => Ok(Self::Comma),
            _ => Err("expected `point` or `comma`"),
        }
    }
}

/// What some spellings say about their column's decimal mark. Combine them with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks(u8);

impl Marks {
    /// Nothing, as with `12`.
    pub const NONE: Self = Self(0);
    /// The mark is a point, as in `1.5` or `1,234,567`.
    pub const POINT: Self = Self(1);
    /// The mark is a comma, as in `1,5` or `1.234.567`.
    pub const COMMA: Self = Self(2);
    /// A point that may group digits, as in `1.234`.
    pub const DOUBTFUL_POINT: Self = Self(4);
    /// A comma that may group digits, as in `1,234`.
    pub const DOUBTFUL_COMMA: Self = Self(8);

    /// Whether any of `marks` is among these.
    #[inline]
    pub fn has(self, marks: Self) -> bool {
        self.0 & marks.0 != 0
    }

    /// Whether some value depends on which mark holds.
    pub fn are_doubtful(self) -> bool {
        self.has(Self::DOUBTFUL_POINT | Self::DOUBTFUL_COMMA)
    }

    /// Whether some value can only be read with the other mark.
    pub fn rule_out(self, mark: Mark) -> bool {
        self.has(if mark == Mark::Point { Self::COMMA } else { Self::POINT })
    }

    /// The column's mark, unless its values contradict each other or leave `1,234` open.
    pub fn settle(self) -> Option<Mark> {
        match (self.has(Self::POINT), self.has(Self::COMMA)) {
            (true, true) => None,
            (false, true) => Some(Mark::Comma),
            (false, false) if self.has(Self::DOUBTFUL_COMMA) => None,
            _ => Some(Mark::Point),
        }
    }
}

impl BitOr for Marks {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Marks {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// A number with any decimal mark, grouping and exponent.
#[derive(Clone, Debug)]
pub struct WrittenNumber {
    /// The value, with a doubtful mark read as a decimal one.
    value: Decimal,
    /// What the spelling says of the decimal mark.
    pub marks: Marks,
    /// As in `00731` or `+4930123456`, which are more likely codes.
    pub has_leading_zero: bool,
    /// As in `1,234.5`, and perhaps in `1,234`.
    pub has_groups: bool,
    /// As in `1.5e3`.
    pub has_exponent: bool,
    /// As in `12E4` or `192.168.100.101`, which may be a code.
    pub looks_like_a_code: bool,
}

impl WrittenNumber {
    /// Reads a number with no spaces around it.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.trim_prefix(['-', '+', '−']);
        if text.len() > LONGEST
            || !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.')
        {
            return None;
        }
        let (body, exponent) = unsigned
            .split_once(['e', 'E'])
            .map_or((unsigned, None), |(body, rest)| (body, Some(rest)));
        let power = exponent.map_or(Some(0), |digits| digits.parse::<i32>().ok())?;
        let (whole, decimals, marks) = split_at_mark(body, exponent.is_some())?;
        let has_digits = !(whole.is_empty() && decimals.is_empty());
        if power.unsigned_abs() > LARGEST_EXPONENT || !has_digits || !are_digits(decimals) {
            return None;
        }

        let digits = || {
            whole
                .bytes()
                .filter(u8::is_ascii_digit)
                .chain(decimals.bytes())
                .map(|digit| digit - b'0')
        };
        let sign = if text.starts_with(['-', '−']) { -1 } else { 1 };
        let scale = decimals.len() as i32 - power;
        let value = match digits()
            .try_fold(0_i64, |sum, digit| sum.checked_mul(10)?.checked_add(sign * i64::from(digit)))
        {
            Some(mantissa) => Decimal::small(mantissa, scale),
            None => BigDecimal::new(
                digits().fold(BigInt::ZERO, |sum, digit| sum * 10 + digit) * sign,
                scale.into(),
            )
            .into(),
        };
        Some(Self {
            value,
            marks,
            has_leading_zero: (whole.len() > 1 && whole.starts_with('0'))
                || (text.starts_with('+') && text.len() > 9 && are_digits(unsigned)),
            has_groups: !are_digits(whole) || marks == Marks::DOUBTFUL_COMMA,
            has_exponent: exponent.is_some(),
            looks_like_a_code: (exponent.is_some_and(are_digits)
                && are_digits(body)
                && unsigned == text)
                || (marks == Marks::COMMA && text.parse::<std::net::Ipv4Addr>().is_ok()),
        })
    }

    /// Reads an amount that has a currency's sign, brackets for a minus, or its minus last, and gives the sign.
    pub fn parse_amount(text: &str) -> Option<(Self, Option<char>)> {
        let sign = text.chars().find(|&it| "$£¥฿".contains(it) || ('₠'..='₿').contains(&it));
        let (before, after) = sign.and_then(|sign| text.split_once(sign)).unwrap_or((text, ""));
        let has_digits = |part: &str| part.contains(|it: char| it.is_ascii_digit());
        let digits = (!(has_digits(before) && has_digits(after)))
            .then(|| [before.trim(), after.trim()].concat())?;
        let number = match digits.strip_circumfix('(', ')') {
            // By themselves these may be footnotes.
            Some(owed) => Self {
                looks_like_a_code: sign.is_none(),
                ..Self::parse(&format!("-{}", owed.trim()))?
            },
            // As ledgers write it. A whole number by itself may be the start of a range.
            None if let Some(owed) = digits.strip_suffix('-') => {
                Self::parse(&format!("-{owed}"))
                    .filter(|_| sign.is_some() || owed.contains(['.', ',']))?
            }
            None => Self::parse(&digits).filter(|_| sign.is_some())?,
        };
        Some((number, sign))
    }

    /// The value in a column that has this decimal mark.
    pub fn value(&self, mark: Mark) -> Decimal {
        let grouping =
            if mark == Mark::Point { Marks::DOUBTFUL_COMMA } else { Marks::DOUBTFUL_POINT };
        match self.value.as_small() {
            Some((mantissa, _)) if self.marks == grouping => Decimal::small(mantissa, 0),
            _ => self.value.clone(),
        }
    }
}

fn are_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `whole` is digits in groups of three, or in India's way, with one kind of separator.
fn is_grouped(whole: &str, separator: char) -> bool {
    let mut groups = whole.split(separator);
    let (Some(first), Some(last)) = (groups.next(), groups.next_back()) else { return false };
    let middle_size = groups.clone().next().map_or(3, str::len);
    (1..=middle_size).contains(&first.len())
        && !first.starts_with('0')
        && (middle_size == 3 || (middle_size == 2 && separator == ','))
        && groups.all(|group| group.len() == middle_size && are_digits(group))
        && last.len() == 3
        && are_digits(first)
        && are_digits(last)
}

/// The whole part with its separators, the decimals, and what that says of the mark.
fn split_at_mark(body: &str, has_exponent: bool) -> Option<(&str, &str, Marks)> {
    let has_neutral_groups =
        |whole| [' ', '\u{a0}', '\u{202f}', '\''].into_iter().any(|space| is_grouped(whole, space));
    let Some(position) = body.rfind(['.', ',']) else {
        return (are_digits(body) || has_neutral_groups(body)).then_some((body, "", Marks::NONE));
    };
    let (whole, decimals) = (&body[..position], &body[position + 1..]);
    let (mark, other, certain, doubtful, contrary) = match body.as_bytes()[position] {
        b'.' => ('.', ',', Marks::POINT, Marks::DOUBTFUL_POINT, Marks::COMMA),
        _ => (',', '.', Marks::COMMA, Marks::DOUBTFUL_COMMA, Marks::POINT),
    };
    if are_digits(whole) {
        let could_group = !has_exponent && is_grouped(body, mark);
        let is_a_list = mark == ',' && decimals.is_empty();
        (!is_a_list).then_some((whole, decimals, if could_group { doubtful } else { certain }))
    } else if is_grouped(body, mark) {
        Some((body, "", contrary))
    } else {
        (!decimals.is_empty() && (is_grouped(whole, other) || has_neutral_groups(whole)))
            .then_some((whole, decimals, certain))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings() {
        let cases = [
            ("-12", "-12", Marks::NONE),
            ("+.5", "0.5", Marks::POINT),
            ("−0,50", "-0.50", Marks::COMMA),
            ("0,125", "0.125", Marks::COMMA),
            ("1234,567", "1234.567", Marks::COMMA),
            ("1,234.5", "1234.5", Marks::POINT),
            ("12,34,567", "1234567", Marks::POINT),
            ("1.234.567", "1234567", Marks::COMMA),
            ("1\u{a0}234,5", "1234.5", Marks::COMMA),
            ("1'234", "1234", Marks::NONE),
            ("1,234", "1234", Marks::DOUBTFUL_COMMA),
            ("1.234", "1.234", Marks::DOUBTFUL_POINT),
            ("1.234E+3", "1234", Marks::POINT),
            ("-4e-07", "-0.0000004", Marks::NONE),
            ("-9223372036854775808", "-9223372036854775808", Marks::NONE),
            ("7340019285566120448173", "7340019285566120448173", Marks::NONE),
        ];
        for (text, value, marks) in cases {
            let number = WrittenNumber::parse(text).unwrap_or_else(|| panic!("{text}"));
            assert_eq!(
                (number.value(Mark::Point).to_string().as_str(), number.marks),
                (value, marks),
                "{text}"
            );
        }
        assert_eq!(WrittenNumber::parse("1.234").unwrap().value(Mark::Comma).to_string(), "1234");
    }

    #[test]
    fn text_that_is_no_number() {
        for text in [
            "",
            "-",
            ".",
            "1,",
            "1e",
            "e5",
            "1e999",
            "NaN",
            "inf",
            "1.2.3",
            "1,2,3",
            "31.01.2024",
            "1 2",
            "0x1F",
            "1_000",
        ] {
            assert!(WrittenNumber::parse(text).is_none(), "{text}");
        }
    }
}
