//! Picks the route of an operation on memory that this process does not map.

use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::Loan;
use ferry_transport::Foreign;
use ferry_transport::adapter::Remote;

use super::Window;
use super::access::{Located, Started};
use super::messages::Action;
use super::request::UnderWay;

/// From here one copy by the kernel is quicker than two through shared memory, though it pins each page.
const SHORTEST_CROSS_MEMORY: usize = 32 << 10;
/// From here it is quicker than a round trip, as it is at any length if the target has to be woken.
const SHORTEST_BEATING_ROUND_TRIP: usize = 4 << 10;
/// After so many shorter copies with no flush, the program is not waiting for each, and they are better gathered.
const MOST_SHORT_COPIES: u8 = 8;

impl Window {
    #[inline(always)]
    pub(super) fn put_unmapped(&self, origin: Loan<'_>, target: Located<'_>) -> Started {
        let cross_memory = &self.comm.runtime.progress.cross_memory;
        if self.foreign(target).and_then(|(bytes, offset)| cross_memory.write(bytes, offset, origin.source())).is_some()
        {
            return Ok(None);
        }
        let Some((remote, offset)) = self.remote(target) else {
            return self.send(Action::Copy, target, Some(origin), None);
        };
        remote.put(offset, origin.keep())?;
        Ok(Some(UnderWay::Adapter(target.rank)))
    }

    #[inline(always)]
    pub(super) fn get_unmapped(&self, mut origin: Loan<'_>, target: Located<'_>) -> Started {
        let cross_memory = &self.comm.runtime.progress.cross_memory;
        let read = |(bytes, offset)| cross_memory.read(bytes, offset, origin.target().bytes(0, target.len)?);
        if self.foreign(target).and_then(read).is_some() {
            return Ok(None);
        }
        match self.remote(target).filter(|_| origin.source().len() == target.len) {
            Some((remote, offset)) => remote.get(offset, origin.keep())?,
            None => return self.send(Action::Copy, target, None, Some(origin)),
        }
        Ok(Some(UnderWay::Adapter(target.rank)))
    }

    /// The member's bytes and the offset in them, if the kernel should copy. An active target is about to help, and to
    /// use the data, so it does better to make the second of two copies itself.
    #[inline(always)]
    fn foreign(&self, target: Located<'_>) -> Option<(&Foreign, usize)> {
        let member = &self.members[target.rank];
        let bytes = member.foreign.as_deref().filter(|_| self.is_passive(target.rank))?;
        if target.len < SHORTEST_CROSS_MEMORY {
            let copies = self.short_copies.load(Relaxed);
            let wins = target.len >= SHORTEST_BEATING_ROUND_TRIP || self.control.doorbell(member.place?).is_away();
            (wins && copies < MOST_SHORT_COPIES).then_some(())?;
            self.short_copies.store(copies + 1, Relaxed);
        }
        Some((bytes, target.run()? as usize))
    }

    #[inline(always)]
    fn remote(&self, target: Located<'_>) -> Option<(&Remote, usize)> {
        let remotes = self.remotes.as_ref().filter(|_| self.members[target.rank].place.is_none())?;
        let offset = target.run()? as usize;
        Some((remotes.route(&self.comm, target.rank, target.len)?, offset))
    }

    #[inline(always)]
    pub(super) fn send(
        &self,
        action: Action,
        target: Located<'_>,
        data: Option<Loan<'_>>,
        result: Option<Loan<'_>>,
    ) -> Started {
        Ok(Some(UnderWay::Messages(self.messages().start(action, &target, data, result))))
    }
}
