//! A table as its database has it.

use super::{Column, TableName};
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
    /// Whether a rule, a trigger or a constraint may drop a row in silence.
    pub may_drop_rows: bool,
    /// Whether it may have rows that the session cannot see.
    pub hides_rows: bool,
    /// Whatever else its database needs to know of it again.
    pub details: Arc<dyn Any + Send + Sync>,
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
            may_drop_rows: false,
            hides_rows: false,
            details: Arc::new(()),
        }
    }

    pub(crate) fn refers_to_itself(&self) -> bool {
        self.referrers.iter().any(|referrer| referrer.table == self.table)
    }
}

impl Referrer {
    /// From rows of a key's id, its schema and table, whether it cascades, and a pair of columns.
    pub(super) fn all_from(rows: &[Vec<String>]) -> Vec<Self> {
        let referrer = |key: &[Vec<String>]| Self {
            table: TableName {
                schema: Some(key[0][1].clone()).filter(|schema| !schema.is_empty()),
                name: key[0][2].clone(),
            },
            cascades: key[0][3] != "0",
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
