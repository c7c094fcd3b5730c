//! Adding up the chunks' statistics, in the order of the files.

use super::{
    Aggregate, Group, Key,
    groups::{self, Keys},
    plan::Plan,
    reduce::Reduced,
    stats::Stats,
};
use crate::{
    Remedy,
    columns::{Clue, Clues},
    read::{Part, name_key, no_such_column},
};
use anyhow::{Result, bail};
use indexmap::IndexMap;

#[derive(Default)]
pub(super) struct Totals {
    keys: Keys,
    rows: Vec<u64>,
    /// By their names' keys, as are the others.
    columns: IndexMap<String, Column>,
    /// Every column of the files, as it was first written.
    names: IndexMap<String, String>,
    notes: Vec<crate::Problem>,
}

/// A column that is summarized, or filtered by, or both.
#[derive(Default)]
struct Column {
    /// From the rows that were summarized.
    clues: Clues,
    /// From those and any others.
    all_clues: Clues,
    stats: Option<Vec<Stats>>,
}

impl Totals {
    pub fn merge(&mut self, mut part: Part<Reduced>, plan: &Plan) -> Result<()> {
        self.check_header(&part, plan)?;
        let number_of = |key| self.keys.insert_full(key).0;
        let groups: Vec<_> =
            std::mem::take(&mut part.value.keys).into_iter().map(number_of).collect();
        self.rows.resize(self.keys.len(), 0);
        groups.iter().zip(&part.value.rows).for_each(|(&group, rows)| self.rows[group] += rows);

        let mut errors = Vec::new();
        for (filter, clues) in plan.query.filters.iter().zip(&part.value.filter_clues) {
            let mut own = Clues::default();
            own.merge(clues, &part);
            if filter.needs_order() {
                errors.extend(own.blame(
                    &[Clue::NotANumber],
                    &filter.column,
                    Remedy::Filter.helps("is not a number, so a filter cannot compare it"),
                ));
                errors.extend(own.blame(
                    &[Clue::NotADate],
                    &filter.column,
                    Remedy::DateFormat.helps("is not a date, so a filter cannot compare it"),
                ));
            }
            self.columns.entry(name_key(&filter.column)).or_default().all_clues.merge(clues, &part);
        }
        for (name, clues) in &part.value.further_clues {
            self.columns.entry(name_key(name)).or_default().all_clues.merge(clues, &part);
        }
        for reduced in std::mem::take(&mut part.value.columns) {
            let column = self.columns.entry(name_key(&reduced.name)).or_default();
            column.clues.merge(&reduced.clues, &part);
            column.all_clues.merge(&reduced.clues, &part);
            let stats = column.stats.get_or_insert_default();
            if !column.clues.has(Clue::NotANumber) {
                stats.resize_with(self.keys.len(), Stats::default);
                groups
                    .iter()
                    .zip(reduced.stats)
                    .for_each(|(&group, more)| stats[group].merge(more));
            } else if !plan.query.columns.is_empty() {
                let problem = Remedy::Null.helps("is not a number: mend it, or filter its row out");
                errors.extend(column.clues.blame(&[Clue::NotANumber], &reduced.name, problem));
            }
        }
        errors
            .into_iter()
            .min_by_key(|error| error.place.line)
            .map_or(Ok(()), |error| Err(error.into()))
    }

    fn check_header(&mut self, part: &Part<Reduced>, plan: &Plan) -> Result<()> {
        let file = &part.file;
        for name in file.columns.iter().chain(&part.value.json_keys) {
            self.names.entry(name_key(name)).or_insert_with(|| name.clone());
        }
        if part.is_last {
            let is_empty = file.columns.is_empty() && file.delimiter().is_some();
            let notes =
                file.notes.iter().cloned().chain(is_empty.then(|| "the file is empty".into()));
            self.notes.extend(notes.map(|note| note.of_file(&file.name)));
        }
        let is_missing =
            |name: &&str| !file.columns.iter().any(|column| name_key(column) == name_key(name));
        match plan.named_columns().find(is_missing).filter(|_| !file.columns.is_empty()) {
            Some(name) => bail!("{}: {}", file.name, no_such_column(name, file.columns.iter())),
            None => Ok(()),
        }
    }

    fn name_of<'a>(&'a self, key: &'a str) -> &'a str {
        self.names.get(key).map_or(key, String::as_str)
    }

    /// The columns whose values are used, their clues, and whether the user has named them.
    pub fn columns_that_matter<'a>(&'a self, plan: &Plan) -> Vec<(&'a str, &'a Clues, bool)> {
        let matters = |(key, column): (&'a String, &'a Column)| {
            let is_named = plan.named_columns().any(|name| name_key(name) == *key);
            let is_numeric = column.stats.is_some()
                && !column.clues.has(Clue::NotANumber)
                && !column.clues.has(Clue::LeadingZero);
            (is_named || is_numeric).then(|| (self.name_of(key), &column.all_clues, is_named))
        };
        self.columns.iter().filter_map(matters).collect()
    }

    /// Why a column that the user did not name is not summarized.
    fn reason_to_leave_out(&self, key: &str, column: &Column) -> Option<String> {
        let (name, clues) = (self.name_of(key), &column.clues);
        let describe = |clue, what| clues.blame(&[clue], name, what).map(|error| error.to_string());
        if !clues.has(Clue::Number) {
            let has_values = clues.has(Clue::NotANumber) || clues.has(Clue::Exponent);
            return Some(if has_values { "text" } else { "no values" }.to_owned());
        }
        describe(Clue::NotANumber, "is not a number")
            .or_else(|| describe(Clue::LeadingZero, "has a leading zero, as a code does"))
            .or_else(|| column.all_clues.settle_mark(name).err().map(|error| error.to_string()))
    }

    pub fn finish(mut self, plan: &Plan) -> Result<Aggregate> {
        let mut named = plan.named_columns().chain(plan.options.named_columns());
        if let Some(name) = named.find(|name| !self.names.contains_key(&name_key(name))) {
            bail!(no_such_column(name, self.names.values()));
        }
        let (mut chosen, mut left_out): (Vec<_>, _) =
            (plan.query.columns.iter().map(|name| name_key(name)).collect(), Vec::new());
        for key in self.names.keys().filter(|_| plan.query.columns.is_empty()) {
            match self.columns.get(key).and_then(|column| self.reason_to_leave_out(key, column)) {
                Some(reason) => left_out.push((self.name_of(key).to_owned(), reason)),
                None => chosen.push(key.clone()),
            }
        }
        let short_years = self
            .columns
            .iter()
            .filter_map(|(key, column)| column.all_clues.short_year_note(self.name_of(key)));
        let notes = self.notes.iter().cloned().chain(short_years.map(Into::into)).collect();

        let mut stats_of = |key: &String| {
            self.columns
                .get_mut(key)
                .and_then(|column| column.stats.take())
                .unwrap_or_default()
                .into_iter()
        };
        let mut stats: Vec<_> = chosen.iter().map(&mut stats_of).collect();
        let mut next_stats =
            || stats.iter_mut().map(|column| column.next().unwrap_or_default()).collect();
        let marks_of = |name: &str| {
            self.columns.get(&name_key(name)).map_or_default(|column| column.all_clues.marks())
        };
        let keys = groups::decode(&self.keys, plan, marks_of).into_iter();
        let groups =
            sorted(keys.zip(&self.rows).map(|(key, &rows)| (key, rows, next_stats())).collect());
        let as_written = |key: &str| self.name_of(key).to_owned();
        Ok(Aggregate {
            group_by: plan.query.group_by.iter().map(|name| as_written(&name_key(name))).collect(),
            columns: chosen.iter().map(|key| as_written(key)).collect(),
            groups,
            left_out,
            notes,
        })
    }
}

/// Sorts groups by key, and joins those whose keys are equal but were spelled differently.
fn sorted(mut groups: Vec<(Vec<Key>, u64, Vec<Stats>)>) -> Vec<Group> {
    groups.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    groups.dedup_by(|(key, rows, stats), (kept_key, kept_rows, kept_stats)| {
        let is_same = key == kept_key;
        if is_same {
            *kept_rows += *rows;
            kept_stats.iter_mut().zip(stats.drain(..)).for_each(|(kept, more)| kept.merge(more));
        }
        is_same
    });
    let summarize = |(key, rows, stats): (_, u64, Vec<Stats>)| Group {
        key,
        rows,
        columns: stats.into_iter().map(|stats| stats.summarize(rows)).collect(),
    };
    groups.into_iter().map(summarize).collect()
}
