//! Upserts, and inserts that `COPY` cannot make.
//!
//! The rows go as parameters, an array for each column. That needs no temporary table, which a role
//! may have no right to.

use super::{
    DIALECT,
    catalog::Details,
    connection::{Client, Parameter},
    encoding::{array_type, fields, is_text},
};
use crate::db::{Column, Insert, Row, Transient};
use anyhow::{Result, anyhow, ensure};
use foldhash::HashSet;
use tokio_postgres::types::{IsNull, Kind, ToSql, Type, to_sql_checked};
use tokio_util::bytes::BytesMut;

const BYTES_PER_STATEMENT: usize = 1 << 20;

/// Gives how many rows the table kept.
pub(super) fn insert(client: &Client, insert: &Insert<'_>) -> Result<u64> {
    let (mut open, mut kept) = (None::<Arrays<'_>>, 0);
    insert.rows.for_each(|row| {
        let is_text = is_text(row.bytes);
        if let Some(full) =
            open.take_if(|it| it.is_text != is_text || it.bytes >= BYTES_PER_STATEMENT)
        {
            kept += full.write()?;
        }
        Ok(open.get_or_insert_with(|| Arrays::new(client, insert, is_text)).add(row))
    })?;
    Ok(kept + open.map_or(Ok(0), |last| last.write())?)
}

/// Some rows that are all text, or all binary.
struct Arrays<'a> {
    client: &'a Client,
    insert: &'a Insert<'a>,
    is_text: bool,
    arrays: Vec<Array>,
    bytes: usize,
    /// The hashes of their keys.
    keys: HashSet<u32>,
}

impl<'a> Arrays<'a> {
    fn new(client: &'a Client, insert: &'a Insert<'a>, is_text: bool) -> Self {
        let array = |column: &&Column| Array {
            of_type: array_type(column, is_text),
            length: 0,
            elements: Vec::new(),
        };
        Self {
            client,
            insert,
            is_text,
            arrays: insert.columns.iter().map(array).collect(),
            bytes: 0,
            keys: HashSet::default(),
        }
    }

    fn add(&mut self, Row { bytes: row, key, .. }: Row<'_>) {
        self.keys.insert(key);
        self.arrays.iter_mut().zip(fields(row)).for_each(|(array, field)| array.push(field));
        self.bytes += row.len();
    }

    fn parameters(&self) -> Vec<Parameter<'_>> {
        self.arrays.iter().map(|array| (array as _, array.of_type.clone())).collect()
    }

    fn run(&self, sql: &str) -> Result<u64> {
        self.client.change(sql, &self.parameters())
    }

    fn write(&self) -> Result<u64> {
        let Insert { schema, columns, key, .. } = self.insert;
        let (details, count) = (Details::of(schema), u64::from(self.arrays[0].length));
        let value = |(column, number): (&&Column, usize)| {
            let [before, after] = &details.columns[&column.name].cast;
            format!("{before}unnest(${number}){after}")
        };
        let values = Vec::from_iter(columns.iter().zip(1..).map(value)).join(", ");
        if key.is_empty() {
            return self.run(&self.insertion(&format!("SELECT {values}")));
        }
        // The columns are numbered, so that no name clashes.
        let all = Vec::from_fn(columns.len(), |index| format!("c{index}")).join(", ");
        let keys = self.list(|it| key.contains(&it.name), |_, value| value.to_owned(), ", ");
        let has_own_equality = columns.iter().any(|it| it.is_key && it.ignores_case);
        let rows = format!("(SELECT {values}, generate_series(1, {count})) new ({all}, place)");
        // One statement cannot change a row twice.
        let rows = match has_own_equality || self.keys.len() < count as usize {
            true => format!(
                "(SELECT DISTINCT ON ({keys}) * FROM {rows} ORDER BY {keys}, place DESC) new"
            ),
            false => rows,
        };
        Ok(count - self.upsert(&rows, &all)?)
    }

    fn insertion(&self, rows: &str) -> String {
        let table = DIALECT.quote_table(&self.insert.schema.table);
        let columns = DIALECT.quote_list(self.insert.columns.iter().map(|column| &column.name));
        format!("INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE {rows}")
    }

    /// Joins what `term` makes of some columns, from each one's name and its new value.
    fn list(
        &self,
        is_wanted: impl Fn(&Column) -> bool,
        term: fn(&str, &str) -> String,
        between: &str,
    ) -> String {
        let columns =
            self.insert.columns.iter().enumerate().filter(|(_, column)| is_wanted(column));
        let terms = columns
            .map(|(index, column)| term(&DIALECT.quote(&column.name), &format!("new.c{index}")));
        Vec::from_iter(terms).join(between)
    }

    /// Gives how many of `rows`, whose values are `all`, the table has dropped.
    fn upsert(&self, rows: &str, all: &str) -> Result<u64> {
        let Insert { schema, columns, key, .. } = self.insert;
        let (details, table) = (Details::of(schema), DIALECT.quote_table(&schema.table));
        let is_key = |column: &Column| key.contains(&column.name);
        // No update may set a generated id, so a row that is there keeps its own.
        let is_set =
            |column: &Column| !is_key(column) && !details.columns[&column.name].is_generated;
        let same_key = self.list(is_key, |name, value| format!("old.{name} = {value}"), " AND ");

        let others = Vec::from_iter(columns.iter().filter(|it| is_set(it)).map(|it| &it.name));
        let all_but = |written: u64| {
            anyhow::Ok(self.run(&format!("SELECT FROM {rows}"))?.saturating_sub(written))
        };
        // `ON CONFLICT` checks a row as a new one, even if it is there.
        let lacks_a_value = schema
            .columns
            .iter()
            .any(|it| details.columns[&it.name].needs_a_value && !self.insert.fills(it));
        // A row that has nothing to set would look dropped.
        let hides_its_count = others.is_empty() && self.insert.may_drop_rows();
        if details.takes_on_conflict && !hides_its_count && !lacks_a_value {
            let insertion = self.insertion(&format!("SELECT {all} FROM {rows}"));
            let written = self.run(&(insertion + &DIALECT.on_conflict(key, &others)))?;
            return if self.insert.may_drop_rows() { all_but(written) } else { Ok(0) };
        }
        // The new keys are found first, since a rule's action would look for them again after the insert.
        let new_places = format!(
            "SELECT array_agg(place)::text FROM {rows} WHERE NOT EXISTS (SELECT FROM {table} old WHERE {same_key})"
        );
        let new_places =
            self.client.value(&new_places, &self.parameters())?.unwrap_or("{}".to_owned());
        let is_new = format!("place = ANY ('{new_places}'::integer[])");
        let updated = match self.list(is_set, |name, value| format!("{name} = {value}"), ", ") {
            changes if changes.is_empty() => {
                self.run(&format!("SELECT FROM {rows} WHERE NOT {is_new}"))?
            }
            changes => self.run(&format!(
                "UPDATE {table} old SET {changes} FROM {rows} WHERE {same_key} AND NOT {is_new}"
            ))?,
        };
        let left = all_but(
            updated
                + self.run(&self.insertion(&format!("SELECT {all} FROM {rows} WHERE {is_new}")))?,
        )?;
        ensure!(
            left == 0 || self.insert.may_drop_rows(),
            anyhow!("another writer has just deleted a row with one of these keys")
                .context(Transient)
        );
        Ok(left)
    }
}

/// One column's fields.
#[derive(Debug)]
struct Array {
    of_type: Type,
    length: u32,
    elements: Vec<u8>,
}

impl Array {
    fn push(&mut self, field: Option<&[u8]>) {
        self.elements.extend(field.map_or(-1, |bytes| bytes.len() as i32).to_be_bytes());
        self.elements.extend_from_slice(field.unwrap_or_default());
        self.length += 1;
    }
}

impl ToSql for Array {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        let Kind::Array(element) = self.of_type.kind() else {
            unreachable!("it is an array's type")
        };
        let (dimensions, may_have_nulls, first_index) = (1, 1, 1);
        let header = [dimensions, may_have_nulls, element.oid(), self.length, first_index];
        out.extend_from_slice(header.map(u32::to_be_bytes).as_flattened());
        out.extend_from_slice(&self.elements);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
