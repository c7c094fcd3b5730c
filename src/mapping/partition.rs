//! From a row's key to the name of its partition.

use super::{MappingOptions, PartitionBy};
use crate::{
    Problem, Remedy,
    columns::{Clues, DateReader, Reading},
    read::{Cell, Spelling, Table, name_key},
    value::{DateOrder, Grain},
};
use jiff::civil::Date;
use std::{
    collections::{BTreeSet, HashMap},
    fmt::Write,
    sync::Arc,
};

/// A longer name ends in a hash of itself, so that it fits in a table's or a file's name.
const LONGEST_NAME: usize = 40;

/// A partition's name, which is empty if there are none.
pub(crate) type Partition = Arc<str>;

impl MappingOptions {
    /// Tells which of a file's rows a table gets. It also tells a partition's entries from those of a
    /// table whose name only happens to fit.
    pub(crate) fn scheme(&self, partition: &str) -> u32 {
        let sorting = self.partition_by.iter().map(|by| {
            format!(
                "{partition} {} {}",
                name_key(&by.column),
                by.grain.map_or(0, |it| 1 + it as u8)
            )
        });
        let tests = self.filters.iter().map(|it| format!("\n{} {}", name_key(&it.column), it.test));
        match String::from_iter(sorting.chain(BTreeSet::from_iter(tests))) {
            words if words.is_empty() => 0,
            words => xxhash_rust::xxh3::xxh3_64(words.as_bytes()) as u32 | 1,
        }
    }
}

/// Keeps letters, digits, `-` and `_`, and writes every other byte as `%XX`. So a key cannot leave
/// its place in a path, and no two keys have one name.
pub(crate) fn name_for(key: &str) -> String {
    let mut name = String::new();
    for character in key.chars() {
        if character.is_alphanumeric() || "-_".contains(character) {
            name.push(character);
        } else {
            character
                .encode_utf8(&mut [0; 4])
                .bytes()
                .for_each(|byte| _ = write!(name, "%{byte:02X}"));
        }
    }
    if name.len() > LONGEST_NAME {
        name.truncate(name.floor_char_boundary(LONGEST_NAME - 17));
        _ = write!(name, "~{:016x}", xxhash_rust::xxh3::xxh3_64(key.as_bytes()));
    }
    name
}

/// Finds the partitions of one table's rows, and numbers them.
pub(crate) struct Partitioner<'a> {
    column: Option<usize>,
    grain: Option<Grain>,
    null_partition: Option<String>,
    spelling: &'a Spelling,
    dates: DateReader<'a>,
    by_date: foldhash::HashMap<Date, u32>,
    by_key: HashMap<Option<String>, u32>,
    pub names: Vec<String>,
}

impl<'a> Partitioner<'a> {
    pub fn new(
        table: &Table<'_>,
        (by, options): (&PartitionBy, &MappingOptions),
        spelling: &'a Spelling,
        order: DateOrder,
    ) -> Self {
        Self {
            column: table.column(&by.column),
            grain: by.grain,
            null_partition: options.null_partition.as_deref().map(name_for),
            spelling,
            dates: DateReader::new(spelling, order),
            by_date: Default::default(),
            by_key: HashMap::new(),
            names: Vec::new(),
        }
    }

    pub fn cell<'t>(&self, table: &Table<'t>, row: usize) -> Option<Cell<'t>> {
        self.column.map(|column| table.cell(row, column))
    }

    pub fn clues(&self) -> &Clues {
        &self.dates.clues
    }

    /// The index of the row's partition in `names`, or what is wrong with its key.
    #[inline]
    pub fn find(&mut self, table: &Table<'_>, row: usize) -> Result<u32, Box<Problem>> {
        let Some(cell) = self.cell(table, row) else { return self.number_of(None) };
        let Some(grain) = self.grain else {
            let key =
                cell.text().filter(|key| !key.is_empty() && !self.spelling.is_declared_null(key));
            return self.number_of(key.map(Into::into));
        };
        let date = match self.dates.read(table, cell) {
            Reading::Value(moment) => moment.date,
            Reading::Gap => return self.number_of(None),
            Reading::Other => {
                return Err(Remedy::DateFormat
                    .helps("is not a date, so it has no partition")
                    .into());
            }
        };
        if let Some(&number) = self.by_date.get(&date) {
            return Ok(number);
        }
        let mut key = format!("{:04}{:02}{:02}", date.year(), date.month(), date.day());
        key.truncate(4 + 2 * grain as usize);
        self.number_of(Some(key)).inspect(|&number| _ = self.by_date.insert(date, number))
    }

    fn number_of(&mut self, key: Option<String>) -> Result<u32, Box<Problem>> {
        if let Some(&number) = self.by_key.get(&key) {
            return Ok(number);
        }
        let name = match key.as_deref().map(name_for) {
            None => self
                .null_partition
                .clone()
                .ok_or_else(|| Remedy::NullPartition.helps("is NULL, so it has no partition"))?,
            name if name == self.null_partition => {
                return Err(Remedy::NullPartition
                    .helps("has the name of the partition for NULL")
                    .into());
            }
            Some(name) => name,
        };
        self.names.push(name);
        Ok(*self.by_key.entry(key).or_insert(self.names.len() as u32 - 1))
    }
}
