//! What is known of one peer, and sending to it.

use std::collections::VecDeque;
use std::io;

use ferry_engine::{Header, Peer};

use super::endpoint::{Endpoint, Posted, Route};
use super::frame::{self, FrameType, PREFIX, Prefix};
use super::window::{Incoming, Outgoing};
use crate::parting::Parting;

/// With this many datagrams refused by the provider, a link has no more room.
const BACKLOG: usize = 16;

pub struct Link {
    me: Peer,
    my_proof: u64,
    pub its_proof: u64,
    /// Looked up on first use.
    pub route: Option<Route>,
    /// It has closed its endpoint, or was lost. Frames for it are dropped.
    pub is_gone: bool,
    pub outgoing: Outgoing,
    pub incoming: Incoming,
    backlog: VecDeque<Vec<u8>>,
    /// Sends that have yet to complete.
    pub pending: usize,
    /// Frames have gone either way since it was last settled.
    pub is_stirred: bool,
    /// It has asked for a receipt.
    pub is_asking: bool,
    /// Why a send failed.
    pub fault: Option<io::Error>,
    /// For how many reviews it has owed us news.
    pub silence: u32,
    pub parting: Parting,
}

impl Link {
    pub fn new(secret: u128, me: Peer, peer: Peer) -> Self {
        Self {
            me,
            my_proof: frame::proof(secret, me, peer),
            its_proof: frame::proof(secret, peer, me),
            route: None,
            is_gone: false,
            outgoing: Outgoing::default(),
            incoming: Incoming::default(),
            backlog: VecDeque::new(),
            pending: 0,
            is_stirred: false,
            is_asking: false,
            fault: None,
            silence: 0,
            parting: Parting::default(),
        }
    }

    pub fn has_room(&self) -> bool {
        !self.outgoing.is_full() && self.backlog.len() < BACKLOG
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub fn end(&mut self) {
        (self.is_gone, self.backlog) = (true, VecDeque::new());
    }

    /// `may_inject` is false where the completion will be awaited.
    pub fn send(
        &mut self,
        endpoint: &mut Endpoint,
        (kind, header): (FrameType, Header),
        may_inject: bool,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) {
        let Some(route) = self.route else { return };
        let number = if kind == FrameType::Engine { self.outgoing.next_number() } else { 0 };
        let prefix =
            Prefix { proof: self.my_proof, from: self.me, kind, number, receipt: self.incoming.receipt(), header };
        let write = |datagram: &mut [u8]| fill(prefix.write(datagram));
        let posted = match self.has_backlog() {
            true => Ok(Posted::refused(PREFIX + len, write)),
            false => endpoint.post(route, PREFIX + len, may_inject, write),
        };
        if let Some(datagram) = self.account_for(posted) {
            self.backlog.push_back(datagram);
        }
    }

    /// Offers the backlog again. Tells whether any of it went.
    pub fn retry(&mut self, endpoint: &mut Endpoint) -> bool {
        let before = self.backlog.len();
        while let (Some(route), Some(datagram)) = (self.route, self.backlog.front()) {
            let posted = endpoint.post(route, datagram.len(), false, |out| out.copy_from_slice(datagram));
            if self.account_for(posted).is_some() {
                break;
            }
            self.backlog.pop_front();
        }
        self.backlog.len() < before
    }

    /// Gives a datagram that was refused.
    fn account_for(&mut self, posted: io::Result<Posted>) -> Option<Vec<u8>> {
        match posted {
            Ok(Posted::Refused(datagram)) => return Some(datagram),
            Ok(Posted::Pending) => self.pending += 1,
            Ok(Posted::Injected) => {}
            Err(cause) => self.fault = Some(cause),
        }
        None
    }
}
