//! Matching the files to the record: which are loaded, which carry on, which are new, and which unclear.
//!
//! The table in `docs/load.md` is the rule. Each recorded version stands for at most one of the files:
//! the one at its path if that agrees with it, and otherwise one that it may have been moved to.

mod known;
mod names;
mod prints;
mod task;

pub(super) use names::find_rows_to_replace;
pub(super) use task::Task;

use self::{
    known::{Known, stem},
    prints::{Print, prints_of},
    task::{Past, move_to},
};
use super::{Doubt, LoadOptions, Mode, UnclearFile, job::Report, tables::Partition};
use crate::{
    db::blocking,
    read::{Files, Origin, base_name},
    record::{LoadedFile, Stamp, Tally},
};
use anyhow::Result;
use foldhash::{HashMap, HashSet};
use std::{fs, path::Path, sync::Arc};
use tokio_util::sync::CancellationToken;

const MOST_FILES_NAMED: usize = 20;

/// What a load has to do.
pub(super) struct Work {
    /// The files that have rows to load, and a task for each.
    pub files: Files,
    pub tasks: Vec<Task>,
    /// The entries of skipped files that have moved, or have a new stamp.
    pub refreshed: Vec<(Partition, LoadedFile)>,
    /// For a load that replaces files, all that it has not replaced by their paths.
    others: Known,
}

pub(super) struct Matcher<'a> {
    pub options: &'a LoadOptions,
    pub again: Option<u64>,
    pub report: &'a Report,
    pub cancel: &'a CancellationToken,
}

/// A file that is to be judged.
struct Candidate {
    path: Box<str>,
    stamp: Option<Stamp>,
    /// The version that it is.
    version: Option<usize>,
    print: Option<Box<Print>>,
    is_skipped: bool,
}

/// The rows that the table has or is about to get, by the hash of a whole file.
#[derive(Default)]
struct Contents<'a> {
    paths: HashMap<u64, &'a str>,
    /// With the version, if it is a recorded one.
    names: HashMap<(u64, &'a str), Option<usize>>,
}

impl<'a> Contents<'a> {
    /// Gives an earlier file that has the same rows and name, and the path of any with the same rows.
    fn add(
        &mut self,
        hash: u64,
        path: &'a str,
        version: Option<usize>,
    ) -> (Option<Option<usize>>, Option<&'a str>) {
        let namesake = self.names.get(&(hash, stem(path))).copied();
        self.names.entry((hash, stem(path))).or_insert(version);
        (namesake, self.paths.insert(hash, path))
    }
}

/// Each file once, with its path from the root. A link keeps its own name.
fn candidates(files: Files) -> Result<(Files, Vec<Candidate>)> {
    let (mut seen, mut folders, mut candidates) =
        (HashSet::default(), HashMap::default(), Vec::new());
    let files = files.retain(|origin| {
        let (mut path, mut stamp) = (origin.name(), None);
        if let Origin::Path(given) = origin {
            let folder = given.parent().filter(|it| !it.is_empty()).unwrap_or(Path::new("."));
            if !folders.contains_key(folder) {
                folders.insert(
                    folder.to_owned(),
                    fs::canonicalize(folder).unwrap_or(folder.to_owned()),
                );
            }
            let whole = folders[folder].join(given.file_name().unwrap_or_default());
            if !seen.insert(xxhash_rust::xxh3::xxh3_128(whole.as_os_str().as_encoded_bytes())) {
                return false;
            }
            (path, stamp) = (
                whole.display().to_string(),
                fs::metadata(given).ok().as_ref().and_then(Stamp::of),
            );
        }
        candidates.push(Candidate {
            path: path.as_str().into(),
            stamp,
            version: None,
            print: None,
            is_skipped: false,
        });
        true
    });
    Ok((files, candidates))
}

impl Matcher<'_> {
    pub async fn work(&self, files: Files, entries: Vec<(Partition, LoadedFile)>) -> Result<Work> {
        let (files, mut candidates) = blocking(move || candidates(files)).await?;
        let mut known = Known::new(entries, self.options.partition_by.is_none());
        self.report.summary().files = candidates.len();
        if matches!(self.options.mode, Mode::Append | Mode::ReplaceFiles) {
            for file in &mut candidates {
                let is_untouched = |&version: &usize| {
                    file.stamp.is_some()
                        && known.first(version).stamp == file.stamp
                        && self.may_skip(&known, version, &file.path)
                };
                file.version = known.at(&file.path).find(is_untouched);
                file.is_skipped = file.version.inspect(|&version| known.take(version)).is_some();
            }
            self.read(&files, &mut candidates, &known).await?;
            self.match_in_place(&mut candidates, &mut known);
            self.match_moved(&files, &mut candidates, &mut known).await;
            self.judge(&files, &mut candidates, &known)?;
        }
        Ok(self.conclude(files, candidates, known))
    }

    /// Whether a version counts. A load of files that were loaded before counts only what it began itself.
    fn counts(&self, known: &Known, version: usize) -> bool {
        let is_its_own =
            known.first(version).again == self.again && self.options.mode == Mode::Append;
        !known.is_taken(version)
            && (!self.options.again || is_its_own || known.is_half_loaded(version))
    }

    fn may_skip(&self, known: &Known, version: usize, path: &str) -> bool {
        let is_alone =
            self.options.mode == Mode::Append || known.at(path).all(|other| other == version);
        known.is_finished(version)
            && is_alone
            && (known.is_taken(version) || self.counts(known, version))
    }

    async fn read(&self, files: &Files, candidates: &mut [Candidate], known: &Known) -> Result<()> {
        if candidates.len() == 1 && known.versions.is_empty() && self.options.mode == Mode::Append {
            return Ok(());
        }
        let mut is_due = candidates.iter().map(|file| !file.is_skipped);
        let files = files.clone().retain(|_| is_due.next() == Some(true));
        let paths = Vec::from_iter(
            candidates.iter().filter(|file| !file.is_skipped).map(|file| &*file.path),
        );
        let prints = if paths.is_empty() {
            Vec::new()
        } else {
            prints_of(files, &paths, known, self.cancel).await?
        };
        let due = candidates.iter_mut().filter(|file| !file.is_skipped);
        Ok(due.zip(prints).for_each(|(file, print)| file.print = Some(print)))
    }

    fn match_in_place(&self, candidates: &mut [Candidate], known: &mut Known) {
        for file in candidates {
            let Some(print) = &file.print else { continue };
            // Format 1 knew a file by its name alone.
            let places = [&*file.path, base_name(&file.path)];
            let versions = print
                .marks
                .iter()
                .flat_map(|mark| places.map(|path| known.at_with(path, mark.hash)))
                .flatten();
            let agreeing = versions
                .filter(|&it| self.counts(known, it) && print.agrees_with(&known.versions[it]));
            file.version =
                agreeing.max_by_key(|&it| (known.is_half_loaded(it), known.first(it).mark.rows));
            file.version.inspect(|&version| known.take(version));
        }
    }

    async fn match_moved(&self, files: &Files, candidates: &mut [Candidate], known: &mut Known) {
        let unmatched =
            candidates.iter().filter(|file| file.version.is_none()).flat_map(|file| &file.print);
        let marks: HashSet<_> = unmatched
            .flat_map(|print| print.marks.iter().chain(&print.cut_marks))
            .map(|mark| mark.hash)
            .collect();
        let mut elsewhere = HashMap::default();
        for version in 0..known.versions.len() {
            let entry = known.first(version);
            if !marks.contains(&entry.mark.hash) || !self.counts(known, version) {
                continue;
            }
            let there = fs::metadata(&*entry.path)
                .ok()
                .filter(|file| file.is_file() && Path::new(&*entry.path).is_absolute());
            let is_there = match there {
                None => false,
                Some(file) if entry.stamp.is_some() && Stamp::of(&file) == entry.stamp => true,
                Some(_) => {
                    if !elsewhere.contains_key(&entry.path) {
                        let file = Files::new([&*entry.path]).with(files.options.clone());
                        let print = prints_of(file, &[&entry.path], known, self.cancel)
                            .await
                            .ok()
                            .and_then(|mut it| it.pop());
                        elsewhere.insert(entry.path.clone(), print.unwrap_or_default());
                    }
                    elsewhere[&entry.path].agrees_with(&known.versions[version])
                }
            };
            // A half-loaded file may well be mended in a copy.
            if !is_there
                || (known.is_half_loaded(version) && self.options.file_name_column.is_none())
            {
                known.set_free(version);
            }
        }
        // A file that is exactly a version comes before one that extends it.
        for must_be_whole in [true, false] {
            for file in candidates.iter_mut().filter(|file| file.version.is_none()) {
                let Some(print) = &file.print else { continue };
                let is_it = |known: &Known, version: usize| {
                    let (entry, is_whole) =
                        (known.first(version), known.first(version).mark == print.whole.prefix);
                    // Format 1 cannot say whether its file is still where it was.
                    let may_have_moved = !entry.is_from_format_1
                        || stem(&entry.path) == stem(&file.path)
                        || (is_whole && self.options.file_name_column.is_none());
                    may_have_moved
                        && (is_whole || !must_be_whole)
                        && print.agrees_with(&known.versions[version])
                };
                file.version =
                    print.marks.iter().rev().find_map(|mark| known.take_free(mark.hash, is_it));
            }
        }
    }

    /// Skips the files that are loaded, and fails at the first that is unclear.
    fn judge(&self, files: &Files, candidates: &mut [Candidate], known: &Known) -> Result<()> {
        let (options, mut contents) = (self.options, Contents::default());
        let is_unmatched = |file: &Candidate| file.version.is_none() && file.print.is_some();
        if candidates.iter().any(is_unmatched) {
            for version in (0..known.versions.len()).filter(|&it| known.is_finished(it)) {
                contents.add(
                    known.first(version).mark.hash,
                    &known.first(version).path,
                    Some(version),
                );
            }
        }
        for (Candidate { path, version, print, is_skipped, .. }, origin) in
            candidates.iter_mut().zip(files.origins())
        {
            let Some(whole) = print.as_ref().map(|print| print.whole.prefix) else { continue };
            let (copy_of, twin) = contents.add(whole.hash, path, None);
            let corrects = options.mode == Mode::ReplaceFiles && known.at(path).next().is_some();
            match (*version, copy_of) {
                (Some(version), _) => {
                    *is_skipped =
                        known.first(version).mark == whole && self.may_skip(known, version, path)
                }
                _ if whole.rows == 0 => {
                    *is_skipped = options.mode == Mode::ReplaceFiles && !options.allow_empty
                }
                _ if options.again || corrects => {}
                // With no print, it counts as that version and changes nothing of it.
                (_, Some(original)) => (*version, *print, *is_skipped) = (original, None, true),
                _ => {
                    let twin = twin.filter(|_| options.file_name_column.is_none());
                    let print = print.as_deref().filter(|_| options.mode == Mode::Append);
                    let doubt = print.and_then(|print| self.doubt_about(path, print, twin, known));
                    doubt
                        .map_or(Ok(()), |doubt| Err(UnclearFile { file: origin.name(), doubt }))?;
                }
            }
        }
        Ok(())
    }

    fn doubt_about(
        &self,
        path: &str,
        print: &Print,
        twin: Option<&str>,
        known: &Known,
    ) -> Option<Doubt> {
        let is_left = |&version: &usize| !known.is_taken(version);
        let was_cut =
            |hash| known.at_with(path, hash).any(|it| is_left(&it)) || known.has_free(hash);
        if let Some(cut) = print.cut_marks.iter().find(|cut| was_cut(cut.hash)) {
            return Some(Doubt::HalfWrittenRow(cut.rows));
        }
        // Format 1 kept no sample of a file's rows.
        let old = known
            .at(base_name(path))
            .filter(|&it| known.first(it).is_from_format_1 && known.is_half_loaded(it));
        let overlaps = Vec::from_iter(print.overlaps.iter().copied().chain(old).filter(is_left));
        match twin {
            _ if overlaps.iter().any(|&version| known.is_half_loaded(version)) => {
                Some(Doubt::ChangedInside)
            }
            _ if self.options.allow_overlap => None,
            Some(twin) => Some(Doubt::SameRows(twin.to_owned())),
            None => overlaps.first().map(|_| Doubt::Overlap),
        }
    }

    fn conclude(&self, files: Files, candidates: Vec<Candidate>, mut known: Known) -> Work {
        let (mut tasks, mut refreshed, mut skipped) = (Vec::new(), Vec::new(), 0);
        let (mut candidates, no_partitions) =
            (candidates.into_iter(), Arc::<[Partition]>::from([Partition::default()]));
        let files = files.retain(|origin| {
            let Some(file) = candidates.next() else { return false };
            let carries_on = file.is_skipped || self.options.mode == Mode::Append;
            if let Some(version) = file.version.filter(|_| carries_on) {
                self.count_earlier(&known, version);
            }
            if !file.is_skipped {
                let past = self.past_of(&file, &mut known);
                let id = past
                    .as_ref()
                    .and_then(|past| past.earlier.first())
                    .map_or_else(|| known.new_id(&file.path), |(_, entry)| entry.id);
                tasks.push(Task {
                    id,
                    path: file.path,
                    stamp: file.stamp,
                    partitions: no_partitions.clone(),
                    past,
                });
                return true;
            }
            let what = match (file.version, &file.print) {
                (None, Some(print)) if print.whole.prefix.rows == 0 => "has no rows",
                (None, _) => "has the rows of another file of its name",
                (Some(version), _) if known.has_moved(version, &file.path) => {
                    "is already loaded from another path"
                }
                _ => "is already loaded",
            };
            skipped += 1;
            self.report.note(match skipped {
                ..=MOST_FILES_NAMED => format!("{} {what}, and was skipped", origin.name()),
                _ => "more files were skipped".to_owned(),
            });
            if let Some((version, print)) = file.version.zip(file.print) {
                let entry = known.first(version);
                if entry.path != file.path || entry.stamp != file.stamp || entry.is_from_format_1 {
                    refreshed.extend(known.refresh(version, |entry| {
                        move_to(entry, &file.path, file.stamp);
                        entry.advance(&print.whole);
                    }));
                }
            }
            false
        });
        let others = if self.options.mode == Mode::ReplaceFiles { known } else { Known::default() };
        Work { files, tasks, refreshed, others }
    }

    fn count_earlier(&self, known: &Known, version: usize) {
        let (mut tally, mut summary) = (Tally::default(), self.report.summary());
        known.versions[version].iter().for_each(|(_, entry)| tally += entry.tally);
        summary.already_loaded += tally.loaded;
        *if known.is_half_loaded(version) {
            &mut summary.rejected
        } else {
            &mut summary.already_rejected
        } += tally.rejected;
    }

    fn past_of(&self, file: &Candidate, known: &mut Known) -> Option<Box<Past>> {
        let mut past = Past::default();
        let is_replaced = |&version: &usize| match self.options.mode {
            Mode::Replace => false,
            Mode::Upsert | Mode::ReplaceFiles => !known.is_taken(version),
            // Whoever loads a file again has given up the half of it that was loaded.
            Mode::Append => {
                self.options.again && !known.is_taken(version) && known.is_half_loaded(version)
            }
        };
        let old = known.at(base_name(&file.path)).filter(|_| self.options.mode == Mode::Append);
        let mut replaced = Vec::from_iter(known.at(&file.path).chain(old).filter(is_replaced));
        match file.version {
            Some(version) if self.options.mode == Mode::Append => {
                past.earlier = known.versions[version].clone()
            }
            version => replaced.extend(version),
        }
        replaced.into_iter().for_each(|version| known.replace(version, &mut past));
        (!past.earlier.is_empty() || !past.replaced.is_empty()).then(|| Box::new(past))
    }
}
