//! How much of each file a table has.

use super::{DAMAGED, FILE, Record, entry_of, parse};
use crate::{
    db::{Among, Entry},
    read::{Cell, FileInfo, Ragged, Table, name_key},
    value::{Mark, WrittenNumber},
};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::{fs::Metadata, num::NonZeroU64, ops::Range, time::UNIX_EPOCH};

/// How many of a file's smallest row hashes are kept.
const SMALLEST_KEPT: usize = 16;

/// A file's first rows, and the hash of those and its header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Prefix {
    pub rows: u64,
    pub hash: u64,
}

impl Prefix {
    /// The same with one more row.
    #[inline]
    pub fn and(self, row_hash: u64) -> Self {
        let hash = (self.hash.rotate_left(29) ^ row_hash).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        Self { rows: self.rows + 1, hash }
    }
}

/// What is noted of a file as its rows go by.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fingerprint {
    pub prefix: Prefix,
    /// In order.
    smallest: Vec<u64>,
    /// The hashes of its first row and its last.
    ends: [u64; 2],
    /// The length of its last row, if no line end follows that.
    pub open_row: Option<u32>,
    /// The last of its [`first_values`].
    pub first_values: Option<u64>,
}

impl Fingerprint {
    pub fn of_header(file: &FileInfo) -> Self {
        let names = Vec::from_iter(file.columns.iter().map(|name| name_key(name))).join("\n");
        let prefix = Prefix { rows: 0, hash: xxhash_rust::xxh3::xxh3_64(names.as_bytes()) };
        Self { prefix, ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, row_hash: u64, is_skipped: bool) {
        self.prefix = self.prefix.and(row_hash);
        // Two exports that end in the same notice do not overlap.
        if is_skipped {
            return;
        }
        self.ends = [if self.smallest.is_empty() { row_hash } else { self.ends[0] }, row_hash];
        if self.smallest.get(SMALLEST_KEPT - 1).is_none_or(|&largest| row_hash < largest)
            && let Err(place) = self.smallest.binary_search(&row_hash)
        {
            self.smallest.insert(place, row_hash);
            self.smallest.truncate(SMALLEST_KEPT);
        }
    }
}

/// What a mark counts as a row. Lines that are skipped are among them, as they were before any were
/// skipped, so that a file's mark does not depend on which version read it.
pub(crate) enum Counted<'a> {
    Row,
    Ragged(&'a Ragged),
    Skipped,
}

/// Every row of a table in the file's order, each with its bytes and their hash.
pub(crate) fn rows_of<'a>(
    table: &'a Table<'a>,
) -> impl Iterator<Item = (Counted<'a>, Range<usize>, u64)> {
    let ragged = table.ragged().iter().map(|it| (it.rows_before, Counted::Ragged(it), &it.span));
    let skipped = table.skipped().iter().map(|it| (it.rows_before, Counted::Skipped, &it.span));
    let mut others = Vec::from_iter(ragged.chain(skipped));
    others.sort_by_key(|(.., span)| span.start);
    let (mut next, mut others) = (0, others.into_iter().peekable());
    std::iter::from_fn(move || {
        let (row, span) = match others.next_if(|(rows_before, ..)| *rows_before <= next) {
            Some((_, other, span)) => (other, span.clone()),
            None if next == table.len() => return None,
            None => {
                next += 1;
                (Counted::Row, table.span(next - 1))
            }
        };
        Some((row, span.clone(), xxhash_rust::xxh3::xxh3_64(&table.text().as_bytes()[span])))
    })
}

/// Hashes of a table's first row as far as each of its cells, which quotes and the spelling of numbers
/// do not change. So a file is recognized after a spreadsheet has saved it.
pub(crate) fn first_values(table: &Table<'_>) -> Vec<u64> {
    let add = |hash: &mut u64, (_, cell): (usize, Cell<'_>)| {
        let text = cell.trimmed();
        let number =
            WrittenNumber::parse(&text).map(|it| it.value(Mark::Point).normalized().to_string());
        *hash = xxhash_rust::xxh3::xxh3_64_with_seed(
            number.as_deref().unwrap_or(&text).as_bytes(),
            *hash,
        );
        Some(*hash)
    };
    (0..table.len().min(1)).flat_map(|row| table.cells(row)).scan(1, add).collect()
}

/// The length of a table's last row, if that may yet grow.
pub(crate) fn open_row(table: &Table<'_>, last: Option<Range<usize>>) -> Option<u32> {
    last.filter(|last| last.end == table.text().len() && !table.is_json())
        .map(|last| last.len() as u32)
}

/// A file's size, and its time of change in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp(u64, NonZeroU64);

impl Stamp {
    /// A file that has only just changed has none, since it could change again within the same tick.
    pub fn of(file: &Metadata) -> Option<Self> {
        const COARSEST_TICK: u64 = 2;
        let changed = file.modified().ok()?;
        let since_1970 = changed.duration_since(UNIX_EPOCH).ok()?;
        (changed.elapsed().ok()?.as_secs() >= COARSEST_TICK)
            .then_some(Self(file.len(), NonZeroU64::new(since_1970.as_nanos() as u64)?))
    }
}

/// What became of some rows.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub loaded: u64,
    pub rejected: u64,
    #[serde(default)]
    pub dropped: u64,
}

impl Tally {
    #[inline]
    pub fn of_row(is_good: bool) -> Self {
        Self { loaded: is_good.into(), rejected: (!is_good).into(), dropped: 0 }
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.loaded += more.loaded;
        self.rejected += more.rejected;
        self.dropped += more.dropped;
    }
}

/// One file, as one table has it. There may be a hundred thousand, so it is kept small.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LoadedFile {
    /// The same in each of the file's partitions.
    #[serde(skip)]
    pub id: u64,
    /// Where it was last seen. For a stream, and from format 1, it is only a name.
    pub path: Box<str>,
    pub is_from_format_1: bool,
    /// Whether another file has brought its rows.
    pub is_copy: bool,
    /// A hash of how its rows were sorted into this partition, or 0 if there are none.
    pub scheme: u32,
    /// The order in which its partitions' dates were read, if any has two readings.
    pub is_month_first: Option<bool>,
    /// Whether there was a partition for rows whose key is NULL.
    pub has_null_partition: bool,
    /// Other names that its rows were loaded under.
    pub earlier_names: Box<[Box<str>]>,
    pub stamp: Option<Stamp>,
    /// The table has all of its own rows before this.
    pub mark: Prefix,
    /// Rows before the mark that it lacks after all. Only format 1 committed out of order.
    pub gaps: Box<[Range<u64>]>,
    /// Once the mark is the file's end, the number of its partitions, or 0 if that is not known.
    pub partitions: Option<u32>,
    /// Whether the file's rows that have no partition, being bad, are passed by this table's mark.
    pub has_bad_rows: bool,
    pub tally: Tally,
    /// The hashes of a few rows, by which an overlap is seen. From format 1, those of some values of the first.
    pub sample: Box<[u64]>,
    pub open_row: Option<u32>,
    /// The claim's `again` when it was begun.
    pub again: Option<NonZeroU64>,
}

impl LoadedFile {
    /// Whether a commit has passed a row, counted from 0.
    #[inline]
    pub fn has_passed(&self, row: u64) -> bool {
        let gap = self.gaps.get(self.gaps.partition_point(|gap| gap.end <= row));
        row < self.mark.rows && gap.is_none_or(|gap| row < gap.start)
    }

    /// Notes that the table now has all of its rows as far as the file has been read.
    pub fn advance(&mut self, read: &Fingerprint) {
        let rows = read.prefix.rows;
        let left = self.gaps.iter().filter(|gap| gap.end > rows);
        self.gaps = left.map(|gap| gap.start.max(rows)..gap.end).collect();
        if rows >= self.mark.rows {
            let ends = read.ends.into_iter().filter(|end| !read.smallest.contains(end));
            self.sample =
                read.smallest.iter().copied().chain(ends).chain(read.first_values).collect();
            (self.mark, self.open_row, self.is_from_format_1) = (read.prefix, read.open_row, false);
        }
    }
}

fn name_of(id: u64) -> String {
    format!("{id:016x}")
}

impl Record<'_> {
    /// The files of a table that has a claim.
    pub fn for_each_file(&mut self, mut visit: impl FnMut(LoadedFile)) -> Result<()> {
        self.0.for_each(FILE, Among::All, |entry| {
            let id = u64::from_str_radix(&entry.name, 16).context(DAMAGED)?;
            Ok(visit(LoadedFile { id, ..parse(&entry.detail)? }))
        })
    }

    pub fn put_files(&mut self, mut files: impl Iterator<Item = LoadedFile>) -> Result<()> {
        const IN_MEMORY: usize = 1000;
        let entry = |file: LoadedFile| {
            Ok(Entry { rows: file.tally.loaded.to_string(), ..entry_of(&name_of(file.id), &file)? })
        };
        loop {
            match &files.by_ref().take(IN_MEMORY).map(entry).collect::<Result<Vec<_>>>()?[..] {
                [] => return Ok(()),
                entries => self.0.put(FILE, entries)?,
            }
        }
    }

    pub fn forget_files(&mut self, ids: impl Iterator<Item = u64>) -> Result<()> {
        let names = Vec::from_iter(ids.map(name_of));
        self.0.remove(FILE, &Vec::from_iter(names.iter().map(String::as_str)))
    }

    pub fn forget_all_files(&mut self) -> Result<()> {
        self.0.clear(FILE, Among::All)
    }
}
