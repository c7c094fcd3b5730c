//! What a load's stages know. All of it is settled before they start, but for what they report.

use super::{LoadOptions, history::Tasks, report::Report, tables::Tables};
use crate::{
    db::{Connection, Rows},
    locked,
    mapping::Rules,
    read::{Files, Place},
};
use anyhow::Result;
use std::{collections::BTreeMap, num::NonZeroU64, ops::Range};

/// A row's position has its file's number above these bits, and its own below.
const ROW_BITS: u32 = 40;

pub(super) struct Job {
    /// The files that have rows to load.
    pub files: Files,
    /// One for each of them.
    pub tasks: Tasks,
    pub options: LoadOptions,
    pub rules: Rules,
    pub tables: Tables,
    /// Names this load in the record, if it loads files again.
    pub again: Option<NonZeroU64>,
    /// The bytes that rows may take, after those for the list of files.
    pub memory: usize,
    pub report: Report,
}

impl Job {
    pub fn place(&self, position: u64, line: u64) -> Place {
        Place { file: self.files.origins()[file_and_row(position).0].name().into(), line }
    }

    /// Gives how many rows of each file the table has dropped, if any.
    pub fn insert(
        &self,
        partition: &str,
        rows: &Rows,
        connection: &mut Connection,
    ) -> Result<BTreeMap<usize, u64>> {
        let (mut table, mut dropped) = (self.tables.open(partition, connection), BTreeMap::new());
        let (Rules { columns, key, .. }, Range { start, end }) = (&self.rules, rows.positions());
        if !table.schema.may_drop_rows(key) {
            return table.insert(columns, key, rows).map(|_| dropped);
        }
        for file in file_and_row(start).0..=file_and_row(end).0 {
            let own = rows.select(position(file, 0)..position(file + 1, 0), &[])?;
            let count = (own.len() as u64).saturating_sub(table.insert(columns, key, &own)?);
            dropped.extend((count > 0).then_some((file, count)));
        }
        Ok(dropped)
    }

    pub fn take_commit_error(&self) -> Option<anyhow::Error> {
        locked(&self.report.commit_error).take()
    }
}

/// A row's place in the order of the whole load.
#[inline]
pub(super) fn position(file: usize, row: u64) -> u64 {
    (file as u64) << ROW_BITS | row
}

pub(super) fn file_and_row(position: u64) -> (usize, u64) {
    ((position >> ROW_BITS) as usize, position & ((1 << ROW_BITS) - 1))
}
