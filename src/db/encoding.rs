//! From a typed batch to the bytes of its rows.

use crate::columns::{Batch, Value};

/// Stands for a moment that has no offset.
const NO_OFFSET: i16 = i16::MIN;

/// A [`Batch`]'s rows, each as the bytes that its database's connection will be given.
#[derive(Default)]
pub struct Encoded {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Encoded {
    /// `write` adds the bytes of each row in turn.
    #[inline(always)]
    pub fn by_row(batch: &Batch, mut write: impl FnMut(usize, &mut Vec<u8>)) -> Self {
        const ROWS_TO_MEASURE: usize = 16;
        let (mut bytes, mut ends) = (Vec::new(), Vec::with_capacity(batch.rows()));
        for row in 0..batch.rows() {
            if row == ROWS_TO_MEASURE {
                // One long row among the first must not reserve gigabytes.
                bytes.reserve((bytes.len() * batch.rows() / (ROWS_TO_MEASURE - 1)).min(4 << 20));
            }
            write(row, &mut bytes);
            ends.push(bytes.len());
        }
        Self { bytes, ends }
    }

    /// The default encoding, which [`Row::values`](super::Row::values) reads.
    pub fn packed(batch: &Batch) -> Self {
        Self::by_row(batch, |row, out| {
            batch
                .filled_by(row)
                .iter()
                .for_each(|&array| pack(batch.arrays()[array].value(row), out))
        })
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> &[u8] {
        &self.bytes[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }
}

#[inline(always)]
pub(super) fn pack(value: Value<'_>, out: &mut Vec<u8>) {
    // One store of a fixed size is quickest.
    let mut tagged = |tag: u8, word: u64| {
        out.extend_from_slice(&(u128::from(tag) | u128::from(word) << 8).to_le_bytes());
        out.truncate(out.len() - 7);
    };
    match value {
        Value::Null => out.push(0),
        Value::Integer(number) => tagged(1, number.cast_unsigned()),
        Value::Float(number) => tagged(2, number.to_bits()),
        Value::Text(bytes) | Value::Bytes(bytes) => {
            let [a, b, c, d] = (bytes.len() as u32).to_le_bytes();
            out.extend_from_slice(&[if let Value::Text(_) = value { 3 } else { 4 }, a, b, c, d]);
            out.extend_from_slice(bytes);
        }
        Value::Moment { days, nanoseconds, offset } => {
            tagged(5, nanoseconds.cast_unsigned());
            out.extend_from_slice(&days.to_le_bytes());
            out.extend_from_slice(&offset.unwrap_or(NO_OFFSET).to_le_bytes());
        }
    }
}

/// The values of a row that has the default encoding.
#[derive(Clone, Copy)]
pub struct Values<'a>(pub(super) &'a [u8]);

impl Values<'_> {
    #[inline(always)]
    fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }
}

impl<'a> Iterator for Values<'a> {
    type Item = Value<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Value<'a>> {
        Some(match self.fixed()? {
            [0] => Value::Null,
            [1] => Value::Integer(i64::from_le_bytes(self.fixed()?)),
            [2] => Value::Float(f64::from_le_bytes(self.fixed()?)),
            [tag @ (3 | 4)] => {
                let length = u32::from_le_bytes(self.fixed()?) as usize;
                let bytes = self.0.split_off(..length)?;
                if tag == 3 { Value::Text(bytes) } else { Value::Bytes(bytes) }
            }
            _ => Value::Moment {
                nanoseconds: i64::from_le_bytes(self.fixed()?),
                days: i32::from_le_bytes(self.fixed()?),
                offset: Some(i16::from_le_bytes(self.fixed()?)).filter(|&it| it != NO_OFFSET),
            },
        })
    }
}
