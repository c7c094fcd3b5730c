//! The record that `load` and `sync` keep beside each table: who owns it, and how far they have come.
//!
//! 1. A run [takes](Record::take) the table's claim, and each of its transactions [holds](Record::hold)
//!    it. So a run that has lost its claim commits nothing more, whatever has become of any lock.
//! 2. Progress is written in the transaction that makes it.
//!
//! It is stored data. `docs/record.md` describes its format, and any change to that needs a new
//! [`FORMAT`] and a migration.

#[cfg(feature = "sync")]
mod accounts;
mod files;
mod format_1;

#[cfg(feature = "sync")]
pub(crate) use accounts::{Run, Scope, Tried};
pub(crate) use files::{
    Counted, Fingerprint, LoadedFile, Prefix, Stamp, Tally, first_values, open_row, rows_of,
};

use crate::{
    columns::Evidence,
    db::{Among, CLAIM, Connection, Entry, OptionalIndex, RecordTable, Standing, TableName},
    write::addition::Addition,
};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{collections::BTreeMap, num::NonZeroU64};

const FORMAT: u32 = 2;

// The kinds of entry.
const FILE: &str = "file";
const INDEX: &str = "index";
const RUN: &str = "run";
const ACCOUNT: &str = "account";

/// Another run has taken the table, so this one has stopped. What it has committed is recorded.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("another run has taken over the table: run this one again when that has ended")]
pub struct ClaimLost;

/// Who may write to a table, and what holds for the table as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claim {
    format: u32,
    pub owner: String,
    /// The owner's last batch, from 1. It settles whether a commit that got no answer took effect.
    pub batch: u64,
    /// Names a load of files that were loaded before, until it has ended well.
    pub again: Option<NonZeroU64>,
    /// What is being added to rejects files, for rows that no commit has passed yet.
    pub rejects: Vec<Addition>,
    /// The rows of that batch that the table dropped, by the numbers of their files in the run.
    #[serde(default)]
    pub dropped: BTreeMap<usize, u64>,
    /// By the names of columns, in the table and in the files.
    pub evidence: BTreeMap<String, Evidence>,
}

/// A name for a run, which no other has.
pub(crate) fn new_owner() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// The record of one table.
pub(crate) struct Record<'a>(RecordTable<'a>);

impl<'a> Record<'a> {
    pub fn new(connection: &'a mut Connection, table: &'a TableName) -> Self {
        Self(RecordTable { connection, table })
    }

    pub fn standing(&mut self) -> Result<Standing> {
        self.0.standing()
    }

    /// Gives each loaded file to `visit`, and then the claim and the indexes that are set aside. A table
    /// with no claim may still have a record of format 1.
    pub fn read(
        &mut self,
        visit: impl FnMut(LoadedFile),
    ) -> Result<(Option<Claim>, Vec<OptionalIndex>)> {
        // The claim is read first, so that any later change shows when it is taken.
        let entry = if self.0.exists()? { self.0.get(CLAIM, "")? } else { None };
        let Some(claim) = entry.as_ref().map(read_claim).transpose()? else {
            let (files, indexes) = self.loads_of_format_1()?;
            files.into_iter().for_each(visit);
            return Ok((None, indexes));
        };
        self.for_each_file(visit)?;
        Ok((Some(claim), self.indexes()?))
    }

    /// Claims the table, inside a transaction, and gives the claim as it was. The first to do so
    /// creates the record, and moves in that of format 1.
    pub fn take(&mut self, owner: &str) -> Result<Option<Claim>> {
        self.0.create()?;
        let before = self.0.lock(CLAIM, "")?.as_ref().map(read_claim).transpose()?;
        let mut claim = before.clone().unwrap_or_default();
        (claim.format, claim.owner, claim.batch) = (FORMAT, owner.to_owned(), 0);
        claim.dropped.clear();
        match before {
            Some(_) => self.write(&claim)?,
            None => self.0.add(CLAIM, &[claim_entry(&claim)?]).and_then(|()| self.migrate())?,
        }
        Ok(before)
    }

    /// Checks the claim, and keeps it until this transaction ends.
    pub fn hold(&mut self, owner: &str) -> Result<Claim> {
        let entry = self.0.lock(CLAIM, "")?.filter(|entry| entry.run == owner);
        read_claim(&entry.ok_or(ClaimLost)?)
    }

    pub fn write(&mut self, claim: &Claim) -> Result<()> {
        self.0.put(CLAIM, &[claim_entry(claim)?])
    }

    /// The indexes that are set aside.
    pub fn indexes(&mut self) -> Result<Vec<OptionalIndex>> {
        self.all(INDEX)
    }

    /// Call it in a transaction, so that no index is ever gone without its record.
    pub fn set_indexes_aside(&mut self) -> Result<()> {
        for index in
            self.0.connection.schema(self.0.table)?.map_or_default(|it| it.optional_indexes)
        {
            self.0.put(INDEX, &[entry_of(&index.name, &index)?])?;
            self.0.connection.execute(&index.set_aside)?;
        }
        Ok(())
    }

    pub fn restore(&mut self, index: &OptionalIndex) -> Result<()> {
        let restored = self.0.connection.execute(&index.restore);
        restored.with_context(|| format!("cannot restore the index {:?}", index.name))?;
        self.0.remove(INDEX, &[&index.name])
    }

    pub fn forget_indexes(&mut self) -> Result<()> {
        self.0.clear(INDEX, Among::All)
    }

    fn all<T: DeserializeOwned>(&mut self, kind: &str) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.0.for_each(kind, Among::All, |entry| Ok(all.push(parse(&entry.detail)?)))?;
        Ok(all)
    }
}

fn entry_of(name: &str, detail: &impl Serialize) -> Result<Entry> {
    // It is kept in ASCII, since the database's encoding may lack a path's characters.
    let mut escaped = String::new();
    for unit in serde_json::to_string(detail)?.encode_utf16() {
        match u8::try_from(unit).ok().filter(u8::is_ascii) {
            Some(byte) => escaped.push(byte.into()),
            None => escaped += &format!("\\u{unit:04x}"),
        }
    }
    Ok(Entry { name: name.to_owned(), detail: escaped, ..Entry::default() })
}

fn claim_entry(claim: &Claim) -> Result<Entry> {
    Ok(Entry { run: claim.owner.clone(), ..entry_of("", claim)? })
}

fn read_claim(entry: &Entry) -> Result<Claim> {
    let format = &parse::<serde_json::Value>(&entry.detail)?["format"];
    ensure!(
        *format == FORMAT,
        "the table's record has format {format}, and this version of millpond reads up to format {FORMAT}"
    );
    parse(&entry.detail)
}

const DAMAGED: &str = "the table's record is damaged";

fn parse<T: DeserializeOwned>(detail: &str) -> Result<T> {
    serde_json::from_str(detail).context(DAMAGED)
}
