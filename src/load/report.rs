//! What a load tells its user.

use super::Summary;
use crate::{Problem, locked};
use std::sync::{Mutex, MutexGuard};

/// A hundred thousand files may each have something to say.
const MOST_NOTES: usize = 100;

pub(super) type Listener = Box<dyn Fn(&Problem) + Send + Sync>;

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
    pub fn note(&self, note: impl Into<Problem>) {
        let (mut summary, mut note) = (self.summary(), note.into());
        if summary.notes.len() >= MOST_NOTES {
            note = "further notes are left out".into();
        }
        if !summary.notes.contains(&note) {
            summary.notes.push(note.clone());
            drop(summary);
            (self.listener)(&note);
        }
    }
}
