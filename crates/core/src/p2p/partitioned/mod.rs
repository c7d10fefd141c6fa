//! Partitioned communication, made of ordinary messages in a lane of their own.
//!
//! Initialising a send sends a [`Plan`] under the program's tag, and initialising a receive posts a receive for one, so
//! they pair up in that order. The plan names a tag for this pair alone. Under it, each run of partitions that becomes
//! ready goes as two messages: which partitions they are, and their data. The sender never waits for an answer, and
//! rounds cannot mix, since messages keep their order.

mod receive;
mod send;

use std::sync::Arc;

use ferry_datatype::{Buffer, Loan, Source};
pub use receive::PartitionedReceive;
pub use send::PartitionedSend;

use crate::comm::Comm;
use crate::error;
use crate::error::{Error, Result};

/// How the sender cuts its message.
#[derive(Clone, Copy)]
struct Plan {
    /// Below `MPI_ANY_TAG`, where no program's tag lies.
    tag: i32,
    partitions: usize,
    partition_bytes: usize,
}

impl Plan {
    fn encode(self) -> Buffer {
        message_of([self.tag as usize, self.partitions, self.partition_bytes])
    }

    fn decode(message: &Buffer) -> Plan {
        let [tag, partitions, partition_bytes] = words_in(message);
        Plan { tag: tag as i32, partitions, partition_bytes }
    }
}

fn message_of<const N: usize>(words: [usize; N]) -> Buffer {
    Buffer::from_bytes(words.map(usize::to_le_bytes).as_flattened())
}

fn words_in<const N: usize>(message: &Buffer) -> [usize; N] {
    let mut words = [[0; _]; N];
    message.source().pack(0, words.as_flattened_mut());
    words.map(usize::from_le_bytes)
}

/// # Safety
/// `part` must be some partitions of a request's buffer, which only the transfer that gets the loan touches in this round.
#[allow(unsafe_code)]
unsafe fn lend(part: Source<'_>) -> Loan<'_> {
    // SAFETY: the program has lent the buffer until the round ends, and that comes after the transfer's end.
    unsafe { Loan::from_raw(part.base().cast_mut(), part.count(), part.datatype()) }
}

fn index_of(partition: i64, partitions: usize) -> Result<usize> {
    let index = usize::try_from(partition).ok().filter(|&index| index < partitions);
    index.ok_or_else(|| error!(Arg, "partition is {partition}: the request has {partitions}, numbered from 0"))
}

fn cannot_be_cancelled(comm: &Arc<Comm>) -> Error {
    error!(Request, "request is an active partitioned operation, which cannot be cancelled; wait for it")
        .raised_on(comm.clone())
}

fn one_for_each<T: Default>(partitions: usize) -> Result<Vec<T>> {
    let mut all = Vec::new();
    all.try_reserve_exact(partitions).map_err(|_| error!(NoMem, "no memory to track {partitions} partitions"))?;
    all.resize_with(partitions, T::default);
    Ok(all)
}
