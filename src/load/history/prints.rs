//! A pass that hashes files' rows, and notes where they meet what the record knows.

use super::known::Known;
use crate::{
    Remedy,
    mapping::pass,
    read::{Files, Table, base_name},
    record::{Counted, Fingerprint, Prefix, first_values, open_row, rows_of},
};
use anyhow::Result;
use foldhash::{HashMap, HashSet};
use std::{collections::BTreeSet, mem};
use tokio_util::sync::CancellationToken;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

#[derive(Default)]
pub(super) struct Print {
    pub whole: Fingerprint,
    /// The recorded marks that the file agrees with, in order.
    pub marks: Box<[Prefix]>,
    /// Those that it would agree with, if the last row before them were shorter.
    pub cut_marks: Box<[Prefix]>,
    /// The versions at its path with which it shares a row.
    pub overlaps: Box<[usize]>,
}

impl Print {
    pub fn agrees_with(&self, known: &Known, version: usize) -> bool {
        let has = |mark: Prefix| {
            self.marks
                .binary_search_by_key(&mark.rows, |it| it.rows)
                .is_ok_and(|at| self.marks[at] == mark)
        };
        // A copy stands for no rows of its own, so nothing can be added to it.
        let may_extend =
            !known.first(version).is_copy || known.first(version).mark == self.whole.prefix;
        may_extend && known.entries(version).iter().all(|(_, entry)| has(entry.mark))
    }
}

/// What to look out for in the files.
pub(super) struct Lookout<'a> {
    known: &'a Known,
    cancel: &'a CancellationToken,
    marks: HashSet<u64>,
    /// By a row's number, the lengths at which it may have been cut.
    cuts: HashMap<u64, BTreeSet<u32>>,
    /// The rows at which files of format 1 end, and their names. It kept no lengths.
    old_ends: HashSet<(u64, &'a str)>,
}

impl<'a> Lookout<'a> {
    pub fn new(known: &'a Known, cancel: &'a CancellationToken) -> Self {
        let (marks, cuts, old_ends) = Default::default();
        let mut lookout = Self { known, cancel, marks, cuts, old_ends };
        for (_, entry) in known.versions().flat_map(|version| known.entries(version)) {
            lookout.marks.insert(entry.mark.hash);
            entry.open_row.inspect(|&length| {
                _ = lookout.cuts.entry(entry.mark.rows).or_default().insert(length)
            });
            lookout
                .old_ends
                .extend(entry.is_from_format_1.then_some((entry.mark.rows, &*entry.path)));
        }
        lookout
    }

    /// Gives each file's print to `keep`. `paths` has their paths.
    pub async fn read(
        &self,
        files: Files,
        paths: &[&str],
        mut keep: impl FnMut(Print),
    ) -> Result<()> {
        let (known, needs_text) = (self.known, !self.cuts.is_empty() || !self.old_ends.is_empty());
        let digest = move |table: &Table<'_>| {
            let rows = Vec::from_iter(
                rows_of(table)
                    .map(|(row, span, hash)| (span, hash, matches!(row, Counted::Skipped))),
            );
            let open_row = open_row(table, rows.last().map(|(span, ..)| span.clone()));
            // 0.1.0 may have taken the first row for a header.
            let first_rows = if needs_text { table.len().min(2) } else { 0 };
            let first_row = (0..first_rows).flat_map(|row| table.cells(row));
            let first_cells = Vec::from_iter(
                first_row.filter_map(|(_, cell)| Some(xxh3_64(cell.text()?.as_bytes()))),
            );
            (
                rows,
                open_row,
                (first_cells, first_values(table)),
                if needs_text { table.text().as_bytes().to_vec() } else { Vec::new() },
            )
        };
        let (mut whole, mut samples) = (None, HashMap::<u64, Vec<usize>>::default());
        let (mut marks, mut cut_marks, mut overlaps) = (Vec::new(), Vec::new(), BTreeSet::new());
        pass(files, self.cancel, digest, |part| {
            let (path, (rows, open_row, (first_cells, values), text)) =
                (paths[part.file.number], part.value);
            let read = whole.get_or_insert_with(|| {
                for version in known.near(path) {
                    known
                        .first(version)
                        .sample
                        .iter()
                        .for_each(|&row| samples.entry(row).or_default().push(version));
                }
                Fingerprint::of_header(&part.file)
            });
            // Format 1's sample is some values of the first row, which may be a line that is now skipped.
            let skips_lines =
                || part.file.notes.iter().any(|note| note.remedies.contains(&Remedy::SkipNothing));
            let has_first_row = |sample: &[u64]| {
                !sample.is_empty()
                    && (skips_lines() || sample.iter().all(|it| first_cells.contains(it)))
            };
            let old = known
                .old_namesakes(path)
                .take_while(|_| read.prefix.rows == 0 && known.at(path).next().is_none());
            overlaps
                .extend(old.filter(|&version| has_first_row(&known.first(version).sample)).take(1));
            if read.first_values.is_none() {
                overlaps.extend(values.iter().filter_map(|hash| samples.remove(hash)).flatten());
                read.first_values = values.last().copied();
            }
            for (span, hash, is_skipped) in rows {
                if needs_text {
                    self.find_cuts(read.prefix, &text[span], base_name(path), &mut cut_marks);
                }
                read.add(hash, is_skipped);
                marks.extend(Some(read.prefix).filter(|prefix| self.marks.contains(&prefix.hash)));
                overlaps.extend(samples.remove(&hash).into_iter().flatten());
            }
            read.open_row = open_row;
            if let Some(whole) = whole.take_if(|_| part.is_last) {
                let (marks, cut_marks) =
                    (mem::take(&mut marks).into(), mem::take(&mut cut_marks).into());
                keep(Print {
                    whole,
                    marks,
                    cut_marks,
                    overlaps: mem::take(&mut overlaps).into_iter().collect(),
                });
                samples = HashMap::default();
            }
        })
        .await
    }

    fn find_cuts(&self, before: Prefix, row: &[u8], name: &str, found: &mut Vec<Prefix>) {
        let mut note = |hash| {
            found.extend(Some(before.and(hash)).filter(|cut| self.marks.contains(&cut.hash)))
        };
        let lengths = self
            .cuts
            .get(&(before.rows + 1))
            .into_iter()
            .flat_map(|it| it.range(..row.len() as u32));
        lengths.for_each(|&length| note(xxh3_64(&row[..length as usize])));
        if self.old_ends.contains(&(before.rows + 1, name)) {
            let mut hasher = Xxh3::new();
            for byte in row[..row.len().saturating_sub(1)].chunks(1) {
                hasher.update(byte);
                note(hasher.digest());
            }
        }
    }
}
