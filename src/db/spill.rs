//! Temporary files for rows that do not fit in memory.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    sync::{Arc, Mutex},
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
#[derive(Clone)]
pub(super) struct Extent {
    file: Arc<Mutex<File>>,
    start: u64,
    length: usize,
}

impl SpillFile {
    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<Extent> {
        let file = match self.file.take().filter(|_| self.length < LARGEST_FILE) {
            Some(file) => file,
            None => tempfile::tempfile().inspect(|_| self.length = 0).map(Mutex::new)?.into(),
        };
        let mut handle = crate::locked(&file);
        handle.seek(SeekFrom::Start(self.length))?;
        handle.write_all(bytes)?;
        drop(handle);
        let length = bytes.len();
        let extent = Extent { file: file.clone(), start: self.length, length };
        (self.file, self.length) = (Some(file), self.length + length as u64);
        Ok(extent)
    }
}

impl Extent {
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length];
        let mut file = crate::locked(&self.file);
        file.seek(SeekFrom::Start(self.start))?;
        file.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Takes in the extent that follows it, unless they would be longer than `most` together.
    pub fn join(&mut self, next: &Self, most: usize) -> bool {
        let follows =
            Arc::ptr_eq(&self.file, &next.file) && self.start + self.length as u64 == next.start;
        let joins = follows && self.length + next.length <= most;
        self.length += if joins { next.length } else { 0 };
        joins
    }
}
