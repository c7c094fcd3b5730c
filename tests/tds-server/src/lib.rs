//! A small, strict stand-in for SQL Server, for tests.
//!
//! It speaks TDS 7.4 and 8.0 as MS-TDS describes them, and keeps its databases in memory. It refuses
//! what the specification forbids, what SQL Server refuses, and any SQL that it does not know.
//! Readers see committed rows and do not wait for writers, as in Azure SQL Database.
//!
//! Where it knowingly differs: a batch ends at its first error, `TABLOCK` is recorded but locks
//! nothing, a foreign key waits for no other transaction, every login sees the whole catalogue,
//! collations know about case but not about accents or alphabets, and XML is kept as it is written.

#[macro_use]
mod error;

mod certificates;
mod connection;
mod engine;
mod faults;
mod server;
mod sql;
mod tls_front;
mod types;
mod wire;

pub use certificates::{Certificates, HOST_NAME};
pub use faults::{Fault, Point};
pub use server::{ACCESS_TOKEN, BulkRows, PASSWORD, Server, USER};
pub use tls_front::start_tls_front;
pub use wire::login::{Credentials, Encryption, Login};
