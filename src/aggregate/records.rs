//! Groups as bytes, in which form they are spilled, sorted and merged. Only the process that wrote
//! them reads them.

use super::stats::Stats;

/// Some or all of a group.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub key: &'a [u8],
    /// The number of rows, and then each column's number and statistics.
    pub figures: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        out.extend((self.key.len() as u64 | (self.figures.len() as u64) << 32).to_le_bytes());
        out.extend_from_slice(self.key);
        out.extend_from_slice(self.figures);
    }

    /// The record at the start of `bytes`, unless they are empty.
    #[inline]
    pub fn first(bytes: &'a [u8]) -> Option<Self> {
        let (lengths, rest) = bytes.split_first_chunk()?;
        let lengths = u64::from_le_bytes(*lengths);
        let (key, rest) = rest.split_at(lengths as u32 as usize);
        Some(Self { key, figures: &rest[..(lengths >> 32) as usize] })
    }

    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::first(bytes).inspect(|it| bytes = &bytes[it.size()..]))
    }

    /// How many bytes it is written in.
    #[inline]
    pub fn size(self) -> usize {
        size_of::<u64>() + self.key.len() + self.figures.len()
    }

    /// Gives `visit` each column's number and statistics, and returns the number of rows.
    pub fn read_figures(self, mut visit: impl FnMut(usize, Stats)) -> u64 {
        let mut bytes = self.figures;
        let rows = take_integer(&mut bytes) as u64;
        while !bytes.is_empty() {
            visit(take_integer(&mut bytes) as usize, Stats::take(&mut bytes));
        }
        rows
    }
}

/// Replaces `out` with a record's figures.
pub(super) fn write_figures<'a>(
    out: &mut Vec<u8>,
    rows: u64,
    columns: impl IntoIterator<Item = (usize, &'a Stats)>,
) {
    out.clear();
    push_integer(out, rows.into());
    for (column, stats) in columns.into_iter().filter(|(_, stats)| stats.count() > 0) {
        push_integer(out, column as i128);
        stats.write(out);
    }
}

/// A small integer is one byte. Any other is a byte for its length, and that many of its own.
const SMALL: u8 = u8::MAX - 16;

#[inline(always)]
pub(super) fn push_integer(out: &mut Vec<u8>, integer: i128) {
    if (0..=SMALL.into()).contains(&integer) {
        return out.push(integer as u8);
    }
    let length = 16 - ((integer ^ integer >> 127).leading_zeros() as usize - 1) / 8;
    out.push(SMALL + length as u8);
    out.extend(integer.to_le_bytes());
    out.truncate(out.len() - 16 + length);
}

#[inline(always)]
pub(super) fn take_integer(bytes: &mut &[u8]) -> i128 {
    let (first, length) = (bytes[0], usize::from(bytes[0].saturating_sub(SMALL)));
    let (own, rest) = bytes[1..].split_at(length);
    *bytes = rest;
    match own.split_last() {
        Some((&top, lower)) => (lower.iter().rev())
            .fold((top as i8).into(), |integer: i128, &byte| integer << 8 | i128::from(byte)),
        None => first.into(),
    }
}
