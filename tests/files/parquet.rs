use crate::{
    formats::parquet,
    support::{read, shown},
};
use arrow_array::{builder::*, types::*, *};
use millpond::read::ReadOptions;
use std::sync::Arc;

/// A load's record has hashes of this text, so it must not change.
#[test]
fn each_type_has_one_spelling() {
    let decimals = Decimal128Array::from(vec![-150]).with_precision_and_scale(30, 2).unwrap();
    let moments = || TimestampMicrosecondArray::from(vec![86_400_250_000]);
    let inner = RecordBatch::try_from_iter([("x", Arc::new(Int8Array::from(vec![None])) as _)]);
    let mut map = MapBuilder::new(None, Int8Builder::new(), Int8Builder::new());
    map.keys().append_value(1);
    map.values().append_null();
    map.append(true).unwrap();
    let cases: [(ArrayRef, &str); _] = [
        (Arc::new(BooleanArray::from(vec![true])), "true"),
        (Arc::new(UInt64Array::from(vec![u64::MAX])), "18446744073709551615"),
        (Arc::new(Float32Array::from(vec![0.1])), "0.1"),
        (Arc::new(Float64Array::from(vec![f64::NEG_INFINITY])), "-Infinity"),
        (Arc::new(Float64Array::from(vec![1e300])), "1e+300"),
        (Arc::new(decimals), "-1.50"),
        (Arc::new(StringArray::from(vec!["\"é\"\n"])), "\"é\"\n"),
        (Arc::new(BinaryArray::from(vec![&b"\0\xFF"[..]])), "0x00ff"),
        (Arc::new(Date32Array::from(vec![-1])), "1969-12-31"),
        (Arc::new(Time64MicrosecondArray::from(vec![1_500_000])), "00:00:01.500"),
        (Arc::new(moments()), "1970-01-02T00:00:00.250"),
        (Arc::new(moments().with_timezone("Europe/Paris")), "1970-01-02T01:00:00.250+01:00"),
        (Arc::new(Date32Array::from(vec![i32::MAX])), "infinity"),
        (Arc::new(DurationMillisecondArray::from(vec![3_600_000])), "PT3600S"),
        (
            Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>([Some([Some(
                f32::INFINITY,
            )])])),
            "[\"Infinity\"]",
        ),
        (Arc::new(map.finish()), "{\"1\":null}"),
        (
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None])])),
            "[1,null]",
        ),
        (Arc::new(StructArray::from(inner.unwrap())), "{\"x\":null}"),
    ];
    for (array, text) in cases {
        assert_eq!(
            shown("t", parquet([("a", array)]), &ReadOptions::default()),
            format!("a={text}")
        );
    }
}

#[test]
fn row_groups_come_in_order_and_damage_is_an_error() {
    let bytes = parquet([("n", Arc::new(Int64Array::from_iter_values(0..25)) as _)]);
    let expected = Vec::from_fn(25, |n| format!("n={n}")).join("; ");
    assert_eq!(shown("t.parquet", &bytes, &ReadOptions::default()), expected);
    assert!(read("t.parquet", &bytes[..bytes.len() - 9], &ReadOptions::default()).1.is_some());
    // There is no checksum, so some of these read. None may panic.
    for seed in 0..200 {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), bytes.clone());
        let at = random.usize(..bytes.len());
        bytes[at] = random.u8(..);
        read("t.parquet", &bytes, &ReadOptions::default());
    }
}

#[test]
fn folders_give_the_columns_of_a_partitioned_set() {
    let bytes = parquet([("n", Arc::new(Int8Array::from(vec![1])) as _)]);
    let name = "a=0/set/year=2024/n=9/city=S%C3%A3o/gap=__HIVE_DEFAULT_PARTITION__/0.parquet";
    assert_eq!(shown(name, bytes, &ReadOptions::default()), "year=2024 city=São n=1");
}

#[test]
fn what_would_be_changed_is_refused_by_its_column() {
    let arrays: [ArrayRef; _] = [
        Arc::new(IntervalYearMonthArray::from(vec![14])),
        Arc::new(Date32Array::from(vec![1 << 30])),
    ];
    for array in arrays {
        let error = read("t", &parquet([("odd", array)]), &ReadOptions::default()).1.unwrap();
        assert!(error.contains("column \"odd\""), "{error}");
    }
}
