//! Point-to-point communication.

mod address;
mod partitioned;
mod probe;
mod receive;
mod send;
mod sendrecv;

pub use address::Selector;
pub use partitioned::{PartitionedReceive, PartitionedSend};
pub use probe::Message;
pub use receive::receive;
pub use send::Mode;
pub use sendrecv::{sendrecv, sendrecv_with_self};
