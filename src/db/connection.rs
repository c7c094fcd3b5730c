//! A [`Database`] of any kind, and a connection to it, as the jobs hold them.

use super::{
    Access, Column, Database, Dialect, Encoded, Insert, Missing, NewColumn, RowVisitor, Schema,
    TableName,
};
use crate::columns::Batch;
use anyhow::Result;
use std::{any::Any, sync::Arc};

pub(super) const COMMIT: &str = "COMMIT";
pub(super) const ROLLBACK: &str = "ROLLBACK";

type AnySession = Box<dyn Any + Send>;

pub(crate) type Server = Arc<dyn Database<Session = AnySession>>;

pub(crate) struct Connection {
    pub server: Server,
    pub dialect: &'static Dialect,
    session: AnySession,
}

impl Connection {
    pub fn open(server: &Server, database: &str, missing: Missing) -> Result<Option<Self>> {
        let session = server.connect(database, missing)?;
        Ok(session.map(|session| Self {
            server: server.clone(),
            dialect: server.dialect(),
            session,
        }))
    }

    pub fn execute(&mut self, sql: &str) -> Result<()> {
        self.server.execute(&mut self.session, sql)
    }

    pub fn for_each_row(
        &mut self,
        sql: &str,
        parameters: &[&str],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()> {
        self.server.query(&mut self.session, sql, parameters, visit)
    }

    pub fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>> {
        all_rows(|visit| self.for_each_row(sql, parameters, visit))
    }

    pub fn access(&mut self, table: &TableName) -> Result<Access> {
        self.server.access(&mut self.session, table)
    }

    pub fn schema(&mut self, table: &TableName) -> Result<Option<Schema>> {
        self.server.schema(&mut self.session, table)
    }

    pub fn insert(&mut self, insert: Insert<'_>) -> Result<u64> {
        self.server.insert(&mut self.session, insert)
    }

    /// Runs, inside a transaction, a `DELETE` whose condition an index can answer.
    pub fn delete_by_index(&mut self, sql: &str, parameters: &[&str]) -> Result<()> {
        self.dialect.prefer_indexes.map_or(Ok(()), |hint| self.execute(hint))?;
        self.query(sql, parameters).map(drop)
    }

    pub fn begin(&mut self) -> Result<()> {
        self.execute(self.dialect.begin)
    }

    pub fn commit(&mut self) -> Result<()> {
        self.execute(COMMIT)
    }

    pub fn roll_back(&mut self) -> Result<()> {
        self.execute(ROLLBACK)
    }

    /// Commits what `work` does, or if it fails, none of it.
    pub fn in_transaction<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.begin()?;
        let result = work(self).and_then(|value| self.commit().map(|()| value));
        result.inspect_err(|_| _ = self.roll_back())
    }

    /// Does some work, and takes it back.
    pub fn try_out<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.begin()?;
        let result = work(self);
        let taken_back = self.roll_back();
        result.and_then(|value| taken_back.map(|()| value))
    }
}

/// Gathers the rows of a query that has few.
pub(super) fn all_rows(
    query: impl FnOnce(&mut RowVisitor<'_>) -> Result<()>,
) -> Result<Vec<Vec<String>>> {
    let mut rows = Vec::new();
    query(&mut |row| Ok(rows.push(row))).map(|()| rows)
}

/// Hides the type of a database's sessions.
pub(super) struct Erased<D>(pub D);

fn own<S: 'static>(session: &mut AnySession) -> &mut S {
    session.downcast_mut().expect("a connection keeps the server that opened it")
}

impl<D: Database> Database for Erased<D> {
    type Session = AnySession;

    fn dialect(&self) -> &'static Dialect {
        self.0.dialect()
    }

    fn describe(&self, database: &str) -> String {
        self.0.describe(database)
    }

    fn connect(&self, database: &str, missing: Missing) -> Result<Option<AnySession>> {
        Ok(self.0.connect(database, missing)?.map(|session| Box::new(session) as AnySession))
    }

    fn databases_like(&self, pattern: &str) -> Result<Vec<String>> {
        self.0.databases_like(pattern)
    }

    fn lock(&self, database: &str, name: &str, on_wait: &dyn Fn()) -> Result<Box<dyn Send + Sync>> {
        self.0.lock(database, name, on_wait)
    }

    fn column_for(&self, column: &NewColumn, table: Option<&Schema>) -> Column {
        self.0.column_for(column, table)
    }

    fn encode(&self, batch: &Batch, columns: &[&Column]) -> Encoded {
        self.0.encode(batch, columns)
    }

    fn execute(&self, session: &mut AnySession, sql: &str) -> Result<()> {
        self.0.execute(own(session), sql)
    }

    fn query(
        &self,
        session: &mut AnySession,
        sql: &str,
        parameters: &[&str],
        visit: &mut RowVisitor<'_>,
    ) -> Result<()> {
        self.0.query(own(session), sql, parameters, visit)
    }

    fn access(&self, session: &mut AnySession, table: &TableName) -> Result<Access> {
        self.0.access(own(session), table)
    }

    fn schema(&self, session: &mut AnySession, table: &TableName) -> Result<Option<Schema>> {
        self.0.schema(own(session), table)
    }

    fn insert(&self, session: &mut AnySession, insert: Insert<'_>) -> Result<u64> {
        self.0.insert(own(session), insert)
    }
}
