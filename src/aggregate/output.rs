use super::Summary;
use crate::{Table, value::Decimal};
use std::{
    fmt,
    io::{self, Write},
};

/// In a table, a number with more decimals than this is taken for a float, and shown as one.
const MOST_DECIMALS_OF_AN_AMOUNT: usize = 8;

/// The result of a query. It prints as a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Aggregate {
    /// The names of each key's values.
    pub group_by: Vec<String>,
    /// The names of each group's summaries.
    pub columns: Vec<String>,
    /// In the order of their keys. With nothing to group by there is exactly one.
    pub groups: Vec<Group>,
    /// The columns that were not numeric, each with the reason.
    pub left_out: Vec<(String, String)>,
    /// What a user should know about how the files were read.
    pub notes: Vec<crate::Problem>,
}

/// The rows that have one key.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Group {
    /// A value for each column that is grouped by.
    pub key: Vec<Key>,
    /// How many rows there are.
    pub rows: u64,
    /// A summary for each column.
    pub columns: Vec<Summary>,
}

/// A value that rows are grouped by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// From a column whose values are all numbers.
    Number(Decimal),
    /// From any other column.
    Text(String),
    /// No value.
    Null,
}

/// A number, or JSON's `null`.
struct OrNull<T>(Option<T>);

impl<T: fmt::Display> fmt::Display for OrNull<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(number) => number.fmt(f),
            None => f.write_str("null"),
        }
    }
}

impl Aggregate {
    /// Writes the groups as one line of JSON. Minimums, maximums and sums have all their digits.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let quoted = |text: &String| serde_json::Value::from(text.as_str()).to_string();
        let [group_by, columns] = [&self.group_by, &self.columns]
            .map(|names| names.iter().map(quoted).collect::<Vec<_>>());
        let comma = |index: usize| if index == 0 { "" } else { "," };
        out.write_all(br#"{"groups":["#)?;
        for (index, group) in self.groups.iter().enumerate() {
            write!(out, r#"{}{{"key":{{"#, comma(index))?;
            for (index, (name, key)) in group_by.iter().zip(&group.key).enumerate() {
                write!(out, "{}{name}:", comma(index))?;
                match key {
                    Key::Number(number) => write!(out, "{number}")?,
                    Key::Text(text) => out.write_all(quoted(text).as_bytes())?,
                    Key::Null => out.write_all(b"null")?,
                }
            }
            write!(out, r#"}},"rows":{},"columns":{{"#, group.rows)?;
            for (index, (name, summary)) in columns.iter().zip(&group.columns).enumerate() {
                let Summary { count, nulls, min, max, sum, mean } = summary;
                let [min, max, sum] = [min, max, sum].map(|number| OrNull(number.as_ref()));
                let mean = serde_json::Value::from(*mean);
                write!(
                    out,
                    r#"{}{name}:{{"count":{count},"nulls":{nulls},"min":{min},"max":{max},"sum":{sum},"mean":{mean}}}"#,
                    comma(index)
                )?;
            }
            out.write_all(b"}}")?;
        }
        out.write_all(b"]}\n")
    }
}

fn for_a_table(number: Option<&Decimal>) -> String {
    let Some(number) = number else { return String::new() };
    let digits = number.to_string();
    let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    if decimals > MOST_DECIMALS_OF_AN_AMOUNT { format!("{:?}", number.to_f64()) } else { digits }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headings = ["column", "rows", "count", "nulls", "min", "max", "sum", "mean"];
        let mut table = Table::new(
            self.group_by.len() + 1,
            self.group_by.iter().map(String::as_str).chain(headings),
        );
        for group in &self.groups {
            let key = || {
                group.key.iter().map(|key| match key {
                    Key::Number(number) => number.to_string(),
                    Key::Text(text) => text.clone(),
                    Key::Null => "NULL".to_owned(),
                })
            };
            if self.columns.is_empty() {
                table.push(key().chain([String::new(), group.rows.to_string()]));
            }
            for (name, summary) in self.columns.iter().zip(&group.columns) {
                let counts =
                    [group.rows, summary.count, summary.nulls].map(|count| count.to_string());
                let numbers = [&summary.min, &summary.max, &summary.sum]
                    .map(|number| for_a_table(number.as_ref()));
                let mean = summary.mean.map_or_default(|mean| format!("{mean:?}"));
                table.push(key().chain([name.clone()]).chain(counts).chain(numbers).chain([mean]));
            }
        }
        table.fmt(f)
    }
}
