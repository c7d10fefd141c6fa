//! Synchronising windows. A window cannot be freed during these calls, so they need not keep it alive.

use ferry_core::window::{LockType, Reach};

use super::prelude::*;
use crate::abi::Constant;

enumeration!(LockType, Locktype, { Exclusive = LOCK_EXCLUSIVE, Shared = LOCK_SHARED });

/// Assertions that say nothing about the routine they are given to are accepted, as programs expect.
pub struct Assertions(i64);

impl Decode for Assertions {
    fn decode(value: i64) -> Result<Self> {
        let all = [c::MODE_NOCHECK, c::MODE_NOSTORE, c::MODE_NOPUT, c::MODE_NOPRECEDE, c::MODE_NOSUCCEED];
        let unknown = all.iter().fold(value, |rest, mode| rest & !mode.value());
        ensure!(unknown == 0, Assert, "it must be 0 or a sum of {}", all.map(Constant::name).join(", "));
        Ok(Self(value))
    }
}

impl Assertions {
    fn include(&self, mode: Constant) -> bool {
        self.0 & mode.value() != 0
    }
}

pub fn win_fence(assert: Assertions, win: Lent<Window>) -> Result<()> {
    win.fence(assert.include(c::MODE_NOSUCCEED))
}

pub fn win_start(group: Ref<Group>, _: Assertions, win: Lent<Window>) -> Result<()> {
    win.start(&group)
}

pub fn win_complete(win: Lent<Window>) -> Result<()> {
    win.complete()
}

pub fn win_post(group: Ref<Group>, _: Assertions, win: Lent<Window>) -> Result<()> {
    win.post(&group)
}

pub fn win_wait(win: Lent<Window>) -> Result<()> {
    win.wait()
}

pub fn win_test(win: Lent<Window>, flag: Out<bool>) -> Result<()> {
    flag.write(win.test()?)
}

pub fn win_lock(lock_type: LockType, rank: Rank, assert: Assertions, win: Lent<Window>) -> Result<()> {
    win.lock((!assert.include(c::MODE_NOCHECK)).then_some(lock_type), rank)
}

pub fn win_lock_all(assert: Assertions, win: Lent<Window>) -> Result<()> {
    win.lock_all(assert.include(c::MODE_NOCHECK))
}

pub fn win_unlock(rank: Rank, win: Lent<Window>) -> Result<()> {
    win.unlock(rank)
}

pub fn win_unlock_all(win: Lent<Window>) -> Result<()> {
    win.unlock_all()
}

#[inline(always)]
pub fn win_flush(rank: Rank, win: Lent<Window>) -> Result<()> {
    win.flush(rank, Reach::Target)
}

pub fn win_flush_all(win: Lent<Window>) -> Result<()> {
    win.flush_all(Reach::Target)
}

#[inline(always)]
pub fn win_flush_local(rank: Rank, win: Lent<Window>) -> Result<()> {
    win.flush(rank, Reach::Origin)
}

pub fn win_flush_local_all(win: Lent<Window>) -> Result<()> {
    win.flush_all(Reach::Origin)
}

pub fn win_sync(win: Lent<Window>) -> Result<()> {
    win.sync();
    Ok(())
}
