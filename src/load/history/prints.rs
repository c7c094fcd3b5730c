//! A pass that hashes files' rows, and notes where they meet what the record knows.

use super::{Known, task::Version};
use crate::{
    load::{
        convert::{open_row, rows_of},
        survey::pass,
    },
    read::{Files, Table, base_name},
    record::{Fingerprint, Prefix},
};
use anyhow::Result;
use foldhash::{HashMap, HashSet};
use std::collections::BTreeSet;
use tokio_util::sync::CancellationToken;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

#[derive(Default)]
pub(super) struct Print {
    pub whole: Fingerprint,
    /// The recorded marks that the file agrees with, in order.
    pub marks: Vec<Prefix>,
    /// Those that it would agree with, if the last row before them were shorter.
    pub cut_marks: Vec<Prefix>,
    /// The versions at its path with which it shares a row.
    pub overlaps: BTreeSet<usize>,
}

impl Print {
    pub fn agrees_with(&self, version: &Version) -> bool {
        let has = |mark: Prefix| {
            self.marks
                .binary_search_by_key(&mark.rows, |it| it.rows)
                .is_ok_and(|at| self.marks[at] == mark)
        };
        version.iter().all(|(_, entry)| has(entry.mark))
    }
}

/// `paths` has the path of each of the files.
pub(super) async fn prints_of(
    files: Files,
    paths: &[&str],
    known: &Known,
    cancel: &CancellationToken,
) -> Result<Vec<Box<Print>>> {
    let entries = || known.versions.iter().flatten().map(|(_, entry)| entry);
    let marks: HashSet<_> = entries().map(|entry| entry.mark.hash).collect();
    // By a row's number, the lengths at which it may have been cut. Format 1 kept none, but has the name.
    let (mut cuts, mut old_ends) = (HashMap::<u64, BTreeSet<u32>>::default(), HashSet::default());
    for entry in entries() {
        entry
            .open_row
            .into_iter()
            .for_each(|length| _ = cuts.entry(entry.mark.rows).or_default().insert(length));
        old_ends.extend(entry.is_from_format_1.then_some((entry.mark.rows, &*entry.path)));
    }
    let needs_text = !cuts.is_empty() || !old_ends.is_empty();
    let digest = move |table: &Table<'_>| {
        let rows = Vec::from_iter(rows_of(table).map(|(_, span, hash)| (span, hash)));
        let open_row = open_row(table, rows.last().map(|(span, _)| span.clone()));
        (rows, open_row, if needs_text { table.text().as_bytes().to_vec() } else { Vec::new() })
    };
    let (mut prints, mut samples) =
        (Vec::<Box<Print>>::with_capacity(paths.len()), HashMap::<u64, Vec<usize>>::default());
    pass(files, cancel, digest, |part| {
        let (file, (rows, open_row, text)) = (part.file.number, part.value);
        if file == prints.len() {
            prints.push(Box::new(Print {
                whole: Fingerprint::of_header(&part.file),
                ..Print::default()
            }));
            samples = HashMap::default();
            for version in known.at(paths[file]) {
                known.versions[version][0]
                    .1
                    .sample
                    .iter()
                    .for_each(|&row| samples.entry(row).or_default().push(version));
            }
        }
        let (print, name) = (&mut prints[file], base_name(paths[file]));
        for (span, hash) in rows {
            let before = print.whole.prefix;
            print.whole.add(hash);
            print
                .marks
                .extend(Some(print.whole.prefix).filter(|prefix| marks.contains(&prefix.hash)));
            print.overlaps.extend(samples.remove(&hash).into_iter().flatten());
            let Some(row) = text.get(span).filter(|_| needs_text) else { continue };
            let mut note = |hash| {
                print
                    .cut_marks
                    .extend(Some(before.and(hash)).filter(|cut| marks.contains(&cut.hash)))
            };
            let lengths = cuts
                .get(&(before.rows + 1))
                .into_iter()
                .flat_map(|it| it.range(..row.len() as u32));
            lengths.for_each(|&length| note(xxh3_64(&row[..length as usize])));
            if old_ends.contains(&(before.rows + 1, name)) {
                let mut hasher = Xxh3::new();
                for byte in row[..row.len().saturating_sub(1)].chunks(1) {
                    hasher.update(byte);
                    note(hasher.digest());
                }
            }
        }
        print.whole.open_row = open_row;
    })
    .await?;
    Ok(prints)
}
