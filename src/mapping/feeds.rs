//! Which of a file's columns goes where.

use super::MappingOptions;
use crate::{
    Problem, Remedy,
    db::{Column, Dialect},
    read::{loose_name_key, name_key, no_such_column},
};
use anyhow::{Result, bail, ensure};
use std::collections::{HashMap, HashSet};

/// Where a table's column gets its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Feed {
    /// The file's column of this name.
    Header(String),
    FileName,
    RestXml,
    RestJson,
}

/// How the rows of one header go into the table.
#[derive(Debug, Default)]
pub(crate) struct Mapping {
    /// Indices into the table's columns, in their order.
    pub feeds: Vec<(usize, Feed)>,
    /// The file's columns that go into the rest column.
    pub rest: Vec<String>,
}

impl Mapping {
    pub fn of(
        headers: &[String],
        columns: &[Column],
        options: &MappingOptions,
        dialect: &Dialect,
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
            by_name.get(name).or_else(|| by_key.get(&name_key(&dialect.shortened(name)))).copied()
        };
        // A header and a column that are left over match loosely, if neither has a rival.
        let names = Vec::from_iter(headers.iter().filter_map(|header| options.column_name(header)));
        let taken = HashSet::<_>::from_iter(
            names
                .iter()
                .copied()
                .chain(options.special_columns().map(|(name, _)| name.as_str()))
                .filter_map(find),
        );
        let mut left_over = HashMap::<String, (usize, Vec<usize>)>::new();
        names
            .iter()
            .filter(|name| find(name).is_none())
            .for_each(|name| left_over.entry(loose_name_key(name)).or_default().0 += 1);
        for (index, column) in
            columns.iter().enumerate().filter(|(index, _)| !taken.contains(index))
        {
            left_over.entry(loose_name_key(&column.name)).or_default().1.push(index);
        }
        let find_loosely = |name: &str| match left_over.get(&loose_name_key(name))? {
            (1, places) if places.len() == 1 => Some(places[0]),
            _ => None,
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
            let place = name.and_then(|name| {
                if options.by_position {
                    free_places.next()
                } else {
                    find(name).or_else(|| find_loosely(name))
                }
            });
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
            Problem {
                text: format!(
                    "the table has no place for {placeless:?}, only {:?}",
                    Vec::from_iter(columns.iter().map(|column| &column.name))
                ),
                remedies: vec![Remedy::Place, Remedy::Alter]
            }
        );

        for (column, _) in columns.iter().zip(&feeds).filter(|(_, feed)| feed.is_none()) {
            let is_key = options.is_key(&column.name);
            ensure!(
                !is_key,
                Remedy::Map.helps(format!("nothing fills the key column {:?}", column.name))
            );
            ensure!(
                // An upsert may have only rows that are there.
                column.is_nullable || column.has_default || !options.key.is_empty(),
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
