//! The table that the record is kept in, and those of format 1. `record` says what entries mean.

use super::{Connection, NewColumn, NewType, NotAllowed, Right, TableName, lost_race};
use anyhow::Result;

const RECORD: &str = "millpond_record";
const OLD_LOADS: &str = "millpond_loads";
const OLD_RUNS: &str = "millpond_syncs";
const OLD_ACCOUNTS: &str = "millpond_accounts";

/// The kind of entry that says who owns a table.
pub(crate) const CLAIM: &str = "claim";

const KEY: [&str; 3] = ["table_name", "kind", "name"];
const VALUES: [&str; 4] = ["run", "row_count", "problem", "detail"];

/// Entries in one statement: few round trips, and few enough parameters.
const AT_ONCE: usize = 250;

/// Whether a table's name is kept for the record.
pub(crate) fn is_reserved(name: &str) -> bool {
    [RECORD, OLD_LOADS, OLD_RUNS, OLD_ACCOUNTS].iter().any(|own| own.eq_ignore_ascii_case(name))
}

/// One row of the record.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub name: String,
    pub run: String,
    pub rows: String,
    pub problem: String,
    pub detail: String,
}

/// Some of the entries of one kind.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "sync"), expect(dead_code, reason = "only accounts have problems"))]
pub(crate) enum Among {
    All,
    /// In the order of their names.
    WithProblem,
    WithRows,
}

impl Among {
    fn condition(self) -> &'static str {
        match self {
            Self::All => "",
            Self::WithProblem => " AND problem <> '' ORDER BY name",
            Self::WithRows => " AND row_count <> '0'",
        }
    }
}

/// How a role stands with the record.
#[derive(Default)]
pub(crate) struct Standing {
    /// What keeps it from keeping the record.
    pub obstacle: Option<NotAllowed>,
    pub is_unreadable: bool,
    /// Whether a lesser role may write to it, and so have chosen the statements and paths in it.
    pub is_shared: bool,
}

/// The record's entries about one table.
pub(crate) struct RecordTable<'a> {
    pub connection: &'a mut Connection,
    pub table: &'a TableName,
}

impl RecordTable<'_> {
    fn beside(&self, own_table: &str) -> TableName {
        TableName { schema: self.table.schema.clone(), name: own_table.to_owned() }
    }

    fn has(&mut self, own_table: &str) -> Result<bool> {
        Ok(self.connection.access(&self.beside(own_table))?.exists)
    }

    /// In `sql`, `{}` is one of our own tables and `$` marks a parameter.
    fn statement(&self, own_table: &str, sql: &str) -> String {
        let name = self.connection.dialect.quote_table(&self.beside(own_table));
        sql.replace('$', self.connection.dialect.parameter_prefix).replacen("{}", &name, 1)
    }

    /// Runs SQL on the record, in which `$1` is the table's name and `$2` is `kind`.
    fn run(&mut self, sql: &str, kind: &str, more: &[&str]) -> Result<Vec<Vec<String>>> {
        let parameters = [&[self.table.name.as_str(), kind], more].concat();
        self.connection.query(&self.statement(RECORD, sql), &parameters)
    }

    pub fn exists(&mut self) -> Result<bool> {
        self.has(RECORD)
    }

    pub fn create(&mut self) -> Result<()> {
        if self.exists()? {
            return Ok(());
        }
        let sql = self.creation(&self.beside(RECORD));
        self.connection.execute(&sql).map_err(lost_race)
    }

    fn creation(&self, record: &TableName) -> String {
        let define = |name: &&str| {
            let is_key = KEY.contains(name);
            let column = NewColumn { name: name.to_string(), of_type: NewType::Text, is_key };
            format!("{name} {} NOT NULL", self.connection.server.column_for(&column, None).declared)
        };
        let columns = Vec::from_iter(KEY.iter().chain(&VALUES).map(define)).join(", ");
        let record = self.connection.dialect.quote_table(record);
        format!("CREATE TABLE {record} ({columns}, PRIMARY KEY ({}))", KEY.join(", "))
    }

    pub fn standing(&mut self) -> Result<Standing> {
        let record = self.connection.access(&self.beside(RECORD))?;
        let is_claimed =
            record.exists && record.allows(Right::Select) && self.get(CLAIM, "")?.is_some();
        let mut tables = vec![record];
        // The first claim moves a table's entries out of those of format 1.
        for old in [OLD_LOADS, OLD_RUNS, OLD_ACCOUNTS].into_iter().filter(|_| !is_claimed) {
            tables.extend(Some(self.connection.access(&self.beside(old))?).filter(|it| it.exists));
        }
        let obstacles = tables.iter().map(|it| {
            it.obstacle(&Right::ON_ROWS, || self.creation(&it.table), self.connection.dialect)
        });
        Ok(Standing {
            obstacle: NotAllowed::of_all(obstacles),
            is_unreadable: tables.iter().any(|it| it.exists && !it.allows(Right::Select)),
            is_shared: tables.iter().any(|it| it.is_shared),
        })
    }

    fn select(
        &mut self,
        condition: &str,
        parameters: &[&str],
        mut visit: impl FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        let values = VALUES.join(", ");
        let sql = format!(
            "SELECT name, {values} FROM {{}} WHERE table_name = $1 AND kind = $2{condition}"
        );
        let parameters = [&[self.table.name.as_str()], parameters].concat();
        self.connection.for_each_row(&self.statement(RECORD, &sql), &parameters, &mut |row| {
            let [name, run, rows, problem, detail] = row.try_into().unwrap_or_default();
            visit(Entry { name, run, rows, problem, detail })
        })
    }

    pub fn for_each(
        &mut self,
        kind: &str,
        among: Among,
        visit: impl FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        self.select(among.condition(), &[kind], visit)
    }

    pub fn get(&mut self, kind: &str, name: &str) -> Result<Option<Entry>> {
        let mut found = None;
        self.select(" AND name = $3", &[kind, name], |entry| Ok(found = Some(entry)))?;
        Ok(found)
    }

    /// Gives an entry, and keeps others from changing it until this transaction ends.
    pub fn lock(&mut self, kind: &str, name: &str) -> Result<Option<Entry>> {
        let sql = "UPDATE {} SET run = run WHERE table_name = $1 AND kind = $2 AND name = $3";
        self.run(sql, kind, &[name])?;
        self.get(kind, name)
    }

    /// Adds entries that are not there. If another process has just added one, the next attempt sees it.
    pub fn add(&mut self, kind: &str, entries: &[Entry]) -> Result<()> {
        self.insert(kind, entries, "")
    }

    /// Adds or overwrites entries.
    pub fn put(&mut self, kind: &str, entries: &[Entry]) -> Result<()> {
        let dialect = self.connection.dialect;
        let overwrite = dialect.has_on_conflict.then(|| dialect.on_conflict(&KEY, &VALUES));
        if overwrite.is_none() {
            self.remove(kind, &Vec::from_iter(entries.iter().map(|entry| entry.name.as_str())))?;
        }
        self.insert(kind, entries, &overwrite.unwrap_or_default())
    }

    fn insert(&mut self, kind: &str, entries: &[Entry], clause: &str) -> Result<()> {
        for entries in entries.chunks(AT_ONCE) {
            let row = |index: usize| format!("($1, $2, {})", parameters(3 + 5 * index, 5));
            let sql = format!(
                "INSERT INTO {{}} VALUES {}{clause}",
                Vec::from_fn(entries.len(), row).join(", ")
            );
            let values = entries
                .iter()
                .flat_map(|it| [&it.name, &it.run, &it.rows, &it.problem, &it.detail]);
            let inserted = self.run(&sql, kind, &Vec::from_iter(values.map(String::as_str)));
            inserted.map_err(|error| if clause.is_empty() { lost_race(error) } else { error })?;
        }
        Ok(())
    }

    pub fn remove(&mut self, kind: &str, names: &[&str]) -> Result<()> {
        for names in names.chunks(AT_ONCE) {
            let list = parameters(3, names.len());
            let sql = format!(
                "DELETE FROM {{}} WHERE table_name = $1 AND kind = $2 AND name IN ({list})"
            );
            let parameters = [&[self.table.name.as_str(), kind], names].concat();
            self.connection.delete_by_index(&self.statement(RECORD, &sql), &parameters)?;
        }
        Ok(())
    }

    pub fn clear(&mut self, kind: &str, among: Among) -> Result<()> {
        let sql =
            format!("DELETE FROM {{}} WHERE table_name = $1 AND kind = $2{}", among.condition());
        self.run(&sql, kind, &[]).map(drop)
    }

    /// Runs SQL on a table of format 1 if that is there. `$1` is the table's name as that has it.
    fn run_on_old(&mut self, old_table: &str, sql: &str) -> Result<Vec<Vec<String>>> {
        if !self.has(old_table)? {
            return Ok(Vec::new());
        }
        let name = &self.table.name;
        let name = if old_table == OLD_LOADS { name.clone() } else { name.to_lowercase() };
        self.connection.query(&self.statement(old_table, sql), &[&name])
    }

    /// Rows of a file's name, a format and a detail.
    pub fn old_loads(&mut self) -> Result<Vec<Vec<String>>> {
        self.run_on_old(OLD_LOADS, "SELECT file_name, format, detail FROM {} WHERE table_name = $1")
    }

    /// Rows of a scope, a format and a detail.
    pub fn old_runs(&mut self) -> Result<Vec<Vec<String>>> {
        self.run_on_old(OLD_RUNS, "SELECT scope, format, detail FROM {} WHERE table_name = $1")
    }

    /// Moves the accounts of format 1 into entries of this kind.
    pub fn move_old_accounts(&mut self, kind: &str) -> Result<()> {
        if self.has(OLD_ACCOUNTS)? {
            let select = "SELECT $1, $2, account_id, run, row_count, problem, '' FROM {} WHERE table_name = $3";
            let sql =
                self.statement(RECORD, "INSERT INTO {} ") + &self.statement(OLD_ACCOUNTS, select);
            self.connection
                .query(&sql, &[&self.table.name, kind, &self.table.name.to_lowercase()])?;
        }
        self.run_on_old(OLD_ACCOUNTS, "DELETE FROM {} WHERE table_name = $1").map(drop)
    }

    /// Marks what is left in format 1 as moved, so that 0.1.0 refuses the table and does not load it again.
    pub fn retire_old(&mut self, format: u32) -> Result<()> {
        let sql = format!("UPDATE {{}} SET format = '{format}', detail = '' WHERE table_name = $1");
        self.run_on_old(OLD_LOADS, &sql).and(self.run_on_old(OLD_RUNS, &sql)).map(drop)
    }
}

fn parameters(first: usize, count: usize) -> String {
    Vec::from_fn(count, |index| format!("${}", first + index)).join(", ")
}
