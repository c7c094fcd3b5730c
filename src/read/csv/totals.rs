//! Telling a last row of totals from a row that only has the word in it.

use super::{
    Dialect,
    kinds::{Kind, amount},
    rows::Fields,
};
use crate::value::{Mark, WrittenNumber};
use std::borrow::Cow;

const LABELS: [&str; 9] =
    ["total", "totals", "subtotal", "sum", "summe", "gesamt", "gesamtsumme", "totale", "totaal"];
const MARKS: [Mark; 2] = [Mark::Point, Mark::Comma];

/// How many of a file's last bytes are searched for a label, before its columns are added up.
const TAIL: usize = 4096;

/// Each column's sum by either decimal mark. Only a file that is read whole at its start has them,
/// since a large one would have to be read twice.
#[derive(Clone, Debug)]
pub(super) struct Sums {
    /// Less the rows that are labelled as totals.
    unlabelled: Vec<[f64; 2]>,
    /// Less only the last of those. The others may be rows that happen to have the word.
    but_for_the_last: Vec<[f64; 2]>,
    /// Whether the last adds up only without the others, so that they are totals too.
    pub has_subtotals: bool,
}

impl Sums {
    pub fn of(body: &str, dialect: &Dialect, width: usize) -> Option<Self> {
        let tail =
            body[body.floor_char_boundary(body.len().saturating_sub(TAIL))..].to_ascii_lowercase();
        LABELS.iter().find(|label| tail.contains(*label))?;
        let (mut unlabelled, mut but_for_the_last) = (vec![[0.0; 2]; width], vec![[0.0; 2]; width]);
        let (mut last, mut separators) = (Vec::new(), Vec::new());
        let fields = Fields::of(body.as_bytes(), dialect, true, &mut separators);
        for line in fields.lines() {
            let cell = |field| dialect.unquote(&body[fields.span(field..field + 1)]);
            let cells = Vec::from_iter(line.take(width).map(|it| cell(it).unwrap_or_default()));
            if is_labelled(&cells) && cells.len() == width {
                add(&mut but_for_the_last, &std::mem::replace(&mut last, cells));
            } else if !is_labelled(&cells) {
                add(&mut unlabelled, &cells);
                add(&mut but_for_the_last, &cells);
            }
        }
        let has_subtotals = are_in(&unlabelled, &last) && !are_in(&but_for_the_last, &last);
        Some(Self { unlabelled, but_for_the_last, has_subtotals })
    }
}

fn add(sums: &mut [[f64; 2]], cells: &[Cow<'_, str>]) {
    for (sum, cell) in sums.iter_mut().zip(cells) {
        let values = values(cell).unwrap_or_default();
        *sum = [sum[0] + values[0], sum[1] + values[1]];
    }
}

fn are_in(sums: &[[f64; 2]], cells: &[Cow<'_, str>]) -> bool {
    // The rows may have been rounded after they were added up.
    let is_near =
        |(sum, value): (&f64, f64)| value != 0.0 && (sum - value).abs() <= value.abs() / 500.0;
    let is_sum = |(sums, cell): (&[f64; 2], &Cow<'_, str>)| {
        values(cell).is_some_and(|values| sums.iter().zip(values).any(is_near))
    };
    sums.iter().zip(cells).any(is_sum)
}

fn values(cell: &str) -> Option<[f64; 2]> {
    amount(cell.trim()).map(|number| MARKS.map(|mark| number.value(mark).to_f64()))
}

fn is_label_word(word: &str) -> bool {
    LABELS.iter().any(|label| label.eq_ignore_ascii_case(word))
}

fn words(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(|it: char| !it.is_alphabetic()).filter(|word| !word.is_empty())
}

pub(super) fn is_labelled(cells: &[Cow<'_, str>]) -> bool {
    cells.iter().any(|cell| cell.len() < 80 && words(cell).any(is_label_word))
}

/// Whether a row is `Total` or the like, and then nothing but numbers and blanks.
pub(super) fn is_bare(cells: &[Cow<'_, str>]) -> bool {
    let mut cells = cells.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty());
    let is_label = |cell: &str| {
        ["total", "totals", "grand total", "sum"]
            .contains(&cell.trim_end_matches(':').to_lowercase().as_str())
    };
    cells.next().is_some_and(is_label) && cells.all(|cell| WrittenNumber::parse(cell).is_some())
}

/// Whether a row is one of totals, if it is the last.
pub(super) fn is_totals(cells: &[Cow<'_, str>], sums: Option<&Sums>) -> bool {
    if !is_labelled(cells) {
        return false;
    }
    let count = |kind| cells.iter().filter(|cell| Kind::of(cell) == kind).count();
    let has_gaps = count(Kind::Gap) > 0;
    match sums {
        // A company may be called Total, but its row has no gaps.
        Some(sums) => {
            are_in(&sums.unlabelled, cells)
                || are_in(&sums.but_for_the_last, cells)
                || (has_gaps && is_bare(cells))
        }
        None => {
            let ends_in_label = |cell: &Cow<'_, str>| words(cell).last().is_some_and(is_label_word);
            let has_label_alone = count(Kind::Text) == 1 && count(Kind::Number) > 0;
            let is_unlike_a_row =
                has_gaps || (count(Kind::Date) == 0 && cells.iter().any(ends_in_label));
            let is_only_a_label = |cell: &Cow<'_, str>| {
                words(cell).any(is_label_word)
                    && words(cell).all(|it| is_label_word(it) || it.eq_ignore_ascii_case("grand"))
            };
            let opens_with_label =
                cells.iter().find(|cell| Kind::of(cell) != Kind::Gap).is_some_and(is_only_a_label);
            is_bare(cells)
                || (has_label_alone && is_unlike_a_row)
                || (opens_with_label && count(Kind::Number) > 0 && count(Kind::Date) == 0)
        }
    }
}
