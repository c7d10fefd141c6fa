//! Surviving a failed rank (ULFM).

use crate::error::{check, output};
use crate::group::Group;
use crate::raw::*;
use crate::{Comm, Level, Result};

/// # Failures
///
/// Under `mpiexec --with-ft ulfm`, calls that need a dead rank give [`ProcessFailed`](crate::ErrorKind::ProcessFailed).
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// let mut comm = ferry::init()?;
/// while !comm.agree(comm.barrier().inspect_err(|_| _ = comm.revoke()).is_ok()).unwrap_or(false) {
///     comm = comm.shrink()?;
/// }
/// assert!(comm.failed_ranks()?.is_empty());
/// # Ok(()) }
/// ```
impl<L: Level> Comm<L> {
    /// Ends all operations on the communicator at every rank, now and later. One rank calls it.
    pub fn revoke(&self) -> Result<()> {
        // SAFETY: the communicator is alive.
        check(unsafe { MPIX_Comm_revoke(self.raw) })
    }

    /// Whether this rank has heard of a revocation.
    pub fn is_revoked(&self) -> Result<bool> {
        // SAFETY: the output is ours.
        output(|flag| unsafe { MPIX_Comm_is_revoked(self.raw, flag) }).map(|flag| flag != 0)
    }

    /// Whether all survivors give `true`. It fails on all of them unless all had acknowledged every failure. Collective.
    pub fn agree(&self, vote: bool) -> Result<bool> {
        let mut flag = vote.into();
        // SAFETY: the flag is ours.
        self.collective(|comm| unsafe { MPIX_Comm_agree(comm, &mut flag) }).map(|()| flag != 0)
    }

    /// The survivors, in the same order. Collective.
    pub fn shrink(&self) -> Result<Self> {
        // SAFETY: a rank that gets the result has survived.
        unsafe { self.derive(|comm, new| MPIX_Comm_shrink(comm, new)) }
    }

    /// The ranks that this one knows to have failed, in the order in which they did.
    pub fn failed_ranks(&self) -> Result<Vec<usize>> {
        // SAFETY: the output is ours.
        Group(output(|failed| unsafe { MPIX_Comm_get_failed(self.raw, failed) })?).ranks_in(&Group::of(self)?)
    }

    /// Lets receives from any source and [`agree`](Self::agree) pass over the known failures. It gives their number.
    pub fn acknowledge_failures(&self) -> Result<usize> {
        // SAFETY: the output is ours.
        output(|count| unsafe { MPIX_Comm_ack_failed(self.raw, self.size() as i32, count) }).map(|count| count as usize)
    }
}
