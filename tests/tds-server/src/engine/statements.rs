use super::{
    Database, Session,
    bound::Frame,
    expressions::Scope,
    modify::{self, Added},
};
use crate::{
    error::{Error, Result, UNSUPPORTED},
    sql::{
        self,
        tree::{Expression, Name, Statement},
    },
    types::{Collation, Value, same_name},
    wire::response::TransactionChange,
};

impl Session {
    pub(super) fn run_batch(&mut self, sql: &str) -> Result<()> {
        if let Some(table) = super::bulk_load::table_asked_about(sql) {
            return self.describe_for_bulk_copy(&table);
        }
        sql::parse_batch(sql, self.database.collation)?
            .iter()
            .try_for_each(|it| self.run(it).map(|()| self.end_statement()))
    }

    fn run(&mut self, statement: &Statement) -> Result<()> {
        let mut count = None;
        match statement {
            Statement::Begin => self.begin(),
            Statement::Commit => self.commit()?,
            Statement::Rollback if self.transaction.is_none() => {
                refuse!(
                    3903,
                    "The ROLLBACK TRANSACTION request has no corresponding BEGIN TRANSACTION."
                )
            }
            Statement::Rollback => self.end_transaction(TransactionChange::Rollback),
            Statement::Save(name) => self.save(name)?,
            Statement::RollbackTo(name) => self.return_to(name)?,
            Statement::Set(options, is_on) => {
                for option in options {
                    match *option {
                        "XACT_ABORT" => self.settings.aborts_on_error = *is_on,
                        "NOCOUNT" => self.settings.hides_counts = *is_on,
                        _ => {}
                    }
                }
            }
            Statement::IdentityInsert(table, is_on) => self.set_identity_insert(table, *is_on)?,
            Statement::Declare(name, of_type) => {
                _ = self.variables.insert(name.clone(), (Value::Null, *of_type))
            }
            Statement::TakeLock(result, arguments) => self.take_lock(result.as_ref(), arguments)?,
            Statement::If(condition, statement) => {
                let truth = self.with_store(|this, store| {
                    Scope::new(this, store).condition(condition)?(Frame::of(&[]))
                })?;
                if truth == Some(true) {
                    return self.run(statement);
                }
            }
            Statement::CreateDatabase(name, collation) => self.create_database(name, *collation)?,
            Statement::CreateLogin { name, password } => {
                self.shared.passwords.lock().unwrap().insert(name.clone(), password.clone());
            }
            Statement::CreateUser(name) => {
                self.with_store(|_, store| {
                    Ok(store.users.insert(name.clone(), Default::default()))
                })?;
            }
            Statement::Grant { permissions, on, user } => {
                self.with_store(|this, store| this.grant(store, permissions, on, user))?
            }
            Statement::Define(definition) => {
                self.with_store(|this, store| this.define(store, definition))?
            }
            Statement::Select(select) => {
                let (headings, rows) = self.with_store(|this, store| {
                    Scope::new(this, store).select(select)?.into_result()
                })?;
                if let Err(fault) = self.shared.faults.pass_rows(&self.sql) {
                    self.response.first_rows(&headings, &rows[..rows.len() / 2]);
                    return Err(fault);
                }
                self.row_count = rows.len();
                return Ok(self.response.rows(&headings, &rows));
            }
            Statement::Insert(insert) => {
                let added = self.with_store(|this, store| modify::insert(this, store, insert))?;
                count = Some(self.fire_triggers(added)?);
            }
            Statement::Update(change, assignments) => {
                count = Some(self.with_store(|this, store| {
                    modify::change(this, store, change, Some(assignments))
                })?);
            }
            Statement::Delete(change) => {
                count =
                    Some(self.with_store(|this, store| modify::change(this, store, change, None))?)
            }
            Statement::InsertBulk(load) => self.expect_bulk_load(load)?,
        }
        Ok(self.report(count))
    }

    /// Gives the number of rows that were added.
    pub(super) fn fire_triggers(&mut self, added: Added) -> Result<usize> {
        let count = added.rows.len();
        let outer = self.inserted.replace((added.columns, added.rows));
        let outcome =
            added.triggers.iter().flat_map(|trigger| &trigger.body).try_for_each(|it| self.run(it));
        self.inserted = outer;
        outcome.map(|()| count).inspect_err(|_| self.end_transaction(TransactionChange::Rollback))
    }

    fn set_identity_insert(&mut self, name: &Name, is_on: bool) -> Result<()> {
        let (id, has_identity) = self.with_store(|this, store| {
            let table = store.open(name, this.id)?;
            this.require(store, table, "ALTER")?;
            Ok((table.id, modify::identity_column(table).is_some()))
        })?;
        require!(has_identity, 8106, "Table '{}' does not have the identity property.", name.name);
        require!(
            self.settings.identity_insert.is_none_or(|it| it == id),
            8107,
            "IDENTITY_INSERT is already ON for another table."
        );
        Ok(self.settings.identity_insert = is_on.then_some(id))
    }

    /// By Azure's rules, which are the stricter.
    fn create_database(&self, name: &str, collation: Option<Collation>) -> Result<()> {
        require!(
            self.transaction.is_none(),
            226,
            "CREATE DATABASE statement not allowed within multi-statement transaction."
        );
        require!(self.database.name == "master", 5001, "User must be in the master database.");
        let mut databases = self.shared.databases.lock().unwrap();
        require!(
            !databases.keys().any(|it| same_name(it, name)),
            1801,
            "Database '{name}' already exists."
        );
        databases.insert(
            name.to_lowercase(),
            Database::new(name, collation.unwrap_or(Collation::SERVER)),
        );
        Ok(())
    }

    fn take_lock(
        &mut self,
        result: Option<&String>,
        arguments: &[(String, Expression)],
    ) -> Result<()> {
        let is_granted = self.with_store(|this, store| {
            let argument = |name| match arguments.iter().find(|argument| argument.0 == name) {
                Some((_, value)) => {
                    Scope::new(this, store).expression(value)?.value(Frame::of(&[]))
                }
                None => Ok(Value::Null),
            };
            let kind = [argument("@lockmode")?, argument("@lockowner")?];
            require!(
                kind == ["Exclusive".into(), "Session".into()],
                UNSUPPORTED,
                "Only a session's exclusive lock is supported."
            );
            let Value::Text(resource) = argument("@resource")? else {
                refuse!(1224, "The lock's resource is invalid.")
            };
            let waits = argument("@locktimeout")? != Value::Integer(0);
            match *store.application_locks.entry(resource).or_insert(this.id) {
                holder if holder != this.id && waits => Err(Error::Blocked(holder)),
                holder => Ok(holder == this.id),
            }
        })?;
        if let Some(name) = result {
            let variable = self
                .variables
                .get_mut(name)
                .ok_or_else(|| refusal!(137, "Must declare the scalar variable \"{name}\"."))?;
            variable.0 = Value::Integer(if is_granted { 0 } else { -1 });
        }
        Ok(())
    }
}
