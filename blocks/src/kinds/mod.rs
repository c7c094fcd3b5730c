//! One file for each kind of block, which says only what is particular to it.

mod action;
mod actors;
mod batch;
mod batched_join;
mod broadcast;
mod buffer;
mod channels;
mod composite;
mod discard;
mod join;
mod latest;
mod sides;
mod source;
mod transform;
mod transform_many;
mod write_once;

pub use action::Action;
pub use actors::Feed;
pub use batch::Batch;
pub use batched_join::BatchedJoin;
pub use broadcast::Broadcast;
pub use buffer::Buffer;
pub use composite::Composite;
pub use discard::Discard;
pub use join::Join;
pub use latest::Latest;
pub use source::Source;
pub use transform::Transform;
pub use transform_many::TransformMany;
pub use write_once::WriteOnce;
