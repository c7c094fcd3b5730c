//! The groups whose keys hash to one partition. One thread adds to them.
//!
//! 1. Between pieces its groups take at most `limit` bytes. Past that they are all spilled.
//! 2. So a group may be in several records. They meet when the sorted runs are merged.

use super::{
    keys::{FETCHED_TOGETHER, KeySet, fetch, take_text},
    order::{Kind, Order},
    plan::Plan,
    records::{self, Record},
    reduce::{Numbers, Piece, Single},
    sort::{Run, Sorter},
    spill::{Pile, Spill},
    stats::Stats,
};
use crate::{Emitter, Ending, Worker, read::Spelling, value::Plain};
use anyhow::Result;
use std::mem::take;

#[derive(Default)]
pub(super) struct Partition {
    groups: Groups,
    limit: usize,
    spill: Spill,
    spilled: Pile,
    spellings: Vec<Spelling>,
    /// For each key column.
    pub kinds: Vec<Kind>,
}

#[derive(Default)]
struct Groups {
    set: KeySet,
    rows: Vec<u64>,
    /// By column and group. A column may end before the last group.
    dense: Vec<Vec<Stats>>,
    sparse: Sparse,
    /// The memory of numbers too long for their `Stats`.
    large: usize,
}

/// By group and column, for columns that few groups have.
type Sparse = foldhash::HashMap<(u32, u32), Stats>;

struct Column<'a> {
    number: u32,
    dense: &'a mut [Stats],
    sparse: &'a mut Sparse,
}

impl Column<'_> {
    #[inline(always)]
    fn of(&mut self, group: u32) -> &mut Stats {
        match self.dense.get_mut(group as usize) {
            Some(stats) => stats,
            None => self.sparse.entry((group, self.number)).or_default(),
        }
    }
}

impl Partition {
    pub fn new(plan: &Plan) -> Self {
        let names = &plan.query.group_by;
        Self {
            limit: plan.memory_of_a_partition(),
            spellings: names.iter().map(|name| plan.options.spelling(name)).collect(),
            kinds: vec![Kind::default(); names.len()],
            ..Self::default()
        }
    }

    fn note_kinds(&mut self, first_group: usize) {
        let (keys, mut buffer) = (&self.groups.set.keys, Vec::new());
        for key in (first_group..keys.len()).map(|group| keys.get(group)) {
            let open = self.kinds.iter().rposition(|kind| !matches!(kind, Kind::Text));
            let (Some(last), mut key) = (open, key.bytes()) else { return };
            for (kind, spelling) in self.kinds[..=last].iter_mut().zip(&self.spellings) {
                if let Some(text) = take_text(&mut key, &mut buffer) {
                    *kind = kind.and(Kind::of(text, spelling));
                }
            }
        }
    }

    /// Sorts all of its groups, in as much memory again as they may take.
    pub fn into_runs(self, order: &Order) -> Result<Vec<Run>> {
        let Self { groups, limit, spill, spilled, .. } = self;
        let mut sorter = Sorter::new(order, limit, &spill);
        groups.for_each_record(|record| sorter.push(record))?;
        drop(groups);
        spilled.for_each_record(&spill, |record| sorter.push(record))?;
        Ok(sorter.into_runs())
    }
}

impl Worker for Partition {
    type Input = Piece;
    type Output = Self;

    async fn handle(&mut self, piece: Piece, _: &mut Emitter<Self>) -> Result<()> {
        let known = self.groups.rows.len();
        self.groups.add(piece);
        self.note_kinds(known);
        if self.groups.size() > self.limit {
            self.groups.for_each_record(|record| self.spilled.push(record, &self.spill))?;
            self.groups.clear();
        }
        Ok(())
    }

    async fn finish(&mut self, ending: Ending, out: &mut Emitter<Self>) -> Result<()> {
        if ending == Ending::Completed {
            out.emit_now(take(self));
        }
        Ok(())
    }
}

impl Groups {
    /// Each step has a loop of its own, so that the processor waits for many cache misses at once.
    fn add(&mut self, Piece { keys, rows, columns }: Piece) {
        let groups = self.set.numbers_of(&keys);
        let count = self.set.keys.len();
        self.rows.resize(count, 0);
        groups.iter().zip(rows).for_each(|(&group, rows)| self.rows[group as usize] += rows as u64);

        for Numbers { column, singles, stats } in columns {
            self.large += stats.iter().map(|(_, stats)| stats.size_of_large()).sum::<usize>();
            self.dense.resize_with(self.dense.len().max(column + 1), Vec::new);
            let dense = &mut self.dense[column];
            if dense.len() + 4 * (singles.len() + stats.len()) >= count {
                dense.resize_with(count, Stats::default);
            }
            let mut column = Column { number: column as u32, dense, sparse: &mut self.sparse };
            for some in singles.chunks(FETCHED_TOGETHER) {
                let of = |it: &Single| column.dense.get(groups[it.entry as usize] as usize);
                fetch(some.iter().filter_map(of).map(Stats::count));
                for &Single { entry, scale, mantissa } in some {
                    column.of(groups[entry as usize]).add_among_few(Plain { mantissa, scale });
                }
            }
            for (entry, more) in stats {
                column.of(groups[entry as usize]).merge(more);
            }
        }
    }

    /// Keeps its memory where the next groups are likely to need the same.
    fn clear(&mut self) {
        let is_regular = self.dense.iter().all(|it| it.is_empty() || it.len() == self.rows.len());
        if !is_regular || !self.sparse.is_empty() || self.large > 0 {
            return *self = Self::default();
        }
        self.set.clear();
        self.rows.clear();
        for column in &mut self.dense {
            if column.is_empty() {
                column.shrink_to_fit();
            }
            column.clear();
        }
    }

    fn size(&self) -> usize {
        // A map that grows has its old slots and its new ones at once, each as large as two `Stats`.
        let stats = self.dense.iter().map(Vec::len).sum::<usize>() + 4 * self.sparse.capacity();
        self.set.size() + size_of_val(&self.rows[..]) + stats * size_of::<Stats>() + self.large
    }

    fn for_each_record(&self, mut visit: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        let dense: Vec<_> = self.dense.iter().enumerate().filter(|it| !it.1.is_empty()).collect();
        let mut figures = Vec::new();
        for (group, (key, &rows)) in self.set.keys.iter().zip(&self.rows).enumerate() {
            let stats = dense.iter().filter_map(|(column, all)| Some((*column, all.get(group)?)));
            records::write_figures(&mut figures, rows, stats);
            visit(Record { key: key.bytes(), figures: &figures })?;
        }
        for (&(group, column), stats) in &self.sparse {
            records::write_figures(&mut figures, 0, [(column as usize, stats)]);
            visit(Record { key: self.set.keys.get(group as usize).bytes(), figures: &figures })?;
        }
        Ok(())
    }
}
