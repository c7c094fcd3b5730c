//! A few idle connections, so that thousands of partitions do not need thousands of files.

use super::{Connection, Missing, Server, Transient};
use anyhow::{Context, Result};
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard},
};

/// Over a minute in all, which is what a paused Azure database needs to wake.
const ATTEMPTS: u32 = 12;

type Idle = VecDeque<(String, Connection)>;

pub(crate) struct Pool {
    pub server: Server,
    idle: Mutex<Idle>,
    most_idle: usize,
}

/// An open transaction. Dropping it closes its connection, which takes it back.
pub(crate) struct Transaction {
    pool: Arc<Pool>,
    database: String,
    connection: Connection,
}

impl Transaction {
    pub fn run<T>(&mut self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        work(&mut self.connection).map_err(|error| self.pool.failure(&self.database, error))
    }

    /// Does some work, and takes it back.
    pub fn try_out(self, work: impl FnOnce(&mut Connection) -> Result<()>) -> Result<()> {
        self.pool.use_and_keep(&self.database, self.connection, |connection| {
            work(connection).and_then(|()| connection.roll_back())
        })
    }

    pub fn commit(self) -> Result<()> {
        self.pool.use_and_keep(&self.database, self.connection, |connection| connection.commit())
    }
}

impl Pool {
    pub fn new(server: Server, most_idle: usize) -> Self {
        Self { server, idle: Mutex::default(), most_idle }
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        crate::locked(&self.idle)
    }

    /// The backoff for work on a database, as a block's option.
    pub fn retry() -> crate::Retry {
        crate::Retry::attempts(ATTEMPTS).when(|error| error.is::<Transient>())
    }

    /// An error with the same message, which is retried if that one is.
    pub fn copy_of(error: &anyhow::Error) -> anyhow::Error {
        let copy = anyhow::anyhow!("{error:#}");
        if error.is::<Transient>() { copy.context(Transient) } else { copy }
    }

    /// The same backoff, for work outside a graph.
    pub fn retrying<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let result = work();
            match result.as_ref().err().and_then(|error| Self::retry().delay_after(attempt, error))
            {
                Some(delay) => std::thread::sleep(delay),
                None => return result,
            }
        }
    }

    /// Works with a database if it exists.
    pub fn with_existing<T>(
        &self,
        database: &str,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<Option<T>> {
        let connection = self.take(database, Missing::Report)?;
        connection.map(|connection| self.use_and_keep(database, connection, work)).transpose()
    }

    /// Works with a database, created first if need be.
    pub fn with<T>(
        &self,
        database: &str,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        self.use_and_keep(database, self.take_or_create(database)?, work)
    }

    /// Does some work and takes it back, in a database or else in a substitute for it.
    pub fn try_out<T>(
        &self,
        database: &str,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let mut connection = self
            .take(database, Missing::Substitute)?
            .context("there is no database to try it in")?;
        connection.try_out(work).map_err(|error| self.failure(database, error))
    }

    /// Begins a transaction that outlasts this call.
    pub fn begin(self: &Arc<Self>, database: &str) -> Result<Transaction> {
        let connection = self.take_or_create(database)?;
        let mut transaction =
            Transaction { pool: self.clone(), database: database.to_owned(), connection };
        transaction.run(|connection| connection.begin()).map(|()| transaction)
    }

    fn take_or_create(&self, database: &str) -> Result<Connection> {
        self.take(database, Missing::Create)?.context("the database has gone")
    }

    fn take(&self, database: &str, missing: Missing) -> Result<Option<Connection>> {
        let mut idle = self.idle();
        if let Some(index) = idle.iter().rposition(|(name, _)| name == database) {
            return Ok(idle.remove(index).map(|(_, connection)| connection));
        }
        drop(idle);
        let open = || Connection::open(&self.server, database, missing);
        // Idle connections may be what has used up the files, or the server's slots.
        let opened = open().or_else(|error| if self.close_idle() { open() } else { Err(error) });
        opened.map_err(|error| self.failure(database, error))
    }

    /// A connection that has seen an error is not trusted again.
    fn use_and_keep<T>(
        &self,
        database: &str,
        mut connection: Connection,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        let value = work(&mut connection).map_err(|error| self.failure(database, error))?;
        let mut idle = self.idle();
        idle.push_back((database.to_owned(), connection));
        let oldest = (idle.len() > self.most_idle).then(|| idle.pop_front());
        drop(idle);
        drop(oldest);
        Ok(value)
    }

    fn failure(&self, database: &str, error: anyhow::Error) -> anyhow::Error {
        let error = error.context(self.server.describe(database));
        if error.is::<Transient>() {
            tracing::warn!("{}", crate::printable(&format!("{error:#}")));
            // After a restart, the server has closed the idle connections too.
            self.close_idle();
        }
        error
    }

    /// Gives whether there were any.
    pub fn close_idle(&self) -> bool {
        let idle = std::mem::take(&mut *self.idle());
        !idle.is_empty()
    }
}
