//! What a connection remembers: its transaction, its settings and its variables.

use super::{
    Database, SessionId,
    database::Store,
    table::{Changes, Row},
};
use crate::{
    Point,
    error::{Error, Result},
    server::Shared,
    sql::{self, tree::InsertBulk},
    types::{Conversion, Heading, Type, Value},
    wire::{
        request::{Parameters, Request},
        response::{Response, TransactionChange},
    },
};
use std::{collections::HashMap, mem, sync::Arc};

pub struct Session {
    pub(super) id: SessionId,
    pub(super) shared: Arc<Shared>,
    pub(super) database: Arc<Database>,
    /// `None` may do anything.
    pub(super) user: Option<String>,
    pub(super) sql: String,
    /// `@@ROWCOUNT`.
    pub(super) row_count: usize,
    pub(super) transaction: Option<Transaction>,
    transactions_begun: u32,
    /// The latest savepoint's name, and by their ids the tables that there were.
    savepoint: Option<(String, HashMap<i64, Changes>)>,
    pub(super) settings: Settings,
    pub(super) variables: HashMap<String, (Value, Type)>,
    /// The table `inserted`, while a trigger runs.
    pub(super) inserted: Option<(Vec<Heading>, Vec<Row>)>,
    pub expected_load: Option<InsertBulk>,
    pub response: Response,
}

#[derive(Clone, Copy)]
pub struct Transaction {
    descriptor: u64,
    pub depth: usize,
    pub has_bulk_load: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub aborts_on_error: bool,
    pub hides_counts: bool,
    /// The object for which `IDENTITY_INSERT` is on.
    pub identity_insert: Option<i64>,
}

impl Session {
    pub fn new(
        id: SessionId,
        shared: Arc<Shared>,
        database: Arc<Database>,
        user: Option<String>,
    ) -> Self {
        Self {
            id,
            shared,
            database,
            user,
            sql: String::new(),
            row_count: 0,
            transaction: None,
            transactions_begun: 0,
            savepoint: None,
            settings: Settings::default(),
            variables: HashMap::new(),
            inserted: None,
            expected_load: None,
            response: Response::default(),
        }
    }

    pub fn request(&mut self, request: Request) -> Result<()> {
        self.response.is_for_a_call = request.parameters.is_some();
        let descriptor = self.transaction.map_or(0, |transaction| transaction.descriptor);
        require!(
            request.transaction == descriptor,
            3989,
            "The request has no valid transaction descriptor."
        );
        self.variables.clear();
        self.sql.clone_from(&request.sql);
        match request.parameters {
            Some(parameters) => self.call(&request.sql, parameters),
            None => self.run_batch(&request.sql),
        }
    }

    /// `sp_executesql`, whose settings and temporary tables end with it.
    fn call(&mut self, sql: &str, parameters: Parameters) -> Result<()> {
        for (name, declared) in
            sql::parse_declarations(&parameters.declarations, self.database.collation)?
        {
            let given = parameters.values.iter().find(|given| given.0.eq_ignore_ascii_case(&name));
            let (_, of_type, value) =
                given.ok_or_else(|| refusal!(8178, "The parameter '{name}' was not supplied."))?;
            let value = Conversion::explicit(*of_type, declared, 0)?.apply(value.clone())?;
            self.variables.insert(name, (value, declared));
        }
        let (settings, depth) = (self.settings, self.depth());
        let last_object = self.with_store(|_, store| Ok(store.last_object))?;
        let outcome = self.run_batch(sql);
        self.settings = settings;
        self.with_store(|this, store| {
            Ok(store
                .tables
                .retain(|key, table| table.id <= last_object || !key.is_temporary_of(this.id)))
        })?;
        outcome?;
        require!(
            depth == self.depth(),
            266,
            "A mismatching number of BEGIN and COMMIT statements."
        );
        Ok(())
    }

    /// Gives the answer to the request that has just ended.
    pub fn conclude(&mut self, outcome: Result<()>) -> Result<Vec<u8>> {
        if let Err(Error::Refused(number, message)) = outcome {
            self.response.error(number, &message);
            let is_about_syntax = (100..200).contains(&number);
            if self.transaction.is_none()
                || number == 1205
                || (self.settings.aborts_on_error && !is_about_syntax)
            {
                self.end_transaction(TransactionChange::Rollback);
            }
        } else {
            outcome?;
        }
        Ok(mem::take(&mut self.response).finish())
    }

    pub(super) fn with_store<T>(
        &self,
        mut statement: impl FnMut(&Self, &mut Store) -> Result<T>,
    ) -> Result<T> {
        self.database.run(self.id, |store| statement(self, store))
    }

    pub(super) fn depth(&self) -> usize {
        self.transaction.map_or(0, |transaction| transaction.depth)
    }

    pub(super) fn begin(&mut self) {
        if let Some(transaction) = &mut self.transaction {
            return transaction.depth += 1;
        }
        self.transactions_begun += 1;
        let descriptor = u64::from(self.id) << 32 | u64::from(self.transactions_begun);
        self.transaction = Some(Transaction { descriptor, depth: 1, has_bulk_load: false });
        self.response.transaction(TransactionChange::Begin, descriptor);
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        let Some(transaction) = &mut self.transaction else {
            refuse!(3902, "The COMMIT TRANSACTION request has no corresponding BEGIN TRANSACTION.")
        };
        if transaction.depth > 1 {
            return Ok(transaction.depth -= 1);
        }
        let (shared, has_bulk_load) = (self.shared.clone(), transaction.has_bulk_load);
        let pass = |point| if has_bulk_load { shared.faults.pass(point) } else { Ok(()) };
        pass(Point::BeforeCommit)?;
        self.end_transaction(TransactionChange::Commit);
        pass(Point::AfterCommit)
    }

    pub(super) fn save(&mut self, name: &str) -> Result<()> {
        require!(
            self.transaction.is_some(),
            628,
            "Cannot issue SAVE TRANSACTION when there is no active transaction."
        );
        let tables = self.with_store(|this, store| {
            Ok(store.tables.values().map(|table| (table.id, table.savepoint(this.id))).collect())
        })?;
        Ok(self.savepoint = Some((name.to_owned(), tables)))
    }

    pub(super) fn return_to(&mut self, name: &str) -> Result<()> {
        let Some((_, tables)) = self.savepoint.as_ref().filter(|(saved, _)| saved == name) else {
            refuse!(
                6401,
                "Cannot roll back {name}. No transaction or savepoint of that name was found."
            )
        };
        self.with_store(|this, store| {
            Ok(store.tables.retain(|key, table| match tables.get(&table.id) {
                Some(&saved) => {
                    table.return_to(saved, this.id);
                    true
                }
                None => !key.is_temporary_of(this.id),
            }))
        })
    }

    pub(super) fn end_transaction(&mut self, change: TransactionChange) {
        self.savepoint = None;
        self.database.end_transaction(self.id, change == TransactionChange::Commit);
        if let Some(transaction) = self.transaction.take() {
            self.response.transaction(change, transaction.descriptor);
        }
    }

    /// Ends a statement that has no rows to show.
    pub(super) fn report(&mut self, count: Option<usize>) {
        self.row_count = count.unwrap_or(0);
        self.response.done(count.filter(|_| !self.settings.hides_counts));
    }

    /// Outside a transaction, each statement is one.
    pub(super) fn end_statement(&mut self) {
        if self.transaction.is_none() && self.inserted.is_none() {
            self.end_transaction(TransactionChange::Commit);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.database.end_session(self.id);
    }
}
