//! A first look at the files: their headers, and a survey only where something depends on all rows.

use super::{Depth, Survey, Surveyor};
use crate::{
    db::{Column, blocking},
    read::FileInfo,
};
use anyhow::Result;
use indexmap::IndexMap;
use std::sync::Arc;

/// The names of some columns, and the first file that has them.
pub(crate) type Header = (Arc<[String]>, Arc<FileInfo>);

pub(crate) struct Look {
    /// Each different one. The keys of JSON, or of a step's records, stand in for theirs.
    pub headers: Vec<Header>,
    pub survey: Survey,
    /// The keys of all JSON files, if they are read as they are.
    pub(super) json_keys: Option<Arc<[String]>>,
}

impl Surveyor {
    /// `stored` are the columns of the table, if there is one.
    pub async fn look(
        &self,
        wants_types: bool,
        stored: &[Column],
        note: impl Fn(String),
    ) -> Result<Look> {
        let files = self.files.clone();
        let (mut headers, empty_files) = blocking(move || {
            let (mut headers, mut empty_files) = (IndexMap::new(), Vec::new());
            for head in files.heads() {
                match head? {
                    head if head.columns.is_empty() && head.delimiter().is_some() => {
                        empty_files.push(head.name.clone())
                    }
                    head => _ = headers.entry(head.columns.clone()).or_insert(head),
                }
            }
            Ok((Vec::from_iter(headers), empty_files))
        })
        .await?;
        empty_files.iter().for_each(|name| note(format!("{name}: the file is empty")));

        let (options, has_step) = (self.options.clone(), self.options.step.is_some());
        let has_json = !has_step && headers.iter().any(|(names, _)| names.is_empty());
        let focus = move |name: &str| match wants_types && options.column_name(name).is_some() {
            true => Depth::Type,
            false => Depth::Skip,
        };
        let survey = match wants_types || has_json || self.options.partition_by.is_some() {
            true => self.survey(Arc::new(focus)).await?,
            false => Survey::default(),
        };
        let members = survey.members_of_null_keys(stored).filter(|_| has_json);
        let json_keys: Arc<[String]> = survey.json_keys.values().chain(members).cloned().collect();
        for (header, _) in headers
            .iter_mut()
            .filter(|(_, file)| has_step || (has_json && file.delimiter().is_none()))
        {
            *header = json_keys.clone();
        }
        headers.retain(|(header, _)| !header.is_empty());
        Ok(Look { headers, survey, json_keys: has_json.then_some(json_keys) })
    }
}
