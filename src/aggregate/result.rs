//! A result that is all in memory.

use super::{
    Summary,
    output::{Form, Printer},
};
use crate::value::Decimal;
use std::{
    fmt,
    io::{self, Write},
};

/// The result of a query. It prints as a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Aggregate {
    /// The names of each key's values.
    pub group_by: Vec<String>,
    /// The names of each group's summaries.
    pub columns: Vec<String>,
    /// In the order of their keys. With nothing to group by there is exactly one.
    pub groups: Vec<Group>,
    /// The columns that were not numeric, each with the reason.
    pub left_out: Vec<(String, String)>,
    /// What a user should know about how the files were read.
    pub notes: Vec<crate::Problem>,
}

/// The rows that have one key.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Group {
    /// A value for each column that is grouped by.
    pub key: Vec<Key>,
    /// How many rows there are.
    pub rows: u64,
    /// A summary for each column.
    pub columns: Vec<Summary>,
}

/// A value that rows are grouped by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// From a column whose values are all numbers.
    Number(Decimal),
    /// From any other column.
    Text(String),
    /// No value.
    Null,
}

impl Aggregate {
    /// Writes the groups as one line of JSON. Minimums, maximums and sums have all their digits.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        self.write(&Printer::new(Form::Json, self), out)
    }

    fn write(&self, printer: &Printer, mut out: impl Write) -> io::Result<()> {
        out.write_all(&printer.opening())?;
        let (mut text, mut skipped) = (Vec::new(), printer.separator().len());
        for group in &self.groups {
            text.clear();
            printer.print(group, &mut text);
            out.write_all(&text[std::mem::take(&mut skipped)..])?;
        }
        out.write_all(printer.closing())
    }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut printer, mut text) = (Printer::new(Form::Table, self), Vec::new());
        let mut widths = printer.widths.clone();
        self.groups.iter().for_each(|group| printer.measure(group, &mut widths));
        printer.widths = widths;
        self.write(&printer, &mut text).map_err(|_| fmt::Error)?;
        f.write_str(String::from_utf8_lossy(&text).trim_suffix('\n'))
    }
}
