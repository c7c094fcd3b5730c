//! Typed rows, a column at a time, in Arrow's arrays.

use super::Kind;
use arrow_array::{
    Array as _, BinaryArray, Date32Array, Float64Array, Int16Array, Int64Array, StringArray,
    Time64NanosecondArray, builder,
};

/// A value that has been checked against its column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// NULL.
    Null,
    /// A whole number, or 0 or 1 for a boolean.
    Integer(i64),
    /// A float.
    Float(f64),
    /// UTF-8 text. For an exact number it is plain digits, or one of [`Extras::Extremes`](super::Extras).
    Text(&'a [u8]),
    /// Bytes, and the 16 of a UUID.
    Bytes(&'a [u8]),
    /// A date, a time or both, as written.
    Moment {
        /// Since 1970-01-01. The least and the greatest stand for infinity.
        days: i32,
        /// Since midnight.
        nanoseconds: i64,
        /// Minutes ahead of UTC, if that was written.
        offset: Option<i16>,
    },
}

/// One column's values.
#[derive(Clone, Debug)]
pub enum Array {
    /// Whole numbers and booleans.
    Integers(Int64Array),
    /// Floats.
    Floats(Float64Array),
    /// Text, and exact numbers.
    Text(StringArray),
    /// Bytes and UUIDs.
    Bytes(BinaryArray),
    /// Days, times of day and offsets. No one Arrow type has both every year and every nanosecond.
    Moments(Box<(Date32Array, Time64NanosecondArray, Int16Array)>),
}

impl Array {
    /// The value of a row.
    #[inline(always)]
    pub fn value(&self, row: usize) -> Value<'_> {
        match self {
            Self::Integers(all) if all.is_valid(row) => Value::Integer(all.value(row)),
            Self::Floats(all) if all.is_valid(row) => Value::Float(all.value(row)),
            Self::Text(all) if all.is_valid(row) => Value::Text(all.value(row).as_bytes()),
            Self::Bytes(all) if all.is_valid(row) => Value::Bytes(all.value(row)),
            Self::Moments(all) if all.0.is_valid(row) => Value::Moment {
                days: all.0.value(row),
                nanoseconds: all.1.value(row),
                offset: all.2.is_valid(row).then(|| all.2.value(row)),
            },
            _ => Value::Null,
        }
    }
}

/// An [`Array`] that is being filled.
pub(super) enum Builder {
    Integers(builder::Int64Builder),
    Floats(builder::Float64Builder),
    Text(builder::StringBuilder),
    Bytes(builder::BinaryBuilder),
    Moments(Box<(builder::Date32Builder, builder::Time64NanosecondBuilder, builder::Int16Builder)>),
}

impl Builder {
    pub fn new(kind: Kind, rows: usize) -> Self {
        use builder::{GenericByteBuilder as Bytes, PrimitiveBuilder as Fixed};
        match kind {
            Kind::Bool | Kind::Integer(..) => Self::Integers(Fixed::with_capacity(rows)),
            Kind::Float(_) => Self::Floats(Fixed::with_capacity(rows)),
            Kind::Bytes | Kind::Uuid => Self::Bytes(Bytes::with_capacity(rows, 0)),
            Kind::Date | Kind::Time(_) | Kind::Timestamp(..) => Self::Moments(Box::new((
                Fixed::with_capacity(rows),
                Fixed::with_capacity(rows),
                Fixed::with_capacity(rows),
            ))),
            _ => Self::Text(Bytes::with_capacity(rows, 8 * rows)),
        }
    }

    /// Adds text, which unlike a [`Value`]'s needs no check.
    #[inline(always)]
    pub fn push_text(&mut self, text: &str) {
        let Self::Text(all) = self else { unreachable!("only a column of text takes text") };
        all.append_value(text);
    }

    /// Adds a value of the column's own kind, other than text, or NULL.
    #[inline(always)]
    pub fn push(&mut self, value: Value<'_>) {
        match (self, value) {
            (Self::Integers(all), Value::Integer(number)) => all.append_value(number),
            (Self::Floats(all), Value::Float(number)) => all.append_value(number),
            (Self::Bytes(all), Value::Bytes(bytes)) => all.append_value(bytes),
            (Self::Moments(all), Value::Moment { days, nanoseconds, offset }) => {
                all.0.append_value(days);
                all.1.append_value(nanoseconds);
                all.2.append_option(offset);
            }
            (Self::Integers(all), Value::Null) => all.append_null(),
            (Self::Floats(all), Value::Null) => all.append_null(),
            (Self::Text(all), Value::Null) => all.append_null(),
            (Self::Bytes(all), Value::Null) => all.append_null(),
            (Self::Moments(all), Value::Null) => {
                all.0.append_null();
                all.1.append_null();
                all.2.append_null();
            }
            _ => unreachable!("a value is made for its column's kind"),
        }
    }

    pub fn finish(self) -> Array {
        match self {
            Self::Integers(mut all) => Array::Integers(all.finish()),
            Self::Floats(mut all) => Array::Floats(all.finish()),
            Self::Text(mut all) => Array::Text(all.finish()),
            Self::Bytes(mut all) => Array::Bytes(all.finish()),
            Self::Moments(mut all) => {
                Array::Moments(Box::new((all.0.finish(), all.1.finish(), all.2.finish())))
            }
        }
    }
}

/// Which arrays each row has a value in. A JSON record may lack a key, which is not NULL.
#[derive(Clone, Debug)]
pub(crate) struct Shapes {
    /// Each different set, as indices of arrays.
    pub all: Vec<Vec<usize>>,
    /// Each row's index into `all`. It is empty if all have the first.
    pub of_rows: Vec<u32>,
}

impl Shapes {
    #[inline(always)]
    pub fn of(&self, row: usize) -> usize {
        self.of_rows.get(row).map_or(0, |&shape| shape as usize)
    }
}

/// Rows for a table, with an array for each column that they fill.
#[derive(Clone, Debug)]
pub struct Batch {
    pub(crate) arrays: Vec<Array>,
    pub(crate) rows: usize,
    pub(crate) shapes: Shapes,
}

impl Batch {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The values of each column.
    pub fn arrays(&self) -> &[Array] {
        &self.arrays
    }

    /// The indices of the arrays in which a row has a value.
    #[inline(always)]
    pub fn filled_by(&self, row: usize) -> &[usize] {
        &self.shapes.all[self.shapes.of(row)]
    }
}
