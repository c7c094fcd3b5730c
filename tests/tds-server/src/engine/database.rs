use super::{SessionId, permissions::Grants, table::Table};
use crate::{
    error::{Error, Result},
    sql::tree::Name,
    types::{Collation, Type},
};
use std::{
    collections::{BTreeMap, HashMap},
    iter,
    sync::{Arc, Condvar, Mutex},
};

pub struct Database {
    pub name: String,
    pub collation: Collation,
    store: Mutex<Store>,
    released: Condvar,
}

#[derive(Default)]
pub struct Store {
    pub schemas: Vec<String>,
    pub tables: BTreeMap<TableKey, Table>,
    /// By their names in lowercase: the base type, and whether it is nullable.
    pub alias_types: HashMap<String, (Type, bool)>,
    pub users: HashMap<String, Grants>,
    pub last_object: i64,
    pub application_locks: HashMap<String, SessionId>,
    /// Who has changed a table's definition and not committed, and the table as it was.
    redefined: HashMap<TableKey, (SessionId, Option<Table>)>,
    waits_for: HashMap<SessionId, SessionId>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TableKey {
    Permanent { schema: String, name: String },
    Temporary { session: SessionId, name: String },
}

impl TableKey {
    pub fn new(table: &Name, session: SessionId) -> Self {
        let name = table.name.trim_end_matches(' ').to_lowercase();
        match name.starts_with('#') {
            true => Self::Temporary { session, name },
            false => Self::Permanent {
                schema: table.schema.as_deref().unwrap_or("dbo").to_lowercase(),
                name,
            },
        }
    }

    pub fn is_temporary_of(&self, owner: SessionId) -> bool {
        matches!(self, Self::Temporary { session, .. } if *session == owner)
    }
}

impl Database {
    pub fn new(name: &str, collation: Collation) -> Arc<Self> {
        let store = Mutex::new(Store { schemas: vec!["dbo".to_owned()], ..Store::default() });
        Arc::new(Self { name: name.to_owned(), collation, store, released: Condvar::new() })
    }

    /// The system's databases have a guest.
    pub fn admits(&self, user: &str) -> bool {
        ["master", "tempdb"].contains(&self.name.as_str())
            || self.store.lock().unwrap().users.contains_key(user)
    }

    /// Runs a statement, and again whenever what blocked it may have gone.
    pub fn run<T>(
        &self,
        session: SessionId,
        mut statement: impl FnMut(&mut Store) -> Result<T>,
    ) -> Result<T> {
        let mut store = self.store.lock().unwrap();
        loop {
            let blocker = match statement(&mut store) {
                Err(Error::Blocked(blocker)) => blocker,
                outcome => return outcome,
            };
            let mut chain = iter::successors(Some(blocker), |it| store.waits_for.get(it).copied());
            require!(
                !chain.any(|it| it == session),
                1205,
                "The transaction was chosen as the deadlock victim."
            );
            store.waits_for.insert(session, blocker);
            store = self.released.wait(store).unwrap();
            store.waits_for.remove(&session);
        }
    }

    pub fn end_transaction(&self, session: SessionId, commits: bool) {
        self.release(session, |store| {
            for (key, (_, before)) in store.redefined.extract_if(|_, (by, _)| *by == session) {
                match before {
                    _ if commits => None,
                    Some(table) => store.tables.insert(key, table),
                    None => store.tables.remove(&key),
                };
            }
            store.tables.values_mut().for_each(|table| table.end_transaction(session, commits));
        });
    }

    pub fn end_session(&self, session: SessionId) {
        self.end_transaction(session, false);
        self.release(session, |store| {
            store.tables.retain(|key, _| !key.is_temporary_of(session));
            store.application_locks.retain(|_, holder| *holder != session);
        });
    }

    fn release(&self, session: SessionId, release: impl FnOnce(&mut Store)) {
        let mut store = self.store.lock().unwrap();
        release(&mut store);
        store.waits_for.retain(|_, blocker| *blocker != session);
        self.released.notify_all();
    }
}

impl Store {
    pub fn find(&self, name: &Name, session: SessionId) -> Result<Option<&Table>> {
        let key = TableKey::new(name, session);
        match self.redefined.get(&key) {
            Some(&(other, _)) if other != session => Err(Error::Blocked(other)),
            _ => Ok(self.tables.get(&key)),
        }
    }

    /// A table whose rows are to be read or changed.
    pub fn open(&self, name: &Name, session: SessionId) -> Result<&Table> {
        let table = self
            .find(name, session)?
            .ok_or_else(|| refusal!(208, "Invalid object name '{}'.", name.name))?;
        let is_unusable = table.indexes.iter().any(|index| index.is_clustered && index.is_disabled);
        require!(!is_unusable, 8655, "The clustered index on table '{}' is disabled.", name.name);
        Ok(table)
    }

    /// A table that has been opened.
    pub fn opened(&mut self, name: &Name, session: SessionId) -> &mut Table {
        self.tables.get_mut(&TableKey::new(name, session)).expect("it has been opened")
    }

    /// Creates, replaces or drops a table, in a way that a rollback undoes.
    pub fn redefine(&mut self, name: &Name, session: SessionId, table: Option<Table>) {
        let key = TableKey::new(name, session);
        let before = self.tables.remove(&key);
        self.tables.extend(table.map(|table| (key.clone(), table)));
        self.redefined.entry(key).or_insert((session, before));
    }
}
