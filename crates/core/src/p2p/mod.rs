//! Point-to-point communication.

mod address;
mod buffered;
mod partitioned;
mod probe;
mod receive;
mod send;
mod sendrecv;
mod shortcut;
mod transfer;

pub use address::{Route, Selector};
pub use buffered::{Attachment, SendBuffer};
pub use partitioned::{PartitionedReceive, PartitionedSend};
pub use probe::Message;
pub use send::Mode;
pub use transfer::Transfer;
