//! The engine, through its public API.

mod adapters;
mod auto_parallelism;
mod batching;
mod custom_blocks;
mod guarantees;
mod loops;
mod matrix;
mod observing;
mod options;
mod random_graphs;
mod support;
mod testkit;
mod tpl;
