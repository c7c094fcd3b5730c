//! Encoded rows with their origins, in memory or in a temporary file.

use super::{
    Values,
    spill::{Extent, SpillFile},
};
use anyhow::{Context, Result};
use indexmap::IndexSet;
use std::{mem, ops::Range, sync::Arc};

/// Rows are kept in pages of one size, which the allocator can reuse. Buffers that doubled would
/// leave holes as large as themselves.
const PAGE: usize = 120 << 10;

/// Five words come before a row's bytes: its two lengths, its shape and key, and its origin.
const HEADER: usize = 5 * 8;

/// The indices of the columns that a row fills.
pub(crate) type Shape = Arc<[usize]>;

/// Where a row is from. Databases pass it by.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    /// It rises from each row to the next.
    pub position: u64,
    pub line: u64,
    /// Of all that comes before it in its file.
    pub hash_before: u64,
}

/// One row of [`Rows`].
#[derive(Clone, Copy, Default)]
pub struct Row<'a> {
    /// What [`Database::encode`](super::Database::encode) made of it.
    pub bytes: &'a [u8],
    pub(crate) origin: Origin,
    /// The row as its file has it, if that is kept.
    pub(crate) written: &'a [u8],
    /// An index into its rows' shapes.
    pub(crate) shape: u32,
    /// Equal for rows whose keys may be.
    pub(crate) key: u32,
}

impl<'a> Row<'a> {
    /// Its values, if it has the default encoding.
    #[inline(always)]
    pub fn values(&self) -> Values<'a> {
        Values(self.bytes)
    }

    #[inline]
    fn write(&self, page: &mut Vec<u8>) {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let Origin { position, line, hash_before } = self.origin;
        let lengths = pair(self.bytes.len() as u32, self.written.len() as u32);
        let header = [lengths, pair(self.shape, self.key), position, line, hash_before];
        page.extend_from_slice(header.map(u64::to_le_bytes).as_flattened());
        page.extend_from_slice(self.bytes);
        page.extend_from_slice(self.written);
    }

    /// Takes the row that `page` starts with.
    #[inline]
    fn read(page: &mut &'a [u8]) -> Option<Self> {
        let (header, _) = page.split_off(..HEADER)?.as_chunks();
        let [lengths, tags, position, line, hash_before] =
            std::array::from_fn(|word| u64::from_le_bytes(header[word]));
        Some(Self {
            bytes: page.split_off(..lengths as u32 as usize)?,
            written: page.split_off(..(lengths >> 32) as usize)?,
            origin: Origin { position, line, hash_before },
            shape: tags as u32,
            key: (tags >> 32) as u32,
        })
    }
}

#[derive(Clone)]
struct Page {
    content: Content,
    /// From its first row's to just past its last one's.
    positions: Range<u64>,
    rows: usize,
}

#[derive(Clone)]
enum Content {
    InMemory(Arc<Vec<u8>>),
    Spilled(Extent),
}

impl Page {
    fn for_each(&self, mut visit: impl FnMut(Row<'_>) -> Result<()>) -> Result<()> {
        let mut bytes = match &self.content {
            Content::InMemory(bytes) => &bytes[..],
            Content::Spilled(extent) => &extent.read().context("cannot read a temporary file")?[..],
        };
        std::iter::from_fn(|| Row::read(&mut bytes)).try_for_each(&mut visit)
    }
}

/// Rows that can be read any number of times, as a retry needs.
#[derive(Default)]
pub struct Rows {
    pub(super) shapes: Arc<IndexSet<Shape>>,
    pages: Vec<Page>,
    longest: usize,
}

impl Rows {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.pages.iter().map(|page| page.rows).sum()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// No value has more bytes than this.
    pub fn longest(&self) -> usize {
        self.longest
    }

    /// Gives each row to `visit`, in order.
    ///
    /// # Errors
    ///
    /// Those of `visit`, or if a temporary file cannot be read.
    pub fn for_each(&self, mut visit: impl FnMut(Row<'_>) -> Result<()>) -> Result<()> {
        self.pages.iter().try_for_each(|page| page.for_each(&mut visit))
    }

    /// From the first row's position to just past the last one's.
    pub(crate) fn positions(&self) -> Range<u64> {
        let ends = self.pages.first().zip(self.pages.last());
        ends.map_or(0..0, |(first, last)| first.positions.start..last.positions.end)
    }

    /// The rows at these positions, but for those in `except`, which is sorted.
    pub(crate) fn select(&self, positions: Range<u64>, except: &[u64]) -> Result<Self> {
        let (mut chosen, mut spill) = (RowsWriter::default(), SpillFile::default());
        let is_wanted = |at| positions.contains(&at) && except.binary_search(&at).is_err();
        let first = self.pages.partition_point(|page| page.positions.end <= positions.start);
        for page in self.pages[first..].iter().take_while(|it| it.positions.start < positions.end) {
            let Range { start, end } = page.positions;
            let next_exception = except.get(except.partition_point(|&at| at < start));
            let is_inside = positions.start <= start && end <= positions.end;
            if is_inside && next_exception.is_none_or(|&at| at >= end) {
                chosen.seal();
                chosen.pages.push(page.clone());
                continue;
            }
            page.for_each(|row| {
                Ok(if is_wanted(row.origin.position) {
                    chosen.push(row)
                })
            })?;
            if chosen.memory > 16 * PAGE {
                chosen.spill(&mut spill)?;
            }
        }
        Ok(Self { shapes: self.shapes.clone(), longest: self.longest, ..chosen.finish() })
    }
}

/// [`Rows`] that are being gathered.
#[derive(Default)]
pub(crate) struct RowsWriter {
    shapes: IndexSet<Shape>,
    pages: Vec<Page>,
    /// How many of the first pages have been spilled.
    spilled: usize,
    open: Vec<u8>,
    open_positions: Range<u64>,
    open_rows: usize,
    memory: usize,
    longest: usize,
}

impl RowsWriter {
    /// What a row of this shape must give as its own.
    pub fn shape(&mut self, shape: &Shape) -> u32 {
        self.shapes.insert_full(shape.clone()).0 as u32
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    #[inline]
    pub fn push(&mut self, row: Row<'_>) {
        let length = HEADER + row.bytes.len() + row.written.len();
        if self.open.capacity() - self.open.len() < length {
            self.seal();
            // There may be thousands of partitions with a few rows each.
            self.open.reserve_exact(self.memory.min(PAGE).max(length));
            self.memory += self.open.capacity();
            self.open_positions.start = row.origin.position;
        }
        row.write(&mut self.open);
        (self.open_positions.end, self.open_rows) = (row.origin.position + 1, self.open_rows + 1);
        self.longest = self.longest.max(row.bytes.len());
    }

    fn seal(&mut self) {
        if self.open_rows > 0 {
            self.pages.push(Page {
                content: Content::InMemory(mem::take(&mut self.open).into()),
                positions: self.open_positions.clone(),
                rows: mem::take(&mut self.open_rows),
            });
        }
    }

    /// Moves the rows that are in memory to the end of `spill`.
    pub fn spill(&mut self, spill: &mut SpillFile) -> Result<()> {
        self.seal();
        for mut page in self.pages.split_off(self.spilled) {
            if let Content::InMemory(bytes) = &page.content {
                let cannot =
                    || format!("cannot write a temporary file in {:?}", std::env::temp_dir());
                page.content = Content::Spilled(spill.append(bytes).with_context(cannot)?);
            }
            // Small pages are joined, so that the list of them stays short.
            if let Some(last) = self.pages.last_mut()
                && let (Content::Spilled(before), Content::Spilled(next)) =
                    (&mut last.content, &page.content)
                && before.join(next, PAGE)
            {
                (last.positions.end, last.rows) = (page.positions.end, last.rows + page.rows);
            } else {
                self.pages.push(page);
            }
        }
        (self.spilled, self.memory) = (self.pages.len(), 0);
        Ok(())
    }

    pub fn finish(mut self) -> Rows {
        self.seal();
        Rows { shapes: Arc::new(self.shapes), pages: self.pages, longest: self.longest }
    }
}
