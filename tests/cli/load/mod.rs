//! `millpond load`. The conformance tests run on every kind of database.

/// Runs each function, which takes a [`Database`](database::Database), once for each kind.
macro_rules! conformance {
    ($($name:ident,)*) => {$(
        mod $name {
            use crate::load::database::Database;

            #[test]
            fn sqlite() {
                super::$name(Database::sqlite());
            }

            #[test]
            #[ignore = "needs the server that scripts/test starts"]
            fn postgres() {
                super::$name(Database::postgres());
            }

            #[test]
            fn sql_server() {
                super::$name(Database::sql_server());
            }
        }
    )*};
}

mod alter;
mod bad_rows;
mod connections;
pub mod database;
mod exactly_once;
mod feeds;
mod formats;
mod history;
mod library;
mod mapping;
mod model;
mod modes;
mod partitions;
mod postgres;
mod postgres_types;
pub mod roles;
mod spellings;
mod sql_server;
mod sqlite;
mod tables;
mod targets;
mod tds_client;

/// A file with the columns `id`, `day` and `label`, whose days fall in three months.
pub fn numbered(ids: std::ops::Range<u32>) -> String {
    let row = |id| format!("{id},2023-0{}-15,row {id}\n", 1 + id % 3);
    std::iter::once("id,day,label\n".to_owned()).chain(ids.map(row)).collect()
}
