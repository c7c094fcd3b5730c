//! What .NET's TPL Dataflow does in each case, and what Millpond does. `docs/from-tpl.md`
//! explains the cases marked `differs`, by the ids in these names.

mod batches;
mod blocks;
mod copies;
mod failures;
mod joins;
mod links;
mod receiving;
