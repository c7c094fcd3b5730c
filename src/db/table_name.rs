//! A table's name, and how SQL writes one.

use super::Dialect;
use crate::{Problem, Remedy};
use std::fmt;

/// A table's name, unquoted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName {
    /// The schema, if the database has such things and it is not the default one.
    pub schema: Option<String>,
    /// The name within the schema.
    pub name: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{schema}."))?;
        f.write_str(&self.name)
    }
}

impl TableName {
    /// What a user may mean by a name, with SQL's own reading first.
    pub(crate) fn readings(text: &str, dialect: &Dialect) -> Result<Vec<Self>, Problem> {
        let unreadable = || {
            Remedy::Table.helps(format!(
                "{text:?} is not a table's name: expected name or schema.name, in quotes if need be"
            ))
        };
        let parts = parts_of(text);
        let as_one = Self { schema: None, name: text.to_owned() };
        let read = |fold: bool| {
            let spell = |(part, is_quoted): &(String, bool)| match fold && !is_quoted {
                true => part.to_ascii_lowercase(),
                false => part.clone(),
            };
            match (parts.as_deref()?, dialect.only_schema) {
                ([name], _) => Some(Self { schema: None, name: spell(name) }),
                ([schema, name], None) => {
                    Some(Self { schema: Some(spell(schema)), name: spell(name) })
                }
                ([(schema, _), name], Some(only)) if schema.eq_ignore_ascii_case(only) => {
                    Some(Self { schema: None, name: spell(name) })
                }
                _ => None,
            }
        };
        // Where there are no schemas, a dot may be part of a name.
        let has_no_schemas = dialect.only_schema.is_some() && parts.is_some();
        let readings = [read(dialect.folds_names), read(false), has_no_schemas.then_some(as_one)];
        let mut readings = Vec::from_iter(readings.into_iter().flatten());
        readings.dedup();
        if readings.is_empty() { Err(unreadable()) } else { Ok(readings) }
    }

    /// The same for a name that is not SQL, such as a file's.
    pub(crate) fn readings_of_plain(name: &str, dialect: &Dialect) -> Vec<Self> {
        let name = dialect.shortened(name);
        let folded =
            Some(name.to_lowercase()).filter(|folded| dialect.folds_names && *folded != name);
        [name].into_iter().chain(folded).map(|name| Self { schema: None, name }).collect()
    }
}

/// The parts between dots, each with whether it was in quotes.
fn parts_of(mut text: &str) -> Option<Vec<(String, bool)>> {
    let mut parts = Vec::new();
    loop {
        let mut quotes = [('"', '"'), ('[', ']'), ('`', '`')].into_iter();
        let (part, rest) =
            match quotes.find_map(|(open, close)| Some((text.strip_prefix(open)?, close))) {
                Some((inside, close)) => {
                    until_closing(inside, close).map(|(part, rest)| ((part, true), rest))?
                }
                None => {
                    let (part, rest) = text.split_at(text.find('.').unwrap_or(text.len()));
                    ((part.to_owned(), false), rest)
                }
            };
        parts.push(part);
        if rest.is_empty() {
            return Some(parts);
        }
        text = rest.strip_prefix('.')?;
    }
}

/// The text before a closing mark, in which a doubled mark stands for one, and the text after it.
pub(super) fn until_closing(mut text: &str, mark: char) -> Option<(String, &str)> {
    let mut inside = String::new();
    loop {
        let (piece, rest) = text.split_once(mark)?;
        inside.push_str(piece);
        let Some(after_double) = rest.strip_prefix(mark) else { return Some((inside, rest)) };
        inside.push(mark);
        text = after_double;
    }
}
