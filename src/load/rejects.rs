//! Bad rows, kept as they were written under their file's header, so that they can be loaded later.
//!
//! Rows with another header go into a file beside the first, with a number in its name. A batch's
//! rows are staged, so that the record can say what is being added before it is. If their commit never
//! comes, they are taken back.

use crate::{
    read::{FileInfo, ReadOptions},
    record::Addition,
};
use anyhow::{Context, Result};
use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};
use tempfile::SpooledTempFile;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

const STAGED_IN_MEMORY: usize = 1 << 20;

/// How many of the bytes before an addition must be as they were, for it to be taken back.
const CONTEXT: u64 = 4096;

pub(super) struct Rejects {
    path: PathBuf,
    /// What a file begins with, so that the load's own options read it rightly.
    preamble: String,
    /// By header. JSON has an empty one.
    files: HashMap<String, Kept>,
}

struct Kept {
    path: PathBuf,
    staged: Option<SpooledTempFile>,
    /// How much earlier runs wrote, until that has been read into `known`.
    unread: u64,
    /// The hashes of those lines: how many of each are left to meet, and how many of those the staged
    /// rows have met.
    known: HashMap<u64, (u32, u32)>,
    met: Vec<u64>,
}

impl Rejects {
    pub fn new(path: &Path, options: &ReadOptions) -> Self {
        let mark_of_utf_8 = options.encoding.as_ref().map_or_default(|_| "\u{FEFF}".to_owned());
        let preamble = mark_of_utf_8 + &"\n".repeat(options.skip.unwrap_or(0) as usize);
        Self { path: path.to_owned(), preamble, files: HashMap::new() }
    }

    /// Forgets what an earlier attempt has staged.
    pub fn begin(&mut self) {
        self.end_attempt(|(left, _)| (left, 0));
    }

    /// The staged rows have been passed by a commit.
    pub fn confirm(&mut self) {
        self.end_attempt(|(left, met)| (left - met, 0));
    }

    fn end_attempt(&mut self, settle: fn((u32, u32)) -> (u32, u32)) {
        for Kept { staged, known, met, .. } in self.files.values_mut() {
            met.drain(..).for_each(|line| {
                _ = known.entry(line).and_modify(|counts| *counts = settle(*counts))
            });
            *staged = None;
        }
    }

    /// Stages a row, and gives the file that it is for. One that `may_be_there` is looked for first.
    pub fn stage(&mut self, from: &FileInfo, row: &[u8], may_be_there: bool) -> Result<&Path> {
        let header = from.header.as_deref().unwrap_or_default();
        if !self.files.contains_key(header) {
            let start = if from.delimiter().is_none() { "{" } else { header };
            let kept = self.choose(start).with_context(|| cannot_write(&self.path))?;
            self.files.insert(header.to_owned(), kept);
        }
        let Kept { path, staged, unread, known, met } =
            self.files.get_mut(header).context("it has been chosen")?;
        if may_be_there && *unread > 0 {
            for line in BufReader::new(File::open(&path)?.take(std::mem::take(unread))).split(b'\n')
            {
                known.entry(xxh3_64(&line?)).or_default().0 += 1;
            }
        }
        let lines = || row.split(|&byte| byte == b'\n').map(xxh3_64);
        if may_be_there
            && lines().all(|line| known.get(&line).is_some_and(|(left, met)| left > met))
        {
            lines().for_each(|line| {
                _ = known.entry(line).and_modify(|(left, met)| *met = (*met + 1).min(*left))
            });
            met.extend(lines());
            return Ok(path);
        }
        let mut write = || {
            let staged = match staged {
                Some(staged) => staged,
                None => staged.insert(opening(path, &self.preamble, header)?),
            };
            staged.write_all(&[row, b"\n"].concat())
        };
        write().with_context(|| cannot_write(path)).map(|()| path.as_path())
    }

    /// The first file that is empty, or begins with `start`.
    fn choose(&self, start: &str) -> io::Result<Kept> {
        let (stem, extension) =
            (self.path.file_stem().unwrap_or_default().display(), self.path.extension());
        let extension = extension.map_or_default(|extension| format!(".{}", extension.display()));
        let numbered =
            |number: u32| self.path.with_file_name(format!("{stem}.{number}{extension}"));
        let paths = std::iter::once(self.path.clone()).chain((2..).map(numbered));
        for path in paths.filter(|path| self.files.values().all(|kept| kept.path != *path)) {
            let file = File::options().read(true).append(true).create(true).open(&path)?;
            let length = file.metadata()?.len();
            let lines = BufReader::new(file.take(length)).split(b'\n').map_while(Result::ok);
            let bare = |line: Vec<u8>| line.trim_prefix(b"\xEF\xBB\xBF").trim_ascii_end().to_vec();
            let fits =
                lines.map(bare).find(|line| !line.is_empty()).is_none_or(|first| match start {
                    "" | "{" => first.starts_with(start.as_bytes()),
                    _ => start
                        .lines()
                        .next()
                        .is_some_and(|line| line.trim_ascii_end().as_bytes() == first),
                });
            if fits {
                return Ok(Kept {
                    path,
                    staged: None,
                    unread: length,
                    known: HashMap::new(),
                    met: Vec::new(),
                });
            }
        }
        unreachable!("there are more names than files")
    }

    /// What [`append`](Self::append) will do.
    pub fn additions(&mut self) -> Result<Vec<Addition>> {
        let describe = |(path, staged): (&PathBuf, &mut SpooledTempFile)| {
            let (offset, length) = (fs::metadata(path)?.len(), staged.seek(SeekFrom::End(0))?);
            let hash_before =
                if offset > 0 { hash_before(&mut File::open(path)?, offset)? } else { 0 };
            Ok(Addition {
                path: std::path::absolute(path)?,
                offset,
                length,
                hash: hash_of(staged, 0, length)?,
                hash_before,
            })
        };
        self.staged().map(describe).collect()
    }

    fn staged(&mut self) -> impl Iterator<Item = (&PathBuf, &mut SpooledTempFile)> {
        self.files.values_mut().filter_map(|kept| Some((&kept.path, kept.staged.as_mut()?)))
    }

    /// Puts the staged rows on disk.
    pub fn append(&mut self) -> Result<()> {
        let append = |path: &Path, staged: &mut SpooledTempFile| {
            let mut file = File::options().append(true).open(path)?;
            let before = file.metadata()?;
            let copied = staged.rewind().and_then(|()| io::copy(staged, &mut file));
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
        self.staged()
            .try_for_each(|(path, staged)| append(path, staged).with_context(|| cannot_write(path)))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {path:?}")
}

/// What must come before further rows: the header, or a line end that an editor has left off.
fn opening(path: &Path, preamble: &str, header: &str) -> io::Result<SpooledTempFile> {
    let mut staged = SpooledTempFile::new(STAGED_IN_MEMORY);
    match fs::metadata(path)?.len() {
        0 if header.is_empty() => write!(staged, "{preamble}")?,
        0 => writeln!(staged, "{preamble}{header}")?,
        length if !ends_a_line(&mut File::open(path)?, length)? => writeln!(staged)?,
        _ => {}
    }
    Ok(staged)
}

fn ends_a_line(file: &mut File, length: u64) -> io::Result<bool> {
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

/// Cuts off an addition, whole or torn. Gives `false` for a file that has been changed since, and leaves it.
pub(super) fn take_back(addition: &Addition) -> Result<bool> {
    let Addition { path, offset, length, .. } = addition;
    let tail = fs::metadata(path).map_or(0, |file| file.len()).saturating_sub(*offset);
    let cut = || {
        let mut file = File::options().read(true).write(true).open(path)?;
        let is_ours = (*offset == 0 || hash_before(&mut file, *offset)? == addition.hash_before)
            && match tail == *length {
                true => hash_of(&mut file, *offset, tail)? == addition.hash,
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
