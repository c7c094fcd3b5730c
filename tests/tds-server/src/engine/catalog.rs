//! The views of the schema `sys`, with the columns that clients ask for.

use super::{
    database::TableKey,
    expressions::Scope,
    table::{Index, Record, Row, Table},
};
use crate::{
    error::Result,
    sql::tree::Reference,
    types::{Collation, Heading, Origin, Size, Type, Value},
};

const BYTE: Type = Type::Integer(1);
const INT: Type = Type::INT;
const NAME: Type = Type::NAME;
const BIT: Type = Type::Bit;

type View = (Vec<Heading>, Vec<Row>);

/// A column's name, its type, and its value for an item.
type ViewColumn<'a, T> = (&'a str, Type, &'a dyn Fn(&T) -> Value);

fn view<T>(items: impl Iterator<Item = T>, columns: &[ViewColumn<T>]) -> View {
    let row = |item| {
        Row::new(Record { id: 0, values: columns.iter().map(|column| column.2(&item)).collect() })
    };
    (
        columns.iter().map(|column| Heading::computed(column.0, column.1)).collect(),
        items.map(row).collect(),
    )
}

impl<'a> Scope<'a> {
    pub fn permanent_tables(&self) -> impl Iterator<Item = &'a Table> + use<'a> {
        self.store
            .tables
            .iter()
            .filter(|(key, _)| matches!(key, TableKey::Permanent { .. }))
            .map(|(_, table)| table)
    }

    pub fn catalog_view(&self, name: &str) -> Result<View> {
        let tables = self.permanent_tables();
        Ok(match name {
            "databases" => view(
                self.session.shared.databases.lock().unwrap().values(),
                &[("name", NAME, &|it| it.name.as_str().into())],
            ),
            "objects" | "tables" => view(
                tables,
                &[
                    ("object_id", INT, &|table| table.id.into()),
                    ("name", NAME, &|table| table.name.as_str().into()),
                    ("schema_id", INT, &|table| self.schema_id(&table.schema)),
                    ("type", Type::Text(Size::Fixed(2), Collation::SERVER), &|_| "U ".into()),
                ],
            ),
            "triggers" => view(
                tables.flat_map(|table| table.triggers.iter().map(|trigger| (table.id, trigger))),
                &[
                    ("parent_id", INT, &|it| it.0.into()),
                    ("name", NAME, &|it| it.1.name.as_str().into()),
                    ("is_instead_of_trigger", BIT, &|it| it.1.is_instead.into()),
                    ("is_disabled", BIT, &|_| false.into()),
                ],
            ),
            "foreign_keys" | "foreign_key_columns" => self.foreign_keys(),
            "columns" => columns(tables),
            "indexes" => indexes(tables),
            "partitions" => view(
                tables.flat_map(numbered_indexes).filter(|it| !it.2.is_disabled),
                &[
                    ("object_id", INT, &|it| it.0.into()),
                    ("index_id", INT, &|it| it.1.into()),
                    ("partition_number", INT, &|_| 1_i64.into()),
                    ("data_compression_desc", NAME, &|it| {
                        it.2.options.compression.as_deref().unwrap_or("NONE").into()
                    }),
                ],
            ),
            "stats" => view(
                tables.flat_map(numbered_indexes),
                &[
                    ("object_id", INT, &|it| it.0.into()),
                    ("stats_id", INT, &|it| it.1.into()),
                    ("no_recompute", BIT, &|it| it.2.options.freezes_statistics.into()),
                    ("is_incremental", BIT, &|_| false.into()),
                ],
            ),
            "index_columns" => view(
                tables.flat_map(numbered_indexes).flat_map(|(table, number, index)| {
                    index.columns.iter().zip(1..).map(move |(column, ordinal): (_, i64)| {
                        (table, number, column + 1, ordinal)
                    })
                }),
                &[
                    ("object_id", INT, &|it| it.0.into()),
                    ("index_id", INT, &|it| it.1.into()),
                    ("column_id", INT, &|it| it.2.into()),
                    ("key_ordinal", BYTE, &|it| it.3.into()),
                ],
            ),
            _ => refuse!(208, "Invalid object name 'sys.{name}'."),
        })
    }

    /// Each key has one column, so both views have the same rows.
    fn foreign_keys(&self) -> View {
        let with_parent = |(child, key): (&'a Table, &'a Reference)| {
            let parent = self.store.tables.get(&TableKey::new(&key.parent, self.session.id))?;
            Some((child, key, parent))
        };
        let keys = self
            .permanent_tables()
            .flat_map(|table| table.references.iter().map(move |key| (table, key)));
        let number = |table: &Table, name| table.column(name).map(|index| index + 1).ok().into();
        view(
            keys.filter_map(with_parent).zip(1_i64..),
            &[
                ("object_id", INT, &|it| it.1.into()),
                ("constraint_object_id", INT, &|it| it.1.into()),
                ("parent_object_id", INT, &|(it, _)| it.0.id.into()),
                ("parent_column_id", INT, &|(it, _)| number(it.0, &it.1.column)),
                ("referenced_object_id", INT, &|(it, _)| it.2.id.into()),
                ("referenced_column_id", INT, &|(it, _)| number(it.2, &it.1.parent_column)),
                ("delete_referential_action", BYTE, &|(it, _)| it.1.cascades.into()),
                ("is_disabled", BIT, &|_| false.into()),
            ],
        )
    }
}

/// Each index with its table's id and its own, which is 1 for a clustered one.
fn numbered_indexes(table: &Table) -> impl Iterator<Item = (i64, i64, &Index)> {
    table
        .indexes
        .iter()
        .zip(2..)
        .map(|(index, number)| (table.id, if index.is_clustered { 1 } else { number }, index))
}

fn indexes<'a>(tables: impl Iterator<Item = &'a Table>) -> View {
    view(
        tables.flat_map(numbered_indexes),
        &[
            ("object_id", INT, &|it| it.0.into()),
            ("index_id", INT, &|it| it.1.into()),
            ("name", NAME, &|it| it.2.name.as_str().into()),
            ("type", BYTE, &|it| it.1.min(2).into()),
            ("is_unique", BIT, &|it| it.2.is_unique.into()),
            ("is_primary_key", BIT, &|it| it.2.is_primary.into()),
            ("is_disabled", BIT, &|it| it.2.is_disabled.into()),
            ("is_hypothetical", BIT, &|_| false.into()),
            ("has_filter", BIT, &|_| false.into()),
            ("ignore_dup_key", BIT, &|it| it.2.options.ignores_duplicates.into()),
        ],
    )
}

fn columns<'a>(tables: impl Iterator<Item = &'a Table>) -> View {
    let max_length =
        |of_type: Type| if of_type.size() == Some(Size::Max) { -1 } else { of_type.width() as i64 };
    view(
        tables.flat_map(|table| {
            table.columns.iter().enumerate().map(move |(index, column)| (table, index, column))
        }),
        &[
            ("object_id", INT, &|it| it.0.id.into()),
            ("column_id", INT, &|it| (it.1 + 1).into()),
            ("name", NAME, &|it| it.2.name.as_str().into()),
            ("system_type_id", BYTE, &|it| it.2.of_type.identity().1.into()),
            ("max_length", Type::Integer(2), &|it| max_length(it.2.of_type).into()),
            ("precision", BYTE, &|it| Value::Integer(digits(it.2.of_type).0.into())),
            ("scale", BYTE, &|it| Value::Integer(digits(it.2.of_type).1.into())),
            ("collation_name", NAME, &|it| it.2.of_type.collation().map(Collation::name).into()),
            ("is_nullable", BIT, &|it| it.2.is_nullable.into()),
            ("is_identity", BIT, &|it| (it.2.origin == Origin::Identity).into()),
            ("is_computed", BIT, &|it| (it.2.origin == Origin::Computed).into()),
            ("default_object_id", INT, &|it| {
                (it.2.origin == Origin::Stored && it.0.formulas[it.1].is_some()).into()
            }),
            ("generated_always_type", BYTE, &|_| false.into()),
            ("is_column_set", BIT, &|_| false.into()),
        ],
    )
}

/// The precision and the scale. A time's precision is the length of its text.
fn digits(of_type: Type) -> (u8, u8) {
    let of_time = |whole: u8, scale: u8| (whole + scale + scale.min(1), scale);
    match of_type {
        Type::Decimal { precision, scale, .. } => (precision, scale),
        Type::Bit => (1, 0),
        Type::Integer(width) => ([3, 5, 10, 19][width.ilog2() as usize], 0),
        Type::Float(width) => (if width == 4 { 24 } else { 53 }, 0),
        Type::Money(width) => (if width == 4 { 10 } else { 19 }, 4),
        Type::Date => (10, 0),
        Type::SmallDateTime => (16, 0),
        Type::DateTime => (23, 3),
        Type::Time(scale) => of_time(8, scale),
        Type::DateTime2(scale) => of_time(19, scale),
        Type::DateTimeOffset(scale) => of_time(26, scale),
        _ => (0, 0),
    }
}
