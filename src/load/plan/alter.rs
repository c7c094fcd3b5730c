//! Having the tables follow their files.

use crate::{
    db::{Column, Kind, Pool, Table},
    load::{report::Report, tables::Tables},
    mapping::{Partition, Typist, widens},
};
use anyhow::Result;
use std::collections::BTreeSet;

/// Gives the columns that the tables will have, and notes for each that is due how it gets them.
pub(super) fn follow(
    mut columns: Vec<Column>,
    typist: &Typist<'_>,
    (tables, due): (&mut Tables, &BTreeSet<Partition>),
    report: &Report,
) -> Result<Vec<Column>> {
    let schemas = || due.iter().filter_map(|it| tables.found[it].schema.as_ref());
    let Some(example) = schemas().next().or(tables.example()) else { return Ok(columns) };
    let has_text = |column: &Column| {
        for (partition, found) in &tables.found {
            let is_it = |it: &Column| it.name == column.name && it.kind == Kind::Text(None);
            let Some(schema) = found.schema.as_ref().filter(|it| it.columns.iter().any(is_it))
            else {
                continue;
            };
            let database = tables.address.of(partition).database;
            if Pool::retrying(|| {
                tables.pool.with(&database, |connection| {
                    Table { connection, schema }.may_have_values(column)
                })
            })? {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let may_become = |old: &Column, new: &Column| {
        let is_typed_now = new.kind != old.kind && typist.may_be_untyped(old, example);
        anyhow::Ok(widens(old, new) || (is_typed_now && !has_text(old)?))
    };
    // An earlier load may have altered only some of the partitions.
    for other in tables.found.values().flat_map(|it| &it.schema).flat_map(|it| &it.columns) {
        match columns.iter_mut().find(|it| it.name == other.name) {
            Some(known) if may_become(known, other)? => *known = other.clone(),
            Some(_) => {}
            None => columns.push(other.clone()),
        }
    }
    let (columns, dialect) = (typist.altered(columns, example, has_text)?, tables.dialect());
    let mut plans = Vec::new();
    for (partition, schema) in
        due.iter().filter_map(|it| Some((it, tables.found[it].schema.as_ref()?)))
    {
        let (mut altered, mut statements) = (schema.clone(), Vec::new());
        for new in &columns {
            let change = match altered.columns.iter_mut().find(|it| it.name == new.name) {
                None => {
                    statements.push(
                        dialect.add_column(&schema.table, altered.columns.push_mut(new.clone())),
                    );
                    "is added as".to_owned()
                }
                Some(old) if may_become(old, new)? => {
                    statements.push((dialect.change_type)(&schema.table, old, new));
                    format!("changes from {} to", std::mem::replace(old, new.clone()).declared)
                }
                Some(_) => continue,
            };
            report.note(format!("the column {:?} {change} {}", new.name, new.declared));
        }
        plans.extend((!statements.is_empty()).then_some((partition, (altered, statements))));
    }
    for (partition, plan) in plans {
        tables.found.entry(partition.clone()).or_default().alteration = Some(plan);
    }
    Ok(columns)
}
