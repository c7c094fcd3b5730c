//! Typed rows, packed into bytes, in memory or in a temporary file.

use anyhow::{Context, Result};
use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    sync::{Arc, Mutex, PoisonError},
};

/// A spill file is left for a new one past this size, so that its space can be freed.
const LARGEST_SPILL_FILE: u64 = 1 << 30;

/// A row's length, file and line come before its values.
const ROW_HEADER: usize = 4 + 4 + 8;

/// A value that has been checked against its column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// NULL.
    Null,
    /// A whole number, or 0 or 1 for a boolean.
    Integer(i64),
    /// A float.
    Float(f64),
    /// UTF-8 text. For an exact number it is plain digits.
    Text(&'a [u8]),
    /// Bytes, and the 16 of a UUID.
    Bytes(&'a [u8]),
    /// A date, a time or both, as written.
    Moment {
        /// Since 1970-01-01.
        days: i32,
        /// Since midnight.
        nanoseconds: i64,
        /// Minutes ahead of UTC.
        offset: i16,
    },
}

/// Adds rows to a buffer.
pub(crate) struct RowWriter {
    pub bytes: Vec<u8>,
    start: usize,
}

impl RowWriter {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), start: 0 }
    }

    #[inline]
    pub fn begin(&mut self) {
        self.start = self.bytes.len();
        self.bytes.extend([0; ROW_HEADER]);
    }

    #[inline(always)]
    pub fn push(&mut self, value: Value<'_>) {
        let tagged = |tag, word: [u8; 8]| -> [u8; 9] {
            std::array::from_fn(|index| if index == 0 { tag } else { word[index - 1] })
        };
        match value {
            Value::Null => self.bytes.push(0),
            Value::Integer(number) => {
                self.bytes.extend_from_slice(&tagged(1, number.to_le_bytes()))
            }
            Value::Float(number) => self.bytes.extend_from_slice(&tagged(2, number.to_le_bytes())),
            Value::Text(bytes) | Value::Bytes(bytes) => {
                let [a, b, c, d] = (bytes.len() as u32).to_le_bytes();
                self.bytes.extend_from_slice(&[
                    if let Value::Text(_) = value { 3 } else { 4 },
                    a,
                    b,
                    c,
                    d,
                ]);
                self.bytes.extend_from_slice(bytes);
            }
            Value::Moment { days, nanoseconds, offset } => {
                self.bytes.extend_from_slice(&tagged(5, nanoseconds.to_le_bytes()));
                self.bytes.extend_from_slice(&days.to_le_bytes());
                self.bytes.extend_from_slice(&offset.to_le_bytes());
            }
        }
    }

    /// Ends the row, and gives the offset after it.
    #[inline]
    pub fn end(&mut self) -> usize {
        let length = (self.bytes.len() - self.start) as u32;
        self.bytes[self.start..][..4].copy_from_slice(&length.to_le_bytes());
        self.bytes.len()
    }

    /// Takes back the row that was begun.
    pub fn abandon(&mut self) {
        self.bytes.truncate(self.start);
    }
}

/// One row of [`Rows`]. It is an iterator over its values.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// The number of the file that it is from.
    pub file: u32,
    /// Its line in that file.
    pub line: u64,
    values: &'a [u8],
}

impl<'a> Row<'a> {
    /// Reads the row that `bytes` starts with, and gives what follows it.
    #[inline]
    pub(crate) fn split_first(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (row, rest) = bytes.split_at(u32::from_le_bytes(*bytes.first_chunk()?) as usize);
        let mut row = Self { file: 0, line: 0, values: &row[4..] };
        (row.file, row.line) = (u32::from_le_bytes(row.fixed()?), u64::from_le_bytes(row.fixed()?));
        Some((row, rest))
    }

    #[inline(always)]
    fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.values.split_first_chunk()?;
        self.values = rest;
        Some(*bytes)
    }
}

impl<'a> Iterator for Row<'a> {
    type Item = Value<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Value<'a>> {
        Some(match self.fixed()? {
            [0] => Value::Null,
            [1] => Value::Integer(i64::from_le_bytes(self.fixed()?)),
            [2] => Value::Float(f64::from_le_bytes(self.fixed()?)),
            [tag @ (3 | 4)] => {
                let length = u32::from_le_bytes(self.fixed()?) as usize;
                let bytes = self.values.split_off(..length)?;
                if tag == 3 { Value::Text(bytes) } else { Value::Bytes(bytes) }
            }
            _ => {
                let nanoseconds = i64::from_le_bytes(self.fixed()?);
                Value::Moment {
                    nanoseconds,
                    days: i32::from_le_bytes(self.fixed()?),
                    offset: i16::from_le_bytes(self.fixed()?),
                }
            }
        })
    }
}

/// A temporary file that many batches spill into, so that each need not hold a file open.
#[derive(Default)]
pub(crate) struct SpillFile {
    file: Option<Arc<Mutex<File>>>,
    length: u64,
}

struct Extent {
    file: Arc<Mutex<File>>,
    start: u64,
    length: usize,
}

/// Rows that can be read any number of times, as a retry needs.
#[derive(Default)]
pub struct Rows {
    spilled: Vec<Extent>,
    memory: Vec<u8>,
    count: usize,
}

impl Rows {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The memory that they take.
    pub(crate) fn memory(&self) -> usize {
        self.memory.capacity()
    }

    /// Adds a row that a [`RowWriter`] has made.
    #[inline]
    pub(crate) fn push(&mut self, row: &[u8], file: u32, line: u64) {
        let start = self.memory.len();
        self.memory.extend_from_slice(row);
        self.memory[start + 4..][..4].copy_from_slice(&file.to_le_bytes());
        self.memory[start + 8..][..8].copy_from_slice(&line.to_le_bytes());
        self.count += 1;
    }

    /// Moves the rows that are in memory to the end of `spill`.
    pub(crate) fn spill(&mut self, spill: &mut SpillFile) -> Result<()> {
        let bytes = std::mem::take(&mut self.memory);
        let mut write = || {
            let file = match spill.file.take().filter(|_| spill.length < LARGEST_SPILL_FILE) {
                Some(file) => file,
                None => tempfile::tempfile().inspect(|_| spill.length = 0).map(Mutex::new)?.into(),
            };
            let mut handle = file.lock().unwrap_or_else(PoisonError::into_inner);
            handle.seek(SeekFrom::Start(spill.length)).and_then(|_| handle.write_all(&bytes))?;
            drop(handle);
            self.spilled.push(Extent {
                file: file.clone(),
                start: spill.length,
                length: bytes.len(),
            });
            (spill.file, spill.length) = (Some(file), spill.length + bytes.len() as u64);
            std::io::Result::Ok(())
        };
        let result = if bytes.is_empty() { Ok(()) } else { write() };
        // The rows must not be missing from a batch that is still flushed after the failure.
        result
            .inspect_err(|_| self.memory = bytes)
            .with_context(|| format!("cannot write a temporary file in {:?}", std::env::temp_dir()))
    }

    /// Gives each of the first `count` rows to `visit`, in order.
    ///
    /// # Errors
    ///
    /// Those of `visit`, or if a temporary file cannot be read.
    pub fn for_each(
        &self,
        count: usize,
        mut visit: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let (mut buffer, mut left) = (Vec::new(), count);
        for extent in self.spilled.iter().map(Some).chain([None]) {
            let mut bytes = &self.memory[..];
            if let Some(extent) = extent.filter(|_| left > 0) {
                buffer.resize(extent.length, 0);
                let mut file = extent.file.lock().unwrap_or_else(PoisonError::into_inner);
                file.seek(SeekFrom::Start(extent.start))
                    .and_then(|_| file.read_exact(&mut buffer))
                    .context("cannot read a temporary file")?;
                bytes = &buffer;
            }
            while let Some((row, rest)) = Row::split_first(bytes).filter(|_| left > 0) {
                visit(row)?;
                (bytes, left) = (rest, left - 1);
            }
        }
        Ok(())
    }
}
