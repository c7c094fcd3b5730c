//! The recorded files, found by their paths and hashes in a time that their number does not change.
//!
//! A version is one loaded file: the entries of its partitions, which have one id.

use super::task::Past;
use crate::{
    mapping::Partition,
    read::{COMPRESSED_ENDINGS, base_name, without_compression},
    record::LoadedFile,
};
use foldhash::{HashMap, HashSet};
use std::{cmp::Reverse, ops::Range};

pub(in crate::load) type Entries = Vec<(Partition, LoadedFile)>;

/// A file's name, less any compression.
pub(super) fn stem(path: &str) -> &str {
    without_compression(base_name(path))
}

#[derive(Default)]
pub(super) struct Known {
    /// In the order of their ids. Of a version's, the one that has come furthest is the first.
    entries: Entries,
    /// Where each version's begin, and where the last one's end.
    starts: Vec<u32>,
    /// The versions, in the order of their paths and hashes.
    by_path: Vec<u32>,
    /// Whether each stands for one of the files already.
    taken: Vec<bool>,
    /// By their hashes, those that may have moved.
    free: HashMap<u64, Vec<usize>>,
    /// Those that a file takes the place of.
    pub replaced: HashSet<usize>,
}

impl Known {
    pub fn new(mut entries: Entries, is_one_table: bool) -> Self {
        entries.sort_unstable_by_key(|(_, entry)| (entry.id, Reverse(entry.mark.rows)));
        // Format 1 left these to be worked out, which takes a table that has all of the rows.
        for (_, entry) in entries.iter_mut().filter(|(_, it)| it.is_from_format_1 && is_one_table) {
            if entry.partitions.is_some() {
                entry.tally.rejected = entry.mark.rows.saturating_sub(entry.tally.loaded);
                entry.partitions = Some(1);
            }
        }
        let is_first =
            |&index: &usize| index == 0 || entries[index - 1].1.id != entries[index].1.id;
        let starts = (0..entries.len())
            .filter(is_first)
            .chain([entries.len()])
            .map(|it| it as u32)
            .collect();
        let mut known = Self { entries, starts, ..Self::default() };
        let mut by_path = Vec::from_iter(known.versions().map(|version| version as u32));
        by_path.sort_unstable_by_key(|&version| known.key(version as usize));
        (known.taken, known.by_path) = (vec![false; by_path.len()], by_path);
        known
    }

    pub fn versions(&self) -> Range<usize> {
        0..self.starts.len().saturating_sub(1)
    }

    fn range(&self, version: usize) -> Range<usize> {
        self.starts[version] as usize..self.starts[version + 1] as usize
    }

    pub fn entries(&self, version: usize) -> &[(Partition, LoadedFile)] {
        &self.entries[self.range(version)]
    }

    pub fn first(&self, version: usize) -> &LoadedFile {
        &self.entries(version)[0].1
    }

    fn key(&self, version: usize) -> (&str, u64) {
        (&self.first(version).path, self.first(version).mark.hash)
    }

    pub fn at<'a>(&'a self, path: &'a str) -> impl Iterator<Item = usize> {
        self.from(path, 0).take_while(move |&version| self.key(version).0 == path)
    }

    pub fn at_with<'a>(&'a self, path: &'a str, hash: u64) -> impl Iterator<Item = usize> {
        self.from(path, hash).take_while(move |&version| self.key(version) == (path, hash))
    }

    /// Those at a path, and at the one that its file had before it was compressed or unpacked.
    pub fn near(&self, path: &str) -> Vec<usize> {
        let mut near = Vec::new();
        for other in [""]
            .iter()
            .chain(&COMPRESSED_ENDINGS)
            .map(|it| format!("{}{it}", without_compression(path)))
        {
            near.extend(
                self.at(&other).filter(|_| other != path && !std::path::Path::new(&other).exists()),
            );
        }
        self.at(path).chain(near).collect()
    }

    /// One of the same workbook, if only one of the two has its sheet named.
    pub fn unsure_sheet(&self, path: &str, has_sheet: bool) -> Option<usize> {
        if has_sheet {
            return self.at(path.rsplit_once('#')?.0).find(|&it| !self.is_taken(it));
        }
        let start = format!("{path}#");
        let mut sheets = self.from(&start, 0).take_while(|&it| self.key(it).0.starts_with(&start));
        sheets.find(|&it| !self.is_taken(it))
    }

    /// Those of format 1, which knew a file by its name alone.
    pub fn old_namesakes<'a>(&'a self, path: &'a str) -> impl Iterator<Item = usize> {
        self.at(base_name(path)).filter(|&version| self.first(version).is_from_format_1)
    }

    fn from(&self, path: &str, hash: u64) -> impl Iterator<Item = usize> + use<'_> {
        let first =
            self.by_path.partition_point(|&version| self.key(version as usize) < (path, hash));
        self.by_path[first..].iter().map(|&version| version as usize)
    }

    pub fn with_id(&self, id: u64) -> Option<usize> {
        self.starts[self.versions()]
            .binary_search_by_key(&id, |&start| self.entries[start as usize].1.id)
            .ok()
    }

    pub fn is_half_loaded(&self, version: usize) -> bool {
        self.entries(version).iter().any(|(_, entry)| entry.partitions.is_none())
    }

    /// Whether every partition has all of its rows. One may have been dropped since.
    pub fn is_finished(&self, version: usize) -> bool {
        let (entries, mark) = (self.entries(version), self.first(version).mark);
        entries.iter().all(|(_, it)| it.mark == mark && it.partitions == Some(entries.len() as u32))
    }

    /// The rejects file of such a version has exactly its rows, and is neither it nor a copy.
    pub fn is_all_rejected(&self, version: usize) -> bool {
        let tallies = || self.entries(version).iter().map(|(_, entry)| entry.tally);
        tallies().all(|tally| tally.loaded == 0) && tallies().any(|tally| tally.rejected > 0)
    }

    pub fn is_taken(&self, version: usize) -> bool {
        self.taken[version]
    }

    pub fn take(&mut self, version: usize) {
        self.taken[version] = true;
    }

    pub fn set_free(&mut self, version: usize) {
        self.free.entry(self.first(version).mark.hash).or_default().push(version);
    }

    pub fn has_free(&self, hash: u64) -> bool {
        self.free.get(&hash).is_some_and(|free| !free.is_empty())
    }

    pub fn take_free(&mut self, hash: u64, is_it: impl Fn(&Self, usize) -> bool) -> Option<usize> {
        let place = self.free.get(&hash)?.iter().rposition(|&version| is_it(self, version))?;
        Some(self.free.get_mut(&hash)?.swap_remove(place)).inspect(|&version| self.take(version))
    }

    /// Two runs that meet the same new file give it the same id.
    pub fn new_id(&self, path: &str) -> u64 {
        let mut ids = (0..).map(|seed| xxhash_rust::xxh3::xxh3_64_with_seed(path.as_bytes(), seed));
        ids.find(|&id| self.with_id(id).is_none()).unwrap_or_default()
    }

    /// Has a file take a version's place in the record.
    pub fn replace(&mut self, version: usize, past: &mut Past) {
        if self.replaced.insert(version) {
            past.replaced.extend(
                self.entries(version)
                    .iter()
                    .map(|(partition, entry)| (partition.clone(), entry.id)),
            );
        }
    }
}
