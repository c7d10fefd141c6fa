//! Duplicating communicators, and making them from groups.

use std::sync::Arc;

use crate::collective::internal;
use crate::comm::{Assertion, Comm};
use crate::context::ContextId;
use crate::context::Lane;
use crate::error::{Errhandler, Raises, Result};
use crate::group::{Comparison, Group};
use crate::info::Info;
use crate::runtime::Runtime;
use crate::{attribute, ensure, error};

impl Comm {
    /// Sends no message, so it serves `MPI_Comm_idup` too.
    #[inline]
    pub fn duplicate(self: &Arc<Self>, hints: Option<&Info>) -> Result<Arc<Comm>> {
        self.check_intact()?;
        let mut copy = self.child(self.next_context(), self.group().clone(), self.remote_group().cloned());
        copy.topology = self.topology.clone();
        let copy = Arc::new(copy);
        hints.inspect(|hints| copy.set_hints(hints));
        attribute::copy_all(self, &copy)?;
        Ok(copy)
    }

    /// `MPI_Comm_dup_with_info`. If all members promise to name each receive's tag, threads with different tags get
    /// different endpoints.
    pub fn duplicate_for_threads(self: &Arc<Self>, hints: Option<&Info>) -> Result<Arc<Comm>> {
        let copy = self.duplicate(hints)?;
        if !self.is_inter() && self.may_use_any_endpoint() {
            let promises =
                self.block_on(internal::allgather_bytes(self, &[copy.asserts(Assertion::NoAnyTag).into()]))?;
            if !promises.contains(&0) {
                copy.deal_by_tag();
            }
        }
        Ok(copy)
    }

    /// `MPI_Comm_create`. On an intracommunicator it sends no message.
    pub fn create(&self, group: &Arc<Group>) -> Result<Option<Arc<Comm>>> {
        self.check_intact()?;
        let (context, ranks) = (self.next_context(), self.ranks_of(group)?);
        if !self.is_inter() {
            // Members may pass different groups, if those do not overlap.
            let context = context.part([0, ranks.first().map_or(u64::MAX, |&rank| rank as u64)]);
            return Ok(group.rank().map(|_| Arc::new(self.child(context, group.clone(), None))));
        }
        let remote = Group::from_bytes(self.process(), &self.block_on(internal::swap_bytes(self, &group.to_bytes()))?)?;
        let is_member = group.rank().is_some() && remote.size() > 0;
        Ok(is_member.then(|| Arc::new(self.child(context, group.clone(), Some(remote)))))
    }

    /// `MPI_Comm_create_group`, which only the members of `group` call.
    pub fn create_group(&self, group: &Arc<Group>, tag: i32) -> Result<Option<Arc<Comm>>> {
        self.check_intra()?;
        self.check_bar(Lane::Leaders)?;
        let meeting = ContextId::from_seed((self.context(), "group", tag, self.ranks_of(group)?));
        Comm::meet(self.runtime, meeting, group, self.handler().get())
    }

    /// `MPI_Comm_create_from_group`.
    pub fn from_group(
        runtime: &'static Runtime,
        group: &Arc<Group>,
        tag: &[u8],
        handler: Arc<Errhandler>,
    ) -> Result<Option<Arc<Comm>>> {
        ensure!(group.rank().is_some() || group.size() == 0, Group, "group does not hold the calling process");
        Comm::meet(runtime, ContextId::from_seed(("group", tag, group.fingerprint())), group, handler)
    }

    /// The program can repeat a call with the same arguments, so an id made from those only serves to pass on a new one.
    fn meet(
        runtime: &'static Runtime,
        meeting: ContextId,
        group: &Arc<Group>,
        handler: Arc<Errhandler>,
    ) -> Result<Option<Arc<Comm>>> {
        if group.rank().is_none() {
            return Ok(None);
        }
        let meeting = Comm::new(runtime, meeting, group.clone(), None, handler);
        let seed =
            meeting.block_on(internal::bcast_bytes(&meeting, &runtime.process.unique_context().to_bytes(), 0))?;
        Ok(Some(Arc::new(meeting.child(ContextId::from_seed(seed), group.clone(), None))))
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<usize>> {
        let stranger = |rank| error!(Group, "rank {rank} of group is not in the communicator's group");
        group.peers().enumerate().map(|(rank, peer)| self.group().rank_of(peer).ok_or_else(|| stranger(rank))).collect()
    }

    pub fn compare(&self, other: &Comm) -> Comparison {
        match self.is_inter() == other.is_inter() {
            _ if std::ptr::eq(self, other) => Comparison::Identical,
            true => {
                let groups = self.group().compare(other.group()).max(self.addressed().compare(other.addressed()));
                groups.max(Comparison::Congruent)
            }
            false => Comparison::Unequal,
        }
    }
}
