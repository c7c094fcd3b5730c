//! What the jobs do to a user's table, in SQL that every database takes.

use super::{
    Column, Connection, Insert, Kind, Referrer, Right, Row, RowRefused, Rows, RowsWriter, Schema,
    Sight,
};
use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;
use std::collections::HashMap;

/// Within every database's limit on a statement's parameters.
const VALUES_AT_ONCE: usize = 500;

/// Rows are sorted by shape in stretches of this many bytes.
const SORTED_AT_ONCE: usize = 4 << 20;

/// A delete that was not made, since a foreign key would have carried it to other rows.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "rows of {referrer:?} {} to rows that would be deleted from {table:?}, and their foreign key would delete or change them too: an upsert keeps them",
    if *.is_certain { "refer" } else { "may refer, unseen by this role," }
)]
#[non_exhaustive]
pub struct WouldCascade {
    /// The table to delete from.
    pub table: String,
    /// The table that has the foreign key.
    pub referrer: String,
    /// If not, the role cannot see all rows of one of the two.
    pub is_certain: bool,
}

/// A table, and a connection to its database.
pub(crate) struct Table<'a> {
    pub connection: &'a mut Connection,
    pub schema: &'a Schema,
}

impl Table<'_> {
    fn name(&self) -> String {
        self.connection.dialect.quote_table(&self.schema.table)
    }

    fn finds_any(&mut self, from: &str, parameters: &[&str]) -> Result<bool> {
        let sql = format!("SELECT 1 WHERE EXISTS (SELECT 1 FROM {from})");
        Ok(!self.connection.query(&sql, parameters)?.is_empty())
    }

    /// Whether it is known to have no rows.
    pub fn is_empty(&mut self) -> Result<bool> {
        Ok(self.schema.sight == Sight::All && !self.finds_any(&self.name(), &[])?)
    }

    pub fn may_have_values(&mut self, column: &Column) -> Result<bool> {
        let rows = format!(
            "{} WHERE {} IS NOT NULL",
            self.name(),
            self.connection.dialect.quote(&column.name)
        );
        Ok(self.schema.sight != Sight::All || self.finds_any(&rows, &[])?)
    }

    pub fn check_deferred(&mut self) -> Result<()> {
        let Some(check) = &self.schema.deferred_check else { return Ok(()) };
        let broken = self.connection.query(check, &[])?.concat().pop();
        broken.map_or(Ok(()), |what| Err(anyhow!(what).context(RowRefused)))
    }

    /// Gives each different value of a column, as text.
    pub fn for_each_value(
        &mut self,
        column: &str,
        mut visit: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let (column, text) =
            (self.connection.dialect.quote(column), self.connection.dialect.text_type);
        let sql = format!(
            "SELECT DISTINCT CAST({column} AS {text}) FROM {} WHERE {column} IS NOT NULL",
            self.name()
        );
        self.connection.for_each_row(&sql, &[], &mut |row| visit(&row[0]))
    }

    /// Fails if a row that the first condition picks has a referrer that the second does, or may have.
    fn refuse_cascade(
        &mut self,
        referrer: &Referrer,
        [of_parent, of_child]: [&str; 2],
        values: &[&str],
    ) -> Result<()> {
        let quote = |name: &String| self.connection.dialect.quote(name);
        let pairs = referrer.columns.iter();
        let pairs =
            pairs.map(|(own, other)| format!("child.{} = parent.{}", quote(own), quote(other)));
        let (child, pairs) = (
            self.connection.dialect.quote_table(&referrer.table),
            Vec::from_iter(pairs).join(" AND "),
        );
        let from = match referrer.is_hidden {
            true => format!("{} AS parent{of_parent}", self.name()),
            false => format!(
                "{child} AS child JOIN {} AS parent ON {pairs}{of_parent}{of_child}",
                self.name()
            ),
        };
        let is_blind = self.schema.sight == Sight::None;
        let is_certain = !is_blind && !referrer.is_hidden;
        let (table, referrer) = (self.schema.table.name.clone(), referrer.table.name.clone());
        if is_blind || self.finds_any(&from, values)? {
            Err(WouldCascade { table, referrer, is_certain }.into())
        } else {
            Ok(())
        }
    }

    /// Has the database plan an insert or a delete, which it cannot for some views.
    pub fn check_plans(&mut self, right: Right) -> Result<()> {
        let sql = match right {
            Right::Insert => format!("EXPLAIN INSERT INTO {} DEFAULT VALUES", self.name()),
            Right::Delete => format!("EXPLAIN DELETE FROM {}", self.name()),
            _ => return Ok(()),
        };
        if self.connection.dialect.has_explain {
            self.connection.query(&sql, &[]).map(drop)
        } else {
            Ok(())
        }
    }

    /// Fails if emptying it would reach other rows than those that go.
    pub fn check_may_empty(&mut self) -> Result<()> {
        let Schema { table, referrers, sight, .. } = self.schema;
        let mut cascading = referrers
            .iter()
            .filter(|it| it.cascades && (it.table != *table || *sight == Sight::Some));
        cascading.try_for_each(|referrer| self.refuse_cascade(referrer, ["", ""], &[]))
    }

    /// Deletes all rows, or all that the session sees, inside a transaction.
    pub fn delete_all(&mut self) -> Result<()> {
        self.check_may_empty()?;
        let rows = match (
            self.schema.sight,
            self.connection.dialect.quote(&self.schema.columns[0].name),
        ) {
            // Only a delete that reads a column keeps to the policies for reading.
            (Sight::Some, any) => {
                format!("{} WHERE {any} IS NULL OR {any} IS NOT NULL", self.name())
            }
            _ => self.name(),
        };
        self.connection.execute(&format!("DELETE FROM {rows}"))?;
        self.check_gone(&rows, &[])
    }

    fn check_gone(&mut self, rows: &str, values: &[&str]) -> Result<()> {
        ensure!(
            !(self.schema.may_keep_rows() && self.finds_any(rows, values)?),
            "a policy, a rule or a trigger of {} keeps rows that the new ones would replace: an upsert deletes none",
            self.name()
        );
        Ok(())
    }

    /// Deletes the rows that have any of these values in a column, inside a transaction.
    pub fn delete_where(&mut self, column: &Column, values: &[&str]) -> Result<()> {
        let (dialect, name) =
            (self.connection.dialect, self.connection.dialect.quote(&column.name));
        let needs_cast = !dialect.is_loosely_typed && !matches!(column.kind, Kind::Text(None));
        let value = |index: usize| match format!("{}{}", dialect.parameter_prefix, index + 1) {
            parameter if needs_cast => format!("CAST({parameter} AS {})", column.declared),
            parameter => parameter,
        };
        for values in values.chunks(VALUES_AT_ONCE) {
            let list = Vec::from_fn(values.len(), value).join(", ");
            for referrer in self.schema.referrers.iter().filter(|it| it.cascades) {
                let goes = format!(" WHERE parent.{name} IN ({list})");
                let stays = format!(" AND (child.{name} IS NULL OR child.{name} NOT IN ({list}))");
                let is_own = referrer.table == self.schema.table;
                self.refuse_cascade(referrer, [&goes, if is_own { &stays } else { "" }], values)?;
            }
            let rows = format!("{} WHERE {name} IN ({list})", self.name());
            self.connection.delete_by_index(&format!("DELETE FROM {rows}"), values)?;
            self.check_gone(&rows, values)?;
        }
        Ok(())
    }

    /// Inserts rows whose shapes are indices into `columns`. With a `key` it is an upsert. Gives how
    /// many the table kept.
    ///
    /// A statement takes rows of one shape. So rows of several are sorted by shape, as far as their
    /// order cannot matter.
    pub fn insert(&mut self, columns: &[Column], key: &[String], rows: &Rows) -> Result<u64> {
        let schema = self.schema;
        let keeps_order = self.connection.dialect.has_one_writer || schema.refers_to_itself();
        let mut insert = |shape: u32, part: &Rows| {
            let columns =
                Vec::from_iter(rows.shapes[shape as usize].iter().map(|&it| &columns[it]));
            self.connection.insert(Insert { schema, columns: &columns, key, rows: part })
        };
        match rows.shapes.len() {
            _ if rows.is_empty() => return Ok(0),
            1 => return insert(0, rows),
            _ => {}
        }
        let (mut sorted, mut kept) = (ByShape::default(), 0);
        rows.for_each(|row| {
            let would_overtake = match keeps_order {
                true => !sorted.groups.contains_key(&row.shape),
                false => {
                    !key.is_empty()
                        && sorted.shapes.get(&row.key).is_some_and(|&it| it != row.shape)
                }
            };
            if would_overtake || sorted.memory > SORTED_AT_ONCE {
                kept += std::mem::take(&mut sorted).drain(&mut insert)?;
            }
            Ok(sorted.push(row))
        })?;
        Ok(kept + sorted.drain(&mut insert)?)
    }
}

#[derive(Default)]
struct ByShape {
    groups: IndexMap<u32, RowsWriter>,
    /// The shape of each key's row.
    shapes: HashMap<u32, u32>,
    memory: usize,
}

impl ByShape {
    fn push(&mut self, row: Row<'_>) {
        let group = self.groups.entry(row.shape).or_default();
        let before = group.memory();
        group.push(Row { written: &[], ..row });
        self.memory += group.memory() - before;
        self.shapes.insert(row.key, row.shape);
    }

    fn drain(self, mut insert: impl FnMut(u32, &Rows) -> Result<u64>) -> Result<u64> {
        self.groups.into_iter().map(|(shape, rows)| insert(shape, &rows.finish())).sum()
    }
}
