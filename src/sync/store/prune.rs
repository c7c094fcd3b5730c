//! Removing the accounts that are no longer listed.

use super::{Store, table::Table};
use crate::{
    db::{Among, Connection, Kind},
    sync::roster::Unlisted,
};
use anyhow::Result;

impl Store {
    pub(super) fn prune(&self, connection: &mut Connection) -> Result<()> {
        // Rows go only by the ids that the table itself gives. In a column that ignores letter case,
        // the record's old spelling of an id would match the rows of its new one.
        if let Some(table) = self.find_table(connection)? {
            self.find_unlisted_rows(connection, &table)?;
            for page in self.roster.unlisted(Unlisted::InTheTable) {
                let page = page?;
                let ids: Vec<_> = page
                    .iter()
                    .map(String::as_str)
                    .filter(|id| table.check_id(id).is_ok())
                    .collect();
                self.as_owner(connection, |connection| {
                    self.record(connection).forget_accounts(&ids)?;
                    table.json.on(connection).delete_where(&table.id, &ids)
                })?;
                self.summary().pruned += ids.len() as u64;
            }
        }
        self.record(connection).for_each_account(Among::All, |entry| {
            self.roster.note_if_unlisted(entry.id, Unlisted::InTheRecord)
        })?;
        for page in self.roster.unlisted(Unlisted::InTheRecord) {
            let page = page?;
            let ids: Vec<_> = page.iter().map(String::as_str).collect();
            self.as_owner(connection, |connection| self.record(connection).forget_accounts(&ids))?;
        }
        Ok(())
    }

    fn find_unlisted_rows(&self, connection: &mut Connection, table: &Table) -> Result<()> {
        table.json.on(connection).for_each_value(&table.id.name, |id| {
            let id = if table.id.kind == Kind::Uuid { id.to_lowercase() } else { id.to_owned() };
            // A column of fixed width pads its ids.
            if self.roster.has(id.trim_end())? {
                Ok(())
            } else {
                self.roster.note_if_unlisted(&id, Unlisted::InTheTable)
            }
        })
    }
}
