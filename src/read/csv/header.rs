//! Finds where a CSV file's table starts, and its header.

use super::{
    above::{MOST_TITLE_ROWS, comments, hashed_lines},
    body::{Body, has_only_strays},
    kinds::Kind,
    sample::{Line, SAMPLE_ROWS, best_sample},
    strays::Openings,
    totals::Sums,
};
use crate::{
    Problem, Remedy,
    read::{
        FileInfo, MOST_COLUMNS, ReadOptions,
        error::Fault,
        layout::{Sniffed, Syntax, valid_prefix},
        name_key,
        table::count_lines,
    },
    value::{Marks, WrittenNumber},
};
use std::{borrow::Cow, collections::HashSet};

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
    let (text, invalid) = valid_prefix(&head[start..], is_whole);
    let is_all_valid = is_whole && invalid.is_none();
    let sample_of = |from: usize| {
        let text = &text[from..];
        // Most files show their shape in their first lines, and there may be very many files.
        after_lines(text.as_bytes(), 2 * SAMPLE_ROWS as u64)
            .map(|end| best_sample(&text[..end], delimiter, false, options))
            .filter(|sample| sample.lines.len() > MOST_TITLE_ROWS)
            .unwrap_or_else(|| best_sample(text, delimiter, is_all_valid, options))
    };
    let hashed = if options.skip.is_none() { hashed_lines(text) } else { 0 };
    let mut sample = sample_of(hashed);
    let comments = comments(&text[..hashed], &sample, !options.no_header);
    if comments < hashed {
        sample = sample_of(comments);
    }
    let invalid = invalid.map(|fault| Fault { offset: start + fault.offset, ..fault });
    let (text, start) = (&text[comments..], start + comments);
    let shifted = |fault: Fault| Fault { offset: start + fault.offset, ..fault };

    let Some(header) = sample.lines.get(sample.titles) else {
        return match sample.fault.map(shifted).or(invalid) {
            Some(fault) => Err(fault),
            None if is_whole => {
                Ok(Sniffed::Found(Box::new(FileInfo::new(Syntax::Csv(sample.dialect))), head.len()))
            }
            None => Ok(Sniffed::NeedsMore),
        };
    };
    let at_header = |problem| shifted(Fault::new(header.span.start, problem));
    let rows = &sample.lines[sample.titles + usize::from(!options.no_header)..];
    // A delimiter at the end of every line makes no column.
    let last_is_unused =
        std::iter::once(header).chain(rows).all(|line| line.used() < header.cells.len());
    let width = header.cells.len() - usize::from(last_is_unused && !options.no_header);

    let mut dialect = sample.dialect;
    let mut file = FileInfo::new(Syntax::Csv(dialect));
    file.columns =
        column_names(&header.cells[..width], options, &mut file.notes).map_err(at_header)?.into();
    let marks_of = |column: usize| {
        rows.iter().filter_map(move |row| {
            WrittenNumber::parse(row.cells.get(column)?.trim()).filter(|it| !it.looks_like_a_code)
        })
    };
    file.first_marks = (0..width)
        .map(|column| marks_of(column).fold(Marks::NONE, |marks, number| marks | number.marks))
        .collect();
    let is_skipping = sample.titles > 0 || comments > 0;
    if !options.no_header && !options.has_header {
        let doubt = doubt_about(header, rows).map_err(|mut problem| {
            problem.remedies.extend(is_skipping.then_some(Remedy::Layout));
            at_header(problem)
        })?;
        file.notes.extend(doubt.filter(|_| options.header_names.is_empty()));
    }
    if is_skipping {
        let line = count_lines(&head[..start + header.span.start]) + 1;
        file.notes.push(
            Remedy::SkipNothing.helps(format!(
                "the table starts at line {line}, and what is above it was skipped"
            )),
        );
    }
    file.header = (!options.no_header).then(|| text[header.span.clone()].to_owned());

    // A lone name, or a header of numbers, could well be a row's values too.
    let is_unmistakable = !options.no_header
        && header.filled() > 1
        && header.cells.iter().any(|cell| Kind::of(cell) == Kind::Text);
    let names = if is_unmistakable { &header.cells[..width] } else { &[] };
    dialect.openings = Openings::new(names.first(), dialect.delimiter);
    file.syntax = Syntax::Csv(dialect);
    let mut body_start = if options.no_header { header.span.start } else { header.next };
    let body = &text[body_start..];
    file.body = Body {
        header: names.iter().map(|name| name.trim().to_owned()).collect(),
        opens_with_value: header.kind_below(0, rows).is_number_or_date(),
        doubts_quotes: dialect.delimiter == b'\t' && !options.quotes && !options.no_quotes,
        pads_rows: options.pad_rows,
        totals_row: options.totals_row,
        sums: is_all_valid.then(|| Sums::of(body, &dialect, width)).flatten(),
    };
    // A load must see that such a file has no rows, and it counts the lines that are skipped later.
    if is_all_valid && (1..MOST_TITLE_ROWS).contains(&rows.len()) && has_only_strays(body, &file) {
        file.notes.push("there are no rows, and what is below the header was skipped".into());
        body_start = text.len();
    }
    Ok(Sniffed::Found(Box::new(file), start + body_start))
}

/// A note if the first row may be data, and an error if it probably is.
fn doubt_about(header: &Line<'_>, rows: &[Line<'_>]) -> Result<Option<Problem>, Problem> {
    let kinds = Vec::from_iter(header.cells.iter().map(|cell| Kind::of(cell)));
    if !kinds.iter().any(|kind| kind.is_number_or_date()) {
        return Ok(None);
    }
    let (mut has_like_value, mut has_like_number) = (false, false);
    for (column, (&kind, cell)) in kinds.iter().zip(&header.cells).enumerate() {
        let below = header.kind_below(column, rows);
        if kind != Kind::Gap && below.is_number_or_date() && kind != below {
            return Ok(None);
        }
        if kind.is_number_or_date() && (kind == below || rows.is_empty()) {
            let is_year = cell.trim().parse().is_ok_and(|year: u16| (1800..2200).contains(&year));
            has_like_value |= kind == Kind::Date || cell.contains(['.', ',']);
            has_like_number |= !is_year;
        }
    }
    if has_like_value {
        let text = "the first row looks like data, and not like a header".into();
        return Err(Problem { text, remedies: vec![Remedy::NoHeader, Remedy::HasHeader] });
    }
    let doubt = "the first row has numbers, as those below do, and was taken for the header";
    Ok((has_like_number || !kinds.contains(&Kind::Text)).then(|| Remedy::NoHeader.helps(doubt)))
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
