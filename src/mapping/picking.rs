//! Which of a table's rows pass the filters.

use super::{MappingOptions, survey::Topic};
use crate::{
    Remedy,
    columns::{Clue, Convention},
    read::{Complaint, ReadOptions, Table, quotation},
};
use anyhow::Result;
use std::collections::BTreeMap;

pub(crate) struct Picked {
    /// In order. They include those that some filter cannot judge, and that no other leaves out.
    pub rows: Vec<u32>,
    pub complaints: BTreeMap<usize, Box<Complaint>>,
}

/// `settle` says how a column's values with two readings are read.
pub(crate) fn pick(
    table: &Table<'_>,
    (options, reading): (&MappingOptions, &ReadOptions),
    settle: impl Fn(&str, Topic) -> Result<Convention>,
) -> Result<Picked> {
    let (mut rows, mut complaints) = (Vec::from_iter(0..table.len() as u32), BTreeMap::new());
    for filter in &options.filters {
        let (name, before) = (&filter.column, rows.clone());
        let (column, spelling, mut convention) =
            (table.column(name), reading.spelling(name), Convention::default());
        let clues = filter.apply(table, column, (&spelling, convention), &mut rows);
        if clues.are_doubtful() {
            convention = settle(
                name,
                if clues.has(Clue::DoubtfulDate) { Topic::Dates } else { Topic::Numbers },
            )?;
            rows.clone_from(&before);
            filter.apply(table, column, (&spelling, convention), &mut rows);
        }
        let Some(column) =
            column.filter(|_| clues.has(Clue::NotANumber) || clues.has(Clue::NotADate))
        else {
            continue;
        };
        for row in filter.incomparable(table, (&spelling, convention), &before) {
            let cell = Some((name.clone(), quotation(&table.cell(row as usize, column).trimmed())));
            let problem = Remedy::Filter.helps("is not of the kind that a filter compares it with");
            complaints.insert(row as usize, Box::new(Complaint { cell, problem }));
            rows.push(row);
        }
        rows.sort_unstable();
    }
    Ok(Picked { rows, complaints })
}
