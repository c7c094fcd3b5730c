//! What to do with each file: skip it, carry it on, load it as new, or ask. The table in
//! `docs/load.md` is the rule.

mod known;
mod matching;
mod names;
mod prints;
mod task;

pub(super) use known::Entries;
pub(super) use names::find_rows_to_replace;
pub(super) use task::Tasks;

use self::{
    known::{Known, stem},
    matching::{Candidate, Matching, Read},
    task::{Past, Task, move_to},
};
use super::{Doubt, LoadOptions, Mode, UnclearFile, report::Report};
use crate::{
    mapping::Partition,
    read::{Files, Origin, base_name},
    record::{LoadedFile, Tally},
};
use anyhow::Result;
use foldhash::HashMap;
use std::{mem, num::NonZeroU64, path::Path, sync::Arc};
use tokio_util::sync::CancellationToken;

const MOST_FILES_NAMED: usize = 20;

/// What a load has to do.
pub(super) struct Work {
    /// The files that have rows to load, and a task for each.
    pub files: Files,
    pub tasks: Tasks,
    /// The entries of skipped files that have moved, or have a new stamp.
    pub refreshed: Entries,
    /// Entries for the files whose rows another has brought.
    pub copies: Vec<LoadedFile>,
    /// The record, if files are to be replaced.
    known: Known,
}

enum Decision {
    Load,
    /// It is this version.
    Skip(usize),
    /// Another file of its name has its rows: this version, or one that is about to be loaded.
    Copy(Option<usize>),
    Empty,
}

/// # Errors
///
/// An [`UnclearFile`], or if a file cannot be read.
pub(super) async fn work_for(
    (files, entries): (Files, Entries),
    (options, again): (&LoadOptions, Option<NonZeroU64>),
    report: &Report,
    cancel: &CancellationToken,
) -> Result<Work> {
    let known = Known::new(entries, options.partition_by.is_none());
    let mut matching = Matching::new(files, known, options, again, cancel).await?;
    let candidates = mem::take(&mut matching.candidates);
    report.summary().files = candidates.len();
    let decisions = decide(&matching, &candidates)?;
    Ok(conclude(matching, candidates.into_iter().zip(decisions), report))
}

/// Whole files' rows that the table has or is about to get, where more than one file has them.
struct Twins<'a> {
    /// In order, and as often as they occur.
    hashes: Vec<u64>,
    /// With whether the file is half loaded, and its hash therefore only of its start.
    paths: HashMap<u64, (&'a str, bool)>,
    /// With the version, if it is a recorded one.
    names: HashMap<(u64, &'a str), (&'a str, Option<usize>)>,
}

impl<'a> Twins<'a> {
    fn add(&mut self, hash: u64, path: &'a str, version: Option<usize>) {
        if self.hashes.get(self.hashes.partition_point(|&it| it < hash) + 1) == Some(&hash) {
            self.names.entry((hash, stem(path))).or_insert((path, version));
            self.paths.entry(hash).or_insert((path, false));
        }
    }
}

fn decide(matching: &Matching, candidates: &[Candidate]) -> Result<Vec<Decision>> {
    let Matching { known, options, .. } = matching;
    let read = || {
        candidates
            .iter()
            .filter_map(|file| if let Candidate::Other(read) = file { Some(read) } else { None })
    };
    let finished =
        || known.versions().filter(|&it| known.is_finished(it) && !known.is_all_rejected(it));
    let hashes =
        finished().map(|it| known.first(it).mark.hash).chain(read().map(|file| file.whole.hash));
    let has_unmatched = read().any(|file| file.version.is_none());
    let mut twins = Twins {
        hashes: hashes.take_while(|_| has_unmatched).collect(),
        paths: HashMap::default(),
        names: HashMap::default(),
    };
    twins.hashes.sort_unstable();
    if has_unmatched {
        finished()
            .for_each(|it| twins.add(known.first(it).mark.hash, &known.first(it).path, Some(it)));
        for file in read().filter(|file| file.version.is_some_and(|it| !known.is_all_rejected(it)))
        {
            twins.add(file.whole.hash, &file.path, None);
        }
        let half_loaded = known.versions().filter(|&it| {
            known.is_taken(it) && known.is_half_loaded(it) && !known.is_all_rejected(it)
        });
        twins.paths.extend(
            half_loaded.map(|it| (known.first(it).mark.hash, (&*known.first(it).path, true))),
        );
    }

    let mut decisions = Vec::with_capacity(candidates.len());
    for (candidate, origin) in candidates.iter().zip(matching.files.origins()) {
        let file = match candidate {
            Candidate::Untouched(version) => {
                decisions.push(Decision::Skip(*version));
                continue;
            }
            Candidate::Other(file) => file,
        };
        let whole = file.whole;
        let replaces = options.mode == Mode::ReplaceFiles;
        let other_sheet = || {
            let other = known.unsure_sheet(&file.path, matches!(origin, Origin::Sheet(_)));
            other.filter(|_| known.at(&file.path).next().is_none())
        };
        // The folders of one tree, such as one for each shop, have files of one name.
        let is_in_a_tree = matches!(origin, Origin::Member(_))
            || matching.files.options.glob.as_ref().is_some_and(|it| it.contains('/'));
        let is_its_neighbour = |path, version: Option<usize>| {
            is_in_a_tree
                && version.is_none_or(|it| known.is_taken(it))
                && are_apart(path, &file.path)
        };
        decisions.push(match (file.version, twins.names.get(&(whole.hash, stem(&file.path)))) {
            (Some(it), _) if known.first(it).mark == whole && matching.may_skip(it, &file.path) => {
                Decision::Skip(it)
            }
            _ if whole.rows == 0 && replaces && !options.allow_empty => Decision::Empty,
            (Some(_), _) => Decision::Load,
            _ if whole.rows == 0
                || options.again
                || (replaces && known.at(&file.path).next().is_some()) =>
            {
                Decision::Load
            }
            _ if let Some(other) = other_sheet() => {
                let doubt = Doubt::UnsureSheet(known.first(other).path.to_string());
                Err(UnclearFile { file: origin.name(), doubt })?
            }
            (_, Some(&(path, original))) if !is_its_neighbour(path, original) => {
                Decision::Copy(original)
            }
            (_, Some(&(path, _))) if !options.allow_overlap => {
                Err(UnclearFile { file: origin.name(), doubt: Doubt::SameRows(path.to_owned()) })?
            }
            _ => {
                let doubt = doubt_about(file, &twins, matching).filter(|_| !replaces);
                doubt.map_or(Ok(()), |doubt| Err(UnclearFile { file: origin.name(), doubt }))?;
                twins.add(whole.hash, &file.path, None);
                Decision::Load
            }
        });
    }
    Ok(decisions)
}

/// Whether two files are in different folders. One that is zipped has not left its own.
fn are_apart(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|path| Path::new(path).parent().unwrap_or(Path::new("")));
    let is_in = |inner: &Path, outer| inner.is_file() && inner.parent() == Some(outer);
    !(one == other || one.is_empty() || is_in(one, other) || is_in(other, one))
}

/// Why a file that is no version may not be new either.
fn doubt_about(
    file: &Read,
    twins: &Twins<'_>,
    Matching { known, options, .. }: &Matching,
) -> Option<Doubt> {
    let (path, print) = (&file.path, file.print());
    let is_left = |&version: &usize| !known.is_taken(version);
    let was_cut = |hash| known.at_with(path, hash).any(|it| is_left(&it)) || known.has_free(hash);
    if let Some(cut) = print.cut_marks.iter().find(|cut| was_cut(cut.hash)) {
        return Some(Doubt::HalfWrittenRow(cut.rows));
    }
    let old = known.old_namesakes(path).filter(|&it| known.is_half_loaded(it));
    let overlaps = Vec::from_iter(print.overlaps.iter().copied().chain(old).filter(is_left));
    let twin = |hash| twins.paths.get(&hash).filter(|_| options.file_name_column.is_none());
    let begun = print
        .marks
        .iter()
        .find_map(|mark| twin(mark.hash).filter(|(_, is_half_loaded)| *is_half_loaded));
    match (twin(file.whole.hash), begun) {
        _ if overlaps.iter().any(|&version| known.is_half_loaded(version)) => {
            Some(Doubt::ChangedInside)
        }
        _ if options.allow_overlap => None,
        (Some((other, false)), _) => Some(Doubt::SameRows(other.to_string())),
        (_, Some((other, _))) => Some(Doubt::SameStart(other.to_string())),
        _ => overlaps.first().map(|_| Doubt::Overlap),
    }
}

fn conclude(
    matching: Matching,
    mut decided: impl ExactSizeIterator<Item = (Candidate, Decision)>,
    report: &Report,
) -> Work {
    let Matching { files, mut known, still_there, options, .. } = matching;
    let (mut tasks, mut refreshed, mut copies, mut skipped) =
        (Vec::with_capacity(decided.len()), Entries::new(), Vec::new(), 0);
    let no_partitions = Arc::<[Partition]>::from([Partition::default()]);
    let files = files.retain(|origin| {
        let Some((candidate, decision)) = decided.next() else { return false };
        let what = match (candidate, decision) {
            (Candidate::Other(file), Decision::Load) => {
                let Read { path, stamp, version, .. } = *file;
                // The original keeps its start, so that it is not taken for new.
                if let Some(original) =
                    version.filter(|it| still_there.contains(it)).map(|it| known.first(it))
                {
                    copies.push(LoadedFile {
                        id: known.new_id(&original.path),
                        stamp: None,
                        ..original.clone()
                    });
                }
                version
                    .filter(|_| options.mode == Mode::Append)
                    .inspect(|&it| _ = count_earlier(&known, it, report));
                if let Some(before) =
                    version.map(|it| &known.first(it).path).filter(|it| stem(it) != stem(&path))
                {
                    report.note(format!(
                        "{} begins with the rows of {before}, and is taken for that file",
                        origin.name()
                    ));
                }
                let past = past_of(&path, version, &mut known, &options);
                let id = version
                    .filter(|_| options.mode == Mode::Append)
                    .map_or_else(|| known.new_id(&path), |it| known.first(it).id);
                tasks.push(Box::new(Task {
                    id,
                    path,
                    stamp,
                    partitions: no_partitions.clone(),
                    is_month_first: None,
                    past,
                }));
                return true;
            }
            (Candidate::Other(file), Decision::Copy(original)) => {
                let tally = original.map_or_default(|it| count_earlier(&known, it, report));
                let copy = copies.push_mut(LoadedFile {
                    id: known.new_id(&file.path),
                    tally,
                    ..LoadedFile::default()
                });
                update(copy, &file);
                "has the rows of a file of its name that is already loaded"
            }
            (Candidate::Other(file), Decision::Skip(version)) => {
                count_earlier(&known, version, report);
                let entry = known.first(version);
                if entry.path != file.path || entry.stamp != file.stamp || entry.is_from_format_1 {
                    for moved in known.entries(version) {
                        update(&mut refreshed.push_mut(moved.clone()).1, &file);
                    }
                }
                let has_moved = ![&file.path, base_name(&file.path)].contains(&&*entry.path);
                if has_moved { "is already loaded from another path" } else { "is already loaded" }
            }
            (_, Decision::Skip(version)) => {
                count_earlier(&known, version, report);
                "is already loaded"
            }
            _ => "has no rows",
        };
        skipped += 1;
        report.note(match skipped {
            ..=MOST_FILES_NAMED => format!("{} {what}, and was skipped", origin.name()),
            _ => "more files were skipped".to_owned(),
        });
        false
    });
    let known = if options.mode == Mode::ReplaceFiles { known } else { Known::default() };
    Work { files, tasks, refreshed, copies, known }
}

fn update(entry: &mut LoadedFile, file: &Read) {
    move_to(entry, &file.path, file.stamp);
    entry.advance(&file.print().whole);
}

/// Adds what earlier runs did with a version to the summary, and gives it.
fn count_earlier(known: &Known, version: usize, report: &Report) -> Tally {
    let (mut tally, summary) = (Tally::default(), &mut *report.summary());
    known.entries(version).iter().for_each(|(_, entry)| tally += entry.tally);
    summary.already_loaded += tally.loaded;
    summary.dropped += tally.dropped;
    let rejected = if known.is_half_loaded(version) {
        &mut summary.rejected
    } else {
        &mut summary.already_rejected
    };
    *rejected += tally.rejected;
    tally
}

fn past_of(
    path: &str,
    version: Option<usize>,
    known: &mut Known,
    options: &LoadOptions,
) -> Option<Box<Past>> {
    let mut past = Past::default();
    let is_replaced = |&version: &usize| match options.mode {
        Mode::Replace | Mode::Upsert | Mode::ReplaceFiles => !known.is_taken(version),
        // Whoever loads a file again has given up the half of it that was loaded.
        Mode::Append => options.again && !known.is_taken(version) && known.is_half_loaded(version),
    };
    let old = known.old_namesakes(path).filter(|_| options.mode == Mode::Append);
    let mut replaced = Vec::from_iter(known.near(path).into_iter().chain(old).filter(is_replaced));
    match version {
        Some(version) if options.mode == Mode::Append => {
            past.carry_on(known.entries(version).to_vec())
        }
        version => replaced.extend(version),
    }
    replaced.into_iter().for_each(|version| known.replace(version, &mut past));
    (!past.earlier.is_empty() || !past.replaced.is_empty()).then(|| Box::new(past))
}
