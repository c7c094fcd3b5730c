//! What .NET's TPL Dataflow does in each case, and what Millpond does. `docs/tpl-behaviour.md`
//! lists the cases by the ids in these names. `differs` marks a deliberate difference.

mod batches;
mod blocks;
mod copies;
mod failures;
mod joins;
mod links;
mod receiving;
