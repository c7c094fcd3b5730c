//! The columns that a table needs for files that have drifted. No stored value changes.

use super::{Typist, pass, pick};
use crate::{
    columns::{Caster, Convention},
    db::{Column, Extras, Kind, NewColumn, NewType, Schema, Zone},
    read::{Part, Table, loose_name_key, name_key},
};
use anyhow::{Result, bail};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

/// Whether the second holds every value of the first as it is, and more.
pub(crate) fn widens(old: &Column, new: &Column) -> bool {
    // A key, a domain, money and padded text each mean more than their values.
    let is_padded = old.base_type.to_lowercase().contains("char")
        && !old.base_type.to_lowercase().contains("var");
    let is_plain = !old.is_key
        && old.declared == old.base_type
        && !matches!(old.extras, Extras::Currency(..))
        && !is_padded;
    let is_wider = match (old.kind, new.kind) {
        (Kind::Integer(least, most), Kind::Integer(lower, higher)) => {
            lower <= least && most < higher
        }
        (Kind::Integer(..) | Kind::Decimal(Some(_)), Kind::Decimal(None)) => true,
        (Kind::Integer(_, most), Kind::Decimal(Some((digits, decimals)))) => {
            digits - decimals > most.ilog10() as i32
        }
        (Kind::Decimal(Some(old)), Kind::Decimal(Some(new))) => {
            new != old && new.1 >= old.1 && new.0 - new.1 >= old.0 - old.1
        }
        (Kind::Text(Some(_)), Kind::Text(None)) => true,
        (Kind::Date, Kind::Timestamp(_, Zone::Without | Zone::AsWritten)) => true,
        _ => false,
    };
    is_plain && is_wider
}

/// A file's column, and the table's as it is and as it could be.
type Choice = (String, Column, Column);

impl Typist<'_> {
    /// `columns`, with those that the files add or outgrow. `has_values` tells of a stored column.
    /// It blocks while the files are read.
    pub fn altered(
        &self,
        mut columns: Vec<Column>,
        table: &Schema,
        has_values: impl Fn(&Column) -> Result<bool>,
    ) -> Result<Vec<Column>> {
        let options = &self.surveyor.options;
        let mut places = HashMap::new();
        let taken = HashSet::<_>::from_iter(self.wanted().map(|(_, name)| name_key(name)));
        let names = || columns.iter().map(|column| &column.name).zip(0..);
        let left_over = names().filter(|(name, _)| !taken.contains(&name_key(name)));
        let loose_places =
            HashMap::<_, _>::from_iter(left_over.map(|(name, at)| (loose_name_key(name), at)));
        places.extend(names().map(|(name, at)| (name_key(name), at)));
        let place_of = |places: &HashMap<String, usize>, name: &str| {
            let name = self.server.dialect().shortened(name);
            places.get(&name_key(&name)).or(loose_places.get(&loose_name_key(&name))).copied()
        };
        let retyped = |old: &Column, of_type| {
            let new = self.server.column_for(
                &NewColumn { name: old.name.clone(), of_type, is_key: false },
                Some(table),
            );
            let is_text = matches!(new.kind, Kind::Text(_));
            let collation = if is_text { old.collation.clone() } else { String::new() };
            Column { is_nullable: old.is_nullable, has_default: old.has_default, collation, ..new }
        };
        let (width, mut choices) = (columns.len(), Vec::new());
        for (header, name) in self.wanted() {
            let Some(old) = place_of(&places, name).map(|index| &mut columns[index]) else {
                if name != header || !(options.has_rest() || options.ignores("*")) {
                    let new = self.new_column(header, name)?;
                    places.insert(name_key(&new.name), columns.len());
                    columns.push(self.server.column_for(&new, Some(table)));
                }
                continue;
            };
            // What has no type of its own stays as it is, and may yet fit.
            let of_type = self.type_of(header, name).map_or(NewType::Text, |(of_type, _)| of_type);
            if self.may_be_untyped(old, table) {
                let new = retyped(old, of_type);
                if new.kind != old.kind && !has_values(old)? {
                    *old = new;
                }
                continue;
            }
            let wider = match (old.kind, of_type) {
                (Kind::Text(_), _) => NewType::Text,
                (Kind::Integer(..), NewType::Integer) => NewType::Integer,
                (Kind::Date, _) => NewType::Timestamp,
                _ => NewType::Number,
            };
            let new = retyped(old, wider);
            choices.extend(widens(old, &new).then(|| (header.to_owned(), old.clone(), new)));
        }
        for new in self.those_that_help(choices)? {
            columns[places[&name_key(&new.name)]] = new.clone();
        }
        let special = self.special_columns().filter(|it| place_of(&places, &it.name).is_none());
        columns.extend(special.map(|it| self.server.column_for(&it, Some(table))));
        if columns.len() > width {
            self.check_width(columns.len())?;
        }
        Ok(columns)
    }

    /// Whether it is just what a new column with no values becomes.
    pub fn may_be_untyped(&self, column: &Column, table: &Schema) -> bool {
        let new = NewColumn { name: column.name.clone(), of_type: NewType::Text, is_key: false };
        let text = self.server.column_for(&new, Some(table));
        let is_free = column.is_nullable && !column.has_default && !column.is_key;
        is_free && column.declared.eq_ignore_ascii_case(&text.declared)
    }

    /// The wider columns that take some value which the present ones would not.
    fn those_that_help(&self, choices: Vec<Choice>) -> Result<Vec<Column>> {
        let (choices, surveyor) = (Arc::new(choices), self.surveyor.clone());
        let (own_choices, mut helps) = (choices.clone(), vec![false; choices.len()]);
        let digest = move |table: &Table<'_>| {
            let (options, reading) = (&surveyor.options, &surveyor.files.options);
            let judge = |table: &Table<'_>| {
                let rows = Vec::from_iter(0..table.len() as u32);
                let picked = pick(table, (options, reading), |_, _| bail!("it is not settled yet"));
                let picked = picked.map_or(rows.clone(), |picked| picked.rows);
                let helps = |(header, old, new): &Choice| {
                    let spelling = options.spelling(reading, header);
                    let misfits = |column, source| {
                        Caster::new(column, false, (&spelling, Convention::default()), rows.len())
                            .cast(table, source, &rows)
                            .misfits
                            .iter()
                            .filter(|(row, _)| picked.binary_search(&(*row as u32)).is_ok())
                            .count()
                    };
                    table
                        .column(header)
                        .is_some_and(|source| misfits(new, source) < misfits(old, source))
                };
                Vec::from_iter(own_choices.iter().map(helps))
            };
            match &options.step {
                Some(step) => {
                    step.apply((table, reading), judge).map_or_default(|(_, judged)| judged)
                }
                None => judge(table),
            }
        };
        if !choices.is_empty() {
            let note = |part: Part<Vec<bool>>| {
                helps.iter_mut().zip(part.value).for_each(|(all, one)| *all |= one)
            };
            let reading = pass(self.surveyor.files.clone(), &self.surveyor.cancel, digest, note);
            tokio::runtime::Handle::current().block_on(reading)?;
        }
        Ok(choices
            .iter()
            .zip(helps)
            .filter(|(_, helps)| *helps)
            .map(|((.., new), _)| new.clone())
            .collect())
    }
}
