//! Group keys as bytes: for each column a length and the text, or a mark for NULL.

use super::{Key, plan::Plan};
use crate::{
    read::{Cell, Spelling, Table},
    value::{Marks, WrittenNumber},
};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

const NULL: u32 = u32::MAX;

/// Keys, numbered in the order in which they came.
pub(super) type Keys = IndexSet<Box<[u8]>, RandomState>;

/// A memory of recent cells, by their bytes. Most tables are grouped by a few short values.
struct Recent([(u128, u32); Self::SLOTS]);

impl Recent {
    const SLOTS: usize = 1024;

    /// A cell of under 16 bytes, with its length, as one number that is never 0.
    #[inline(always)]
    fn fingerprint(table: &Table<'_>, cell: Cell<'_>) -> Option<u128> {
        let length = Some(cell.raw().len()).filter(|length| *length < 16)?;
        let bytes =
            u128::from_le_bytes(*table.text().as_bytes().get(cell.offset()..)?.first_chunk()?);
        Some(bytes & ((1 << (8 * length)) - 1) | (length as u128 + 1) << 120)
    }

    #[inline(always)]
    fn slot(&mut self, fingerprint: u128) -> &mut (u128, u32) {
        let hash =
            (fingerprint as u64 ^ (fingerprint >> 61) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        &mut self.0[(hash >> (64 - Self::SLOTS.ilog2())) as usize]
    }
}

/// The keys of `rows`, and the number of each row's key.
pub(super) fn find(
    table: &Table<'_>,
    columns: &[(Option<usize>, &Spelling)],
    rows: &[u32],
) -> (Keys, Vec<u32>) {
    let (mut keys, mut key) = (Keys::default(), Vec::new());
    let mut number_of = |row: usize| {
        key.clear();
        for (column, spelling) in columns {
            let text = column
                .and_then(|column| table.cell(row, column).text())
                .filter(|text| !spelling.is_declared_null(text));
            key.extend(text.as_ref().map_or(NULL, |text| text.len() as u32).to_le_bytes());
            key.extend(text.unwrap_or_default().as_bytes());
        }
        keys.get_index_of(&key[..]).unwrap_or_else(|| keys.insert_full(key[..].into()).0) as u32
    };
    let numbers = if let &[(Some(column), _)] = columns {
        let mut recent = Recent([(0, 0); Recent::SLOTS]);
        let remembering = |&row: &u32| {
            let Some(fingerprint) = Recent::fingerprint(table, table.cell(row as usize, column))
            else {
                return number_of(row as usize);
            };
            let slot = recent.slot(fingerprint);
            if slot.0 != fingerprint {
                *slot = (fingerprint, number_of(row as usize));
            }
            slot.1
        };
        rows.iter().map(remembering).collect()
    } else {
        rows.iter().map(|&row| number_of(row as usize)).collect()
    };
    (keys, numbers)
}

fn texts(mut key: &[u8]) -> impl Iterator<Item = Option<&str>> {
    std::iter::from_fn(move || {
        let (length, rest) = key.split_first_chunk()?;
        let length = Some(u32::from_le_bytes(*length)).filter(|&length| length != NULL);
        let (text, rest) = rest.split_at(length.unwrap_or(0) as usize);
        key = rest;
        Some(length.and_then(|_| str::from_utf8(text).ok()))
    })
}

/// Each key's values. In a column that is all numbers they are numbers, so `5` and `5.0` are one.
/// `seen` gives the marks that a column has shown in other rows.
pub(super) fn decode(keys: &Keys, plan: &Plan, seen: impl Fn(&str) -> Marks) -> Vec<Vec<Key>> {
    let mut decoded = vec![Vec::new(); keys.len()];
    for (index, name) in plan.query.group_by.iter().enumerate() {
        let spelling = plan.options.spelling(name);
        let column = || keys.iter().map(|key| texts(key).nth(index).flatten());
        let values = || column().flatten().map(str::trim).filter(|text| !spelling.is_gap(text));
        let is_quantity =
            |number: &WrittenNumber| !number.has_leading_zero && !number.looks_like_a_code;
        let marks = values().try_fold(Marks::NONE, |marks, text| {
            Some(marks | WrittenNumber::parse(text).filter(is_quantity)?.marks)
        });
        let mark = marks
            .filter(|_| values().next().is_some())
            .and_then(|marks| spelling.mark.or((marks | seen(name)).settle()));
        for (key, text) in decoded.iter_mut().zip(column()) {
            let number = |text: &str, mark| {
                WrittenNumber::parse(text.trim())
                    .map(|number| Key::Number(number.value(mark).normalized()))
            };
            key.push(match (text, mark) {
                (Some(text), Some(mark)) => number(text, mark).unwrap_or(Key::Null),
                (Some(text), None) => Key::Text(text.to_owned()),
                (None, _) => Key::Null,
            });
        }
    }
    decoded
}
