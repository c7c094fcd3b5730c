//! A query, how it shares its memory, and how its columns' doubtful values are read.

use super::{Query, totals::Totals};
use crate::{
    Remedy,
    columns::{Clue, Convention},
    read::{Files, ReadOptions, Wanted, name_key},
    value::{Grain, Marks},
};
use anyhow::{Result, ensure};
use std::collections::{HashMap, HashSet};

const DEFAULT_MEMORY: usize = 256 << 20;
const LEAST_MEMORY: usize = 16 << 20;
/// The program itself, and what the allocator keeps for its threads.
const OVERHEAD: usize = 52 << 20;
/// Each thread has a few chunks on their way, with their indexes and their pieces.
const CHUNKS_FOR_A_THREAD: usize = 64;
const SMALLEST_CHUNK: usize = 32 << 10;
const LARGEST_CHUNK: usize = 512 << 10;

#[derive(Clone)]
pub(super) struct Plan {
    pub query: Query,
    pub options: ReadOptions,
    /// How many threads share the groups.
    pub partitions: usize,
    memory: usize,
    /// Names such as `a:month` that have turned out to be a column's own.
    whole_names: HashSet<String>,
    learnt: HashMap<String, Convention>,
    /// Whether to look for clues in the rows that the filters leave out, too.
    pub looks_at_all_rows: bool,
}

impl Plan {
    pub fn new(mut query: Query, files: &Files) -> Result<Self> {
        let mut options = files.options.clone();
        for names in [&mut query.columns, &mut query.group_by] {
            let mut seen = HashSet::new();
            names.retain(|name| seen.insert(name_key(name)));
        }
        let memory = query.memory.unwrap_or(DEFAULT_MEMORY);
        ensure!(memory >= LEAST_MEMORY, "a query needs {}MB of memory", LEAST_MEMORY >> 20);
        let memory = memory - OVERHEAD.min(memory / 16 * 13);

        let for_chunks = memory / CHUNKS_FOR_A_THREAD;
        let threads = options.parsers().clamp(1, for_chunks / SMALLEST_CHUNK);
        // The one thread that inflates sets the pace, so it gets a core to itself.
        let is_gzipped = files.origins().iter().all(|it| it.name().ends_with(".gz"));
        let spared = usize::from(is_gzipped && options.threads.is_none() && threads > 1);
        options.threads = Some(threads - spared);
        // With no keys a chunk leaves only a few figures, and no memory goes to groups.
        let (partitions, chunk) = match query.group_by.is_empty() {
            true => (1, 4 * for_chunks / threads),
            false => (threads, for_chunks / threads),
        };
        options.chunk_size.get_or_insert(chunk.min(LARGEST_CHUNK));
        let (whole_names, learnt) = Default::default();
        Ok(Self {
            query,
            options,
            partitions,
            memory,
            whole_names,
            learnt,
            looks_at_all_rows: false,
        })
    }

    /// The groups get two fifths. As much again goes first to chunks, and then to sorting.
    pub fn memory_of_a_partition(&self) -> usize {
        self.memory / 5 * 2 / self.partitions
    }

    /// The column that a name to group by stands for, and its grain. A column's own name comes first.
    pub fn source_of<'a>(
        &self,
        name: &'a str,
        is_a_column: impl Fn(&str) -> bool,
    ) -> (&'a str, Option<Grain>) {
        match Grain::split_off(name) {
            (_, Some(_)) if self.whole_names.contains(name) || is_a_column(name) => (name, None),
            split => split,
        }
    }

    pub fn assumption(&self, column: &str) -> Convention {
        self.learnt.get(&name_key(column)).copied().unwrap_or_default()
    }

    /// Every column that the user has named.
    pub fn named_columns(&self, is_a_column: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
        let Query { filters, columns, group_by, .. } = &self.query;
        let keys = group_by.iter().map(move |name| self.source_of(name, &is_a_column).0);
        filters.iter().map(|filter| &filter.column).chain(columns).map(String::as_str).chain(keys)
    }

    pub fn wanted(&self) -> Wanted {
        let Query { filters, columns, group_by, .. } = &self.query;
        let keys = group_by.iter().flat_map(|name| [name, Grain::split_off(name).0]);
        let compared = filters.iter().filter(|it| !it.compares_numbers()).map(|it| &*it.column);
        let read = columns.iter().chain(filters.iter().map(|it| &it.column)).map(|it| name_key(it));
        let dated = group_by.iter().map(|it| Grain::split_off(it)).filter(|it| it.1.is_some());
        let read = HashSet::from_iter(read.chain(dated.map(|it| name_key(it.0))));
        let is_only_a_key = |key: &String| !columns.is_empty() && !read.contains(key);
        Wanted {
            keys: group_by.iter().map(|it| name_key(it)).filter(is_only_a_key).collect(),
            cells: keys.chain(compared).map(name_key).collect(),
            numbers: (!columns.is_empty()).then_some(read),
        }
    }

    /// Checks the assumptions against a whole reading. Gives whether the files must be read again.
    pub fn learn_from(&mut self, totals: &Totals, can_reread: bool) -> Result<bool> {
        if let Some(name) = totals.mistaken_for_a_grain() {
            ensure!(
                can_reread && self.whole_names.insert(name.to_owned()),
                "{name:?} is a column, but earlier rows were grouped as if it named part of a date"
            );
            return Ok(true);
        }
        let mut must_reread = false;
        let may_look_further =
            can_reread && !self.looks_at_all_rows && !self.query.filters.is_empty();
        for (name, clues, is_needed) in totals.columns_that_matter(self) {
            let marks = clues.marks();
            let is_open = (marks.are_doubtful() && !marks.has(Marks::POINT | Marks::COMMA))
                || (clues.has(Clue::DoubtfulDate)
                    && !clues.has(Clue::DayFirst)
                    && !clues.has(Clue::MonthFirst));
            if is_open && may_look_further {
                (self.looks_at_all_rows, must_reread) = (true, true);
                continue;
            }
            let settled = clues
                .settle_mark(name)
                .and_then(|mark| Ok(Convention { mark, order: clues.settle_order(name)? }));
            let settled = match settled {
                Err(_) if !is_needed && marks.has(Marks::POINT) && marks.has(Marks::COMMA) => {
                    continue;
                }
                settled => settled?,
            };
            let assumed = self.assumption(name);
            let (misread, remedy): (&[Clue], _) = match settled {
                _ if settled.mark != assumed.mark => {
                    (&[Clue::DoubtfulPoint, Clue::DoubtfulComma], Remedy::Decimal)
                }
                _ if settled.order != assumed.order => (&[Clue::DoubtfulDate], Remedy::DateFormat),
                _ => continue,
            };
            let problem = remedy.helps(
                "has two readings, and a pipe cannot be read again now that other values have settled it",
            );
            let Some(error) = clues.blame(misread, name, problem) else { continue };
            // A second surprise in one column means that its file is changing.
            if !can_reread || self.learnt.insert(name_key(name), settled).is_some() {
                return Err(error.into());
            }
            must_reread = true;
        }
        Ok(must_reread)
    }
}
