//! Refusing a workbook that has no end, before the library holds any of it.

use crate::read::{
    archive::is_document,
    containers::{OnDisk, most_unpacked},
};
use anyhow::{Result, ensure};
use memchr::{
    memchr_iter,
    memmem::{find, find_iter},
};
use std::io::{BufReader, Read};
use zip::ZipArchive;

/// The library holds a workbook's texts and styles in memory, and we hold a row.
const LARGEST_HELD_PART: u64 = 64 << 20;
const LARGEST_ROW: u64 = 4 << 20;

/// Unpacks each part. Gives whether the workbook asks to be calculated when it is opened.
pub(super) fn check(file: &OnDisk) -> Result<bool> {
    let mut parts = ZipArchive::new(BufReader::new(file.open()?))?;
    ensure!(
        is_document(&parts),
        "it is a zip archive, which is read only if it is given by its path, or has a name that ends in .zip"
    );
    let (mut block, mut awaits_calculation) = (Vec::new(), false);
    for index in 0..parts.len() {
        let mut part = parts.by_index(index)?;
        let name = part.name()?.to_ascii_lowercase();
        let is_held =
            ["sharedstrings", "styles", "workbook.", ".rels"].iter().any(|it| name.contains(it));
        let most = most_unpacked(part.compressed_size()).min(if is_held {
            LARGEST_HELD_PART
        } else {
            u64::MAX
        });
        let (mut size, mut is_in_rows) = (0, false);
        loop {
            block.clear();
            size += (&mut part).take(LARGEST_ROW).read_to_end(&mut block)? as u64;
            awaits_calculation |= is_held && find(&block, b"fullCalcOnLoad=\"1\"").is_some();
            if (block.len() as u64) < LARGEST_ROW {
                break;
            }
            // It is in the tag that opens the rows, and in the one that closes them.
            let mark = find_iter(&block, b"sheetData>").count();
            let is_bounded = size <= most && (!is_in_rows || mark > 0 || has_tag(&block, b"row"));
            is_in_rows ^= mark % 2 == 1;
            ensure!(
                is_bounded,
                "its part {name:?} expands too far to be read: save the sheet as CSV"
            );
        }
    }
    Ok(awaits_calculation)
}

/// Whether an element of this name starts, with or without a prefix.
fn has_tag(xml: &[u8], name: &[u8]) -> bool {
    memchr_iter(b'<', xml).any(|at| {
        let tag = xml[at + 1..].split(|byte| !byte.is_ascii_alphanumeric() && *byte != b':').next();
        tag.and_then(|tag| tag.rsplit(|&byte| byte == b':').next()) == Some(name)
    })
}
