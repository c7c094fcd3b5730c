//! Foreign keys, which are checked at the end of each statement.

use super::{
    SessionId,
    database::{Store, TableKey},
    table::Table,
};
use crate::{error::Result, sql::tree::Name, types::Value};
use std::collections::HashSet;

/// What is compared for a row's value in a column, unless that is NULL.
fn key(table: &Table, column: usize, row: &[Value]) -> Option<String> {
    let part = (&row[column], table.columns[column].of_type);
    (row[column] != Value::Null).then(|| Value::joint_key([part].into_iter()))
}

/// Refuses new rows that refer to no row.
pub fn check_parents(
    store: &Store,
    session: SessionId,
    table: &Table,
    rows: &[Vec<Value>],
) -> Result<()> {
    for reference in &table.references {
        let parent = store.open(&reference.parent, session)?;
        let (own, other) =
            (table.column(&reference.column)?, parent.column(&reference.parent_column)?);
        let stored = parent.rows_seen_by(session);
        let new = rows.iter().filter(|_| parent.id == table.id);
        let parents = stored.iter().map(|row| &row.values).chain(new);
        let keys: HashSet<_> = parents.filter_map(|row| key(parent, other, row)).collect();
        require!(
            rows.iter().filter_map(|row| key(table, own, row)).all(|it| keys.contains(&it)),
            547,
            "The statement conflicted with a FOREIGN KEY constraint."
        );
    }
    Ok(())
}

/// The rows that must go if `added` take the place of `removed`. It fails unless their keys cascade.
pub fn orphans(
    store: &Store,
    session: SessionId,
    table: &Table,
    removed: &HashSet<u64>,
    added: &[Vec<Value>],
) -> Result<Vec<(Name, HashSet<u64>)>> {
    let mut all = Vec::new();
    let references =
        store.tables.values().flat_map(|child| child.references.iter().map(move |it| (child, it)));
    for (child, reference) in references {
        let parent = store.tables.get(&TableKey::new(&reference.parent, session));
        if parent.is_none_or(|parent| parent.id != table.id) {
            continue;
        }
        let (own, other) =
            (child.column(&reference.column)?, table.column(&reference.parent_column)?);
        let old = table.rows_seen_by(session).into_iter().filter(|row| removed.contains(&row.id));
        let mut gone: HashSet<_> = old.filter_map(|row| key(table, other, &row.values)).collect();
        added.iter().filter_map(|row| key(table, other, row)).for_each(|it| _ = gone.remove(&it));
        let mut rows = child.rows_seen_by(session);
        rows.retain(|row| child.id != table.id || !removed.contains(&row.id));
        rows.retain(|row| key(child, own, &row.values).is_some_and(|it| gone.contains(&it)));
        if rows.is_empty() {
            continue;
        }
        require!(
            reference.cascades && added.is_empty(),
            547,
            "The statement conflicted with a REFERENCE constraint."
        );
        let ids = rows.iter().map(|row| row.id).collect();
        all.extend(orphans(store, session, child, &ids, &[])?);
        all.push((Name { schema: Some(child.schema.clone()), name: child.name.clone() }, ids));
    }
    Ok(all)
}
