//! Random histories of a drop folder, beside a plain model of what the tables must hold.
//!
//! `MILLPOND_HISTORIES` sets how many there are for each kind of database.

use super::database::Database;
use crate::support::Run;
use fastrand::Rng;
use std::{collections::BTreeSet, process::Command, time::Duration};

const PARTITIONS: u32 = 3;
const COLUMNS: &str = "(id integer, part integer, amount integer CHECK (amount >= 0))";

/// A sound amount, one that is no number, and one that the database refuses.
const AMOUNTS: [&str; 3] = ["1", "unknown", "-1"];

struct File {
    name: String,
    /// Each row's id, which no other has, and its amount.
    rows: Vec<(u32, &'static str)>,
}

struct History {
    db: Database,
    random: Rng,
    is_partitioned: bool,
    keeps_rejects: bool,
    files: Vec<File>,
    next_id: u32,
    deleted: BTreeSet<u32>,
}

impl History {
    fn new(db: Database, seed: u64) -> Self {
        let (is_partitioned, keeps_rejects) = (seed & 1 == 1, seed & 2 == 2);
        let history = Self {
            db,
            random: Rng::with_seed(seed),
            is_partitioned,
            keeps_rejects,
            files: Vec::new(),
            next_id: 0,
            deleted: BTreeSet::new(),
        };
        for (target, table) in history.tables() {
            history.db.sql_in(&target, &format!("CREATE TABLE {table} {COLUMNS}"));
        }
        history
    }

    /// SQLite's partitions are databases, which cannot commit together.
    fn pattern(&self) -> (String, &'static str) {
        match self.is_partitioned {
            true if self.db.target == "data.db" => ("data{partition}.db".to_owned(), "t"),
            true => (self.db.target.clone(), "t{partition}"),
            false => (self.db.target.clone(), "t"),
        }
    }

    fn tables(&self) -> BTreeSet<(String, String)> {
        let (target, table) = self.pattern();
        let fill = |pattern: &str, part: u32| pattern.replace("{partition}", &part.to_string());
        (0..PARTITIONS).map(|part| (fill(&target, part), fill(table, part))).collect()
    }

    fn command(&mut self) -> Command {
        let ((target, table), size) = (self.pattern(), self.random.u32(1..30).to_string());
        let mut command =
            self.db.load_command(&["in", "--to", &target, "--table", table, "--batch-size", &size]);
        command.args(self.is_partitioned.then_some("--partition-by=part"));
        command.args(self.keeps_rejects.then_some("--rejects=rejects.csv"));
        command
    }

    fn save(&self, file: usize) {
        let File { name, rows } = &self.files[file];
        let lines: String = rows
            .iter()
            .map(|(id, amount)| format!("{id},{},{amount}\n", id % PARTITIONS))
            .collect();
        self.db.write(name.trim_end_matches(".gz"), format!("id,part,amount\n{lines}"));
        name.strip_suffix(".gz").inspect(|plain| self.db.compress(plain));
    }

    fn append(&mut self, file: usize) {
        for id in self.next_id..self.next_id + self.random.u32(PARTITIONS..80) {
            // The first rows are sound and stay, so that no table is ever emptied.
            let amount = AMOUNTS
                .get(self.random.usize(..60))
                .filter(|_| id >= PARTITIONS)
                .unwrap_or(&AMOUNTS[0]);
            self.files[file].rows.push((id, amount));
            self.next_id += 1;
        }
        self.save(file);
    }

    fn new_name(&mut self) -> String {
        format!("in/{:08x}.csv", self.random.u32(..))
    }

    fn rename(&mut self, file: usize, name: String) {
        std::fs::remove_file(self.db.path(&std::mem::replace(&mut self.files[file].name, name)))
            .unwrap();
        self.save(file);
    }

    fn loaded(&self) -> BTreeSet<u32> {
        let ids = self
            .tables()
            .iter()
            .map(|(target, table)| self.db.sql_in(target, &format!("SELECT id FROM {table}")))
            .collect::<Vec<_>>();
        once_each(ids.iter().flat_map(|ids| ids.lines()))
    }

    fn ids_where(&self, is_wanted: impl Fn(&str) -> bool) -> BTreeSet<u32> {
        let rows = self.files.iter().flat_map(|file| &file.rows);
        rows.filter(|(id, amount)| is_wanted(amount) && !self.deleted.contains(id))
            .map(|(id, _)| *id)
            .collect()
    }

    /// Loads, and mends each row that stops the load as its message says.
    fn load_to_the_end(&mut self) {
        loop {
            let run = Run::from(self.command().output().unwrap());
            if run.code != Some(4) {
                assert!(
                    run.code == Some(0) || (self.keeps_rejects && run.code == Some(3)),
                    "{}",
                    run.stderr
                );
                break;
            }
            let (name, rest) =
                run.stderr.split_once("error: ").unwrap().1.split_once(", line ").unwrap();
            let line: usize = rest.split([',', ':']).next().unwrap().parse().unwrap();
            let (file, loaded) =
                (self.files.iter().position(|file| file.name == name).unwrap(), self.loaded());
            for (row, (id, _)) in self.files[file]
                .rows
                .iter()
                .enumerate()
                .filter(|(_, (id, _))| !self.deleted.contains(id))
            {
                assert_eq!(loaded.contains(id), row + 2 < line, "id {id} after {}", run.stderr);
            }
            assert_ne!(
                std::mem::replace(&mut self.files[file].rows[line - 2].1, AMOUNTS[0]),
                AMOUNTS[0]
            );
            self.save(file);
        }
        assert_eq!(self.loaded(), self.ids_where(|amount| amount == AMOUNTS[0]));
        let rejects = std::fs::read_to_string(self.db.path("rejects.csv")).unwrap_or_default();
        let rejected = once_each(rejects.lines().skip(1).filter_map(|line| line.split(',').next()));
        assert_eq!(rejected, self.ids_where(|amount| amount != AMOUNTS[0]));
    }

    fn step(&mut self) {
        let file = self.random.usize(..self.files.len().max(1));
        match if self.files.is_empty() { 0 } else { self.random.u32(..10) } {
            0 | 1 => {
                let name = self.new_name();
                self.files.push(File { name, rows: Vec::new() });
                self.append(self.files.len() - 1);
            }
            2 => self.append(file),
            3 => {
                let name = self.new_name();
                self.rename(file, name);
            }
            4 => {
                self.rename(file, self.files[file].name.trim_end_matches(".gz").to_owned() + ".gz")
            }
            5 | 6 => {
                self.append(file);
                let mut load = self.command().spawn().unwrap();
                std::thread::sleep(Duration::from_micros(self.random.u64(..120_000)));
                load.kill().and_then(|()| load.wait()).unwrap();
            }
            7 => {
                // They share no temporary folder, as two containers do not.
                let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
                let copies = folders
                    .each_ref()
                    .map(|folder| self.command().env("TMPDIR", folder.path()).spawn().unwrap());
                copies.into_iter().for_each(|copy| _ = copy.wait_with_output().unwrap());
            }
            _ => {
                self.load_to_the_end();
                if let Some(&id) =
                    self.random.choice(Vec::from_iter(self.loaded().range(PARTITIONS..)))
                {
                    self.deleted.insert(id);
                    self.tables().iter().for_each(|(target, table)| {
                        _ = self.db.sql_in(target, &format!("DELETE FROM {table} WHERE id = {id}"))
                    });
                }
            }
        }
    }
}

#[track_caller]
fn once_each<'a>(ids: impl Iterator<Item = &'a str>) -> BTreeSet<u32> {
    let mut all = BTreeSet::new();
    ids.for_each(|id| assert!(all.insert(id.parse().unwrap()), "{id} is there twice"));
    all
}

fn run_histories(database: fn() -> Database) {
    for seed in 0..std::env::var("MILLPOND_HISTORIES").map_or(4, |count| count.parse().unwrap()) {
        println!("seed {seed}");
        let mut history = History::new(database(), seed);
        (0..16).for_each(|_| history.step());
        history.load_to_the_end();
    }
}

#[test]
fn sqlite() {
    run_histories(Database::sqlite);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn postgres() {
    run_histories(Database::postgres);
}

#[test]
#[ignore = "needs the server that scripts/test starts"]
fn pgbouncer() {
    run_histories(Database::pgbouncer);
}

#[test]
fn sql_server() {
    run_histories(Database::sql_server);
}
