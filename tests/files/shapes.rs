//! CSV files as people save them.

use crate::{
    describe::{by_default, describe},
    support::{drain, files, read},
};
use millpond::read::{Files, LONGEST_RECORD, MOST_COLUMNS, ReadOptions, Table};
use std::io::Write;

#[test]
fn many_ways_to_save_one_table() {
    let clean = "id,part,kg\n1,bolt,2.5\n2,nut,7\n";
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(to_bytes).collect()
    };
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzipped.write_all(clean.as_bytes()).unwrap();
    let texts = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\n\n  \n,,\n"),
        clean.replace('\n', ",\n"),
        clean.replace(',', ", "),
        clean.replace(',', "\t"),
        clean.replace(',', "|"),
        clean.replace("7\n", "7,,"),
        clean.replace("id,part", "\u{feff}\"ID\", Part "),
        format!("sep=:\n{}", clean.replace(',', ":")),
        format!("Stock, by weight\n\n{clean}"),
        format!("Stock;;\n;;\n{}", clean.replace(',', ";")),
        format!("Stock report\n{clean}"),
    ];
    let binary = [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), gzipped.finish().unwrap()];
    for bytes in texts.map(String::into_bytes).into_iter().chain(binary) {
        assert_eq!(
            by_default(&bytes),
            "id=1 part=bolt kg=2.5 / id=2 part=nut kg=7",
            "{:?}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn commas_inside_values_do_not_decide_the_delimiter() {
    assert_eq!(by_default("a;b\n1,5;2,5\n3,5;4\n"), "a=1,5 b=2,5 / a=3,5 b=4");
    assert_eq!(by_default("name, first;kg, net\nA, B;1,5\n"), "name, first=A, B kg, net=1,5");
    assert_eq!(by_default("a,b\nx|y|z,1\nx|y|z,2\n"), "a=x|y|z b=1 / a=x|y|z b=2");
}

#[test]
fn a_header_is_not_mistaken_for_a_title() {
    assert_eq!(by_default(",a,b\n0,1,2\n"), "column1=0 a=1 b=2");
    assert!(
        by_default("litres\n418,25\n7,5\n")
            .contains("line 2: the row has 2 fields and the header has 1")
    );
    assert!(by_default("a,b\nx,y,z\nx,y,z\n").contains("line 2: the row has 3 fields"));
}

#[test]
fn quotes() {
    assert_eq!(by_default("a,b\n6\" oak,\"\"\n2\",\n"), "a=6\" oak b= / a=2\" b=∅");
    assert_eq!(by_default("a, b\n1, \"x, \"\"y\"\"\" \n"), "a=1 b=x, \"y\"");
    assert!(
        by_default("a,b\n1,2\n3,\"x\n4,5\n")
            .contains("line 3: the quote that opens a field here is never closed")
    );
    assert!(by_default("a,b\n1,\"x\ny\" z\n").contains("line 2: text follows the closing quote"));

    let backslashed = "a,b\n1,\"9\\\" tin\"\n2,\"c:\\\\\"\n";
    assert!(by_default(backslashed).contains("; Escape"));
    assert_eq!(
        describe(backslashed, |options| options.escape = Some(b'\\')),
        "a=1 b=9\" tin / a=2 b=c:\\"
    );
}

#[test]
fn the_rows_before_a_ragged_one_are_delivered() {
    let (rows, error) = read("t.csv", b"a,b,c\n1,2,3\n4,5\n6,7,8,9\n", &ReadOptions::default());
    assert_eq!(rows.len(), 1);
    assert!(error.unwrap().starts_with("t.csv, line 3: the row has 2 fields and the header has 3"));
    assert!(by_default("a,b,c\n1\n2,3\n4,5,6\n").contains("line 2"));
}

#[test]
fn a_chunk_of_very_many_ragged_rows_loses_none() {
    let text = format!("a,b\n{}{}3,4\n", "1,2\n".repeat(60), "x\n".repeat(25_000));
    let counts = |table: &Table<'_>| (table.len(), table.ragged().len());
    let (parts, error) =
        drain(files("t.csv", text, &ReadOptions::default()).scan_with_ragged_rows(counts));
    assert_eq!(
        (Vec::from_iter(parts.iter().map(|part| part.value)), error),
        (vec![(61, 25_000)], None)
    );
}

#[test]
fn encodings_are_never_guessed() {
    let legacy = b"dish\nsoup\nCr\xE8me \x809\n";
    assert!(by_default(legacy).contains("line 3") && by_default(legacy).contains("; Encoding"));
    assert_eq!(
        describe(legacy, |options| options.encoding = Some("windows-1252".into())),
        "dish=soup / dish=Crème €9"
    );
    assert!(
        describe(b"a\nb\n\x81\n", |options| options.encoding = Some("shift_jis".into()))
            .contains("line 3")
    );
    assert!(by_default(b"a\0,\0b\0\n\0").contains("; Encoding"));
}

#[test]
fn headers_are_made_distinct_or_given() {
    assert_eq!(by_default("x,x_2,X,,y\n1,2,3,4,5\n"), "x=1 x_2=2 x_3=3 column4=4 y=5");
    assert_eq!(describe("1,2\n", |options| options.no_header = true), "column1=1 column2=2");
    assert_eq!(
        describe("a,b\n1,2\n", |options| options.header_names = vec!["x".into(), "y".into()]),
        "x=1 y=2"
    );
    assert_eq!(describe("p,q\n\"\nx,y\n1,2\n", |options| options.skip = Some(2)), "x=1 y=2");
}

#[test]
fn a_first_row_like_those_below_asks_whether_it_is_a_header() {
    for text in [
        "2025-03-01,flour,4\n2025-03-02,salt,1\n",
        "flour;-3,20;\nsalt;14;x\n",
        "flour,$3.20\nsalt,$1.00\n",
        "2025-03-01,flour,3.20\n",
    ] {
        assert!(by_default(text).ends_with("; NoHeader; HasHeader"), "{text}");
    }
    let text = "0.5,1.5\n2.5,3.5\n";
    assert_eq!(describe(text, |options| options.has_header = true), "0.5=2.5 1.5=3.5");
    assert!(describe(text, |options| options.no_header = true).starts_with("column1=0.5"));
    let names = vec!["x".to_owned(), "y".to_owned()];
    assert!(describe(text, |options| options.header_names = names).contains("; NoHeader"));
}

#[test]
fn years_and_dates_over_other_kinds_are_a_header() {
    assert_eq!(by_default("mill,2019,2020\nupper,1.5,2\n"), "mill=upper 2019=1.5 2020=2");
    assert_eq!(by_default("mill,2020-01-31\nupper,1.5\n"), "mill=upper 2020-01-31=1.5");
    assert_eq!(by_default("day,0.5\n2020-01-31,1.5\n"), "day=2020-01-31 0.5=1.5");
}

#[test]
fn a_tab_separated_file_that_reads_without_quotes_asks() {
    let unquoted = |text| describe(text, |options| options.no_quotes = true);
    for text in ["a\tb\n1\t\"x\" y\n", "a\tb\n1\t\"x\n", "a\tb\tc\n1\t\"x\t2\n3\t4\ty\"\n"] {
        let error = by_default(text);
        assert!(error.contains("line 2") && error.contains("; NoQuotes"), "{error}");
    }
    let joined = "a\tb\n1\t\"x\n2\ty\"";
    assert!(by_default(joined).ends_with("; NoQuotes; Quotes"));
    assert_eq!(unquoted(joined), "a=1 b=\"x / a=2 b=y\"");
    assert_eq!(describe(joined, |options| options.quotes = true), "a=1 b=x\n2\ty");
    assert_eq!(unquoted("a\tb\n\"\"\t\"\"\n"), "a=\"\" b=\"\"");
    assert_eq!(by_default("a\tb\n1\t\"x\ny\"\n"), "a=1 b=x\ny");
}

#[test]
fn short_rows_are_padded_on_request() {
    let padded = |text| describe(text, |options| options.pad_rows = true);
    assert!(by_default("a,b,c\n1,2,3\n4,é\n").contains("; PadRows"));
    assert_eq!(padded("a,b,c\n1\r\n2,3,4\n5,é"), "a=1 b=∅ c=∅ / a=2 b=3 c=4 / a=5 b=é c=∅");
    assert_eq!(padded("a,b,c\n1,2\n3,4,5\n\n(2 rows)\n"), "a=1 b=2 c=∅ / a=3 b=4 c=5");
    assert!(padded("a,b\n1\n2,3,4\n").contains("line 3: the row has 3 fields"));
}

#[test]
fn a_line_of_endless_fields_is_refused() {
    for (commas, end) in [(100_000, "\n"), (150_000, "\"x\"y"), (3 << 20, "")] {
        let text = format!("a,b\n1,2\n3{}{end}", ",".repeat(commas));
        assert!(
            by_default(text).contains("line 3: the record that starts here has more than 100000")
        );
    }
    assert_eq!(by_default(format!("a,b\n1,2{}\r\n", ",".repeat(99_998))), "a=1 b=2");
}

#[test]
fn limits() {
    let wide = |columns: usize| vec!["c"; columns].join(",");
    assert!(by_default(wide(MOST_COLUMNS + 1)).contains("more than 10000 columns"));
    let long = |length: usize| format!("a,b\n1,2\n3,\"{}", "x".repeat(length));
    let (rows, error) = drain(
        files("t.csv", long(LONGEST_RECORD + (2 << 20)), &ReadOptions::default())
            .scan(|table| table.len()),
    );
    assert_eq!(rows.iter().map(|part| part.value).sum::<usize>(), 1);
    assert!(error.unwrap().contains("line 3: the record that starts here is longer than 64 MiB"));
    let (rows, _) = read("t.csv", (long(3 << 20) + "\"\n").as_bytes(), &ReadOptions::default());
    assert_eq!(rows[1].1[1].1.as_ref().unwrap().len(), 3 << 20);
}

#[test]
fn a_folder_is_read_in_name_order_without_hidden_files() {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in [
        ("b.CSV", "n\n2\n"),
        ("a.csv", "n\n1\n"),
        (".c.csv", "n\n3\n"),
        ("notes.txt", "n\n4\n"),
        ("empty.csv", ""),
    ] {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    let mut files = Files::new([folder.path()]);
    files.options.glob = Some("*.csv".into());
    let (rows, error) = drain(files.rows());
    assert_eq!(
        (rows.iter().map(|row| row.value.get("N").unwrap()).collect::<Vec<_>>(), error),
        (vec!["1", "2"], None)
    );
    assert!(rows[1].place.file.ends_with("b.CSV"));
}
