//! A pass over the files that writes nothing: it finds their columns, types and partitions.

use super::{LoadOptions, infer::Profile, partition::Partitioner};
use crate::{
    Graph,
    read::{Clue, Clues, Files, Part, ReadError, ReadOptions, Table, name_key},
    value::{DateOrder, Mark},
};
use anyhow::Result;
use indexmap::IndexMap;
use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};
use tokio_util::sync::CancellationToken;

const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];

/// Which columns to look into, by their names in the files.
pub(super) type Focus = Arc<dyn Fn(&str) -> Depth + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    Skip,
    /// As far as is needed to find a type.
    Type,
    /// Every value, for a column whose type is given.
    Thorough,
}

#[derive(Default)]
pub(super) struct Survey {
    /// By their names' keys, with their names as first written.
    pub columns: IndexMap<String, (String, Profile)>,
    /// The keys of all JSON files.
    pub json_keys: IndexMap<String, String>,
    /// The partitions of each file.
    pub partitions: Vec<BTreeSet<String>>,
    pub partition_clues: Clues,
}

/// How each column's doubtful values are read, or why they cannot be.
#[derive(Clone, Default)]
pub(super) struct Spellings {
    pub marks: HashMap<String, Result<Mark, ReadError>>,
    pub orders: HashMap<String, Result<DateOrder, ReadError>>,
}

struct Surveyed {
    columns: Vec<(String, Profile)>,
    /// If the day comes first, and if the month does.
    partitions: [Vec<String>; 2],
    partition_clues: Clues,
}

/// Runs `digest` over the files, and gives each part to `merge`.
pub(super) async fn pass<T: Send + 'static>(
    files: Files,
    cancel: &CancellationToken,
    digest: impl Fn(&Table<'_>) -> T + Send + Sync + 'static,
    mut merge: impl FnMut(Part<T>),
) -> Result<()> {
    let graph = Graph::new("survey");
    let mut parts = graph.add("read", files.scan_with_ragged_rows(digest)).receiver();
    graph.cancel_on(cancel.clone());
    graph.start()?;
    while let Some(part) = parts.recv().await? {
        merge(part);
    }
    Ok(())
}

impl Survey {
    pub async fn of(
        files: Files,
        options: &LoadOptions,
        focus: Focus,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let (reading, own_options) = (files.options.clone(), options.clone());
        let (mut survey, mut partitions) = (Self::default(), Vec::<[BTreeSet<String>; 2]>::new());
        let digest = move |table: &Table<'_>| look_at(table, &reading, &own_options, &focus);
        pass(files, cancel, digest, |mut part| {
            partitions.resize_with(part.file.number + 1, Default::default);
            for (name, profile) in std::mem::take(&mut part.value.columns) {
                if part.file.delimiter().is_none() {
                    survey.json_keys.entry(name_key(&name)).or_insert_with(|| name.clone());
                }
                survey
                    .columns
                    .entry(name_key(&name))
                    .or_insert_with(|| (name, Profile::default()))
                    .1
                    .merge(&profile, &part);
            }
            survey.partition_clues.merge(&part.value.partition_clues, &part);
            partitions[part.file.number]
                .iter_mut()
                .zip(part.value.partitions)
                .for_each(|(all, more)| all.extend(more));
        })
        .await?;

        let by = options.partition_by.as_ref().map_or("", |by| &by.column);
        let index = usize::from(survey.partition_order(by)? == DateOrder::MonthFirst);
        survey.partitions =
            partitions.into_iter().map(|mut either| std::mem::take(&mut either[index])).collect();
        Ok(survey)
    }

    /// Dates in both orders are each read in the only way that they can be. Only a doubtful one
    /// needs the column's order.
    pub fn partition_order(&self, column: &str) -> Result<DateOrder, ReadError> {
        let order = self.partition_clues.settle_order(column);
        order.or_else(|error| {
            if self.partition_clues.has(Clue::DoubtfulDate) {
                Err(error)
            } else {
                Ok(DateOrder::DayFirst)
            }
        })
    }

    /// Adds what is settled for the columns that `focus` had read to the end.
    pub fn settle(&self, focus: &Focus, spellings: &mut Spellings) {
        for (key, (name, profile)) in &self.columns {
            let is_complete = |clues: &Clues, stop| {
                focus(name) == Depth::Thorough || (focus(name) == Depth::Type && !clues.has(stop))
            };
            if is_complete(&profile.numbers, Clue::NotANumber) {
                spellings.marks.insert(key.clone(), profile.numbers.settle_mark(name));
            }
            if is_complete(&profile.dates, Clue::NotADate) {
                spellings.orders.insert(key.clone(), profile.dates.settle_order(name));
            }
        }
    }
}

fn look_at(
    table: &Table<'_>,
    reading: &ReadOptions,
    options: &LoadOptions,
    focus: &Focus,
) -> Surveyed {
    let rows: Vec<_> = (0..table.len() as u32).collect();
    let profile = |(column, name): (usize, &String)| match focus(name) {
        Depth::Skip => (name.clone(), Profile::default()),
        depth => (
            name.clone(),
            Profile::of(table, column, &rows, &reading.spelling(name), depth == Depth::Thorough),
        ),
    };
    let columns = table.columns().iter().enumerate().map(profile).collect();

    let spelling = reading.spelling(options.partition_by.as_ref().map_or("", |by| &by.column));
    let partitions_if = |order| {
        let mut partitioner = Partitioner::new(table, options, &spelling, order)?;
        (0..table.len()).for_each(|row| _ = partitioner.find(table, row));
        Some((partitioner.clues().clone(), partitioner.names))
    };
    let (partition_clues, names) = partitions_if(ORDERS[0]).unwrap_or_default();
    let other_names = match partition_clues.has(Clue::DoubtfulDate) {
        true => partitions_if(ORDERS[1]).unwrap_or_default().1,
        false => names.clone(),
    };
    Surveyed { columns, partitions: [names, other_names], partition_clues }
}
