//! Which files of a folder are read.

use anyhow::Result;
use globset::{GlobBuilder, GlobMatcher};
use std::{
    collections::{HashMap, HashSet},
    io::ErrorKind,
    path::{Path, PathBuf},
};
use walkdir::{DirEntry, WalkDir};

/// Office keeps a lock file called `~$name` beside a file that it has open, and Spark its markers.
pub(super) fn is_hidden(name: &str) -> bool {
    const MARKERS: [&str; 4] = ["_SUCCESS", "_metadata", "_common_metadata", "_temporary"];
    let is_numbered =
        |start| name.strip_prefix(start).is_some_and(|it: &str| it.parse::<u64>().is_ok());
    name.starts_with('.')
        || name.starts_with("~$")
        || MARKERS.contains(&name)
        || ["_committed_", "_started_"].into_iter().any(is_numbered)
}

pub(super) struct Pattern {
    glob: GlobMatcher,
    /// How many names a path that fits it has at most.
    depth: usize,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self> {
        let glob = GlobBuilder::new(text).case_insensitive(true).literal_separator(true).build()?;
        let depth = if text.contains("**") { usize::MAX } else { text.split('/').count() };
        Ok(Self { glob: glob.compile_matcher(), depth })
    }

    /// One that names no folder is for the file's own name.
    pub fn matches(&self, path: &Path) -> bool {
        self.glob.is_match(path.file_name().filter(|_| self.depth == 1).map_or(path, Path::new))
    }

    /// The files that fit it and are not hidden, in name order.
    pub fn files_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let walk = WalkDir::new(folder).min_depth(1).max_depth(self.depth).follow_links(true);
        let (mut files, is_wanted) =
            (Vec::new(), |it: &DirEntry| !is_hidden(&it.file_name().to_string_lossy()));
        for entry in walk.into_iter().filter_entry(is_wanted) {
            let path = match &entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => entry.path(),
                // A broken link is an error only if it is to be read, and a circle leads to nothing new.
                Err(error) => match (error.path(), error.io_error().map(std::io::Error::kind)) {
                    (_, None) => continue,
                    (Some(path), Some(ErrorKind::NotFound)) => path,
                    _ => return Err(anyhow::anyhow!("{error}")),
                },
            };
            let is_shown = path.file_name().is_some_and(|it| !is_hidden(&it.to_string_lossy()));
            if is_shown && self.matches(path.strip_prefix(folder)?) {
                // There may be a hundred thousand, so none keeps room to grow.
                files.push(PathBuf::from(path));
            }
        }
        files.sort();
        // A link such as `latest` may lead to a folder that is read anyway.
        let (mut are_first, mut targets) = (HashMap::new(), HashSet::new());
        files.retain(|file| {
            let parent = file.parent().unwrap_or(folder);
            *are_first.entry(parent.to_owned()).or_insert_with_key(|parent| {
                let target = parent.canonicalize().unwrap_or(parent.clone());
                targets.insert(target)
            })
        });
        Ok(files)
    }
}
