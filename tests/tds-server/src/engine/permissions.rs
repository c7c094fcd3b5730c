//! What a user may do. There are no roles and no denials, and a schema's grants do not reach its tables.

use super::{Session, database::Store, table::Table};
use crate::{error::Result, sql::tree::Securable, types::same_name};
use std::collections::HashSet;

pub type Grants = HashSet<(Subject, String)>;

/// A securable that exists.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Database,
    Schema(usize),
    Table(i64),
}

impl Session {
    pub(super) fn grant(
        &self,
        store: &mut Store,
        permissions: &[&str],
        on: &Securable,
        user: &str,
    ) -> Result<()> {
        let found = self.subject(store, on).zip(store.users.get_mut(user));
        let (subject, grants) =
            found.ok_or_else(|| refusal!(15151, "Cannot find the object or the user."))?;
        Ok(grants.extend(permissions.iter().map(|&it| (subject, it.to_owned()))))
    }

    pub(super) fn has_permission(&self, store: &Store, on: &Securable, permission: &str) -> bool {
        self.subject(store, on).is_some_and(|subject| self.holds(store, subject, permission))
    }

    pub(super) fn may_create_in(&self, store: &Store, schema: &str) -> bool {
        self.user.is_none()
            || (self.holds(store, Subject::Database, "CREATE TABLE")
                && self.has_permission(store, &Securable::Schema(schema.to_owned()), "ALTER"))
    }

    /// The catalogue shows a user only the tables that it has some permission on.
    pub(super) fn may_see(&self, store: &Store, table: &Table) -> bool {
        let permissions = ["SELECT", "INSERT", "UPDATE", "DELETE", "ALTER"];
        permissions.iter().any(|it| self.holds(store, Subject::Table(table.id), it))
            || self.has_permission(store, &Securable::Schema(table.schema.clone()), "ALTER")
    }

    /// A temporary table is its session's own, and a trigger acts for its table's owner.
    pub(super) fn require(&self, store: &Store, table: &Table, permission: &str) -> Result<()> {
        let Table { id, name, .. } = table;
        let is_exempt = name.starts_with('#') || self.inserted.is_some();
        match permission {
            _ if is_exempt || self.holds(store, Subject::Table(*id), permission) => Ok(()),
            "ALTER" => refuse!(
                1088,
                "Cannot find the object \"{name}\" because it does not exist or you do not have permissions."
            ),
            _ => refuse!(229, "The {permission} permission was denied on the object '{name}'."),
        }
    }

    fn subject(&self, store: &Store, securable: &Securable) -> Option<Subject> {
        Some(match securable {
            Securable::Database => Subject::Database,
            Securable::Schema(name) => {
                Subject::Schema(store.schemas.iter().position(|it| same_name(it, name))?)
            }
            Securable::Table(name) => Subject::Table(store.find(name, self.id).ok()??.id),
        })
    }

    fn holds(&self, store: &Store, subject: Subject, permission: &str) -> bool {
        let grant = (subject, permission.to_owned());
        self.user
            .as_ref()
            .is_none_or(|user| store.users.get(user).is_some_and(|it| it.contains(&grant)))
    }
}
