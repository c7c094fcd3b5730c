//! Any bytes, as CSV or JSON: no panic, and the same rows and error in any chunks.

#![no_main]

#[path = "../../tests/files/support.rs"]
mod support;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, size, bytes @ ..] = input else { return };
    let mut options = millpond::read::ReadOptions::default();
    options.escape = (choice & 2 != 0).then_some(b'\\');
    options.no_header = choice & 12 == 12;
    let name = if choice & 1 == 0 { "t.csv" } else { "t.json" };
    support::read_every_way(name, bytes, &options, &[1 + usize::from(*size)]);
});
