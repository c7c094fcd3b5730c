//! What a load's stages know. All of it is settled before they start, but for what they report.

use super::{Summary, history::Task, rules::Rules, tables::Tables};
use crate::read::{Files, Place};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A hundred thousand files may each have something to say.
const MOST_NOTES: usize = 100;

/// A row's position has its file's number above these bits, and its own below.
const ROW_BITS: u32 = 40;

pub(super) type Listener = Box<dyn Fn(&str) + Send + Sync>;

pub(super) struct Job {
    /// The files that have rows to load.
    pub files: Files,
    /// One for each of them.
    pub tasks: Vec<Task>,
    pub rules: Rules,
    pub tables: Tables,
    /// Names this load in the record, if it loads files again.
    pub again: Option<u64>,
    /// The bytes that rows may take, after those for the list of files.
    pub memory: usize,
    pub report: Report,
}

impl Job {
    pub fn place(&self, position: u64, line: u64) -> Place {
        Place { file: self.files.origins()[file_and_row(position).0].name().into(), line }
    }

    pub fn take_commit_error(&self) -> Option<anyhow::Error> {
        locked(&self.report.commit_error).take()
    }
}

/// A row's place in the order of the whole load.
#[inline]
pub(super) fn position(file: usize, row: u64) -> u64 {
    (file as u64) << ROW_BITS | row
}

pub(super) fn file_and_row(position: u64) -> (usize, u64) {
    ((position >> ROW_BITS) as usize, position & ((1 << ROW_BITS) - 1))
}

/// What a load tells its user.
pub(super) struct Report {
    listener: Listener,
    summary: Mutex<Summary>,
    pub commit_error: Mutex<Option<anyhow::Error>>,
}

impl Report {
    pub fn new(listener: Listener) -> Self {
        Self { listener, summary: Mutex::default(), commit_error: Mutex::default() }
    }

    pub fn summary(&self) -> MutexGuard<'_, Summary> {
        locked(&self.summary)
    }

    /// Tells the user something, once.
    pub fn note(&self, mut text: String) {
        let mut summary = self.summary();
        if summary.notes.len() >= MOST_NOTES {
            text = "further notes are left out".to_owned();
        }
        if !summary.notes.contains(&text) {
            summary.notes.push(text.clone());
            drop(summary);
            (self.listener)(&text);
        }
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
