//! A table of cells, cast for its table in the database and encoded.

use super::{
    feeds::{Feed, Mapping},
    partition::Partitioner,
    rules::Rules,
    survey::Topic,
};
use crate::{
    Problem, Remedy,
    columns::{
        Array, Batch, Cast, Caster, Clue, Column, Convention, Evidence, Kind, Rest, Shapes, Value,
        Zone,
    },
    db::{Encoded, Shape},
    read::{Cell, Complaint, Table, base_name, name_key, quotation},
};
use anyhow::{Context, Result};
use indexmap::IndexSet;
use std::collections::{BTreeMap, HashMap};

/// Rows for the table.
#[derive(Default)]
pub(crate) struct Records {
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

/// Casts and encodes a table's rows. `file` is the number of the file that they stem from.
pub(crate) fn records_of(table: &Table<'_>, file: usize, rules: &Rules) -> Result<Records> {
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
        Feed::Header(header) if rules.may_omit(column) => Some((index, chunk.sources(header))),
        _ => None,
    });
    let shapes = chunk.shapes(columns.len(), &Vec::from_iter(optional));
    let partitions = chunk.partitions()?;
    let batch = Batch { arrays, rows: table.len(), shapes };

    let keys = Vec::from_iter((0..columns.len()).filter(|&index| {
        // Where only the database can read a value, any two may be equal.
        let is_known = !matches!(
            columns[index].kind,
            Kind::Other | Kind::OtherText | Kind::Timestamp(_, Zone::OfSession)
        );
        is_known && rules.key.contains(&columns[index].name)
    }));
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

    /// A header's own column, and those whose `null` stands for it too.
    fn sources(&self, header: &str) -> Vec<usize> {
        let key = name_key(header);
        let is_above =
            |it: &&String| key.strip_prefix(*it).is_some_and(|rest| rest.starts_with('_'));
        let parents = self.rules.options.null_parents.iter().filter(is_above);
        parents.chain([&key]).filter_map(|name| self.column(name)).collect()
    }

    fn complain(&mut self, row: usize, name: &str, cell: Option<Cell<'_>>, problem: Problem) {
        self.records.complaints.entry(row).or_insert_with(|| {
            let value = cell.and_then(|cell| cell.text()).unwrap_or_default();
            Box::new(Complaint { cell: Some((name.to_owned(), quotation(&value))), problem })
        });
    }

    fn fill(&mut self, column: &Column, feed: &Feed, mapping: &Mapping) -> Result<Array> {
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
        let evidence = Evidence::of(&cast.clues)
            .and(Evidence::given(&spelling))
            .between(table.file().written_delimiter());
        if evidence != Evidence::default() {
            self.records
                .evidence
                .extend([name, &column.name].map(|name| (name_key(name), evidence)));
        }
        self.records.notes.extend(cast.clues.remark(name));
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
        if !first.clues.are_doubtful() || (shows_its_point && !first.clues.has(Clue::Currency)) {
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

    /// `optional` has each array that a record may leave out, and its sources.
    fn shapes(&mut self, width: usize, optional: &[(usize, Vec<usize>)]) -> Shapes {
        if !self.table.is_json() || optional.is_empty() {
            return Shapes { all: vec![(0..width).collect()], of_rows: Vec::new() };
        }
        let (mut all, mut absent) = (IndexSet::<Vec<usize>>::new(), Vec::new());
        let shape_of = |row| {
            let lacks =
                |sources: &[usize]| sources.iter().all(|&it| self.table.cell(row, it).is_absent());
            absent.clear();
            absent.extend(
                optional.iter().filter(|(_, sources)| lacks(sources)).map(|(index, _)| *index),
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
        self.records.notes.extend(partitioner.clues().remark(&by.column));
        self.records.partitions = partitioner.names;
        Ok(numbers)
    }
}
