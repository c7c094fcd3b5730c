//! A table as its database has it.

use super::{Column, NotAllowed, Right, TableName};
use std::{any::Any, sync::Arc};

/// A table as the database has it.
#[derive(Clone, Debug)]
pub struct Schema {
    /// Its true name.
    pub table: TableName,
    /// The columns that can be written, in order.
    pub columns: Vec<Column>,
    /// The columns of each of its unique keys.
    pub unique_keys: Vec<Vec<String>>,
    /// The foreign keys that point at it.
    pub referrers: Vec<Referrer>,
    /// The columns with which some index begins.
    pub indexed: Vec<String>,
    /// Its indexes that enforce nothing.
    pub optional_indexes: Vec<OptionalIndex>,
    /// Checks now what its constraints would leave until the commit. It fails, or gives a row that says
    /// what is wrong.
    pub deferred_check: Option<String>,
    /// The statements in which a rule, a trigger or a constraint may pass a row by in silence.
    pub may_pass_by: Vec<Right>,
    /// Which of its rows the session sees.
    pub sight: Sight,
    /// What the role lacks for single columns.
    pub column_grants: Vec<ColumnGrant>,
    /// Whatever else its database needs to know of it again.
    pub details: Arc<dyn Any + Send + Sync>,
}

/// Which of a table's rows a session sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// Every one.
    All,
    /// Those that row security or a view lets through.
    Some,
    /// It may not read the table.
    None,
}

/// A right that a role lacks for one column.
#[derive(Clone, Debug)]
pub struct ColumnGrant {
    /// The column's name.
    pub column: String,
    /// `None` if it is needed to leave the column to its default.
    pub right: Option<Right>,
    /// The statement that grants it.
    pub statement: String,
}

/// An index that enforces nothing, and so can be set aside during a load.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct OptionalIndex {
    /// Its name.
    pub name: String,
    /// The statement that sets it aside.
    pub set_aside: String,
    /// The statement that brings it back. It does nothing if the index is there.
    pub restore: String,
}

/// A foreign key, as the table that it points at sees it.
#[derive(Clone, Debug)]
pub struct Referrer {
    /// The table that has it.
    pub table: TableName,
    /// Each of its columns, and the one that it refers to.
    pub columns: Vec<(String, String)>,
    /// Whether deleting a row deletes or changes those that refer to it.
    pub cascades: bool,
    /// Whether it may have rows that the session cannot see.
    pub is_hidden: bool,
}

impl Schema {
    /// A table with nothing special to it. It marks the columns of the keys.
    pub fn new(
        table: TableName,
        mut columns: Vec<Column>,
        unique_keys: Vec<Vec<String>>,
        referrers: Vec<Referrer>,
    ) -> Self {
        for column in &mut columns {
            column.is_key = unique_keys.iter().any(|key| key.contains(&column.name));
        }
        Self {
            table,
            columns,
            unique_keys,
            referrers,
            indexed: Vec::new(),
            optional_indexes: Vec::new(),
            deferred_check: None,
            may_pass_by: Vec::new(),
            sight: Sight::All,
            column_grants: Vec::new(),
            details: Arc::new(()),
        }
    }

    /// Whether an insert, or with a `key` an upsert, may drop rows.
    pub(crate) fn may_drop_rows(&self, key: &[String]) -> bool {
        self.may_pass_by
            .iter()
            .any(|it| *it == Right::Insert || (*it == Right::Update && !key.is_empty()))
    }

    /// Whether a delete may leave rows, so that the session must look for them afterwards.
    pub(crate) fn may_keep_rows(&self) -> bool {
        self.sight == Sight::Some || self.may_pass_by.contains(&Right::Delete)
    }

    /// What keeps the role from writing rows that fill these sets of columns.
    pub(crate) fn column_obstacle(
        &self,
        shapes: &[Vec<&str>],
        key: &[String],
    ) -> Option<NotAllowed> {
        let is_needed = |ColumnGrant { column, right, .. }: &&ColumnGrant| {
            let applies = match right {
                Some(Right::Insert) | None => true,
                Some(Right::Update) => !key.is_empty() && !key.contains(column),
                Some(_) => !key.is_empty(),
            };
            applies
                && shapes.iter().any(|shape| shape.contains(&column.as_str()) == right.is_some())
        };
        let statements = Vec::from_iter(
            self.column_grants.iter().filter(is_needed).map(|it| it.statement.clone()),
        );
        (!statements.is_empty()).then_some(NotAllowed::Ungranted(statements))
    }

    pub(crate) fn refers_to_itself(&self) -> bool {
        self.referrers.iter().any(|referrer| referrer.table == self.table)
    }
}

impl Referrer {
    /// From rows of a key's id, its schema and table, whether it cascades, a pair of columns, and
    /// perhaps whether it is hidden.
    pub(super) fn all_from(rows: &[Vec<String>]) -> Vec<Self> {
        let referrer = |key: &[Vec<String>]| Self {
            table: TableName {
                schema: Some(key[0][1].clone()).filter(|schema| !schema.is_empty()),
                name: key[0][2].clone(),
            },
            cascades: key[0][3] != "0",
            is_hidden: key[0].get(6).is_some_and(|it| it != "0"),
            columns: key.iter().map(|row| (row[4].clone(), row[5].clone())).collect(),
        };
        rows.chunk_by(|one, other| one[0] == other[0]).map(referrer).collect()
    }
}

/// The columns of each key, from rows of a key's id and one of its columns.
pub(super) fn keys_from(rows: &[Vec<String>]) -> Vec<Vec<String>> {
    let keys = rows.chunk_by(|a, b| a[0] == b[0]);
    keys.map(|key| key.iter().map(|row| row[1].clone()).collect()).collect()
}
