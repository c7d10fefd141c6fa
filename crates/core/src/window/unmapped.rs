//! Picks the route of an operation that is not on a member's mapped memory.

use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::{Loan, Predefined, Reduction};
use ferry_transport::Foreign;
use ferry_transport::adapter::Remote;

use super::Window;
use super::access::{Located, Started, Update};
use super::messages::Action;
use super::request::UnderWay;
use crate::error::Result;

/// Shorter copies by the kernel cost mostly its call.
const LONG_COPY: usize = 32 << 10;
/// Among more members on a host, many may be reading one, whose core would have to serve them all.
const FEW_NEIGHBOURS: usize = 4;
/// After so many shorter copies with no flush, the program is not waiting for each, and they are better gathered.
const MOST_SHORT_COPIES: u8 = 8;

impl Window {
    #[inline(always)]
    pub(super) fn put_unmapped(&self, origin: Loan<'_>, target: Located<'_>) -> Started {
        if let Some((memory, base)) = self.attachments.as_ref().and_then(|_| self.map_attached(target)) {
            target.based_at(base).items(&memory).copy_from(origin.source());
            return Ok(None);
        }
        let cross_memory = &self.comm.runtime.progress.cross_memory;
        let write = |(bytes, offset)| cross_memory.write(&bytes, offset, origin.source());
        if self.foreign(target).and_then(write).is_some() {
            return Ok(None);
        }
        let Some((remote, offset)) = self.remote(target)? else {
            return Ok(Some(UnderWay::Messages(self.messages().start(Action::Copy, &target, Some(origin), None))));
        };
        remote.put(offset, origin.keep())?;
        Ok(Some(UnderWay::Adapter(target.rank)))
    }

    #[inline(always)]
    pub(super) fn get_unmapped(&self, mut origin: Loan<'_>, target: Located<'_>) -> Started {
        if let Some((memory, base)) = self.attachments.as_ref().and_then(|_| self.map_attached(target)) {
            origin.target().copy_from(target.based_at(base).items(&memory).source());
            return Ok(None);
        }
        let cross_memory = &self.comm.runtime.progress.cross_memory;
        let read = |(bytes, offset)| cross_memory.read(&bytes, offset, origin.target().bytes(0, target.len)?);
        if self.foreign(target).and_then(read).is_some() {
            return Ok(None);
        }
        let Some((remote, offset)) = self.remote(target)?.filter(|_| origin.source().len() == target.len) else {
            return Ok(Some(UnderWay::Messages(self.messages().start(Action::Copy, &target, None, Some(origin)))));
        };
        remote.get(offset, origin.keep())?;
        Ok(Some(UnderWay::Adapter(target.rank)))
    }

    #[inline(always)]
    pub(super) fn update_unmapped(&self, update: Update<'_>, reduction: &Reduction, target: Located<'_>) -> Started {
        if let Some((remotes, element)) = self.atomic_adapter(target) {
            return self.update_by_adapter(remotes, update, element, target);
        }
        if let Some((memory, base)) = self.attachments.as_ref().and_then(|_| self.map_attached_in_order(target)) {
            return self.update_mapped(update, reduction, target.based_at(base), &memory);
        }
        let action = Action::Update { op: update.op, element: target.datatype.uniform().unwrap_or(Predefined::Byte) };
        let ticket = self.messages().start(action, &target, update.origin, update.result);
        self.note_update(target.rank, ticket);
        Ok(Some(UnderWay::Messages(ticket)))
    }

    /// See [`Window::swap_mapped`].
    #[inline(never)]
    pub(super) fn swap_unmapped(&self, operands: &[u8], result: Loan<'_>, target: Located<'_>) -> Started {
        if let Some((remotes, element)) = self.atomic_adapter(target) {
            return self.swap_by_adapter(remotes, operands, result, element, target);
        }
        if let Some((memory, base)) = self.map_attached_in_order(target) {
            return self.swap_mapped(operands, result, target.based_at(base), &memory);
        }
        let ticket = self.messages().start_swap(&target, operands, result.keep());
        self.note_update(target.rank, ticket);
        Ok(Some(UnderWay::Messages(ticket)))
    }

    /// The member's bytes and the offset in them, if the kernel should copy. It pins each page, so a target that is at
    /// hand does better to make the second of two copies itself. An active target is about to be.
    #[inline(always)]
    fn foreign(&self, target: Located<'_>) -> Option<(Foreign, usize)> {
        let (member, is_short) = (&self.members[target.rank], target.len < LONG_COPY);
        let (place, copies) = (member.place.filter(|_| self.is_passive(target.rank))?, self.short_copies.load(Relaxed));
        let may_be_away = || self.control.doorbell(place).is_away() || !ferry_settings::BACKGROUND_PROGRESS.get();
        let may_be_busy = || self.control.len() > FEW_NEIGHBOURS || self.comm.runtime.progress.is_crowded();
        (if is_short { copies < MOST_SHORT_COPIES && may_be_away() } else { may_be_away() || may_be_busy() })
            .then_some(())?;
        self.short_copies.store(copies + u8::from(is_short), Relaxed);
        match member.foreign.as_deref() {
            Some(&bytes) => Some((bytes, target.run()? as usize)),
            None => self.foreign_attached(target),
        }
    }

    #[inline(always)]
    fn remote(&self, target: Located<'_>) -> Result<Option<(&Remote, usize)>> {
        let remotes = self.remotes.as_ref().filter(|_| self.members[target.rank].place.is_none());
        let found = remotes.and_then(|remotes| {
            let offset = target.run()? as usize;
            Some((remotes.route(&self.comm, target.rank, target.len)?, offset))
        });
        found.map(|found| self.settle().map(|()| found)).transpose()
    }
}
