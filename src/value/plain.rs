//! The commonest numbers, read eight digits at a time.

use super::Marks;

pub(crate) const POWERS_OF_TEN: [i64; 19] = {
    let mut powers = [1; 19];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// The least whole number of one to eight digits with no leading zero.
const LEAST_OF_LENGTH: [i64; 8] = [0, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000];

const ZEROS: u64 = u64::from_le_bytes(*b"00000000");

/// A number such as `-12` or `3.25`, of at most 18 digits and with no leading zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plain {
    /// The digits, without the point.
    pub mantissa: i64,
    /// How many of them follow the point.
    pub scale: u32,
}

impl Plain {
    /// Reads `text[start..end]`, in quotes or not. It loads whole words around the number, and so gives `None` near
    /// the ends of `text`. Whatever it refuses is for [`WrittenNumber`](super::WrittenNumber).
    #[inline(always)]
    pub fn read(text: &[u8], start: usize, end: usize) -> Option<Self> {
        if let Some(mantissa) = Self::read_short_whole(text, start, end) {
            return Some(Self { mantissa, scale: 0 });
        }
        let is_quoted = text.get(start) == Some(&b'"') && end - start >= 2 && text[end - 1] == b'"';
        Self::read_any(text, start + usize::from(is_quoted), end - usize::from(is_quoted))
    }

    /// As `read`, for one to eight digits and nothing else.
    #[inline(always)]
    pub fn read_short_whole(text: &[u8], start: usize, end: usize) -> Option<i64> {
        let length = end.wrapping_sub(start);
        let least = *LEAST_OF_LENGTH.get(length.wrapping_sub(1))?;
        eight_digits_before(text, end, length).filter(|&whole| whole >= least)
    }

    #[inline(always)]
    fn read_any(text: &[u8], start: usize, end: usize) -> Option<Self> {
        let is_negative = *text.get(start)? == b'-';
        let start = start + usize::from(is_negative);
        let length = end.checked_sub(start)?;
        let first = u64::from_le_bytes(*text.get(start..)?.first_chunk()?) ^ ZEROS;
        let leading = (not_digits(first).trailing_zeros() as usize / 8).min(length);
        if leading == 0 || (first as u8 == 0 && leading > 1) {
            return None;
        }
        let whole = value_of(first << (64 - 8 * leading));
        let (mantissa, scale) = if leading == length {
            (whole, 0)
        } else {
            let has_point = text[start + leading] == b'.';
            let rest = length - leading - usize::from(has_point);
            if rest == 0 || leading + rest > 18 + usize::from(whole == 0) {
                return None;
            }
            (
                whole * POWERS_OF_TEN[rest] + digits_before(text, end, rest)?,
                if has_point { rest } else { 0 },
            )
        };
        Some(Self { mantissa: if is_negative { -mantissa } else { mantissa }, scale: scale as u32 })
    }

    /// The fewest digits that give a float back, perhaps with zeros after them. It is for those
    /// from about 0.01 to 10¹⁵.
    #[inline(always)]
    pub fn of_float(float: f64) -> Option<Self> {
        // It is `binary / 2^shift`, and stands for all that is within half a step of that.
        let bits = float.abs().to_bits();
        let (binary, shift) = (bits & ((1 << 52) - 1) | 1 << 52, 1075 - (bits >> 52) as i64);
        if !(1..60).contains(&shift) {
            return (bits == 0).then_some(Self { mantissa: 0, scale: 0 });
        }
        // With this scale a step is one to ten units, and so has at most one multiple of ten.
        let scale = (shift as u32 * 1233).div_ceil(4096);
        let step = POWERS_OF_TEN[scale as usize] as u64;
        let exact = u128::from(binary) * u128::from(step);
        let [least, most] = [2 * exact - u128::from(step), 2 * exact + u128::from(step)]
            .map(|end| (end >> (shift + 1)) as i64);
        let (below, round) = ((exact >> shift) as u64, most / 10 * 10);
        let nearest = ((exact + u128::from((1 << (shift - 1)) - 1 + (below & 1))) >> shift) as i64;
        let digits = std::hint::select_unpredictable(round > least, round, nearest);
        // Below a power of two the step is half as long.
        (binary != 1 << 52 || exact == (digits as u128) << shift)
            .then_some(Self { mantissa: if float < 0.0 { -digits } else { digits }, scale })
    }

    /// What the spelling says of the decimal mark.
    #[inline(always)]
    pub fn marks(self) -> Marks {
        match self.scale {
            0 => Marks::NONE,
            3 if (1000..1_000_000).contains(&self.mantissa.abs()) => Marks::DOUBTFUL_POINT,
            _ => Marks::POINT,
        }
    }
}

/// Sets the top bit of the first byte that is above 9, and perhaps of later ones.
#[inline(always)]
fn not_digits(values: u64) -> u64 {
    (values.wrapping_add(0x7676_7676_7676_7676) | values) & 0x8080_8080_8080_8080
}

/// Joins eight digit values, the most significant in the lowest byte: in pairs, fours, and then all.
#[inline(always)]
fn value_of(digits: u64) -> i64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64
}

/// The value of the 1 to 18 digits that end at `end`.
#[inline(always)]
fn digits_before(text: &[u8], end: usize, count: usize) -> Option<i64> {
    let (last_of, shift) = (eight_digits_before, POWERS_OF_TEN[8]);
    match count {
        ..=8 => last_of(text, end, count),
        9..=16 => Some(last_of(text, end - 8, count - 8)? * shift + last_of(text, end, 8)?),
        _ => {
            let first_ten =
                last_of(text, end - 16, count - 16)? * shift + last_of(text, end - 8, 8)?;
            Some(first_ten * shift + last_of(text, end, 8)?)
        }
    }
}

#[inline(always)]
fn eight_digits_before(text: &[u8], end: usize, count: usize) -> Option<i64> {
    let digits = (u64::from_le_bytes(*text.get(..end)?.last_chunk()?) ^ ZEROS)
        & (u64::MAX << (64 - 8 * count));
    if not_digits(digits) == 0 { Some(value_of(digits)) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{Mark, WrittenNumber};

    #[test]
    fn whatever_it_reads_the_general_parser_reads_alike() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..200_000 {
            let length = random.usize(..22);
            let cell: String = (0..length)
                .map(|_| {
                    random
                        .choice("0123456789012345678901234567890.-,e é".chars().collect::<Vec<_>>())
                        .unwrap()
                })
                .collect();
            let text = format!("9876543210987654{cell}12345678");
            let Some(plain) = Plain::read(text.as_bytes(), 16, 16 + cell.len()) else { continue };
            let written = WrittenNumber::parse(&cell).unwrap_or_else(|| panic!("{cell:?}"));
            assert_eq!(
                (written.value(Mark::Point), written.marks),
                (plain.into(), plain.marks()),
                "{cell:?}"
            );
            assert!(!written.has_leading_zero, "{cell:?}");
            read += 1;
        }
        assert!(read > 20_000);
    }

    #[test]
    fn a_float_has_the_digits_that_it_prints() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut read = 0;
        for round in 0..200_000 {
            let float = match round % 4 {
                0 => f64::from(random.i32(..)) / 10_f64.powi(random.i32(0..9)),
                1 => 2_f64.powi(random.i32(-9..55)),
                _ => f64::from_bits(
                    random.u64(1010 << 52..1080 << 52) & u64::MAX << random.u32(..40),
                ),
            };
            let Some(plain) = Plain::of_float(float) else { continue };
            let printed = WrittenNumber::parse(zmij::Buffer::new().format(float)).unwrap();
            assert_eq!(printed.value(Mark::Point), plain.into(), "{float}");
            read += 1;
        }
        assert!(read > 150_000);
    }
}
