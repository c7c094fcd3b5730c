use super::{
    copy::{self, Wire},
    types,
};
use crate::db::{
    Column, Connection, Insert, Kind, NOT_TEXT, NameTaken, OptionalIndex, Referrer, RowRefused,
    RowVisitor, Schema, TableName, Transient, keys_from, on_conflict, quote, quote_list,
    quote_table,
};
use anyhow::{Context, Result, anyhow};
use futures::{SinkExt, TryStreamExt};
use std::{io::Cursor, pin::pin, time::Duration};
use tokio::runtime::Handle;
use tokio_postgres::{
    Row,
    types::{FromSql, Type},
};

const COPY_MESSAGE: usize = 512 << 10;

/// Lost connections, a server that is starting or stopping or has no slot, and lost races.
const TRANSIENT_CODES: [&str; 9] =
    ["08", "40001", "40P01", "53300", "55P03", "57P01", "57P02", "57P03", "57P05"];
/// Bad data, broken constraints, a row that is too large, and a trigger's exception.
const REFUSAL_CODES: [&str; 4] = ["22", "23", "54000", "P0001"];
/// A table or an index, a column, and a table's row type.
const TAKEN_CODES: [&str; 3] = ["42P07", "42701", "42710"];

pub(super) struct Client {
    client: tokio_postgres::Client,
    runtime: Handle,
}

pub(super) fn classify(error: tokio_postgres::Error) -> anyhow::Error {
    let Some(refusal) = error.as_db_error() else {
        let is_lost = error.is_closed()
            || std::error::Error::source(&error).is_some_and(|cause| cause.is::<std::io::Error>());
        return if is_lost { anyhow!(error).context(Transient) } else { error.into() };
    };
    let message = anyhow!(
        "{}{}",
        refusal.message(),
        refusal.detail().map_or_default(|detail| format!(": {detail}"))
    );
    let is_among =
        |codes: &[&str]| codes.iter().any(|code| refusal.code().code().starts_with(code));
    match () {
        () if is_among(&TRANSIENT_CODES) => message.context(Transient),
        // A trigger may raise any code.
        () if is_among(&REFUSAL_CODES) || refusal.routine() == Some("exec_stmt_raise") => {
            message.context(RowRefused)
        }
        () if is_among(&TAKEN_CODES) => message.context(NameTaken),
        () => message,
    }
}

impl Client {
    pub fn new(client: tokio_postgres::Client, runtime: Handle) -> Self {
        Self { client, runtime }
    }

    /// A table's id, schema and name.
    fn find(&mut self, table: &TableName) -> Result<Option<[String; 3]>> {
        // A name that was never quoted is in lower case.
        let folded = TableName {
            schema: table.schema.as_ref().map(|schema| schema.to_lowercase()),
            name: table.name.to_lowercase(),
        };
        let sql = "SELECT c.oid::text, nspname::text, relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                   WHERE c.oid = coalesce(to_regclass($1), to_regclass($2))";
        Ok(self.query(sql, &[&quote_table(table), &quote_table(&folded)])?.concat().try_into().ok())
    }

    /// Whether the server answers within this time, as a pool with no connection left does not.
    pub fn answers_within(&self, time: Duration) -> bool {
        self.runtime.block_on(async {
            tokio::time::timeout(time, self.client.batch_execute("SELECT")).await.is_ok()
        })
    }

    /// A temporary table for an upsert's rows. One serves the whole transaction, since each keeps its locks.
    fn empty_staging_table(&mut self, insert: &Insert<'_>) -> Result<String> {
        // A domain may refuse the NULL of a column that the rows leave out.
        let columns =
            insert.schema.columns.iter().filter(|it| it.kind != Kind::Other || insert.fills(it));
        let rows = format!(
            "SELECT {} FROM {}",
            quote_list(columns.map(|it| &it.name)),
            quote_table(&insert.schema.table)
        );
        let name = format!("pg_temp.millpond_{:016x}", xxhash_rust::xxh3::xxh3_64(rows.as_bytes()));
        let exists = self.query("SELECT 1 WHERE to_regclass($1) IS NOT NULL", &[&name])?.len() == 1;
        self.execute(&match exists {
            true => format!("TRUNCATE {name}"),
            false => format!(
                "CREATE TEMPORARY TABLE {name} ON COMMIT DROP AS {rows} WITH NO DATA;
                 ALTER TABLE {name} ADD millpond_order bigint GENERATED ALWAYS AS IDENTITY (CACHE 10000)"
            ),
        })?;
        Ok(name)
    }

    fn copy(&self, table: &str, insert: &Insert<'_>) -> Result<()> {
        let is_binary = insert.columns.iter().all(|column| Wire::of(column).is_some());
        let (columns, format) = (
            quote_list(insert.columns.iter().map(|column| &column.name)),
            if is_binary { "binary" } else { "text" },
        );
        let statement = format!("COPY {table} ({columns}) FROM STDIN (FORMAT {format})");
        let mut sink =
            pin!(self.runtime.block_on(self.client.copy_in(&statement)).map_err(classify)?);
        let new_message = || Vec::with_capacity(COPY_MESSAGE + COPY_MESSAGE / 8);
        let mut send = |message: &mut Vec<u8>| {
            let message = Cursor::new(std::mem::replace(message, new_message()));
            self.runtime.block_on(sink.send(message)).map_err(classify)
        };

        let mut message = new_message();
        message.extend(if is_binary { copy::BINARY_HEADER } else { &[] });
        insert.rows.for_each(|row| {
            message.extend_from_slice(row.bytes);
            if message.len() >= COPY_MESSAGE { send(&mut message) } else { Ok(()) }
        })?;
        message.extend(if is_binary { copy::BINARY_TRAILER } else { &[] });
        send(&mut message)?;
        self.runtime.block_on(sink.finish()).map(drop).map_err(classify)
    }
}

fn text_at(row: &Row, column: usize) -> Result<String> {
    fn read<'a, T: FromSql<'a> + ToString>(row: &'a Row, column: usize) -> Option<String> {
        let value = row.try_get::<_, Option<T>>(column).ok()?;
        Some(value.map_or_default(|value| value.to_string()))
    }
    let readers = [read::<&str>, read::<i64>, read::<i32>, read::<i16>];
    let text = readers.into_iter().find_map(|read| read(row, column));
    text.context(NOT_TEXT)
}

impl Connection for Client {
    fn execute(&mut self, sql: &str) -> Result<()> {
        self.runtime.block_on(self.client.batch_execute(sql)).map_err(classify)
    }

    fn for_each_row(
        &mut self,
        sql: &str,
        parameters: &[&str],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()> {
        let parameters = parameters.iter().map(|text| (text, Type::TEXT));
        self.runtime.block_on(async {
            let mut rows =
                pin!(self.client.query_typed_raw(sql, parameters).await.map_err(classify)?);
            while let Some(row) = rows.try_next().await.map_err(classify)? {
                visit((0..row.len()).map(|column| text_at(&row, column)).collect::<Result<_>>()?)?;
            }
            Ok(())
        })
    }

    fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
    }

    fn schema(&mut self, table: &TableName) -> Result<Option<Schema>> {
        let Some([id, schema, name]) = self.find(table)? else {
            return Ok(None);
        };
        let columns = self.query(
            "SELECT attname::text, format_type(atttypid, atttypmod), attnotnull::text, (atthasdef OR attidentity <> '')::text
             FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum",
            &[&id],
        )?;
        let column = |row: Vec<String>| Column {
            is_nullable: row[2] == "false",
            has_default: row[3] == "true",
            ..types::column(row[0].clone(), row[1].clone())
        };
        let keys = self.query(
            "SELECT indexrelid::text, attname::text FROM pg_index
             JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
             WHERE indrelid = $1::oid AND indisunique AND indpred IS NULL AND indexprs IS NULL ORDER BY indexrelid, attnum",
            &[&id],
        )?;
        let referrers = self.query(
            "SELECT k.oid::text, nspname::text, relname::text, (confdeltype NOT IN ('a', 'r'))::int, own.attname::text, other.attname::text
             FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
             JOIN pg_attribute own ON own.attrelid = conrelid AND own.attnum = ANY (conkey)
             JOIN pg_attribute other ON other.attrelid = confrelid AND other.attnum = confkey[array_position(conkey, own.attnum)]
             WHERE contype = 'f' AND confrelid = $1::oid ORDER BY 1",
            &[&id],
        )?;
        let (table, columns) =
            (TableName { schema: Some(schema), name }, columns.into_iter().map(column).collect());
        Ok(Some(Schema::new(table, columns, keys_from(&keys), Referrer::all_from(&referrers))))
    }

    fn has_table(&mut self, table: &TableName) -> Result<bool> {
        Ok(self.find(table)?.is_some())
    }

    fn check_deferred(&mut self, _: &TableName) -> Result<()> {
        self.execute("SET CONSTRAINTS ALL IMMEDIATE")
    }

    fn tables_beside(&mut self, table: &TableName) -> Result<Vec<String>> {
        let sql = "SELECT tablename::text FROM pg_tables WHERE schemaname = coalesce(nullif($1, ''), current_schema())";
        Ok(self.query(sql, &[table.schema.as_deref().unwrap_or_default()])?.concat())
    }

    fn optional_indexes(&mut self, table: &TableName) -> Result<Vec<OptionalIndex>> {
        // An index of a partitioned table, or of one of its parts, cannot be made again by one statement.
        let sql = "SELECT relname::text, pg_get_indexdef(indexrelid) FROM pg_index JOIN pg_class ON oid = indexrelid
                   WHERE indrelid = to_regclass($1) AND NOT (indisunique OR indisexclusion OR relispartition) AND relkind = 'i'";
        let index = |row: Vec<String>| OptionalIndex {
            set_aside: format!(
                "DROP INDEX {}",
                quote_table(&TableName { schema: table.schema.clone(), name: row[0].clone() })
            ),
            restore: row[1].replacen("CREATE INDEX", "CREATE INDEX IF NOT EXISTS", 1),
            name: row[0].clone(),
        };
        Ok(self.query(sql, &[&quote_table(table)])?.into_iter().map(index).collect())
    }

    fn has_index_on(&mut self, table: &TableName, column: &str) -> Result<bool> {
        let sql =
            "SELECT 1 FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
                   WHERE indrelid = to_regclass($1) AND attname = $2 AND indpred IS NULL";
        Ok(!self.query(sql, &[&quote_table(table), column])?.is_empty())
    }

    fn delete_by_index(&mut self, sql: &str, parameters: &[&str]) -> Result<()> {
        // Until a table has been analysed, hundreds of keys are taken to match half of it.
        self.execute("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")?;
        self.query(sql, parameters).map(drop)
    }

    fn insert(&mut self, insert: Insert<'_>) -> Result<()> {
        let table = quote_table(&insert.schema.table);
        if insert.key.is_empty() {
            return self.copy(&table, &insert);
        }
        // COPY cannot upsert, and one INSERT cannot change a row twice.
        let (columns, key) =
            (quote_list(insert.columns.iter().map(|column| &column.name)), quote_list(insert.key));
        let staged = self.empty_staging_table(&insert)?;
        self.copy(&staged, &insert)?;
        let mut rows = format!(
            "(SELECT DISTINCT ON ({key}) {columns} FROM {staged} ORDER BY {key}, millpond_order DESC) new"
        );
        if insert.lacks_a_required_column() {
            let (keys, others): (Vec<_>, Vec<_>) = insert
                .columns
                .iter()
                .map(|column| &column.name)
                .partition(|name| insert.key.contains(name));
            let same_key =
                Vec::from_iter(keys.iter().map(|name| format!("old.{0} = new.{0}", quote(name))))
                    .join(" AND ");
            let changes =
                Vec::from_iter(others.iter().map(|name| format!("{0} = new.{0}", quote(name))))
                    .join(", ");
            if !changes.is_empty() {
                self.execute(&format!(
                    "UPDATE {table} old SET {changes} FROM {rows} WHERE {same_key}"
                ))?;
            }
            rows += &format!(" WHERE NOT EXISTS (SELECT FROM {table} old WHERE {same_key})");
        }
        self.execute(&format!(
            "INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE SELECT * FROM {rows}{}",
            on_conflict(&insert)
        ))
    }
}
