//! Lines above a table that plainly are not part of it: comments, titles, and labelled values.

use super::{
    kinds::Kind,
    sample::{Line, Sample},
    strays::is_rule,
};
use std::collections::BTreeMap;

pub(super) const MOST_TITLE_ROWS: usize = 20;

/// The length of the opening lines that start with `#`, if any other line follows them.
pub(super) fn hashed_lines(text: &str) -> usize {
    let is_hashed = |line: &&str| line.starts_with('#') || line.trim().is_empty();
    let length = text.split_inclusive(['\n', '\r']).take_while(is_hashed).map(str::len).sum();
    if length < text.len() && text[..length].contains('#') { length } else { 0 }
}

/// How much of such lines is comments. The last may be the table's own, as `#,name` and `#fff,white`
/// are, if they fit what is `below`.
pub(super) fn comments(hashed: &str, below: &Sample<'_>, has_header: bool) -> usize {
    let Some((first, rows)) = below.lines[below.titles..].split_first() else { return 0 };
    let is_headed = has_header && first.plainly_heads(rows);
    let has_rows = rows.iter().any(|row| row.fits(first));
    let has_several = hashed.trim().contains(['\n', '\r']);
    let mut length = hashed.len();
    for text in hashed.split_inclusive(['\n', '\r']).rev() {
        if let Some(line) = Sample::read(text, below.dialect, true, false).lines.first() {
            let is_marked = text.starts_with("# ") || text.starts_with("##");
            let is_prose = line.is_padded && !first.is_padded;
            // A header may be wider than a short row, but `# a, b, c` is a sentence.
            let fits = match line.cells.len() == first.cells.len() {
                true => !is_prose || first.has_numbers_or_dates(),
                false => !is_prose && line.cells.len() >= first.used(),
            };
            if (is_headed && (is_marked || has_several)) || (!fits && (is_marked || has_rows)) {
                break;
            }
        }
        length -= text.len();
    }
    if hashed[..length].contains('#') { length } else { 0 }
}

/// How many of the first lines are above the table.
pub(super) fn count_titles(lines: &[Line<'_>]) -> usize {
    count_narrow(lines).max(count_labels(lines))
}

/// Lines such as `Account:,1234`, which may outnumber the rows below them.
fn count_labels(lines: &[Line<'_>]) -> usize {
    let is_ruled = |line: &Line<'_>| is_rule(&line.cells.concat());
    let is_marked = |line: &Line<'_>| {
        line.cells[0].trim_end().ends_with(':') || line.used() == 1 || is_ruled(line)
    };
    let is_label = |line: &&Line<'_>| {
        is_ruled(line) || (line.used() <= 2 && Kind::of(&line.cells[0]) == Kind::Text)
    };
    let labels = lines.iter().take(MOST_TITLE_ROWS).take_while(is_label).count();
    let starts_table = |&count: &usize| {
        let (above, [header, rows @ ..]) = lines.split_at(count) else { return false };
        let (is_wider, is_apart) = (header.used() > 2, header.follows_blank_line);
        let fitting = rows.iter().filter(|row| row.fits(header)).count();
        if is_marked(header) || header.filled() < header.used() || 2 * fitting < rows.len().max(1) {
            return false;
        }
        if above.iter().all(is_ruled) {
            return true;
        }
        // Pairs with no colons may be a small table of their own.
        let are_plain = above.iter().all(is_marked)
            || (is_wider && is_apart && !(count > 2 && above[0].plainly_heads(&above[1..])));
        are_plain && (is_wider || is_apart) && header.plainly_heads(rows)
    };
    (1..=labels).find(starts_table).unwrap_or(0)
}

/// How many of the first lines are plainly narrower than the table below them.
fn count_narrow(lines: &[Line<'_>]) -> usize {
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
