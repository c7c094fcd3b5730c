//! What a role may do, and what to ask an administrator for.

use super::{Dialect, TableName};

/// Something that a role may do with a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    /// Read rows.
    Select,
    /// Add rows.
    Insert,
    /// Change rows.
    Update,
    /// Remove rows.
    Delete,
    /// Create tables in its schema.
    Create,
    /// Change its columns and indexes, as its owner may.
    Alter,
}

impl Right {
    /// Every one.
    pub const ALL: [Self; 6] =
        [Self::Select, Self::Insert, Self::Update, Self::Delete, Self::Create, Self::Alter];

    /// Those that `GRANT` gives on a table.
    pub(crate) const ON_ROWS: [Self; 4] = [Self::Select, Self::Insert, Self::Update, Self::Delete];

    pub(super) fn keyword(self) -> String {
        format!("{self:?}").to_uppercase()
    }
}

/// A table that may be missing, as one session finds it.
#[derive(Clone, Debug)]
pub struct Access {
    /// Its true name, or the one that it would get.
    pub table: TableName,
    /// Whether it is there.
    pub exists: bool,
    /// Who is asking. `None` if the database is read-only, which no grant would change.
    pub role: Option<String>,
    /// What the role may do.
    pub rights: Vec<Right>,
    /// Whether a role that lacks some of this one's rights is known to be able to write to it.
    pub is_shared: bool,
    /// What row security has no policy for, so that a right to it would be of no use.
    pub without_policy: Vec<Right>,
}

impl Access {
    pub(crate) fn allows(&self, right: Right) -> bool {
        self.rights.contains(&right)
    }

    /// What keeps the role from using the table in these ways. `creation` makes it, if it is missing.
    pub(crate) fn obstacle(
        &self,
        needed: &[Right],
        creation: impl FnOnce() -> String,
        dialect: &Dialect,
    ) -> Option<NotAllowed> {
        let is_lacking =
            |&right: &Right| !self.allows(if self.exists { right } else { Right::Create });
        let lacking = Vec::from_iter(needed.iter().copied().filter(is_lacking));
        let table = dialect.quote_table(&self.table);
        let role = match &self.role {
            _ if let Some(right) = needed.iter().find(|it| self.without_policy.contains(it)) => {
                return Some(NotAllowed::NoPolicy(format!("{} rows of {table}", right.keyword())));
            }
            _ if lacking.is_empty() => return None,
            None => return Some(NotAllowed::ReadOnly),
            Some(_) if self.exists && lacking.contains(&Right::Alter) => {
                return Some(NotAllowed::NotOwner(table));
            }
            Some(role) => dialect.quote(role),
        };
        let rights =
            Vec::from_iter(lacking.iter().filter(|it| **it != Right::Alter).map(|it| it.keyword()));
        let creation =
            (!self.exists).then(|| Vec::from_iter(creation().lines().map(str::trim)).join(" "));
        let grant = format!("GRANT {} ON {table} TO {role}", rights.join(", "));
        Some(NotAllowed::Ungranted(creation.into_iter().chain([grant]).collect()))
    }
}

/// The role may not do what a job needs. Nothing has been written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NotAllowed {
    /// These statements would let it.
    #[error("the role lacks a right. Ask an administrator to run: {};", .0.join("; "))]
    Ungranted(Vec<String>),
    /// It would have to alter this table.
    #[error("only the owner of {0} may change its columns or its indexes")]
    NotOwner(String),
    /// Row security leaves it no rows for this statement on this table.
    #[error("no row security policy lets the role {0}")]
    NoPolicy(String),
    /// No role may write.
    #[error("the database is read-only")]
    ReadOnly,
}

impl NotAllowed {
    /// One request for all that is lacking, so that the user asks once.
    pub(crate) fn of_all(obstacles: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        obstacles.into_iter().flatten().reduce(|first, next| match (first, next) {
            (Self::Ungranted(first), Self::Ungranted(next)) => {
                Self::Ungranted([first, next].concat())
            }
            (Self::Ungranted(_), other) | (other, _) => other,
        })
    }
}
