//! What can be found wrong with the files and the tables before the first row is written.

use crate::{
    Problem, Remedy,
    load::{LoadOptions, report::Report, tables::Tables},
    mapping::{Partition, Rules},
    read::{FileInfo, Files, Origin, name_key, no_such_column},
};
use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use std::{collections::BTreeSet, sync::Arc};

/// A header, and the first file that has it.
pub(super) type Header = (Arc<[String]>, Arc<FileInfo>);

/// A SQLite file may lie in the very folder that is loaded into it.
pub(super) fn without_database(files: Files, database: &str) -> Files {
    let own = ["", "-wal", "-shm", "-journal"]
        .map(|suffix| std::fs::canonicalize(format!("{database}{suffix}")).ok());
    let is_own = |origin: &Origin| match origin {
        Origin::Path(path) => {
            own[0].is_some()
                && std::fs::canonicalize(path).is_ok_and(|path| own.contains(&Some(path)))
        }
        _ => false,
    };
    if files.origins().iter().all(is_own) { files } else { files.retain(|origin| !is_own(origin)) }
}

pub(super) fn refuse_to_overwrite_input(files: &Files, options: &LoadOptions) -> Result<()> {
    let Some(rejects) = options.rejects.as_ref().and_then(|path| std::fs::canonicalize(path).ok())
    else {
        return Ok(());
    };
    let is_rejects = |origin: &Origin| matches!(origin, Origin::Path(path) if std::fs::canonicalize(path).is_ok_and(|path| path == rejects));
    ensure!(
        !files.origins().iter().any(is_rejects),
        Remedy::OtherRejects.helps("the rejects file is among the files to load")
    );
    Ok(())
}

/// Each different header. JSON has an empty one.
pub(super) fn distinct_headers(files: &Files, report: &Report) -> Result<Vec<Header>> {
    let mut headers = IndexMap::new();
    for head in files.heads() {
        let head = head?;
        if head.columns.is_empty() && head.delimiter().is_some() {
            report.note(format!("{}: the file is empty", head.name));
        } else {
            headers.entry(head.columns.clone()).or_insert(head);
        }
    }
    Ok(headers.into_iter().collect())
}

pub(super) fn check_fit(
    rules: &Rules,
    headers: &[Header],
    tables: &Tables,
    partitions: &BTreeSet<Partition>,
) -> Result<()> {
    if partitions.is_empty() && rules.columns.is_empty() {
        return Ok(());
    }
    let options = &rules.options;
    let all_headers = || headers.iter().flat_map(|(headers, _)| headers.iter());
    let is_known = |name: &str| {
        all_headers()
            .map(String::as_str)
            .chain(options.map.iter().map(|rename| rename.column.as_str()))
            .any(|known| name_key(known) == name_key(name))
    };
    let named = options
        .columns
        .iter()
        .chain(options.map.iter().map(|rename| &rename.header))
        .chain(options.types.iter().filter_map(|given| given.column.as_ref()));
    let mut named = named
        .map(String::as_str)
        .chain(rules.reading.named_columns().filter(|_| options.step.is_none()));
    if let Some(name) = named.find(|name| !headers.is_empty() && !is_known(name)) {
        bail!(Problem::from(format!("in the files, {}", no_such_column(name, all_headers()))));
    }
    for (headers, file) in headers {
        rules.mapping_of(headers).with_context(|| file.name.clone())?;
    }
    for partition in partitions {
        let schema = tables.found[partition].schema.as_ref();
        schema
            .map_or(Ok(()), |schema| rules.check(schema))
            .with_context(|| tables.describe(partition))?;
    }
    Ok(())
}
