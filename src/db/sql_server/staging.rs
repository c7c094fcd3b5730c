//! Rows that go by way of a temporary table: upserts, and columns that tiberius sends wrongly.

use super::{
    bulk::Bulk,
    catalog::{self, SqlColumn},
    connection::Client,
    quote, quote_table,
    types::SqlType,
    wire::Wire,
};
use crate::{
    Remedy,
    db::{Connection, Insert, TargetOptions},
};
use anyhow::{Result, bail};

const TABLE: &str = "#millpond_batch";
const FINEST: u8 = 7;
/// It names a collation, since `ntext` cannot have every one that `tempdb` can.
const LONG_TEXT: &str = "ntext COLLATE Latin1_General_100_BIN2";

/// tiberius refuses a `max` value of more than 65,535 bytes, which this many bytes of UTF-8 cannot make.
const LONGEST_MAX_VALUE: usize = 32_767;
/// It declares Unicode columns at twice their length, which past this is not what it sends.
const LONGEST_UNICODE_COLUMN: u16 = 2000;
/// It encodes `varchar` by tables of its own, and declares no collation.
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
        SqlType::Encoded(_, code_page) if *code_page != PLAIN_CODE_PAGE => false,
        SqlType::Unicode(size) if size.length > Some(LONGEST_UNICODE_COLUMN) => false,
        SqlType::Unicode(size) | SqlType::Encoded(size, _) | SqlType::Binary(size) => {
            size.length.is_some() || !(size.is_legacy() || has_long_values(insert))
        }
        _ => true,
    };
    match columns.iter().find(|column| !is_direct(column)) {
        _ if !insert.key.is_empty() => Some("an upsert".to_owned()),
        Some(column) => Some(format!("the {} column {:?}", column.of_type, column.name)),
        None => is_odd(&quote_table(&insert.schema.table)).then(|| "the table's name".to_owned()),
    }
}

fn has_long_values(insert: &Insert<'_>) -> bool {
    insert.rows.longest() > LONGEST_MAX_VALUE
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
        let wide_text = if has_long_values(insert) { LONG_TEXT } else { "nvarchar(max)" };
        let mut wire = column.of_type.wire();
        let as_text = format!("CAST({own} AS nvarchar(max))");
        let (declared, value) = match &column.of_type {
            // Keys must be equal there when they are in the table.
            of_type @ (SqlType::Unicode(_) | SqlType::Encoded(..)) if is_key => (
                format!("nvarchar(max) COLLATE {}", column.collation),
                format!("CAST({own} AS {of_type})"),
            ),
            // Style 1 keeps white space.
            SqlType::Xml => (wide_text.to_owned(), format!("CONVERT(xml, {as_text}, 1)")),
            SqlType::Variant => (wide_text.to_owned(), format!("CAST({own} AS nvarchar(4000))")),
            SqlType::Unicode(_) | SqlType::Encoded(..) | SqlType::Other(_) => {
                (wide_text.to_owned(), as_text)
            }
            // tiberius cannot send `image`, so long bytes go as text. Style 2 reads their digits.
            SqlType::Binary(size) if size.length.is_none() && has_long_values(insert) => {
                wire = Wire::Hexadecimal;
                (wide_text.to_owned(), format!("CONVERT(varbinary(max), {as_text}, 2)"))
            }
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

pub(super) fn insert(
    client: &mut Client,
    insert: &Insert<'_>,
    columns: &[&SqlColumn],
    reason: &str,
) -> Result<()> {
    if !client.options.fire_triggers
        && let Some(trigger) = catalog::triggers(client, &insert.schema.table)?.first()
    {
        bail!(
            Remedy::FireTriggers.helps(format!("{reason} takes the rows through a temporary table, and from there they cannot pass by the trigger {trigger:?}"))
        );
    }
    let staged: Vec<_> = columns
        .iter()
        .enumerate()
        .map(|(number, column)| Staged::new(number, column, insert))
        .collect();
    let definitions =
        list(&staged, ", ", |column| Some(format!("{} {} NULL", column.name, column.declared)));
    client.execute(&format!("CREATE TABLE {TABLE} ({definitions}, ordinal bigint NOT NULL)"))?;

    let wires = staged.iter().map(|staged| (staged.name.clone(), staged.wire));
    let bulk = Bulk {
        table: TABLE.to_owned(),
        columns: wires.chain([("ordinal".to_owned(), Wire::BigInt)]).collect(),
        options: TargetOptions { table_lock: true, ..TargetOptions::default() },
    };
    bulk.send(client, insert)?;
    move_rows(client, &quote_table(&insert.schema.table), &staged)?;
    client.execute(&format!("DROP TABLE {TABLE}"))
}

fn move_rows(client: &mut Client, table: &str, staged: &[Staged<'_>]) -> Result<()> {
    // In the table's own types: `ß` equals `ss` as `nvarchar` where as `varchar` it does not.
    let key = list(staged, ", ", |column| column.is_key.then(|| column.value.clone()));
    let mut only_new_keys = String::new();
    if !key.is_empty() {
        client.execute(&format!("DELETE FROM {TABLE} WHERE ordinal NOT IN (SELECT MAX(batch.ordinal) FROM {TABLE} AS batch GROUP BY {key})"))?;
        let same_key =
            list(staged, " AND ", |column| column.is_key.then(|| column.equation("target.")));
        // The server updates no identity column, so a row that is there keeps its own.
        let changes = list(staged, ", ", |staged| {
            (!staged.is_key && !staged.column.is_identity).then(|| staged.equation(""))
        });
        if !changes.is_empty() {
            client.execute(&format!("UPDATE target SET {changes} FROM {table} AS target JOIN {TABLE} AS batch ON {same_key}"))?;
        }
        only_new_keys =
            format!(" WHERE NOT EXISTS (SELECT 1 FROM {table} AS target WHERE {same_key})");
    }

    let names = list(staged, ", ", |staged| Some(quote(&staged.column.name)));
    let values = list(staged, ", ", |column| Some(column.value.clone()));
    let hint = if client.options.table_lock { " WITH (TABLOCK)" } else { "" };
    let insert = format!(
        "INSERT INTO {table}{hint} ({names}) SELECT {values} FROM {TABLE} AS batch{only_new_keys} ORDER BY batch.ordinal"
    );
    if !staged.iter().any(|staged| staged.column.is_identity) {
        return client.execute(&insert);
    }
    client.execute(&format!("SET IDENTITY_INSERT {table} ON"))?;
    let inserted = client.execute(&insert);
    inserted.and(client.execute(&format!("SET IDENTITY_INSERT {table} OFF")))
}

fn list(
    staged: &[Staged<'_>],
    separator: &str,
    entry: impl Fn(&Staged<'_>) -> Option<String>,
) -> String {
    staged.iter().filter_map(entry).collect::<Vec<_>>().join(separator)
}
