//! Blocks that emit one item for each row.

use super::{Files, Part, Place, ReadError, Table, deserialize::RowReader};
use crate::{Block, Output, Problem, Scope, TransformMany};
use serde::{Serialize, Serializer, de::DeserializeOwned, ser::SerializeMap};
use serde_json::value::RawValue;
use std::sync::Arc;

/// A value, and the file and line that it came from. It is serialized as the value alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Located<T> {
    /// Where the record starts.
    #[serde(skip)]
    pub place: Place,
    /// The record.
    pub value: T,
}

/// A row whose columns are known only at run time. It is serialized as a map.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    columns: Arc<[String]>,
    /// All the values, one after another.
    text: String,
    fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Field {
    column: u32,
    /// Where the value ends in the row's text. It starts where the one before ends.
    end: u32,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Null,
    Text,
    /// A JSON number, boolean, array or object.
    Json,
}

impl Row {
    fn read(table: &Table<'_>, columns: &Arc<[String]>, row: usize) -> Self {
        let mut text = String::with_capacity(table.span(row).len());
        let field = |(column, cell): (usize, super::Cell<'_>)| {
            let value = cell.text();
            text.push_str(value.as_deref().unwrap_or_default());
            let kind = value.map_or(Kind::Null, |_| {
                if cell.is_json_literal() { Kind::Json } else { Kind::Text }
            });
            Field { column: column as u32, end: text.len() as u32, kind }
        };
        let fields = table.cells(row).map(field).collect();
        Self { columns: columns.clone(), text, fields }
    }

    fn fields(&self) -> impl Iterator<Item = (&str, &str, Kind)> {
        self.fields.iter().scan(0, |start, field| {
            let value =
                &self.text[std::mem::replace(start, field.end as usize)..field.end as usize];
            Some((self.columns[field.column as usize].as_str(), value, field.kind))
        })
    }

    /// Each column's name and value. An empty cell or `null` is `None`, and a nested JSON value is
    /// its JSON text.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.fields().map(|(name, value, kind)| (name, (kind != Kind::Null).then_some(value)))
    }

    /// The value in the column with this name, ignoring letter case.
    pub fn get(&self, column: &str) -> Option<&str> {
        let exact = self.iter().find(|(name, _)| *name == column);
        exact
            .or_else(|| {
                self.iter().find(|(name, _)| super::name_key(name) == super::name_key(column))
            })?
            .1
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.fields.len()))?;
        for (name, value, kind) in self.fields() {
            match kind {
                Kind::Null => map.serialize_entry(name, &None::<&str>)?,
                Kind::Text => map.serialize_entry(name, value)?,
                Kind::Json => {
                    // In valid JSON a line break is only ever space between values.
                    let json = RawValue::from_string(value.replace(['\n', '\r'], " "));
                    map.serialize_entry(name, &json.map_err(serde::ser::Error::custom)?)?;
                }
            }
        }
        map.end()
    }
}

/// What is wrong with a record, before its file and line are known.
pub(crate) struct Complaint {
    pub cell: Option<(String, String)>,
    pub problem: Problem,
}

impl Complaint {
    pub fn at(self, place: Place) -> ReadError {
        match self.cell {
            Some((column, value)) => ReadError::of_cell(place, &column, &value, self.problem),
            None => ReadError::of_line(place, self.problem),
        }
    }
}

type Records<T> = Vec<(u64, Result<T, Box<Complaint>>)>;

impl Files {
    /// A block that emits each row as a serde struct, in order. The first that does not fit fails
    /// the graph with a [`ReadError`].
    ///
    /// CSV headers match fields in any letter case. In a field that is a number, decimal commas,
    /// grouped digits and words such as `NA` are understood.
    pub fn records<T: DeserializeOwned + Send + 'static>(
        self,
    ) -> impl Block<Handle = Output<Located<T>>> {
        let options = self.options.clone();
        EachRow(self.scan(move |table| {
            let mut reader = RowReader::new::<T>(table, &options);
            read_all(table, |row| reader.read(row))
        }))
    }

    /// A block that emits each row as text, in order.
    pub fn rows(self) -> impl Block<Handle = Output<Located<Row>>> {
        EachRow(self.scan(|table| {
            let columns =
                if table.is_json() { table.columns().into() } else { table.file().columns.clone() };
            read_all(table, |row| Ok(Row::read(table, &columns, row)))
        }))
    }
}

fn read_all<T>(
    table: &Table<'_>,
    mut read: impl FnMut(usize) -> Result<T, Box<Complaint>>,
) -> Records<T> {
    let (mut records, mut lines) = (Records::with_capacity(table.len()), table.lines());
    for row in 0..table.len() {
        records.push((lines.at(table.span(row).start), read(row)));
        if records[row].1.is_err() {
            break;
        }
    }
    records
}

struct EachRow<S>(S);

impl<T: Send + 'static, S: Block<Handle = Output<Part<Records<T>>>>> Block for EachRow<S> {
    type Handle = Output<Located<T>>;

    fn add_to(self, scope: &Scope, name: &str) -> Self::Handle {
        let locate = |mut part: Part<Records<T>>| {
            Ok(std::mem::take(&mut part.value).into_iter().map(move |(line, record)| {
                match (part.place(line), record) {
                    (place, Ok(value)) => Ok(Located { place, value }),
                    (place, Err(complaint)) => Err(complaint.at(place)),
                }
            }))
        };
        let each_row = TransformMany::try_new(locate).result_weight(|_| 1);
        scope.group(name, |inside| {
            inside.add("scan", self.0).then("rows", each_row).output().clone()
        })
    }
}
