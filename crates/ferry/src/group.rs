//! Groups, which the public interface gives as lists of ranks.

use crate::ending::has_ended;
use crate::error::{check, int, ints, output};
use crate::raw::*;
use crate::{Comm, Result};

pub(crate) struct Group(pub MPI_Group);

impl Group {
    pub fn of<L>(comm: &Comm<L>) -> Result<Self> {
        // SAFETY: the communicator is alive.
        output(|group| unsafe { MPI_Comm_group(comm.raw, group) }).map(Self)
    }

    pub fn subset(&self, ranks: &[usize]) -> Result<Self> {
        let ranks = ints(ranks)?;
        // SAFETY: the array has that length.
        output(|new| unsafe { MPI_Group_incl(self.0, int(ranks.len()), ranks.as_ptr(), new) }).map(Self)
    }

    /// The ranks of its members in a group that has them all.
    pub fn ranks_in(&self, whole: &Self) -> Result<Vec<usize>> {
        // SAFETY: both arrays have the group's size.
        unsafe {
            let size = output(|size| MPI_Group_size(self.0, size))?;
            let (own, mut ranks) = (Vec::from_iter(0..size), vec![0; size as usize]);
            check(MPI_Group_translate_ranks(self.0, size, own.as_ptr(), whole.0, ranks.as_mut_ptr()))?;
            Ok(ranks.into_iter().map(|rank| rank as usize).collect())
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if self.0 != MPI_GROUP_EMPTY && !has_ended() {
            // SAFETY: it is ours.
            unsafe { MPI_Group_free(&mut self.0) };
        }
    }
}
