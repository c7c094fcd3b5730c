//! Records that do not fit in memory, in a temporary file that has no name.

use super::records::Record;
use anyhow::{Context, Result};
use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    sync::{Arc, Mutex, PoisonError},
};

/// Whole records are written and read in blocks of about this size. A merge holds one for each run.
pub(super) const BLOCK_SIZE: usize = 32 << 10;

/// The file, which is made when it is first needed.
#[derive(Clone, Default)]
pub(super) struct Spill(Arc<Mutex<Option<File>>>);

impl Spill {
    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = match &mut *file {
            Some(file) => work(file),
            None => tempfile::tempfile().and_then(|new| work(file.insert(new))),
        };
        outcome.with_context(|| {
            let folder = std::env::temp_dir();
            format!("the groups outgrow their memory, and cannot be kept in {}", folder.display())
        })
    }
}

/// Records in the order in which they were pushed.
#[derive(Default)]
pub(super) struct Pile {
    /// Each block's offset and length in the file.
    written: Vec<(u64, usize)>,
    last: Vec<u8>,
}

impl Pile {
    pub fn push(&mut self, record: Record<'_>, spill: &Spill) -> Result<()> {
        record.write(&mut self.last);
        if self.last.len() >= BLOCK_SIZE { self.flush(spill) } else { Ok(()) }
    }

    pub fn flush(&mut self, spill: &Spill) -> Result<()> {
        let block = std::mem::take(&mut self.last);
        if !block.is_empty() {
            self.written.push(spill.with_file(|file| {
                let offset = file.seek(SeekFrom::End(0))?;
                file.write_all(&block).map(|()| (offset, block.len()))
            })?);
        }
        Ok(())
    }

    /// Replaces `block` with the one that has this number. Past the last, it is empty.
    pub fn read(&self, number: usize, spill: &Spill, block: &mut Vec<u8>) -> Result<()> {
        let Some(&(offset, length)) = self.written.get(number) else {
            block.clear();
            return Ok(block.extend(self.last.iter().filter(|_| number == self.written.len())));
        };
        block.reserve_exact(length.saturating_sub(block.len()));
        block.resize(length, 0);
        spill.with_file(|file| {
            file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(block))
        })
    }

    pub fn for_each_record(
        &self,
        spill: &Spill,
        mut visit: impl FnMut(Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut block = Vec::new();
        (0..=self.written.len()).try_for_each(|number| {
            self.read(number, spill, &mut block)?;
            Record::all(&block).try_for_each(&mut visit)
        })
    }
}
