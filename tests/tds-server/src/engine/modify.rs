//! `INSERT`, `UPDATE` and `DELETE`.

use super::{
    Session,
    bound::Frame,
    database::Store,
    expressions::Scope,
    references,
    table::{Record, Row, Table},
};
use crate::{
    error::Result,
    sql::tree::{BulkOptions, Change, Expression, Insert, Name, Trigger},
    types::{Conversion, Heading, Origin, Value},
};
use std::collections::HashSet;

/// New rows, and the triggers that are still to fire for them.
pub struct Added {
    pub columns: Vec<Heading>,
    pub rows: Vec<Row>,
    pub triggers: Vec<Trigger>,
}

pub fn identity_column(table: &Table) -> Option<usize> {
    table.columns.iter().position(|column| column.origin == Origin::Identity)
}

/// The positions of columns that are to be written.
pub fn targets<'a>(table: &Table, names: impl Iterator<Item = &'a String>) -> Result<Vec<usize>> {
    let mut targets = Vec::new();
    for name in names {
        let column = table.column(name)?;
        require!(
            !targets.contains(&column),
            264,
            "The column name '{name}' is specified more than once."
        );
        require!(
            table.columns[column].origin != Origin::Computed,
            271,
            "The computed column \"{name}\" cannot be modified."
        );
        targets.push(column);
    }
    Ok(targets)
}

pub fn insert(session: &Session, store: &mut Store, insert: &Insert) -> Result<Added> {
    let table = store.open(&insert.table, session.id)?;
    let targets = match &insert.columns {
        Some(names) => targets(table, names.iter())?,
        None => (0..table.columns.len())
            .filter(|&it| table.columns[it].origin == Origin::Stored)
            .collect(),
    };
    let has_identity = identity_column(table).is_some_and(|column| targets.contains(&column));
    match session.settings.identity_insert == Some(table.id) {
        true => require!(
            has_identity,
            545,
            "Explicit value must be specified for identity column when IDENTITY_INSERT is ON."
        ),
        false => require!(
            !has_identity,
            544,
            "Cannot insert explicit value for identity column when IDENTITY_INSERT is OFF."
        ),
    }
    let mut rows = Vec::new();
    for select in &insert.rows {
        let (headings, selected) = Scope::new(session, store).select(select)?.into_result()?;
        require!(
            headings.len() == targets.len(),
            213,
            "The number of supplied values does not match the columns."
        );
        let conversions = headings
            .iter()
            .zip(&targets)
            .map(|(from, &to)| Conversion::implicit(from.of_type, table.columns[to].of_type));
        rows.extend(convert(selected, &conversions.collect::<Result<Vec<_>>>()?)?);
    }
    let options = BulkOptions { keep_nulls: true, check_constraints: true, fire_triggers: true };
    add(session, store, &insert.table, &targets, rows, options)
}

pub fn convert(rows: Vec<Vec<Value>>, conversions: &[Conversion]) -> Result<Vec<Vec<Value>>> {
    let convert =
        |row: Vec<_>| row.into_iter().zip(conversions).map(|(value, it)| it.apply(value)).collect();
    rows.into_iter().map(convert).collect()
}

/// Adds rows that have values for the `targets`, of those columns' types.
pub fn add(
    session: &Session,
    store: &mut Store,
    name: &Name,
    targets: &[usize],
    given: Vec<Vec<Value>>,
    options: BulkOptions,
) -> Result<Added> {
    let (scope, table) = (Scope::new(session, store), store.open(name, session.id)?);
    session.require(store, table, "INSERT")?;
    let default =
        |(column, formula): (&Heading, &Option<Expression>)| match (column.origin, formula) {
            (Origin::Stored, Some(formula)) => {
                scope.expression(formula)?.converted(column.of_type)?.value(Frame::of(&[]))
            }
            _ => Ok(Value::Null),
        };
    let defaults: Vec<_> =
        table.columns.iter().zip(&table.formulas).map(default).collect::<Result<_>>()?;
    let (identity, mut last_identity) = (identity_column(table), table.last_identity);
    let fill = |values: Vec<Value>| {
        let mut row = defaults.clone();
        let kept = values
            .into_iter()
            .zip(targets)
            .filter(|(value, _)| options.keep_nulls || *value != Value::Null);
        kept.for_each(|(value, &column)| row[column] = value);
        if let Some(column) = identity {
            if !targets.contains(&column) {
                row[column] = Value::Integer(last_identity + 1);
            }
            if let Value::Integer(number) = row[column] {
                last_identity = last_identity.max(number);
            }
        }
        row
    };
    let rows: Vec<_> = given.into_iter().map(fill).collect();
    let fired = |is_instead| {
        let fires = |it: &&Trigger| options.fire_triggers && it.is_instead == is_instead;
        Vec::from_iter(table.triggers.iter().filter(fires).cloned())
    };
    let (instead, triggers) = (fired(true), fired(false));
    // Such a trigger's own insert does not fire it again.
    if !instead.is_empty() && session.inserted.is_none() {
        let rows = rows.into_iter().map(|values| Row::new(Record { id: 0, values })).collect();
        return Ok(Added { columns: table.columns.clone(), rows, triggers: instead });
    }
    let rows = complete(scope, table, rows, options.check_constraints)?;
    let rows = table.without_ignored_duplicates(session.id, rows)?;
    if options.check_constraints {
        references::check_parents(store, session.id, table, &rows)?;
    }

    let table = store.opened(name, session.id);
    let rows = table.change(session.id, &HashSet::new(), rows)?;
    table.last_identity = last_identity;
    Ok(Added { columns: table.columns.clone(), rows, triggers })
}

/// Fills in computed columns, and holds the rows to `NOT NULL` and, if it `checks`, to `CHECK`.
pub fn complete(
    scope: Scope,
    table: &Table,
    mut rows: Vec<Vec<Value>>,
    checks: bool,
) -> Result<Vec<Vec<Value>>> {
    let scope = scope.with(&table.name, &table.columns);
    let as_row = |values: &Vec<Value>| [Row::new(Record { id: 0, values: values.clone() })];
    for (index, (column, formula)) in table.columns.iter().zip(&table.formulas).enumerate() {
        if let (Origin::Computed, Some(formula)) = (column.origin, formula) {
            let formula = scope.expression(formula)?;
            for row in &mut rows {
                row[index] = formula.value(Frame::of(&as_row(row)))?;
            }
        }
        let is_allowed = column.is_nullable || rows.iter().all(|row| row[index] != Value::Null);
        require!(is_allowed, 515, "Cannot insert the value NULL into column '{}'.", column.name);
    }
    for check in table.checks.iter().filter(|_| checks) {
        let check = scope.condition(check)?;
        for row in &rows {
            require!(
                check(Frame::of(&as_row(row)))? != Some(false),
                547,
                "The statement conflicted with a CHECK constraint."
            );
        }
    }
    Ok(rows)
}

/// Updates rows or, with no assignments, deletes them. It gives their number.
pub fn change(
    session: &Session,
    store: &mut Store,
    change: &Change,
    assignments: Option<&[(String, Expression)]>,
) -> Result<usize> {
    let name = &change.rows.sources[change.target].0;
    let (mut removed, mut added) = (HashSet::new(), Vec::new());
    let table = store.open(name, session.id)?;
    session.require(store, table, if assignments.is_some() { "UPDATE" } else { "DELETE" })?;
    {
        let (scope, matcher) = Scope::new(session, store).matches(&change.rows)?;
        let targets = targets(table, assignments.into_iter().flatten().map(|(name, _)| name))?;
        require!(
            identity_column(table).is_none_or(|it| !targets.contains(&it)),
            8102,
            "Cannot update identity column."
        );
        let values = assignments.into_iter().flatten().zip(&targets);
        let values = values.map(|((_, value), &column)| {
            scope.expression(value)?.converted(table.columns[column].of_type)
        });
        let values: Vec<_> = values.collect::<Result<_>>()?;
        for rows in matcher.find(&[], usize::MAX)? {
            let old = &rows[change.target];
            if removed.insert(old.id) && assignments.is_some() {
                let mut new = old.values.clone();
                for (value, &column) in values.iter().zip(&targets) {
                    new[column] = value.value(Frame::of(&rows))?;
                }
                added.push(new);
            }
        }
    }
    let added = complete(Scope::new(session, store), table, added, true)?;
    references::check_parents(store, session.id, table, &added)?;
    let orphans = references::orphans(store, session.id, table, &removed, &added)?;
    store.opened(name, session.id).change(session.id, &removed, added)?;
    for (child, rows) in orphans {
        store.opened(&child, session.id).change(session.id, &rows, Vec::new())?;
    }
    Ok(removed.len())
}
