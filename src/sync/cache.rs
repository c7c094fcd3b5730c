use super::Account;
use crate::{Emitter, Nothing, Worker};
use anyhow::{Context, Result};
use rusqlite::{Connection, TransactionBehavior, params};
use std::{path::Path, time::Duration};

const LOCK_PATIENCE: Duration = Duration::from_secs(60);

/// In write-ahead mode, readers of the cache are not locked out while it is being filled.
const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS charges (
        account_id  INTEGER NOT NULL,
        date        TEXT    NOT NULL,
        description TEXT    NOT NULL,
        cents       INTEGER NOT NULL
    );
    CREATE INDEX IF NOT EXISTS charges_by_account ON charges (account_id);";

/// The worker that saves batches of accounts, each batch in one transaction.
pub(super) struct Cache(Connection);

impl Cache {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let connection = Connection::open(path)?;
            connection.busy_timeout(LOCK_PATIENCE)?;
            connection.execute_batch(SCHEMA).map(|()| Self(connection))
        };
        open().with_context(|| format!("cannot open {path:?}"))
    }

    fn replace(&mut self, accounts: &[Account]) -> rusqlite::Result<()> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut delete = transaction.prepare_cached("DELETE FROM charges WHERE account_id = ?")?;
        let mut insert = transaction.prepare_cached("INSERT INTO charges VALUES (?, ?, ?, ?)")?;
        for account in accounts {
            delete.execute([account.id])?;
            for charge in &account.charges {
                insert.execute(params![
                    account.id,
                    charge.date,
                    charge.description,
                    charge.cents
                ])?;
            }
        }
        drop((delete, insert));
        transaction.commit()
    }
}

impl Worker for Cache {
    type Input = Vec<Account>;
    type Output = Nothing;

    async fn handle(&mut self, accounts: Vec<Account>, _: &mut Emitter<Nothing>) -> Result<()> {
        self.replace(&accounts).context("cannot save a batch")
    }
}
