use crate::{
    formats::{workbook, zipped},
    support::{read, shown},
};
use millpond::read::ReadOptions;
use std::io::{Cursor, Read};

/// A load's record has hashes of this text, so it must not change.
#[test]
fn a_sheet_is_read_below_its_title_with_its_dates_and_codes() {
    let rows = "|Sales in May\n\n|code|day|price|note\n|'007|2024-02-29|1.5|a, \"b\"\n|'12|2024-03-01T10:30:00.25|-2|\n|x|12:30:00|1e21|";
    let bytes = workbook(&[("Empty", ""), ("Sales", rows), ("(lookup)", "a\n1")]);
    assert_eq!(
        shown("t.xlsx", &bytes, &ReadOptions::default()),
        "code=007 day=2024-02-29 price=1.5 note=a, \"b\"; code=12 day=2024-03-01 10:30:00.250 price=-2; \
         code=x day=12:30:00 price=1000000000000000000000"
    );
    let lines = read("t", &bytes, &ReadOptions::default()).0.into_iter().map(|(line, _)| line);
    assert_eq!(Vec::from_iter(lines), [4, 5, 6]);
}

#[test]
fn a_sheet_is_asked_for_if_several_have_data() {
    let bytes = workbook(&[("May", "a\n1"), ("June", "a\n2")]);
    let sheet = |name: Option<&str>| {
        let mut options = ReadOptions::default();
        options.sheet = name.map(str::to_owned);
        shown("t.xlsx", &bytes, &options)
    };
    assert!(sheet(None).ends_with(r#"several sheets have data: ["May", "June"]"#));
    assert!(sheet(Some("July")).contains(r#"no sheet "July", only ["May", "June"]"#));
    assert_eq!(sheet(Some("june")), "a=2");
}

#[test]
fn a_cell_beside_the_table_is_not_lost() {
    for stray in ["x|1|2", "|1|2|x"] {
        let bytes = workbook(&[("S", &format!("|a|b\n{}{stray}\n|1|2", "|1|2\n".repeat(200)))]);
        let error = read("t.xlsx", &bytes, &ReadOptions::default()).1.unwrap();
        assert!(error.contains("202"), "{error}");
    }
}

#[test]
fn a_part_that_expands_too_far_is_refused() {
    for swollen in ["sharedStrings", "sheet1.xml", "theme"] {
        let mut book = zip::ZipArchive::new(Cursor::new(workbook(&[("S", "a\n1")]))).unwrap();
        let parts = Vec::from_fn(book.len(), |index| {
            let (mut part, mut bytes) = (book.by_index(index).unwrap(), Vec::new());
            let name = part.name().unwrap().to_string();
            part.read_to_end(&mut bytes).unwrap();
            bytes.resize(if name.contains(swollen) { 13 << 20 } else { bytes.len() }, b' ');
            (name, bytes)
        });
        let bytes =
            zipped(&Vec::from_iter(parts.iter().map(|(name, bytes)| (&name[..], &bytes[..]))));
        assert!(
            read("t.xlsx", &bytes, &ReadOptions::default()).1.unwrap().contains("expands too far")
        );
    }
}

#[test]
fn what_a_sheet_does_not_hold_is_not_taken_for_nothing() {
    let read = |sheets: &[_]| shown("t.xlsx", workbook(sheets), &ReadOptions::default());
    assert_eq!(read(&[("S", "a\n=1+1→2")]), "a=2");
    assert!(read(&[("S", "a\n=1+1")]).contains("row 2 has a formula that has not been calculated"));
    assert!(read(&[("S", ""), ("(data)", "a\n1")]).contains("only a hidden sheet has data"));
}
