//! Reports each message where it is sent and where it is matched, under a number on which both ends agree.
//!
//! Each end counts the envelopes between the two, so no number travels. A numbered eager message has a frame of its
//! own kind, which a receive never takes straight from the wire, so that needs no test for this.

use rustc_hash::FxHashMap;

use super::{Observer, State};
use crate::{Envelope, Peer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passage {
    /// If not, it was matched.
    pub is_send: bool,
    pub peer: Peer,
    pub number: u32,
    pub envelope: Envelope,
    pub size: usize,
}

pub(super) struct Numbering {
    observer: &'static dyn Observer,
    /// The latest number given, by peer.
    sent: FxHashMap<Peer, u32>,
    arrived: FxHashMap<Peer, u32>,
    /// By unexpected message.
    kept: FxHashMap<u32, u32>,
}

fn next(numbers: &mut FxHashMap<Peer, u32>, peer: Peer) -> u32 {
    let latest = numbers.entry(peer).or_default();
    *latest = latest.wrapping_add(1);
    *latest
}

impl Numbering {
    pub fn new(observer: &'static dyn Observer) -> Box<Self> {
        let (sent, arrived, kept) = Default::default();
        Box::new(Self { observer, sent, arrived, kept })
    }

    #[cold]
    pub fn queued(&mut self, peer: Peer, envelope: Envelope, size: usize) {
        self.observer.passage(Passage { is_send: true, peer, number: next(&mut self.sent, peer), envelope, size });
    }

    #[cold]
    pub fn arrived(&mut self, peer: Peer) -> u32 {
        next(&mut self.arrived, peer)
    }

    /// For a message that a posted receive takes as it comes.
    #[cold]
    pub fn matched(&mut self, peer: Peer, envelope: Envelope, size: usize) {
        let number = self.arrived(peer);
        self.observer.passage(Passage { is_send: false, peer, number, envelope, size });
    }

    #[cold]
    pub fn kept(&mut self, peer: Peer, message: u32) {
        let number = self.arrived(peer);
        self.kept.insert(message, number);
    }

    #[cold]
    pub fn handed_over(&mut self, message: u32, peer: Peer, envelope: Envelope, size: usize) {
        if let Some(number) = self.kept.remove(&message) {
            self.observer.passage(Passage { is_send: false, peer, number, envelope, size });
        }
    }
}

impl<X> State<X> {
    #[inline(always)]
    pub(super) fn if_numbering(&mut self, note: impl FnOnce(&mut Numbering)) {
        if let Some(numbering) = &mut self.numbering {
            note(numbering);
        }
    }
}
