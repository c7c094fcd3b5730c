use super::{FileInfo, csv::Stray, layout::Syntax};
use crate::{Problem, Remedy, value::Plain};
use arrow_array::{Array, RecordBatch};
use std::{borrow::Cow, ops::Range};

/// Where the rows and cells of a text are. One is reused for many chunks.
#[derive(Default)]
pub(super) struct Index {
    /// CSV: for each field the offset of the byte before it, and then of the byte after the last.
    /// A padded row repeats the offset of its end.
    pub separators: Vec<u32>,
    /// JSON: each object's members.
    pub members: Vec<Member>,
    /// JSON: each object's bytes.
    pub objects: Vec<Range<u32>>,
    /// JSON: the keys, in the order in which they first appear.
    pub keys: Vec<String>,
    /// For each row, the index of its first separator or member.
    pub rows: Vec<u32>,
    pub ragged: Vec<Ragged>,
    /// CSV: the number of ragged rows at which to look no further.
    pub most_ragged: Option<usize>,
    pub skipped: Vec<Skipped>,
    /// CSV: whether some row may be a line to skip.
    pub may_have_strays: bool,
    /// Parquet: the last columns, which are not in the text.
    pub arrays: Option<RecordBatch>,
}

impl Index {
    /// Keeps only the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        self.members.truncate(self.rows[rows] as usize);
        self.rows.truncate(rows);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub column: u32,
    pub start: u32,
    pub end: u32,
}

/// A row of a CSV file with too few or too many fields.
#[derive(Clone, Debug)]
pub struct Ragged {
    /// How many of the table's rows come before it.
    pub rows_before: usize,
    /// Its bytes in the table's [`text`](Table::text).
    pub span: Range<usize>,
    /// How many fields it has.
    pub fields: usize,
    /// The index of its first separator.
    pub(super) first: u32,
}

/// A line of a CSV file that is not a row, such as a repeat of the header.
pub(crate) struct Skipped {
    pub rows_before: usize,
    pub span: Range<usize>,
    pub(super) stray: Stray,
}

/// The rows of one chunk of a file. Nothing in a cell is parsed until it is asked for.
pub struct Table<'a> {
    pub(super) text: &'a str,
    pub(super) file: &'a FileInfo,
    pub(super) index: &'a Index,
}

impl<'a> Table<'a> {
    /// The file that the rows are from.
    pub fn file(&self) -> &'a FileInfo {
        self.file
    }

    /// The text of the chunk.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// The header, or for JSON the keys that appear in this chunk.
    pub fn columns(&self) -> &'a [String] {
        if self.is_json() { &self.index.keys } else { &self.file.columns }
    }

    /// The column with this name, ignoring letter case.
    pub fn column(&self, name: &str) -> Option<usize> {
        let key = super::name_key(name);
        self.columns().iter().position(|column| super::name_key(column) == key)
    }

    /// A column that was [wanted only as an array](super::Files::wanting), and so has no cells.
    pub(crate) fn array(&self, column: usize) -> Option<&'a dyn Array> {
        let arrays = self.index.arrays.as_ref()?;
        Some(arrays.column((column + arrays.num_columns()).checked_sub(self.index.keys.len())?))
    }

    /// Whether [`cells`](Self::cells) may leave out the gaps, and only them.
    pub(crate) fn may_be_sparse(&self) -> bool {
        self.is_json() && self.index.arrays.is_none()
    }

    /// Whether the file is JSON, or is read as JSON.
    #[inline(always)]
    pub fn is_json(&self) -> bool {
        matches!(self.file.syntax, Syntax::Json(_))
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.index.rows.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.index.rows.is_empty()
    }

    /// The rows that were left out for their number of fields. There are none unless they were
    /// [asked for](super::Files::scan_with_ragged_rows).
    pub fn ragged(&self) -> &'a [Ragged] {
        &self.index.ragged
    }

    pub(crate) fn skipped(&self) -> &'a [Skipped] {
        &self.index.skipped
    }

    /// What is wrong with a ragged row, and the options that may help.
    pub(crate) fn complaint_about(&self, row: &Ragged) -> Problem {
        let padding = (row.fields < self.columns().len()).then_some(Remedy::PadRows);
        let remedies = padding.into_iter().chain([Remedy::Layout]).collect();
        Problem { text: self.problem_with(row), remedies }
    }

    /// What is wrong with a ragged row, in words.
    pub fn problem_with(&self, row: &Ragged) -> String {
        let (fields, width) = (row.fields, self.columns().len());
        let remedy = if fields > width {
            "put quotes round a value that holds the delimiter"
        } else {
            "add the missing ones"
        };
        let plural = if fields == 1 { "" } else { "s" };
        format!("the row has {fields} field{plural} and the header has {width}: {remedy}")
    }

    /// One cell.
    ///
    /// # Panics
    ///
    /// May panic if there is no such row or column.
    #[inline(always)]
    pub fn cell(&self, row: usize, column: usize) -> Cell<'a> {
        let (start, end) = if self.is_json() {
            self.member(row, column)
        } else {
            let bounds = &self.index.separators[self.index.rows[row] as usize + column..][..2];
            (bounds[0].wrapping_add(1).min(bounds[1]), bounds[1])
        };
        Cell {
            text: self.text,
            start: start as usize,
            end: end as usize,
            syntax: &self.file.syntax,
        }
    }

    /// Reads the cells of `rows` in one column into `into`, for as long as `read` can make anything
    /// of the text and a cell's bounds. Gives how many it read.
    #[inline(always)]
    pub(crate) fn read_while<T>(
        &self,
        column: usize,
        rows: &[u32],
        into: &mut [T],
        mut read: impl FnMut(&[u8], usize, usize) -> Option<T>,
    ) -> usize {
        let text = self.text.as_bytes();
        let (firsts, separators) =
            (&self.index.rows[..], self.index.separators.get(column..).unwrap_or_default());
        let (is_json, has_quotes) = (self.is_json(), has_quotes(&self.file.syntax));
        for (index, (&row, slot)) in rows.iter().zip(into).enumerate() {
            let (start, end) = if is_json {
                self.member(row as usize, column)
            } else {
                let first = firsts[row as usize] as usize;
                let end = separators[first + 1];
                (separators[first].wrapping_add(1).min(end), end)
            };
            if !has_quotes && text.get(start as usize) == Some(&b'"') {
                return index;
            }
            let Some(value) = read(text, start as usize, end as usize) else { return index };
            *slot = value;
        }
        rows.len()
    }

    #[inline]
    fn members(&self, row: usize) -> &'a [Member] {
        let Index { members, rows, .. } = self.index;
        &members[rows[row] as usize..rows.get(row + 1).map_or(members.len(), |next| *next as usize)]
    }

    #[inline]
    fn member(&self, row: usize, column: usize) -> (u32, u32) {
        let (members, is_it) =
            (self.members(row), |member: &&Member| member.column as usize == column);
        // Most objects have every key, in the same order.
        let member = members.get(column).filter(is_it).or_else(|| members.iter().find(is_it));
        member.map_or((0, 0), |member| (member.start, member.end))
    }

    /// A row's cells as they are written, each with its column. A JSON object may lack some.
    pub fn cells(&self, row: usize) -> impl Iterator<Item = (usize, Cell<'a>)> {
        let (members, width) =
            if self.is_json() { (self.members(row), 0) } else { (&[][..], self.columns().len()) };
        let (text, syntax) = (self.text, &self.file.syntax);
        let of_member = move |member: &Member| {
            (
                member.column as usize,
                Cell { text, start: member.start as usize, end: member.end as usize, syntax },
            )
        };
        members
            .iter()
            .map(of_member)
            .chain((0..width).map(move |column| (column, self.cell(row, column))))
    }

    /// A row's bytes in [`text`](Self::text), without its line end.
    pub fn span(&self, row: usize) -> Range<usize> {
        if self.is_json() {
            let object = &self.index.objects[row];
            return object.start as usize..object.end as usize;
        }
        self.cell(row, 0).start..self.cell(row, self.columns().len() - 1).end
    }

    /// A counter of the chunk's lines.
    pub fn lines(&self) -> Lines<'a> {
        Lines { text: self.text.as_bytes(), offset: 0, line: 0 }
    }
}

/// Whether `"5"` is a number in quotes, and not text that has them.
#[inline(always)]
fn has_quotes(syntax: &Syntax) -> bool {
    !matches!(syntax, Syntax::Csv(dialect) if !dialect.has_quotes)
}

/// Turns offsets in a chunk into lines, counted from 0. It is quick if they come in order.
pub struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    line: u64,
}

impl Lines<'_> {
    /// The line on which the byte at `offset` stands.
    pub fn at(&mut self, offset: usize) -> u64 {
        if offset < self.offset {
            (self.offset, self.line) = (0, 0);
        }
        self.line += count_lines(&self.text[self.offset..offset]);
        self.offset = offset;
        self.line
    }
}

/// The number of line ends of any kind, in a text that does not end between CR and LF.
pub(super) fn count_lines(text: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

/// One value of a [`Table`].
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    text: &'a str,
    start: usize,
    end: usize,
    syntax: &'a Syntax,
}

impl<'a> Cell<'a> {
    /// Where it starts in the table's text.
    pub fn offset(&self) -> usize {
        self.start
    }

    /// The bytes as they are in the file, quotes and all.
    #[inline(always)]
    pub fn raw(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.start..self.end]
    }

    /// Whether it stands for a key that its JSON object lacks.
    #[inline]
    pub fn is_absent(&self) -> bool {
        matches!(self.syntax, Syntax::Json(_)) && self.end == 0
    }

    /// Whether it is a JSON string, and so is text whatever it looks like.
    #[inline]
    pub fn is_json_string(&self) -> bool {
        matches!(self.syntax, Syntax::Json(_)) && self.raw().starts_with(b"\"")
    }

    /// Whether it is a JSON value other than a string, whose decimal mark can only be a point.
    #[inline]
    pub fn is_json_literal(&self) -> bool {
        matches!(self.syntax, Syntax::Json(_)) && !self.raw().starts_with(b"\"")
    }

    /// Whether its file marks it as text, as a workbook does for a code.
    pub(crate) fn is_marked_as_text(&self) -> bool {
        match self.syntax {
            Syntax::Csv(dialect) => dialect.marks_as_text(self.raw()),
            Syntax::Json(_) => self.is_json_string(),
        }
    }

    /// Whether a program has written it as a number, if it is one, so that its decimal mark is a point.
    #[inline]
    pub(crate) fn is_literal(&self) -> bool {
        !matches!(self.syntax, Syntax::Csv(dialect) if !dialect.is_typed)
            && !self.raw().starts_with(b"\"")
    }

    /// The value without its quotes, or `None` for an empty cell or JSON's `null`. A nested JSON
    /// value is its JSON text.
    #[inline]
    pub fn text(&self) -> Option<Cow<'a, str>> {
        let raw = &self.text[self.start..self.end];
        match raw.as_bytes().first()? {
            b'"' | b' ' | b'=' => self.syntax.unquote(raw),
            b'N' if raw == "NaN" => self.syntax.unquote(raw),
            _ => Some(Cow::Borrowed(raw)),
        }
    }

    /// The value without quotes or spaces around it, as numbers and dates are read.
    #[inline]
    pub fn trimmed(&self) -> Cow<'a, str> {
        match self.text() {
            None => Cow::Borrowed(""),
            Some(Cow::Borrowed(text)) => Cow::Borrowed(text.trim()),
            Some(Cow::Owned(text)) => Cow::Owned(text.trim().to_owned()),
        }
    }

    /// The value, if it is a number of the commonest kind.
    #[inline(always)]
    pub(crate) fn plain_number(&self) -> Option<Plain> {
        Plain::read(self.text.as_bytes(), self.start, self.end)
            .filter(|_| has_quotes(self.syntax) || !self.raw().starts_with(b"\""))
    }
}
