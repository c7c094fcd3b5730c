//! Which of a file's columns goes where.

use super::{LoadOptions, Mode};
use crate::{
    Problem, Remedy,
    db::{Column, Traits},
    read::{name_key, no_such_column},
};
use anyhow::{Result, bail, ensure};
use std::collections::HashMap;

/// Where a table's column gets its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Feed {
    /// The file's column of this name.
    Header(String),
    FileName,
    RestXml,
    RestJson,
}

/// How the rows of one header go into the table.
#[derive(Debug, Default)]
pub(super) struct Mapping {
    /// Indices into the table's columns, in their order.
    pub feeds: Vec<(usize, Feed)>,
    /// The file's columns that go into the rest column.
    pub rest: Vec<String>,
}

impl LoadOptions {
    /// The columns that no file's column fills.
    pub(super) fn special_columns(&self) -> impl Iterator<Item = (&String, Feed)> {
        let columns = [
            (&self.rest_xml, Feed::RestXml),
            (&self.rest_json, Feed::RestJson),
            (&self.file_name_column, Feed::FileName),
        ];
        columns.into_iter().filter_map(|(name, feed)| Some((name.as_ref()?, feed)))
    }

    pub(super) fn has_rest(&self) -> bool {
        self.rest_xml.is_some() || self.rest_json.is_some()
    }

    pub(super) fn ignores(&self, header: &str) -> bool {
        self.ignore.iter().any(|name| name_key(name) == name_key(header))
    }

    /// The name that a file's column asks for in the table, unless the options give it none.
    pub(super) fn column_name<'a>(&'a self, header: &'a str) -> Option<&'a str> {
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

impl Mapping {
    pub fn of(
        headers: &[String],
        columns: &[Column],
        options: &LoadOptions,
        traits: Traits,
    ) -> Result<Self> {
        let by_key: HashMap<_, _> = columns
            .iter()
            .enumerate()
            .rev()
            .map(|(index, column)| (name_key(&column.name), index))
            .collect();
        let by_name: HashMap<_, _> = columns
            .iter()
            .enumerate()
            .map(|(index, column)| (column.name.as_str(), index))
            .collect();
        let find = |name: &str| {
            by_name.get(name).or_else(|| by_key.get(&name_key(&traits.shortened(name)))).copied()
        };
        let not_in_table = |name: &str| {
            Problem::from(format!(
                "in the table, {}",
                no_such_column(name, columns.iter().map(|column| &column.name))
            ))
        };

        let mut feeds = vec![None; columns.len()];
        for (name, feed) in options.special_columns() {
            let taken = feeds[find(name).ok_or_else(|| not_in_table(name))?].replace(feed);
            ensure!(
                taken.is_none(),
                Problem::from(format!("two options name the column {name:?}"))
            );
        }
        let mut free_places = (0..columns.len())
            .filter(|&index| feeds[index].is_none())
            .collect::<Vec<_>>()
            .into_iter();
        let (mut rest, mut placeless) = (Vec::new(), Vec::new());
        for header in headers.iter().filter(|header| !options.ignores(header)) {
            let name = options.column_name(header);
            let place = name
                .and_then(|name| if options.by_position { free_places.next() } else { find(name) });
            match (place, name) {
                (Some(place), _) => match feeds[place].replace(Feed::Header(header.clone())) {
                    None => {}
                    Some(_) => bail!(Remedy::Place.helps(format!(
                        "the column {:?} would get {header:?} and something else",
                        columns[place].name
                    ))),
                },
                (None, Some(name)) if name != header => bail!(not_in_table(name)),
                (None, _) if options.has_rest() => rest.push(header.clone()),
                (None, Some(_)) if !options.ignores("*") => placeless.push(header),
                (None, _) => {}
            }
        }
        ensure!(
            placeless.is_empty(),
            Remedy::Place.helps(format!(
                "the table has no place for {placeless:?}, only {:?}",
                Vec::from_iter(columns.iter().map(|column| &column.name))
            ))
        );

        for (column, _) in columns.iter().zip(&feeds).filter(|(_, feed)| feed.is_none()) {
            let is_key = options.mode == Mode::Upsert
                && options.key.iter().any(|key| name_key(key) == name_key(&column.name));
            ensure!(
                !is_key,
                Remedy::Map.helps(format!("nothing fills the key column {:?}", column.name))
            );
            ensure!(
                // An upsert may have only rows that are there.
                column.is_nullable || column.has_default || options.mode == Mode::Upsert,
                Remedy::Map.helps(format!(
                    "nothing fills the column {:?}, which is NOT NULL",
                    column.name
                ))
            );
        }
        let feeds: Vec<_> = feeds
            .into_iter()
            .enumerate()
            .filter_map(|(index, feed)| Some((index, feed?)))
            .collect();
        ensure!(
            !feeds.is_empty(),
            Remedy::Map.helps("none of its columns has a place in the table")
        );
        Ok(Self { feeds, rest })
    }
}
