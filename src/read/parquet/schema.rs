//! The columns of a Parquet file.

use super::values::UUID;
use crate::read::{OwnType, containers::OnDisk};
use anyhow::Result;
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    basic::{LogicalType, Type},
    schema::types::ColumnDescPtr,
};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use std::sync::Arc;

/// The file's own types. Of those of the program that wrote it, only durations and zones count.
pub(super) fn metadata_of(file: &OnDisk) -> Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::load(&file.open()?, options.clone())?;
    let of_writer = ArrowReaderMetadata::try_new(plain.metadata().clone(), Default::default());
    let of_writer = of_writer.unwrap_or_else(|_| plain.clone());
    let mut meant = Vec::new();
    of_writer.schema().fields().iter().for_each(|field| add_leaves(field, &mut meant));
    let mut leaves = plain.parquet_schema().columns().iter().zip(meant);
    let fields = plain.schema().fields().iter().map(|field| adapt(field, &mut leaves));
    let schema = Arc::new(Schema::new(Fields::from_iter(fields)));
    Ok(ArrowReaderMetadata::try_new(plain.metadata().clone(), options.with_schema(schema))?)
}

fn add_leaves<'a>(field: &'a Field, leaves: &mut Vec<&'a DataType>) {
    use DataType::*;
    match field.data_type() {
        List(inner)
        | LargeList(inner)
        | FixedSizeList(inner, _)
        | Map(inner, _)
        | ListView(inner)
        | LargeListView(inner) => add_leaves(inner, leaves),
        Struct(members) => members.iter().for_each(|member| add_leaves(member, leaves)),
        leaf => leaves.push(leaf),
    }
}

/// `leaves` gives each column as it is written, and as it is meant.
fn adapt<'a>(
    field: &FieldRef,
    leaves: &mut dyn Iterator<Item = (&'a ColumnDescPtr, &'a DataType)>,
) -> FieldRef {
    use DataType::*;
    let mut field = Field::clone(field);
    let of_type = match field.data_type().clone() {
        List(inner) => List(adapt(&inner, leaves)),
        Map(inner, is_sorted) => Map(adapt(&inner, leaves), is_sorted),
        Struct(members) => Struct(members.iter().map(|member| adapt(member, leaves)).collect()),
        leaf => match (leaf, leaves.next()) {
            // A view does not copy a long value for each row that repeats it.
            (Utf8, _) => Utf8View,
            (Binary, _) => BinaryView,
            // In nanoseconds, the year 9999 would wrap round.
            (Timestamp(_, zone), Some((it, _))) if it.physical_type() == Type::INT96 => {
                Timestamp(TimeUnit::Microsecond, zone)
            }
            (Timestamp(unit, Some(_)), Some((_, Timestamp(_, zone @ Some(_))))) => {
                Timestamp(unit, zone.clone())
            }
            (Int64, Some((_, meant @ Duration(_)))) => meant.clone(),
            (leaf, Some((it, _))) if matches!(it.logical_type_ref(), Some(LogicalType::Uuid)) => {
                field.metadata_mut().insert(UUID.to_owned(), String::new());
                leaf
            }
            (leaf, _) => leaf,
        },
    };
    Arc::new(field.with_data_type(of_type))
}

/// The library would leave out their months.
pub(super) fn has_intervals(field: &Field) -> bool {
    let mut leaves = Vec::new();
    add_leaves(field, &mut leaves);
    leaves.iter().any(|leaf| matches!(leaf, DataType::Interval(_)))
}

/// The names and the types of the columns that a field gives.
pub(super) fn columns_of(field: &Field, flattens: bool) -> Vec<(String, Option<OwnType>)> {
    match field.data_type() {
        DataType::Struct(members) if flattens => (members.iter())
            .flat_map(|member| columns_of(member, true))
            .map(|(name, of_type)| (format!("{}_{name}", field.name()), of_type))
            .collect(),
        // Its keys are known only from its values.
        DataType::Map(..) if flattens => Vec::new(),
        _ => vec![(field.name().clone(), own_type(field))],
    }
}

/// The columns that a partitioned set keeps in the names of its folders, such as `year=2024`.
pub(super) fn of_folders(path: &str) -> impl Iterator<Item = (String, Value)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let folders = path.rsplit(std::path::is_separator).skip(1);
    let pairs = folders.map_while(|folder| folder.split_once('=').filter(|it| !it.0.is_empty()));
    Vec::from_iter(pairs).into_iter().rev().map(move |(name, value)| {
        let value = match value.parse::<i64>() {
            Ok(number) if number.to_string() == value => number.into(),
            _ if ["__HIVE_DEFAULT_PARTITION__", "NULL"].contains(&value) => Value::Null,
            _ => decoded(value).into(),
        };
        (decoded(name), value)
    })
}

fn own_type(field: &Field) -> Option<OwnType> {
    Some(match field.data_type() {
        DataType::Boolean => OwnType::Boolean,
        DataType::Utf8View => OwnType::Text,
        _ if field.metadata().contains_key(UUID) => OwnType::Text,
        DataType::BinaryView | DataType::FixedSizeBinary(_) => OwnType::Bytes,
        DataType::Date32 | DataType::Date64 => OwnType::Date,
        DataType::Time32(_) | DataType::Time64(_) => OwnType::Time,
        DataType::Timestamp(_, None) => OwnType::Timestamp,
        DataType::Timestamp(..) => OwnType::Instant,
        other if other.is_integer() => OwnType::Integer,
        other if other.is_floating() => OwnType::Float,
        other if other.is_numeric() => OwnType::Decimal,
        other if other.is_nested() => OwnType::Json,
        _ => return None,
    })
}
