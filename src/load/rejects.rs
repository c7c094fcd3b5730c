//! Bad rows, kept as they were written under their file's header, so that they can be loaded later.
//!
//! Rows with another header go into a file beside the first, with a number in its name. A batch's
//! rows are staged, so that the record can say what is being added before it is. If their commit never
//! comes, they are taken back.

use crate::{
    read::{FileInfo, ReadOptions},
    write::addition::{Addition, append_durably, cannot_write, ends_a_line},
};
use anyhow::{Context, Result};
use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};
use tempfile::SpooledTempFile;
use xxhash_rust::xxh3::xxh3_64;

const STAGED_IN_MEMORY: usize = 1 << 20;

pub(super) struct Rejects {
    path: PathBuf,
    /// What a file begins with, so that the load's own options read it rightly.
    preamble: String,
    /// By header, of which JSON has an empty one, and by the source that they are kept apart for.
    files: HashMap<(String, Option<u64>), Kept>,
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

    /// Has the files looked at afresh.
    pub fn forget(&mut self) {
        self.files.clear();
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
    /// A source with an id gets a file of its own.
    pub fn stage(
        &mut self,
        (from, id): (&FileInfo, Option<u64>),
        row: &[u8],
        may_be_there: bool,
    ) -> Result<&Path> {
        let header = from.header.as_deref().unwrap_or_default();
        let key = (header.to_owned(), id);
        if !self.files.contains_key(&key) {
            let start = if from.delimiter().is_none() { "{" } else { header };
            let kept = self.choose(start, id).with_context(|| cannot_write(&self.path))?;
            self.files.insert(key.clone(), kept);
        }
        let Kept { path, staged, unread, known, met } =
            self.files.get_mut(&key).context("it has been chosen")?;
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
    fn choose(&self, start: &str, id: Option<u64>) -> io::Result<Kept> {
        let (stem, extension) =
            (self.path.file_stem().unwrap_or_default().display(), self.path.extension());
        let mut extension = extension.map_or_default(|it| format!(".{}", it.display()));
        // The ending says how the file will be read.
        match (start == "{", &*extension.to_ascii_lowercase()) {
            (true, ".csv" | ".tsv" | ".psv") => extension = ".jsonl".into(),
            (false, ".json" | ".jsonl" | ".ndjson") => extension = ".csv".into(),
            _ => {}
        }
        let id = id.map_or_default(|id| format!(".{id:016x}"));
        let numbers =
            std::iter::once(String::new()).chain((2..).map(|number| format!(".{number}")));
        let paths = numbers
            .map(|number| self.path.with_file_name(format!("{stem}{id}{number}{extension}")));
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

    fn staged(&mut self) -> impl Iterator<Item = (&PathBuf, &mut SpooledTempFile)> {
        self.files.values_mut().filter_map(|kept| Some((&kept.path, kept.staged.as_mut()?)))
    }

    /// What [`append`](Self::append) will do.
    pub fn additions(&mut self) -> Result<Vec<Addition>> {
        self.staged().map(|(path, staged)| Addition::of(staged, path)).collect()
    }

    /// Puts the staged rows on disk.
    pub fn append(&mut self) -> Result<()> {
        self.staged().try_for_each(|(path, staged)| append_durably(staged, path))
    }
}

/// Whether a file's name is that of the rejects file, or of one beside it.
pub(super) fn is_rejects_file(name: &str, options: &super::LoadOptions) -> bool {
    options.rejects.as_ref().is_some_and(|path| path.file_prefix() == Path::new(name).file_prefix())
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
