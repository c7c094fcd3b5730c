//! Cuts files into chunks, each of which probably starts at a record.

use super::{
    FileInfo, Files, Format, LONGEST_RECORD, Origin, Place, ReadError, ReadOptions,
    containers::{Content, unpack},
    csv::Dialect,
    error::Fault,
    layout::Syntax,
    layout::{Sniffed, sniff},
    open::{Bytes, decode},
    parquet::{self, Piece, Pieces},
    table::count_lines,
    workbook,
};
use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use crossbeam_channel::{Receiver, Sender};
use std::{io::Read, sync::Arc};

const CHUNK_SIZE: usize = 1 << 20;

/// The start of a file that its shape is found from, whatever the chunk size.
const HEAD_SIZE: usize = 64 << 10;

pub(super) struct Chunk {
    pub file: Arc<FileInfo>,
    pub bytes: Vec<u8>,
    /// Further columns of its rows.
    pub arrays: Option<RecordBatch>,
    /// The line of a file's first chunk, which is the only one known at this point.
    pub first_line: Option<u64>,
    pub is_last: bool,
    spares: Sender<Vec<u8>>,
}

impl Drop for Chunk {
    /// A buffer that is used again need not be zeroed, or faulted in.
    fn drop(&mut self) {
        _ = self.spares.try_send(std::mem::take(&mut self.bytes));
    }
}

pub(super) struct Chunks {
    files: Files,
    /// The single files, and how many have been opened.
    listed: Option<(Arc<[Origin]>, usize)>,
    current: Option<OpenFile>,
    spares: (Sender<Vec<u8>>, Receiver<Vec<u8>>),
}

struct OpenFile {
    info: Arc<FileInfo>,
    rows: Rows,
    first_line: Option<u64>,
}

enum Rows {
    Text(Text),
    Parquet(Pieces),
}

struct Text {
    bytes: Bytes,
    /// What has been read and is in no chunk yet.
    rest: Vec<u8>,
}

impl Chunks {
    pub fn new(files: Files) -> Self {
        let spares = crossbeam_channel::bounded(2 * files.options.parsers() + 8);
        Self { files, listed: None, current: None, spares }
    }

    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let options = &self.files.options;
        let file = match &mut self.current {
            Some(file) => file,
            None => {
                let (origins, opened) = match &mut self.listed {
                    Some(listed) => listed,
                    None => self.listed.insert((self.files.listed()?, 0)),
                };
                let Some(origin) = origins.get(*opened) else { return Ok(None) };
                *opened += 1;
                self.current.insert(self.files.open(origin, *opened - 1)?)
            }
        };
        // Each short row that is padded takes the room of a whole one to index.
        let padded_width = if file.info.body.pads_rows { file.info.columns.len() } else { 0 };
        let most = (4 * CHUNK_SIZE).checked_div(padded_width).unwrap_or(LONGEST_RECORD);
        let size = options.chunk_size.unwrap_or(CHUNK_SIZE).clamp(1, most);
        let cannot_read = || format!("cannot read {}", file.info.name);
        let (is_last, Piece { lines: bytes, arrays }) = match &mut file.rows {
            Rows::Text(text) => {
                let mut lines = self.spares.1.try_recv().unwrap_or_default();
                (
                    text.cut(&file.info, &mut lines, size).with_context(cannot_read)?,
                    Piece { lines, arrays: None },
                )
            }
            Rows::Parquet(pieces) => {
                let piece = pieces.next().with_context(cannot_read)?;
                (piece.is_none(), piece.unwrap_or_default())
            }
        };
        let chunk = Chunk {
            file: file.info.clone(),
            bytes,
            arrays,
            first_line: file.first_line.take(),
            is_last,
            spares: self.spares.0.clone(),
        };
        self.current.take_if(|_| is_last);
        Ok(Some(chunk))
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_chunk().transpose()
    }
}

impl OpenFile {
    fn of_text(
        name: Arc<str>,
        mut bytes: Bytes,
        options: &ReadOptions,
    ) -> Result<(FileInfo, Rows, u64)> {
        let cannot_read = || format!("cannot read {name}");
        let (mut head, mut size) = (Vec::new(), HEAD_SIZE);
        let (info, start) = loop {
            head.reserve(size - head.len());
            bytes
                .by_ref()
                .take((size - head.len()) as u64)
                .read_to_end(&mut head)
                .with_context(cannot_read)?;
            let fault = match sniff(&name, &head, head.len() < size, options) {
                Ok(Sniffed::Found(info, start)) => break (info, start),
                Ok(Sniffed::NeedsMore) if size < LONGEST_RECORD => {
                    size *= 4;
                    continue;
                }
                Ok(Sniffed::NeedsMore) => Fault::new(0, too_long()),
                Err(fault) => fault,
            };
            let line = count_lines(&head[..fault.offset]) + 1;
            return Err(ReadError::of_line(Place { file: name, line }, fault.problem).into());
        };
        let first_line = count_lines(&head[..start]) + 1;
        head.drain(..start);
        let bytes = Box::new(std::io::Cursor::new(head).chain(bytes));
        Ok((*info, Rows::Text(Text { bytes, rest: Vec::new() }), first_line))
    }
}

impl Text {
    /// Fills `chunk` with about `size` bytes, and gives whether they are the file's last.
    fn cut(&mut self, file: &FileInfo, chunk: &mut Vec<u8>, size: usize) -> std::io::Result<bool> {
        let mut filled = self.rest.len();
        let mut wanted = filled + size;
        chunk.resize(chunk.len().max(filled), 0);
        chunk[..filled].copy_from_slice(&self.rest);
        loop {
            if filled == chunk.len() {
                // Grown by steps, so that a small file does not pay for a whole chunk.
                chunk.resize(wanted.min(4 * filled + 4096), 0);
            }
            let end = wanted.min(chunk.len());
            match self.bytes.read(&mut chunk[filled..end]) {
                Ok(0) => {
                    chunk.truncate(filled);
                    return Ok(true);
                }
                Ok(count) => filled += count,
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
            if filled < wanted {
                continue;
            }
            let guess = file.syntax.likely_record_start(&chunk[..filled], file.columns.len());
            // Any cut gives the right result, since the next chunk is checked against this one.
            if let Some(cut) = guess.or((filled >= HEAD_SIZE.max(size)).then_some(filled)) {
                self.rest.clear();
                self.rest.extend_from_slice(&chunk[cut..filled]);
                chunk.truncate(cut);
                return Ok(false);
            }
            wanted *= 2;
        }
    }
}

impl Files {
    fn open(&self, origin: &Origin, number: usize) -> Result<OpenFile> {
        let (name, options): (Arc<str>, _) = (origin.name().into(), &self.options);
        let cannot_read = || format!("cannot read {name}");
        let (info, rows, first_line) = match unpack(origin).with_context(cannot_read)? {
            Content::Text(start, rest) => OpenFile::of_text(
                name.clone(),
                decode(start, rest, options).with_context(cannot_read)?,
                options,
            )?,
            Content::Workbook(file) => {
                let bytes =
                    workbook::read(file, options.sheet.as_deref()).with_context(cannot_read)?;
                let options = ReadOptions {
                    format: Some(Format::Csv),
                    delimiter: Some(b','),
                    escape: None,
                    no_quotes: false,
                    ..options.clone()
                };
                let (mut info, rows, first_line) =
                    OpenFile::of_text(name.clone(), bytes, &options)?;
                if let Syntax::Csv(Dialect { is_typed, .. }) = &mut info.syntax {
                    *is_typed = true;
                }
                (info, rows, first_line)
            }
            Content::Parquet(file) => {
                let size = options.chunk_size.unwrap_or(CHUNK_SIZE).clamp(1, LONGEST_RECORD);
                let (info, pieces) =
                    parquet::open((&name, file), options, self.wanted.as_deref(), size)
                        .with_context(cannot_read)?;
                (info, Rows::Parquet(pieces), 1)
            }
        };
        Ok(OpenFile {
            info: Arc::new(FileInfo { name, number, ..info }),
            rows,
            first_line: Some(first_line),
        })
    }

    /// What the start of each file says of it. They must have been [spooled](Self::spooled).
    pub(crate) fn heads(&self) -> impl Iterator<Item = Result<Arc<FileInfo>>> {
        let head = |(origin, number)| Ok(self.open(origin, number)?.info);
        self.origins().iter().zip(0..).map(head)
    }
}

pub(super) fn too_long() -> String {
    format!(
        "the record that starts here is longer than {} MiB: a quote may not be closed",
        LONGEST_RECORD >> 20
    )
}
