//! A sheet of an Excel workbook, as CSV in which text is in quotes and nothing else is.
//!
//! So titles, headers and totals are found by the rules for CSV, and a code stays text.

mod parts;

use super::{MOST_COLUMNS, containers::OnDisk, open::Bytes, piped::piped};
use crate::Remedy;
use anyhow::{Context, Result, ensure};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Write},
    mem::{replace, take},
};

/// The columns that these first rows use are the table's.
const ROWS_TO_MEASURE: usize = 100;
const TEXT_TO_MEASURE: usize = 4 << 20;

type Workbook = Xlsx<BufReader<File>>;

pub(super) fn read(file: OnDisk, wanted: Option<&str>) -> Result<Bytes> {
    let awaits_calculation = parts::check(&file)?;
    let mut workbook =
        Workbook::new(BufReader::new(file.open()?)).context("it is not an .xlsx workbook")?;
    let sheet = choose(&mut workbook, wanted)?;
    Ok(Box::new(piped(move |out| {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        sheet.map_or(Ok(()), |sheet| {
            write_sheet(&mut workbook, &sheet, awaits_calculation, &mut out)
        })?;
        Ok(out.flush()?)
    })?))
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
    sheets.sort_by_key(|sheet| sheet.visible != SheetVisible::Visible);
    for sheet in sheets {
        let is_hidden = sheet.visible != SheetVisible::Visible;
        if is_hidden && !names.is_empty() {
            break;
        }
        let mut cells = workbook.worksheet_cells_reader(&sheet.name)?;
        while let Some(cell) = cells.next_cell()? {
            if has_value(cell.get_value()) {
                let problem = format!("only a hidden sheet has data: {:?}", sheet.name);
                ensure!(!is_hidden, Remedy::Sheet.helps(problem));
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

/// The rows of a sheet that have values.
fn rows_of<'a>(
    workbook: &'a mut Workbook,
    sheet: &str,
    awaits_calculation: bool,
) -> Result<impl Iterator<Item = Result<Row<'a>>> + use<'a>> {
    const LAST_ROW: u32 = 1 << 20;
    let (mut cells, mut row) = (workbook.worksheet_cells_reader(sheet)?, Row::default());
    let mut has_ended = false;
    let mut next = move || {
        while !has_ended && let Some(cell) = cells.next_cell_with_formula_metadata()? {
            let ((number, column), line) = (cell.pos, u64::from(cell.pos.0) + 1);
            // A library that cannot calculate leaves the result out, or writes 0 for it.
            let is_unknown = cell.value == DataRef::Empty
                || (awaits_calculation && cell.value == DataRef::Float(0.0));
            ensure!(
                cell.formula.is_none() || !is_unknown,
                "row {line} has a formula that has not been calculated: open the workbook and save it"
            );
            if !has_value(&cell.value) {
                continue;
            }
            let is_in_order = row.1.last().is_none_or(|last| (row.0, last.0) < cell.pos);
            ensure!(
                is_in_order && number < LAST_ROW && (column as usize) < MOST_COLUMNS,
                "row {line} has a cell out of order, or past column {MOST_COLUMNS}"
            );
            let whole = (number != row.0).then(|| replace(&mut row, (number, Vec::new())));
            row.1.push((column, cell.value));
            if whole.as_ref().is_some_and(|whole| !whole.1.is_empty()) {
                return Ok(whole);
            }
        }
        has_ended = true;
        Ok(Some(take(&mut row)).filter(|last| !last.1.is_empty()))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

fn write_sheet(
    workbook: &mut Workbook,
    sheet: &str,
    awaits_calculation: bool,
    out: &mut impl Write,
) -> Result<()> {
    let mut rows = rows_of(workbook, sheet, awaits_calculation)?;
    let (mut first_rows, mut held) = (Vec::new(), 0);
    while first_rows.len() < ROWS_TO_MEASURE
        && held < TEXT_TO_MEASURE
        && let Some(row) = rows.next()
    {
        let cells = first_rows.push_mut(row?).1.iter();
        held += cells
            .map(|(_, value)| if let DataRef::String(it) = value { it.len() } else { 8 })
            .sum::<usize>();
    }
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
    if moment.is_duration() || days.abs() < 1.0 {
        out.write_all(if days < 0.0 { b"-" } else { b"" })?;
    } else {
        if days < 0.0 {
            return Err(io::Error::other(
                "it has a date before 1900, which Excel cannot show: write it as text",
            ));
        }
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
