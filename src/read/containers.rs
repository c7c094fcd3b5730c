//! What a file's first bytes say that it is.

use super::{Origin, open::Bytes};
use anyhow::{Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::PathBuf,
};
use tempfile::{NamedTempFile, TempPath};

pub(crate) const COMPRESSED_ENDINGS: [&str; 3] = [".gz", ".zst", ".zstd"];

/// As far as a tar archive's mark.
const START: u64 = 265;

/// A name less the ending that compressing its file has added.
pub(crate) fn without_compression(name: &str) -> &str {
    let strip = |ending: &str| {
        let (rest, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        end.eq_ignore_ascii_case(ending).then_some(rest)
    };
    COMPRESSED_ENDINGS.into_iter().find_map(strip).unwrap_or(name)
}

/// Sheets shrink to about a tenth, and deflate can reach a thousandth.
pub(super) fn most_unpacked(packed: u64) -> u64 {
    (4 << 20) + 200 * packed
}

pub(super) fn is_zip(start: &[u8]) -> bool {
    matches!(start, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..])
}

pub(super) enum Content {
    /// Its first bytes, and the rest.
    Text(Vec<u8>, Bytes),
    Workbook(OnDisk),
    Parquet(OnDisk),
}

/// A file to seek in, which may be a temporary copy.
pub(super) struct OnDisk {
    path: PathBuf,
    _copy: Option<TempPath>,
}

impl OnDisk {
    pub fn open(&self) -> io::Result<File> {
        File::open(&self.path)
    }
}

/// Undoes any compression, and tells what is inside.
pub(super) fn unpack(origin: &Origin) -> Result<Content> {
    let (start, rest) = peek(origin.open()?)?;
    let (path, (start, rest)) = match start[..] {
        [0x1F, 0x8B, ..] => {
            (None, peek(Box::new(MultiGzDecoder::new(Cursor::new(start).chain(rest))))?)
        }
        // The second is a frame to be skipped, with which parallel compressors begin.
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
            (None, peek(Box::new(zstd::Decoder::new(Cursor::new(start).chain(rest))?))?)
        }
        _ => (origin.on_disk().filter(|(_, inside)| inside.is_empty()), (start, rest)),
    };
    let content = match name_of(&start) {
        Some(name) => {
            bail!("it is {name}, which is not read: unpack it, or save it as CSV or .xlsx")
        }
        None if is_zip(&start) => Content::Workbook,
        None if start.starts_with(b"PAR1\x15") => Content::Parquet,
        None => return Ok(Content::Text(start, rest)),
    };
    if let Some((path, _)) = path.filter(|_| !origin.is_stream()) {
        return Ok(content(OnDisk { path: path.to_owned(), _copy: None }));
    }
    let mut copy = NamedTempFile::new()?;
    let packed = origin.on_disk().filter(|_| !origin.is_stream()).map(|(path, _)| path.metadata());
    let most = packed.transpose()?.map_or(u64::MAX, |file| most_unpacked(file.len()));
    let size = io::copy(&mut Cursor::new(start).chain(rest).take(most), &mut copy)?;
    ensure!(size < most, "it expands too far to be read: unpack it first");
    Ok(content(OnDisk { path: copy.path().to_owned(), _copy: Some(copy.into_temp_path()) }))
}

pub(super) fn peek(mut bytes: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let mut start = Vec::new();
    bytes.by_ref().take(START).read_to_end(&mut start)?;
    Ok((start, bytes))
}

fn name_of(start: &[u8]) -> Option<&'static str> {
    let known: [(usize, &[u8], _); _] = [
        (0, b"\x1F\x8B", "compressed twice"),
        (0, b"\x28\xB5\x2F\xFD", "compressed twice"),
        (4, b"1AY&SY", "a bzip2 file"),
        (0, b"\xFD7zXZ\0", "an xz file"),
        (0, b"\x04\x22\x4D\x18", "an LZ4 file"),
        (0, b"\xFF\x06\0\0sNaPpY", "a Snappy file"),
        (0, b"\x1F\x9D", "a file made by compress"),
        (0, b"7z\xBC\xAF\x27\x1C", "a 7-Zip archive"),
        (0, b"Rar!\x1A\x07", "a RAR archive"),
        (257, b"ustar\0", "a tar archive"),
        (257, b"ustar  \0", "a tar archive"),
        (0, b"\xD0\xCF\x11\xE0", "an old or encrypted Excel workbook, or another Office file"),
        (0, b"ARROW1\0", "an Arrow file"),
        (0, b"Obj\x01", "an Avro file"),
        (0, b"\x89HDF", "an HDF5 file"),
        (0, b"SQLite format 3\0", "a SQLite database"),
        (8, b"DUCK\x40\0", "a DuckDB database"),
        (0, b"PGDMP\x01", "a PostgreSQL dump"),
        (0, b"%PDF-", "a PDF document"),
    ];
    let is_there =
        |&(at, mark, _): &(usize, &[u8], _)| start.get(at..).is_some_and(|it| it.starts_with(mark));
    known.into_iter().find(is_there).map(|(.., name)| name)
}
