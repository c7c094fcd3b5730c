//! What becomes of each row of one chunk.

use crate::{
    mapping::{Records, Rules, pick, records_of},
    read::{Complaint, Table},
    record::{Counted, first_values, open_row, rows_of},
};
use anyhow::Result;
use std::ops::Range;

/// The rows of one chunk, from [`Plan::convert`](super::Plan::convert).
#[derive(Default)]
pub struct Converted {
    pub(super) rows: Vec<Entry>,
    pub(super) records: Records,
    /// The chunk, if bad rows are to be kept.
    pub(super) text: String,
    /// The length of the last row, if no line end follows it.
    pub(super) open_row: Option<u32>,
    pub(super) first_values: Option<u64>,
    /// What keeps any of the rows from being loaded.
    pub(super) obstacle: Option<anyhow::Error>,
}

/// A row of the file.
pub(super) struct Entry {
    pub hash: u64,
    pub line: u32,
    pub span: Range<u32>,
    pub fate: Fate,
}

pub(super) enum Fate {
    /// It is this one of the records.
    Good(u32),
    Bad(Box<Complaint>),
    LeftOut,
    /// It is no row, but a line such as a repeat of the header.
    Skipped,
}

pub(super) fn convert(table: &Table<'_>, rules: &Rules, keeps_text: bool) -> Converted {
    try_convert(table, rules, keeps_text)
        .unwrap_or_else(|error| Converted { obstacle: Some(error), ..Converted::default() })
}

fn try_convert(table: &Table<'_>, rules: &Rules, keeps_text: bool) -> Result<Converted> {
    let file = table.file().number;
    let (outcomes, mut records) = match &rules.options.step {
        Some(step) => step
            .apply((table, &rules.reading), |made| records_of(made, file, rules))
            .and_then(|(outcomes, records)| Ok((outcomes, records?)))?,
        None => (Vec::new(), records_of(table, file, rules)?),
    };
    let settle = |column: &str, topic| rules.convention(file, column, topic);
    let has_filters = !rules.options.filters.is_empty();
    let mut picked =
        has_filters.then(|| pick(table, (&rules.options, &rules.reading), settle)).transpose()?;
    picked.iter_mut().for_each(|picked| records.complaints.append(&mut picked.complaints));
    let is_picked = |record: &usize| {
        picked.as_ref().is_none_or(|it| it.rows.binary_search(&(*record as u32)).is_ok())
    };
    let (mut outcomes, mut lines, mut next) = (outcomes.into_iter(), table.lines(), 0..);
    let mut rows = Vec::with_capacity(table.len() + table.ragged().len());
    for (row, span, hash) in rows_of(table) {
        let outcome = match row {
            Counted::Skipped => Ok(false),
            Counted::Row => outcomes.next().unwrap_or(Ok(true)),
            Counted::Ragged(ragged) => {
                Err(Box::new(Complaint { cell: None, problem: table.complaint_about(ragged) }))
            }
        };
        let fate =
            match outcome.map(|is_kept| is_kept.then(|| next.next()).flatten().filter(is_picked)) {
                Ok(Some(record)) => {
                    records.complaints.remove(&record).map_or(Fate::Good(record as u32), Fate::Bad)
                }
                Ok(None) if matches!(row, Counted::Skipped) => Fate::Skipped,
                Ok(None) => Fate::LeftOut,
                Err(complaint) => Fate::Bad(complaint),
            };
        rows.push(Entry {
            hash,
            line: lines.at(span.start) as u32,
            span: span.start as u32..span.end as u32,
            fate,
        });
    }
    let open_row =
        open_row(table, rows.last().map(|last| last.span.start as usize..last.span.end as usize));
    let text = if keeps_text { table.text().to_owned() } else { String::new() };
    Ok(Converted {
        rows,
        records,
        text,
        open_row,
        first_values: first_values(table).pop(),
        obstacle: None,
    })
}
