//! Flow control between two ranks. No I/O.
//!
//! Nothing is ever sent twice. Datagrams are numbered because a library that matches them in order may still complete a
//! short one before a long one.

use rustc_hash::FxHashMap;

/// How many datagrams a sender may be ahead of the receiver's engine. It bounds what is held or unexpected.
pub const WINDOW: u32 = 64;

/// Counts of the datagrams that went the other way. They wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Receipt {
    pub arrived: u32,
    /// How many of those the engine has yet to take.
    pub held: u16,
}

/// All counts wrap.
#[derive(Default)]
pub struct Outgoing {
    sent: u32,
    arrived: u32,
    taken: u32,
}

impl Outgoing {
    #[cfg(all(test, not(loom)))]
    pub fn from(count: u32) -> Self {
        Self { sent: count, arrived: count, taken: count }
    }

    pub fn is_full(&self) -> bool {
        self.sent.wrapping_sub(self.taken) == WINDOW
    }

    pub fn is_confirmed(&self) -> bool {
        self.sent == self.arrived
    }

    pub fn next_number(&mut self) -> u32 {
        let next = self.sent.wrapping_add(1);
        std::mem::replace(&mut self.sent, next)
    }

    /// Receipts may overtake each other. Tells whether more datagrams have arrived than was known.
    pub fn note(&mut self, receipt: Receipt) -> bool {
        let (sent, before) = (self.sent, self.arrived);
        let latest =
            |known: u32, told: u32| if sent.wrapping_sub(told) < sent.wrapping_sub(known) { told } else { known };
        self.arrived = latest(self.arrived, receipt.arrived);
        self.taken = latest(self.taken, receipt.arrived.wrapping_sub(receipt.held.into()));
        self.arrived != before
    }
}

#[derive(Default)]
pub struct Incoming {
    /// With no gap.
    arrived: u32,
    taken: u32,
    /// `taken`, as the sender was last told.
    told: u32,
    held: FxHashMap<u32, Vec<u8>>,
}

impl Incoming {
    #[cfg(all(test, not(loom)))]
    pub fn from(count: u32) -> Self {
        Self { arrived: count, taken: count, told: count, held: FxHashMap::default() }
    }

    /// Counts the datagram as taken, if it is the next.
    pub fn take_at_once(&mut self, number: u32) -> bool {
        let is_next = number == self.taken && self.held.is_empty();
        if is_next {
            self.taken = number.wrapping_add(1);
            self.arrived = self.taken;
        }
        is_next
    }

    /// Keeps a copy, unless the datagram is a repeat or beyond the window.
    pub fn hold(&mut self, number: u32, frames: &[u8]) {
        if number.wrapping_sub(self.taken) < WINDOW {
            self.held.entry(number).or_insert_with(|| frames.to_vec());
        }
        while self.held.contains_key(&self.arrived) {
            self.arrived = self.arrived.wrapping_add(1);
        }
    }

    pub fn has_next(&self) -> bool {
        self.arrived != self.taken
    }

    pub fn take_held(&mut self) -> Option<Vec<u8>> {
        self.held.remove(&self.taken).inspect(|_| self.taken = self.taken.wrapping_add(1))
    }

    /// Whether the sender may run out of room before a datagram happens to go its way.
    pub fn owes_receipt(&self) -> bool {
        self.taken.wrapping_sub(self.told) >= WINDOW / 2
    }

    pub fn receipt(&mut self) -> Receipt {
        self.told = self.taken;
        Receipt { arrived: self.arrived, held: self.arrived.wrapping_sub(self.taken) as u16 }
    }
}
