//! How rows are converted: the table's columns, and how the files' map to them.

use super::{
    MappingOptions,
    feeds::{Feed, Mapping},
    look::{Header, Look},
    survey::{Depth, Survey, Surveyor, Topic},
};
use crate::{
    Problem, Remedy,
    columns::{Convention, Evidence},
    db::{Column, Kind, Schema, Server, Zone},
    locked,
    read::{
        ReadOptions, Spelling, Table, copy_of, has_changed, loose_name_key, name_key,
        no_such_column,
    },
};
use anyhow::{Context, Result, bail, ensure};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::{Arc, Mutex, OnceLock},
};

const MOST_MAPPINGS: usize = 256;

pub(crate) struct Rules {
    pub options: MappingOptions,
    pub reading: ReadOptions,
    pub server: Server,
    pub columns: Vec<Column>,
    /// For an upsert, by the table's own names.
    pub key: Vec<String>,
    /// The keys of all JSON files, which stand in for a header. `None` takes each table's own.
    json_keys: Option<Arc<[String]>>,
    /// Records in memory have no file to look further in.
    spellings: Option<Spellings>,
    mappings: Mutex<HashMap<Arc<[String]>, Arc<Mapping>>>,
}

/// Where to learn how a file's values with two readings are read.
struct Spellings {
    /// The plan's survey, which may not have looked.
    first: Survey,
    /// One of every value in the columns of numbers and dates, made only if it is needed.
    thorough: OnceLock<Result<Survey>>,
    surveyor: Surveyor,
    /// The headers that go into other columns.
    untyped: Arc<HashSet<String>>,
}

impl Spellings {
    /// Blocks while the files are read.
    fn thorough(&self) -> Result<&Survey> {
        let untyped = self.untyped.clone();
        let focus = move |name: &str| {
            if untyped.contains(&name_key(name)) { Depth::Skip } else { Depth::Thorough }
        };
        let survey =
            || tokio::runtime::Handle::current().block_on(self.surveyor.survey(Arc::new(focus)));
        self.thorough.get_or_init(survey).as_ref().map_err(copy_of)
    }
}

impl Rules {
    pub fn new(
        columns: Vec<Column>,
        options: MappingOptions,
        reading: ReadOptions,
        server: Server,
    ) -> Result<Self> {
        let own_name = |key: &String| {
            let wanted = name_key(options.column_name(key).unwrap_or(key));
            let mut alike =
                columns.iter().filter(|it| loose_name_key(&it.name) == loose_name_key(&wanted));
            let only_alike = alike.next().filter(|_| alike.next().is_none());
            let column =
                columns.iter().find(|column| name_key(&column.name) == wanted).or(only_alike);
            let missing = || {
                format!(
                    "for the key, {}",
                    no_such_column(key, columns.iter().map(|column| &column.name))
                )
            };
            column.map(|column| column.name.clone()).ok_or_else(|| Problem::from(missing()))
        };
        let key = options.key.iter().map(own_name).collect::<Result<_, _>>()?;
        Ok(Self {
            options,
            reading,
            server,
            columns,
            key,
            json_keys: None,
            spellings: None,
            mappings: Mutex::default(),
        })
    }

    /// Rules that can look further in the files for how a value is spelt.
    pub fn for_files(
        columns: Vec<Column>,
        Look { headers, survey: first, json_keys }: Look,
        surveyor: Surveyor,
        server: Server,
    ) -> Result<Self> {
        let rules =
            Self::new(columns, surveyor.options.clone(), surveyor.files.options.clone(), server)?;
        let mut untyped: HashSet<_> =
            headers.iter().flat_map(|(names, _)| names.iter()).map(|name| name_key(name)).collect();
        for mapping in headers.iter().filter_map(|(names, _)| rules.mapping_of(names).ok()) {
            for (column, feed) in &mapping.feeds {
                if let (Feed::Header(header), false) =
                    (feed, matches!(rules.columns[*column].kind, Kind::Text(_)))
                {
                    untyped.remove(&name_key(header));
                }
            }
        }
        rules.options.filters.iter().for_each(|it| _ = untyped.remove(&name_key(&it.column)));
        let spellings = Some(Spellings {
            first,
            thorough: OnceLock::new(),
            surveyor,
            untyped: Arc::new(untyped),
        });
        Ok(Self { spellings, json_keys, ..rules })
    }

    /// The columns that each header fills. It fails unless the options name only columns that the files
    /// have, and each of those has a place.
    pub fn columns_filled_by(&self, headers: &[Header]) -> Result<Vec<Vec<&str>>> {
        let (options, all) = (&self.options, || headers.iter().flat_map(|(names, _)| names.iter()));
        let is_known = |name: &str| {
            let mut known = all().chain(options.map.iter().map(|rename| &rename.column));
            known.any(|known| name_key(known) == name_key(name))
        };
        let renamed = options.map.iter().map(|rename| &rename.header);
        let typed = options.types.iter().filter_map(|given| given.column.as_ref());
        let spelt = self.reading.named_columns().filter(|_| options.step.is_none());
        let mut named =
            options.columns.iter().chain(renamed).chain(typed).map(String::as_str).chain(spelt);
        if let Some(name) = named.find(|name| !headers.is_empty() && !is_known(name)) {
            bail!(Problem::from(format!("in the files, {}", no_such_column(name, all()))));
        }
        let filled = |(names, file): &Header| {
            let mapping = self.mapping_of(names).with_context(|| file.name.clone())?;
            Ok(mapping
                .feeds
                .iter()
                .map(|(column, _)| self.columns[*column].name.as_str())
                .collect())
        };
        headers.iter().map(filled).collect()
    }

    /// What to tell of a file that fills only these columns.
    pub fn note_on_lacking(&self, filled: &[&str]) -> Option<Problem> {
        const MOST_NAMED: usize = 20;
        let filled = HashSet::<_>::from_iter(filled.iter().copied());
        let mut lacking =
            self.columns.iter().map(|it| it.name.as_str()).filter(|name| !filled.contains(name));
        let named = Vec::from_iter(lacking.by_ref().take(MOST_NAMED));
        let more = Some(lacking.count())
            .filter(|&more| more > 0)
            .map_or_default(|more| format!(" and {more} more"));
        (!named.is_empty())
            .then(|| format!("it has nothing for the table's {named:?}{more}").into())
    }

    pub fn settle_spellings(&self) -> Result<()> {
        self.spellings.iter().try_for_each(|spellings| spellings.thorough().map(drop))
    }

    /// How a file's doubtful values in a column are read. It may block, to read the files.
    pub fn convention(&self, file: usize, column: &str, topic: Topic) -> Result<Convention> {
        let Some(spellings) = &self.spellings else {
            let text = format!(
                "in the field {column:?}, a string such as \"1,234\" or \"03/04/2023\" has two readings"
            );
            bail!(Problem { text, remedies: vec![Remedy::Decimal, Remedy::DateFormat] });
        };
        let survey = if spellings.first.has_read(column, topic) {
            &spellings.first
        } else {
            spellings.thorough()?
        };
        Ok(survey.convention(file, column, topic)?)
    }

    /// Whether files are known to have opposite decimal marks or date orders in some column. Any file
    /// that has had a doubtful value read is among those known.
    pub fn files_disagree(&self, committed: &BTreeMap<String, Evidence>) -> bool {
        let surveys = self.spellings.iter().flat_map(|Spellings { first, thorough, .. }| {
            thorough.get().into_iter().flatten().chain([first])
        });
        let mut all = committed.clone();
        surveys.for_each(|survey| Evidence::merge(&mut all, survey.evidence()));
        all.into_values().any(Evidence::contradicts_itself)
    }

    pub fn spelling(&self, column: &str) -> Spelling {
        self.options.spelling(&self.reading, column)
    }

    /// Whether it is not the same for a record to lack a column as to have NULL there.
    pub fn may_omit(&self, column: &Column) -> bool {
        if self.key.is_empty() { column.has_default } else { !self.key.contains(&column.name) }
    }

    pub fn file_name_column(&self) -> Option<&Column> {
        let name = self.options.file_name_column.as_ref()?;
        let mut columns = self.columns.iter();
        columns
            .clone()
            .find(|it| it.name == *name)
            .or_else(|| columns.find(|it| name_key(&it.name) == name_key(name)))
    }

    pub fn mapping_for(&self, table: &Table<'_>) -> Result<Arc<Mapping>> {
        let Some(keys) = self.json_keys.as_ref().filter(|_| table.is_json()) else {
            return self.mapping_of(&table.columns().into());
        };
        let known: BTreeSet<_> = keys.iter().map(|key| name_key(key)).collect();
        ensure!(
            table.columns().iter().all(|key| known.contains(&name_key(key))),
            has_changed("it")
        );
        self.mapping_of(keys)
    }

    pub fn mapping_of(&self, headers: &Arc<[String]>) -> Result<Arc<Mapping>> {
        let mut mappings = locked(&self.mappings);
        if let Some(mapping) = mappings.get(headers) {
            return Ok(mapping.clone());
        }
        let is_missing =
            |name: &&String| !headers.iter().any(|header| name_key(header) == name_key(name));
        if let Some(name) = self.options.filters.iter().map(|it| &it.column).find(is_missing) {
            bail!(Remedy::Filter.helps(no_such_column(name, headers.iter())));
        }
        if let Some(name) = self.options.partition_by.iter().map(|by| &by.column).find(is_missing) {
            bail!(Remedy::PartitionBy.helps(no_such_column(name, headers.iter())));
        }
        let mapping =
            Arc::new(Mapping::of(headers, &self.columns, &self.options, self.server.dialect())?);
        // Records that lack different keys could make any number of these.
        if mappings.len() >= MOST_MAPPINGS {
            mappings.clear();
        }
        Ok(mappings.entry(headers.clone()).or_insert(mapping).clone())
    }

    /// Checks that a partition's table is like the one that the rows are converted for.
    pub fn check(&self, schema: &Schema) -> Result<()> {
        for column in &self.columns {
            // The rows have been checked against one type's limit, which says nothing of another's.
            let is_alike = |other: &Column| {
                let has_same_limit =
                    other.limit.is_none() || column.base_type.starts_with(&other.base_type);
                let has_same_kind = match (column.kind, other.kind) {
                    (Kind::Timestamp(own, Zone::OfSession), Kind::Timestamp(its, Zone::With)) => {
                        own == its
                    }
                    (own, its) => own == its,
                };
                other.name == column.name && has_same_kind && has_same_limit
            };
            ensure!(
                schema.columns.iter().any(is_alike),
                Problem::from(format!(
                    "it has no column {:?} of type {}, as the other partitions do",
                    column.name, column.declared
                ))
            );
        }
        let sorted = |key: &[String]| key.iter().cloned().collect::<BTreeSet<_>>();
        let has_key = self.key.is_empty()
            || schema.unique_keys.iter().any(|key| sorted(key) == sorted(&self.key));
        ensure!(
            has_key,
            Problem::from(format!(
                "an upsert needs a table with a primary key or a unique index on exactly {:?}",
                self.key
            ))
        );
        Ok(())
    }
}
