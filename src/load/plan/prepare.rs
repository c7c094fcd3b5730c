//! From files, a target and options to a plan.
//!
//! The files are read beforehand only where something depends on all of their rows: a new table's
//! types, the partitions, JSON's keys, or whether a file is one that the record knows.

use super::{Plan, alter};
use crate::{
    Remedy,
    db::{Dialect, Pool, TableName, Target, blocking},
    load::{
        Doubt, LoadOptions, Mode, UnclearFile,
        error::plain,
        history::{Entries, Work, find_rows_to_replace, work_for},
        job::Job,
        report::{Listener, Report},
        tables::Tables,
    },
    mapping::{Partition, Rules, Survey, Surveyor, Typist},
    read::{Files, base_name, without_compression},
    record::LoadedFile,
};
use anyhow::{Context, Result, ensure};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    num::NonZeroU64,
    sync::Arc,
};
use tokio_util::sync::CancellationToken;

/// Chunks get a third of the memory. One may be there this many times over: read, indexed, cast,
/// encoded, and on its way between blocks.
const CHUNKS_IN_MEMORY: usize = 128;
const CHUNKS_FOR_EACH_PARSER: usize = 100;
/// About how many times larger short cells become, with their names around them in a rest column.
const GROWTH_BY_MARKUP: usize = 4;

/// What the program itself takes, and what each file does.
const MEMORY_FOR_THE_PROGRAM: usize = 46 << 20;
const MEMORY_PER_FILE: usize = 400;

impl Plan {
    pub(in crate::load) async fn with_notes(
        files: Files,
        target: Target,
        options: LoadOptions,
        cancel: CancellationToken,
        listener: Listener,
    ) -> Result<Self> {
        let preparation =
            Self::prepare(files, target, options, cancel.clone(), Report::new(listener));
        cancel
            .run_until_cancelled(preparation)
            .await
            .unwrap_or(Err(crate::Error::Cancelled.into()))
            .map_err(plain)
    }

    async fn prepare(
        files: Files,
        target: Target,
        options: LoadOptions,
        cancel: CancellationToken,
        report: Report,
    ) -> Result<Self> {
        options.check()?;
        target.warnings().iter().for_each(|warning| report.note(warning.clone()));
        let names = table_names(&files, target.server.dialect(), &options)?;
        let (mut files, options, mut tables, mut entries, lock, report) = blocking(move || {
            let files = files.allowing_none(options.allow_empty).spooled()?;
            let files = inputs(files, &target.database, &options)?;
            let options = if files.origins().is_empty() { options.for_no_files() } else { options };
            let mut tables = Tables::new(&target, names, &options)?;
            let lock = (!options.dry_run).then(|| take_lock(&tables, &report)).transpose()?;
            let entries = tables.discover()?;
            Ok((files, options, tables, entries, lock, report))
        })
        .await?;
        for (partition, _) in tables
            .found
            .iter()
            .filter(|(_, found)| found.is_emptied && options.mode == Mode::Append)
        {
            report.note(format!(
                "{} is empty, so no file counts as loaded",
                tables.describe(partition)
            ));
        }

        let mapping = options.mapping();
        let fixed = MEMORY_FOR_THE_PROGRAM + MEMORY_PER_FILE * files.origins().len();
        let memory = options.memory().saturating_sub(fixed).max(options.memory() / 16);
        let share =
            memory / 3 / (CHUNKS_IN_MEMORY + CHUNKS_FOR_EACH_PARSER * files.options.parsers());
        files.options.chunk_size.get_or_insert(
            share.min(1 << 20) / if mapping.has_rest() { GROWTH_BY_MARKUP } else { 1 },
        );
        let again = options.again.then(|| {
            tables
                .claims()
                .find_map(|claim| claim.again)
                .unwrap_or(NonZeroU64::MIN | fastrand::u64(..))
        });
        let is_foreign = |(partition, entry): &mut (Partition, LoadedFile)| {
            !entry.is_from_format_1 && entry.scheme != mapping.scheme(partition)
        };
        let foreign = Entries::from_iter(entries.extract_if(.., is_foreign));
        let mut work = work_for((files, entries), (&options, again), &report, &cancel).await?;

        let files = work.files.clone();
        let mut surveyor =
            Surveyor { files, options: mapping, evidence: tables.evidence(), cancel };
        let is_new = tables.example().is_none() && tables.ddl.is_none();
        let stored = tables.example().map_or_default(|it| it.columns.clone());
        let look =
            surveyor.look(is_new || options.alter, &stored, |note| report.note(note)).await?;
        // A table made from a start that was misread would be in the way of the option that helps.
        let shapes_its_table = (is_new || options.alter) && options.most_rejects() == 0;
        if let Some(error) = look.survey.early_misfit.clone().filter(|_| shapes_its_table) {
            return Err(error.into());
        }
        let parents = look.survey.null_parents(&stored);
        surveyor.options.ignore.extend(parents.iter().cloned());
        surveyor.options.null_parents = parents;

        blocking(move || {
            if options.partition_by.is_some() {
                assign_partitions(&mut work, &look.survey, &tables);
            }
            if options.mode == Mode::Append && !options.again {
                refuse_other_partitions(&work, &foreign)?;
            }
            let partitions: BTreeSet<_> =
                work.tasks.iter().flat_map(|task| task.partitions.iter().cloned()).collect();
            tables.add(partitions.iter())?;
            let existing =
                partitions.iter().find_map(|partition| tables.found[partition].schema.as_ref());
            let (server, note) = (&tables.pool.server.clone(), &|text| report.note(text));
            let typist = Typist { survey: &look.survey, surveyor: &surveyor, server, note };
            let mut columns = match (
                existing,
                partitions.first().filter(|_| tables.ddl.is_some()),
                tables.example(),
            ) {
                (Some(schema), ..) | (_, None, Some(schema)) => schema.columns.clone(),
                (_, Some(partition), _) => {
                    tables.try_to_create(partition, tables.creation(partition, &[], &[]))?.columns
                }
                _ => typist.new_table()?,
            };
            if options.alter && !partitions.is_empty() {
                columns = alter::follow(columns, &typist, (&mut tables, &partitions), &report)?;
            }
            let (files, headers) = (work.files.clone(), look.headers.clone());
            let rules = Rules::for_files(columns, look, surveyor, tables.pool.server.clone())?;
            let is_idle = partitions.is_empty() && rules.columns.is_empty();
            let shapes = if is_idle { Vec::new() } else { rules.columns_filled_by(&headers)? };
            for (filled, (_, file)) in shapes.iter().zip(&headers) {
                rules
                    .note_on_lacking(filled)
                    .into_iter()
                    .for_each(|it| report.note(it.of_file(&file.name)));
            }
            for partition in &partitions {
                tables
                    .check(partition, (&rules, &shapes), &options)
                    .with_context(|| tables.describe(partition))?;
            }
            if let Some(column) =
                rules.file_name_column().filter(|_| options.mode == Mode::ReplaceFiles)
            {
                find_rows_to_replace(&mut work, &tables, column, &options)?;
            }
            work.refreshed.sort_by(|(one, _), (other, _)| one.cmp(other));
            let job =
                Job { files, tasks: work.tasks, options, rules, tables, again, memory, report };
            Ok(Self {
                job: Arc::new(job),
                headers,
                refreshed: Arc::new(work.refreshed),
                copies: work.copies.into(),
                _lock: lock,
            })
        })
        .await
    }
}

/// A SQLite file may lie in the very folder that is loaded into it. The rejects file may not.
fn inputs(files: Files, database: &str, options: &LoadOptions) -> Result<Files> {
    ensure!(
        files.without(&options.rejects).origins().len() == files.origins().len(),
        Remedy::OtherRejects.helps("the rejects file is among the files to load")
    );
    let others =
        files.without(["", "-wal", "-shm", "-journal"].map(|it| format!("{database}{it}")));
    Ok(if others.origins().is_empty() && !options.allow_empty { files } else { others })
}

fn take_lock(tables: &Tables, report: &Report) -> Result<Box<dyn Send + Sync>> {
    let (server, on_wait) = (&tables.pool.server, || {
        report.note("waiting for another load into the same place".to_owned())
    });
    let lock = |table: &str| {
        Pool::retrying(|| server.lock(&tables.address.database, table, &on_wait))
            .with_context(|| server.describe(&tables.address.database))
    };
    // Where there is one writer, a long transaction would outlast the patience of any other load.
    let of_the_database = server.dialect().has_one_writer.then(|| lock("")).transpose()?;
    Ok(Box::new((of_the_database, lock(&tables.address.table.name)?)))
}

/// Gives each file the partitions that its rows are for, and those that have some already.
fn assign_partitions(work: &mut Work, survey: &Survey, tables: &Tables) {
    // A file with none but bad rows still needs a table to record them in.
    let any = survey
        .partitions
        .iter()
        .find_map(|(names, _)| names.first())
        .map(|name| name.as_str().into());
    let any = any.or_else(|| {
        tables.found.iter().find(|(_, found)| found.has_files).map(|(name, _)| name.clone())
    });
    let mut lists = HashMap::<BTreeSet<Partition>, Arc<[Partition]>>::new();
    for (task, (names, is_month_first)) in work.tasks.iter_mut().zip(&survey.partitions) {
        task.is_month_first = *is_month_first;
        let mut all: BTreeSet<_> = names
            .iter()
            .map(|name| name.as_str().into())
            .chain(task.entries().map(|(partition, _)| partition.clone()))
            .collect();
        all.extend(any.clone().filter(|_| all.is_empty()));
        task.partitions =
            lists.entry(all).or_insert_with_key(|all| all.iter().cloned().collect()).clone();
    }
}

/// A mark says nothing of rows that would now be sorted into partitions in another way.
fn refuse_other_partitions(work: &Work, foreign: &Entries) -> Result<()> {
    let foreign: HashSet<_> = foreign
        .iter()
        .map(|(partition, entry)| (partition, without_compression(base_name(&entry.path))))
        .collect();
    for (task, origin) in work.tasks.iter().zip(work.files.origins()) {
        let has_other_order = task.entries().any(|(_, it)| {
            it.is_month_first.zip(task.is_month_first).is_some_and(|(then, now)| then != now)
        });
        let was_there = !foreign.is_empty()
            && task
                .partitions
                .iter()
                .any(|it| foreign.contains(&(it, without_compression(base_name(&task.path)))));
        ensure!(
            !has_other_order && !was_there,
            UnclearFile { file: origin.name(), doubt: Doubt::OtherPartitions }
        );
    }
    Ok(())
}

/// What the table may be called.
fn table_names(files: &Files, dialect: &Dialect, options: &LoadOptions) -> Result<Vec<TableName>> {
    let nameless = Remedy::Table.helps("there is no one file or folder to name the table after");
    Ok(match &options.table {
        Some(name) => TableName::readings(name, dialect)?,
        None => TableName::readings_of_plain(&files.stem()?.ok_or(nameless)?, dialect),
    })
}
