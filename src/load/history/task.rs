//! A file that has rows to load, and what the record has of it.

use super::known::Entries;
use crate::{
    mapping::Partition,
    read::base_name,
    record::{LoadedFile, Prefix, Stamp},
};
use std::{collections::BTreeMap, sync::Arc};

/// Each box takes the room that its file's candidate leaves, so many files need no second list.
pub(in crate::load) type Tasks = Vec<Box<Task>>;

pub(in crate::load) struct Task {
    pub id: u64,
    pub path: Box<str>,
    pub(super) stamp: Option<Stamp>,
    /// In order.
    pub partitions: Arc<[Partition]>,
    /// Whether the dates that it is partitioned by have the month first, if any has two readings.
    pub is_month_first: Option<bool>,
    /// Most files have none, and there may be very many.
    pub(super) past: Option<Box<Past>>,
}

#[derive(Default)]
pub(super) struct Past {
    /// What it carries on from.
    pub earlier: BTreeMap<Partition, LoadedFile>,
    /// The furthest of those marks.
    pub mark: Prefix,
    pub is_half_loaded: bool,
    /// The partition that has its bad rows, unless that has gone.
    pub home: Option<Partition>,
    /// The entries that it takes the place of.
    pub replaced: Vec<(Partition, u64)>,
    /// The values of the file-name column whose rows it takes the place of.
    pub names: Vec<(Partition, String)>,
}

impl Past {
    pub fn carry_on(&mut self, entries: Entries) {
        self.mark = entries[0].1.mark;
        self.is_half_loaded = entries.iter().any(|(_, entry)| entry.partitions.is_none());
        self.home =
            entries.iter().find(|(_, entry)| entry.has_bad_rows).map(|(home, _)| home.clone());
        self.earlier = entries.into_iter().collect();
    }
}

impl Task {
    pub fn entries(&self) -> impl Iterator<Item = (&Partition, &LoadedFile)> {
        self.past.iter().flat_map(|past| &past.earlier)
    }

    pub fn earlier(&self, partition: &str) -> Option<&LoadedFile> {
        self.past.as_ref()?.earlier.get(partition)
    }

    pub fn partition(&self, name: &str) -> Option<&Partition> {
        self.partitions
            .binary_search_by(|it| (**it).cmp(name))
            .ok()
            .map(|index| &self.partitions[index])
    }

    /// The file must be as it was up to here.
    pub fn furthest_mark(&self) -> Prefix {
        self.past.as_ref().map_or_default(|past| past.mark)
    }

    /// The partition whose mark passes its bad rows.
    pub fn home(&self) -> Option<&Partition> {
        self.past.as_ref().and_then(|past| past.home.as_ref()).or(self.partitions.first())
    }

    /// How many of its first rows have been set aside if they are bad.
    pub fn rejected_until(&self) -> u64 {
        let Some(past) = &self.past else { return 0 };
        let home = past
            .home
            .as_ref()
            .map(|home| &past.earlier[home])
            .filter(|home| !home.is_from_format_1);
        home.map(|home| home.mark)
            .or((!past.is_half_loaded).then_some(past.mark))
            .map_or(0, |mark| mark.rows)
    }

    /// Whether the rejects file may have its bad rows, though no mark says so. That is so for a
    /// corrected file, and 0.1.0 wrote them at no fixed time.
    pub fn may_repeat_rejects(&self) -> bool {
        self.replaces_rows() || self.entries().any(|(_, entry)| entry.is_from_format_1)
    }

    pub fn replaces_rows(&self) -> bool {
        self.past.as_ref().is_some_and(|past| !past.names.is_empty())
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
    pub fn entry(&self, partition: &Partition, latest: Option<&LoadedFile>) -> LoadedFile {
        let new = || LoadedFile { id: self.id, ..LoadedFile::default() };
        let mut entry = latest.or(self.earlier(partition)).cloned().unwrap_or_else(new);
        move_to(&mut entry, &self.path, self.stamp);
        LoadedFile {
            has_bad_rows: self.home() == Some(partition),
            is_month_first: self.is_month_first,
            ..entry
        }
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
