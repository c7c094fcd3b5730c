//! From a row to a serde struct, through the `csv` crate or serde_json.
//!
//! The `csv` crate reads only plain numbers, and does not say which fields are numbers until one
//! fails. So a cell that fails is rewritten plainly, and the row tried again.

use super::{ReadOptions, Spelling, Table, name_key, records::Complaint};
use crate::{
    Problem, Remedy,
    value::{Mark, Marks, WrittenNumber, parse_bool},
};
use csv::{DeserializeErrorKind, ErrorKind, StringRecord};
use serde::{
    Deserializer,
    de::{self, DeserializeOwned, Visitor},
    forward_to_deserialize_any,
};
use std::borrow::Cow;

pub(crate) struct RowReader<'a> {
    table: &'a Table<'a>,
    headers: StringRecord,
    record: StringRecord,
    columns: Vec<Column>,
}

struct Column {
    spelling: Spelling,
    /// From the options or the file's first rows, since a stream of rows cannot wait for all.
    mark: Option<Mark>,
    first_marks: Marks,
    /// Whether the field is known to be a number or a boolean.
    is_typed: bool,
}

impl<'a> RowReader<'a> {
    pub fn new<T: DeserializeOwned>(table: &'a Table<'a>, options: &ReadOptions) -> Self {
        let mut fields = FieldNames(&[]);
        _ = T::deserialize(&mut fields);
        let file = table.file();
        let field_for = |name: &'a String| {
            fields.0.iter().copied().find(|field| name_key(field) == name_key(name)).unwrap_or(name)
        };
        let column = |(name, &first_marks): (&String, &Marks)| {
            let spelling = options.spelling(name);
            let mark = spelling
                .mark
                .or(first_marks.settle().filter(|_| first_marks.has(Marks::POINT | Marks::COMMA)));
            Column { spelling, mark, first_marks, is_typed: false }
        };
        Self {
            table,
            headers: file.columns.iter().map(field_for).collect(),
            record: StringRecord::new(),
            columns: file.columns.iter().zip(&file.first_marks).map(column).collect(),
        }
    }

    pub fn read<T: DeserializeOwned>(&mut self, row: usize) -> Result<T, Box<Complaint>> {
        if self.table.is_json() {
            return serde_json::from_str(&self.table.text()[self.table.span(row)]).map_err(
                |error| {
                    let message = error.to_string();
                    Box::new(Complaint {
                        cell: None,
                        problem: message.split(" at line ").next().unwrap_or(&message).into(),
                    })
                },
            );
        }
        let mut is_probing = true;
        loop {
            let has_probes = self.fill_record(row, is_probing)?;
            let (column, kind) =
                match self.record.deserialize(Some(&self.headers)).map_err(csv::Error::into_kind) {
                    Ok(record) if !has_probes => return Ok(record),
                    Err(ErrorKind::Deserialize { err, .. }) => {
                        (err.field().map(|field| field as usize), Some(err.kind().clone()))
                    }
                    _ => (None, None),
                };
            let expected = match kind {
                Some(DeserializeErrorKind::ParseInt(_)) => {
                    Some("a whole number that fits its field")
                }
                Some(DeserializeErrorKind::ParseFloat(_)) => Some("a number"),
                Some(DeserializeErrorKind::ParseBool(_)) => Some("true or false"),
                _ => None,
            };
            match (column, expected) {
                (Some(column), Some(_)) if !self.columns[column].is_typed => {
                    self.columns[column].is_typed = true
                }
                _ if has_probes => is_probing = false,
                (Some(column), Some(expected)) => {
                    return Err(self.complaint(row, column, format!("is not {expected}")));
                }
                _ => {
                    let problem =
                        kind.map_or("the row does not fit".to_owned(), |kind| kind.to_string());
                    return Err(match column {
                        Some(column) => {
                            self.complaint(row, column, format!("does not fit: {problem}"))
                        }
                        None => Box::new(Complaint { cell: None, problem: problem.into() }),
                    });
                }
            }
        }
    }

    /// Gives whether a cell was replaced by a probe. `1.234` would pass for a number even where it
    /// means 1234, so there a word goes first, which fails if the field is a number.
    fn fill_record(&mut self, row: usize, is_probing: bool) -> Result<bool, Box<Complaint>> {
        self.record.clear();
        let mut has_probes = false;
        for (index, column) in self.columns.iter().enumerate() {
            let cell = self.table.cell(row, index);
            let text = match column.is_typed {
                true => column
                    .plainly(cell.trimmed())
                    .map_err(|problem| self.complaint(row, index, problem))?,
                false => cell
                    .text()
                    .filter(|text| !column.spelling.is_declared_null(text))
                    .unwrap_or_default(),
            };
            let is_probe = is_probing
                && !column.is_typed
                && column.mark == Some(Mark::Comma)
                && text.contains('.');
            has_probes |= is_probe;
            self.record.push_field(if is_probe { "probe" } else { &text });
        }
        Ok(has_probes)
    }

    fn complaint(&self, row: usize, column: usize, problem: impl Into<Problem>) -> Box<Complaint> {
        let value = self.table.cell(row, column).text().unwrap_or_default().into_owned();
        Box::new(Complaint {
            cell: Some((self.table.columns()[column].clone(), value)),
            problem: problem.into(),
        })
    }
}

impl Column {
    fn plainly<'t>(&self, text: Cow<'t, str>) -> Result<Cow<'t, str>, Problem> {
        if self.spelling.is_gap(&text) {
            return Ok(Cow::Borrowed(""));
        }
        let Some(number) = WrittenNumber::parse(&text) else {
            return Ok(parse_bool(&text).map_or(text, |value| value.to_string().into()));
        };
        let is_open = number.marks == Marks::DOUBTFUL_COMMA
            || (number.marks == Marks::COMMA && self.first_marks.has(Marks::DOUBTFUL_POINT));
        match self.mark {
            None if is_open => Err(Remedy::Decimal.helps("leaves the decimal mark in doubt")),
            Some(mark) if number.marks.rule_out(mark) => {
                Err("has another decimal mark than the rest of its column".into())
            }
            mark => Ok(number.value(mark.unwrap_or_default()).normalized().to_string().into()),
        }
    }
}

/// Learns a struct's field names, by asking it to deserialize itself.
struct FieldNames(&'static [&'static str]);

impl<'de> Deserializer<'de> for &mut FieldNames {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no data"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        self.0 = fields;
        self.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
