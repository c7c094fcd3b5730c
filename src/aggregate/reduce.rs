//! One chunk's numbers, by partition. The work goes column by column, so that each loop is short
//! and regular.

use super::{
    grouping::{Entries, has_text},
    keys::Keys,
    plan::Plan,
    stats::Stats,
};
use crate::{
    columns::{Clues, DateReader, NumberReader, Reading, Stretch},
    read::Table,
    value::Plain,
};

/// With fewer of a column's cells than this for each entry, its numbers are passed on singly.
const CELLS_WORTH_ADDING_UP: usize = 8;

pub(super) struct Reduced {
    /// The keys of a JSON chunk, which has no header to look at.
    pub json_keys: Vec<String>,
    /// For each key column, whether its file marks some value as text.
    pub text_keys: Vec<bool>,
    /// For each partition.
    pub pieces: Vec<Piece>,
    /// The columns that were measured.
    pub columns: Vec<(String, Clues)>,
    /// For each filter.
    pub filter_clues: Vec<Clues>,
    /// For each name with a grain whose dates were read.
    pub grain_clues: Vec<(String, Clues)>,
    /// For columns by name, from rows that the filters may have left out.
    pub further_clues: Vec<(String, Clues)>,
}

/// What a chunk has for one partition. A key may be in several of its entries.
pub(super) struct Piece {
    pub keys: Keys,
    /// How many rows each entry has.
    pub rows: Vec<u32>,
    pub columns: Vec<Numbers>,
}

/// One column's numbers, each with its entry.
#[derive(Default)]
pub(super) struct Numbers {
    /// The index in [`Reduced::columns`], until the totals give it its number among all files.
    pub column: usize,
    pub singles: Vec<Single>,
    pub stats: Vec<(u32, Stats)>,
}

/// A [`Plain`], with an entry in place of its padding.
pub(super) struct Single {
    pub entry: u32,
    pub scale: u32,
    pub mantissa: i64,
}

pub(super) fn reduce(table: &Table<'_>, plan: &Plan) -> Reduced {
    let all_rows = || (0..table.len() as u32).collect::<Vec<_>>();
    let (mut rows, mut further_clues) = (all_rows(), Vec::new());
    let mut look_further = |name: &str, read: &dyn Fn() -> Clues| {
        if plan.looks_at_all_rows {
            let mut clues = read();
            clues.overlook_text();
            further_clues.push((name.to_owned(), clues));
        }
    };

    let mut filter_clues = Vec::new();
    for filter in &plan.query.filters {
        let (name, spelling) = (&filter.column, plan.options.spelling(&filter.column));
        let apply = |rows: &mut Vec<u32>| {
            filter.apply(table, table.column(name), (&spelling, plan.assumption(name)), rows)
        };
        look_further(name, &|| apply(&mut all_rows()));
        filter_clues.push(apply(&mut rows));
    }

    let (entries, grain_clues) = Entries::find(table, plan, &rows);
    for name in &plan.query.group_by {
        if let (name, Some(_)) = plan.source_of(name, |name| table.column(name).is_some())
            && let Some(column) = table.column(name)
        {
            look_further(name, &|| {
                let spelling = plan.options.spelling(name);
                let mut dates = DateReader::new(&spelling, plan.assumption(name).order);
                (0..table.len()).for_each(|row| _ = dates.read(table, table.cell(row, column)));
                dates.clues
            });
        }
    }

    let wanted: Vec<usize> = match &plan.query.columns[..] {
        [] => (0..table.columns().len()).collect(),
        named => named.iter().filter_map(|name| table.column(name)).collect(),
    };
    let every_row = if plan.looks_at_all_rows { all_rows() } else { Vec::new() };
    let (passed, every_row) = (
        Cells::new(table, wanted.len(), &rows, entries.of_row.as_deref()),
        Cells::new(table, wanted.len(), &every_row, None),
    );
    let piece = |(keys, rows)| Piece { keys, rows, columns: Vec::new() };
    let mut pieces: Vec<_> = entries.partitions.into_iter().map(piece).collect();
    let mut columns = Vec::new();
    for (index, column) in wanted.into_iter().enumerate() {
        let name = &table.columns()[column];
        let spelling = plan.options.spelling(name);
        let reader = || NumberReader::new(&spelling, plan.assumption(name).mark);
        look_further(name, &|| {
            let mut numbers = reader();
            numbers.read_column(table, column, every_row.of(column).0, |_, _| true);
            numbers.clues
        });
        let (mut numbers, cells) = (reader(), passed.of(column));
        let shares = measure(table, column, &mut numbers, cells, &entries.places, pieces.len());
        for (piece, share) in pieces.iter_mut().zip(shares) {
            piece.columns.push(Numbers { column: index, ..share });
        }
        columns.push((name.clone(), numbers.clues));
    }
    let json_keys = if table.is_json() { table.columns().to_vec() } else { Vec::new() };
    let is_text = |name: &String| has_text(table, name, plan, &rows);
    let text_keys = plan.query.group_by.iter().map(is_text).collect();
    Reduced { json_keys, text_keys, pieces, columns, filter_clues, grain_clues, further_clues }
}

/// Rows, and their entries unless there is only the one.
type Rows<'a> = (&'a [u32], Option<&'a [u32]>);

/// The rows in which to look for each column.
enum Cells<'a> {
    Dense(Rows<'a>),
    /// Only those that have it, so that sparse JSON does not cost its rows times its keys.
    Sparse(Vec<(Vec<u32>, Vec<u32>)>),
}

impl<'a> Cells<'a> {
    fn new(table: &Table<'_>, wanted: usize, rows: &'a [u32], entries: Option<&'a [u32]>) -> Self {
        let cells = || rows.iter().map(|&row| table.cells(row as usize).count()).sum::<usize>();
        if !table.may_be_sparse() || wanted <= 4 || wanted * rows.len() <= 4 * cells() {
            return Self::Dense((rows, entries));
        }
        let mut columns = vec![(Vec::new(), Vec::new()); table.columns().len()];
        for (index, &row) in rows.iter().enumerate() {
            for (column, _) in table.cells(row as usize) {
                columns[column].0.push(row);
                columns[column].1.push(entries.map_or(0, |entries| entries[index]));
            }
        }
        Self::Sparse(columns)
    }

    fn of(&self, column: usize) -> Rows<'_> {
        match self {
            Self::Dense(rows) => *rows,
            Self::Sparse(columns) => (&columns[column].0, Some(&columns[column].1)),
        }
    }
}

/// Each partition's share of a column's numbers, as far as the first text.
fn measure(
    table: &Table<'_>,
    column: usize,
    numbers: &mut NumberReader<'_>,
    (rows, entries): Rows<'_>,
    places: &[(u32, u32)],
    partitions: usize,
) -> Vec<Numbers> {
    let mut shares: Vec<_> = (0..partitions).map(|_| Numbers::default()).collect();
    if let Some(entries) = entries.filter(|_| rows.len() < CELLS_WORTH_ADDING_UP * places.len()) {
        let expected = rows.len() / partitions + rows.len() / 32;
        numbers.read_column(table, column, rows, |index, stretch| {
            let mut places = entries[index..].iter().map(|&entry| places[entry as usize]);
            let mut push = |((partition, entry), Plain { mantissa, scale }): ((u32, u32), _)| {
                let singles = &mut shares[partition as usize].singles;
                if singles.is_empty() {
                    singles.reserve(expected);
                }
                singles.push(Single { entry, scale, mantissa });
            };
            match stretch {
                Stretch::Wholes(wholes) => places.zip(wholes.iter().map(whole)).for_each(push),
                Stretch::Plains(plains) => places.zip(plains.iter().copied()).for_each(push),
                Stretch::Other(Reading::Value(number)) => {
                    let place = places.next().unwrap_or_default();
                    match Stats::plain(&number) {
                        Some(plain) => push((place, plain)),
                        None => {
                            let mut stats = Stats::default();
                            stats.add(&number);
                            shares[place.0 as usize].stats.push((place.1, stats));
                        }
                    }
                }
                Stretch::Other(Reading::Gap) => {}
                Stretch::Other(Reading::Other) => return false,
            }
            true
        });
        return shares;
    }
    let mut stats = vec![Stats::default(); places.len()];
    add_up(table, column, numbers, (rows, entries), &mut stats);
    for (&(partition, entry), stats) in places.iter().zip(stats).filter(|(_, it)| it.count() > 0) {
        shares[partition as usize].stats.push((entry, stats));
    }
    shares
}

fn whole(&mantissa: &i64) -> Plain {
    Plain { mantissa, scale: 0 }
}

/// Adds each row's number to its entry's statistics.
fn add_up(
    table: &Table<'_>,
    column: usize,
    numbers: &mut NumberReader<'_>,
    (rows, entries): Rows<'_>,
    stats: &mut [Stats],
) {
    numbers.read_column(table, column, rows, |index, stretch| {
        let entries = entries.map(|entries| entries[index..].iter().map(|&entry| entry as usize));
        match (stretch, entries) {
            (Stretch::Wholes(wholes), None) => stats[0].add_short_wholes(wholes),
            (Stretch::Wholes(wholes), Some(entries)) => {
                entries.zip(wholes).for_each(|(entry, it)| stats[entry].add_plain(whole(it)));
            }
            (Stretch::Plains(plains), None) => stats[0].add_plains(plains),
            (Stretch::Plains(plains), Some(entries)) => {
                entries.zip(plains).for_each(|(entry, &plain)| stats[entry].add_plain(plain))
            }
            (Stretch::Other(Reading::Value(number)), entries) => {
                stats[entries.and_then(|mut entries| entries.next()).unwrap_or(0)].add(&number)
            }
            (Stretch::Other(Reading::Gap), _) => {}
            (Stretch::Other(Reading::Other), _) => return false,
        }
        true
    });
}
