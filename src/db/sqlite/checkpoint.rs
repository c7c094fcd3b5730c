//! Copying the log into the file beside the next transaction, and not before it.
//!
//! SQLite still checkpoints by itself when the log is long, which is what lets the log start again.
//! It then finds most of the work done.

use rusqlite::{Connection, OpenFlags};
use std::{path::PathBuf, thread};

/// Less is not worth a thread and two syncs.
const FEWEST_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Checkpointer {
    path: PathBuf,
    /// About how much has been written since the last checkpoint.
    pub bytes: usize,
    running: Option<thread::JoinHandle<rusqlite::Result<()>>>,
}

impl Checkpointer {
    pub fn new(path: PathBuf) -> Self {
        Self { path, bytes: 0, running: None }
    }

    /// A checkpoint that fails has harmed nothing, and SQLite's own will report the cause.
    pub fn wait(&mut self) {
        _ = self.running.take().map(thread::JoinHandle::join);
    }

    pub fn after_commit(&mut self, writer: &Connection) {
        // With any other journal, a second connection would only fight the writer for its lock.
        let mode = || writer.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0));
        if self.bytes < FEWEST_BYTES || mode().as_deref() != Ok("wal") {
            return;
        }
        self.bytes = 0;
        let path = self.path.clone();
        let checkpoint = move || {
            let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            connection.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))
        };
        self.running = thread::Builder::new().spawn(checkpoint).ok();
    }
}

impl Drop for Checkpointer {
    fn drop(&mut self) {
        self.wait();
    }
}
