//! Rows as JSON lines. A load's record has their hashes, so their spelling must not change.

use anyhow::Result;
use arrow_array::{
    Array, RecordBatch,
    cast::AsArray,
    types::{Float32Type, Float64Type},
};
use arrow_json::writer::{EncoderOptions, make_encoder};
use arrow_schema::{DataType, FieldRef};
use std::{io::Write, ops::Range};

type Encode<'a> = Box<dyn FnMut(usize, &mut Vec<u8>) + 'a>;

/// Gives `emit` about `size` bytes at a time, and the rows that they are. `uuids` is for each column.
pub(super) fn write(
    batch: &RecordBatch,
    uuids: &[bool],
    size: usize,
    mut emit: impl FnMut(Vec<u8>, Range<usize>) -> Result<()>,
) -> Result<()> {
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let mut columns = Vec::new();
    for ((field, array), &is_uuid) in
        batch.schema_ref().fields().iter().zip(batch.columns()).zip(uuids)
    {
        let lead = format!(
            "{}{}:",
            if columns.is_empty() { "" } else { "," },
            serde_json::to_string(field.name())?
        );
        columns.push((lead, array.logical_nulls(), encoder(field, array, is_uuid, &options)?));
    }
    let (mut lines, mut first) = (Vec::new(), 0);
    for row in 0..batch.num_rows() {
        lines.push(b'{');
        for (lead, nulls, encode) in &mut columns {
            lines.extend_from_slice(lead.as_bytes());
            match nulls {
                Some(nulls) if nulls.is_null(row) => lines.extend_from_slice(b"null"),
                _ => encode(row, &mut lines),
            }
        }
        lines.extend_from_slice(b"}\n");
        if lines.len() >= size || row + 1 == batch.num_rows() {
            emit(std::mem::take(&mut lines), std::mem::replace(&mut first, row + 1)..row + 1)?;
        }
    }
    Ok(())
}

fn encoder<'a>(
    field: &'a FieldRef,
    array: &'a dyn Array,
    is_uuid: bool,
    options: &'a EncoderOptions,
) -> Result<Encode<'a>> {
    Ok(match array.data_type() {
        // The library would write an infinity as null.
        DataType::Float64 => {
            let values = array.as_primitive::<Float64Type>();
            Box::new(|row, out| write_float(values.value(row), out))
        }
        DataType::Float32 => {
            let values = array.as_primitive::<Float32Type>();
            Box::new(|row, out| write_float(values.value(row), out))
        }
        DataType::BinaryView => {
            Box::new(|row, out| write_bytes(array.as_binary_view().value(row), false, out))
        }
        DataType::FixedSizeBinary(_) => Box::new(move |row, out| {
            write_bytes(array.as_fixed_size_binary().value(row), is_uuid, out)
        }),
        _ => {
            let mut encoder = make_encoder(field, array, options)?;
            Box::new(move |row, out| encoder.encode(row, out))
        }
    })
}

fn write_float(number: impl zmij::Float, out: &mut Vec<u8>) {
    out.extend_from_slice(match zmij::Buffer::new().format(number) {
        "inf" => b"Infinity",
        "-inf" => b"-Infinity",
        digits => digits.as_bytes(),
    });
}

fn write_bytes(bytes: &[u8], is_uuid: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if is_uuid { b"\"" } else { b"\"0x" });
    for (index, byte) in bytes.iter().enumerate() {
        out.extend((is_uuid && [4, 6, 8, 10].contains(&index)).then_some(b'-'));
        _ = write!(out, "{byte:02x}");
    }
    out.push(b'"');
}
