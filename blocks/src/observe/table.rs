use std::fmt::{self, Write};
use unicode_width::UnicodeWidthStr;

/// Text with its control characters escaped, so that it cannot move a terminal's cursor.
#[doc(hidden)]
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() {
            true => printable.extend(character.escape_default()),
            false => printable.push(character),
        }
    }
    printable
}

/// Columns of text on the left, and of figures on the right.
#[doc(hidden)]
pub struct Table {
    text_columns: usize,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(text_columns: usize, headings: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut table = Self { text_columns, rows: Vec::new() };
        table.push(headings);
        table
    }

    pub fn push(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| printable(cell.as_ref())).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width_of = |column: usize| {
            self.rows.iter().filter_map(move |row| Some(row.get(column)?.width())).max()
        };
        let widths: Vec<_> = (0..).map_while(width_of).collect();
        for (number, row) in self.rows.iter().enumerate() {
            let mut line = String::new();
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                let padding = " ".repeat(width - cell.width());
                match column < self.text_columns {
                    true => write!(line, "{cell}{padding}  ")?,
                    false => write!(line, "{padding}{cell}  ")?,
                }
            }
            write!(f, "{}{}", if number == 0 { "" } else { "\n" }, line.trim_end())?;
        }
        Ok(())
    }
}
