//! Rows that go by way of a temporary table: upserts, and columns that tiberius sends wrongly.

use super::{
    bulk::Bulk,
    catalog::{self, SqlColumn},
    client::Client,
    errors::{classify, cut_short},
    insert::{count, kept_by},
    long_values, quote, quote_table,
    types::SqlType,
    wire::Wire,
};
use crate::{
    Remedy,
    db::{Insert, TableName, TargetOptions},
};
use anyhow::{Result, bail, ensure};

const TABLE: &str = "#millpond_batch";
const FINEST: u8 = 7;

/// tiberius declares Unicode columns at twice their length, which past this is not what it sends.
const LONGEST_UNICODE_COLUMN: u16 = 2000;
/// It encodes `varchar` by tables of its own, and declares no collation, so that the server decodes
/// it by the database's.
const PLAIN_CODE_PAGE: u16 = 1252;

/// Why the rows cannot go straight into their table, if they cannot.
pub(super) fn reason_for(insert: &Insert<'_>, columns: &[&SqlColumn]) -> Option<String> {
    let is_odd = |name: &str| name.chars().any(|character| character.is_ascii_control());
    let is_direct = |column: &SqlColumn| match &column.of_type {
        _ if is_odd(&column.name) => false,
        SqlType::Xml | SqlType::Variant | SqlType::Other(_) => false,
        // tiberius declares these with no scale, which means the finest.
        SqlType::Time(decimals) | SqlType::DateTimeOffset(decimals) => *decimals == FINEST,
        // tiberius declares a nullable one as `datetime`, and then sends it as what it is.
        SqlType::SmallDateTime => !column.is_nullable,
        SqlType::Encoded(_, code_page)
            if *code_page != PLAIN_CODE_PAGE || column.has_own_code_page =>
        {
            false
        }
        SqlType::Unicode(size) if size.length > Some(LONGEST_UNICODE_COLUMN) => false,
        SqlType::Unicode(size) | SqlType::Encoded(size, _) | SqlType::Binary(size) => {
            size.length.is_some() || !(size.is_legacy() || long_values::may_be_in(insert))
        }
        _ => true,
    };
    match columns.iter().find(|column| !is_direct(column)) {
        _ if !insert.key.is_empty() => Some("an upsert".to_owned()),
        Some(column) => Some(format!("the {} column {:?}", column.of_type, column.name)),
        None => is_odd(&quote_table(&insert.schema.table)).then(|| "the table's name".to_owned()),
    }
}

/// One column on its way through the temporary table.
struct Staged<'a> {
    column: &'a SqlColumn,
    is_key: bool,
    /// Its name and its type there.
    name: String,
    declared: String,
    wire: Wire,
    /// SQL for its value in the table's own type, or one that converts to it without loss.
    value: String,
}

impl<'a> Staged<'a> {
    fn new(number: usize, column: &'a SqlColumn, insert: &Insert<'_>) -> Self {
        let (name, is_key) = (format!("c{number}"), insert.key.contains(&column.name));
        let own = format!("batch.{name}");
        let (text, mut wire) = ("nvarchar(max)".to_owned(), column.of_type.wire());
        let (declared, value) = match &column.of_type {
            // Keys must be equal there when they are in the table.
            of_type @ (SqlType::Unicode(_) | SqlType::Encoded(..)) if is_key => (
                format!("nvarchar(max) COLLATE {}", column.collation),
                format!("CAST({own} AS {of_type})"),
            ),
            // Style 1 keeps white space.
            SqlType::Xml => (text, format!("CONVERT(xml, {own}, 1)")),
            SqlType::Variant => (text, format!("CAST({own} AS nvarchar(4000))")),
            SqlType::Unicode(_) | SqlType::Encoded(..) | SqlType::Other(_) => (text, own),
            SqlType::Binary(size) if size.length.is_none() => ("varbinary(max)".to_owned(), own),
            of_type => {
                let carrier = match of_type {
                    SqlType::SmallDateTime => &SqlType::DateTime,
                    SqlType::Time(_) => &SqlType::Time(FINEST),
                    SqlType::DateTimeOffset(_) => &SqlType::DateTimeOffset(FINEST),
                    of_type => of_type,
                };
                wire = carrier.wire();
                (carrier.to_string(), own)
            }
        };
        Self { column, is_key, name, declared, wire, value }
    }

    fn equation(&self, table: &str) -> String {
        format!("{table}{} = {}", quote(&self.column.name), self.value)
    }
}

/// Gives the number of rows that the table kept.
pub(super) fn insert(
    client: &mut Client,
    insert: &Insert<'_>,
    columns: &[&SqlColumn],
    reason: &str,
) -> Result<u64> {
    if !client.options.fire_triggers
        && let Some(trigger) = catalog::triggers(client, &insert.schema.table)?.first()
    {
        bail!(
            Remedy::FireTriggers.helps(format!("{reason} takes the rows through a temporary table, and from there they cannot pass by the trigger {trigger:?}"))
        );
    }
    if insert.rows.is_empty() {
        return Ok(0);
    }
    let staged: Vec<_> = columns
        .iter()
        .enumerate()
        .map(|(number, column)| Staged::new(number, column, insert))
        .collect();
    let definitions =
        list(&staged, ", ", |column| Some(format!("{} {} NULL", column.name, column.declared)));
    let has_long_values = long_values::may_be_in(insert);
    let index = if has_long_values { " PRIMARY KEY" } else { "" };
    client.run(&format!("CREATE TABLE {TABLE} ({definitions}, ordinal bigint NOT NULL{index})"))?;

    let wires = staged.iter().map(|staged| (staged.name.clone(), staged.wire));
    let bulk = Bulk {
        table: TABLE.to_owned(),
        columns: wires.chain([("ordinal".to_owned(), Wire::BigInt)]).collect(),
        options: TargetOptions { table_lock: true, ..TargetOptions::default() },
        leaves_out_long_values: has_long_values,
    };
    let (table, sent) = (&insert.schema.table, insert.rows.len() as u64);
    ensure!(bulk.send(client, insert)? == sent, classify(cut_short()));
    if has_long_values {
        long_values::send(client, &bulk, insert)?;
    }
    let merged = merge(client, table, &staged)?;
    let added = match sent.saturating_sub(merged) {
        0 => 0,
        new => kept_by(client, table, new, |client| add(client, table, &staged))?,
    };
    client.run(&format!("DROP TABLE {TABLE}"))?;
    Ok(merged + added)
}

/// Empty unless it is an upsert.
fn same_key(staged: &[Staged<'_>]) -> String {
    list(staged, " AND ", |column| column.is_key.then(|| column.equation("target.")))
}

/// Deals with the rows whose key is in a later row or in the table, and gives their number.
fn merge(client: &mut Client, table: &TableName, staged: &[Staged<'_>]) -> Result<u64> {
    // In the table's own types: `ß` equals `ss` as `nvarchar` where as `varchar` it does not.
    let key = list(staged, ", ", |column| column.is_key.then(|| column.value.clone()));
    if key.is_empty() {
        return Ok(0);
    }
    let superseded = client.run(&format!("DELETE FROM {TABLE} WHERE ordinal NOT IN (SELECT MAX(batch.ordinal) FROM {TABLE} AS batch GROUP BY {key})"))?;
    let pairs =
        format!("{} AS target JOIN {TABLE} AS batch ON {}", quote_table(table), same_key(staged));
    // The server updates no identity column, so a row that is there keeps its own.
    let changes = list(staged, ", ", |staged| {
        (!staged.is_key && !staged.column.is_identity).then(|| staged.equation(""))
    });
    let matched = match changes.is_empty() {
        true => count(client, &pairs)?,
        false => client.run(&format!("UPDATE target SET {changes} FROM {pairs}"))?,
    };
    Ok(superseded + matched)
}

/// Inserts the other rows, and gives the server's count.
fn add(client: &mut Client, table: &TableName, staged: &[Staged<'_>]) -> Result<u64> {
    let table = quote_table(table);
    let only_new_keys = match same_key(staged) {
        none if none.is_empty() => none,
        same_key => format!(" WHERE NOT EXISTS (SELECT 1 FROM {table} AS target WHERE {same_key})"),
    };
    let names = list(staged, ", ", |staged| Some(quote(&staged.column.name)));
    let values = list(staged, ", ", |column| Some(column.value.clone()));
    let hint = if client.options.table_lock { " WITH (TABLOCK)" } else { "" };
    let insert = format!(
        "INSERT INTO {table}{hint} ({names}) SELECT {values} FROM {TABLE} AS batch{only_new_keys} ORDER BY batch.ordinal"
    );
    if !staged.iter().any(|staged| staged.column.is_identity) {
        return client.run(&insert);
    }
    client.run(&format!("SET IDENTITY_INSERT {table} ON"))?;
    let inserted = client.run(&insert);
    let restored = client.run(&format!("SET IDENTITY_INSERT {table} OFF"));
    inserted.and_then(|count| restored.map(|_| count))
}

fn list(
    staged: &[Staged<'_>],
    separator: &str,
    entry: impl Fn(&Staged<'_>) -> Option<String>,
) -> String {
    staged.iter().filter_map(entry).collect::<Vec<_>>().join(separator)
}
