//! `--dry-run`.

use super::{Plan, blocking, prepare::distinct_headers};
use crate::{Table, db::PARTITION, load::mapping::Feed, printable};
use anyhow::Result;
use std::fmt::Write;

const MOST_TABLES_LISTED: usize = 24;

impl Plan {
    /// What the load would do: each kind of file's dialect and mapping, the tables, and the DDL.
    ///
    /// # Errors
    ///
    /// If the files cannot be read.
    pub async fn describe(&self) -> Result<String> {
        let (shared, rules, files) = (&self.shared, &self.rules, self.files.clone());
        let mut text = String::new();
        for (headers, file) in distinct_headers(&blocking(move || files.heads()).await?, rules) {
            let dialect = file
                .delimiter()
                .map_or("JSON".to_owned(), |delimiter| format!("CSV, delimiter {delimiter:?}"));
            writeln!(text, "{}: {dialect}, {} columns", printable(&file.name), headers.len())?;
            file.notes.iter().try_for_each(|note| writeln!(text, "{}", printable(note)))?;
            let mut table = Table::new(3, ["from", "to", "type"]);
            for (column, feed) in
                rules.mapping_of(&headers).iter().flat_map(|mapping| &mapping.feeds)
            {
                let from = match feed {
                    Feed::Header(header) => header.clone(),
                    Feed::FileName => "(the file's name)".to_owned(),
                    Feed::RestXml | Feed::RestJson => {
                        format!("({})", rules.mapping_of(&headers)?.rest.join(", "))
                    }
                };
                table.push([&from, &rules.columns[*column].name, &rules.columns[*column].declared]);
            }
            writeln!(text, "{table}\n")?;
        }

        let server = &*shared.pool.server;
        for (partition, table) in shared.tables.iter().take(MOST_TABLES_LISTED) {
            let state = if table.found.schema.is_some() { "exists" } else { "would be created" };
            writeln!(
                text,
                "{} {}: {state}",
                rules.traits.name,
                printable(&shared.template.address(partition).describe(server))
            )?;
        }
        if shared.tables.len() > MOST_TABLES_LISTED {
            writeln!(text, "and {} more", shared.tables.len() - MOST_TABLES_LISTED)?;
        }
        if let Some((partition, _)) =
            shared.tables.iter().find(|(_, table)| table.found.schema.is_none())
        {
            let ddl = shared.ddl.as_ref().map(|ddl| ddl.replace(PARTITION, partition));
            let ddl = ddl.unwrap_or_else(|| {
                server.create_table(
                    &shared.template.address(partition).table,
                    &rules.columns,
                    &rules.key,
                ) + ";"
            });
            text.push('\n');
            ddl.lines().try_for_each(|line| {
                writeln!(text, "{}", printable(&line.replace('\t', "    ")))
            })?;
        }
        Ok(text)
    }
}
