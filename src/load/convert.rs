//! One chunk's rows, cast for the table and encoded for its database.

use super::{
    mapping::{Feed, Mapping},
    partition::Partitioner,
    rules::Rules,
    survey::Topic,
};
use crate::{
    Problem, Remedy,
    columns::{Batch, Cast, Caster, Clue, Column, Convention, Evidence, Rest, Shapes, Value},
    db::{Encoded, Shape},
    read::{Cell, Complaint, Ragged, Table, base_name, name_key},
};
use anyhow::{Context, Result};
use indexmap::IndexSet;
use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

/// The rows of one chunk, from [`Plan::convert`](super::Plan::convert).
#[derive(Default)]
pub struct Converted {
    pub(super) rows: Vec<Entry>,
    pub(super) records: Records,
    /// The chunk, if bad rows are to be kept.
    pub(super) text: String,
    /// The length of the last row, if no line end follows it.
    pub(super) open_row: Option<u32>,
    /// What keeps any of the rows from being loaded.
    pub(super) obstacle: Option<anyhow::Error>,
}

/// A row of the file.
pub(super) struct Entry {
    pub hash: u64,
    pub line: u32,
    pub span: Range<u32>,
    pub fate: Fate,
}

pub(super) enum Fate {
    /// It is this one of the records.
    Good(u32),
    Bad(Box<Complaint>),
    LeftOut,
}

/// Rows for the table.
#[derive(Default)]
pub(super) struct Records {
    pub encoded: Encoded,
    /// Indices into the table's columns.
    pub shapes: Vec<Shape>,
    pub partitions: Vec<String>,
    /// Each record's shape, partition and hash of its key. A list is empty if all are 0.
    pub tags: [Vec<u32>; 3],
    /// The first misfit of each record that has one.
    pub complaints: BTreeMap<usize, Box<Complaint>>,
    pub evidence: Vec<(String, Evidence)>,
    pub notes: Vec<String>,
}

impl Records {
    #[inline]
    pub fn tags_of(&self, record: u32) -> [u32; 3] {
        self.tags.each_ref().map(|tags| tags.get(record as usize).copied().unwrap_or(0))
    }
}

/// Every row of a table in the file's order, each with its bytes and their hash. A row is its index,
/// or ragged.
pub(super) fn rows_of<'a>(
    table: &'a Table<'a>,
) -> impl Iterator<Item = (Result<usize, &'a Ragged>, Range<usize>, u64)> {
    let (mut next, mut ragged) = (0, table.ragged().iter().peekable());
    std::iter::from_fn(move || {
        let (row, span) = match ragged.next_if(|ragged| ragged.rows_before <= next) {
            Some(ragged) => (Err(ragged), ragged.span.clone()),
            None if next == table.len() => return None,
            None => {
                next += 1;
                (Ok(next - 1), table.span(next - 1))
            }
        };
        Some((row, span.clone(), xxhash_rust::xxh3::xxh3_64(&table.text().as_bytes()[span])))
    })
}

/// The length of a table's last row, if that may yet grow.
pub(super) fn open_row(table: &Table<'_>, last: Option<Range<usize>>) -> Option<u32> {
    last.filter(|last| last.end == table.text().len() && !table.is_json())
        .map(|last| last.len() as u32)
}

pub(super) fn convert(table: &Table<'_>, rules: &Rules) -> Converted {
    try_convert(table, rules)
        .unwrap_or_else(|error| Converted { obstacle: Some(error), ..Converted::default() })
}

fn try_convert(table: &Table<'_>, rules: &Rules) -> Result<Converted> {
    let file = table.file().number;
    let (outcomes, mut records) = match &rules.options.step {
        Some(step) => step
            .apply((table, &rules.reading), |made| records_of(made, file, rules))
            .and_then(|(outcomes, records)| Ok((outcomes, records?)))?,
        None => (Vec::new(), records_of(table, file, rules)?),
    };
    let (mut outcomes, mut lines, mut next) = (outcomes.into_iter(), table.lines(), 0..);
    let mut rows = Vec::with_capacity(table.len() + table.ragged().len());
    for (row, span, hash) in rows_of(table) {
        let outcome = match row {
            Ok(_) => outcomes.next().unwrap_or(Ok(true)),
            Err(ragged) => Err(Box::new(Complaint {
                cell: None,
                problem: Remedy::Layout.helps(table.problem_with(ragged)),
            })),
        };
        let fate = match outcome.map(|is_kept| is_kept.then(|| next.next()).flatten()) {
            Ok(Some(record)) => {
                records.complaints.remove(&record).map_or(Fate::Good(record as u32), Fate::Bad)
            }
            Ok(None) => Fate::LeftOut,
            Err(complaint) => Fate::Bad(complaint),
        };
        rows.push(Entry {
            hash,
            line: lines.at(span.start) as u32,
            span: span.start as u32..span.end as u32,
            fate,
        });
    }
    let open_row =
        open_row(table, rows.last().map(|last| last.span.start as usize..last.span.end as usize));
    let text = rules.options.rejects.as_ref().map_or_default(|_| table.text().to_owned());
    Ok(Converted { rows, records, text, open_row, obstacle: None })
}

/// Casts and encodes a table's rows. `file` is the number of the file that they stem from.
pub(super) fn records_of(table: &Table<'_>, file: usize, rules: &Rules) -> Result<Records> {
    if table.is_empty() {
        return Ok(Records::default());
    }
    let mapping = rules.mapping_for(table).with_context(|| table.file().name.clone())?;
    let mut chunk = Chunk {
        table,
        file,
        rules,
        all_rows: (0..table.len() as u32).collect(),
        columns: table.columns().iter().map(|name| name_key(name)).zip(0..).collect(),
        records: Records::default(),
    };
    let columns = Vec::from_iter(mapping.feeds.iter().map(|(column, _)| &rules.columns[*column]));
    let feeds = || mapping.feeds.iter().map(|(_, feed)| feed).zip(&columns);
    let arrays =
        feeds().map(|(feed, column)| chunk.fill(column, feed, &mapping)).collect::<Result<_>>()?;
    let optional = feeds().enumerate().filter_map(|(index, (feed, column))| match feed {
        Feed::Header(header) if rules.may_omit(column) => Some((index, chunk.column(header))),
        _ => None,
    });
    let shapes = chunk.shapes(columns.len(), &Vec::from_iter(optional));
    let partitions = chunk.partitions()?;
    let batch = Batch { arrays, rows: table.len(), shapes };

    let keys = Vec::from_iter(
        (0..columns.len()).filter(|&index| rules.key.contains(&columns[index].name)),
    );
    let key_of =
        |row| keys.iter().fold(0, |hash, &index| add_to_key(hash, batch.arrays[index].value(row)));
    let keys = Vec::from_fn(if keys.is_empty() { 0 } else { batch.rows }, key_of);
    let in_table = |shape: &Vec<usize>| shape.iter().map(|&index| mapping.feeds[index].0).collect();
    Ok(Records {
        encoded: rules.server.encode(&batch, &columns),
        shapes: batch.shapes.all.iter().map(in_table).collect(),
        tags: [batch.shapes.of_rows, partitions, keys],
        ..chunk.records
    })
}

/// Values that any collation or scale could make equal hash alike.
fn add_to_key(hash: u32, value: Value<'_>) -> u32 {
    let mix =
        |hash: u32, number: i64| (hash.rotate_left(5) ^ number as u32).wrapping_mul(0x9E37_79B1);
    match value {
        Value::Null | Value::Float(_) => hash,
        Value::Integer(number) => mix(hash, number),
        Value::Text(bytes) | Value::Bytes(bytes) => {
            let telling =
                bytes.iter().filter(|byte| byte.is_ascii_alphanumeric() && **byte != b'0');
            telling.fold(hash, |hash, byte| mix(hash, byte.to_ascii_lowercase().into()))
        }
        Value::Moment { days, nanoseconds, offset } => {
            let minutes = i64::from(days) * 24 * 60 - i64::from(offset.unwrap_or(0));
            mix(hash, minutes * 60 + nanoseconds / 1_000_000_000)
        }
    }
}

/// A table whose records are being made.
struct Chunk<'a> {
    table: &'a Table<'a>,
    file: usize,
    rules: &'a Rules,
    all_rows: Vec<u32>,
    columns: HashMap<String, usize>,
    records: Records,
}

impl Chunk<'_> {
    /// A JSON key may be in no object of this chunk.
    fn column(&self, header: &str) -> Option<usize> {
        self.columns.get(&name_key(header)).copied()
    }

    fn complain(&mut self, row: usize, name: &str, cell: Option<Cell<'_>>, problem: Problem) {
        self.records.complaints.entry(row).or_insert_with(|| {
            let value = cell.and_then(|cell| cell.text()).unwrap_or_default();
            Box::new(Complaint {
                cell: Some((name.to_owned(), crate::read::quotation(&value))),
                problem,
            })
        });
    }

    fn fill(
        &mut self,
        column: &Column,
        feed: &Feed,
        mapping: &Mapping,
    ) -> Result<crate::columns::Array> {
        let (table, rules) = (self.table, self.rules);
        let name = if let Feed::Header(header) = feed { header } else { &column.name };
        let source = self.column(name).filter(|_| matches!(feed, Feed::Header(_)));
        let (spelling, is_key) = (rules.spelling(name), rules.key.contains(&column.name));
        let caster = |convention| Caster::new(column, is_key, (&spelling, convention), table.len());
        let cast = match source {
            Some(source) => self
                .cast(name, |convention| caster(convention).cast(table, source, &self.all_rows))?,
            None => self.gather(caster(Convention::default()), feed, mapping),
        };
        let evidence = Evidence::of(&cast.clues).and(Evidence::given(&spelling));
        self.records
            .evidence
            .extend((evidence != Evidence::default()).then(|| (name_key(name), evidence)));
        self.records.notes.extend(cast.clues.short_year_note(name));
        for (row, problem) in cast.misfits {
            let cell = source.map(|source| table.cell(row, source));
            let is_absent =
                matches!(feed, Feed::Header(_)) && cell.is_none_or(|cell| cell.is_absent());
            if !(is_absent && rules.may_omit(column)) {
                self.complain(row, name, cell, *problem);
            }
        }
        Ok(cast.array)
    }

    /// Casts a column, and again if the rest of its file shows that doubtful values were misread.
    fn cast(&self, name: &str, cast: impl Fn(Convention) -> Cast) -> Result<Cast> {
        let first = cast(Convention::default());
        // Most columns of floats have a `1.234` somewhere, and its neighbours spare them a survey.
        let shows_its_point = first.clues.has(Clue::Point) && !first.clues.has(Clue::Comma);
        if !first.clues.are_doubtful() || shows_its_point {
            return Ok(first);
        }
        let topic = if first.clues.has(Clue::DoubtfulDate) { Topic::Dates } else { Topic::Numbers };
        let convention = self.rules.convention(self.file, name, topic)?;
        Ok(if convention == Convention::default() { first } else { cast(convention) })
    }

    /// A column that no single cell fills.
    fn gather(&mut self, mut caster: Caster<'_>, feed: &Feed, mapping: &Mapping) -> Cast {
        let (table, mut document) = (self.table, String::new());
        let unmapped =
            mapping.rest.iter().filter_map(|name| Some((self.column(name)?, name.clone())));
        let rest = matches!(feed, Feed::RestXml | Feed::RestJson)
            .then(|| Rest::new(unmapped, *feed == Feed::RestXml));
        if *feed == Feed::FileName {
            document += base_name(&table.file().name);
        }
        for row in 0..table.len() {
            if let Some(Err(column)) =
                rest.as_ref().map(|rest| rest.gather(table, row, &mut document))
            {
                let problem = Remedy::RestJson
                    .helps("has a character that XML cannot hold, or its column's name does");
                self.complain(
                    row,
                    &table.columns()[column],
                    Some(table.cell(row, column)),
                    problem,
                );
            }
            caster.add_text(row, Some(document.as_str()).filter(|text| !text.is_empty()));
        }
        caster.finish()
    }

    /// `optional` has each array that a record may leave out, and its source.
    fn shapes(&mut self, width: usize, optional: &[(usize, Option<usize>)]) -> Shapes {
        if !self.table.is_json() || optional.is_empty() {
            return Shapes { all: vec![(0..width).collect()], of_rows: Vec::new() };
        }
        let (mut all, mut absent) = (IndexSet::<Vec<usize>>::new(), Vec::new());
        let shape_of = |row| {
            let lacks = |source: Option<usize>| {
                source.is_none_or(|it| self.table.cell(row, it).is_absent())
            };
            absent.clear();
            absent.extend(
                optional.iter().filter(|(_, source)| lacks(*source)).map(|(index, _)| *index),
            );
            if absent.len() == width {
                let problem = "the record has no key that the table has a column for".into();
                self.records.complaints.insert(row, Box::new(Complaint { cell: None, problem }));
            }
            all.get_index_of(&absent).unwrap_or_else(|| all.insert_full(absent.clone()).0) as u32
        };
        let of_rows = Vec::from_fn(self.table.len(), shape_of);
        let present = |absent: &Vec<usize>| {
            (0..width).filter(|it| absent.binary_search(it).is_err()).collect()
        };
        Shapes { all: all.iter().map(present).collect(), of_rows }
    }

    fn partitions(&mut self) -> Result<Vec<u32>> {
        let (table, options) = (self.table, &self.rules.options);
        let Some(by) = &options.partition_by else {
            self.records.partitions = vec![String::new()];
            return Ok(Vec::new());
        };
        let spelling = self.rules.spelling(&by.column);
        let order = self.rules.convention(self.file, &by.column, Topic::Partitions)?.order;
        let mut partitioner = Partitioner::new(table, (by, options), &spelling, order);
        let numbers = Vec::from_fn(table.len(), |row| {
            let found = partitioner.find(table, row);
            found
                .map_err(|problem| {
                    self.complain(row, &by.column, partitioner.cell(table, row), *problem)
                })
                .unwrap_or(0)
        });
        let evidence = Evidence::of(partitioner.clues()).and(Evidence::given(&spelling));
        self.records.evidence.push((name_key(&by.column), evidence));
        self.records.notes.extend(partitioner.clues().short_year_note(&by.column));
        self.records.partitions = partitioner.names;
        Ok(numbers)
    }
}
