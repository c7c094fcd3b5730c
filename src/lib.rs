//! An actor-based dataflow engine, modelled on .NET's TPL Dataflow, and the jobs that stand on it.
//!
//! Start with [`Graph`]. Everything at the top level is the engine, which is all that
//! `default-features = false` builds. The modules are behind Cargo features.

#![forbid(unsafe_code)]

pub use millpond_blocks::*;
#[cfg(feature = "files")]
pub use problem::{Problem, Remedy};

#[cfg(feature = "aggregate")]
pub mod aggregate;
#[cfg(feature = "files")]
#[cfg_attr(
    not(all(feature = "aggregate", feature = "load")),
    allow(dead_code, unused_imports, reason = "some of it serves only one of the jobs")
)]
pub mod columns;
#[cfg(feature = "load")]
pub mod db;
#[cfg(feature = "load")]
pub mod load;
#[cfg(feature = "load")]
mod mapping;
#[cfg(feature = "files")]
mod problem;
#[cfg(feature = "queue")]
pub mod queue;
#[cfg(feature = "files")]
#[cfg_attr(
    not(all(feature = "aggregate", feature = "load")),
    allow(dead_code, unused_imports, reason = "some of it serves only one of the jobs")
)]
pub mod read;
#[cfg(feature = "load")]
mod record;
#[cfg(feature = "schedule")]
pub mod schedule;
#[cfg(feature = "sync")]
pub mod sync;
#[cfg(feature = "files")]
pub mod value;
#[cfg(feature = "files")]
pub mod write;

/// No lock here guards anything that a panic could leave half changed.
#[cfg(feature = "load")]
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// The manual's examples are compiled and run as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../docs/services.md")]
    struct Services;
    #[doc = include_str!("../docs/testing.md")]
    struct Testing;
    #[doc = include_str!("../docs/options.md")]
    struct Options;
    #[cfg(feature = "files")]
    #[doc = include_str!("../docs/files.md")]
    struct Files;
    #[cfg(feature = "aggregate")]
    #[doc = include_str!("../docs/aggregate.md")]
    struct Aggregate;
    #[cfg(feature = "load")]
    #[doc = include_str!("../docs/load.md")]
    struct Load;
    #[cfg(feature = "queue")]
    #[doc = include_str!("../docs/queue.md")]
    struct Queue;
    #[cfg(feature = "sync")]
    #[doc = include_str!("../docs/sync.md")]
    struct Sync;
}
