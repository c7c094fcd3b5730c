//! The files in a zip archive. Their names are only ever names: nothing is written under them.

use super::{
    Origin,
    folder::{Pattern, is_hidden},
    piped::piped,
};
use anyhow::{Result, ensure};
use std::{
    fmt,
    fs::File,
    io::{self, Cursor, Read, Seek, SeekFrom},
    path::Path,
    sync::Arc,
};
use zip::ZipArchive;

/// One file of a zip archive.
#[doc(hidden)]
pub struct Member {
    archive: Arc<Archive>,
    index: usize,
    pub(crate) name: String,
}

struct Archive {
    origin: Origin,
    directory: ZipArchive<Reopened>,
}

impl fmt::Debug for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Member({:?})", self.name)
    }
}

/// Whether it is a workbook or the like, and not an archive of files.
pub(super) fn is_document(directory: &ZipArchive<impl Read + Seek>) -> bool {
    ["[Content_Types].xml", "META-INF/manifest.xml"]
        .iter()
        .any(|it| directory.index_for_name(it).is_some())
}

/// Those that are not hidden, in name order. A workbook stands for itself.
pub(super) fn members(origin: &Origin, pattern: Option<&Pattern>) -> Result<Vec<Origin>> {
    let mut directory = ZipArchive::new(Reopened { origin: origin.clone(), open: None })?;
    if is_document(&directory) {
        return Ok(vec![origin.clone()]);
    }
    ensure!(
        !directory.has_overlapping_files()?,
        "its files share their bytes, so it could expand without end"
    );
    ensure!(!directory.has_duplicate_names(), "two of its files have one name");
    let mut names = Vec::new();
    for index in 0..directory.len() {
        let name = directory.by_index_raw(index)?.name()?.replace('\\', "/");
        let is_data = !name.ends_with('/')
            && !name.split('/').any(|part| {
                part == "__MACOSX" || (is_hidden(part) && ![".", ".."].contains(&part))
            });
        if is_data && pattern.is_none_or(|pattern| pattern.matches(Path::new(&name))) {
            names.push((name, index));
        }
    }
    names.sort();
    // A copy has no file open, and there may be thousands of archives.
    let archive = Arc::new(Archive { origin: origin.clone(), directory: directory.clone() });
    let member =
        |(name, index)| Origin::Member(Arc::new(Member { archive: archive.clone(), index, name }));
    Ok(names.into_iter().map(member).collect())
}

impl Member {
    pub(crate) fn archive(&self) -> &Origin {
        &self.archive.origin
    }

    /// The library's reader borrows its archive, so a thread holds both.
    pub(super) fn open(&self) -> io::Result<impl Read + Send + use<>> {
        let (mut directory, index) = (self.archive.directory.clone(), self.index);
        piped(move |mut out| Ok(_ = io::copy(&mut directory.by_index(index)?, &mut out)?))
    }
}

trait Seekable: Read + Seek + Send + Sync {}

impl<T: Read + Seek + Send + Sync> Seekable for T {}

/// An archive's bytes. Each copy opens them for itself, when it first needs them.
struct Reopened {
    origin: Origin,
    open: Option<Box<dyn Seekable>>,
}

impl Clone for Reopened {
    fn clone(&self) -> Self {
        Self { origin: self.origin.clone(), open: None }
    }
}

impl Reopened {
    fn bytes(&mut self) -> io::Result<&mut Box<dyn Seekable>> {
        let open: Box<dyn Seekable> = match (self.open.take(), &self.origin) {
            (Some(open), _) => open,
            (_, Origin::Path(path)) => Box::new(File::open(path)?),
            (_, Origin::Spooled(_, copy)) => Box::new(copy.reopen()?),
            (_, Origin::Memory(_, bytes)) => Box::new(Cursor::new(bytes.clone())),
            _ => return Err(io::ErrorKind::NotSeekable.into()),
        };
        Ok(self.open.insert(open))
    }
}

impl Read for Reopened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes()?.read(buffer)
    }
}

impl Seek for Reopened {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.bytes()?.seek(position)
    }
}
