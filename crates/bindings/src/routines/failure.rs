//! Surviving a failed process (ULFM).

use ferry_core::progress::Runner;

use super::prelude::*;

pub fn comm_revoke(comm: Ref<Comm>) -> Result<()> {
    comm.revoke();
    Ok(())
}

pub fn comm_is_revoked(comm: Ref<Comm>, flag: Out<bool>) -> Result<()> {
    flag.write(comm.is_revoked())
}

pub fn comm_get_failed(comm: Ref<Comm>, failedgrp: Out<Arc<Group>>) -> Result<()> {
    failedgrp.write(comm.failed_members())
}

pub fn comm_ack_failed(comm: Ref<Comm>, num_to_ack: usize, num_acked: Out<usize>) -> Result<()> {
    num_acked.write(comm.acknowledge(num_to_ack))
}

pub fn comm_failure_ack(comm: Ref<Comm>) -> Result<()> {
    comm.acknowledge(usize::MAX);
    Ok(())
}

pub fn comm_failure_get_acked(comm: Ref<Comm>, failedgrp: Out<Arc<Group>>) -> Result<()> {
    failedgrp.write(comm.acknowledged_members())
}

fn agree(comm: Arc<Comm>, flag: InOut<i32>) -> Result<impl Future<Output = Result<()>> + Send> {
    let (agreement, flag) = (comm.agree(flag.read()?), flag.later());
    Ok(async move {
        let (agreed, outcome) = agreement.await?;
        flag.write(agreed).and(outcome)
    })
}

pub fn comm_agree(comm: Ref<Comm>, flag: InOut<i32>) -> Result<()> {
    comm.block_on(agree(comm.share(), flag)?)
}

pub fn comm_iagree(comm: Ref<Comm>, flag: InOut<i32>, request: Out<Request>) -> Result<()> {
    request.write(comm.request(comm.start_collective(Runner::Program, agree(comm.share(), flag)?))?)
}

pub fn comm_shrink(comm: Ref<Comm>, newcomm: Out<Option<Arc<Comm>>>) -> Result<()> {
    newcomm.write(comm.block_on(comm.share().shrink())?)
}

pub fn comm_ishrink(comm: Ref<Comm>, newcomm: Out<Option<Arc<Comm>>>, request: Out<Request>) -> Result<()> {
    let (survivors, newcomm) = (comm.share().shrink(), newcomm.later());
    request.write(comm.request(comm.start_collective(Runner::Program, async move { newcomm.write(survivors.await?) }))?)
}
