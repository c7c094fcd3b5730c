//! A sheet of an Excel workbook, as CSV in which text is in quotes and nothing else is.
//!
//! So titles, headers and totals are found by the rules for CSV, and a code stays text.

use super::{MOST_COLUMNS, archive::is_document, containers::OnDisk, open::Bytes, piped::piped};
use crate::Remedy;
use anyhow::{Context, Result, ensure};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Read, Write},
};
use zip::ZipArchive;

/// The library holds a workbook's texts and styles in memory, and each cell of a sheet.
const LARGEST_HELD_PART: u64 = 96 << 20;
const LARGEST_CELL: u64 = 4 << 20;
/// Sheets shrink to about a tenth, and deflate can reach a thousandth.
const MOST_EXPANSION: u64 = 200;

/// The columns that these first rows use are the table's.
const ROWS_TO_MEASURE: usize = 100;

type Workbook = Xlsx<BufReader<File>>;

pub(super) fn read(file: OnDisk, wanted: Option<&str>) -> Result<Bytes> {
    check_parts(&file)?;
    let mut workbook =
        Workbook::new(BufReader::new(file.open()?)).context("it is not an .xlsx workbook")?;
    let sheet = choose(&mut workbook, wanted)?;
    Ok(Box::new(piped(move |out| {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        sheet.map_or(Ok(()), |sheet| write_sheet(&mut workbook, &sheet, &mut out))?;
        Ok(out.flush()?)
    })?))
}

/// Unpacks the parts that will be read, to refuse one that has no end before any is held.
fn check_parts(file: &OnDisk) -> Result<()> {
    let mut parts = ZipArchive::new(BufReader::new(file.open()?))?;
    ensure!(
        is_document(&parts),
        "it is a zip archive, which is read only if it is given by its path, or has a name that ends in .zip"
    );
    let mut block = Vec::new();
    for index in 0..parts.len() {
        let mut part = parts.by_index(index)?;
        let name = part.name()?.to_ascii_lowercase();
        let is_held =
            ["sharedstrings", "styles", "workbook", ".rels"].iter().any(|it| name.contains(it));
        let most = (LARGEST_CELL + MOST_EXPANSION * part.compressed_size()).min(if is_held {
            LARGEST_HELD_PART
        } else {
            u64::MAX
        });
        let mut size = 0;
        while is_held || name.contains("worksheets/") {
            block.clear();
            size += (&mut part).take(LARGEST_CELL).read_to_end(&mut block)? as u64;
            if (block.len() as u64) < LARGEST_CELL {
                break;
            }
            let has_cells = is_held
                || memchr::memmem::find(&block, b"row>").is_some()
                || memchr::memmem::find(&block, b"row ").is_some();
            ensure!(
                size <= most && has_cells,
                "its part {name:?} expands too far to be read: save the sheet as CSV"
            );
        }
    }
    Ok(())
}

/// The sheet that is named, or else the only one that is shown and has data.
fn choose(workbook: &mut Workbook, wanted: Option<&str>) -> Result<Option<String>> {
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    if let Some(wanted) = wanted {
        let names = Vec::from_iter(sheets.into_iter().map(|sheet| sheet.name));
        let found = names.iter().find(|name| super::name_key(name) == super::name_key(wanted));
        return Ok(Some(
            found
                .ok_or_else(|| {
                    Remedy::Sheet.helps(format!("it has no sheet {wanted:?}, only {names:?}"))
                })?
                .clone(),
        ));
    }
    let mut names = Vec::new();
    for sheet in sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        let mut cells = workbook.worksheet_cells_reader(&sheet.name)?;
        while let Some(cell) = cells.next_cell()? {
            if has_value(cell.get_value()) {
                names.push(sheet.name.clone());
                break;
            }
        }
    }
    ensure!(names.len() < 2, Remedy::Sheet.helps(format!("several sheets have data: {names:?}")));
    Ok(names.pop())
}

fn has_value(value: &DataRef<'_>) -> bool {
    !matches!(value, DataRef::Empty | DataRef::SharedString(""))
        && !matches!(value, DataRef::String(text) if text.is_empty())
}

/// A row's number, and its cells with their columns.
type Row<'a> = (u32, Vec<(u32, DataRef<'a>)>);

fn write_sheet(workbook: &mut Workbook, sheet: &str, out: &mut impl Write) -> Result<()> {
    const LAST_ROW: u32 = 1 << 20;
    let mut reader = workbook.worksheet_cells_reader(sheet)?;
    let cells = std::iter::from_fn(|| reader.next_cell().transpose());
    let mut cells =
        cells.filter(|it| it.as_ref().map_or(true, |cell| has_value(cell.get_value()))).peekable();
    let mut rows = std::iter::from_fn(|| {
        let mut row: Row<'_> = (0, Vec::new());
        while let Some(cell) = cells.next_if(|it| {
            row.1.is_empty() || it.as_ref().is_ok_and(|it| it.get_position().0 == row.0)
        }) {
            let cell = match cell {
                Ok(cell) => cell,
                Err(error) => return Some(Err(anyhow::Error::from(error))),
            };
            let (number, column) = cell.get_position();
            if number >= LAST_ROW
                || column as usize >= MOST_COLUMNS
                || row.1.last().is_some_and(|last| last.0 >= column)
            {
                return Some(Err(anyhow::anyhow!(
                    "row {} has a cell out of order, or past column {MOST_COLUMNS}",
                    u64::from(number) + 1
                )));
            }
            row.0 = number;
            row.1.push((column, cell.get_value().clone()));
        }
        (!row.1.is_empty()).then_some(Ok(row))
    });
    let first_rows = rows.by_ref().take(ROWS_TO_MEASURE).collect::<Result<Vec<_>>>()?;
    let columns = || first_rows.iter().flat_map(|(_, cells)| cells).map(|(column, _)| *column);
    let (first, last) = (columns().min().unwrap_or(0), columns().max().unwrap_or(0));
    let mut line = 0;
    for row in first_rows.into_iter().map(Ok).chain(rows) {
        let (number, mut cells) = row?;
        (line..number).try_for_each(|_| writeln!(out))?;
        line = number + 1;
        // A cell to the left of the table makes its row too long, as one to the right does.
        let outside = cells.partition_point(|(column, _)| *column < first);
        cells.rotate_left(outside);
        let mut place = first;
        for (column, value) in cells {
            let column = if column < first { place.max(last) + 1 } else { column };
            (place..column).try_for_each(|_| out.write_all(b","))?;
            place = column;
            write_value(&value, out)?;
        }
        (place..last).try_for_each(|_| out.write_all(b","))?;
        writeln!(out)?;
    }
    Ok(())
}

fn write_value(value: &DataRef<'_>, out: &mut impl Write) -> io::Result<()> {
    let mut quoted = |text: &str| write!(out, "\"{}\"", text.replace('"', "\"\""));
    match value {
        DataRef::String(text) | DataRef::DurationIso(text) | DataRef::DateTimeIso(text) => {
            quoted(text)
        }
        DataRef::SharedString(text) => quoted(text),
        DataRef::Error(error) => quoted(&error.to_string()),
        DataRef::Int(number) => write!(out, "{number}"),
        DataRef::Float(number) => write!(out, "{number}"),
        DataRef::Bool(truth) => write!(out, "{truth}"),
        DataRef::DateTime(moment) => write_moment(moment, out),
        DataRef::Empty => Ok(()),
    }
}

fn write_moment(moment: &ExcelDateTime, out: &mut impl Write) -> io::Result<()> {
    const DAY: f64 = 86_400_000.0;
    let days = moment.as_f64();
    let mut milliseconds = (days.abs() * DAY).round() as u64;
    if moment.is_duration() || days < 1.0 {
        out.write_all(if days < 0.0 { b"-" } else { b"" })?;
    } else {
        let (year, month, day, hour, minute, second, rest) = moment.to_ymd_hms_milli();
        write!(out, "{year:04}-{month:02}-{day:02}")?;
        milliseconds = ((u64::from(hour) * 60 + u64::from(minute)) * 60 + u64::from(second)) * 1000
            + u64::from(rest);
        if milliseconds == 0 {
            return Ok(());
        }
        out.write_all(b" ")?;
    }
    let seconds = milliseconds / 1000;
    write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    match milliseconds % 1000 {
        0 => Ok(()),
        rest => write!(out, ".{rest:03}"),
    }
}
