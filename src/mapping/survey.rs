//! A pass over the files that writes nothing: it finds their columns, types and partitions, and how
//! each file's values with two readings are to be read.

use super::{MappingOptions, partition::Partitioner, pick};
use crate::{
    Graph, Problem,
    columns::{Clue, Clues, Convention, Evidence, Profile},
    db::Column,
    read::{
        FileInfo, Files, Part, ReadError, ReadOptions, Table, loose_name_key, name_key,
        without_block_name,
    },
    value::DateOrder,
};
use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    mem,
    sync::Arc,
};
use tokio_util::sync::CancellationToken;

/// As many as a file's shape is found from.
const EARLY_ROWS: usize = 50;

/// Which columns to look into, by their names in the files.
pub(crate) type Focus = Arc<dyn Fn(&str) -> Depth + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Skip,
    /// As far as is needed to find a type.
    Type,
    /// Every value, for a column whose type is given.
    Thorough,
}

/// What a column's values are read as.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    Numbers,
    Dates,
    Partitions,
}

/// A column's key, and a topic.
type Subject = (String, Topic);

#[derive(Default)]
pub(crate) struct Survey {
    /// By their names' keys, with their names as first written.
    pub columns: IndexMap<String, (String, Profile)>,
    /// By their loose keys, the first of those.
    spellings: HashMap<String, String>,
    /// The keys of all JSON records.
    pub json_keys: IndexMap<String, String>,
    /// The partitions of each file, and if their dates have two readings, whether the month is first.
    pub partitions: Vec<(Arc<[String]>, Option<bool>)>,
    /// The first row near a file's start that has another width than its header.
    pub early_misfit: Option<ReadError>,
    /// In flattened JSON, the keys that have had a value.
    filled_keys: Option<HashSet<String>>,
    /// What the record and all of the files have shown.
    evidence: BTreeMap<String, Evidence>,
    /// Each different set of clues that leaves a file's column in doubt, as the first file showed it.
    doubts: IndexMap<(Subject, u32), Clues>,
    /// In order: a file, and an index into `doubts`.
    doubtful_files: Vec<(u32, u32)>,
    /// What was not read to the end.
    unread: HashSet<Subject>,
    /// The columns in which some file has both decimal marks, or both orders of dates.
    inconsistent: HashSet<String>,
}

#[derive(Default)]
struct Surveyed {
    is_json: bool,
    rows: usize,
    /// Its first ragged row: how many come before it, its line, and what is wrong.
    misfit: Option<(usize, u64, Problem)>,
    filled_keys: Vec<String>,
    columns: Vec<(String, Profile)>,
    /// If the day comes first, and if the month does.
    partitions: [Vec<String>; 2],
    partition_clues: Clues,
}

/// Runs `digest` over the files, and gives each part to `merge`.
pub(crate) async fn pass<T: Send + 'static>(
    files: Files,
    cancel: &CancellationToken,
    digest: impl Fn(&Table<'_>) -> T + Send + Sync + 'static,
    mut merge: impl FnMut(Part<T>),
) -> Result<()> {
    let graph = Graph::new("survey");
    let mut parts = graph.add("read", files.scan_with_ragged_rows(digest)).receiver();
    graph.cancel_on(cancel.clone());
    graph.start()?;
    while let Some(part) = parts.recv().await.map_err(without_block_name)? {
        merge(part);
    }
    Ok(())
}

/// What a survey reads, and what is known before it.
#[derive(Clone)]
pub(crate) struct Surveyor {
    pub files: Files,
    pub options: MappingOptions,
    pub evidence: BTreeMap<String, Evidence>,
    pub cancel: CancellationToken,
}

impl Surveyor {
    pub async fn survey(&self, focus: Focus) -> Result<Survey> {
        let (reading, options, own_focus) =
            (self.files.options.clone(), self.options.clone(), focus.clone());
        let digest = move |table: &Table<'_>| match &options.step {
            // What cannot be read stops the load itself, with its own message.
            Some(step) => step
                .apply((table, &reading), |made| {
                    look_at(made, &ReadOptions::default(), &options, &own_focus)
                })
                .map_or_default(|(_, surveyed)| surveyed),
            None => look_at(table, &reading, &options, &own_focus),
        };
        let by = self.options.partition_by.as_ref().map(|by| by.column.as_str());
        let mut survey = Survey { evidence: self.evidence.clone(), ..Survey::default() };
        for rename in &self.options.map {
            let of_column = self.evidence.get(&name_key(&rename.column));
            Evidence::merge(
                &mut survey.evidence,
                std::iter::zip([&name_key(&rename.header)], of_column),
            );
        }
        let (mut clues, mut names) =
            (HashMap::<Subject, Clues>::new(), <[BTreeSet<String>; 2]>::default());
        let (mut lists, mut lists_of_files) = (IndexSet::<Arc<[String]>>::new(), Vec::new());
        let mut rows_before = 0;
        pass(self.files.clone(), &self.cancel, digest, |mut part| {
            let Surveyed {
                is_json,
                rows,
                misfit,
                filled_keys,
                columns,
                partitions,
                partition_clues,
            } = mem::take(&mut part.value);
            let misfit = misfit.filter(|(before, ..)| rows_before + before < EARLY_ROWS);
            let misfit =
                misfit.map(|(_, line, problem)| ReadError::of_line(part.place(line), problem));
            survey.early_misfit = survey.early_misfit.take().or(misfit);
            rows_before = if part.is_last { 0 } else { rows_before + rows };
            if self.files.options.flatten {
                survey.filled_keys.get_or_insert_default().extend(filled_keys);
            }
            let mut note = |name: &str, topic, more: &Clues| {
                clues.entry((name_key(name), topic)).or_default().merge(more, &part)
            };
            by.into_iter().for_each(|by| note(by, Topic::Partitions, &partition_clues));
            for (name, profile) in columns {
                note(&name, Topic::Numbers, &profile.numbers);
                note(&name, Topic::Dates, &profile.dates);
                if is_json {
                    survey.json_keys.entry(name_key(&name)).or_insert_with(|| name.clone());
                }
                let key = survey.key_for(&name, &part.file);
                let (_, all) = survey.columns.entry(key).or_insert((name, Profile::default()));
                all.merge(&profile, &part);
            }
            names.iter_mut().zip(partitions).for_each(|(all, more)| all.extend(more));
            if part.is_last {
                clues.drain().for_each(|(subject, clues)| {
                    survey.end_file(part.file.number, subject, clues, &focus)
                });
                lists_of_files.push(
                    mem::take(&mut names)
                        .map(|names| lists.insert_full(names.into_iter().collect()).0),
                );
            }
        })
        .await?;
        for (file, either) in lists_of_files.into_iter().enumerate() {
            let order = survey.convention(file, by.unwrap_or_default(), Topic::Partitions)?.order;
            let is_month_first = order == DateOrder::MonthFirst;
            let is_doubtful = survey
                .doubt(file, &(name_key(by.unwrap_or_default()), Topic::Partitions))
                .is_some();
            survey.partitions.push((
                lists[either[usize::from(is_month_first)]].clone(),
                is_doubtful.then_some(is_month_first),
            ));
        }
        Ok(survey)
    }
}

impl Survey {
    fn end_file(&mut self, file: usize, subject: Subject, clues: Clues, focus: &Focus) {
        let (key, topic) = &subject;
        let has_stopped = clues.has(Clue::NotANumber) || clues.has(Clue::NotADate);
        let is_read = *topic == Topic::Partitions
            || focus(key) == Depth::Thorough
            || (focus(key) == Depth::Type && !has_stopped);
        if !is_read {
            self.unread.insert(subject);
            return;
        }
        let shown = Evidence::of(&clues);
        self.inconsistent.extend(shown.contradicts_itself().then(|| key.clone()));
        Evidence::merge(&mut self.evidence, [(key, &shown)]);
        if clues.are_doubtful() {
            let doubt = self.doubts.entry((subject, clues.bits()));
            self.doubtful_files.push((file as u32, doubt.index() as u32));
            doubt.or_insert(clues);
        }
    }

    /// Whether it has seen enough of a column to give its [`convention`](Self::convention).
    pub fn has_read(&self, column: &str, topic: Topic) -> bool {
        let key = name_key(column);
        topic == Topic::Partitions
            || (self.columns.contains_key(&key) && !self.unread.contains(&(key, topic)))
    }

    /// How one file's doubtful values in a column are read.
    pub fn convention(
        &self,
        file: usize,
        column: &str,
        topic: Topic,
    ) -> Result<Convention, ReadError> {
        let subject = (name_key(column), topic);
        let clues = self.doubt(file, &subject);
        clues.map_or(Ok(Convention::default()), |clues| {
            self.evidence[&subject.0].settle(clues, column)
        })
    }

    fn doubt(&self, file: usize, subject: &Subject) -> Option<&Clues> {
        let first = self.doubtful_files.partition_point(|&(other, _)| (other as usize) < file);
        let of_file =
            self.doubtful_files[first..].iter().take_while(|&&(other, _)| other as usize == file);
        let mut doubts = of_file.filter_map(|&(_, doubt)| self.doubts.get_index(doubt as usize));
        doubts.find(|((other, _), _)| other == subject).map(|(_, clues)| clues)
    }

    /// The keys that are only ever `null` and have no column, but stand where an object is flattened.
    pub fn null_parents(&self, columns: &[Column]) -> Vec<String> {
        let Some(filled) = &self.filled_keys else { return Vec::new() };
        let stored = BTreeSet::from_iter(columns.iter().map(|column| name_key(&column.name)));
        let names = BTreeSet::from_iter(self.json_keys.keys().chain(&stored).cloned());
        let has_members = |prefix: String| {
            names.range(prefix.clone()..).next().is_some_and(|it| it.starts_with(&prefix))
        };
        let is_idle = |key: &&String| !filled.contains(*key) && !stored.contains(*key);
        let keys = self.json_keys.keys().filter(is_idle);
        keys.filter(|key| has_members(format!("{key}_"))).cloned().collect()
    }

    /// The columns that only such a key has anything for.
    pub fn members_of_null_keys<'a>(
        &self,
        columns: &'a [Column],
    ) -> impl Iterator<Item = &'a String> {
        let prefixes = Vec::from_iter(self.null_parents(columns).into_iter().map(|it| it + "_"));
        let is_member = |key: String| {
            !self.json_keys.contains_key(&key) && prefixes.iter().any(|it| key.starts_with(it))
        };
        let names = columns.iter().map(|column| &column.name);
        Vec::from_iter(names.filter(|name| is_member(name_key(name)))).into_iter()
    }

    /// The key under which a header's values are gathered. Files may spell one column differently.
    fn key_for(&mut self, name: &str, file: &FileInfo) -> String {
        let key = name_key(name);
        if self.columns.contains_key(&key) {
            return key;
        }
        let first = self.spellings.entry(loose_name_key(name)).or_insert_with(|| key.clone());
        let is_another =
            file.columns.is_empty() || file.columns.iter().any(|it| name_key(it) == *first);
        if is_another { key } else { first.clone() }
    }

    pub fn evidence(&self) -> &BTreeMap<String, Evidence> {
        &self.evidence
    }

    /// Whether each file has one way to write a column, though it may not be that of the others.
    pub fn is_settled(&self, key: &str) -> bool {
        let mut doubts = self.doubts.iter().filter(|(((other, _), _), _)| other == key);
        !self.inconsistent.contains(key)
            && doubts.all(|(_, clues)| self.evidence[key].settle(clues, key).is_ok())
    }
}

fn look_at(
    table: &Table<'_>,
    reading: &ReadOptions,
    options: &MappingOptions,
    focus: &Focus,
) -> Surveyed {
    let rows: Vec<_> = (0..table.len() as u32).collect();
    let profile = |(column, name): (usize, &String)| match focus(name) {
        Depth::Skip => (name.clone(), Profile::default()),
        depth => (
            name.clone(),
            Profile::of(table, column, &rows, &reading.spelling(name), depth == Depth::Thorough),
        ),
    };
    let mut columns = Vec::from_iter(table.columns().iter().enumerate().map(profile));
    let own_types = &table.file().own_types;
    if table.is_empty() {
        let declared =
            |name: &String| Some((name.clone(), Profile::of_type(*own_types.get(name)?)));
        columns.extend(table.file().columns.iter().filter_map(declared));
    }
    let misfit = table
        .ragged()
        .first()
        .map(|it| (it.rows_before, table.lines().at(it.span.start), table.complaint_about(it)));
    let cells = (0..table.len()).take_while(|_| reading.flatten).flat_map(|row| table.cells(row));
    let filled = HashSet::<_>::from_iter(
        cells.filter(|(_, cell)| !cell.raw().is_empty()).map(|(column, _)| column),
    );
    let filled = filled.into_iter().map(|column| &table.columns()[column]);
    let filled_keys = filled
        .chain(own_types.keys().filter(|_| reading.flatten))
        .map(|name| name_key(name))
        .collect();
    let surveyed = Surveyed {
        is_json: table.is_json(),
        rows: table.len(),
        misfit,
        filled_keys,
        columns,
        ..Surveyed::default()
    };
    let Some(by) = &options.partition_by else { return surveyed };

    let spelling = reading.spelling(&by.column);
    // Where a filter's values have two readings, any row may turn out to pass.
    let picked = pick(table, (options, reading), |_, _| bail!("it is not settled yet"));
    let picked = picked.map_or(rows.clone(), |picked| picked.rows);
    let partitions_if = |order| {
        let mut partitioner = Partitioner::new(table, (by, options), &spelling, order);
        picked.iter().for_each(|&row| _ = partitioner.find(table, row as usize));
        let names = partitioner.names.clone();
        // The other rows too show how the file writes its dates.
        if picked.len() < rows.len() {
            (0..table.len()).for_each(|row| _ = partitioner.find(table, row));
        }
        (partitioner.clues().clone(), names)
    };
    let (partition_clues, names) = partitions_if(DateOrder::DayFirst);
    let other_names = match partition_clues.has(Clue::DoubtfulDate) {
        true => partitions_if(DateOrder::MonthFirst).1,
        false => names.clone(),
    };
    Surveyed { partitions: [names, other_names], partition_clues, ..surveyed }
}
