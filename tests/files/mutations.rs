//! Damaged files never panic, and never depend on the chunk size. `fuzz/` searches further.

use crate::support::read_every_way;
use millpond::read::{ReadOptions, TotalsRow};

const SAMPLES: [(&str, &str); 8] = [
    (
        "t.csv",
        "id,name,note\r\n1,\"a, \"\"b\"\"\",x\r\n2,6\" nail,\"two\nlines\"\r\n\r\n3,é,\r\n4,\"\\\"\",y\r\n",
    ),
    ("t.csv", "Title\n\na; b\n1,5; \"x\"\n2; y\nTotal; 3\n"),
    (
        "t.csv",
        "# a, b\nn,x,y\n---,-,-\n1,a,2\nN,x,y\n\n2,b,3\nAll total,,5\n\nSource: us\n\n(2 rows)\n",
    ),
    ("t.csv", "n,x\r1,a\r\r\nKey:,b\r\r\n2,c\n\n# end,\nSum,3\n\nAs of: now,\n"),
    ("t.csv", "n\tx\n1\t\"a\n2\tb\"\n\n3\t\"c\nd\"\n"),
    (
        "t.jsonl",
        "{\"a\":1,\"b\":\"x\\n\"}\r\n{\"a\":-2.5e3,\"c\":[{\"a\":1},{\"a\":2.5}]}\n{}{\"b\":null,\"é\":true}\n",
    ),
    (
        "t.json",
        "[\r\n {\"a\": 1, \"n\": [{\"a\": 1}, {\"a\": 2}]},\r\n {\"a\": \"\\u00e9}, {\"},\r\n {\"b\": false}\r\n]\r\n",
    ),
    (
        "t.json",
        r#"{"n":[1],"d":[{"a":{"b":NaN,"c":{}},"A":1},{"a":null},{"a":{"b":[{}]}}],"z":{"y":"]"}}"#,
    ),
];

#[test]
fn damaged_files_give_the_same_rows_and_error_in_any_chunks() {
    let mut errors = 0;
    for seed in 0..2100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (name, sample) = SAMPLES[seed as usize % SAMPLES.len()];
        let mut bytes = sample.as_bytes().to_vec();
        for _ in 0..random.usize(..4) {
            let (at, byte) = (
                random.usize(..bytes.len()),
                *random.choice(b"\"\"\\,;\n\r {}[]:0e\xC3\xFF").unwrap(),
            );
            match random.u8(..3) {
                0 => bytes.insert(at, byte),
                1 => bytes[at] = byte,
                _ => _ = bytes.remove(at),
            }
        }
        let mut options = ReadOptions::default();
        options.escape = (seed % 5 == 0).then_some(b'\\');
        (options.pad_rows, options.no_quotes) = (seed % 3 == 0, seed % 11 == 0);
        options.flatten = seed % 7 < 3;
        options.totals_row = (seed % 2 == 0).then_some(TotalsRow::Skip);
        errors += usize::from(
            read_every_way(name, &bytes, &options, &[1, random.usize(2..40)]).1.is_some(),
        );
    }
    assert!((500..1900).contains(&errors), "{errors}");
}
