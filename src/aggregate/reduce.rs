//! One chunk's statistics. The work goes column by column, so that each loop is short and regular.

use super::{
    groups::{self, Keys},
    plan::Plan,
    stats::Stats,
};
use crate::{
    columns::{Clues, NumberReader, Reading, Stretch},
    read::Table,
    value::Plain,
};

pub(super) struct Reduced {
    /// The keys of a JSON chunk, which has no header to look at.
    pub json_keys: Vec<String>,
    pub keys: Keys,
    /// How many rows each group has.
    pub rows: Vec<u64>,
    pub columns: Vec<ReducedColumn>,
    /// For each filter.
    pub filter_clues: Vec<Clues>,
    /// For columns by name, from rows that the filters may have left out.
    pub further_clues: Vec<(String, Clues)>,
}

pub(super) struct ReducedColumn {
    pub name: String,
    pub clues: Clues,
    /// For each group.
    pub stats: Vec<Stats>,
}

pub(super) fn reduce(table: &Table<'_>, plan: &Plan) -> Reduced {
    let all_rows = || (0..table.len() as u32).collect::<Vec<_>>();
    let (mut rows, mut further_clues) = (all_rows(), Vec::new());
    let mut look_further = |name: &str, read: &dyn Fn(&mut Vec<u32>) -> Clues| {
        if plan.looks_at_all_rows {
            let mut clues = read(&mut all_rows());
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
        look_further(name, &apply);
        filter_clues.push(apply(&mut rows));
    }

    let (keys, group_of) = group(table, plan, &rows);
    let mut counts = vec![0; keys.len()];
    match &group_of {
        Some(groups) => groups.iter().for_each(|&group| counts[group as usize] += 1),
        None => counts[0] = rows.len() as u64,
    }

    let wanted: Vec<usize> = match &plan.query.columns[..] {
        [] => (0..table.columns().len()).collect(),
        named => named.iter().filter_map(|name| table.column(name)).collect(),
    };
    let measure_column = |column: usize| {
        let name = &table.columns()[column];
        let spelling = plan.options.spelling(name);
        let numbers = || NumberReader::new(&spelling, plan.assumption(name).mark);
        look_further(name, &|rows| measure_all(table, column, numbers(), rows));
        let mut stats = vec![Stats::default(); keys.len()];
        let clues = measure(table, column, numbers(), &rows, group_of.as_deref(), &mut stats);
        ReducedColumn { name: name.clone(), clues, stats }
    };
    let columns = wanted.into_iter().map(measure_column).collect();
    let json_keys = if table.is_json() { table.columns().to_vec() } else { Vec::new() };
    Reduced { json_keys, keys, rows: counts, columns, filter_clues, further_clues }
}

/// The keys, and each row's group unless there is only the one.
fn group(table: &Table<'_>, plan: &Plan, rows: &[u32]) -> (Keys, Option<Vec<u32>>) {
    let names = &plan.query.group_by;
    if names.is_empty() {
        return (Keys::from_iter([Box::default()]), None);
    }
    let spellings: Vec<_> = names.iter().map(|name| plan.options.spelling(name)).collect();
    let columns: Vec<_> = names.iter().map(|name| table.column(name)).zip(&spellings).collect();
    let (keys, groups) = groups::find(table, &columns, rows);
    (keys, Some(groups))
}

/// Adds each row's number to its group's statistics, as far as the first text.
fn measure(
    table: &Table<'_>,
    column: usize,
    mut numbers: NumberReader<'_>,
    rows: &[u32],
    groups: Option<&[u32]>,
    stats: &mut [Stats],
) -> Clues {
    numbers.read_column(table, column, rows, |index, stretch| {
        let groups = groups.map(|groups| groups[index..].iter().map(|&group| group as usize));
        match (stretch, groups) {
            (Stretch::Wholes(wholes), None) => stats[0].add_short_wholes(wholes),
            (Stretch::Wholes(wholes), Some(groups)) => {
                groups.zip(wholes).for_each(|(group, &mantissa)| {
                    stats[group].add_plain(Plain { mantissa, scale: 0 })
                });
            }
            (Stretch::Plains(plains), None) => stats[0].add_plains(plains),
            (Stretch::Plains(plains), Some(groups)) => {
                groups.zip(plains).for_each(|(group, &plain)| stats[group].add_plain(plain))
            }
            (Stretch::Other(Reading::Value(number)), groups) => {
                stats[groups.and_then(|mut groups| groups.next()).unwrap_or(0)].add(&number)
            }
            (Stretch::Other(Reading::Gap), _) => {}
            (Stretch::Other(Reading::Other), _) => return false,
        }
        true
    });
    numbers.clues
}

fn measure_all(
    table: &Table<'_>,
    column: usize,
    mut numbers: NumberReader<'_>,
    rows: &[u32],
) -> Clues {
    rows.iter().for_each(|&row| _ = numbers.read(table, table.cell(row as usize, column)));
    numbers.clues
}
