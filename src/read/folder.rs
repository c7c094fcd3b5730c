//! Which files of a folder are read.

use anyhow::Result;
use globset::{GlobBuilder, GlobMatcher};
use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

/// Office keeps a lock file called `~$name` beside a file that it has open.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with("~$")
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
        let mut files = Vec::new();
        for entry in
            walk.into_iter().filter_entry(|it| !is_hidden(&it.file_name().to_string_lossy()))
        {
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
        Ok(files)
    }
}
