//! Exact statistics of one column in one group.

use super::records::{push_integer, take_integer};
use crate::value::{Decimal, POWERS_OF_TEN, Plain};
use bigdecimal::{BigDecimal, num_bigint::BigInt};
use std::cmp::Ordering;

const ONE: u64 = 1 << 8;
const MOST_DECIMALS: u32 = POWERS_OF_TEN.len() as u32 - 1;

/// The numbers so far, as integers with `scale` decimals. What does not fit is in `large`.
/// It is one cache line.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub(super) struct Stats {
    sum: i128,
    min: i128,
    max: i128,
    /// The count times [`ONE`], plus the scale.
    tally: u64,
    large: Option<Box<Large>>,
}

#[derive(Clone, Debug)]
struct Large {
    sum: BigDecimal,
    min: BigDecimal,
    max: BigDecimal,
}

/// The statistics of one column in one group. With no numbers, all but the counts are `None`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// How many numbers there are.
    pub count: u64,
    /// How many rows have none.
    pub nulls: u64,
    /// The least, exactly.
    pub min: Option<Decimal>,
    /// The greatest, exactly.
    pub max: Option<Decimal>,
    /// The sum, exactly.
    pub sum: Option<Decimal>,
    /// The mean.
    pub mean: Option<f64>,
}

impl Default for Stats {
    fn default() -> Self {
        Self { sum: 0, min: i128::MAX, max: i128::MIN, tally: 0, large: None }
    }
}

impl Stats {
    #[inline(always)]
    pub fn count(&self) -> u64 {
        self.tally / ONE
    }

    #[inline(always)]
    fn scale(&self) -> u32 {
        (self.tally % ONE) as u32
    }

    /// Among many numbers, a new least or greatest is rare.
    #[inline(always)]
    pub fn add_plain(&mut self, plain: Plain) {
        let value = self.count_and_sum(plain);
        if value < self.min || value > self.max {
            std::hint::cold_path();
            self.widen(value, value);
        }
    }

    /// Among a few, it is too common to branch on.
    #[inline(always)]
    pub fn add_among_few(&mut self, plain: Plain) {
        let value = self.count_and_sum(plain);
        self.widen(value, value);
    }

    /// Gives the number with this scale.
    #[inline(always)]
    fn count_and_sum(&mut self, Plain { mantissa, scale }: Plain) -> i128 {
        if scale > self.scale() {
            self.rescale(scale);
        }
        // 64 bits of digits times 18 more decimals always fit.
        let value =
            i128::from(mantissa) * i128::from(POWERS_OF_TEN[(self.scale() - scale) as usize]);
        self.add_to_sum(value);
        self.tally += ONE;
        value
    }

    /// Adds a few thousand numbers at most, of up to eight digits each.
    pub fn add_short_wholes(&mut self, wholes: &[i64]) {
        let extremes =
            |(min, max): (i32, i32), &whole: &i64| (min.min(whole as i32), max.max(whole as i32));
        let (min, max) = wholes.iter().fold((i32::MAX, 0), extremes);
        let (sum, count) = (wholes.iter().sum::<i64>().into(), wholes.len() as u64);
        self.merge(Self {
            sum,
            min: min.into(),
            max: max.into(),
            tally: count * ONE,
            ..Self::default()
        });
    }

    pub fn add_plains(&mut self, plains: &[Plain]) {
        plains.iter().for_each(|&plain| self.add_plain(plain));
    }

    /// The number, if it has few enough digits to be added quickly.
    pub fn plain(number: &Decimal) -> Option<Plain> {
        let (mantissa, scale) = number.as_small()?;
        match u32::try_from(scale) {
            Ok(scale) => (scale <= MOST_DECIMALS).then_some(Plain { mantissa, scale }),
            Err(_) => Some(Plain {
                mantissa: mantissa
                    .checked_mul(*POWERS_OF_TEN.get(scale.unsigned_abs() as usize)?)?,
                scale: 0,
            }),
        }
    }

    pub fn add(&mut self, number: &Decimal) {
        match Self::plain(number) {
            Some(plain) => self.add_plain(plain),
            None => {
                let number = number.to_big();
                self.add_large(Large { sum: number.clone(), min: number.clone(), max: number });
                self.tally += ONE;
            }
        }
    }

    #[inline]
    pub fn merge(&mut self, mut other: Self) {
        if self.count() == 0 {
            return *self = other;
        }
        match self.scale().cmp(&other.scale()) {
            Ordering::Less => self.rescale(other.scale()),
            Ordering::Equal => {}
            Ordering::Greater => other.rescale(self.scale()),
        }
        self.add_to_sum(other.sum);
        self.widen(other.min, other.max);
        self.tally += other.count() * ONE;
        other.large.into_iter().for_each(|large| self.add_large(*large));
    }

    #[inline(always)]
    fn widen(&mut self, min: i128, max: i128) {
        (self.min, self.max) = (self.min.min(min), self.max.max(max));
    }

    #[inline(always)]
    fn add_to_sum(&mut self, value: i128) {
        match self.sum.checked_add(value) {
            Some(sum) => self.sum = sum,
            None => {
                self.overflow();
                self.sum = value;
            }
        }
    }

    #[inline(never)]
    fn rescale(&mut self, scale: u32) {
        if self.min <= self.max {
            let factor = i128::from(POWERS_OF_TEN[(scale - self.scale()) as usize]);
            if self.sum.checked_mul(factor).is_none() {
                self.overflow();
            }
            (self.sum, self.min, self.max) =
                (self.sum * factor, self.min * factor, self.max * factor);
        }
        self.tally = self.count() * ONE + u64::from(scale);
    }

    /// Moves the sum into `large`.
    #[cold]
    fn overflow(&mut self) {
        if self.min <= self.max {
            let [sum, min, max] = [self.sum, self.min, self.max]
                .map(|digits| BigDecimal::new(digits.into(), self.scale().into()));
            self.add_large(Large { sum, min, max });
            self.sum = 0;
        }
    }

    fn add_large(&mut self, other: Large) {
        let Some(large) = &mut self.large else { return self.large = Some(Box::new(other)) };
        large.sum += other.sum;
        if other.min < large.min {
            large.min = other.min;
        }
        if other.max > large.max {
            large.max = other.max;
        }
    }

    /// About how much memory it has beside its own size.
    pub fn size_of_large(&self) -> usize {
        let size = |large: &Large| size_of::<Large>() + 3 * (32 + large.sum.digits() as usize / 2);
        self.large.as_deref().map_or(0, size)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        push_integer(out, self.count().into());
        push_integer(out, (self.scale() * 2 + u32::from(self.large.is_some())).into());
        push_integer(out, self.sum);
        if self.count() > 1 || self.large.is_some() {
            push_integer(out, self.min);
            push_integer(out, self.max);
        }
        for number in self.large.iter().flat_map(|large| [&large.sum, &large.min, &large.max]) {
            let (digits, scale) = number.as_bigint_and_scale();
            let digits = digits.to_signed_bytes_le();
            push_integer(out, scale.into());
            push_integer(out, digits.len() as i128);
            out.extend(digits);
        }
    }

    /// Takes what [`write`](Self::write) wrote off the start of `bytes`.
    #[inline]
    pub fn take(bytes: &mut &[u8]) -> Self {
        let (count, form) = (take_integer(bytes) as u64, take_integer(bytes) as u32);
        let (sum, is_large) = (take_integer(bytes), form % 2 == 1);
        let (min, max) = match count > 1 || is_large {
            true => (take_integer(bytes), take_integer(bytes)),
            false => (sum, sum),
        };
        let mut big = || {
            let (scale, length) = (take_integer(bytes) as i64, take_integer(bytes) as usize);
            let digits = bytes.split_off(..length).unwrap_or_default();
            BigDecimal::new(BigInt::from_signed_bytes_le(digits), scale)
        };
        let large = is_large.then(|| Box::new(Large { sum: big(), min: big(), max: big() }));
        Self { sum, min, max, tally: count * ONE + u64::from(form / 2), large }
    }

    pub fn summarize(mut self, rows: u64) -> Summary {
        let scale = self.scale();
        let decimal = |digits: i128| Decimal::from_digits(digits, scale).normalized();
        // One division of two whole numbers rounds only once.
        let short_mean = self.large.is_none().then(|| {
            self.sum as f64 / (self.count() as f64 * POWERS_OF_TEN[self.scale() as usize] as f64)
        });
        let [sum, min, max] = match (self.count(), self.large.is_some()) {
            (0, _) => [None, None, None],
            (_, false) => [self.sum, self.min, self.max].map(|digits| Some(decimal(digits))),
            (_, true) => {
                self.overflow();
                let all = self.large.take().map(|large| {
                    [large.sum, large.min, large.max]
                        .map(|number| Decimal::from(number).normalized())
                });
                all.map_or([None, None, None], |all| all.map(Some))
            }
        };
        let mean = sum.as_ref().map(|sum| {
            short_mean.unwrap_or_else(|| match sum.to_f64() {
                small if small.is_finite() => small / self.count() as f64,
                _ => Decimal::from(sum.to_big() / self.count()).to_f64(),
            })
        });
        Summary { count: self.count(), nulls: rows - self.count(), min, max, sum, mean }
    }
}
