//! An engine's operations, by number. Slots are filled and emptied in place, which spares a short message two moves of
//! the whole struct. A vacant slot owns nothing but its tenant.

use ferry_datatype::Buffer;

use super::operation::{Operation, Stage, Waiter};
use super::{Ending, Outcome};

/// Names an operation until it is removed or detached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperationId(pub u32);

#[derive(Default)]
pub(super) struct Operations<X> {
    slots: Vec<Operation<X>>,
    /// The list of vacant slots ends with the number of the next one to be made.
    first_vacant: u32,
}

/// One slot, which may be vacant.
pub struct Entry<'a, X> {
    pub(super) operation: &'a mut Operation<X>,
    first_vacant: &'a mut u32,
    id: u32,
}

impl<X: Default> Operations<X> {
    /// The slot that the next operation gets.
    #[inline(always)]
    fn next(&mut self) -> Entry<'_, X> {
        let id = self.first_vacant;
        while id as usize >= self.slots.len() {
            self.grow();
        }
        Entry { operation: &mut self.slots[id as usize], first_vacant: &mut self.first_vacant, id }
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        self.slots.push(Operation::vacant(self.first_vacant + 1, X::default()));
    }

    /// The caller sets all that the stage needs.
    #[inline(always)]
    pub fn insert(&mut self, stage: Stage) -> (u32, &mut Operation<X>) {
        let Entry { operation, first_vacant, id } = self.next();
        (*first_vacant, operation.stage) = (operation.place, stage);
        (id, operation)
    }

    #[inline(always)]
    pub fn insert_with(&mut self, stage: Stage, buffer: Buffer) -> (u32, &mut Operation<X>) {
        // With no clean-up on unwinding, the buffer stays in registers. The one that it replaces owns nothing.
        let buffer = std::mem::ManuallyDrop::new(buffer);
        let (id, operation) = self.insert(stage);
        operation.holds_references = buffer.holds_references();
        #[allow(clippy::mem_forget)]
        std::mem::forget(std::mem::replace(&mut operation.buffer, std::mem::ManuallyDrop::into_inner(buffer)));
        (id, operation)
    }
}

impl<X> Operations<X> {
    #[inline(always)]
    pub fn entry(&mut self, id: u32) -> Option<Entry<'_, X>> {
        Some(Entry { operation: self.slots.get_mut(id as usize)?, first_vacant: &mut self.first_vacant, id })
    }

    pub fn all(&self) -> &[Operation<X>] {
        &self.slots
    }

    pub fn two(&mut self, first: u32, second: u32) -> [&mut Operation<X>; 2] {
        self.slots.get_disjoint_mut([first as usize, second as usize]).expect("they are two operations")
    }

    pub fn unfinished(&self, wanted: impl Fn(&Operation<X>) -> bool) -> Vec<u32> {
        (0..self.slots.len() as u32).filter(|&id| self[id].is_under_way() && wanted(&self[id])).collect()
    }

    #[inline(always)]
    pub fn end(&mut self, id: u32, stage: Stage) {
        let operation = &mut self[id];
        if operation.holds_references {
            operation.buffer.end_pass();
        }
        if operation.end(stage) {
            self.tell_waiter(id);
        }
    }

    #[inline(never)]
    pub fn tell_waiter(&mut self, id: u32) {
        match std::mem::replace(&mut self[id].waiter, Waiter::Polls) {
            Waiter::Task(waker) => waker.wake(),
            _ => self.entry(id).into_iter().for_each(Entry::remove),
        }
    }
}

impl<X> Entry<'_, X> {
    #[inline(always)]
    pub fn id(&self) -> OperationId {
        OperationId(self.id)
    }

    /// What the engine's user keeps in the slot. It outlasts each operation there.
    #[inline(always)]
    pub fn tenant(&mut self) -> &mut X {
        &mut self.operation.tenant
    }

    /// The bytes of its buffer.
    #[inline(always)]
    pub fn room(&self) -> usize {
        self.operation.buffer.len()
    }

    pub fn context(&self) -> u64 {
        self.operation.envelope.context
    }

    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.operation.stage == Stage::Idle
    }

    #[inline(always)]
    pub fn is_under_way(&self) -> bool {
        self.operation.is_under_way()
    }

    /// Whether it is a receive that waits for a message.
    #[inline(always)]
    pub fn is_posted(&self) -> bool {
        self.operation.stage == Stage::Posted
    }

    /// The outcome, if the operation has ended.
    #[inline(always)]
    pub fn outcome(&self) -> Option<Outcome> {
        self.operation.outcome()
    }

    /// `outcome`, if that is a good one.
    #[inline(always)]
    pub fn delivery(&self) -> Option<Outcome> {
        let Operation { stage, source, tag, size: len, .. } = *self.operation;
        (stage == Stage::Done).then_some(Outcome { source, tag, len, ending: Ending::Delivered })
    }

    /// The waker is called from within the engine, so it must not enter it. The operation must be under way.
    pub fn wake_at_end(&mut self, waker: &std::task::Waker) {
        self.operation.waiter = Waiter::Task(waker.clone());
    }

    /// `wake_at_end`, unless the operation is not under way or has a waker. Returns whether it now has this one.
    pub fn offer_waker(&mut self, waker: &std::task::Waker) -> bool {
        let is_wanted = self.is_under_way() && matches!(self.operation.waiter, Waiter::Polls);
        is_wanted.then(|| self.wake_at_end(waker)).is_some()
    }

    /// For an operation that has ended.
    pub fn take_buffer(&mut self) -> Buffer {
        std::mem::take(&mut self.operation.buffer)
    }

    /// For an idle slot, whose tenant's work was over at once.
    pub fn deliver(&mut self, outcome: Outcome) {
        self.operation.set_result(outcome);
        self.operation.stage = Stage::Done;
    }

    /// Lets an operation that has ended be started again.
    #[inline(always)]
    pub fn rest(self) {
        self.operation.stage = Stage::Idle;
    }

    /// Forgets an operation that is not under way.
    #[inline(always)]
    pub fn remove(self) {
        let Self { operation, first_vacant, id } = self;
        (operation.stage, operation.place) = (Stage::Vacant, std::mem::replace(first_vacant, id));
        if operation.holds_references {
            clear(operation);
        }
    }

    /// Lets the operation run to its end unobserved.
    pub fn detach(self) {
        if !self.is_under_way() {
            self.remove();
        } else if let Waiter::Task(waker) = std::mem::replace(&mut self.operation.waiter, Waiter::Gone) {
            waker.wake();
        }
    }
}

#[inline(never)]
fn clear<X>(operation: &mut Operation<X>) {
    (operation.buffer, operation.combine, operation.holds_references) = (Buffer::default(), None, false);
}

impl<X> std::ops::Index<u32> for Operations<X> {
    type Output = Operation<X>;

    #[inline(always)]
    fn index(&self, id: u32) -> &Operation<X> {
        &self.slots[id as usize]
    }
}

impl<X> std::ops::IndexMut<u32> for Operations<X> {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut Operation<X> {
        &mut self.slots[id as usize]
    }
}
