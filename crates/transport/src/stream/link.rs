//! What is known of each peer, and the states that its connection goes through.

use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::Relaxed;

use ferry_engine::Peer;

use super::calls::Call;
use super::framing::{Bytes, Reader};
use super::{Contact, Hub};
use crate::burst::Burst;
use crate::parting::Parting;

#[derive(Default)]
pub(super) struct Link {
    /// Of a process of another job.
    pub contact: Option<Contact>,
    /// How many communicators hold that process.
    pub ties: usize,
    /// The last of them asked for the connection to be closed, which may have been in the making.
    pub hangs_up: bool,
    /// Its death has been reported, so its number stays its own.
    pub has_failed: bool,
    /// Frames for the next connection.
    pub waiting: Bytes,
    /// Its last connection closed because it finalized. A frame may still follow, such as leave to send again.
    pub may_have_exited: bool,
    pub state: State,
}

#[derive(Default)]
pub(super) enum State {
    #[default]
    Idle,
    Calling(Box<Call>),
    Open(Box<Connection>),
    /// The peer was lost.
    Gone,
}

pub(super) struct Connection {
    pub socket: OwnedFd,
    pub reader: Reader,
    pub unwritten: Bytes,
    pub burst: Burst,
    pub unflushed: bool,
    pub said_leaving: bool,
    pub said_bye: bool,
    pub parting: Parting,
}

impl Hub {
    pub(super) fn link(&mut self, peer: Peer) -> &mut Link {
        self.links.entry(peer).or_default()
    }

    pub(super) fn connection(&mut self, peer: Peer) -> Option<&mut Connection> {
        self.links.get_mut(&peer)?.connection()
    }

    pub(super) fn needs(&mut self, peer: Peer) -> bool {
        let Link { ties, may_have_exited, .. } = *self.link(peer);
        !self.leaving && !may_have_exited && (peer.index() < self.owner.job_size || ties > 0)
    }

    /// No launcher tells of a death in another job. Where that is to be survived, a connection has to.
    pub(super) fn tie(&mut self, peer: Peer) {
        let (is_watched, link) = (self.owner.survives_deaths, self.link(peer));
        (link.ties, link.hangs_up) = (link.ties + 1, false);
        match link.state {
            State::Idle if is_watched && link.ties == 1 => self.call(peer),
            State::Gone if is_watched => self.lose(peer, String::new()),
            _ => {}
        }
    }

    pub(super) fn lose(&mut self, peer: Peer, cause: String) {
        match self.needs(peer) {
            true if !self.owner.survives_deaths || peer.index() < self.owner.job_size => self.note_loss(peer, cause),
            true if !std::mem::replace(&mut self.link(peer).has_failed, true) => self.dead_guests.push(peer),
            _ => {}
        }
        self.link(peer).waiting = Bytes::default();
        self.enter(peer, State::Gone);
    }

    pub(super) fn note_loss(&mut self, peer: Peer, cause: String) {
        self.is_used.store(true, Relaxed);
        self.losses.push((peer, cause));
    }

    /// Closes whatever socket the link had.
    pub(super) fn enter(&mut self, peer: Peer, state: State) {
        self.is_used.store(true, Relaxed);
        match std::mem::replace(&mut self.link(peer).state, state) {
            State::Open(connection) => {
                self.watch.forget(&connection.socket);
                self.open.retain(|&other| other != peer);
            }
            State::Calling(call) => self.end_call(peer, *call),
            State::Idle | State::Gone => {}
        }
    }
}

impl Link {
    pub(super) fn connection(&mut self) -> Option<&mut Connection> {
        if let State::Open(connection) = &mut self.state { Some(connection) } else { None }
    }
}
