//! Which names may become a SQLite file.

use super::Target;
use crate::Remedy;
use anyhow::{Result, bail, ensure};
use std::path::{Path, is_separator};

const SQLITE_EXTENSIONS: [&str; 4] = ["db", "db3", "sqlite", "sqlite3"];
const OTHER_EXTENSIONS: [&str; 39] = [
    "7z", "accdb", "arrow", "avro", "bz2", "csv", "dbf", "ddb", "duckdb", "feather", "gz", "h5",
    "html", "ipc", "json", "jsonl", "lz4", "mdb", "mdf", "ndjson", "ods", "orc", "parquet", "pdf",
    "psv", "sql", "tar", "tgz", "toml", "tsv", "txt", "xls", "xlsb", "xlsm", "xlsx", "xml", "xz",
    "zip", "zst",
];
const SMALLEST_DATABASE: u64 = 512;

/// Refuses what is plainly not a SQLite file.
pub(super) fn check(text: &str) -> Result<()> {
    // SQLite judges the content. Closing the file here would drop this process's locks on it.
    let existing = std::fs::metadata(text).ok();
    if existing.as_ref().is_some_and(|it| it.is_file() && it.len() >= SMALLEST_DATABASE) {
        return Ok(());
    }
    ensure!(text != ":memory:", "a database in memory would be gone at the end: name a file");
    ensure!(
        !text.trim().is_empty() && !Target::may_hold_password(text) && !is_like_a_server(text),
        "the target must be a SQLite file's path, a postgres:// URL, PostgreSQL's keyword=value pairs, or {}. If it is a file, start its path with ./",
        if cfg!(feature = "sql-server") {
            "a connection string with Server="
        } else {
            "with the feature sql-server a connection string"
        }
    );
    let fault = match existing {
        _ if text == "-" => "stands for standard output, which cannot hold a database",
        _ if text.ends_with(is_separator) => "is a folder, not a database",
        Some(existing) if existing.is_dir() => "is a folder, not a database",
        Some(existing) if !existing.is_file() || existing.len() > 0 => "is not a database",
        _ if has_extension(text, &OTHER_EXTENSIONS) => {
            "is named as another format, but would be a SQLite database"
        }
        _ => return Ok(()),
    };
    bail!(Remedy::Target.helps(format!("{text:?} {fault}")))
}

/// Whether it is like `user=42/data.db`, though it opens as a keyword string does.
pub(super) fn is_in_keyed_folder(text: &str) -> bool {
    let folder = text.split_once(is_separator).map_or("", |(folder, _)| folder);
    !folder.is_empty()
        && !folder.ends_with('=')
        && !folder.contains(char::is_whitespace)
        && has_extension(text, &SQLITE_EXTENSIONS)
}

/// Whether it starts at the root, at a drive, or with `./` or `../`.
pub(super) fn is_anchored(text: &str) -> bool {
    let Some((first, rest)) = text.split_once(is_separator) else { return false };
    matches!(first.as_bytes(), b"" | b"." | b".." | [_, b':']) && !rest.starts_with('/')
}

fn is_like_a_server(text: &str) -> bool {
    let name = text.rsplit(is_separator).next().unwrap_or(text);
    let has_scheme =
        text.split_once(':').is_some_and(|(scheme, _)| scheme.chars().all(char::is_alphabetic));
    let has_pairs = name.contains('=') && name.contains([' ', ';']);
    let has_marks = text.contains([':', '@']) || name.contains('=');
    !is_anchored(text)
        && (has_scheme || has_pairs || (has_marks && !has_extension(text, &SQLITE_EXTENSIONS)))
}

fn has_extension(text: &str, extensions: &[&str]) -> bool {
    (Path::new(text.trim_end()).extension())
        .is_some_and(|found| extensions.iter().any(|it| found.eq_ignore_ascii_case(it)))
}
