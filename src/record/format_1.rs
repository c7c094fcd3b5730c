//! The records that 0.1.0 wrote, and their move into this one.

use super::{ACCOUNT, FORMAT, INDEX, LoadedFile, Prefix, RUN, Record, Tally, entry_of, parse};
use crate::db::{Entry, OptionalIndex};
use anyhow::{Result, ensure};
use serde::Deserialize;
use std::collections::BTreeMap;

/// The table has all of its rows from `first_row..end_row` of one version of a file.
#[derive(Deserialize)]
struct Span {
    version: String,
    first_row: u64,
    end_row: u64,
    hash: u64,
    is_whole: bool,
    rows: u64,
    /// Some columns of its first row, and their values.
    witness: Vec<(String, String)>,
}

/// The name and the detail of each row that has not been moved yet.
fn unmoved(rows: Vec<Vec<String>>) -> Result<Vec<(String, String)>> {
    let mut unmoved = Vec::new();
    for [name, format, detail] in rows.into_iter().filter_map(|row| <[_; 3]>::try_from(row).ok()) {
        ensure!(
            format == "1" || detail.is_empty(),
            "the table's record has format {format:?}, and this version of millpond does not read that"
        );
        unmoved.extend((format == "1").then_some((name, detail)));
    }
    Ok(unmoved)
}

fn file_of(name: String, mut spans: Vec<Span>) -> LoadedFile {
    spans.sort_by_key(|span| span.first_row);
    let (mut mark, mut gaps) = (Prefix::default(), Vec::new());
    for span in &spans {
        gaps.extend((span.first_row > mark.rows).then_some(mark.rows..span.first_row));
        if span.end_row > mark.rows {
            mark = Prefix { rows: span.end_row, hash: span.hash };
        }
    }
    LoadedFile {
        id: xxhash_rust::xxh3::xxh3_64(spans[0].version.as_bytes()),
        path: name.into(),
        is_from_format_1: true,
        mark,
        sample: spans[0]
            .witness
            .iter()
            .map(|(_, value)| xxhash_rust::xxh3::xxh3_64(value.as_bytes()))
            .collect(),
        gaps: gaps.into(),
        partitions: spans.iter().all(|span| span.is_whole).then_some(0),
        tally: Tally { loaded: spans.iter().map(|span| span.rows).sum(), ..Tally::default() },
        ..LoadedFile::default()
    }
}

impl Record<'_> {
    /// The files of a table that has no claim, and its indexes that are set aside.
    pub fn loads_of_format_1(&mut self) -> Result<(Vec<LoadedFile>, Vec<OptionalIndex>)> {
        let (mut versions, mut indexes) = (BTreeMap::<_, Vec<Span>>::new(), Vec::new());
        for (name, detail) in unmoved(self.0.old_loads()?)? {
            if name.is_empty() {
                indexes.push(parse(&detail)?);
            } else {
                let span: Span = parse(&detail)?;
                versions.entry((name, span.version.clone())).or_default().push(span);
            }
        }
        Ok((versions.into_iter().map(|((name, _), spans)| file_of(name, spans)).collect(), indexes))
    }

    pub(super) fn migrate(&mut self) -> Result<()> {
        let (files, indexes) = self.loads_of_format_1()?;
        self.put_files(files.into_iter())?;
        indexes.iter().try_for_each(|index| self.0.put(INDEX, &[entry_of(&index.name, index)?]))?;
        for (name, detail) in unmoved(self.0.old_runs()?)? {
            self.0.put(RUN, &[Entry { name, detail, ..Entry::default() }])?;
        }
        self.0.move_old_accounts(ACCOUNT)?;
        self.0.retire_old(FORMAT)
    }
}
