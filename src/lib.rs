//! An actor-based dataflow engine, modelled on .NET's TPL Dataflow, and the jobs that stand on it.
//!
//! Start with [`Graph`]. Everything at the top level is the engine, which is all that
//! `default-features = false` builds. Each module is behind the Cargo feature of its name.

pub use millpond_blocks::*;

#[cfg(feature = "sync")]
pub mod sync;

/// The manual's examples are compiled and run as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../docs/testing.md")]
    struct Testing;
    #[doc = include_str!("../docs/options.md")]
    struct Options;
}
