//! How a kind of database differs, and the SQL that follows from that.

use super::{Column, TableName};
use crate::read::name_key;

/// A kind of database's limits, and where its SQL is its own.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    /// Its name, for people.
    pub name: &'static str,
    /// The most bytes in the name of a table or a column.
    pub longest_name: usize,
    /// The most columns in a table.
    pub most_columns: usize,
    /// The most decimals of a second that it keeps.
    pub second_decimals: u8,
    /// Whether it compares text with a value of any type, with no cast.
    pub is_loosely_typed: bool,
    /// Whether one database takes only one writer at a time.
    pub has_one_writer: bool,
    /// Whether an `INSERT` can have `ON CONFLICT`.
    pub has_on_conflict: bool,
    /// Whether `EXPLAIN` checks a statement without running it.
    pub has_explain: bool,
    /// If all tables are in one schema, its name.
    pub only_schema: Option<&'static str>,
    /// Whether a name with no quotes stands for the same in lower case.
    pub folds_names: bool,
    /// What opens and closes a quoted name.
    pub quotes: [char; 2],
    /// What comes before a parameter's number.
    pub parameter_prefix: &'static str,
    /// The type to cast a value to, for its text.
    pub text_type: &'static str,
    /// The constraint that a new table's key gets.
    pub key_constraint: &'static str,
    /// Makes a user's script fit to run inside a transaction of ours.
    pub contain_script: fn(&str) -> String,
    /// The statements that change a table's column from the one type to the other.
    pub change_type: fn(&TableName, &Column, &Column) -> String,
    /// Begins a transaction that will write.
    pub begin: &'static str,
    /// Marks a point in a transaction that a refused row does not take it back beyond.
    pub set_savepoint: &'static str,
    /// Keeps what was done since the savepoint.
    pub release_savepoint: &'static str,
    /// Takes back what was done since the savepoint. It fails if the whole transaction has gone.
    pub return_to_savepoint: &'static str,
    /// Has the rest of a transaction use indexes, if that needs saying.
    pub prefer_indexes: Option<&'static str>,
    /// Lists the tables of the schema in the first parameter, which is empty for the default one.
    pub list_tables: &'static str,
}

impl Dialect {
    /// Standard SQL, to start from.
    pub const STANDARD: Self = Self {
        name: "SQL",
        longest_name: 128,
        most_columns: 1000,
        second_decimals: 6,
        is_loosely_typed: false,
        has_one_writer: false,
        has_on_conflict: false,
        has_explain: false,
        only_schema: None,
        folds_names: false,
        quotes: ['"', '"'],
        parameter_prefix: "$",
        text_type: "text",
        key_constraint: "UNIQUE",
        contain_script: str::to_owned,
        change_type: |table, _, new| {
            let (table, name) =
                (Self::STANDARD.quote_table(table), Self::STANDARD.quote(&new.name));
            format!("ALTER TABLE {table} ALTER COLUMN {name} SET DATA TYPE {}", new.declared)
        },
        begin: "START TRANSACTION",
        set_savepoint: "SAVEPOINT millpond",
        release_savepoint: "RELEASE SAVEPOINT millpond",
        return_to_savepoint: "ROLLBACK TO SAVEPOINT millpond; RELEASE SAVEPOINT millpond",
        prefer_indexes: None,
        list_tables: "SELECT CAST(table_name AS varchar(128)) FROM information_schema.tables
                      WHERE table_schema = coalesce(nullif($1, ''), current_schema)",
    };

    /// A name that the database has room for. A long one ends in a hash, so that it stays distinct.
    pub(crate) fn shortened(&self, name: &str) -> String {
        if name.len() <= self.longest_name {
            return name.to_owned();
        }
        let hash = xxhash_rust::xxh3::xxh3_64(name_key(name).as_bytes()) as u32;
        format!("{}_{hash:08x}", &name[..name.floor_char_boundary(self.longest_name - 9)])
    }

    /// A name as SQL, whatever characters it has.
    pub fn quote(&self, name: &str) -> String {
        let [open, close] = self.quotes;
        format!("{open}{}{close}", name.replace(close, &String::from_iter([close; 2])))
    }

    /// A table's name as SQL.
    pub fn quote_table(&self, TableName { schema, name }: &TableName) -> String {
        Vec::from_iter(schema.iter().chain([name]).map(|part| self.quote(part))).join(".")
    }

    pub(super) fn quote_list(&self, names: impl IntoIterator<Item: AsRef<str>>) -> String {
        Vec::from_iter(names.into_iter().map(|name| self.quote(name.as_ref()))).join(", ")
    }

    /// The clause that has an `INSERT` overwrite `others` in a row that has the same `key`.
    pub(super) fn on_conflict(
        &self,
        key: &[impl AsRef<str>],
        others: &[impl AsRef<str>],
    ) -> String {
        let updates =
            others.iter().map(|name| format!("{0} = excluded.{0}", self.quote(name.as_ref())));
        match (self.quote_list(key), Vec::from_iter(updates).join(", ")) {
            (key, _) if key.is_empty() => String::new(),
            (key, updates) if updates.is_empty() => format!(" ON CONFLICT ({key}) DO NOTHING"),
            (key, updates) => format!(" ON CONFLICT ({key}) DO UPDATE SET {updates}"),
        }
    }

    /// The statement that creates a table, with a unique `key` unless that is empty.
    pub(crate) fn create_table(
        &self,
        table: &TableName,
        columns: &[Column],
        key: &[String],
    ) -> String {
        let define = |column: &Column| {
            let not_null = if column.is_nullable { "" } else { " NOT NULL" };
            format!("{} {}{not_null}", self.quote(&column.name), column.declared)
        };
        let unique = (!key.is_empty())
            .then(|| format!("{} ({})", self.key_constraint, self.quote_list(key)));
        let lines: Vec<_> = columns.iter().map(define).chain(unique).collect();
        format!("CREATE TABLE {} (\n    {}\n)", self.quote_table(table), lines.join(",\n    "))
    }

    pub(crate) fn add_column(&self, table: &TableName, column: &Column) -> String {
        let (table, name) = (self.quote_table(table), self.quote(&column.name));
        format!("ALTER TABLE {table} ADD {name} {} NULL", column.declared)
    }

    #[cfg(feature = "sync")]
    pub(crate) fn create_index(&self, table: &TableName, column: &str) -> String {
        let name = self.quote(&self.shortened(&format!("{}_by_{column}", table.name)));
        format!("CREATE INDEX {name} ON {} ({})", self.quote_table(table), self.quote(column))
    }
}
