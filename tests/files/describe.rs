//! A CSV file's rows in one line of text.

use crate::support::read_every_way;
use millpond::read::ReadOptions;

/// The rows as `name=value` pairs, or the error.
pub fn describe(bytes: impl AsRef<[u8]>, set: impl FnOnce(&mut ReadOptions)) -> String {
    let mut options = ReadOptions::default();
    set(&mut options);
    let (rows, error) = read_every_way("t.csv", bytes.as_ref(), &options, &[1, 9, 23]);
    let pair = |(name, value): &(String, Option<String>)| {
        format!("{name}={}", value.as_deref().unwrap_or("∅"))
    };
    let rows: Vec<_> = rows
        .iter()
        .map(|(_, cells)| cells.iter().map(pair).collect::<Vec<_>>().join(" "))
        .collect();
    error.unwrap_or(rows.join(" / "))
}

pub fn by_default(bytes: impl AsRef<[u8]>) -> String {
    describe(bytes, |_| ())
}
