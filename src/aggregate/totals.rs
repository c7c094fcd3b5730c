//! What the chunks have shown of the columns, in the order of the files.

use super::{
    Aggregate,
    order::{Kind, Order},
    plan::Plan,
    reduce::{Piece, Reduced},
    report::Summarizer,
};
use crate::{
    Remedy,
    columns::{Clue, Clues},
    read::{Part, name_key, no_such_column},
    value::Grain,
};
use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};

#[derive(Default)]
pub(super) struct Totals {
    /// By their names' keys, as are the others.
    columns: IndexMap<String, Column>,
    /// Every column of the files, as it was first written.
    names: IndexMap<String, String>,
    /// The names to group by whose grain has been applied.
    grains: IndexSet<String>,
    /// The places of the key columns that have text, however it looks.
    pub text_keys: IndexSet<usize>,
    notes: Vec<crate::Problem>,
}

/// A column that is summarized, or filtered by, or both.
#[derive(Default)]
struct Column {
    /// From the rows that were summarized.
    clues: Clues,
    /// From those and any others.
    all_clues: Clues,
    is_measured: bool,
}

impl Totals {
    /// Checks a part, and gives each partition's piece of it, with the columns numbered as here.
    pub fn merge(&mut self, mut part: Part<Reduced>, plan: &Plan) -> Result<Vec<Piece>> {
        self.check_header(&part, plan)?;
        self.text_keys
            .extend((0..).zip(&part.value.text_keys).filter_map(|(key, is)| is.then_some(key)));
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
        for (name, clues) in &part.value.grain_clues {
            self.grains.insert(name.clone());
            let (column, mut own) = (Grain::split_off(name).0, Clues::default());
            own.merge(clues, &part);
            let problem = Remedy::DateFormat.helps("is not a date, so it has no group");
            errors.extend(own.blame(&[Clue::NotADate], column, problem));
            self.columns.entry(name_key(column)).or_default().all_clues.merge(clues, &part);
        }
        let mut numbers = Vec::new();
        for (name, clues) in &part.value.columns {
            let entry = self.columns.entry(name_key(name));
            let (number, column) = (entry.index(), entry.or_default());
            column.clues.merge(clues, &part);
            column.all_clues.merge(clues, &part);
            column.is_measured = true;
            let has_text = column.clues.has(Clue::NotANumber);
            numbers.push((!has_text).then_some(number));
            if has_text && !plan.query.columns.is_empty() {
                let problem = Remedy::Null.helps("is not a number: mend it, or filter its row out");
                errors.extend(column.clues.blame(&[Clue::NotANumber], name, problem));
            }
        }
        if let Some(error) = errors.into_iter().min_by_key(|error| error.place.line) {
            return Err(error.into());
        }
        for piece in &mut part.value.pieces {
            piece
                .columns
                .retain_mut(|it| numbers[it.column].map(|number| it.column = number).is_some());
        }
        Ok(part.value.pieces)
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
        let has = |name: &str| file.columns.iter().any(|column| name_key(column) == name_key(name));
        match plan.named_columns(has).find(|name| !has(name)).filter(|_| !file.columns.is_empty()) {
            Some(name) => bail!("{}: {}", file.name, no_such_column(name, file.columns.iter())),
            None => Ok(()),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.names.contains_key(&name_key(name))
    }

    /// A name such as `a:month` that some rows have as a column, and others took for a grain of `a`.
    pub fn mistaken_for_a_grain(&self) -> Option<&str> {
        self.grains.iter().map(String::as_str).find(|name| self.has(name))
    }

    fn name_of<'a>(&'a self, key: &'a str) -> &'a str {
        self.names.get(key).map_or(key, String::as_str)
    }

    /// The columns whose values are used, their clues, and whether the user has named them.
    pub fn columns_that_matter<'a>(&'a self, plan: &Plan) -> Vec<(&'a str, &'a Clues, bool)> {
        let named: Vec<_> = plan.named_columns(|name| self.has(name)).map(name_key).collect();
        let matters = |(key, column): (&'a String, &'a Column)| {
            let is_named = named.contains(key);
            let is_numeric = column.is_measured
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
            let of_text = [Clue::NotANumber, Clue::Exponent, Clue::Grouping, Clue::Brackets];
            let has_values = of_text.into_iter().any(|clue| clues.has(clue));
            return Some(if has_values { "text" } else { "no values" }.to_owned());
        }
        describe(Clue::NotANumber, "is not a number")
            .or_else(|| describe(Clue::LeadingZero, "has a leading zero, as a code does"))
            .or_else(|| column.all_clues.settle_mark(name).err().map(|error| error.to_string()))
    }

    /// The result without its groups, and how to make those. `kinds` are of the key columns.
    pub fn finish(self, plan: &Plan, kinds: &[Kind]) -> Result<(Aggregate, Summarizer)> {
        let has = |name: &str| self.has(name);
        let mut named = plan.named_columns(has).chain(plan.options.named_columns());
        if let Some(name) = named.find(|name| !has(name)) {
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
        let of_columns = self
            .columns
            .iter()
            .filter_map(|(key, column)| column.all_clues.remark(self.name_of(key)));
        let notes = self.notes.iter().cloned().chain(of_columns.map(Into::into)).collect();

        let mut places = vec![None; self.columns.len()];
        for (place, key) in chosen.iter().enumerate() {
            if let Some(number) = self.columns.get_index_of(key) {
                places[number] = Some(place);
            }
        }
        let mark_of = |(name, kind): (&String, &Kind)| {
            let column = self.columns.get(&name_key(name));
            kind.mark(
                &plan.options.spelling(name),
                column.map_or_default(|it| it.all_clues.marks()),
            )
        };
        let order = Order(plan.query.group_by.iter().zip(kinds).map(mark_of).collect());
        let as_written = |name: &String| {
            let (column, _) = plan.source_of(name, has);
            self.name_of(&name_key(column)).to_owned() + &name[column.len()..].to_lowercase()
        };
        let outline = Aggregate {
            group_by: plan.query.group_by.iter().map(as_written).collect(),
            columns: chosen.iter().map(|key| self.name_of(key).to_owned()).collect(),
            groups: Vec::new(),
            left_out,
            notes,
        };
        Ok((outline, Summarizer { order, places, width: chosen.len() }))
    }
}
