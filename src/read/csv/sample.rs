//! A file's first lines, and the dialect that makes the best table of them.

use super::{Dialect, above::count_titles, kinds::Kind, rows::Fields};
use crate::read::{MOST_COLUMNS, ReadOptions, error::Fault};
use std::{borrow::Cow, ops::Range};

/// In order of preference: the later ones are more often part of a value.
const DELIMITERS: [u8; 4] = *b"\t|;,";
pub(super) const SAMPLE_ROWS: usize = 50;

/// A line that is not blank.
pub(super) struct Line<'a> {
    pub span: Range<usize>,
    /// Where the next line starts.
    pub next: usize,
    pub cells: Vec<Cow<'a, str>>,
    pub follows_blank_line: bool,
    /// Whether a space follows each delimiter.
    pub is_padded: bool,
}

impl Line<'_> {
    /// The width without blank cells at the end.
    pub fn used(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }

    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    pub fn has_numbers_or_dates(&self) -> bool {
        self.cells.iter().any(|cell| Kind::of(cell).is_number_or_date())
    }

    /// Whether it could be a row under this header.
    pub fn fits(&self, header: &Self) -> bool {
        self.cells.len() >= header.used() && self.used() <= header.cells.len()
    }

    /// The kind of one of this header's columns. A lone cell may be a notice, and has no say.
    pub fn kind_below(&self, column: usize, rows: &[Self]) -> Kind {
        let has_a_say = |row: &&Self| row.fits(self) && (row.filled() > 1 || self.used() == 1);
        Kind::of_most(
            rows.iter().filter(has_a_say).filter_map(|row| Some(&**row.cells.get(column)?)),
        )
    }

    /// Whether it is all names, and one of them stands over numbers or dates.
    pub fn plainly_heads(&self, rows: &[Self]) -> bool {
        let names_values = |(column, cell): (usize, &Cow<'_, str>)| {
            Kind::of(cell) == Kind::Text && self.kind_below(column, rows).is_number_or_date()
        };
        !self.has_numbers_or_dates() && self.cells.iter().enumerate().any(names_values)
    }
}

/// The first lines, as one dialect reads them.
pub(super) struct Sample<'a> {
    pub dialect: Dialect,
    pub lines: Vec<Line<'a>>,
    pub fault: Option<Fault>,
    /// How many of the lines are above the table.
    pub titles: usize,
}

impl<'a> Sample<'a> {
    pub fn read(text: &'a str, dialect: Dialect, is_whole: bool, finds_titles: bool) -> Self {
        let mut separators = Vec::new();
        let fields = Fields::of(text.as_bytes(), &dialect, is_whole, &mut separators);
        let mut lines = Vec::<Line<'a>>::new();
        for line in fields.lines().filter(|line| !fields.are_blank(line.clone())).take(SAMPLE_ROWS)
        {
            let span = fields.span(line.clone());
            let raw = |field| &text[fields.span(field..field + 1)];
            let line_end = if text[span.end..].starts_with("\r\n") { 2 } else { 1 };
            lines.push(Line {
                next: text.len().min(span.end + line_end),
                cells: line
                    .clone()
                    .take(MOST_COLUMNS + 1)
                    .map(|field| dialect.unquote(raw(field)).unwrap_or_default())
                    .collect(),
                follows_blank_line: lines.last().is_some_and(|last| last.next < span.start),
                is_padded: line.len() > 1
                    && line
                        .skip(1)
                        .all(|field| raw(field).starts_with(' ') || raw(field).is_empty()),
                span,
            });
        }
        let titles = if finds_titles { count_titles(&lines) } else { 0 };
        Self { dialect, lines, fault: fields.extent.fault, titles }
    }

    /// Higher is more like a table: a header of several columns, and rows that fit it.
    fn rank(&self) -> (bool, usize, std::cmp::Reverse<usize>) {
        let Some((header, rows)) = self.lines[self.titles..].split_first() else {
            return Default::default();
        };
        let width = header.cells.len();
        let fitting =
            rows.iter().filter(|row| row.cells.len() >= width && row.used() <= width).count();
        let percent = (100 * (fitting + 1)) / (rows.len() + 1 + usize::from(self.fault.is_some()));
        (width > 1 && percent >= 50, percent / 10, std::cmp::Reverse(self.titles))
    }
}

pub(super) fn best_sample<'a>(
    text: &'a str,
    delimiter: Option<u8>,
    is_whole: bool,
    options: &ReadOptions,
) -> Sample<'a> {
    let finds_titles = options.skip.is_none() && !options.no_header;
    let read = |delimiter, is_padded| {
        Sample::read(text, Dialect::new(delimiter, is_padded, options), is_whole, finds_titles)
    };
    let present =
        DELIMITERS.into_iter().filter(|&byte| byte == b',' || text.as_bytes().contains(&byte));
    let candidates: Vec<_> = delimiter.map_or_else(|| present.collect(), |given| vec![given]);
    let samples = candidates.into_iter().map(|delimiter| {
        let padded = read(delimiter, true);
        let is_padded = delimiter != b' '
            && padded.lines.get(padded.titles..).is_some_and(|lines| {
                !lines.is_empty()
                    && lines.iter().take(2).all(|line| line.is_padded && line.cells.len() > 1)
            });
        if is_padded { padded } else { read(delimiter, false) }
    });
    // A header that some delimiter splits is not one column, even if the rows do not fit it.
    let splits = |sample: &Sample<'_>| {
        sample.lines.get(sample.titles).is_some_and(|header| header.cells.len() > 1)
    };
    samples
        .rev()
        .max_by_key(|sample| (splits(sample), sample.rank()))
        .expect("there is always a candidate")
}
