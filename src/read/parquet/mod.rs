//! Parquet, whose row groups are decoded in parallel and given in order.
//!
//! Its rows are written as JSON lines, so that every rule for values is that of the other formats.
//! A query may take columns of numbers as they are.

mod lines;

use super::{
    FileInfo, MOST_COLUMNS, OwnType, ReadOptions, containers::OnDisk, json::Shape, layout::Syntax,
    name_key,
};
use crate::value::Mark;
use anyhow::{Result, anyhow, ensure};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use crossbeam_channel::{Receiver, Sender};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    basic::{LogicalType, Type},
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
}

/// Some rows.
#[derive(Default)]
pub(super) struct Piece {
    pub lines: Vec<u8>,
    pub numbers: Option<RecordBatch>,
}

/// What the threads share.
struct Plan {
    file: OnDisk,
    metadata: ArrowReaderMetadata,
    /// In order, the columns to read, and whether each is left as numbers.
    columns: Vec<(usize, bool)>,
    piece_size: usize,
}

pub(super) struct Pieces {
    plan: Arc<Plan>,
    threads: usize,
    /// From each thread, once they have been started. `None` ends a row group.
    queues: Vec<Receiver<Result<Option<Piece>>>>,
    group: usize,
}

pub(super) fn open(
    file: OnDisk,
    options: &ReadOptions,
    wanted: Option<&Wanted>,
    piece_size: usize,
) -> Result<(FileInfo, Pieces)> {
    let metadata = metadata_of(&file)?;
    let fields = metadata.schema().fields();
    ensure!(fields.len() <= MOST_COLUMNS, "there are more than {MOST_COLUMNS} columns");
    let mut keys = HashSet::new();
    let twin = fields.iter().find(|field| !keys.insert(name_key(field.name())));
    twin.map_or(Ok(()), |field| {
        Err(anyhow!("two of its columns are called {:?}, letter case aside", field.name()))
    })?;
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
            _ => Some((index, false)),
        }
    };
    let columns = fields.iter().enumerate().filter_map(choose).collect();
    let names = || fields.iter().map(|field| field.name().trim().to_owned());
    let info = FileInfo {
        columns: names().filter(|_| !options.flatten).collect(),
        own_types: names()
            .zip(fields.iter().map(|field| own_type(field)))
            .filter_map(|(name, it)| Some((name, it?)))
            .collect(),
        ..FileInfo::new(Syntax::Json(Shape::of_lines(options)))
    };
    let plan = Arc::new(Plan { file, metadata, columns, piece_size });
    Ok((info, Pieces { plan, threads: options.parsers(), queues: Vec::new(), group: 0 }))
}

/// The file's own types, and not those of the program that wrote it.
fn metadata_of(file: &OnDisk) -> Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = ArrowReaderMetadata::load(&file.open()?, options.clone())?;
    let written = plain.parquet_schema().root_schema().get_fields();
    let adapt = |(field, written): (&Arc<Field>, &Arc<parquet::schema::types::Type>)| {
        let field = Field::clone(field);
        match field.data_type() {
            // A view does not copy a long value for each row that repeats it.
            DataType::Utf8 => field.with_data_type(DataType::Utf8View),
            DataType::Binary => field.with_data_type(DataType::BinaryView),
            // In nanoseconds, the year 9999 would wrap round.
            DataType::Timestamp(_, zone) if written.get_physical_type() == Type::INT96 => {
                let of_type = DataType::Timestamp(TimeUnit::Microsecond, zone.clone());
                field.with_data_type(of_type)
            }
            _ => field,
        }
    };
    let schema =
        Schema::new(Vec::from_iter(plain.schema().fields().iter().zip(written).map(adapt)));
    Ok(ArrowReaderMetadata::try_new(
        plain.metadata().clone(),
        options.with_schema(Arc::new(schema)),
    )?)
}

fn own_type(field: &Field) -> Option<OwnType> {
    Some(match field.data_type() {
        DataType::Boolean => OwnType::Boolean,
        DataType::Utf8View => OwnType::Text,
        // It may be a UUID, which is written as text.
        DataType::FixedSizeBinary(16) => return None,
        DataType::BinaryView | DataType::FixedSizeBinary(_) => OwnType::Bytes,
        DataType::Date32 | DataType::Date64 => OwnType::Date,
        DataType::Time32(_) | DataType::Time64(_) => OwnType::Time,
        DataType::Timestamp(_, None) => OwnType::Timestamp,
        DataType::Timestamp(..) => OwnType::Instant,
        other if other.is_integer() => OwnType::Integer,
        other if other.is_floating() => OwnType::Float,
        other if other.is_numeric() => OwnType::Decimal,
        other if other.is_nested() => OwnType::Json,
        _ => return None,
    })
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
        .with_batch_size((2 * self.piece_size / row_size.max(1)).max(1))
        .build()?;
        let places = |wanted: bool| {
            Vec::from_iter((0..self.columns.len()).filter(|&it| self.columns[it].1 == wanted))
        };
        let (as_numbers, as_cells) = (places(true), places(false));
        let is_uuid = |&place: &usize| {
            let field = &schema.root_schema().get_fields()[self.columns[place].0];
            matches!(field.get_basic_info().logical_type_ref(), Some(LogicalType::Uuid))
        };
        let uuids = Vec::from_iter(as_cells.iter().map(is_uuid));
        for batch in batches {
            let batch = batch?;
            let numbers =
                (!as_numbers.is_empty()).then(|| batch.project(&as_numbers)).transpose()?;
            lines::write(&batch.project(&as_cells)?, &uuids, self.piece_size, |lines, rows| {
                let numbers = numbers.as_ref().map(|it| it.slice(rows.start, rows.len()));
                send(Some(Piece { lines, numbers }))
            })?;
        }
        send(None)
    }
}
