//! The blocks that turn files into parts: chunks → parse, in parallel → check.
//!
//! A chunk is parsed on the guess that it starts at a record. The guess was right if the chunk
//! before it ended with a whole record. If not, the check parses it again, behind what was left
//! over. So no result depends on where the cuts fall.

use super::{
    FileInfo, Files, LONGEST_RECORD, Place, ReadError, ReadOptions, Table,
    chunks::{Chunk, Chunks, too_long},
    csv::{self, Edges, Setting, Stray},
    error::Fault,
    layout::{Extent, valid_prefix},
    table::{Index, count_lines},
};
use crate::{Block, Emitter, Output, Problem, Scope, Source, Stage, Worker};
use anyhow::Result;
use std::{collections::BTreeMap, mem, sync::Arc};

/// What [`Files::scan`] made of some rows of a file.
#[derive(Debug)]
#[non_exhaustive]
pub struct Part<T> {
    /// The file that the rows are from. In its last part it has the notes on lines that were skipped.
    pub file: Arc<FileInfo>,
    /// The line on which the table's text starts.
    pub first_line: u64,
    /// Whether these are the file's last rows. Every file has such a part, perhaps with no rows.
    pub is_last: bool,
    /// What the function gave.
    pub value: T,
}

impl<T> Part<T> {
    /// The place of a line that the table's [`Lines`](super::Lines) gave.
    pub fn place(&self, line_in_table: u64) -> Place {
        Place { file: self.file.name.clone(), line: self.first_line + line_in_table }
    }
}

impl Files {
    /// A block that gives each chunk's rows to `digest`, in parallel, and emits what it returns in
    /// the order of the files. This is the fastest way to read.
    ///
    /// `digest` may be given a wrong guess at a chunk's rows, whose result is thrown away. So it
    /// should do nothing but return a value, and put any complaint about a cell in that value.
    ///
    /// The block fails with a [`ReadError`] after the rows before the first one that is malformed.
    pub fn scan<T, F>(self, digest: F) -> impl Block<Handle = Output<Part<T>>>
    where
        T: Send + 'static,
        F: Fn(&Table<'_>) -> T + Send + Sync + 'static,
    {
        Scan { files: self, digest, keeps_ragged_rows: false }
    }

    /// As [`scan`](Self::scan), but a row with the wrong number of fields is no error. `digest`
    /// must deal with the table's [`ragged`](Table::ragged) rows.
    pub fn scan_with_ragged_rows<T, F>(self, digest: F) -> impl Block<Handle = Output<Part<T>>>
    where
        T: Send + 'static,
        F: Fn(&Table<'_>) -> T + Send + Sync + 'static,
    {
        Scan { files: self, digest, keeps_ragged_rows: true }
    }
}

/// Gives `digest` the rows of some JSON that is in memory.
pub(crate) fn with_json<T>(
    name: &str,
    (json, options): (&str, &ReadOptions),
    digest: impl FnOnce(&Table<'_>) -> T,
) -> Result<Part<T>> {
    let (mut file, mut index) = (
        FileInfo::new(super::layout::Syntax::Json(super::json::Shape::of_lines(options))),
        Index::default(),
    );
    file.name = name.into();
    let extent = file.syntax.index(json, 0, true, &mut index);
    extent.fault.map_or(Ok(()), |fault| Err(anyhow::anyhow!(fault.problem)))?;
    let value = digest(&Table { text: json, file: &file, index: &index });
    Ok(Part { file: Arc::new(file), first_line: 1, is_last: true, value })
}

struct Scan<F> {
    files: Files,
    digest: F,
    keeps_ragged_rows: bool,
}

impl<T: Send + 'static, F: Fn(&Table<'_>) -> T + Send + Sync + 'static> Block for Scan<F> {
    type Handle = Output<Part<T>>;

    fn add_to(self, scope: &Scope, name: &str) -> Self::Handle {
        let Self { files, digest, keeps_ragged_rows } = self;
        let rules = Arc::new(Rules { digest, keeps_ragged_rows });
        let parser = move || Parser { rules: rules.clone(), index: Index::default() };
        let checker = parser.clone();
        let parsers = files.options.parsers();

        // Every chunk is heavy, so that later blocks hold only a couple of them.
        let chunks = Source::try_new(Chunks::new(files)).weight(|_| 1024).blocking();
        let parse = Stage::new(move || Ok(parser()))
            .blocking()
            .parallelism(parsers)
            .capacity(2 * parsers + 4);
        let check = Stage::new(move || Ok(Checker::new(checker())));
        scope.group(name, |inside| {
            inside
                .add("chunks", chunks)
                .then("parse", parse)
                .then("check", check.synchronous())
                .output()
                .clone()
        })
    }
}

struct Rules<F> {
    digest: F,
    keeps_ragged_rows: bool,
}

/// For each reason to skip a line, the first such line and how many there are.
type Strays = BTreeMap<Stray, (u64, u64)>;

struct Parsed<T> {
    value: T,
    /// The bytes and the lines that `value` stands for.
    end: usize,
    lines: u64,
    /// What ends the reading, and its line in the text.
    fault: Option<(u64, Problem)>,
    edges: Edges,
    strays: Strays,
}

struct Parser<F> {
    rules: Arc<Rules<F>>,
    index: Index,
}

impl<T, F: Fn(&Table<'_>) -> T> Parser<F> {
    /// The valid part of `bytes`, and how far its records go.
    fn index<'a>(&mut self, bytes: &'a [u8], file: &FileInfo, is_last: bool) -> (&'a str, Extent) {
        let (text, invalid) = valid_prefix(bytes, is_last);
        let is_last = is_last && invalid.is_none();
        let extent = file.syntax.index(text, file.columns.len(), is_last, &mut self.index);
        (text, Extent { fault: extent.fault.or(invalid), ..extent })
    }

    /// Gives up on a chunk that is probably from inside a long record, whose lines could take far
    /// more room as ragged rows than they do as text.
    fn guess(&mut self, Chunk { bytes, file, is_last, .. }: &Chunk) -> Option<Parsed<T>> {
        const MOST_RAGGED: usize = 10_000;
        self.index.most_ragged = (!file.body.pads_rows).then_some(MOST_RAGGED);
        let indexed = self.index(bytes, file, *is_last);
        if self.index.most_ragged == Some(self.index.ragged.len()) {
            self.index = Index::default();
            return None;
        }
        Some(self.digest(indexed, file, Setting { follows_blank_line: false, is_last: *is_last }))
    }

    fn digest(
        &mut self,
        (text, mut extent): (&str, Extent),
        file: &FileInfo,
        setting: Setting,
    ) -> Parsed<T> {
        let edges = csv::settle(text, file, setting, &mut self.index, &mut extent);

        let table = Table { text, file, index: &self.index };
        let (mut rows, mut fault) = (table.len(), extent.fault);
        if let Some(ragged) = table.ragged().first().filter(|_| !self.rules.keeps_ragged_rows) {
            let problem = table.complaint_about(ragged);
            (rows, fault) = (ragged.rows_before, Some(Fault::new(ragged.span.start, problem)));
        }
        if let Some(row) = (0..rows)
            .take_while(|_| text.len() > LONGEST_RECORD)
            .find(|&row| table.span(row).len() > LONGEST_RECORD)
        {
            (rows, fault) = (row, Some(Fault::new(table.span(row).start, too_long())));
        }
        if rows < table.len() {
            self.index.truncate(rows);
        }
        self.index
            .ragged
            .retain(|ragged| self.rules.keeps_ragged_rows && ragged.rows_before <= rows);

        self.index.skipped.retain(|line| line.rows_before <= rows);

        let (table, mut strays) = (Table { text, file, index: &self.index }, Strays::new());
        for line in table.skipped() {
            strays.entry(line.stray).or_insert_with(|| (table.lines().at(line.span.start), 0)).1 +=
                1;
        }
        let value = (self.rules.digest)(&table);
        let fault =
            fault.map(|fault| (count_lines(&text.as_bytes()[..fault.offset]), fault.problem));
        Parsed { value, end: extent.end, lines: extent.lines, fault, edges, strays }
    }
}

impl<T: Send + 'static, F: Fn(&Table<'_>) -> T + Send + Sync + 'static> Worker for Parser<F> {
    type Input = Chunk;
    type Output = (Chunk, Option<Parsed<T>>);

    async fn handle(&mut self, chunk: Chunk, out: &mut Emitter<Self::Output>) -> Result<()> {
        self.index.arrays.clone_from(&chunk.arrays);
        let parsed = self.guess(&chunk);
        Ok(out.emit_now((chunk, parsed)))
    }
}

struct Checker<F> {
    parser: Parser<F>,
    /// The start of a record that the chunks so far have not finished, and any lines before it that
    /// may be below the table.
    leftover: Vec<u8>,
    /// How long the leftover was when it was last parsed.
    tried: usize,
    /// The line of the leftover, or of the next chunk.
    line: u64,
    /// Whether a blank line comes before that one.
    follows_blank_line: bool,
    /// Of the file so far.
    strays: Strays,
}

impl<F> Checker<F> {
    fn new(parser: Parser<F>) -> Self {
        let (leftover, strays) = Default::default();
        Self { parser, leftover, tried: 0, line: 0, follows_blank_line: false, strays }
    }

    /// The file, with notes on the lines that were skipped.
    fn with_notes(&mut self, mut file: Arc<FileInfo>) -> Arc<FileInfo> {
        for (stray, (line, count)) in mem::take(&mut self.strays) {
            Arc::make_mut(&mut file).notes.push(stray.note(line, count));
        }
        file
    }
}

impl<T: Send + 'static, F: Fn(&Table<'_>) -> T + Send + Sync + 'static> Worker for Checker<F> {
    type Input = (Chunk, Option<Parsed<T>>);
    type Output = Part<T>;

    async fn handle(
        &mut self,
        (chunk, guess): Self::Input,
        out: &mut Emitter<Part<T>>,
    ) -> Result<()> {
        self.line = chunk.first_line.unwrap_or(self.line);
        let setting =
            Setting { follows_blank_line: self.follows_blank_line, is_last: chunk.is_last };
        let is_right = |guess: &Parsed<T>| {
            self.leftover.is_empty()
                && !(setting.follows_blank_line && guess.edges.minds_blank_line)
        };
        let parsed = if let Some(parsed) = guess.filter(is_right) {
            self.leftover.extend_from_slice(&chunk.bytes[parsed.end..]);
            parsed
        } else {
            self.leftover.extend_from_slice(&chunk.bytes);
            // Waiting until it has grown by a quarter keeps the time for a huge record linear.
            if self.leftover.len() < (self.tried + self.tried / 4).min(LONGEST_RECORD + 2)
                && !chunk.is_last
            {
                return Ok(());
            }
            let indexed = self.parser.index(&self.leftover, &chunk.file, chunk.is_last);
            let parsed = self.parser.digest(indexed, &chunk.file, setting);
            self.leftover.drain(..parsed.end);
            parsed
        };
        self.tried = self.leftover.len();
        self.follows_blank_line = parsed.edges.ends_with_blank_line && !chunk.is_last;
        for (stray, (line, count)) in parsed.strays {
            self.strays.entry(stray).or_insert((self.line + line, 0)).1 += count;
        }
        let fault = parsed.fault.or_else(|| {
            (self.tried > LONGEST_RECORD + 1).then(|| (parsed.lines, too_long().into()))
        });

        let is_last = chunk.is_last && fault.is_none();
        let file = if is_last { self.with_notes(chunk.file.clone()) } else { chunk.file.clone() };
        let part = Part { file, first_line: self.line, is_last, value: parsed.value };
        let error = fault.map(|(line, problem)| ReadError::of_line(part.place(line), problem));
        self.line += parsed.lines;
        out.emit_now(part);
        error.map_or(Ok(()), |error| Err(error.into()))
    }
}
