//! Any bytes, as CSV or JSON: no panic, and the same rows and error in any chunks.

#![no_main]

#[path = "../../tests/files/support.rs"]
mod support;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, size, bytes @ ..] = input else { return };
    let mut options = millpond::read::ReadOptions::default();
    options.escape = (choice & 2 != 0).then_some(b'\\');
    options.no_header = choice & 12 == 12;
    (options.no_quotes, options.pad_rows) = (choice & 16 != 0, choice & 32 != 0);
    options.has_header = choice & 64 != 0;
    options.totals_row = (choice & 128 != 0).then_some(millpond::read::TotalsRow::Skip);
    options.flatten = choice & 2 != 0;
    options.records =
        (choice & 16 != 0).then(|| if choice & 32 == 0 { "/a" } else { "/a/0/b" }.into());
    let name = if choice & 1 == 0 { "t.csv" } else { "t.json" };
    support::read_every_way(name, bytes, &options, &[1 + usize::from(*size)]);
});
