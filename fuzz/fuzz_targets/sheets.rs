//! Any cells in a workbook, and any name in an archive: no panic, and the same in any chunks.

#![no_main]

#[path = "../../tests/files/support.rs"]
mod support;

use std::io::{Cursor, Write};

fn zipped(members: &[(&str, &[u8])]) -> Option<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in members {
        archive.start_file(*name, stored).ok()?;
        archive.write_all(bytes).ok()?;
    }
    Some(archive.finish().ok()?.into_inner())
}

/// Each four bytes are a cell: its row, its column, its kind and its value.
fn sheet(cells: &[[u8; 4]]) -> String {
    const VALUES: [&str; 9] =
        ["0", "-1.5", "0.999999999", "45000.5", "1e300", "Total", "\",", "", "#N/A"];
    let (mut xml, mut row) = (String::new(), 1);
    for &[down, column, kind, value] in cells {
        row += u32::from(down % 3);
        let kind = ["t='n'", "t='str'", "s='1'", "s='2'", "t='b'", "t='e'"][usize::from(kind % 6)];
        let (column, value) = (char::from(b'A' + column % 5), VALUES[usize::from(value % 9)]);
        xml += &format!("<row><c r='{column}{row}' {kind}><v>{value}</v></c></row>");
    }
    format!("<worksheet><sheetData>{xml}</sheetData></worksheet>")
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let link = |kind, target| {
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(
            "<Relationships><Relationship Id='a' Type='{kind}' Target='{target}'/></Relationships>"
        )
    };
    let workbook = zipped(&[
        ("[Content_Types].xml", b""),
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml").as_bytes()),
        ("xl/workbook.xml", b"<workbook xmlns:r='r'><sheets><sheet name='S' r:id='a'/></sheets></workbook>"),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/s.xml").as_bytes()),
        ("xl/styles.xml", b"<styleSheet><cellXfs><xf numFmtId='0'/><xf numFmtId='22'/><xf numFmtId='46'/></cellXfs></styleSheet>"),
        ("xl/worksheets/s.xml", sheet(input.as_chunks().0).as_bytes()),
    ]);
    let archive = zipped(&[(&String::from_utf8_lossy(input), b"a\n1\n")]);
    for bytes in [workbook, archive].into_iter().flatten() {
        support::read_every_way("t", &bytes, &Default::default(), &[3]);
    }
});
