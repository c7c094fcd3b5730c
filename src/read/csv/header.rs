//! Finds a CSV file's delimiter and header, from its first lines.

use super::{Dialect, rows::Fields};
use crate::{
    Problem, Remedy,
    read::{
        FileInfo, MOST_COLUMNS, ReadOptions,
        error::Fault,
        layout::{Sniffed, Syntax, valid_prefix},
        name_key,
        table::count_lines,
    },
    value::{Marks, WrittenDate, WrittenNumber},
};
use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
    ops::Range,
};

/// In order of preference: the later ones are more often part of a value.
const DELIMITERS: [u8; 4] = *b"\t|;,";
const SAMPLE_ROWS: usize = 50;
const MOST_TITLE_ROWS: usize = 20;

/// A line that is not blank.
struct Line<'a> {
    span: Range<usize>,
    /// Where the next line starts.
    next: usize,
    cells: Vec<Cow<'a, str>>,
    follows_blank_line: bool,
    is_padded: bool,
}

impl Line<'_> {
    /// The width without blank cells at the end.
    fn used(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    fn has_numbers_or_dates(&self) -> bool {
        let is_data = |cell: &str| {
            WrittenNumber::parse(cell).is_some() || WrittenDate::parse(cell, None).is_some()
        };
        self.cells.iter().any(|cell| is_data(cell.trim()))
    }
}

/// The first lines, as one dialect reads them.
struct Sample<'a> {
    dialect: Dialect,
    lines: Vec<Line<'a>>,
    fault: Option<Fault>,
    /// How many of the lines are a title.
    titles: usize,
}

impl<'a> Sample<'a> {
    fn read(text: &'a str, dialect: Dialect, is_whole: bool, finds_titles: bool) -> Self {
        let mut separators = Vec::new();
        let fields = Fields::of(text.as_bytes(), &dialect, is_whole, &mut separators);
        let mut lines = Vec::<Line<'a>>::new();
        for line in fields
            .lines()
            .filter(|line| !line.clone().all(|field| fields.is_blank(field)))
            .take(SAMPLE_ROWS)
        {
            let span = fields.span(line.clone());
            let raw = |field| &text[fields.span(field..field + 1)];
            lines.push(Line {
                next: span.end
                    + if text[span.end..].starts_with("\r\n") {
                        2
                    } else {
                        usize::from(span.end < text.len())
                    },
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

/// How many of the first lines are plainly narrower than the table below them.
fn count_titles(lines: &[Line<'_>]) -> usize {
    let mut widths = BTreeMap::<usize, usize>::new();
    lines.iter().for_each(|line| *widths.entry(line.cells.len()).or_default() += 1);
    let Some((&usual, _)) = widths.iter().max_by_key(|(_, count)| **count) else { return 0 };
    let width =
        lines.iter().filter(|line| line.cells.len() == usual).map(Line::used).max().unwrap_or(0);

    let is_narrow = |line: &Line<'_>| {
        line.filled() < width && (line.cells.len() < width || line.filled() <= 2.max(width / 3))
    };
    let titles = lines.iter().take(MOST_TITLE_ROWS).take_while(|line| is_narrow(line)).count();
    let Some(header) = lines.get(titles).filter(|_| titles > 0) else { return 0 };
    let looks_like_a_header = !header.has_numbers_or_dates();
    let is_plain = |title: &Line<'_>| match title.cells.len() < width {
        true => {
            title.filled() * 2 < width
                || (title.filled() * 2 == width
                    && looks_like_a_header
                    && lines[titles..].iter().any(Line::has_numbers_or_dates))
        }
        // It may be a header with blank names.
        false => title.filled() * 2 < width && looks_like_a_header && header.filled() == width,
    };
    if header.follows_blank_line && (looks_like_a_header || width > 2)
        || lines[..titles].iter().all(is_plain)
    {
        titles
    } else {
        0
    }
}

pub(in crate::read) fn sniff(
    head: &[u8],
    is_whole: bool,
    options: &ReadOptions,
) -> Result<Sniffed, Fault> {
    let Some(mut start) =
        after_lines(head, options.skip.unwrap_or(0)).or(is_whole.then_some(head.len()))
    else {
        return Ok(Sniffed::NeedsMore);
    };
    let mut delimiter = options.delimiter;
    if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', named @ ..=0x7F, b'\r' | b'\n', ..] =
        head[start..]
    {
        delimiter = delimiter.or(Some(named).filter(|named| !b"\"\r\n".contains(named)));
        start += after_lines(&head[start..], 1).unwrap_or(head.len() - start);
    }
    let shifted = |fault: Fault| Fault { offset: start + fault.offset, ..fault };
    let (text, invalid) = valid_prefix(&head[start..], is_whole);

    // Most files show their shape in their first lines, and there may be very many files.
    let few_lines = after_lines(text.as_bytes(), 2 * SAMPLE_ROWS as u64)
        .map(|end| best_sample(&text[..end], delimiter, false, options));
    let sample = few_lines
        .filter(|sample| sample.lines.len() > MOST_TITLE_ROWS)
        .unwrap_or_else(|| best_sample(text, delimiter, is_whole && invalid.is_none(), options));
    let Some(header) = sample.lines.get(sample.titles) else {
        return match sample.fault.or(invalid) {
            Some(fault) => Err(shifted(fault)),
            None if is_whole => {
                Ok(Sniffed::Found(Box::new(FileInfo::new(Syntax::Csv(sample.dialect))), head.len()))
            }
            None => Ok(Sniffed::NeedsMore),
        };
    };

    let mut file = FileInfo::new(Syntax::Csv(sample.dialect));
    let rows = &sample.lines[sample.titles + usize::from(!options.no_header)..];
    // A delimiter at the end of every line makes no column.
    let last_is_unused =
        std::iter::once(header).chain(rows).all(|line| line.used() < header.cells.len());
    let width = header.cells.len() - usize::from(last_is_unused && !options.no_header);
    file.columns = column_names(&header.cells[..width], options, &mut file.notes)
        .map_err(|problem| shifted(Fault::new(header.span.start, problem)))?
        .into();
    let marks_of = |column: usize| {
        rows.iter().filter_map(move |row| {
            WrittenNumber::parse(row.cells.get(column)?.trim()).filter(|it| !it.looks_like_a_code)
        })
    };
    file.first_marks = (0..width)
        .map(|column| marks_of(column).fold(Marks::NONE, |marks, number| marks | number.marks))
        .collect();
    let is_number = |name: &String| WrittenNumber::parse(name).is_some();
    if !options.no_header && options.header_names.is_empty() && file.columns.iter().all(is_number) {
        let doubt = "the first row is all numbers, and was taken for the header";
        file.notes.push(Remedy::NoHeader.helps(doubt));
    }
    if sample.titles > 0 {
        let line = count_lines(&head[..start + header.span.start]) + 1;
        file.notes.push(Remedy::SkipNothing.helps(format!(
            "the table starts at line {line}, and what is above it was skipped as a title"
        )));
    }
    file.header = (!options.no_header).then(|| text[header.span.clone()].to_owned());
    Ok(Sniffed::Found(
        Box::new(file),
        start + if options.no_header { header.span.start } else { header.next },
    ))
}

fn best_sample<'a>(
    text: &'a str,
    delimiter: Option<u8>,
    is_whole: bool,
    options: &ReadOptions,
) -> Sample<'a> {
    let finds_titles = options.skip.is_none() && !options.no_header;
    let read = |delimiter, is_padded| {
        Sample::read(
            text,
            Dialect { delimiter, escape: options.escape, is_padded },
            is_whole,
            finds_titles,
        )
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

/// The offset after `count` line ends.
fn after_lines(text: &[u8], count: u64) -> Option<usize> {
    let mut ends = memchr::memchr2_iter(b'\n', b'\r', text)
        .filter(|&at| text[at] == b'\n' || text.get(at + 1).is_some_and(|&next| next != b'\n'));
    count.checked_sub(1).map_or(Some(0), |index| Some(ends.nth(index as usize)? + 1))
}

fn column_names(
    header: &[Cow<'_, str>],
    options: &ReadOptions,
    notes: &mut Vec<Problem>,
) -> Result<Vec<String>, Problem> {
    if header.len() > MOST_COLUMNS {
        return Err(format!("there are more than {MOST_COLUMNS} columns").into());
    }
    let given = &options.header_names;
    if !given.is_empty() && given.len() != header.len() {
        return Err(Remedy::HeaderNames.helps(format!(
            "{} names are given, but there are {} columns",
            given.len(),
            header.len()
        )));
    }
    let written = |index: usize| match given.get(index) {
        Some(name) => name.trim(),
        None if options.no_header => "",
        None => header[index].trim(),
    };
    let as_written: HashSet<_> = (0..header.len()).map(|index| name_key(written(index))).collect();
    let (mut taken, mut renamed) = (HashSet::new(), Vec::new());
    let names = (0..header.len()).map(|index| {
        let name = written(index);
        if !name.is_empty() && taken.insert(name_key(name)) {
            return name.to_owned();
        }
        let stem = if name.is_empty() { format!("column{}", index + 1) } else { name.to_owned() };
        let mut choices =
            std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}_{number}")));
        let free = choices.find(|choice| {
            !as_written.contains(&name_key(choice)) && taken.insert(name_key(choice))
        });
        let free = free.expect("there are more choices than columns");
        renamed.push(format!("{name:?} (column {}) is called {free:?}", index + 1));
        free
    });
    let names = names.collect();
    if !renamed.is_empty() && !options.no_header {
        let more = renamed.drain(renamed.len().min(5)..).count();
        let more = if more > 0 { format!(", and {more} more") } else { String::new() };
        notes.push(
            format!("blank or repeated headers were renamed: {}{more}", renamed.join(", ")).into(),
        );
    }
    Ok(names)
}
