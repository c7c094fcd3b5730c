//! A file that has rows to load, and what the record has of it.

use crate::{
    load::tables::Partition,
    read::base_name,
    record::{LoadedFile, Prefix, Stamp},
};
use std::sync::Arc;

/// One loaded file, as each of its partitions has it. The entry that has come furthest is the first.
pub(super) type Version = Vec<(Partition, LoadedFile)>;

pub(in crate::load) struct Task {
    pub(super) id: u64,
    pub(super) path: Box<str>,
    pub(super) stamp: Option<Stamp>,
    /// In order.
    pub partitions: Arc<[Partition]>,
    /// Most files have none, and there may be very many.
    pub(super) past: Option<Box<Past>>,
}

#[derive(Default)]
pub(super) struct Past {
    /// What it carries on from.
    pub earlier: Version,
    /// The entries that it takes the place of.
    pub replaced: Vec<(Partition, u64)>,
    /// The values of the file-name column whose rows it takes the place of.
    pub names: Vec<(Partition, String)>,
}

impl Task {
    fn entries(&self) -> impl Iterator<Item = &(Partition, LoadedFile)> {
        self.past.iter().flat_map(|past| &past.earlier)
    }

    pub fn earlier(&self, partition: &str) -> Option<&LoadedFile> {
        self.entries().find(|(other, _)| **other == *partition).map(|(_, entry)| entry)
    }

    pub fn earlier_partitions(&self) -> impl Iterator<Item = &Partition> {
        self.entries().map(|(partition, _)| partition)
    }

    /// The file must be as it was up to here.
    pub fn furthest_mark(&self) -> Prefix {
        self.entries().next().map_or_default(|(_, entry)| entry.mark)
    }

    /// The partition whose mark passes its bad rows.
    pub fn home(&self) -> Option<&Partition> {
        let known = self.entries().find(|(_, entry)| entry.has_bad_rows);
        known.map(|(partition, _)| partition).or(self.partitions.first())
    }

    pub fn replaced_partitions(&self) -> impl Iterator<Item = &Partition> {
        self.past.iter().flat_map(|past| {
            past.replaced.iter().map(|it| &it.0).chain(past.names.iter().map(|it| &it.0))
        })
    }

    pub fn replaced_in(&self, partition: &str) -> impl Iterator<Item = u64> {
        let replaced = self.past.iter().flat_map(|past| &past.replaced);
        replaced.filter(move |(other, _)| **other == *partition).map(|(_, id)| *id)
    }

    pub fn names_to_delete(&self, partition: &str) -> impl Iterator<Item = &str> {
        let names = self.past.iter().flat_map(|past| &past.names);
        names.filter(move |(other, _)| **other == *partition).map(|(_, name)| name.as_str())
    }

    /// Its entry in a partition's record, before its next rows. `latest` is what this run has written.
    pub fn entry(
        &self,
        partition: &Partition,
        latest: Option<&LoadedFile>,
        again: Option<u64>,
    ) -> LoadedFile {
        let new = || LoadedFile { id: self.id, ..LoadedFile::default() };
        let mut entry = latest.or(self.earlier(partition)).cloned().unwrap_or_else(new);
        move_to(&mut entry, &self.path, self.stamp);
        LoadedFile { has_bad_rows: self.home() == Some(partition), again, ..entry }
    }
}

/// Notes where a file is now.
pub(super) fn move_to(entry: &mut LoadedFile, path: &str, stamp: Option<Stamp>) {
    let name = base_name(&entry.path);
    if !name.is_empty()
        && name != base_name(path)
        && !entry.earlier_names.iter().any(|it| **it == *name)
    {
        entry.earlier_names = entry.earlier_names.iter().cloned().chain([name.into()]).collect();
    }
    (entry.path, entry.stamp) = (path.into(), stamp);
}
