//! Saving a batch of accounts: their rows and their records, in one transaction.

use super::{Store, table::Table};
use crate::{
    Emitter, Nothing, Problem, Remedy, Worker,
    db::{Connection, Pool, RowRefused, WouldCascade},
    mapping::Unfit,
    read::{ReadOptions, name_key, quotation, with_json},
    record::Tried,
    sync::account::{Account, ID_KEY},
};
use anyhow::{Result, bail};
use std::{collections::HashSet, sync::Arc};

const LONGEST_PROBLEM: usize = 500;

pub(in crate::sync) struct Saver {
    store: Arc<Store>,
    run: u64,
    /// As it was last seen.
    table: Option<Table>,
}

impl Worker for Saver {
    type Input = Vec<Account>;
    type Output = Nothing;

    async fn handle(&mut self, accounts: Vec<Account>, _: &mut Emitter<Nothing>) -> Result<()> {
        // A queue may deliver an account twice.
        let mut seen = HashSet::new();
        let distinct: Vec<_> =
            accounts.iter().filter(|account| seen.insert(&account.id)).cloned().collect();
        self.save(&distinct)?;
        accounts
            .iter()
            .filter_map(|account| account.on_commit.as_ref())
            .for_each(|confirm| confirm());
        Ok(())
    }
}

impl Saver {
    pub fn new(store: Arc<Store>, run: u64) -> Self {
        Self { store, run, table: None }
    }

    /// Where some account's values do not fit, it halves the batch until that one stands alone.
    pub fn save(&mut self, accounts: &[Account]) -> Result<()> {
        let store = self.store.clone();
        let error = match Pool::retrying(|| {
            store.with_connection(|connection| self.write(connection, accounts))
        })? {
            Ok(rows) => {
                store.count_saved(accounts, rows);
                return Ok(());
            }
            Err(error) => error,
        };
        match accounts {
            [account] if account.problem.is_none() => {
                self.save(&[account.clone().failed_by(&error)])
            }
            [] | [_] => Err(error),
            _ => accounts.chunks(accounts.len().div_ceil(2)).try_for_each(|half| self.save(half)),
        }
    }

    /// The inner error is the accounts' fault, and leaves the connection fit for use.
    fn write(&mut self, connection: &mut Connection, accounts: &[Account]) -> Result<Result<u64>> {
        match self.try_write(connection, accounts) {
            Err(error)
                if error.is::<Unfit>()
                    || error.is::<RowRefused>()
                    || error.is::<WouldCascade>() =>
            {
                Ok(Err(error))
            }
            written => written.inspect_err(|_| self.table = None).map(Ok),
        }
    }

    /// Gives how many rows the table kept.
    fn try_write(&mut self, connection: &mut Connection, accounts: &[Account]) -> Result<u64> {
        let (store, fetched) =
            (&self.store, || accounts.iter().filter(|account| account.problem.is_none()));
        let mut json = String::new();
        fetched().for_each(|account| json.push_str(&account.pages().json));
        check_own_ids((&json, &store.options.reading), store.options.id_column())?;
        // Another process may have created it.
        if self.table.is_none() {
            self.table = store.find_table(connection)?;
        }
        if !json.is_empty()
            && (self.table.is_none()
                || !store.missing_columns(self.table.as_ref(), &json)?.is_empty())
        {
            self.table = Some(store.make_room(connection, &json)?);
        }

        let ids: Vec<_> = fetched().map(|account| &*account.id).collect();
        let entries: Vec<_> =
            accounts.iter().map(|account| (self.entry(account), account.pages().rows)).collect();
        let Some(table) = &self.table else {
            return store.as_owner(connection, |connection| {
                store.record(connection).put_accounts(&entries).map(|()| 0)
            });
        };
        ids.iter().try_for_each(|id| table.check_id(id))?;
        let rows = table.json.rows_of(&json)?;
        store.as_owner(connection, |connection| {
            store.record(connection).put_accounts(&entries)?;
            table.json.on(connection).delete_where(&table.id, &ids)?;
            table.json.insert(&rows, connection)
        })
    }

    fn entry<'a>(&self, account: &'a Account) -> Tried<'a> {
        let problem = account.problem.as_ref().map(|Problem { text: problem, .. }| {
            let problem =
                problem[..problem.floor_char_boundary(LONGEST_PROBLEM)].split('\0').next();
            problem.filter(|problem| !problem.trim().is_empty()).unwrap_or("no reason was given")
        });
        Tried { id: &account.id, run: self.run, problem: problem.unwrap_or_default() }
    }
}

/// A record may name its account itself. If it names another, one of the two ids would be lost.
fn check_own_ids(json: (&str, &ReadOptions), id_column: &str) -> Result<()> {
    let stray = with_json("", json, |table| {
        let own = table.columns().iter().position(|key| name_key(key) == name_key(id_column))?;
        let ours = table.column(ID_KEY)?;
        (0..table.len()).find_map(|row| {
            Some(
                table
                    .cell(row, own)
                    .text()
                    .filter(|id| Some(id) != table.cell(row, ours).text().as_ref())?
                    .into_owned(),
            )
        })
    });
    match stray.map_err(|error| Unfit(error.to_string().into()))?.value {
        Some(id) => {
            let text = format!("a record has its own {id_column:?}, which is {:?}", quotation(&id));
            bail!(Unfit(Remedy::IdColumn.helps(text)))
        }
        None => Ok(()),
    }
}
