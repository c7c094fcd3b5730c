use crate::{Problem, Remedy};
use std::{fmt, sync::Arc};

/// The most characters of a value that a message shows.
const LONGEST_QUOTATION: usize = 60;

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file's path as it was given, or `stdin`.
    pub file: Arc<str>,
    /// From 1, as an editor counts.
    pub line: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file, self.line)
    }
}

/// Something in a file that cannot be read, and where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadError {
    /// The file and line.
    pub place: Place,
    /// The column and its value, if one cell is at fault.
    pub cell: Option<(String, String)>,
    /// What is wrong, and how to mend the file.
    pub problem: String,
    /// The options that would help.
    pub remedies: Vec<Remedy>,
}

impl ReadError {
    pub(crate) fn of_line(place: Place, problem: impl Into<Problem>) -> Self {
        let Problem { text, remedies } = problem.into();
        Self { place, cell: None, problem: text, remedies }
    }

    pub(crate) fn of_cell(
        place: Place,
        column: &str,
        value: &str,
        problem: impl Into<Problem>,
    ) -> Self {
        Self { cell: Some((column.to_owned(), quotation(value))), ..Self::of_line(place, problem) }
    }

    /// The message, less the file and the line.
    pub(crate) fn without_place(&self) -> String {
        let cell = self
            .cell
            .as_ref()
            .map_or_default(|(column, value)| format!("column {column:?}: {value:?} "));
        cell + &self.problem
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.cell.is_some() { ',' } else { ':' };
        write!(f, "{}{separator} {}", self.place, self.without_place())
    }
}

impl std::error::Error for ReadError {}

/// As much of a value as a message shows.
pub(crate) fn quotation(value: &str) -> String {
    let mut quotation: String = value.chars().take(LONGEST_QUOTATION).collect();
    if quotation.len() < value.len() {
        quotation.push('…');
    }
    quotation
}

/// Says that a column is missing, and which there are.
pub(crate) fn no_such_column<'a>(name: &str, columns: impl Iterator<Item = &'a String>) -> String {
    const MOST_LISTED: usize = 40;
    let columns: Vec<_> = columns.collect();
    match columns.split_at(columns.len().min(MOST_LISTED)) {
        ([], _) => format!("there is no column {name:?}: the input is empty"),
        (listed, []) => format!("there is no column {name:?}, only {listed:?}"),
        (listed, rest) => {
            format!("there is no column {name:?}, only {listed:?} and {} more", rest.len())
        }
    }
}

/// A job's failure as its user should see it, who never gave the blocks their names.
pub(crate) fn without_block_name(error: crate::Error) -> anyhow::Error {
    let Some(cause) = error.cause() else { return error.into() };
    copy_of(cause)
}

/// An error that has the same message, and the same type if that is one of a job's own.
pub(crate) fn copy_of(error: &anyhow::Error) -> anyhow::Error {
    let text = format!("{error:#}");
    match (error.downcast_ref::<ReadError>(), error.downcast_ref::<Problem>()) {
        (Some(error), _) => error.clone().into(),
        (_, Some(problem)) => Problem { text, remedies: problem.remedies.clone() }.into(),
        _ => anyhow::anyhow!(text),
    }
}

/// What ends the reading of a file, at a byte of the text in hand.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub offset: usize,
    pub problem: Problem,
}

impl Fault {
    pub fn new(offset: usize, problem: impl Into<Problem>) -> Self {
        Self { offset, problem: problem.into() }
    }
}

pub(crate) fn has_changed(file: &str) -> Problem {
    format!("{file} has changed while it was being read").into()
}
