//! Exact statistics of one column in one group.

use crate::value::{Decimal, POWERS_OF_TEN, Plain};
use bigdecimal::BigDecimal;

const MOST_DECIMALS: u32 = POWERS_OF_TEN.len() as u32 - 1;

/// The numbers so far, as integers with `scale` decimals. What does not fit is in `large`.
#[derive(Clone, Debug)]
pub(super) struct Stats {
    sum: i128,
    min: i128,
    max: i128,
    pub count: u64,
    scale: u32,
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
        Self { sum: 0, min: i128::MAX, max: i128::MIN, count: 0, scale: 0, large: None }
    }
}

impl Stats {
    #[inline(always)]
    pub fn add_plain(&mut self, Plain { mantissa, scale }: Plain) {
        if scale > self.scale {
            self.rescale(scale);
        }
        // 64 bits of digits times 18 more decimals always fit.
        let value = i128::from(mantissa) * i128::from(POWERS_OF_TEN[(self.scale - scale) as usize]);
        self.add_to_sum(value);
        if value < self.min || value > self.max {
            self.widen(value, value);
        }
        self.count += 1;
    }

    /// Adds a few thousand numbers at most, of up to eight digits each.
    pub fn add_short_wholes(&mut self, wholes: &[i64]) {
        let extremes =
            |(min, max): (i32, i32), &whole: &i64| (min.min(whole as i32), max.max(whole as i32));
        let (min, max) = wholes.iter().fold((i32::MAX, 0), extremes);
        let (sum, count) = (wholes.iter().sum::<i64>().into(), wholes.len() as u64);
        self.merge(Self { sum, min: min.into(), max: max.into(), count, ..Self::default() });
    }

    pub fn add_plains(&mut self, plains: &[Plain]) {
        plains.iter().for_each(|&plain| self.add_plain(plain));
    }

    pub fn add(&mut self, number: &Decimal) {
        let plain = |(mantissa, scale): (i64, i32)| match u32::try_from(scale) {
            Ok(scale) => (scale <= MOST_DECIMALS).then_some(Plain { mantissa, scale }),
            Err(_) => Some(Plain {
                mantissa: mantissa
                    .checked_mul(*POWERS_OF_TEN.get(scale.unsigned_abs() as usize)?)?,
                scale: 0,
            }),
        };
        match number.as_small().and_then(plain) {
            Some(plain) => self.add_plain(plain),
            None => {
                let number = number.to_big();
                self.add_large(Large { sum: number.clone(), min: number.clone(), max: number });
                self.count += 1;
            }
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        let scale = self.scale.max(other.scale);
        self.rescale(scale);
        other.rescale(scale);
        self.add_to_sum(other.sum);
        self.widen(other.min, other.max);
        self.count += other.count;
        other.large.into_iter().for_each(|large| self.add_large(*large));
    }

    #[cold]
    fn widen(&mut self, min: i128, max: i128) {
        (self.min, self.max) = (self.min.min(min), self.max.max(max));
    }

    #[inline(always)]
    fn add_to_sum(&mut self, value: i128) {
        match self.sum.checked_add(value) {
            Some(sum) => self.sum = sum,
            None => {
                self.spill();
                self.sum = value;
            }
        }
    }

    #[inline(never)]
    fn rescale(&mut self, scale: u32) {
        let factor = i128::from(POWERS_OF_TEN[(scale - self.scale) as usize]);
        if self.sum.checked_mul(factor).is_none() {
            self.spill();
        }
        if self.min <= self.max {
            (self.sum, self.min, self.max) =
                (self.sum * factor, self.min * factor, self.max * factor);
        }
        self.scale = scale;
    }

    /// Moves the sum into `large`.
    #[cold]
    fn spill(&mut self) {
        if self.min <= self.max {
            let [sum, min, max] = [self.sum, self.min, self.max]
                .map(|digits| BigDecimal::new(digits.into(), self.scale.into()));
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

    pub fn summarize(mut self, rows: u64) -> Summary {
        let decimal = |digits: i128| Decimal::from_digits(digits, self.scale).normalized();
        // One division of two whole numbers rounds only once.
        let short_mean = self
            .large
            .is_none()
            .then(|| self.sum as f64 / (self.count as f64 * 10_f64.powi(self.scale as i32)));
        let [sum, min, max] = match (self.count, self.large.is_some()) {
            (0, _) => [None, None, None],
            (_, false) => [self.sum, self.min, self.max].map(|digits| Some(decimal(digits))),
            (_, true) => {
                self.spill();
                let all = self.large.map(|large| {
                    [large.sum, large.min, large.max]
                        .map(|number| Decimal::from(number).normalized())
                });
                all.map_or([None, None, None], |all| all.map(Some))
            }
        };
        let mean = sum.as_ref().map(|sum| match sum.to_f64() {
            small if small.is_finite() => short_mean.unwrap_or(small / self.count as f64),
            _ => Decimal::from(sum.to_big() / self.count).to_f64(),
        });
        Summary { count: self.count, nulls: rows - self.count, min, max, sum, mean }
    }
}
