//! The database's side of a sync: which run this is, which accounts are due, and its end.
//!
//! All calls block.

mod prune;
mod save;
mod table;

pub(super) use save::Saver;

use self::table::Table;
use super::{Notes, Summary, SyncOptions, account::Account, locked, roster::Roster};
use crate::{
    Remedy,
    db::{
        Address, Among, Connection, NotAllowed, PARTITION, Pool, Right, Server, TableName, Target,
    },
    record::{Record, Run, Scope, new_owner},
};
use anyhow::{Context, Result, ensure};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

pub(super) struct Store {
    pub roster: Arc<Roster>,
    pub options: SyncOptions,
    pub notes: Notes,
    pool: Pool,
    database: String,
    table: TableName,
    /// Its true name, if it was there at the start.
    recorded_as: OnceLock<TableName>,
    /// What the table's claim says while this run has it.
    owner: Mutex<String>,
    summary: Mutex<Summary>,
}

/// What to make of the accounts that have failed in this very run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Failures {
    AreDue,
    #[cfg_attr(
        not(feature = "queue"),
        expect(dead_code, reason = "only copies that share a run need it")
    )]
    AreSettled,
}

impl Store {
    pub fn new(
        target: &Target,
        roster: Arc<Roster>,
        options: SyncOptions,
        notes: Notes,
    ) -> Result<Self> {
        let pool = Pool::new(target.server.clone(), 2);
        let readings = TableName::readings(&options.table, target.server.dialect())?;
        let address = Address::find(&pool, &target.database, readings)?;
        ensure!(!address.is_partitioned(), "a sync has no {PARTITION}");
        let summary = Summary { listed: roster.count_listed()?, ..Summary::default() };
        ensure!(
            summary.listed > 0 || !options.prune,
            Remedy::NoPrune.helps("no accounts are listed, so pruning would empty the table")
        );
        if summary.listed == 0 {
            notes("no accounts are listed");
        }
        Ok(Self {
            pool,
            database: address.database,
            table: address.table,
            recorded_as: OnceLock::new(),
            owner: Mutex::new(new_owner()),
            summary: Mutex::new(summary),
            roster,
            options,
            notes,
        })
    }

    pub fn summary(&self) -> MutexGuard<'_, Summary> {
        locked(&self.summary)
    }

    fn server(&self) -> &Server {
        &self.pool.server
    }

    fn record<'a>(&'a self, connection: &'a mut Connection) -> Record<'a> {
        Record::new(connection, self.recorded_as.get().unwrap_or(&self.table))
    }

    fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        self.pool.with(&self.database, work)
    }

    fn retrying<T>(&self, mut work: impl FnMut(&mut Connection) -> Result<T>) -> Result<T> {
        Pool::retrying(|| self.with_connection(&mut work))
    }

    /// Closing the last connection moves SQLite's log into its file.
    pub fn close(&self) {
        self.pool.close_idle();
    }

    /// Keeps other syncs and loads of the table waiting until the result is dropped.
    pub fn lock(&self, on_wait: &dyn Fn()) -> Result<Box<dyn Send + Sync>> {
        let lock = || self.server().lock(&self.database, &self.table.name, on_wait);
        Pool::retrying(lock).with_context(|| self.server().describe(&self.database))
    }

    /// Claims the table, for the run that is unfinished or else for a new one.
    pub fn join_or_begin(&self, service: &str, is_simulated: bool) -> Result<Run> {
        let service = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(service.as_bytes()));
        self.retrying(|connection| {
            self.check_rights(connection)?;
            let table = self.find_table(connection)?;
            let name = table.as_ref().map_or(&self.table, Table::name);
            let name = self.recorded_as.get_or_init(|| name.clone());
            let run = connection.in_transaction(|connection| {
                let mut record = Record::new(connection, name);
                record.take(&self.owner())?;
                let runs = record.runs()?;
                let has_made_it = !runs.is_empty() && runs.iter().all(|run| run.service == service);
                ensure!(
                    !is_simulated || has_made_it || table.is_none(),
                    Remedy::Target.helps(format!(
                        "the table {:?} was not made by the demo",
                        self.table.to_string()
                    ))
                );
                table.as_ref().map_or(Ok(()), |table| self.refuse_case_twins(table))?;
                let run = self.unfinished_or_new(runs, &service);
                record.put_run(&run)?;
                // Copies that share a run share its claim.
                if self.options.is_shared() {
                    record.take(&run.id)?;
                    locked(&self.owner).clone_from(&run.id);
                }
                if table.as_ref().map_or(Ok(true), |table| table.json.on(connection).is_empty())? {
                    self.record(connection).forget_accounts_with_rows()?;
                }
                Ok(run)
            })?;
            table.map_or(Ok(()), |table| self.ensure_index(connection, &table)).map(|()| run)
        })
    }

    fn check_rights(&self, connection: &mut Connection) -> Result<()> {
        let access = connection.access(&self.table)?;
        let of_record = Record::new(connection, &access.table).standing()?.obstacle;
        let (dialect, needed) = (connection.dialect, [Right::Select, Right::Insert, Right::Delete]);
        let creation = || dialect.create_table(&access.table, &[self.new_id_column()], &[]);
        let of_table = access.obstacle(&needed, creation, dialect);
        NotAllowed::of_all([of_table, of_record]).map_or(Ok(()), |obstacle| Err(obstacle.into()))
    }

    fn unfinished_or_new(&self, runs: Vec<Run>, service: &str) -> Run {
        let scope = if self.options.only_failed { Scope::Failed } else { Scope::All };
        let latest = runs.iter().map(|run| run.number).max().unwrap_or(0);
        // A later run of all accounts has overtaken one of those that had failed.
        let is_open = |run: &Run| !run.is_finished && (scope == Scope::All || run.number == latest);
        let open = runs
            .into_iter()
            .filter(is_open)
            .find(|run| run.scope == scope && run.service == service);
        open.unwrap_or_else(|| Run {
            scope,
            number: latest + 1,
            service: service.to_owned(),
            is_finished: false,
            id: new_owner(),
        })
    }

    /// A transaction that is committed only if this run still has the table.
    fn as_owner<T>(
        &self,
        connection: &mut Connection,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        // The claim comes last, so that copies wait for each other only to commit.
        connection.in_transaction(|connection| {
            work(connection)
                .and_then(|done| self.record(connection).hold(&self.owner()).map(|_| done))
        })
    }

    fn owner(&self) -> String {
        locked(&self.owner).clone()
    }

    /// Marks the accounts that the run has yet to fetch, and gives one that has been fetched before.
    pub fn mark_due(&self, run: &Run, failures: Failures) -> Result<Option<String>> {
        self.retrying(|connection| {
            let (is_due_by_default, mut known_good) = (run.scope == Scope::All, None);
            self.roster.set_all_due(is_due_by_default)?;
            self.record(connection).for_each_account(Among::All, |entry| {
                let (is_saved, is_of_this_run) =
                    (entry.problem.is_empty(), entry.run >= run.number);
                let is_due = match is_saved {
                    true => is_due_by_default && !is_of_this_run,
                    false => !is_of_this_run || failures == Failures::AreDue,
                };
                if is_saved && known_good.is_none() && self.roster.has(entry.id)? {
                    known_good = Some(entry.id.to_owned());
                }
                if is_due == is_due_by_default {
                    Ok(())
                } else {
                    self.roster.set_due(entry.id, is_due)
                }
            })?;
            Ok(known_good)
        })
    }

    fn count_saved(&self, accounts: &[Account], rows: u64) {
        let mut summary = self.summary();
        summary.rows += rows;
        for account in accounts {
            summary.tried += 1;
            summary.saved += u64::from(account.problem.is_none());
            for remedy in account.problem.iter().flat_map(|problem| &problem.remedies) {
                if !summary.remedies.contains(remedy) {
                    summary.remedies.push(*remedy);
                }
            }
        }
    }

    /// Ends a run that has tried every account, unless another process has.
    pub fn finish(&self, run: &Run) -> Result<()> {
        let runs = self.retrying(|connection| self.record(connection).runs())?;
        if !runs.iter().any(|now| now.id == run.id && !now.is_finished) {
            return Ok(());
        }
        if self.options.prune {
            self.retrying(|connection| self.prune(connection))?;
        }
        let run = Run { is_finished: true, ..run.clone() };
        self.retrying(|connection| {
            self.as_owner(connection, |connection| self.record(connection).put_run(&run))
        })
    }

    /// Gives each listed account that has failed in this run to `visit`, with the reason.
    pub fn list_failures(&self, run: &Run, visit: impl Fn(&str, &str)) -> Result<()> {
        let mut failed = 0;
        // A first query finds a connection that works, so that none is listed twice.
        self.retrying(|connection| self.record(connection).runs())?;
        self.with_connection(|connection| {
            self.record(connection).for_each_account(Among::WithProblem, |entry| {
                if entry.run >= run.number && self.roster.has(entry.id)? {
                    failed += 1;
                    visit(entry.id, entry.problem);
                }
                Ok(())
            })
        })?;
        self.summary().failed = failed;
        Ok(())
    }
}
