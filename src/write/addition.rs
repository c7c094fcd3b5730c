//! Appending lines to a file so that a later process can take them back, even if they were torn.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// How many of the bytes before an addition must be as they were, for it to be taken back.
const CONTEXT: u64 = 4096;

/// Bytes at the end of a file, which is good as far as `offset`. The record stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Addition {
    pub path: PathBuf,
    offset: u64,
    length: u64,
    hash: u64,
    /// Of the last bytes before `offset`.
    hash_before: u64,
}

impl Addition {
    /// What [`append_durably`] would do.
    pub fn of(lines: &mut (impl Read + Seek), path: &Path) -> Result<Self> {
        let (offset, length) = (fs::metadata(path)?.len(), lines.seek(SeekFrom::End(0))?);
        let hash_before = if offset > 0 { hash_before(&mut File::open(path)?, offset)? } else { 0 };
        let hash = hash_of(lines, 0, length)?;
        Ok(Self { path: std::path::absolute(path)?, offset, length, hash, hash_before })
    }

    /// Cuts it off, whole or torn. Gives `false` for a file that has been changed since, and leaves it.
    pub fn take_back(&self) -> Result<bool> {
        let Self { path, offset, length, .. } = self;
        let tail = fs::metadata(path).map_or(0, |file| file.len()).saturating_sub(*offset);
        let cut = || {
            let mut file = File::options().read(true).write(true).open(path)?;
            let is_ours = (*offset == 0 || hash_before(&mut file, *offset)? == self.hash_before)
                && match tail == *length {
                    true => hash_of(&mut file, *offset, tail)? == self.hash,
                    false => !ends_a_line(&mut file, offset + tail)?,
                };
            if is_ours {
                file.set_len(*offset).and_then(|()| file.sync_data())?
            }
            io::Result::Ok(is_ours)
        };
        if (1..=*length).contains(&tail) {
            cut().with_context(|| cannot_write(path))
        } else {
            Ok(tail == 0)
        }
    }
}

pub(crate) fn append_durably(lines: &mut (impl Read + Seek), path: &Path) -> Result<()> {
    let mut append = || {
        let mut file = File::options().append(true).open(path)?;
        let before = file.metadata()?;
        let copied = lines.rewind().and_then(|()| io::copy(lines, &mut file));
        copied.inspect_err(|_| _ = file.set_len(before.len()))?;
        if before.is_file() {
            file.sync_data()?;
            // A new file is safe only once its folder is, which not every system can be asked for.
            let folder = std::path::absolute(path)?.with_file_name("");
            _ = (before.len() == 0)
                .then(|| File::open(folder).and_then(|folder| folder.sync_all()));
        }
        io::Result::Ok(())
    };
    append().with_context(|| cannot_write(path))
}

pub(crate) fn cannot_write(path: &Path) -> String {
    format!("cannot write {path:?}")
}

pub(crate) fn ends_a_line(file: &mut File, length: u64) -> io::Result<bool> {
    Ok(hash_of(file, length - 1, 1)? == xxh3_64(b"\n"))
}

fn hash_before(file: &mut File, offset: u64) -> io::Result<u64> {
    hash_of(file, offset.saturating_sub(CONTEXT), offset.min(CONTEXT))
}

fn hash_of(file: &mut (impl Read + Seek), start: u64, length: u64) -> io::Result<u64> {
    let mut hasher = Xxh3::new();
    file.seek(SeekFrom::Start(start))?;
    io::copy(&mut file.take(length), &mut hasher).map(|_| hasher.digest())
}
