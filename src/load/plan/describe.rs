//! What a load would do.

use super::Plan;
use crate::{
    Table,
    db::{self, blocking},
    load::{Mode, job::Job},
    mapping::{Feed, Header, Partition},
    printable,
};
use anyhow::Result;
use std::{collections::BTreeSet, fmt::Write};

const MOST_TABLES_LISTED: usize = 24;

impl Plan {
    /// What the load would do: each kind of file's dialect and mapping, the tables, and the DDL.
    ///
    /// # Errors
    ///
    /// If the database would refuse to create or to empty a table.
    pub async fn describe(&self) -> Result<String> {
        let (job, headers) = (self.job.clone(), self.headers.clone());
        blocking(move || rehearse(&job, &headers)).await?;
        let (tables, rules) = (&self.job.tables, &self.job.rules);
        let mut text = String::new();
        for (headers, file) in &self.headers {
            let dialect = file
                .delimiter()
                .map_or("JSON".to_owned(), |delimiter| format!("CSV, delimiter {delimiter:?}"));
            writeln!(text, "{}: {dialect}, {} columns", printable(&file.name), headers.len())?;
            file.notes.iter().try_for_each(|note| writeln!(text, "{}", printable(&note.text)))?;
            let mut table = Table::new(3, ["from", "to", "type"]);
            for (column, feed) in
                rules.mapping_of(headers).iter().flat_map(|mapping| &mapping.feeds)
            {
                let from = match feed {
                    Feed::Header(header) => header.clone(),
                    Feed::FileName => "(the file's name)".to_owned(),
                    Feed::RestXml | Feed::RestJson => {
                        format!("({})", rules.mapping_of(headers)?.rest.join(", "))
                    }
                };
                table.push([&from, &rules.columns[*column].name, &rules.columns[*column].declared]);
            }
            writeln!(text, "{table}\n")?;
        }

        let due: BTreeSet<_> =
            self.job.tasks.iter().flat_map(|task| task.partitions.iter()).collect();
        let is_new = |partition: &&&Partition| tables.found[**partition].schema.is_none();
        for partition in due.iter().take(MOST_TABLES_LISTED) {
            let state = if is_new(&partition) { "would be created" } else { "exists" };
            let (kind, table) = (rules.server.dialect().name, tables.describe(partition));
            writeln!(text, "{kind} {}: {state}", printable(&table))?;
        }
        if due.len() > MOST_TABLES_LISTED {
            writeln!(text, "and {} more", due.len() - MOST_TABLES_LISTED)?;
        }
        if let Some(partition) = due.iter().find(is_new) {
            let ddl = tables.creation(partition, &rules.columns, &rules.key);
            text.push('\n');
            for line in (ddl.trim_end().trim_end_matches(';').to_owned() + ";").lines() {
                writeln!(text, "{}", printable(&line.replace('\t', "    ")))?;
            }
        }
        Ok(text)
    }
}

/// Tries what a load would do before its first row, and takes it back.
fn rehearse(Job { tables, tasks, rules, options, .. }: &Job, headers: &[Header]) -> Result<()> {
    let mut has_created = false;
    for partition in BTreeSet::from_iter(tasks.iter().flat_map(|task| task.partitions.iter())) {
        let found = &tables.found[partition];
        match &found.schema {
            Some(_) if found.alteration.is_some() => {}
            Some(schema) => {
                tables.pool.with(&tables.address.of(partition).database, |connection| {
                    for (names, _) in headers {
                        let columns = Vec::from_iter(
                            rules.mapping_of(names)?.feeds.iter().map(|it| &rules.columns[it.0]),
                        );
                        connection.insert(db::Insert {
                            schema,
                            columns: &columns,
                            key: &rules.key,
                            rows: &db::Rows::default(),
                        })?;
                    }
                    let mut table = db::Table { connection, schema };
                    options
                        .rights(Some(schema))
                        .into_iter()
                        .try_for_each(|it| table.check_plans(it))?;
                    if options.mode == Mode::Replace { table.check_may_empty() } else { Ok(()) }
                })?
            }
            None if found.access.is_some() && !has_created && !rules.columns.is_empty() => {
                has_created = true;
                rules.check(&tables.try_to_create(
                    partition,
                    tables.creation(partition, &rules.columns, &rules.key),
                )?)?
            }
            None => {}
        }
    }
    Ok(())
}
