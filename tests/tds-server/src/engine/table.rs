use super::SessionId;
use crate::{
    error::{Error, Result},
    sql::tree::{Condition, Expression, IndexOptions, Reference, Trigger},
    types::{Heading, Type, Value, same_name},
};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

pub type Row = Arc<Record>;

pub struct Record {
    pub id: u64,
    pub values: Vec<Value>,
}

#[derive(Clone)]
struct Version {
    row: Row,
    added_by: Option<SessionId>,
    removed_by: Option<SessionId>,
}

#[derive(Clone, Default)]
pub struct Table {
    pub id: i64,
    pub schema: String,
    pub name: String,
    pub columns: Vec<Heading>,
    /// Each column's default, or how it is computed.
    pub formulas: Vec<Option<Expression>>,
    pub checks: Vec<Condition>,
    pub references: Vec<Reference>,
    pub indexes: Vec<Index>,
    pub triggers: Vec<Trigger>,
    pub last_identity: i64,
    rows: BTreeMap<u64, Version>,
    last_row: u64,
    uncommitted: HashMap<SessionId, Vec<u64>>,
}

/// How far a session had changed a table.
#[derive(Clone, Copy)]
pub struct Changes {
    count: usize,
    last_row: u64,
}

#[derive(Clone, Default)]
pub struct Index {
    pub name: String,
    pub columns: Vec<usize>,
    pub is_primary: bool,
    pub is_unique: bool,
    pub is_clustered: bool,
    pub is_disabled: bool,
    pub options: IndexOptions,
    /// For a unique one, the rows that have had each key. Some may be gone.
    pub entries: HashMap<String, Vec<u64>>,
}

impl Table {
    pub fn column(&self, name: &str) -> Result<usize> {
        let position = self.columns.iter().position(|column| same_name(&column.name, name));
        position.ok_or_else(|| refusal!(207, "Invalid column name '{name}'."))
    }

    pub fn rows_seen_by(&self, session: SessionId) -> Vec<Row> {
        let is_seen = |it: &&Version| {
            it.added_by.is_none_or(|by| by == session) && it.removed_by != Some(session)
        };
        self.rows.values().filter(is_seen).map(|version| version.row.clone()).collect()
    }

    pub fn other_writer(&self, session: SessionId) -> Option<SessionId> {
        self.uncommitted.keys().copied().find(|&writer| writer != session)
    }

    /// Removes some rows and adds others: all of them, or none.
    pub fn change(
        &mut self,
        session: SessionId,
        removed: &HashSet<u64>,
        added: Vec<Vec<Value>>,
    ) -> Result<Vec<Row>> {
        if let Some(other) = removed.iter().find_map(|id| self.rows[id].removed_by) {
            return Err(Error::Blocked(other));
        }
        let keys = self.indexes.iter().map(|index| self.new_keys(index, session, removed, &added));
        let keys: Vec<_> = keys.collect::<Result<_>>()?;

        let first = self.last_row + 1;
        self.last_row += added.len() as u64;
        for (index, keys) in self.indexes.iter_mut().zip(keys) {
            keys.into_iter()
                .zip(first..)
                .for_each(|(key, id)| index.entries.entry(key).or_default().push(id));
        }
        for id in removed {
            self.rows.entry(*id).and_modify(|version| version.removed_by = Some(session));
        }
        let added: Vec<_> = added
            .into_iter()
            .zip(first..)
            .map(|(values, id)| Row::new(Record { id, values }))
            .collect();
        for row in &added {
            self.rows.insert(
                row.id,
                Version { row: row.clone(), added_by: Some(session), removed_by: None },
            );
        }
        self.uncommitted
            .entry(session)
            .or_default()
            .extend(removed.iter().copied().chain(first..=self.last_row));
        Ok(added)
    }

    /// Leaves out the rows that `IGNORE_DUP_KEY` drops.
    pub fn without_ignored_duplicates(
        &self,
        session: SessionId,
        mut rows: Vec<Vec<Value>>,
    ) -> Result<Vec<Vec<Value>>> {
        for index in self.indexes.iter().filter(|index| index.options.ignores_duplicates) {
            let mut seen = HashSet::new();
            for row in std::mem::take(&mut rows) {
                match self.new_keys(index, session, &HashSet::new(), std::slice::from_ref(&row)) {
                    Err(Error::Refused(2627, _)) => {}
                    key => rows.extend(seen.insert(key?).then_some(row)),
                }
            }
        }
        Ok(rows)
    }

    /// The keys of new rows in a unique index, where NULL equals NULL.
    fn new_keys(
        &self,
        index: &Index,
        session: SessionId,
        removed: &HashSet<u64>,
        added: &[Vec<Value>],
    ) -> Result<Vec<String>> {
        let (mut keys, mut seen) = (Vec::new(), HashSet::new());
        for row in added.iter().filter(|_| index.is_unique && !index.is_disabled) {
            let parts =
                || index.columns.iter().map(|&column| (&row[column], self.columns[column].of_type));
            let (bytes, most) = (
                parts().map(stored_size).sum::<usize>(),
                if index.is_clustered { 900 } else { 1700 },
            );
            require!(
                bytes <= most,
                1946,
                "The index entry of length {bytes} exceeds the maximum of {most} bytes."
            );
            let key = Value::joint_key(parts());
            let mut is_taken = !seen.insert(key.clone());
            let holders =
                index.entries.get(&key).into_iter().flatten().filter(|id| !removed.contains(id));
            for holder in holders.filter_map(|id| self.rows.get(id)) {
                match holder.added_by.or(holder.removed_by) {
                    Some(other) if other != session => return Err(Error::Blocked(other)),
                    _ => is_taken |= holder.removed_by.is_none(),
                }
            }
            require!(
                !is_taken,
                2627,
                "Cannot insert duplicate key in object '{}'. The duplicate key value is {key}.",
                self.name
            );
            keys.push(key);
        }
        Ok(keys)
    }

    /// Takes out all rows, for the one session that has the table to itself.
    pub fn take_rows(&mut self, session: SessionId) -> Vec<Vec<Value>> {
        let rows = self.rows_seen_by(session);
        self.rows.clear();
        rows.iter().map(|row| row.values.clone()).collect()
    }

    pub fn savepoint(&self, session: SessionId) -> Changes {
        Changes {
            count: self.uncommitted.get(&session).map_or(0, Vec::len),
            last_row: self.last_row,
        }
    }

    pub fn return_to(&mut self, saved: Changes, session: SessionId) {
        let Some(changed) = self.uncommitted.get_mut(&session) else { return };
        for id in changed.split_off(saved.count) {
            match self.rows.get_mut(&id) {
                Some(version) if id <= saved.last_row || version.added_by.is_none() => {
                    version.removed_by = None
                }
                _ => _ = self.rows.remove(&id),
            }
        }
    }

    pub fn end_transaction(&mut self, session: SessionId, commits: bool) {
        for id in self.uncommitted.remove(&session).unwrap_or_default() {
            let Some(version) = self.rows.get_mut(&id) else { continue };
            let (was_added, was_removed) = (version.added_by.take(), version.removed_by.take());
            if if commits { was_removed } else { was_added }.is_some() {
                self.rows.remove(&id);
            }
        }
    }
}

pub fn stored_size((value, of_type): (&Value, Type)) -> usize {
    match (value, of_type) {
        (Value::Text(text), Type::Text(_, collation)) => collation.encode(text).len(),
        (Value::Text(text), _) => text.encode_utf16().count() * 2,
        (Value::Bytes(bytes), _) => bytes.len(),
        (Value::Null, _) => 0,
        _ => of_type.width(),
    }
}
