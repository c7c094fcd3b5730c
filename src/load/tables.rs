//! The tables that a load goes into: as it finds them, and once it has claimed them.

use super::LoadOptions;
use crate::{
    Problem, Remedy,
    columns::Evidence,
    db::{
        Access, Address, Column, Connection, Dialect, NotAllowed, PARTITION, Pool, Right, Schema,
        Standing, Table, TableName, Target, Transaction,
    },
    locked,
    mapping::{Partition, Rules},
    record::{Claim, ClaimLost, LoadedFile, Record, new_owner},
    write::addition::Addition,
};
use anyhow::{Context, Result, bail, ensure};
use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
};

/// About what an open SQLite file takes, with room left for all else.
const MEMORY_PER_DATABASE: usize = 20 << 20;
const MOST_OPEN: usize = 32;

/// One table, as it was before the load.
#[derive(Default)]
pub(super) struct Found {
    pub schema: Option<Schema>,
    /// `None` if its database is missing.
    pub access: Option<Access>,
    pub standing: Standing,
    may_have_history: bool,
    /// What it is to become, and the statements for that.
    pub alteration: Option<(Schema, Vec<String>)>,
    pub claim: Option<Claim>,
    /// Whether it is empty, though its record tells of rows.
    pub is_emptied: bool,
    pub has_files: bool,
    pub has_indexes_aside: bool,
    /// Its schema, once this run has claimed it.
    pub claimed: OnceLock<Schema>,
    is_ready: OnceLock<()>,
    claiming: Mutex<()>,
}

impl Found {
    pub fn has_record(&self) -> bool {
        self.standing.obstacle.is_none()
    }
}

pub(super) struct Tables {
    pub pool: Arc<Pool>,
    pub address: Address,
    pub ddl: Option<String>,
    pub found: BTreeMap<Partition, Found>,
    /// How many databases may be open at once.
    pub most_open: usize,
    /// A rejects file that may have rows which no commit has passed, and has been changed since.
    pub stray_rejects: OnceLock<PathBuf>,
    rejects: Option<PathBuf>,
    rebuilds_indexes: bool,
    owner: String,
}

impl Tables {
    pub fn new(target: &Target, names: Vec<TableName>, options: &LoadOptions) -> Result<Self> {
        let most_open = (options.memory() / MEMORY_PER_DATABASE).clamp(1, MOST_OPEN);
        let pool = Arc::new(Pool::new(target.server.clone(), most_open.max(options.writers() + 1)));
        let address = Address::find(&pool, &target.database, names)?;
        ensure!(
            address.is_partitioned() == options.partition_by.is_some(),
            Remedy::PartitionBy.helps(format!("a column to partition by goes together with {PARTITION} in the target or the table's name"))
        );
        let read = |path| {
            let bytes = std::fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
            let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
            ensure!(!is_malformed, "{path:?} must be UTF-8, or UTF-16 with a byte order mark");
            Ok(text.into_owned())
        };
        Ok(Self {
            pool,
            address,
            ddl: options.ddl.as_ref().map(read).transpose()?,
            found: BTreeMap::new(),
            most_open,
            stray_rejects: OnceLock::new(),
            rejects: options.rejects.as_ref().map(std::path::absolute).transpose()?,
            rebuilds_indexes: options.rebuild_indexes,
            owner: new_owner(),
        })
    }

    pub fn dialect(&self) -> &'static Dialect {
        self.pool.server.dialect()
    }

    pub fn describe(&self, partition: &str) -> String {
        let Address { database, table } = self.address.of(partition);
        format!("table {:?} of {}", table.to_string(), self.pool.server.describe(&database))
    }

    /// Looks at every table that earlier loads may have filled, and gives the files that they have.
    pub fn discover(&mut self) -> Result<Vec<(Partition, LoadedFile)>> {
        let mut files = Vec::new();
        if !self.address.is_partitioned() {
            return self.inspect(Partition::default(), &mut files).map(|()| files);
        }
        // Something else may have a name that fits. If rows turn out to belong there, it is looked at again.
        for partition in self.address.partitions(&self.pool)? {
            _ = self.inspect(partition.into(), &mut files);
        }
        Ok(files)
    }

    /// Adds the partitions that the files have rows for, if they were not found.
    pub fn add<'a>(&mut self, partitions: impl Iterator<Item = &'a Partition>) -> Result<()> {
        // Some file systems, and SQLite's table names, ignore letter case.
        let mut by_lowercase = HashMap::new();
        for partition in partitions {
            if let Some(other) = by_lowercase.insert(partition.to_lowercase(), partition) {
                bail!(case_twins(other, partition));
            }
            if !self.found.contains_key(partition) {
                let mut files = Vec::new();
                self.inspect(partition.clone(), &mut files)?;
                let found = self.found[partition]
                    .schema
                    .as_ref()
                    .filter(|_| self.address.table.name.contains(PARTITION));
                if let Some(other) =
                    found.filter(|schema| !schema.table.name.contains(&**partition))
                {
                    bail!(case_twins(&other.table.name, partition));
                }
                ensure!(files.is_empty(), ClaimLost);
            }
        }
        Ok(())
    }

    /// Looks at a table and its record, and changes nothing.
    fn inspect(
        &mut self,
        partition: Partition,
        files: &mut Vec<(Partition, LoadedFile)>,
    ) -> Result<()> {
        let Address { database, table } = self.address.of(&partition).checked(self.dialect())?;
        let others = files.len();
        let mut inspect = |connection: &mut Connection| {
            files.truncate(others);
            let (access, schema) = (connection.access(&table)?, connection.schema(&table)?);
            let mut record = Record::new(connection, &access.table);
            let standing = record.standing()?;
            let mut found =
                Found { may_have_history: standing.is_unreadable, standing, ..Found::default() };
            if let Some(schema) = schema.as_ref().filter(|_| !found.standing.is_unreadable) {
                let indexes;
                (found.claim, indexes) =
                    record.read(|file| files.push((partition.clone(), file)))?;
                found.may_have_history = files.len() > others || found.claim.is_some();
                found.is_emptied = files[others..].iter().any(|(_, file)| file.tally.loaded > 0)
                    && Table { connection, schema }.is_empty()?;
                files.truncate(if found.is_emptied { others } else { files.len() });
                (found.has_files, found.has_indexes_aside) =
                    (files.len() > others, !indexes.is_empty());
            }
            Ok(Found { schema, access: Some(access), ..found })
        };
        let found = Pool::retrying(|| self.pool.with_existing(&database, &mut inspect));
        let found = found.inspect_err(|_| files.truncate(others))?.unwrap_or_default();
        Ok(_ = self.found.insert(partition, found))
    }

    /// Checks that a partition's table can take the rows, and that the role may put them there.
    pub fn check(
        &self,
        partition: &str,
        (rules, shapes): (&Rules, &[Vec<&str>]),
        options: &LoadOptions,
    ) -> Result<()> {
        let found = &self.found[partition];
        let schema = found.alteration.as_ref().map(|(schema, _)| schema).or(found.schema.as_ref());
        schema.map_or(Ok(()), |schema| rules.check(schema))?;
        let mut rights = options.rights(schema);
        rights.extend(found.alteration.as_ref().map(|_| Right::Alter));
        let creation = || self.creation(partition, &rules.columns, &rules.key);
        let of_table =
            found.access.as_ref().and_then(|it| it.obstacle(&rights, creation, self.dialect()));
        let of_record = found
            .standing
            .obstacle
            .clone()
            .filter(|_| options.needs_record(found.may_have_history));
        let of_columns =
            found.schema.as_ref().and_then(|it| it.column_obstacle(shapes, &rules.key));
        NotAllowed::of_all([of_table, of_columns, of_record])
            .map_or(Ok(()), |obstacle| Err(obstacle.into()))
    }

    /// Creates a partition's table, to see what that makes, and takes it back.
    pub fn try_to_create(&self, partition: &str, sql: String) -> Result<Schema> {
        let database = self.address.of(partition).database;
        self.pool.try_out(&database, |connection| self.create(partition, sql, connection))
    }

    /// A table that new partitions are to be like.
    pub fn example(&self) -> Option<&Schema> {
        let is_ours = |name: &str, found: &Found| {
            found.claim.is_some()
                || found.has_files
                || name.bytes().all(|byte| byte.is_ascii_digit())
        };
        self.found
            .iter()
            .rev()
            .find_map(|(name, found)| found.schema.as_ref().filter(|_| is_ours(name, found)))
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.found.values().filter_map(|found| found.claim.as_ref())
    }

    /// What earlier loads have settled.
    pub fn evidence(&self) -> BTreeMap<String, Evidence> {
        let mut all = BTreeMap::new();
        self.claims().for_each(|claim| Evidence::merge(&mut all, &claim.evidence));
        all
    }

    /// The statement that creates a partition's table.
    pub fn creation(&self, partition: &str, columns: &[Column], key: &[String]) -> String {
        match &self.ddl {
            Some(ddl) => ddl.replace(PARTITION, partition),
            None => self.dialect().create_table(&self.address.of(partition).table, columns, key),
        }
    }

    fn create(&self, partition: &str, sql: String, connection: &mut Connection) -> Result<Schema> {
        let sql = if self.ddl.is_some() { (connection.dialect.contain_script)(&sql) } else { sql };
        connection.execute(&sql).context("the table cannot be created")?;
        let table = self.address.of(partition).table;
        Ok(connection.schema(&table)?.ok_or_else(|| not_created(&table))?)
    }

    /// Makes a table this run's own, once, and creates it if need be.
    pub fn claim(&self, partition: &str, rules: &Rules) -> Result<()> {
        let (found, Address { database, table }) =
            (&self.found[partition], self.address.of(partition));
        let _turn = locked(&found.claiming);
        let claim = |connection: &mut Connection| {
            let (existing, creation) =
                (connection.schema(&table)?, self.creation(partition, &rules.columns, &rules.key));
            let is_new = existing.is_none();
            let schema = existing.map_or_else(
                || self.create(partition, creation, connection).map_err(crate::db::lost_race),
                Ok,
            )?;
            let alter = |schema: Schema, connection: &mut Connection| {
                let Some((_, statements)) = &found.alteration else { return Ok(schema) };
                statements
                    .iter()
                    .try_for_each(|sql| connection.execute(sql))
                    .context("the table cannot be altered")?;
                // Rows are checked against the altered table, so it is not left half altered.
                let schema = connection.schema(&table)?.context("the table has gone")?;
                rules.check(&schema).map(|()| schema)
            };
            if !found.has_record() {
                return alter(schema, connection);
            }
            let before = Record::new(connection, &schema.table).take(&self.owner)?;
            if before.as_ref().is_some_and(|claim| claim.owner == self.owner) {
                return Ok(schema);
            }
            // The files were matched to the record as it was, which counts for nothing if the table was empty.
            let starts_afresh = found.schema.is_none() || found.is_emptied;
            let is_as_found = before == found.claim
                || (starts_afresh && Table { connection, schema: &schema }.is_empty()?);
            ensure!(is_as_found, ClaimLost);
            let mut record = Record::new(connection, &schema.table);
            let mut claim = record.hold(&self.owner)?;
            for addition in claim.rejects.drain(..) {
                if !self.take_back(partition, &addition)? {
                    _ = self.stray_rejects.set(addition.path);
                }
            }
            if starts_afresh {
                record.forget_all_files()?;
            }
            if is_new {
                record.forget_indexes()?;
                claim.evidence.clear();
            }
            record.write(&claim)?;
            alter(schema, connection)
        };
        if found.claimed.get().is_none() {
            let schema =
                self.pool.with(&database, |connection| connection.in_transaction(claim))?;
            _ = found.claimed.set(schema);
        }
        Ok(())
    }

    /// Gives `false` for a file that it leaves. A shared record can name only this load's own.
    pub fn take_back(&self, partition: &str, addition: &Addition) -> Result<bool> {
        let is_own = |own: &PathBuf| {
            own.parent() == addition.path.parent()
                && own.file_prefix() == addition.path.file_prefix()
        };
        Ok((!self.found[partition].standing.is_shared || self.rejects.as_ref().is_some_and(is_own))
            && addition.take_back()?)
    }

    /// Takes back the rejects that a killed run left uncommitted, before more are added behind them.
    pub fn settle_rejects(&self, rules: &Rules) -> Result<()> {
        let is_unsettled =
            |found: &Found| found.claim.as_ref().is_some_and(|claim| !claim.rejects.is_empty());
        self.found
            .iter()
            .filter(|(_, found)| is_unsettled(found))
            .try_for_each(|(name, _)| self.claim(name, rules))
    }

    /// Begins a transaction, for tables that are made ready for rows first.
    pub fn begin<'a>(
        &self,
        database: &str,
        partitions: impl Iterator<Item = &'a str>,
        rules: &Rules,
    ) -> Result<Transaction> {
        for partition in partitions {
            self.claim(partition, rules)?;
            let found = &self.found[partition];
            let _turn = locked(&found.claiming);
            if found.is_ready.get().is_none() {
                rules.check(found.claimed.wait()).with_context(|| self.describe(partition))?;
                if self.rebuilds_indexes {
                    self.change_record(partition, |record, _| record.set_indexes_aside())?;
                }
                _ = found.is_ready.set(());
            }
        }
        self.pool.begin(database)
    }

    /// A table that this run has made from the files' own types has nothing to refuse a row by.
    pub fn may_refuse(&self, partition: &str, rules: &Rules, databases: usize) -> bool {
        databases <= self.most_open
            || self.found[partition].schema.is_some()
            || self.ddl.is_some()
            || !rules.key.is_empty()
    }

    pub fn schema(&self, partition: &str) -> &Schema {
        self.found[partition].claimed.get().expect("a table is claimed before it is written")
    }

    pub fn open<'a>(&'a self, partition: &str, connection: &'a mut Connection) -> Table<'a> {
        Table { connection, schema: self.schema(partition) }
    }

    /// Changes a table's record, if it has one.
    pub fn update(
        &self,
        partition: &str,
        connection: &mut Connection,
        change: impl FnOnce(&mut Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut record = Record::new(connection, &self.schema(partition).table);
        if self.found[partition].has_record() { change(&mut record) } else { Ok(()) }
    }

    pub fn hold(&self, partition: &str, connection: &mut Connection) -> Result<Claim> {
        let mut claim = Claim::default();
        self.update(partition, connection, |record| Ok(claim = record.hold(&self.owner)?))?;
        Ok(claim)
    }

    /// A transaction on the record of a table that has been claimed.
    pub fn change_record<T>(
        &self,
        partition: &str,
        change: impl FnOnce(&mut Record<'_>, Claim) -> Result<T>,
    ) -> Result<T> {
        self.pool.with(&self.address.of(partition).database, |connection| {
            connection.in_transaction(|connection| {
                let claim = self.hold(partition, connection)?;
                change(&mut Record::new(connection, &self.schema(partition).table), claim)
            })
        })
    }
}

fn not_created(table: &TableName) -> Problem {
    let text = format!("the DDL does not create the table {:?}", table.to_string());
    Problem { text, remedies: vec![Remedy::Ddl, Remedy::Table] }
}

fn case_twins(one: &str, other: &str) -> Problem {
    format!("the partitions {one:?} and {other:?} differ only in letter case, and could end up as one: write them alike").into()
}
