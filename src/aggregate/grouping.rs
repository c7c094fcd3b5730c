//! Which group each row of a chunk is in.

use super::{
    keys::{Head, KeyRef, KeySet, Keys, NULL, push_text},
    plan::Plan,
};
use crate::{
    columns::{Clues, DateReader, Reading},
    read::{Cell, Spelling, Table},
    value::{Grain, Mark},
};
use arrow_array::{Array, StringViewArray, cast::AsArray};
use std::borrow::Cow;

/// With more keys than this, a chunk's rows share too few for grouping them here to pay.
const FEW_KEYS: usize = 2048;

/// A chunk's rows as entries: one for each key if there are few, and otherwise one for each row.
pub(super) struct Entries {
    /// For each partition, its entries' keys and how many rows they have.
    pub partitions: Vec<(Keys, Vec<u32>)>,
    /// For each entry, its partition and its index there.
    pub places: Vec<(u32, u32)>,
    /// For each row, its entry, unless there is nothing to group by.
    pub of_row: Option<Vec<u32>>,
}

impl Entries {
    /// Also gives the clues of each column that was read as dates, by the name that has the grain.
    pub fn find(table: &Table<'_>, plan: &Plan, rows: &[u32]) -> (Self, Vec<(String, Clues)>) {
        let partitions = (0..plan.partitions).map(|_| Default::default()).collect();
        let mut entries = Self { partitions, places: Vec::new(), of_row: None };
        let names = &plan.query.group_by;
        if names.is_empty() {
            entries.push(KeyRef::new(&[]), rows.len() as u32);
            return (entries, Vec::new());
        }
        let sources: Vec<_> = (names.iter())
            .map(|name| plan.source_of(name, |name| table.column(name).is_some()))
            .map(|(name, grain)| (name, grain, plan.options.spelling(name)))
            .collect();
        let columns = sources.iter().map(|(name, grain, spelling)| KeyColumn {
            column: table.column(name),
            texts: table.column(name).and_then(|it| texts_of(table, it)),
            spelling,
            dates: grain.map(|it| (it, DateReader::new(spelling, plan.assumption(name).order))),
        });
        let mut reader = KeyReader { table, columns: columns.collect(), buffer: Vec::new() };

        let (set, mut of_row) = reader.number_while_few(rows);
        let mut counts = vec![0; set.keys.len()];
        of_row.iter().for_each(|&entry| counts[entry as usize] += 1);
        set.keys.iter().zip(counts).for_each(|(key, rows)| _ = entries.push(key, rows));
        let rest = &rows[of_row.len()..];
        entries.places.reserve(rest.len());
        of_row.extend(rest.iter().map(|&row| entries.push(reader.read(row as usize), 1)));
        entries.of_row = Some(of_row);

        let clues = names
            .iter()
            .zip(reader.columns)
            .filter_map(|(name, key)| Some((name.clone(), key.column.and(key.dates)?.1.clues)));
        (entries, clues.collect())
    }

    #[inline(always)]
    fn push(&mut self, key: KeyRef<'_>, rows: u32) -> u32 {
        let partition = key.partition(self.partitions.len());
        let (keys, counts) = &mut self.partitions[partition];
        self.places.push((partition as u32, counts.len() as u32));
        keys.push(key);
        counts.push(rows);
        self.places.len() as u32 - 1
    }
}

fn texts_of<'a>(table: &Table<'a>, column: usize) -> Option<&'a StringViewArray> {
    table.array(column)?.as_string_view_opt()
}

/// Whether a key column has a value that must not be taken for a number as CSV would write it.
pub(super) fn has_text(table: &Table<'_>, name: &str, plan: &Plan, rows: &[u32]) -> bool {
    let column = table.column(name).filter(|_| table.file().written_delimiter().is_none());
    let spelling = plan.options.spelling(name);
    if column.and_then(|it| texts_of(table, it)).is_some() {
        return spelling.mark.is_none();
    }
    let is_text = |cell: Cell<'_>| match (cell.is_marked_as_text(), spelling.mark) {
        (true, None) => !spelling.is_gap(&cell.trimmed()),
        (false, Some(Mark::Comma)) => cell.raw().contains(&b'.'),
        _ => false,
    };
    column.is_some_and(|column| rows.iter().any(|&row| is_text(table.cell(row as usize, column))))
}

struct KeyColumn<'a> {
    column: Option<usize>,
    /// Its values, if it has no cells.
    texts: Option<&'a StringViewArray>,
    spelling: &'a Spelling,
    dates: Option<(Grain, DateReader<'a>)>,
}

struct KeyReader<'a> {
    table: &'a Table<'a>,
    columns: Vec<KeyColumn<'a>>,
    buffer: Vec<u8>,
}

impl KeyReader<'_> {
    /// The number of each row's key, as far as the row that makes them many.
    fn number_while_few(&mut self, rows: &[u32]) -> (KeySet, Vec<u32>) {
        let (table, mut set, mut numbers) = (self.table, KeySet::default(), vec![0; rows.len()]);
        let only_column = self.columns[0].column.filter(|_| self.columns.len() == 1);
        let mut recent = Recent([(0, 0); Recent::SLOTS]);
        for (index, &row) in rows.iter().enumerate() {
            let fingerprint = only_column.and_then(|column| match self.columns[0].texts {
                Some(texts) => Recent::of_view(texts, row as usize),
                None => Recent::fingerprint(table, table.cell(row as usize, column)),
            });
            let slot = recent.slot(fingerprint.unwrap_or(0));
            if Some(slot.0) != fingerprint {
                if set.keys.len() == FEW_KEYS {
                    numbers.truncate(index);
                    break;
                }
                *slot = (fingerprint.unwrap_or(0), set.number_of(self.read(row as usize)));
            }
            numbers[index] = slot.1;
        }
        (set, numbers)
    }

    #[inline(always)]
    fn read(&mut self, row: usize) -> KeyRef<'_> {
        match self.read_short(row) {
            Some(head) => KeyRef::Short(head),
            None => self.read_any(row),
        }
    }

    /// The quick way, for a short key whose texts stand in the chunk as they are.
    #[inline(always)]
    fn read_short(&self, row: usize) -> Option<Head> {
        const ONES: u128 = u128::from_le_bytes([1; 16]);
        let (chunk, mut key, mut length) = (self.table.text().as_bytes(), 0, 0);
        for column in &self.columns {
            let has_plain_cells = column.dates.is_none() && column.texts.is_none();
            let cell = self.table.cell(row, column.column.filter(|_| has_plain_cells)?);
            let (bytes, more) = match cell.text() {
                None => (NULL.into(), 1),
                Some(Cow::Borrowed(text))
                    if text.len() < 15 && !column.spelling.is_declared_null(text) =>
                {
                    let start = chunk.element_offset(text.as_bytes().first()?)?;
                    let bytes = u128::from_le_bytes(*chunk[start..].first_chunk()?);
                    (bytes.wrapping_add(ONES) & ((1 << (8 * text.len())) - 1), text.len() + 1)
                }
                _ => return None,
            };
            if length + more > 15 {
                return None;
            }
            (key, length) = (key | bytes << (8 * length), length + more);
        }
        Some(Head::short(key, length))
    }

    #[inline(never)]
    fn read_any(&mut self, row: usize) -> KeyRef<'_> {
        let Self { table, columns, buffer } = self;
        buffer.clear();
        for KeyColumn { column, texts, spelling, dates } in columns {
            if let Some(texts) = texts {
                let text = texts.is_valid(row).then(|| texts.value(row));
                push_text(
                    buffer,
                    text.filter(|it| !spelling.is_declared_null(it)).map(str::as_bytes),
                );
                continue;
            }
            match (column.map(|column| table.cell(row, column)), dates) {
                (None, _) => buffer.push(NULL),
                (Some(cell), None) => {
                    let text = cell.text().filter(|text| !spelling.is_declared_null(text));
                    push_text(buffer, text.as_deref().map(str::as_bytes));
                }
                (Some(cell), Some((grain, dates))) => match dates.read(table, cell) {
                    Reading::Value(moment) => push_period(buffer, moment.date, *grain),
                    Reading::Gap | Reading::Other => buffer.push(NULL),
                },
            }
        }
        KeyRef::new(buffer)
    }
}

/// As `2024`, `2024-01` or `2024-01-15`.
fn push_period(key: &mut Vec<u8>, date: jiff::civil::Date, grain: Grain) {
    let pair =
        |number: i16| [number / 10, number % 10].map(|digit| b'0' + digit.unsigned_abs() as u8);
    let [[y1, y2], [y3, y4], [m1, m2], [d1, d2]] =
        [date.year() / 100, date.year() % 100, date.month().into(), date.day().into()].map(pair);
    let day = [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2];
    push_text(key, Some(&day[..4 + 3 * grain as usize]));
}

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

    /// The view of up to 12 bytes is those bytes, after their length.
    #[inline(always)]
    fn of_view(texts: &StringViewArray, row: usize) -> Option<u128> {
        Some(texts.views()[row])
            .filter(|&view| (1..=12).contains(&(view as u32)) && texts.is_valid(row))
    }

    #[inline(always)]
    fn slot(&mut self, fingerprint: u128) -> &mut (u128, u32) {
        let hash =
            (fingerprint as u64 ^ (fingerprint >> 61) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        &mut self.0[(hash >> (64 - Self::SLOTS.ilog2())) as usize]
    }
}
