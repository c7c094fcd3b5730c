use super::{
    ReadOptions, Wanted,
    archive::{Member, members},
    containers::{is_zip, peek, without_compression},
    folder::Pattern,
};
use anyhow::{Context, Result, ensure};
use std::{
    fmt, fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};
use tempfile::NamedTempFile;

/// The largest stream that is kept in memory so that it can be read again.
const SMALL_STREAM: u64 = 8 << 20;

/// Files to read, and how. [`records`](Self::records), [`rows`](Self::rows) and
/// [`scan`](Self::scan) each make a block of them.
#[derive(Clone, Debug)]
pub struct Files {
    origins: Arc<[Origin]>,
    /// How the files are read.
    pub options: ReadOptions,
    /// Whether the origins are known to be single files.
    is_listed: bool,
    may_be_none: bool,
    pub(super) wanted: Option<Arc<Wanted>>,
}

/// Where bytes come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Origin {
    /// A file, or a folder of them.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// Bytes in memory, and the name to report them by.
    Memory(String, Arc<[u8]>),
    /// A copy of a stream, so that it can be read twice, and the stream's name.
    #[doc(hidden)]
    Spooled(String, Arc<NamedTempFile>),
    /// A stream whose start has been read, and the stream's name.
    #[doc(hidden)]
    Started(String, Arc<StartedStream>),
    /// A file in an archive.
    #[doc(hidden)]
    Member(Arc<Member>),
    /// A workbook, and the sheet that the user has named. Each sheet is a file of its own to a load.
    #[doc(hidden)]
    Sheet(Arc<(Origin, String)>),
}

/// The start and the rest of a stream, until it is opened.
#[doc(hidden)]
pub struct StartedStream(Mutex<Option<Box<dyn Read + Send>>>);

impl fmt::Debug for StartedStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("StartedStream")
    }
}

impl Origin {
    /// The name by which its rows are reported.
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Stdin => "stdin".to_owned(),
            Self::Sheet(sheet) => format!("{}#{}", sheet.0.name(), sheet.1),
            Self::Member(member) => format!("{}/{}", member.archive().name(), member.name),
            Self::Memory(name, _) | Self::Spooled(name, _) | Self::Started(name, _) => name.clone(),
        }
    }

    pub(crate) fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Path(path) => super::watched::open(path)?,
            Self::Stdin => Box::new(io::stdin()),
            Self::Sheet(sheet) => sheet.0.open()?,
            Self::Member(member) => Box::new(member.open()?),
            Self::Memory(_, bytes) => Box::new(io::Cursor::new(bytes.clone())),
            Self::Spooled(_, copy) => Box::new(copy.reopen()?),
            Self::Started(_, stream) => stream
                .0
                .lock()
                .ok()
                .and_then(|mut stream| stream.take())
                .ok_or(io::ErrorKind::UnexpectedEof)?,
        })
    }

    /// The file that it is or lies in, and what its own name adds to that one's.
    pub(crate) fn on_disk(&self) -> Option<(&Path, String)> {
        match self {
            Self::Path(path) => Some((path, String::new())),
            Self::Sheet(sheet) => {
                sheet.0.on_disk().map(|(path, inside)| (path, format!("{inside}#{}", sheet.1)))
            }
            Self::Member(member) => {
                Some((member.archive().on_disk()?.0, format!("/{}", member.name)))
            }
            _ => None,
        }
    }

    /// Whether reading it uses it up, as with a pipe.
    pub fn is_stream(&self) -> bool {
        match self {
            Self::Path(path) => {
                fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
            }
            Self::Stdin | Self::Started(..) => true,
            Self::Memory(..) | Self::Spooled(..) | Self::Member(_) => false,
            Self::Sheet(sheet) => sheet.0.is_stream(),
        }
    }
}

/// The last part of a path.
pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit(std::path::is_separator).next().unwrap_or(path)
}

fn may_be_a_workbook(name: &str) -> bool {
    const OTHERS: [&str; 8] = ["csv", "tsv", "psv", "txt", "json", "jsonl", "ndjson", "parquet"];
    let ending = Path::new(without_compression(name)).extension().unwrap_or_default();
    !OTHERS.iter().any(|other| ending.eq_ignore_ascii_case(other))
}

/// The file on disk that has, or holds what has, a name that [`Origin::name`] gave.
pub(crate) fn container_of(name: &str) -> Option<&str> {
    let ends = name.match_indices(['/', '#']).map(|(at, _)| at).chain([name.len()]);
    ends.rev().map(|end| &name[..end]).find(|path| Path::new(path).is_file())
}

impl Files {
    /// Files and folders, in this order. `-` is standard input, and compression is undone.
    pub fn new(paths: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        let origin =
            |path: PathBuf| if path == Path::new("-") { Origin::Stdin } else { Origin::Path(path) };
        Self::from_origins(paths.into_iter().map(Into::into).map(origin))
    }

    /// As [`new`](Self::new), for any origins.
    pub fn from_origins(origins: impl IntoIterator<Item = Origin>) -> Self {
        Self {
            origins: origins.into_iter().collect(),
            options: ReadOptions::default(),
            is_listed: false,
            may_be_none: false,
            wanted: None,
        }
    }

    /// The origins as they were given, or after [`spooled`](Self::spooled), the single files.
    pub fn origins(&self) -> &[Origin] {
        &self.origins
    }

    /// Reads the files with these options.
    pub fn with(self, options: ReadOptions) -> Self {
        Self { options, ..self }
    }

    /// The name of the only file or folder, less its endings.
    pub(crate) fn stem(&self) -> io::Result<Option<String>> {
        Ok(match self.origins() {
            [Origin::Path(path)] if path.is_dir() => {
                fs::canonicalize(path)?.file_name().map(|name| name.to_string_lossy().into_owned())
            }
            [only @ (Origin::Path(_) | Origin::Memory(..))] if !only.is_stream() => {
                let name = only.name();
                let stem = Path::new(without_compression(base_name(&name))).file_stem();
                stem.map(|stem| stem.to_string_lossy().into_owned())
            }
            _ => None,
        })
    }

    /// What has this name now, in a file on disk, to be read as these files are.
    pub(crate) fn called(&self, name: &str, container: &str) -> Result<Self> {
        let sheet = base_name(&name[container.len()..]).rsplit_once('#').map(|it| it.1.to_owned());
        let options = ReadOptions { glob: None, sheet, ..self.options.clone() };
        Ok(Self::new([container]).with(options).spooled()?.retain(|it| it.name() == name))
    }

    /// Leaves out these files, by whatever paths they were given.
    pub(crate) fn without(&self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        let unwanted = Vec::from_iter(paths.into_iter().filter_map(|it| fs::canonicalize(it).ok()));
        self.clone().retain(|origin| match origin {
            Origin::Path(path) if !unwanted.is_empty() => {
                !fs::canonicalize(path).is_ok_and(|path| unwanted.contains(&path))
            }
            _ => true,
        })
    }

    /// Keeps only some of the origins.
    pub(crate) fn retain(self, mut keep: impl FnMut(&Origin) -> bool) -> Self {
        let kept = Vec::from_iter(self.origins.iter().filter(|origin| keep(origin)));
        let origins = if kept.len() == self.origins.len() {
            self.origins.clone()
        } else {
            kept.into_iter().cloned().collect()
        };
        Self { origins, ..self }
    }

    /// The single files: for a folder or a zip archive, those that [`ReadOptions::glob`] picks, in name order.
    ///
    /// # Errors
    ///
    /// If a path does not exist, or a folder or an archive has no such file.
    pub fn list(&self) -> Result<Vec<Origin>> {
        let mut files = Vec::new();
        for origin in self.origins.iter() {
            files.extend(
                self.files_of(origin).with_context(|| format!("cannot read {}", origin.name()))?,
            );
        }
        let with_sheet = |origin: Origin| match &self.options.sheet {
            Some(sheet) if !self.is_listed && may_be_a_workbook(&origin.name()) => {
                Origin::Sheet(Arc::new((origin, super::name_key(sheet))))
            }
            _ => origin,
        };
        Ok(files.into_iter().map(with_sheet).collect())
    }

    fn files_of(&self, origin: &Origin) -> Result<Vec<Origin>> {
        let text = self.options.glob.as_deref().unwrap_or("*");
        let (kind, files) = match origin {
            _ if self.is_listed || origin.is_stream() => return Ok(vec![origin.clone()]),
            Origin::Path(path) if fs::metadata(path)?.is_dir() => {
                let mut files = Vec::new();
                // By the name, so that a large folder's files need not be opened.
                for path in Pattern::new(text)?.files_in(path)? {
                    let is_archive =
                        path.extension().is_some_and(|it| it.eq_ignore_ascii_case("zip"));
                    match Origin::Path(path) {
                        zip if is_archive => {
                            files.extend(members(&zip, None).with_context(|| zip.name())?)
                        }
                        file => files.push(file),
                    }
                }
                ("folder", files)
            }
            _ if is_zip(&peek(origin.open()?)?.0) => {
                ("archive", members(origin, Some(&Pattern::new(text)?))?)
            }
            _ => return Ok(vec![origin.clone()]),
        };
        ensure!(
            self.may_be_none || !files.is_empty(),
            "the {kind} has no file that matches {text:?}: a pattern such as \"**/*.csv\" takes in its folders"
        );
        Ok(files)
    }

    /// Says which columns will be looked at, so that a format that can leaves the others unread.
    pub(crate) fn wanting(self, wanted: Wanted) -> Self {
        Self { wanted: Some(Arc::new(wanted)), ..self }
    }

    /// Lets a folder have no files.
    pub(crate) fn allowing_none(self, may_be_none: bool) -> Self {
        Self { may_be_none, ..self }
    }

    /// As [`list`](Self::list), with no copy of a list that has been made already.
    pub(super) fn listed(&self) -> Result<Arc<[Origin]>> {
        Ok(if self.is_listed { self.origins.clone() } else { self.list()?.into() })
    }

    /// The same files as they are listed now, with each stream copied to a temporary file, so that
    /// they can be read more than once.
    ///
    /// # Errors
    ///
    /// As [`list`](Self::list), or if a stream cannot be copied.
    pub fn spooled(self) -> Result<Self> {
        self.replace_streams(|name, mut stream| {
            let mut copy = NamedTempFile::new()?;
            io::copy(&mut stream, &mut copy).map(|_| Origin::Spooled(name, Arc::new(copy)))
        })
    }

    /// As `spooled`, for streams that are small enough to need no file.
    pub(crate) fn with_small_streams_in_memory(self) -> Result<Self> {
        self.replace_streams(|name, mut stream| {
            let mut start = Vec::new();
            Ok(match stream.by_ref().take(SMALL_STREAM).read_to_end(&mut start)? as u64 {
                SMALL_STREAM => {
                    let whole = Box::new(io::Cursor::new(start).chain(stream));
                    Origin::Started(name, Arc::new(StartedStream(Mutex::new(Some(whole)))))
                }
                _ => Origin::Memory(name, start.into()),
            })
        })
    }

    fn replace_streams(
        self,
        replace: impl Fn(String, Box<dyn Read + Send>) -> io::Result<Origin>,
    ) -> Result<Self> {
        let replace = |origin: Origin| match origin.is_stream() {
            true => origin
                .open()
                .and_then(|stream| replace(origin.name(), stream))
                .with_context(|| format!("cannot copy {}", origin.name())),
            false => Ok(origin),
        };
        // A stream may turn out to be an archive, and a folder may hold a pipe.
        let given = Self {
            origins: self.origins.iter().cloned().map(replace).collect::<Result<_>>()?,
            ..self
        };
        let origins = given.list()?.into_iter().map(replace).collect::<Result<_>>()?;
        Ok(Self { origins, is_listed: true, ..given })
    }
}
