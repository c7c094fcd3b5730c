//! The synced table: made at the first rows, and widened for new keys.

use super::Store;
use crate::{
    Remedy,
    columns::Source,
    db::{
        Column, Connection, Kind, NameTaken, NewColumn, NewType, Schema, TableName, Transient,
        Value, lost_race,
    },
    mapping::{JsonTable, MappingOptions, Rename, Unfit, new_columns},
    read::{name_key, no_such_column},
    sync::account::ID_KEY,
};
use anyhow::{Context, Result, bail, ensure};

/// Every database has room for this many. More would be data that has been used as keys.
const MOST_COLUMNS: usize = 1000;

pub(super) struct Table {
    pub json: JsonTable,
    pub id: Column,
}

impl Table {
    pub fn name(&self) -> &TableName {
        &self.json.schema.table
    }

    /// An id must be written as its column would give it back, or two ids could be one account.
    pub fn check_id(&self, id: &str) -> Result<()> {
        let is_plain_number = |least, most| {
            id.parse().is_ok_and(|number: i64| {
                number.to_string() == id && (least..=most).contains(&number)
            })
        };
        let fits = match self.id.kind {
            Kind::Text(longest) => {
                longest.is_none_or(|longest| id.chars().count() <= longest)
                    && self
                        .id
                        .limit
                        .as_ref()
                        .is_none_or(|limit| limit.check(Value::Text(id.as_bytes())).is_ok())
            }
            Kind::Integer(least, most) => is_plain_number(least, most),
            Kind::Uuid => {
                let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
                id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                    && id.bytes().all(|byte| byte == b'-' || is_digit(byte))
            }
            _ => false,
        };
        let Column { name, declared, .. } = &self.id;
        ensure!(
            fits,
            Unfit(format!(
                "its id does not fit the column {name:?}, which is {declared}, exactly as it is written"
            ).into())
        );
        Ok(())
    }
}

impl Store {
    pub(super) fn find_table(&self, connection: &mut Connection) -> Result<Option<Table>> {
        connection.schema(&self.table)?.map(|schema| self.describe(schema)).transpose()
    }

    fn describe(&self, schema: Schema) -> Result<Table> {
        let (wanted, table) = (self.options.id_column(), schema.table.to_string());
        let id = schema
            .columns
            .iter()
            .find(|column| name_key(&column.name) == name_key(wanted))
            .cloned();
        let id = id.with_context(|| {
            Remedy::IdColumn.helps(format!(
                "in the table {table:?}, {}",
                no_such_column(wanted, schema.columns.iter().map(|column| &column.name))
            ))
        })?;
        ensure!(
            // With no type, SQLite takes the number 1 and the text `1` for different ids.
            matches!(id.kind, Kind::Text(_) | Kind::Integer(..) | Kind::Uuid)
                && !id.declared.is_empty(),
            "the column {:?} of {table:?} must be declared as text, whole numbers or UUIDs",
            id.name
        );
        let options = MappingOptions {
            map: vec![Rename { header: ID_KEY.to_owned(), column: id.name.clone() }],
            // Every key that has a value has a column by then.
            ignore: vec![id.name.clone(), "*".to_owned()],
            ..MappingOptions::default()
        };
        Ok(Table {
            json: JsonTable::new(
                schema,
                options,
                self.options.reading.clone(),
                self.pool.server.clone(),
            )?,
            id,
        })
    }

    /// The columns that these records need, and that the table lacks.
    pub(super) fn missing_columns(&self, table: Option<&Table>, json: &str) -> Result<Vec<Column>> {
        let columns = table
            .iter()
            .flat_map(|table| &table.json.schema.columns)
            .map(|column| column.name.as_str());
        let known: Vec<_> = columns.chain([ID_KEY, self.options.id_column()]).collect();
        let columns = new_columns(
            (json, &self.options.reading),
            &known,
            self.server().dialect(),
            Source::Service,
        )?;
        // A key with only nulls so far gets no column yet, since its type is not known.
        let typed = columns.iter().filter(|(_, has_values)| *has_values);
        let columns =
            Vec::from_iter(typed.map(|(column, _)| {
                self.server().column_for(column, table.map(|it| &it.json.schema))
            }));
        if let Some(Column { name, .. }) = columns
            .iter()
            .find(|column| column.name.trim().is_empty() || column.name.contains('\0'))
        {
            return Err(Unfit(format!("the key {name:?} cannot be a column's name").into()).into());
        }
        ensure!(
            columns.is_empty() || known.len() + columns.len() <= MOST_COLUMNS,
            Unfit(format!("its keys would give the table more than {MOST_COLUMNS} columns").into())
        );
        Ok(columns)
    }

    pub(super) fn new_id_column(&self) -> Column {
        let name = self.options.id_column().to_owned();
        let id = NewColumn { name, of_type: NewType::Text, is_key: true };
        Column { is_nullable: false, ..self.server().column_for(&id, None) }
    }

    /// Creates or widens the table, so that it has a place for every value of these records.
    pub(super) fn make_room(&self, connection: &mut Connection, json: &str) -> Result<Table> {
        let (dialect, table) = (connection.dialect, self.find_table(connection)?);
        let missing = self.missing_columns(table.as_ref(), json)?;
        let statements = match &table {
            Some(table) => {
                missing.iter().map(|column| dialect.add_column(table.name(), column)).collect()
            }
            None => {
                let id = self.new_id_column();
                let index = dialect.create_index(&self.table, &id.name);
                vec![dialect.create_table(&self.table, &[vec![id], missing].concat(), &[]), index]
            }
        };
        let change = |connection: &mut Connection| {
            statements.iter().try_for_each(|sql| connection.execute(sql))
        };
        if let Err(error) = self.as_owner(connection, change) {
            // If no other process has changed the table, the name is one that the database keeps.
            let width = |table: Option<&Table>| table.map(|table| table.json.schema.columns.len());
            let is_unchanged =
                width(self.find_table(connection)?.as_ref()) == width(table.as_ref());
            ensure!(
                !(is_unchanged && error.is::<NameTaken>()),
                Unfit(error.root_cause().to_string().into())
            );
            return Err(
                lost_race(error).context(format!("new keys need {}", statements.join("; ")))
            );
        }
        self.find_table(connection)?.context("the table has gone")
    }

    pub(super) fn refuse_case_twins(&self, table: &Table) -> Result<()> {
        let twins = if table.id.ignores_case { self.roster.case_twins()? } else { None };
        let Some((one, other)) = twins else { return Ok(()) };
        bail!(
            "the column {:?} ignores letter case, so the accounts {one:?} and {other:?} would replace each other",
            table.id.name
        )
    }

    /// Without an index, every batch would read the whole table.
    pub(super) fn ensure_index(&self, connection: &mut Connection, table: &Table) -> Result<()> {
        if table.json.schema.indexed.contains(&table.id.name) {
            return Ok(());
        }
        let (name, column) = (table.name().to_string(), &table.id.name);
        (self.notes)(&match connection
            .execute(&connection.dialect.create_index(table.name(), column))
        {
            Ok(()) => format!("the table {name:?} has been given an index on {column:?}"),
            Err(error) if error.is::<Transient>() => return Err(error),
            Err(error) => format!(
                "saving will be slow, since the table {name:?} cannot be given an index on {column:?}: {error:#}"
            ),
        });
        Ok(())
    }
}
