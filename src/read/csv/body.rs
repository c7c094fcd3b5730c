//! Decides which of a chunk's lines are rows, once their fields have been found.
//!
//! 1. A rule of dashes, a repeat of the header, a subtotal and a quote that swallows rows are
//!    judged by the line alone.
//! 2. Notices and totals are such only at the file's end. A chunk that ends in what may be one
//!    leaves those lines over, to be judged with what follows.
//! 3. All that a chunk needs from the one before is whether that ended in a blank line.

use super::{
    Dialect,
    strays::{Notice, Stray, is_rule, repeats},
    totals::{Sums, is_bare, is_labelled, is_totals},
};
use crate::{
    Problem, Remedy,
    read::{
        FileInfo, Ragged, TotalsRow,
        error::Fault,
        layout::{Extent, Syntax},
        table::{Index, Skipped, count_lines},
    },
};
use std::{borrow::Cow, ops::Range};

/// The most lines that are looked at below a table.
const MOST_LINES_BELOW: usize = 20;

/// What a file's start and the options say of the lines below its header.
#[derive(Clone, Debug, Default)]
pub(in crate::read) struct Body {
    /// The names as written, unless a row could be mistaken for them.
    pub(super) header: Vec<String>,
    /// Whether rows start with a number or a date.
    pub(super) opens_with_value: bool,
    /// Whether quotes may be mere text, as in many tab-separated files.
    pub(super) doubts_quotes: bool,
    pub pads_rows: bool,
    pub(super) totals_row: Option<TotalsRow>,
    pub(super) sums: Option<Sums>,
}

/// Where a text stands in its file.
#[derive(Clone, Copy)]
pub(in crate::read) struct Setting {
    pub follows_blank_line: bool,
    pub is_last: bool,
}

/// What a text means to those next to it.
#[derive(Clone, Copy, Default)]
pub(in crate::read) struct Edges {
    /// Whether it would be read otherwise after a blank line.
    pub minds_blank_line: bool,
    pub ends_with_blank_line: bool,
}

struct Line {
    /// The indices of its fields.
    fields: Range<usize>,
    span: Range<usize>,
    stray: Option<Stray>,
}

struct Judge<'a> {
    text: &'a str,
    separators: &'a [u32],
    dialect: &'a Dialect,
    body: &'a Body,
    width: usize,
    setting: Setting,
}

/// Leaves only rows among the rows of `index`, and shortens `extent` to what can be judged.
pub(in crate::read) fn settle(
    text: &str,
    file: &FileInfo,
    setting: Setting,
    index: &mut Index,
    extent: &mut Extent,
) -> Edges {
    index.skipped.clear();
    let Syntax::Csv(dialect) = &file.syntax else { return Edges::default() };
    let (body, width) = (&file.body, file.columns.len());
    let judge = Judge { text, separators: &index.separators, dialect, body, width, setting };
    let edges = |last: Option<&Line>, end, minds_blank_line| Edges {
        minds_blank_line,
        ends_with_blank_line: judge.is_apart(last, end),
    };

    let last = index.rows.last().map(|&first| judge.row(first));
    let all_lines = extent.lines + u64::from(!text[..extent.end].ends_with(['\n', '\r']));
    let is_clean = index.ragged.is_empty()
        && !index.may_have_strays
        && !judge.skips_subtotals()
        && !(body.doubts_quotes && all_lines > index.rows.len() as u64)
        && last.as_ref().is_none_or(|last| judge.notice(last).is_none() && !judge.is_totals(last));
    if is_clean {
        return edges(last.as_ref(), extent.end, last.is_none());
    }

    let mut lines = judge.lines(index);
    if let Some(at) = lines.iter().position(|line| judge.swallows_rows(line)) {
        let text = "a quote here joins lines that are each a whole row without it".into();
        let problem = Problem { text, remedies: vec![Remedy::NoQuotes, Remedy::Quotes] };
        extent.fault = Some(Fault::new(lines[at].span.start, problem));
        lines.truncate(at);
    }
    let may_be_below = |line: &Line| line.stray.is_some() || judge.notice(line).is_some();
    let minds_blank_line = lines.len() <= MOST_LINES_BELOW && lines.iter().all(may_be_below);
    if extent.fault.is_none() {
        judge.settle_end(&mut lines, extent);
    }
    let edges = edges(lines.last(), extent.end, minds_blank_line);
    fill(index, lines, width, body.pads_rows);
    edges
}

/// Whether the whole of what is below a header is skipped.
pub(super) fn has_only_strays(text: &str, file: &FileInfo) -> bool {
    let (mut index, setting) =
        (Index::default(), Setting { follows_blank_line: false, is_last: true });
    let mut extent = file.syntax.index(text, file.columns.len(), true, &mut index);
    settle(text, file, setting, &mut index, &mut extent);
    index.rows.is_empty() && index.ragged.is_empty() && extent.fault.is_none()
}

fn fill(index: &mut Index, lines: Vec<Line>, width: usize, pads_rows: bool) {
    let Index { separators, rows, ragged, skipped, .. } = index;
    rows.clear();
    ragged.clear();
    // Padded rows get separators of their own, after those of the text.
    separators.truncate(lines.last().map_or(0, |last| last.fields.end + 1));
    for Line { fields, span, stray } in lines {
        let (rows_before, first) = (rows.len(), fields.start as u32);
        match stray {
            Some(stray) => skipped.push(Skipped { rows_before, span, stray }),
            None if fields.len() == width => rows.push(first),
            None if fields.len() < width && pads_rows => {
                let copy = separators.len();
                separators.extend_from_within(fields);
                separators.resize(copy + width + 1, span.end as u32);
                rows.push(copy as u32);
            }
            None => ragged.push(Ragged { rows_before, span, fields: fields.len(), first }),
        }
    }
}

impl<'a> Judge<'a> {
    fn span(&self, fields: &Range<usize>) -> Range<usize> {
        self.separators[fields.start].wrapping_add(1) as usize..self.separators[fields.end] as usize
    }

    fn row(&self, first: u32) -> Line {
        let fields = first as usize..first as usize + self.width;
        Line { span: self.span(&fields), fields, stray: None }
    }

    fn cells(&self, line: &Line) -> Vec<Cow<'a, str>> {
        let cell = |field| self.dialect.unquote(&self.text[self.span(&(field..field + 1))]);
        line.fields.clone().map(|field| cell(field).unwrap_or_default()).collect()
    }

    /// The rows and the ragged rows, in order.
    fn lines(&self, index: &Index) -> Vec<Line> {
        let ragged = index.ragged.iter().map(|row| {
            let fields = row.first as usize..row.first as usize + row.fields;
            Line { fields, span: row.span.clone(), stray: None }
        });
        let mut lines =
            Vec::from_iter(index.rows.iter().map(|&first| self.row(first)).chain(ragged));
        lines.sort_by_key(|line| line.span.start);
        lines.iter_mut().for_each(|line| line.stray = self.stray(line));
        lines
    }

    fn skips_subtotals(&self) -> bool {
        self.body.totals_row == Some(TotalsRow::Skip)
            && self.body.sums.as_ref().is_some_and(|sums| sums.has_subtotals)
    }

    fn stray(&self, line: &Line) -> Option<Stray> {
        if self.skips_subtotals() && is_labelled(&self.cells(line)) {
            return Some(Stray::Totals);
        }
        if self.width < 2 || !self.dialect.openings.start(&self.text.as_bytes()[line.span.start..])
        {
            return None;
        }
        let cells = self.cells(line);
        match () {
            () if repeats(&self.body.header, &cells) => Some(Stray::Header),
            () => is_rule(&cells.concat()).then_some(Stray::Rule),
        }
    }

    fn swallows_rows(&self, line: &Line) -> bool {
        let text = &self.text[line.span.clone()];
        let is_a_row = |part: &str| part.is_empty() || part.split('\t').count() >= self.width;
        self.body.doubts_quotes
            && self.width > 1
            && memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some()
            && text.split(['\n', '\r']).all(is_a_row)
    }

    fn notice(&self, line: &Line) -> Option<Notice> {
        const LONGEST: usize = 16 << 10;
        let cells = (line.span.len() <= LONGEST).then(|| self.cells(line))?;
        Notice::of(&cells, line.fields.len() == self.width, self.body.opens_with_value)
    }

    fn is_totals(&self, line: &Line) -> bool {
        if self.body.totals_row == Some(TotalsRow::Keep) {
            return false;
        }
        let cells = self.cells(line);
        is_totals(&cells, self.body.sums.as_ref())
            || (self.body.totals_row == Some(TotalsRow::Skip) && is_bare(&cells))
    }

    /// Whether a blank line comes between a line, or else the text's start, and `offset`.
    fn is_apart(&self, before: Option<&Line>, offset: usize) -> bool {
        let line_ends = |from| count_lines(&self.text.as_bytes()[from..offset]);
        match before {
            Some(line) => line_ends(line.span.end) > 1,
            None => self.setting.follows_blank_line || line_ends(0) > 0,
        }
    }

    /// The first of the last lines that are notices.
    fn first_notice(&self, lines: &[Line]) -> Option<usize> {
        let mut first = None;
        for (at, line) in lines.iter().enumerate().rev().take(MOST_LINES_BELOW) {
            let notice = self.notice(line);
            if notice.is_none() && line.stray.is_none() {
                break;
            }
            if notice == Some(Notice::Anywhere)
                || self.is_apart(lines[..at].last(), line.span.start)
            {
                first = Some(at);
            }
        }
        first
    }

    fn settle_end(&self, lines: &mut Vec<Line>, extent: &mut Extent) {
        let below = self.first_notice(lines).unwrap_or(lines.len());
        let is_a_row = |line: &Line| {
            let fields = line.fields.len();
            line.stray.is_none()
                && (fields == self.width || (fields < self.width && self.body.pads_rows))
        };
        let totals = lines[..below]
            .iter()
            .rposition(is_a_row)
            .filter(|&at| lines.len() - at <= MOST_LINES_BELOW && self.is_totals(&lines[at]));

        if !self.setting.is_last {
            if let Some(held) = lines.drain(totals.unwrap_or(below)..).next() {
                extent.lines -= count_lines(&self.text.as_bytes()[held.span.start..extent.end]);
                extent.end = held.span.start;
            }
            return;
        }
        lines[below..].iter_mut().for_each(|line| _ = line.stray.get_or_insert(Stray::Notice));
        match (totals, self.body.totals_row) {
            (None, _) => {}
            (Some(at), None) => {
                let problem = "the last row looks like totals, which would be counted twice";
                extent.fault =
                    Some(Fault::new(lines[at].span.start, Remedy::TotalsRow.helps(problem)));
                lines.truncate(at);
            }
            // Records of loads have never counted such a row, and have counted any other.
            (Some(at), _)
                if lines[at].fields.len() == self.width && is_bare(&self.cells(&lines[at])) =>
            {
                lines.remove(at);
            }
            (Some(at), _) => lines[at].stray = Some(Stray::Totals),
        }
    }
}
