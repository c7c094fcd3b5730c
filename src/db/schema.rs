use super::Column;
use std::fmt;

/// A table's name, unquoted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName {
    /// The schema, if the database has such things and it is not the default one.
    pub schema: Option<String>,
    /// The name within the schema.
    pub name: String,
}

impl TableName {
    pub(super) fn quoted_by(&self, quote: impl Fn(&str) -> String) -> String {
        self.schema.iter().map(|schema| quote(schema) + ".").chain([quote(&self.name)]).collect()
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{schema}."))?;
        f.write_str(&self.name)
    }
}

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
    /// Marks the columns of the keys.
    pub(super) fn new(
        table: TableName,
        mut columns: Vec<Column>,
        unique_keys: Vec<Vec<String>>,
        referrers: Vec<Referrer>,
    ) -> Self {
        for column in &mut columns {
            column.is_key = unique_keys.iter().any(|key| key.contains(&column.name));
        }
        Self { table, columns, unique_keys, referrers }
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
