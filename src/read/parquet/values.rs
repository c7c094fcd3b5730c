//! The values that the library would refuse or change as JSON, at any depth.

use arrow_array::{
    Array,
    cast::AsArray,
    types::{
        Date32Type, Float16Type, Float32Type, Float64Type, TimestampMicrosecondType,
        TimestampMillisecondType, TimestampNanosecondType,
    },
};
use arrow_json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{ArrowError, DataType, FieldRef, TimeUnit};
use std::io::Write;

/// In a field's metadata, it marks sixteen bytes as a UUID.
pub(super) const UUID: &str = "uuid";

/// The library's calendar ends after about so many days, to either side of 1970.
const MOST_DAYS: i64 = 95_000_000;

#[derive(Debug)]
pub(super) struct Values {
    /// Nested values are stored as JSON, which has no bare `Infinity` or `NaN`.
    pub are_nested: bool,
}

struct By<F>(F);

impl<F: FnMut(usize, &mut Vec<u8>)> Encoder for By<F> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        (self.0)(row, out)
    }
}

fn by<'a>(encode: impl FnMut(usize, &mut Vec<u8>) + 'a) -> Box<dyn Encoder + 'a> {
    Box::new(By(encode))
}

impl EncoderFactory for Values {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let is_nested = self.are_nested;
        let encoder = match array.data_type() {
            DataType::Float64 => {
                let values = array.as_primitive::<Float64Type>();
                by(move |row, out| write_float(values.value(row), is_nested, out))
            }
            DataType::Float32 => {
                let values = array.as_primitive::<Float32Type>();
                by(move |row, out| write_float(values.value(row), is_nested, out))
            }
            DataType::Float16 => {
                let values = array.as_primitive::<Float16Type>();
                by(move |row, out| write_float(values.value(row).to_f32(), is_nested, out))
            }
            DataType::BinaryView => {
                by(|row, out| write_bytes(array.as_binary_view().value(row), false, out))
            }
            DataType::FixedSizeBinary(_) => {
                let is_uuid = field.metadata().contains_key(UUID);
                by(move |row, out| {
                    write_bytes(array.as_fixed_size_binary().value(row), is_uuid, out)
                })
            }
            DataType::Date32 | DataType::Timestamp(..) => moments(field, array)?,
            DataType::Map(..) => map(array, options)?,
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

/// DuckDB and PostgreSQL write the greatest number for `infinity`.
fn moments<'a>(
    field: &'a FieldRef,
    array: &'a dyn Array,
) -> Result<Box<dyn Encoder + 'a>, ArrowError> {
    static USUAL: std::sync::LazyLock<EncoderOptions> = std::sync::LazyLock::new(Default::default);
    let (ticks, a_day, endless): (Vec<i64>, i64, _) = match array.data_type() {
        DataType::Timestamp(TimeUnit::Millisecond, _) => (
            array.as_primitive::<TimestampMillisecondType>().values().to_vec(),
            86_400_000,
            i64::MAX,
        ),
        DataType::Timestamp(TimeUnit::Microsecond, _) => (
            array.as_primitive::<TimestampMicrosecondType>().values().to_vec(),
            86_400_000_000,
            i64::MAX,
        ),
        DataType::Timestamp(..) => (
            array.as_primitive::<TimestampNanosecondType>().values().to_vec(),
            86_400_000_000_000,
            i64::MAX,
        ),
        _ => {
            let days = array.as_primitive::<Date32Type>().values().iter();
            (days.map(|&day| day.into()).collect(), 1, i32::MAX.into())
        }
    };
    let is_endless = move |tick: i64| tick.saturating_abs() >= endless;
    let is_beyond = |(row, &tick): (usize, &i64)| {
        (tick / a_day).abs() > MOST_DAYS && !is_endless(tick) && array.is_valid(row)
    };
    if ticks.iter().enumerate().any(is_beyond) {
        let problem = format!("the column {:?} has a date that no calendar has", field.name());
        return Err(ArrowError::ParquetError(problem));
    }
    let mut usual = make_encoder(field, array, &USUAL)?;
    Ok(by(move |row, out| match ticks[row] {
        tick if !is_endless(tick) => usual.encode(row, out),
        1.. => out.extend(b"\"infinity\""),
        _ => out.extend(b"\"-infinity\""),
    }))
}

/// A key that is not text is written as a string of its JSON.
fn map<'a>(
    array: &'a dyn Array,
    options: &'a EncoderOptions,
) -> Result<Box<dyn Encoder + 'a>, ArrowError> {
    let (map, mut key) = (array.as_map(), Vec::new());
    let fields = map.entries().fields();
    let mut keys = make_encoder(&fields[0], map.keys(), options)?;
    let mut values = make_encoder(&fields[1], map.values(), options)?;
    Ok(by(move |row, out| {
        let entries = map.value_offsets()[row] as usize..map.value_offsets()[row + 1] as usize;
        out.push(b'{');
        for entry in entries.clone() {
            out.extend((entry > entries.start).then_some(b','));
            key.clear();
            keys.encode(entry, &mut key);
            match key.first() {
                Some(b'"') => out.extend(&key),
                _ => _ = serde_json::to_writer(&mut *out, &String::from_utf8_lossy(&key)),
            }
            out.push(b':');
            write(&mut values, entry, out);
        }
        out.push(b'}');
    }))
}

#[inline]
pub(super) fn write(values: &mut NullableEncoder<'_>, row: usize, out: &mut Vec<u8>) {
    if values.is_null(row) { out.extend(b"null") } else { values.encode(row, out) }
}

fn write_float(number: impl zmij::Float, is_nested: bool, out: &mut Vec<u8>) {
    let word = match zmij::Buffer::new().format(number) {
        "inf" => "Infinity",
        "-inf" => "-Infinity",
        "NaN" => "NaN",
        digits => return out.extend_from_slice(digits.as_bytes()),
    };
    let quote = if is_nested { "\"" } else { "" };
    out.extend([quote, word, quote].concat().as_bytes());
}

fn write_bytes(bytes: &[u8], is_uuid: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if is_uuid { b"\"" } else { b"\"0x" });
    for (index, byte) in bytes.iter().enumerate() {
        out.extend((is_uuid && [4, 6, 8, 10].contains(&index)).then_some(b'-'));
        _ = write!(out, "{byte:02x}");
    }
    out.push(b'"');
}
