//! Which recorded version each file is, if any.
//!
//! A version stands for at most one of the files: the one at its path if that agrees with it, and
//! otherwise one that it may have been moved to.

use super::{
    known::{Known, stem},
    prints::{Lookout, Print},
};
use crate::{
    db::blocking,
    load::{LoadOptions, Mode},
    read::{Files, Origin, base_name, container_of},
    record::{Prefix, Stamp},
};
use anyhow::Result;
use foldhash::{HashMap, HashSet};
use std::{fs, num::NonZeroU64, path::Path, sync::LazyLock};
use tokio_util::sync::CancellationToken;

/// One of the load's files.
pub(super) enum Candidate {
    /// It is this version, as its stamp shows.
    Untouched(usize),
    Other(Box<Read>),
}

pub(super) struct Read {
    /// From the root. A link keeps its own name.
    pub path: Box<str>,
    pub stamp: Option<Stamp>,
    /// It has no rows if nothing could depend on it.
    pub whole: Prefix,
    /// Kept only if it has met something. There may be a hundred thousand files that have not.
    print: Option<Box<Print>>,
    pub version: Option<usize>,
}

impl Read {
    pub fn print(&self) -> &Print {
        static NOTHING_MET: LazyLock<Print> = LazyLock::new(Print::default);
        self.print.as_deref().unwrap_or(&NOTHING_MET)
    }
}

pub(super) struct Matching {
    pub files: Files,
    pub candidates: Vec<Candidate>,
    pub known: Known,
    /// Half-loaded versions that are still at their paths, though a copy may carry them on.
    pub still_there: HashSet<usize>,
    pub options: LoadOptions,
    pub again: Option<NonZeroU64>,
}

pub(super) fn others(candidates: &mut [Candidate]) -> impl Iterator<Item = &mut Read> {
    candidates
        .iter_mut()
        .filter_map(|file| if let Candidate::Other(read) = file { Some(&mut **read) } else { None })
}

impl Matching {
    pub async fn new(
        files: Files,
        known: Known,
        options: &LoadOptions,
        again: Option<NonZeroU64>,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let (candidates, still_there) = Default::default();
        let mut matching =
            Self { files, candidates, known, still_there, options: options.clone(), again };
        let mut matching = blocking(move || {
            matching.list();
            Ok(matching)
        })
        .await?;
        let is_lone = matching.candidates.len() == 1 && matching.known.versions().is_empty();
        if options.mode == Mode::ReplaceFiles || (options.mode == Mode::Append && !is_lone) {
            matching.read(cancel).await?;
            matching.match_in_place();
            matching.free_the_moved(cancel).await;
            matching.match_moved();
        }
        Ok(matching)
    }

    /// Whether a version counts. A load of files that were loaded before counts only what it began itself.
    fn counts(&self, version: usize) -> bool {
        let is_its_own =
            self.known.first(version).again == self.again && self.options.mode == Mode::Append;
        !self.options.again || is_its_own || self.known.is_half_loaded(version)
    }

    fn is_open(&self, version: usize) -> bool {
        !self.known.is_taken(version) && self.counts(version)
    }

    /// Whether a file that is exactly a version has nothing left to do.
    pub fn may_skip(&self, version: usize, path: &str) -> bool {
        let is_alone = || self.known.at(path).all(|other| other == version);
        self.known.is_finished(version)
            && (self.options.mode == Mode::Append
                || (self.options.mode == Mode::ReplaceFiles && is_alone()))
    }

    /// Keeps each file once, and finds those that need not be read.
    fn list(&mut self) {
        let (mut seen, mut folders) = (HashSet::default(), HashMap::default());
        // One folder's files come in order, and need no set to show that none comes twice.
        let is_one_folder = self.files.origins().is_sorted_by(|one, next| {
            matches!((one, next), (Origin::Path(one), Origin::Path(next)) if one < next && one.parent() == next.parent())
        });
        self.candidates.reserve_exact(self.files.origins().len());
        self.files = self.files.clone().retain(|origin| {
            let (mut path, mut stamp) = (origin.name(), None);
            if let Some((given, inside)) = origin.on_disk() {
                let folder = given.parent().filter(|it| !it.is_empty()).unwrap_or(Path::new("."));
                let folder = folders
                    .entry(folder.to_owned())
                    .or_insert_with(|| fs::canonicalize(folder).unwrap_or(folder.to_owned()));
                let mut whole = folder.join(given.file_name().unwrap_or_default());
                whole.as_mut_os_string().push(inside);
                if !is_one_folder
                    && !seen
                        .insert(xxhash_rust::xxh3::xxh3_128(whole.as_os_str().as_encoded_bytes()))
                {
                    return false;
                }
                (path, stamp) = (
                    whole.display().to_string(),
                    fs::metadata(given).ok().as_ref().and_then(Stamp::of),
                );
            }
            let is_untouched = |&version: &usize| {
                stamp.is_some()
                    && self.known.first(version).stamp == stamp
                    && self.is_open(version)
                    && self.may_skip(version, &path)
            };
            let untouched = self.known.at(&path).find(is_untouched);
            let other = || {
                Candidate::Other(Box::new(Read {
                    path: path.as_str().into(),
                    stamp,
                    whole: Prefix::default(),
                    print: None,
                    version: None,
                }))
            };
            self.candidates.push(
                untouched
                    .inspect(|&it| self.known.take(it))
                    .map_or_else(other, Candidate::Untouched),
            );
            true
        });
    }

    async fn read(&mut self, cancel: &CancellationToken) -> Result<()> {
        let mut is_due = self.candidates.iter().map(|file| matches!(file, Candidate::Other(_)));
        let files = self.files.clone().retain(|_| is_due.next() == Some(true));
        let (paths, prints): (Vec<_>, Vec<_>) = others(&mut self.candidates)
            .map(|Read { path, whole, print, .. }| (&**path, (whole, print)))
            .unzip();
        let (mut places, mut seen) = (prints.into_iter(), HashSet::default());
        let keep = |print: Print| {
            let Some((whole, kept)) = places.next() else { return };
            *whole = print.whole.prefix;
            let has_met_any = !(print.marks.is_empty()
                && print.cut_marks.is_empty()
                && print.overlaps.is_empty());
            *kept = (!seen.insert(whole.hash) || has_met_any).then(|| Box::new(print));
        };
        if paths.is_empty() {
            Ok(())
        } else {
            Lookout::new(&self.known, cancel).read(files, &paths, keep).await
        }
    }

    fn match_in_place(&mut self) {
        let mut candidates = std::mem::take(&mut self.candidates);
        for Read { path, print, version, .. } in others(&mut candidates) {
            let (known, Some(print)) = (&self.known, print) else { continue };
            // Format 1 knew a file by its name alone.
            let versions = print
                .marks
                .iter()
                .flat_map(|mark| [path, base_name(path)].map(|path| known.at_with(path, mark.hash)))
                .flatten();
            let agreeing = versions.filter(|&it| self.is_open(it) && print.agrees_with(known, it));
            *version =
                agreeing.max_by_key(|&it| (known.is_half_loaded(it), known.first(it).mark.rows));
            version.inspect(|&version| self.known.take(version));
        }
        self.candidates = candidates;
    }

    /// Of the versions that some file begins with, finds those whose rows are no longer at their paths.
    async fn free_the_moved(&mut self, cancel: &CancellationToken) {
        let unmatched = others(&mut self.candidates).filter(|file| file.version.is_none());
        let marks: HashSet<_> = unmatched
            .flat_map(|file| file.print().marks.iter().chain(&file.print().cut_marks))
            .map(|mark| mark.hash)
            .collect();
        let (known, mut lookout, mut there, mut free) =
            (&self.known, None, HashMap::default(), Vec::new());
        for version in known
            .versions()
            .filter(|&it| marks.contains(&known.first(it).mark.hash) && !known.is_all_rejected(it))
        {
            let (entry, path) = (known.first(version), &*known.first(version).path);
            let container = container_of(path).filter(|it| Path::new(it).is_absolute());
            let is_there = match container.and_then(|it| Some((it, fs::metadata(it).ok()?))) {
                _ if !self.is_open(version) => continue,
                None => false,
                Some((_, file)) if entry.stamp.is_some() && Stamp::of(&file) == entry.stamp => true,
                Some((container, _)) => {
                    if !there.contains_key(path) {
                        // What cannot be read has not got the rows.
                        let mut found = Print::default();
                        if let Ok(file) = self.files.called(path, container) {
                            let lookout =
                                lookout.get_or_insert_with(|| Lookout::new(known, cancel));
                            _ = lookout.read(file, &[path], |print| found = print).await;
                        }
                        there.insert(path, found);
                    }
                    there[path].agrees_with(known, version)
                }
            };
            // A half-loaded file may well be mended in a copy.
            if !is_there
                || (known.is_half_loaded(version) && self.options.file_name_column.is_none())
            {
                free.push((version, is_there));
            }
        }
        for (version, is_there) in free {
            self.known.set_free(version);
            self.still_there.extend(is_there.then_some(version));
        }
    }

    fn match_moved(&mut self) {
        // A file that is exactly a version comes before one that extends it.
        for must_be_whole in [true, false] {
            for Read { path, print, version, .. } in
                others(&mut self.candidates).filter(|file| file.version.is_none())
            {
                let Some(print) = print else { continue };
                let corrects = self.options.mode == Mode::ReplaceFiles
                    && self.known.at(path).any(|it| !self.known.is_taken(it));
                // Rows that are labelled with another name are other rows, if the user says that overlaps are normal.
                let keeps_its_name =
                    self.options.allow_overlap && self.options.file_name_column.is_some();
                let is_it = |known: &Known, version: usize| {
                    (!must_be_whole || known.first(version).mark == print.whole.prefix)
                        && (!keeps_its_name || stem(&known.first(version).path) == stem(path))
                        && print.agrees_with(known, version)
                };
                *version = print
                    .marks
                    .iter()
                    .rev()
                    .filter(|_| !corrects)
                    .find_map(|mark| self.known.take_free(mark.hash, is_it));
            }
        }
    }
}
