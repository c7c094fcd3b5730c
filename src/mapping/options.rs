use super::{Feed, Step};
use crate::{
    columns::Filter,
    db::NewType,
    read::{ForColumn, ReadOptions, Spelling, name_key},
    value::Grain,
};
use std::str::FromStr;

/// Each field is as `LoadOptions` describes it.
#[derive(Clone, Default)]
pub(crate) struct MappingOptions {
    /// It is empty unless this is an upsert.
    pub key: Vec<String>,
    pub filters: Vec<Filter>,
    pub columns: Vec<String>,
    pub types: Vec<ForColumn<NewType>>,
    pub map: Vec<Rename>,
    pub by_position: bool,
    pub ignore: Vec<String>,
    /// Keys whose `null` stands for all the members of a flattened object.
    pub null_parents: Vec<String>,
    pub rest_xml: Option<String>,
    pub rest_json: Option<String>,
    pub file_name_column: Option<String>,
    pub partition_by: Option<PartitionBy>,
    pub null_partition: Option<String>,
    pub step: Option<Step>,
}

impl MappingOptions {
    /// The columns that no file's column fills.
    pub(crate) fn special_columns(&self) -> impl Iterator<Item = (&String, Feed)> {
        let columns = [
            (&self.rest_xml, Feed::RestXml),
            (&self.rest_json, Feed::RestJson),
            (&self.file_name_column, Feed::FileName),
        ];
        columns.into_iter().filter_map(|(name, feed)| Some((name.as_ref()?, feed)))
    }

    pub(crate) fn has_rest(&self) -> bool {
        self.rest_xml.is_some() || self.rest_json.is_some()
    }

    pub(crate) fn is_key(&self, name: &str) -> bool {
        self.key.iter().any(|key| name_key(key) == name_key(name))
    }

    /// The options for a column of the records. Those for reading end at a step.
    pub(crate) fn spelling(&self, reading: &ReadOptions, column: &str) -> Spelling {
        if self.step.is_some() { Spelling::default() } else { reading.spelling(column) }
    }

    pub(crate) fn ignores(&self, header: &str) -> bool {
        self.ignore.iter().any(|name| name_key(name) == name_key(header))
    }

    /// The name that a file's column asks for in the table, unless the options give it none.
    pub(crate) fn column_name<'a>(&'a self, header: &'a str) -> Option<&'a str> {
        let renamed = self
            .map
            .iter()
            .find(|rename| name_key(&rename.header) == name_key(header))
            .map(|rename| rename.column.as_str());
        let is_picked =
            |name: &str| self.columns.iter().any(|picked| name_key(picked) == name_key(name));
        let is_wanted = self.columns.is_empty() || is_picked(header) || renamed.is_some();
        (is_wanted && !self.ignores(header)).then(|| renamed.unwrap_or(header))
    }
}

/// A file's column, and the table's column that takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rename {
    /// The name in the file.
    pub header: String,
    /// The name in the table.
    pub column: String,
}

impl FromStr for Rename {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (header, column) = text.rsplit_once('=').ok_or("expected HEADER=COLUMN")?;
        Ok(Self { header: header.trim().to_owned(), column: column.trim().to_owned() })
    }
}

/// The column that says which partition a row belongs in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionBy {
    /// The name in the file.
    pub column: String,
    /// For a date, how much of it counts.
    pub grain: Option<Grain>,
}

impl FromStr for PartitionBy {
    type Err = !;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (column, grain) = Grain::split_off(text);
        Ok(Self { column: column.to_owned(), grain })
    }
}
