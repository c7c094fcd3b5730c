//! Groups as text: a table, JSON or CSV.

use super::{Aggregate, Group, Key, Summary};
use crate::{printable, value::Decimal};
use std::{fmt::NumBuffer, io::Write};
use unicode_width::UnicodeWidthStr;

/// In a table, a number with more decimals than this is taken for a float, and shown as one.
const MOST_DECIMALS_OF_AN_AMOUNT: i64 = 8;

const HEADINGS: [&str; 8] = ["column", "rows", "count", "nulls", "min", "max", "sum", "mean"];

/// How a result is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// Aligned lines, one for each group and column.
    Table,
    /// One line, with every digit.
    Json,
    /// The table's rows with every digit, and no text that a spreadsheet would run as a formula.
    Csv,
}

/// Of a table's columns.
#[derive(Clone)]
pub(super) struct Widths(Vec<usize>);

impl Widths {
    pub fn widen(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(width, other)| *width = (*width).max(*other));
    }
}

/// Text to be printed is gathered in `Vec`s, to which writing cannot fail.
#[derive(Clone)]
pub(super) struct Printer {
    form: Form,
    /// The names, as this form writes them.
    group_by: Vec<Vec<u8>>,
    columns: Vec<Vec<u8>>,
    /// Those of the headings, until the groups have been measured.
    pub widths: Widths,
}

impl Printer {
    pub fn new(form: Form, outline: &Aggregate) -> Self {
        let written = |name: &String| {
            let mut text = Vec::new();
            form.push_text(&mut text, name);
            text
        };
        let [group_by, columns] = [&outline.group_by, &outline.columns]
            .map(|names| names.iter().map(written).collect::<Vec<_>>());
        let mut printer = Self { form, group_by, columns, widths: Widths(Vec::new()) };
        printer.widths = Widths(printer.headings().map(width).collect());
        printer
    }

    fn headings(&self) -> impl Iterator<Item = &[u8]> {
        self.group_by.iter().map(Vec::as_slice).chain(HEADINGS.map(str::as_bytes))
    }

    pub fn opening(&self) -> Vec<u8> {
        let mut out = Vec::new();
        match self.form {
            Form::Json => out.extend(br#"{"groups":["#),
            _ => self.push_row(&mut out, self.headings()),
        }
        out
    }

    /// What each group's text starts with. It is left out of the first.
    pub fn separator(&self) -> &'static [u8] {
        if self.form == Form::Json { b"," } else { b"" }
    }

    pub fn closing(&self) -> &'static [u8] {
        if self.form == Form::Json { b"]}\n" } else { b"" }
    }

    pub fn measure(&self, group: &Group, Widths(widths): &mut Widths) {
        self.for_each_row(group, |row| {
            widths.iter_mut().zip(row.cells()).for_each(|(it, cell)| *it = width(cell).max(*it));
        });
    }

    pub fn print(&self, group: &Group, out: &mut Vec<u8>) {
        match self.form {
            Form::Json => self.push_object(group, out),
            Form::Csv => self.for_each_row(group, |row| {
                out.extend_from_slice(&row.text[..row.text.len() - 1]);
                out.push(b'\n');
            }),
            Form::Table => self.for_each_row(group, |row| self.push_row(out, row.cells())),
        }
    }

    fn push_object(&self, group: &Group, out: &mut Vec<u8>) {
        let member = |out: &mut Vec<u8>, index: usize, name: &[u8]| {
            out.extend((index > 0).then_some(b','));
            out.extend_from_slice(name);
            out.push(b':');
        };
        out.extend(br#",{"key":{"#);
        for (index, (name, key)) in self.group_by.iter().zip(&group.key).enumerate() {
            member(out, index, name);
            Form::Json.push_key(out, key);
        }
        out.extend(br#"},"rows":"#);
        push_count(out, group.rows);
        out.extend(br#","columns":{"#);
        for (index, (name, summary)) in self.columns.iter().zip(&group.columns).enumerate() {
            member(out, index, name);
            out.extend(br#"{"count":"#);
            push_count(out, summary.count);
            out.extend(br#","nulls":"#);
            push_count(out, summary.nulls);
            out.extend(br#","min":"#);
            Form::Json.push_figure(out, summary.min.as_ref());
            out.extend(br#","max":"#);
            Form::Json.push_figure(out, summary.max.as_ref());
            out.extend(br#","sum":"#);
            Form::Json.push_figure(out, summary.sum.as_ref());
            out.extend(br#","mean":"#);
            Form::Json.push_mean(out, summary.mean);
            out.push(b'}');
        }
        out.extend(b"}}");
    }

    /// A row for each column, or with no columns one that only counts the rows.
    fn for_each_row(&self, group: &Group, mut visit: impl FnMut(&Row)) {
        let (form, keys) = (self.form, group.key.len());
        let ends = Vec::with_capacity(keys + HEADINGS.len());
        let mut row = Row { text: Vec::with_capacity(256), ends };
        group.key.iter().for_each(|key| row.push(|out| form.push_key(out, key)));
        if self.columns.is_empty() {
            row.push(|_| ());
            row.push(|out| push_count(out, group.rows));
            (2..HEADINGS.len()).for_each(|_| row.push(|_| ()));
            visit(&row);
        }
        for (name, summary) in self.columns.iter().zip(&group.columns) {
            let Summary { count, nulls, min, max, sum, mean } = summary;
            row.ends.truncate(keys);
            row.text.truncate(row.ends.last().copied().unwrap_or(0));
            row.push(|out| out.extend_from_slice(name));
            for count in [group.rows, *count, *nulls] {
                row.push(|out| push_count(out, count));
            }
            for figure in [min, max, sum] {
                row.push(|out| form.push_figure(out, figure.as_ref()));
            }
            row.push(|out| form.push_mean(out, *mean));
            visit(&row);
        }
    }

    fn push_row<'a>(&self, out: &mut Vec<u8>, cells: impl Iterator<Item = &'a [u8]>) {
        if self.form == Form::Csv {
            for cell in cells {
                out.extend_from_slice(cell);
                out.push(b',');
            }
            out.pop();
            return out.push(b'\n');
        }
        let pad = |out: &mut Vec<u8>, spaces: usize| out.resize(out.len() + spaces, b' ');
        for (column, (cell, full)) in cells.zip(&self.widths.0).enumerate() {
            let (spare, is_text) = (full - width(cell), column <= self.group_by.len());
            pad(out, if is_text { 0 } else { spare });
            out.extend_from_slice(cell);
            pad(out, if is_text { spare + 2 } else { 2 });
        }
        out.truncate(out.trim_ascii_end().len());
        out.push(b'\n');
    }
}

/// The cells of a line of a table or of CSV, each with a comma after it.
struct Row {
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Row {
    fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.text);
        self.text.push(b',');
        self.ends.push(self.text.len());
    }

    fn cells(&self) -> impl Iterator<Item = &[u8]> {
        self.ends
            .iter()
            .scan(0, |start, &end| Some(&self.text[std::mem::replace(start, end)..end - 1]))
    }
}

impl Form {
    fn push_text(self, out: &mut Vec<u8>, text: &str) {
        match self {
            Self::Table => out.extend(printable(text).as_bytes()),
            Self::Json => _ = serde_json::to_writer(out, text),
            Self::Csv => push_field(out, text),
        }
    }

    fn push_key(self, out: &mut Vec<u8>, key: &Key) {
        match key {
            Key::Number(number) => push_decimal(out, number),
            Key::Text(text) => self.push_text(out, text),
            Key::Null if self == Self::Table => out.extend(b"NULL"),
            Key::Null => self.push_figure(out, None),
        }
    }

    #[inline]
    fn push_figure(self, out: &mut Vec<u8>, figure: Option<&Decimal>) {
        match figure {
            Some(it) if self == Self::Table && it.decimals() > MOST_DECIMALS_OF_AN_AMOUNT => {
                self.push_mean(out, Some(it.to_f64()));
            }
            Some(number) => push_decimal(out, number),
            None if self == Self::Json => out.extend(b"null"),
            None => {}
        }
    }

    fn push_mean(self, out: &mut Vec<u8>, mean: Option<f64>) {
        match mean {
            // Where no exponent is needed, JSON's quicker printer gives the same as Rust's.
            Some(mean) if self == Self::Json || (1e-4..1e15).contains(&mean.abs()) => {
                _ = serde_json::to_writer(out, &mean);
            }
            Some(mean) => _ = write!(out, "{mean:?}"),
            None => self.push_figure(out, None),
        }
    }
}

/// Text as a CSV field. A spreadsheet would take it for a formula if it began with a sign, so an
/// apostrophe then goes first.
fn push_field(out: &mut Vec<u8>, text: &str) {
    let is_plain = |character: char| character.is_alphanumeric() || " -_.:".contains(character);
    if text.starts_with(char::is_alphabetic) && text.chars().all(is_plain) {
        return out.extend(text.as_bytes());
    }
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let field = [if is_formula { "'" } else { "" }, text].concat();
    // With quotes, no semicolon or tab can start a cell of its own where that is the delimiter.
    let mut builder = csv::WriterBuilder::new();
    builder.quote_style(csv::QuoteStyle::Always).buffer_capacity(128);
    _ = builder.from_writer(&mut *out).write_record([field]);
    out.pop();
}

fn width(cell: &[u8]) -> usize {
    if cell.is_ascii() { cell.len() } else { String::from_utf8_lossy(cell).width() }
}

#[inline]
fn push_count(out: &mut Vec<u8>, count: u64) {
    match count {
        ..10 => out.push(b'0' + count as u8),
        _ => out.extend(count.format_into(&mut NumBuffer::new()).as_bytes()),
    }
}

/// The same as its `Display`, which is too slow for millions of figures.
fn push_decimal(out: &mut Vec<u8>, number: &Decimal) {
    let Some((mantissa, decimals @ 0..)) = number.as_small() else {
        return out.extend(number.to_string().as_bytes());
    };
    let mut buffer = NumBuffer::new();
    let (digits, decimals) = (mantissa.unsigned_abs().format_into(&mut buffer), decimals as usize);
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(decimals));
    out.extend((mantissa < 0).then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if decimals > 0 {
        out.push(b'.');
        out.resize(out.len() + decimals - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}
