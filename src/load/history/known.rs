//! The recorded files, found by their paths and hashes in a time that their number does not change.

use super::task::{Past, Version};
use crate::{load::tables::Partition, read::base_name, record::LoadedFile};
use foldhash::HashMap;
use std::cmp::Reverse;

/// A file's name, less any compression.
pub(super) fn stem(path: &str) -> &str {
    let name = base_name(path);
    name.strip_suffix(".gz").or(name.strip_suffix(".GZ")).unwrap_or(name)
}

#[derive(Default)]
pub(super) struct Known {
    /// In the order of their ids.
    pub versions: Vec<Version>,
    /// Their indices, in the order of their paths and hashes.
    by_path: Vec<u32>,
    /// Whether each stands for one of the files already.
    taken: Vec<bool>,
    /// By their hashes, those that may have moved.
    free: HashMap<u64, Vec<usize>>,
    /// Those that a file takes the place of.
    pub replaced: foldhash::HashSet<usize>,
}

impl Known {
    pub fn new(mut entries: Vec<(Partition, LoadedFile)>, is_one_table: bool) -> Self {
        entries.sort_unstable_by_key(|(_, entry)| (Reverse(entry.id), entry.mark.rows));
        let mut versions = Vec::<Version>::new();
        while let Some((partition, mut entry)) = entries.pop() {
            // Format 1 left these to be worked out, which takes a table that has all of the rows.
            if entry.is_from_format_1 && is_one_table {
                let gaps: u64 = entry.gaps.iter().map(|gap| gap.end - gap.start).sum();
                entry.tally.rejected = entry.mark.rows.saturating_sub(gaps + entry.tally.loaded);
                entry.partitions = entry.partitions.map(|_| 1);
            }
            match versions.last_mut().filter(|last| last[0].1.id == entry.id) {
                Some(version) => version.push((partition, entry)),
                None => versions.push(vec![(partition, entry)]),
            }
            if entries.len() % 4096 == 0 {
                entries.shrink_to_fit();
            }
        }
        let mut by_path = Vec::from_iter(0..versions.len() as u32);
        by_path.sort_unstable_by_key(|&index| key_of(&versions[index as usize]));
        Self { taken: vec![false; versions.len()], by_path, versions, ..Self::default() }
    }

    pub fn first(&self, version: usize) -> &LoadedFile {
        &self.versions[version][0].1
    }

    pub fn at<'a>(&'a self, path: &'a str) -> impl Iterator<Item = usize> {
        self.from(path, 0).take_while(move |&version| *self.first(version).path == *path)
    }

    pub fn at_with<'a>(&'a self, path: &'a str, hash: u64) -> impl Iterator<Item = usize> {
        self.from(path, hash)
            .take_while(move |&version| key_of(&self.versions[version]) == (path, hash))
    }

    fn from(&self, path: &str, hash: u64) -> impl Iterator<Item = usize> + use<'_> {
        let first = self
            .by_path
            .partition_point(|&index| key_of(&self.versions[index as usize]) < (path, hash));
        self.by_path[first..].iter().map(|&index| index as usize)
    }

    pub fn is_half_loaded(&self, version: usize) -> bool {
        self.versions[version].iter().any(|(_, entry)| entry.partitions.is_none())
    }

    /// Whether every partition has all of its rows. One may have been dropped since.
    pub fn is_finished(&self, version: usize) -> bool {
        let (entries, mark) = (&self.versions[version], self.first(version).mark);
        entries
            .iter()
            .all(|(_, entry)| entry.mark == mark && entry.partitions == Some(entries.len() as u32))
    }

    pub fn has_moved(&self, version: usize, path: &str) -> bool {
        ![path, base_name(path)].contains(&&*self.first(version).path)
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
        let is_free = |&id: &u64| self.index_of(id).is_none();
        let mut ids = (0..).map(|seed| xxhash_rust::xxh3::xxh3_64_with_seed(path.as_bytes(), seed));
        ids.find(is_free).unwrap_or_default()
    }

    /// Has a file take a version's place in the record.
    pub fn replace(&mut self, version: usize, past: &mut Past) {
        if self.replaced.insert(version) {
            past.replaced.extend(
                self.versions[version]
                    .iter()
                    .map(|(partition, entry)| (partition.clone(), entry.id)),
            );
        }
    }

    pub fn index_of(&self, id: u64) -> Option<usize> {
        self.versions.binary_search_by_key(&id, |version| version[0].1.id).ok()
    }

    /// The entries of a version, changed.
    pub fn refresh(&self, version: usize, change: impl Fn(&mut LoadedFile)) -> Version {
        let mut entries = self.versions[version].clone();
        entries.iter_mut().for_each(|(_, entry)| change(entry));
        entries
    }
}

fn key_of(version: &Version) -> (&str, u64) {
    (&version[0].1.path, version[0].1.mark.hash)
}
