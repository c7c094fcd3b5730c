//! New columns, with types from the files' values.

use super::{Feed, Survey, Surveyor};
use crate::{
    Remedy,
    db::{Column, NewColumn, NewType, Server},
    read::{ForColumn, name_key},
};
use anyhow::{Result, ensure};
use std::collections::BTreeSet;

pub(crate) struct Typist<'a> {
    pub survey: &'a Survey,
    pub surveyor: &'a Surveyor,
    pub server: &'a Server,
    /// Gets anything that may surprise.
    pub note: &'a dyn Fn(String),
}

impl Typist<'_> {
    pub fn new_table(&self) -> Result<Vec<Column>> {
        let from_files = self.wanted().map(|(header, name)| self.new_column(header, name));
        let mut columns =
            from_files.chain(self.special_columns().map(Ok)).collect::<Result<Vec<_>>>()?;
        // Files may spell one column differently, and have `map` bring them together.
        let mut seen = BTreeSet::new();
        columns.retain(|column| seen.insert(name_key(&column.name)));
        self.check_width(columns.len())?;
        Ok(columns.iter().map(|column| self.server.column_for(column, None)).collect())
    }

    pub(super) fn check_width(&self, columns: usize) -> Result<()> {
        let (name, most) = (self.server.dialect().name, self.server.dialect().most_columns);
        ensure!(
            columns <= most,
            Remedy::FewerColumns
                .helps(format!("the table would have {columns} columns, and {name} allows {most}"))
        );
        Ok(())
    }

    /// The files' columns that are to be loaded, each with the name that it asks for.
    pub(super) fn wanted(&self) -> impl Iterator<Item = (&str, &str)> {
        let headers = self.survey.columns.values().map(|(header, _)| header.as_str());
        headers.filter_map(|header| Some((header, self.surveyor.options.column_name(header)?)))
    }

    /// With why it is text, if that may surprise.
    pub(super) fn type_of(&self, header: &str, name: &str) -> Result<(NewType, Option<String>)> {
        let (Surveyor { options, files, .. }, key) = (self.surveyor, name_key(header));
        let is_typed = |name: &&str| {
            options
                .types
                .iter()
                .any(|given| given.column.as_deref().map(name_key) == Some(name_key(name)))
        };
        let given = ForColumn::select(
            &options.types,
            [header, name].into_iter().find(is_typed).unwrap_or(header),
        )
        .pop();
        let (_, profile) = &self.survey.columns[&key];
        Ok(match given {
            Some(NewType::Decimal(_)) => (profile.decimal_type(), None),
            Some(&of_type) => (of_type, None),
            None => {
                let profile = if self.survey.is_settled(&key) {
                    profile.of_files_that_differ()
                } else {
                    profile.clone()
                };
                profile.decide(
                    header,
                    &options.spelling(&files.options, header),
                    self.server.dialect().second_decimals,
                )?
            }
        })
    }

    pub(super) fn new_column(&self, header: &str, name: &str) -> Result<NewColumn> {
        let (options, dialect) = (&self.surveyor.options, self.server.dialect());
        let ((of_type, remark), short) = (self.type_of(header, name)?, dialect.shortened(name));
        remark.into_iter().for_each(self.note);
        if short != name {
            (self.note)(format!(
                "the column {name:?} is called {short:?}, since {} allows {} bytes",
                dialect.name, dialect.longest_name
            ));
        }
        Ok(NewColumn {
            name: short,
            of_type,
            is_key: options.is_key(header) || options.is_key(name),
        })
    }

    pub(super) fn special_columns(&self) -> impl Iterator<Item = NewColumn> {
        self.surveyor.options.special_columns().map(|(name, feed)| {
            let of_type = match feed {
                Feed::RestXml => NewType::Xml,
                Feed::RestJson => NewType::Json,
                _ => NewType::Text,
            };
            NewColumn { name: name.clone(), of_type, is_key: self.surveyor.options.is_key(name) }
        })
    }
}
