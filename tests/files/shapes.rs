//! CSV files as people save them.

use crate::support::{drain, files, read, read_every_way};
use millpond::read::{Files, LONGEST_RECORD, MOST_COLUMNS, ReadOptions, TotalsRow};
use std::io::Write;

/// The rows as `name=value` pairs, or the error.
fn describe(bytes: impl AsRef<[u8]>, set: impl FnOnce(&mut ReadOptions)) -> String {
    let mut options = ReadOptions::default();
    set(&mut options);
    let (rows, error) = read_every_way("t.csv", bytes.as_ref(), &options, &[1, 9]);
    let pair = |(name, value): &(String, Option<String>)| {
        format!("{name}={}", value.as_deref().unwrap_or("∅"))
    };
    let rows: Vec<_> = rows
        .iter()
        .map(|(_, cells)| cells.iter().map(pair).collect::<Vec<_>>().join(" "))
        .collect();
    error.unwrap_or(rows.join(" / "))
}

fn by_default(bytes: impl AsRef<[u8]>) -> String {
    describe(bytes, |_| ())
}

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
fn a_totals_row_is_not_counted_silently() {
    let table = "part,kg\nbolt,2\nnut,3\nTotal,5\n\n";
    assert!(by_default(table).contains("line 4") && by_default(table).contains("; TotalsRow"));
    assert_eq!(
        describe(table, |options| options.totals_row = Some(TotalsRow::Skip)),
        "part=bolt kg=2 / part=nut kg=3"
    );
    assert!(
        describe(table, |options| options.totals_row = Some(TotalsRow::Keep))
            .ends_with("part=Total kg=5")
    );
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
