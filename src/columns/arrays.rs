//! Reading a column that its file has as numbers, to the same values as its text would give.

use super::{Reading, Stretch, readers::STRETCH};
use crate::value::{Decimal, Mark, Plain, WrittenNumber};
use arrow_array::{
    Array,
    cast::AsArray,
    types::{Float64Type, Int32Type, Int64Type},
};

/// As `NumberReader::read_column`. It gives the first row that is infinite.
pub(super) fn read(
    array: &dyn Array,
    rows: &[u32],
    visit: impl FnMut(usize, Stretch<'_>) -> bool,
) -> Option<usize> {
    if let Some(values) = array.as_primitive_opt::<Int32Type>() {
        return read_integers(array, values.values(), rows, visit);
    }
    if let Some(values) = array.as_primitive_opt::<Int64Type>() {
        return read_integers(array, values.values(), rows, visit);
    }
    let values = array.as_primitive::<Float64Type>();
    read_each(array, rows, |row| shortest(values.value(row)), visit)
}

fn read_integers<T: Copy + Into<i64>>(
    array: &dyn Array,
    values: &[T],
    rows: &[u32],
    mut visit: impl FnMut(usize, Stretch<'_>) -> bool,
) -> Option<usize> {
    let is_short = |value: T| (0..100_000_000).contains(&value.into());
    if array.null_count() > 0 || !values.iter().fold(true, |all, &it| all & is_short(it)) {
        let plain = |mantissa: i64| match mantissa.unsigned_abs() < 10_u64.pow(18) {
            true => Ok(Plain { mantissa, scale: 0 }),
            false => Err(written(&mantissa.to_string())),
        };
        return read_each(array, rows, |row| plain(values[row].into()), visit);
    }
    let mut wholes = Vec::with_capacity(STRETCH);
    rows.chunks(STRETCH).enumerate().all(|(number, rows)| {
        wholes.clear();
        wholes.extend(rows.iter().map(|&row| values[row as usize].into()));
        visit(number * STRETCH, Stretch::Wholes(&wholes))
    });
    None
}

fn written(text: &str) -> Reading<Decimal> {
    match WrittenNumber::parse(text) {
        Some(number) => Reading::Value(number.value(Mark::Point)),
        None if text == "NaN" => Reading::Gap,
        None => Reading::Other,
    }
}

#[inline(always)]
fn shortest(float: f64) -> Result<Plain, Reading<Decimal>> {
    Plain::of_float(float).ok_or_else(|| written(zmij::Buffer::new().format(float)))
}

#[inline(always)]
fn read_each(
    array: &dyn Array,
    rows: &[u32],
    value: impl Fn(usize) -> Result<Plain, Reading<Decimal>>,
    mut visit: impl FnMut(usize, Stretch<'_>) -> bool,
) -> Option<usize> {
    let (mut plains, nulls, mut infinite) = (Vec::with_capacity(STRETCH), array.nulls(), None);
    for (index, row) in rows.iter().map(|&row| row as usize).enumerate() {
        let read =
            if nulls.is_some_and(|it| it.is_null(row)) { Err(Reading::Gap) } else { value(row) };
        let other = read.map(|plain| plains.push(plain)).err();
        if other.is_none() && plains.len() < STRETCH && index + 1 < rows.len() {
            continue;
        }
        infinite = infinite.or(matches!(other, Some(Reading::Other)).then_some(row));
        let first = index + usize::from(other.is_none()) - plains.len();
        let goes_on = (plains.is_empty() || visit(first, Stretch::Plains(&plains)))
            && other.is_none_or(|other| visit(index, Stretch::Other(other)));
        if !goes_on {
            break;
        }
        plains.clear();
    }
    infinite
}
