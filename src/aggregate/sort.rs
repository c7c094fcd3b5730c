//! An external merge sort of records, by their sort keys.

use super::{
    order::Order,
    records::Record,
    spill::{BLOCK_SIZE, Pile, Spill},
};
use anyhow::Result;
use std::{
    cmp::Ordering,
    collections::{BinaryHeap, binary_heap::PeekMut},
    mem::take,
    sync::Arc,
};

/// A key's first 16 bytes, which settle most comparisons without a look at the record.
type Prefix = (u64, u64);

fn prefix(key: &[u8]) -> Prefix {
    let (mut bytes, length) = ([0; 16], key.len().min(16));
    bytes[..length].copy_from_slice(&key[..length]);
    let number = u128::from_be_bytes(bytes);
    ((number >> 64) as u64, number as u64)
}

/// Records in the order of their sort keys.
pub(super) enum Run {
    InMemory(Buffer),
    Spilled(Pile, Spill),
}

#[derive(Default)]
pub(super) struct Buffer {
    records: Vec<u8>,
    offsets: Vec<(Prefix, usize)>,
}

impl Buffer {
    fn at(records: &[u8], offset: usize) -> Record<'_> {
        Record::first(&records[offset..]).expect("a record starts at each offset")
    }

    fn sort(&mut self) {
        let key = |offset: usize| Self::at(&self.records, offset).key;
        self.offsets.sort_unstable_by_key(|&((high, low), _)| (high as u128) << 64 | low as u128);
        for ties in self.offsets.chunk_by_mut(|a, b| a.0 == b.0) {
            ties.sort_unstable_by_key(|&(_, offset)| key(offset));
        }
    }

    fn records_from(&self, first: usize) -> impl Iterator<Item = Record<'_>> {
        self.offsets[first..].iter().map(|&(_, offset)| Self::at(&self.records, offset))
    }
}

/// Makes runs of at most `limit` bytes. The last stays in memory.
pub(super) struct Sorter<'a> {
    order: &'a Order,
    limit: usize,
    spill: &'a Spill,
    buffer: Buffer,
    runs: Vec<Run>,
    sort_key: Vec<u8>,
    text: Vec<u8>,
}

impl<'a> Sorter<'a> {
    pub fn new(order: &'a Order, limit: usize, spill: &'a Spill) -> Self {
        let (buffer, runs, sort_key, text) = Default::default();
        Self { order, limit, spill, buffer, runs, sort_key, text }
    }

    pub fn push(&mut self, record: Record<'_>) -> Result<()> {
        self.sort_key.clear();
        self.order.push_sort_key(record.key, &mut self.sort_key, &mut self.text);
        let Buffer { records, offsets } = &mut self.buffer;
        offsets.push((prefix(&self.sort_key), records.len()));
        Record { key: &self.sort_key, ..record }.write(records);
        if records.len() + size_of_val(&offsets[..]) > self.limit {
            let (mut buffer, mut pile) = (take(&mut self.buffer), Pile::default());
            buffer.sort();
            buffer.records_from(0).try_for_each(|record| pile.push(record, self.spill))?;
            pile.flush(self.spill)?;
            self.runs.push(Run::Spilled(pile, self.spill.clone()));
        }
        Ok(())
    }

    pub fn into_runs(mut self) -> Vec<Run> {
        self.buffer.sort();
        self.runs.push(Run::InMemory(self.buffer));
        self.runs
    }
}

/// A place in a run. The greatest has the least key, as a `BinaryHeap` needs.
struct Cursor {
    prefix: Prefix,
    run: usize,
    /// The run's next block, or in memory its next record.
    next: usize,
    block: Vec<u8>,
    offset: usize,
}

impl Cursor {
    fn record(&self) -> Record<'_> {
        Buffer::at(&self.block, self.offset)
    }

    /// Moves on by `size` bytes, and gives whether there is a record there.
    fn advance(&mut self, size: usize, runs: &[Run]) -> Result<bool> {
        self.offset += size;
        if self.offset == self.block.len() {
            self.offset = 0;
            match &runs[self.run] {
                Run::Spilled(pile, spill) => {
                    pile.read(self.next, spill, &mut self.block)?;
                    self.next += 1;
                }
                // Copying many at once lets their cache misses overlap.
                Run::InMemory(buffer) => {
                    self.block.clear();
                    for record in buffer.records_from(self.next) {
                        record.write(&mut self.block);
                        self.next += 1;
                        if self.block.len() >= BLOCK_SIZE {
                            break;
                        }
                    }
                }
            }
        }
        let first = Record::first(&self.block[self.offset..]);
        Ok(first.map(|record| self.prefix = prefix(record.key)).is_some())
    }
}

impl Ord for Cursor {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.prefix.cmp(&self.prefix).then_with(|| other.record().key.cmp(self.record().key))
    }
}

impl PartialOrd for Cursor {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}

/// The records of all runs in order, in batches that never part a group's records.
pub(super) struct Merge {
    runs: Arc<[Run]>,
    /// Made by the first call, which may block.
    cursors: Option<BinaryHeap<Box<Cursor>>>,
    groups_in_a_batch: usize,
}

impl Merge {
    pub fn new(runs: Arc<[Run]>, groups_in_a_batch: usize) -> Self {
        Self { runs, cursors: None, groups_in_a_batch }
    }

    fn start(runs: &[Run]) -> Result<BinaryHeap<Box<Cursor>>> {
        let mut cursors = BinaryHeap::new();
        for run in 0..runs.len() {
            let mut cursor = Cursor { prefix: (0, 0), run, next: 0, block: Vec::new(), offset: 0 };
            if cursor.advance(0, runs)? {
                cursors.push(Box::new(cursor));
            }
        }
        Ok(cursors)
    }

    fn next_batch(&mut self) -> Result<Option<Vec<u8>>> {
        let cursors = match &mut self.cursors {
            Some(cursors) => cursors,
            none => none.insert(Self::start(&self.runs)?),
        };
        let (mut batch, mut last, mut groups) = (Vec::new(), 0, 0);
        while let Some(mut cursor) = cursors.peek_mut() {
            let record = cursor.record();
            if Record::first(&batch[last..]).is_none_or(|last| last.key != record.key) {
                if groups == self.groups_in_a_batch || batch.len() > 4 * BLOCK_SIZE {
                    break;
                }
                groups += 1;
            }
            last = batch.len();
            record.write(&mut batch);
            if !cursor.advance(batch.len() - last, &self.runs)? {
                PeekMut::pop(cursor);
            }
        }
        Ok(Some(batch).filter(|batch| !batch.is_empty()))
    }
}

impl Iterator for Merge {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}
