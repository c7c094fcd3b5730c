//! Parquet, whose row groups are decoded in parallel and given in order.
//!
//! Its rows are written as JSON lines, so that every rule for values is that of the other formats.
//! A query may take its numbers and its keys as they are.

mod lines;
mod schema;
mod values;

use self::{
    lines::Form,
    schema::{columns_of, has_intervals, metadata_of, of_folders},
};
use super::{
    FileInfo, MOST_COLUMNS, ReadOptions, containers::OnDisk, json::Shape, layout::Syntax, name_key,
};
use crate::value::Mark;
use anyhow::{Result, anyhow, bail, ensure};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field};
use crossbeam_channel::{Receiver, Sender};
use parquet::arrow::{
    ProjectionMask,
    arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder},
};
use std::{collections::HashSet, sync::Arc};

/// How many pieces each thread may have ready.
const PIECES_AHEAD: usize = 8;

/// The columns that a reader needs. Of other formats, it gets all.
#[derive(Debug)]
pub(crate) struct Wanted {
    /// Those whose cells it looks at, by the keys of their names.
    pub cells: HashSet<String>,
    /// Those that it reads with a `NumberReader`, if not all.
    pub numbers: Option<HashSet<String>>,
    /// Those among the cells that it only groups by, and so can take as an array of text.
    pub keys: HashSet<String>,
}

/// Some rows.
#[derive(Default)]
pub(super) struct Piece {
    pub lines: Vec<u8>,
    pub arrays: Option<RecordBatch>,
}

/// What the threads share.
struct Plan {
    file: OnDisk,
    metadata: ArrowReaderMetadata,
    /// In order, the columns to read, and whether each is left as an array.
    columns: Vec<(usize, bool)>,
    form: Form,
}

pub(super) struct Pieces {
    plan: Arc<Plan>,
    threads: usize,
    /// From each thread, once they have been started. `None` ends a row group.
    queues: Vec<Receiver<Result<Option<Piece>>>>,
    group: usize,
}

pub(super) fn open(
    (name, file): (&str, OnDisk),
    options: &ReadOptions,
    wanted: Option<&Wanted>,
    piece_size: usize,
) -> Result<(FileInfo, Pieces)> {
    let metadata = metadata_of(&file)?;
    let fields = metadata.schema().fields();
    ensure!(fields.len() <= MOST_COLUMNS, "there are more than {MOST_COLUMNS} columns");
    let mut own = Vec::from_iter(fields.iter().flat_map(|it| columns_of(it, options.flatten)));
    let mut keys = HashSet::new();
    let twin = own.iter().find(|(name, _)| !keys.insert(name_key(name)));
    twin.map_or(Ok(()), |(name, _)| {
        Err(anyhow!("two of its columns are called {name:?}, letter case aside"))
    })?;
    let mut constants = Vec::new();
    for (name, value) in of_folders(name).filter(|(name, _)| keys.insert(name_key(name))) {
        constants.push(format!("{}:{value}", serde_json::to_string(&name)?));
        own.insert(constants.len() - 1, (name, None));
    }
    let choose = |(index, field): (usize, &Arc<Field>)| {
        let (key, of_type) = (name_key(field.name()), field.data_type());
        match wanted {
            Some(wanted)
                if !(wanted.cells.contains(&key) || (options.flatten && of_type.is_nested())) =>
            {
                let is_plain =
                    matches!(of_type, DataType::Int32 | DataType::Int64 | DataType::Float64);
                let is_plain = is_plain && options.spelling(&key).trusts_plain_numbers(Mark::Point);
                wanted
                    .numbers
                    .as_ref()
                    .is_none_or(|it| it.contains(&key))
                    .then_some((index, is_plain))
            }
            Some(wanted) => {
                Some((index, wanted.keys.contains(&key) && *of_type == DataType::Utf8View))
            }
            None => Some((index, false)),
        }
    };
    let columns = Vec::from_iter(fields.iter().enumerate().filter_map(choose));
    if let Some(field) = columns.iter().map(|it| &fields[it.0]).find(|it| has_intervals(it)) {
        bail!("its column {:?} has intervals, which are not read: write it as text", field.name());
    }
    let has_fixed_columns = !options.flatten || fields.iter().all(|it| !it.data_type().is_nested());
    let own = own.into_iter().map(|(name, of_type)| (name.trim().to_owned(), of_type));
    let info = FileInfo {
        columns: own.clone().map(|(name, _)| name).filter(|_| has_fixed_columns).collect(),
        own_types: own.filter_map(|(name, of_type)| Some((name, of_type?))).collect(),
        ..FileInfo::new(Syntax::Json(Shape::of_lines(options)))
    };
    let form = Form { constants: constants.join(","), flattens: options.flatten, size: piece_size };
    let plan = Arc::new(Plan { file, metadata, columns, form });
    Ok((info, Pieces { plan, threads: options.parsers(), queues: Vec::new(), group: 0 }))
}

impl Pieces {
    pub fn next(&mut self) -> Result<Option<Piece>> {
        let groups = self.plan.metadata.metadata().num_row_groups();
        for first in self.queues.len()..self.threads.min(groups) {
            let (plan, threads) = (self.plan.clone(), self.threads);
            let (sender, receiver) = crossbeam_channel::bounded(PIECES_AHEAD);
            std::thread::Builder::new().spawn(move || {
                let mut own = (first..groups).step_by(threads);
                own.try_for_each(|group| plan.read(group, &sender))
                    .map_err(|error| _ = sender.send(Err(error)))
            })?;
            self.queues.push(receiver);
        }
        while self.group < groups {
            match self.queues[self.group % self.threads]
                .recv()
                .map_err(|_| anyhow!("it is damaged"))??
            {
                None => self.group += 1,
                piece => return Ok(piece),
            }
        }
        Ok(None)
    }
}

impl Plan {
    fn read(&self, group: usize, out: &Sender<Result<Option<Piece>>>) -> Result<()> {
        let send = |piece| out.send(Ok(piece)).map_err(|_| anyhow!("nobody is reading"));
        let (written, schema) =
            (self.metadata.metadata().row_group(group), self.metadata.parquet_schema());
        let row_size = (written.total_byte_size() / written.num_rows().max(1)) as usize
            + 8 * schema.num_columns();
        let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.file.open()?,
            self.metadata.clone(),
        )
        .with_row_groups(vec![group])
        .with_projection(ProjectionMask::roots(
            schema,
            self.columns.iter().map(|(index, _)| *index),
        ))
        .with_batch_size((2 * self.form.size / row_size.max(1)).max(1))
        .build()?;
        let places = |wanted: bool| {
            Vec::from_iter((0..self.columns.len()).filter(|&it| self.columns[it].1 == wanted))
        };
        let (as_arrays, as_cells) = (places(true), places(false));
        for batch in batches {
            let batch = batch?;
            let arrays = (!as_arrays.is_empty()).then(|| batch.project(&as_arrays)).transpose()?;
            self.form.write(&batch.project(&as_cells)?, |lines, rows| {
                let arrays = arrays.as_ref().map(|it| it.slice(rows.start, rows.len()));
                send(Some(Piece { lines, arrays }))
            })?;
        }
        send(None)
    }
}
