//! Temporary files for rows that do not fit in memory.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    sync::{Arc, Mutex, PoisonError},
};

/// A file is left for a new one past this size, so that its space can be freed.
const LARGEST_FILE: u64 = 1 << 30;

/// A temporary file that many batches spill into, so that each need not hold a file open.
#[derive(Default)]
pub(crate) struct SpillFile {
    file: Option<Arc<Mutex<File>>>,
    length: u64,
}

/// Some bytes of a [`SpillFile`].
pub(super) struct Extent {
    file: Arc<Mutex<File>>,
    start: u64,
    length: usize,
}

impl SpillFile {
    pub(super) fn append(&mut self, pages: &[Vec<u8>]) -> io::Result<Extent> {
        let file = match self.file.take().filter(|_| self.length < LARGEST_FILE) {
            Some(file) => file,
            None => tempfile::tempfile().inspect(|_| self.length = 0).map(Mutex::new)?.into(),
        };
        let mut handle = file.lock().unwrap_or_else(PoisonError::into_inner);
        handle.seek(SeekFrom::Start(self.length))?;
        pages.iter().try_for_each(|page| handle.write_all(page))?;
        drop(handle);
        let length = pages.iter().map(Vec::len).sum();
        let extent = Extent { file: file.clone(), start: self.length, length };
        (self.file, self.length) = (Some(file), self.length + length as u64);
        Ok(extent)
    }
}

impl Extent {
    pub fn read_into(&self, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.resize(self.length, 0);
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.start))?;
        file.read_exact(buffer)
    }
}
