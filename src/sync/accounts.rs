//! Where the ids of the accounts come from.

use super::roster::Roster;
use crate::{
    Graph, Problem, Remedy,
    db::{Pool, Target, blocking},
    read::{Files, Part, ReadError, Table, name_key, without_block_name},
};
use anyhow::{Context, Result, ensure};
use std::sync::Arc;

/// As strings, short ids take ten times their room in the file.
const CHUNK_SIZE: usize = 32 << 10;

/// Where the ids of the accounts come from. One that is there twice counts once.
#[non_exhaustive]
pub enum Accounts {
    /// The first column of files that have a header.
    Files(Box<Files>),
    /// The first column of a query on the target database.
    Query(String),
    /// These.
    Ids(Box<dyn Iterator<Item = String> + Send>),
}

impl Accounts {
    /// From any ids.
    pub fn ids(ids: impl IntoIterator<Item: ToString, IntoIter: Send + 'static>) -> Self {
        Self::Ids(Box::new(ids.into_iter().map(|id| id.to_string())))
    }

    pub(super) async fn read(self, target: &Target) -> Result<Arc<Roster>> {
        let roster = Arc::new(Roster::new()?);
        let (filled, target) = (roster.clone(), target.clone());
        match self {
            Self::Files(files) => add_files(&roster, *files).await?,
            Self::Query(sql) => blocking(move || add_query(&filled, &sql, &target))
                .await
                .context("the query for the accounts")?,
            Self::Ids(mut ids) => blocking(move || ids.try_for_each(|id| filled.add(&id))).await?,
        }
        Ok(roster)
    }
}

fn add_query(roster: &Roster, sql: &str, target: &Target) -> Result<()> {
    let pool = Pool::new(target.server.clone(), 1);
    let mut add = |row: Vec<String>| roster.add(row.first().map_or("", |id| id));
    let listed = Pool::retrying(|| {
        pool.with_existing(&target.database, |connection| {
            connection.for_each_row(sql, &[], &mut add)
        })
    });
    listed?.with_context(|| format!("there is no database {target}"))
}

async fn add_files(roster: &Arc<Roster>, mut files: Files) -> Result<()> {
    files.options.chunk_size.get_or_insert(CHUNK_SIZE);
    let has_header = !files.options.no_header;
    let graph = Graph::new("accounts");
    let mut parts = graph.add("read", files.scan(first_column)).receiver();
    graph.start()?;
    while let Some(part) = parts.recv().await.map_err(without_block_name)? {
        let roster = roster.clone();
        blocking(move || add_part(&roster, &part, has_header)).await?;
    }
    Ok(())
}

/// Each id with its line.
fn first_column(table: &Table<'_>) -> Vec<(String, u64)> {
    let mut lines = table.lines();
    let is_blank = |&row: &usize| table.cells(row).all(|(_, cell)| cell.trimmed().is_empty());
    let id_at = |row| (table.cell(row, 0).trimmed().into_owned(), lines.at(table.span(row).start));
    (0..table.len()).filter(|row| !is_blank(row)).map(id_at).collect()
}

fn add_part(roster: &Roster, part: &Part<Vec<(String, u64)>>, has_header: bool) -> Result<()> {
    if let (Some(header), Some((id, _)), true) =
        (part.file.columns.first(), part.value.first(), has_header)
    {
        ensure!(
            !looks_like_an_id(header, id),
            Remedy::NoHeader
                .helps(format!("{}: its header {header:?} looks like an id", part.file.name))
        );
    }
    for (id, line) in &part.value {
        let added = check_cell(id).and_then(|()| roster.add(id));
        added.map_err(|error| {
            let problem =
                error.downcast::<Problem>().unwrap_or_else(|error| format!("{error:#}").into());
            ReadError::of_line(part.place(*line), problem)
        })?;
    }
    Ok(())
}

fn looks_like_an_id(header: &str, id: &str) -> bool {
    let punctuation = |text: &str| text.replace(char::is_alphanumeric, "x");
    let is_digit = |character: char| character.is_ascii_digit();
    header.contains(is_digit)
        && (header.chars().all(is_digit) || punctuation(header) == punctuation(id))
}

/// A file of one column shows no difference between its ids and whatever is around them.
fn check_cell(id: &str) -> Result<()> {
    let is_a_header = ["id", "account_id", "account id"].contains(&name_key(id).as_str());
    ensure!(
        !is_a_header,
        Remedy::Layout.helps(format!("{id:?} looks like the header: remove the lines before it"))
    );
    let is_rounded = id.contains('.') && id.contains("E+") && id.parse::<f64>().is_ok();
    ensure!(!is_rounded, "a spreadsheet has rounded the id {id:?}: save its column as text");
    Ok(())
}
