//! Writing the binary formats. The command line's tests use this file too.

use arrow_array::{ArrayRef, RecordBatch};
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};
use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook};
use std::io::{Cursor, Write};

pub fn zipped(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Has row groups of two rows.
pub fn parquet<const N: usize>(columns: [(&str, ArrayRef); N]) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(2))
        .set_compression(Compression::SNAPPY);
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// Each sheet has a name, and cells that are parted by `|` and typed as into Excel. A name in
/// brackets hides its sheet, and `→` gives a formula's result.
pub fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let (mut workbook, as_date) = (Workbook::new(), Format::new().set_num_format("dd/mm/yy hh:mm"));
    for (name, rows) in sheets {
        let sheet =
            workbook.add_worksheet().set_name(*name).unwrap().set_hidden(name.starts_with('('));
        for (row, cells) in (0..).zip(rows.lines()) {
            for (column, cell) in (0..).zip(cells.split('|')) {
                match (cell.parse::<f64>(), ExcelDateTime::parse_from_str(cell)) {
                    (Ok(number), _) => sheet.write(row, column, number),
                    (_, Ok(moment)) if cell.starts_with(char::is_numeric) => {
                        sheet.write_with_format(row, column, &moment, &as_date)
                    }
                    _ if cell.starts_with('=') => {
                        let (formula, result) = cell.split_once('→').unwrap_or((cell, "0"));
                        sheet.write(row, column, Formula::new(formula).set_result(result))
                    }
                    _ => sheet.write(row, column, cell.trim_prefix('\'')),
                }
                .unwrap();
            }
        }
    }
    workbook.save_to_buffer().unwrap()
}
