//! Which rows a corrected file replaces: those with its name in the file-name column, unless another
//! file has had that name.

use super::Work;
use crate::{
    db::{Column, Connection, Pool, Table},
    load::{Doubt, LoadOptions, UnclearFile, rejects::is_rejects_file, tables::Tables},
    read::base_name,
    record::LoadedFile,
};
use anyhow::Result;
use std::collections::HashMap;

fn names_of(entry: &LoadedFile) -> impl Iterator<Item = &str> {
    entry.earlier_names.iter().map(|name| &**name).chain([base_name(&entry.path)])
}

pub(in crate::load) fn find_rows_to_replace(
    work: &mut Work,
    tables: &Tables,
    column: &Column,
    options: &LoadOptions,
) -> Result<()> {
    let Work { files, tasks, known, .. } = work;
    let key_of = |name: &str| {
        if column.ignores_case {
            name.trim_end().to_lowercase()
        } else {
            name.trim_end().to_owned()
        }
    };
    let refuse = |task: usize, other: &str| UnclearFile {
        file: files.origins()[task].name(),
        doubt: Doubt::SameName(other.to_owned()),
    };

    // By each name that is to be replaced, its task, and whether a table has rows of that name.
    let mut owners = HashMap::<String, (usize, bool)>::new();
    let mut had_rejects = None;
    for (index, task) in tasks.iter().enumerate() {
        let replaced = task
            .past
            .iter()
            .flat_map(|past| &past.replaced)
            .filter_map(|(_, id)| known.with_id(*id));
        let mut entries = replaced.clone().flat_map(|version| known.entries(version));
        had_rejects = had_rejects.or(entries.any(|(_, it)| it.tally.rejected > 0).then_some(index));
        for name in replaced
            .flat_map(|version| names_of(known.first(version)))
            .chain([base_name(&task.path)])
        {
            let (owner, _) = *owners.entry(key_of(name)).or_insert((index, false));
            (owner == index).ok_or_else(|| refuse(index, &tasks[owner].path))?;
        }
    }
    for (partition, found) in tables.found.iter().filter(|_| !files.origins().is_empty()) {
        let has_column =
            |schema: &&crate::db::Schema| schema.columns.iter().any(|it| it.name == column.name);
        let Some(schema) = found.schema.as_ref().filter(has_column) else { continue };
        let mut look = |connection: &mut Connection| {
            Table { connection, schema }.for_each_value(&column.name, |name| {
                if let Some(task) =
                    had_rejects.filter(|_| !options.allow_overlap && is_rejects_file(name, options))
                {
                    let doubt = Doubt::MendedRejects(name.to_owned());
                    Err(UnclearFile { file: files.origins()[task].name(), doubt })?;
                }
                let Some((task, has_rows)) = owners.get_mut(&key_of(name)) else {
                    return Ok(());
                };
                *has_rows = true;
                Ok(tasks[*task]
                    .past
                    .get_or_insert_default()
                    .names
                    .push((partition.clone(), name.to_owned())))
            })
        };
        Pool::retrying(|| tables.pool.with(&tables.address.of(partition).database, &mut look))?;
    }
    for version in known.versions() {
        let entry = known.first(version);
        let clashes =
            Vec::from_iter(names_of(entry).filter_map(|name| owners.get(&key_of(name)).copied()));
        match clashes.iter().find(|(_, has_rows)| *has_rows).or(clashes.first()) {
            _ if entry.is_copy || known.replaced.contains(&version) => {}
            Some(&(task, true)) if entry.is_from_format_1 => {
                Err(refuse(task, "a file whose folder was not recorded"))?
            }
            Some(&(task, true)) if entry.path == tasks[task].path => {
                Err(refuse(task, "a file that has since been renamed"))?
            }
            Some(&(task, true)) => Err(refuse(task, &entry.path))?,
            // The user has deleted its rows.
            Some(&(task, false)) if !known.is_taken(version) => {
                known.replace(version, tasks[task].past.get_or_insert_default())
            }
            _ => {}
        }
    }
    Ok(())
}
