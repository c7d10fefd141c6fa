//! Partitioned communication.

use ferry_core::p2p::{PartitionedReceive, PartitionedSend};

use super::prelude::*;

pub fn psend_init(
    buf: Address,
    partitions: usize,
    count: Count,
    datatype: Ref<Type>,
    dest: Rank,
    tag: Tag,
    comm: Ref<Comm>,
    _: Option<Ref<Info>>,
    request: Out<Request>,
) -> Result<()> {
    let data = buf.holding(count.times(partitions)?, &datatype)?;
    request.write(PartitionedSend::init(comm.share(), dest, tag, data, partitions)?)
}

pub fn precv_init(
    buf: Address,
    partitions: usize,
    count: Count,
    datatype: Ref<Type>,
    source: Rank,
    tag: Tag,
    comm: Ref<Comm>,
    _: Option<Ref<Info>>,
    request: Out<Request>,
) -> Result<()> {
    let into = buf.holding(count.times(partitions)?, &datatype)?;
    request.write(PartitionedReceive::init(comm.share(), source, tag, into, partitions)?)
}

fn send_of(request: Request) -> Result<Arc<PartitionedSend>> {
    runtime().requests.downcast(request)?.ok_or_else(|| error!(Request, "request does not come from MPI_Psend_init"))
}

pub fn pready(partition: i64, request: Request) -> Result<()> {
    send_of(request)?.mark_ready(&[(partition, partition)])
}

pub fn pready_range(low: i64, high: i64, request: Request) -> Result<()> {
    send_of(request)?.mark_ready(&[(low, high)])
}

pub fn pready_list(Count(length): Count, partitions: Array<i64>, request: Request) -> Result<()> {
    let partitions = partitions.read(length)?;
    let runs: Vec<_> = partitions.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect();
    send_of(request)?.mark_ready(&runs)
}

pub fn parrived(request: Option<Request>, partition: i64, flag: Out<bool>) -> Result<()> {
    let Some(request) = request else { return flag.write(true) };
    let receive = runtime().requests.downcast::<PartitionedReceive>(request)?;
    let receive = receive.ok_or_else(|| error!(Request, "request does not come from MPI_Precv_init"))?;
    flag.write(receive.has_arrived(partition)?)
}
