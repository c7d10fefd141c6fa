//! Reading, writing and updating memory that another rank has exposed.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ferry_datatype::{Buffer, Shared};
use ferry_engine::Peer;

use super::Adapter;
use super::driver::{Action, Atomic, Operands, Place};
use super::frame::read_words;
use super::link::Standing;
use super::tasks::Task;

/// Memory that those who have its key can reach, until this is dropped.
pub struct Exposure {
    adapter: Arc<super::Shared>,
    handle: u64,
    key: Vec<u8>,
    _memory: Shared,
}

/// Another rank's exposure. Its accesses take effect in any order, and dropping it waits for them.
///
/// An access that fails is the loss of that rank. One beyond the memory's end panics.
pub struct Remote {
    adapter: Arc<super::Shared>,
    peer: Peer,
    start: Place,
    len: usize,
    ledger: Ledger,
}

/// The number of the latest access, and those of the incomplete ones.
#[derive(Clone, Default)]
struct Ledger(Arc<Mutex<(u64, BTreeSet<u64>)>>);

impl Ledger {
    fn lock(&self) -> MutexGuard<'_, (u64, BTreeSet<u64>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn open(&self) -> u64 {
        let (latest, incomplete) = &mut *self.lock();
        *latest += 1;
        incomplete.insert(*latest);
        *latest
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Four = 4,
    Eight = 8,
}

pub(super) struct Access {
    /// What the driver works on.
    dense: Buffer,
    /// Where its bytes go at the end, from this offset on.
    result: Option<(Buffer, usize)>,
    number: u64,
    ledger: Ledger,
}

impl Access {
    pub fn finish(self) {
        if let Some((mut result, offset)) = self.result {
            let len = result.len().min(self.dense.len() - offset);
            self.dense.source().bytes(offset, len).inspect(|&bytes| result.target().copy_from(bytes));
        }
        self.ledger.lock().1.remove(&self.number);
    }
}

impl Adapter {
    /// Whether [`Remote::update`] may be used, on this rank's memory and by it.
    pub fn has_atomics(&self) -> bool {
        self.shared.abilities.has_atomics
    }

    /// Whether an adapter serves accesses. Otherwise the target's processor does, as it would a message.
    pub fn is_offloaded(&self) -> bool {
        self.shared.abilities.is_offloaded
    }

    /// `None` where the library has no RMA or refuses the memory, and in a job that survives deaths.
    pub fn expose(&self, memory: Shared) -> Option<Exposure> {
        (self.shared.lends && self.shared.abilities.has_rma && memory.size() > 0).then_some(())?;
        let mut hub = self.shared.hub();
        // SAFETY: the exposure keeps the memory, whose owner allows for accesses by others.
        let (handle, key) = unsafe { hub.driver.as_mut()?.expose(memory.target().base(), memory.size()) }.ok()?;
        let key = [&(memory.size() as u64).to_le_bytes(), &key[..]].concat();
        Some(Exposure { adapter: self.shared.clone(), handle, key, _memory: memory })
    }

    /// Whether it is not yet known if the adapter reaches the peer. Make progress and ask again, before `reach`.
    pub fn is_trying(&self, peer: Peer) -> bool {
        self.shared.is_member(peer) && self.shared.hub().meet(peer) == Standing::OnTrial
    }

    /// Takes an [`Exposure::key`] of another rank of the job. `None` if the adapter is not known to reach that.
    pub fn reach(&self, peer: Peer, key: &[u8]) -> Option<Remote> {
        (self.shared.lends && self.shared.abilities.has_rma && self.shared.is_member(peer)).then_some(())?;
        let (([len], key), mut hub) = (read_words(key)?, self.shared.hub());
        let route = (hub.meet(peer) == Standing::Trusted).then(|| hub.links.get(peer).route)??;
        let start = hub.driver.as_mut()?.learn_key(route, key).ok()?;
        Some(Remote { adapter: self.shared.clone(), peer, start, len: len as usize, ledger: Ledger::default() })
    }
}

impl Exposure {
    pub fn key(&self) -> &[u8] {
        &self.key
    }
}

impl Drop for Exposure {
    fn drop(&mut self) {
        // SAFETY: the handle is this exposure's.
        self.adapter.hub().driver.iter_mut().for_each(|driver| unsafe { driver.conceal(self.handle) });
    }
}

impl Remote {
    /// Writes the packed data at `offset`.
    pub fn put(&self, offset: usize, data: Buffer) -> ferry_datatype::Result<()> {
        let dense = if data.source().is_dense() { data } else { data.source().packed_copy()? };
        self.start(Action::Put, offset, dense.len(), dense, None);
        Ok(())
    }

    /// Fills the buffer from the bytes at `offset`.
    pub fn get(&self, offset: usize, into: Buffer) -> ferry_datatype::Result<()> {
        let len = into.len();
        let (dense, result) = if into.source().is_dense() { (into, None) } else { (Buffer::zeroed(len)?, Some(into)) };
        self.start(Action::Get, offset, len, dense, result.map(|result| (result, 0)));
        Ok(())
    }

    /// Changes an aligned integer, atomically against other updates but not against any processor.
    pub fn update(&self, offset: usize, width: Width, atomic: Atomic, operand: u64, old: Option<Buffer>) {
        let expected = if let Atomic::SwapIf(expected) = atomic { expected } else { 0 };
        let operands = Buffer::from_bytes([operand, expected, operand].map(u64::to_le_bytes).as_flattened());
        let result = old.map(|old| (old, std::mem::offset_of!(Operands, old)));
        self.start(|place| Action::Update(place, atomic), offset, width as usize, operands, result);
    }

    /// Whether every access has taken effect, there and here. Progress brings that about.
    pub fn is_complete(&self) -> bool {
        self.is_complete_up_to(u64::MAX)
    }

    /// The number of the latest access.
    pub fn latest(&self) -> u64 {
        self.ledger.lock().0
    }

    /// For a caller that must not wait for later accesses, which may never cease.
    pub fn is_complete_up_to(&self, number: u64) -> bool {
        self.ledger.lock().1.first().is_none_or(|&oldest| oldest > number)
    }

    fn start(
        &self,
        action: impl FnOnce(Place) -> Action,
        offset: usize,
        len: usize,
        dense: Buffer,
        result: Option<(Buffer, usize)>,
    ) {
        assert!(offset <= self.len && len <= self.len - offset, "the access lies within the exposure");
        let Some(start) = dense.source().dense_start().filter(|_| len > 0) else { return };
        let action = action(Place { address: self.start.address + offset as u64, ..self.start });
        let task = Access { dense, result, number: self.ledger.open(), ledger: self.ledger.clone() };
        let mut hub = self.adapter.hub();
        // SAFETY: the task owns the buffer, and `drop` keeps the key until it has ended.
        match unsafe { hub.start_task(self.peer, action, (start.cast_mut(), len, None), Task::Access(task)) } {
            Ok(()) => hub.tasks.expect_answer(self.peer, len),
            Err(cause) => hub.give_up(self.peer, cause.to_string()),
        }
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        let mut hub = self.adapter.hub();
        hub.advance_while(self.peer, |_| !self.is_complete());
        if let Some(driver) = hub.driver.as_mut().filter(|_| self.is_complete()) {
            // SAFETY: no access is left that has the key.
            unsafe { driver.forget_key(self.start) };
        }
    }
}
