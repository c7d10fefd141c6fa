//! Writing, reading and closing connections.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use ferry_datatype::Source;
use ferry_engine::{Header, Peer, Sink};

use super::framing::{FrameType, IN_PLACE, LONGEST, Reader};
use super::link::{Connection, State};
use super::progress_thread::Event;
use super::{Hub, socket};

/// The longest payload that is copied, and the unwritten bytes at which a link has no more room.
const COPIED: usize = 64 << 10;
/// A burst is written whenever this much has gathered.
const BURST_BYTES: usize = 32 << 10;
/// Up to here, trying each connection is quicker than asking which are readable.
const FEW_CONNECTIONS: usize = 2;
/// Hosts that answer so soon are in one building.
const LOCAL_ROUND_TRIP: Duration = Duration::from_millis(1);

impl Hub {
    pub fn send(&mut self, to: Peer, header: &Header, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<usize> {
        let (polls, link) = (self.polls, self.links.entry(to).or_default());
        let piece = len.min(COPIED);
        match &mut link.state {
            State::Gone => return Some(len),
            State::Open(connection) if !connection.said_bye => {
                (connection.unwritten.len() < COPIED).then_some(())?;
                fill(connection.unwritten.push(FrameType::Engine, header, piece));
                connection.write_unless_in_burst(polls);
                self.flush_later(to);
            }
            state => {
                (link.waiting.len() < COPIED).then_some(())?;
                fill(link.waiting.push(FrameType::Engine, header, piece));
                if matches!(state, State::Idle) {
                    self.call(to);
                }
            }
        }
        Some(piece)
    }

    pub fn send_from(
        &mut self,
        to: Peer,
        header: &Header,
        data: Source<'_>,
        offset: usize,
        len: usize,
    ) -> Option<usize> {
        if len >= IN_PLACE
            && let Some(payload) = data.bytes(offset, len.min(LONGEST))
            && let Some(Connection { socket, unwritten, said_bye: false, .. }) = self.connection(to)
        {
            unwritten.flush(socket);
            if unwritten.is_empty() && unwritten.write_through(socket, header, payload) {
                self.flush_later(to);
                return Some(payload.len());
            }
            // Copying would not get it there sooner.
            if len > COPIED && !unwritten.is_empty() {
                return None;
            }
        }
        self.send(to, header, len, |out| data.pack(offset, out))
    }

    /// Being with the kernel is not enough: it drops what it has yet to send if the process dies with input unread.
    pub fn has_departed(&mut self, to: Peer) -> bool {
        let link = self.links.entry(to).or_default();
        let State::Open(connection) = &mut link.state else { return link.waiting.is_empty() };
        connection.unwritten.flush(&connection.socket);
        let is_sent = connection.unwritten.is_empty() && socket::all_is_sent(&connection.socket);
        if !is_sent {
            self.watch.once(&connection.socket, Event::Writable);
        }
        is_sent && link.waiting.is_empty()
    }

    /// Sees to it that unwritten bytes go out: at the next poll, or by the progress thread if none comes.
    fn flush_later(&mut self, peer: Peer) {
        let unwritten = self.connection(peer).filter(|connection| !connection.unwritten.is_empty());
        if unwritten.is_some_and(|connection| !std::mem::replace(&mut connection.unflushed, true)) {
            self.unflushed.push(peer);
            self.watch.summon();
        }
    }

    /// Tells whether anything was written.
    pub fn flush(&mut self) -> bool {
        let mut moved = false;
        for at in (0..self.unflushed.len()).rev() {
            let peer = self.unflushed[at];
            let Some(connection) = self.connection(peer) else {
                self.unflushed.swap_remove(at);
                continue;
            };
            moved |= connection.unwritten.flush(&connection.socket);
            if connection.unwritten.is_empty() {
                connection.unflushed = false;
                self.unflushed.swap_remove(at);
                self.close_if_done(peer);
            }
        }
        moved
    }

    /// Has the progress thread flush again when a full socket has room.
    pub fn await_room(&mut self) {
        for peer in &self.unflushed {
            if let Some(connection) = self.links.get_mut(peer).and_then(|link| link.connection()) {
                self.watch.once(&connection.socket, Event::Writable);
            }
        }
    }

    pub fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        self.polls += 1;
        let mut moved = self.flush();
        if self.open.len() <= FEW_CONNECTIONS {
            let few: [_; FEW_CONNECTIONS] = std::array::from_fn(|at| self.open.get(at).copied());
            few.into_iter().flatten().for_each(|peer| moved |= self.receive(peer, sink));
        } else {
            self.watch.readable_peers().into_iter().for_each(|peer| moved |= self.receive(peer, sink));
        }
        moved
    }

    fn receive(&mut self, from: Peer, sink: &mut dyn Sink) -> bool {
        let Some(Connection { socket, reader, parting, .. }) = self.connection(from) else { return false };
        match reader.poll(socket, from, sink) {
            Ok(false) => return false,
            Ok(true) if reader.heard_leaving || reader.heard_bye => self.settle(from, false),
            Ok(true) => parting.note_arrival(),
            Err(cause) => self.lose(from, cause.to_string()),
        }
        true
    }

    pub fn drop_silent_peers(&mut self) {
        let longest = self.owner.longest_silence;
        for peer in self.open.clone() {
            let is_lost = |socket: &OwnedFd| socket::is_silent(socket, longest) && socket::all_is_read(socket);
            if self.connection(peer).is_some_and(|connection| is_lost(&connection.socket)) {
                self.lose(peer, format!("its host has not answered for {} s", longest.as_secs_f64()));
            }
        }
    }

    pub fn establish(&mut self, peer: Peer, socket: OwnedFd) -> io::Result<()> {
        socket::tune(&socket, self.owner.longest_silence);
        socket::avoid_pacing(&socket, LOCAL_ROUND_TRIP);
        if self.owner.survives_deaths {
            socket::queue_at_receiver(&socket);
        }
        self.watch.add_connection(&socket, peer)?;
        let connection = Connection {
            socket,
            reader: Reader::default(),
            unwritten: std::mem::take(&mut self.link(peer).waiting),
            burst: Default::default(),
            unflushed: false,
            said_leaving: false,
            said_bye: false,
            parting: Default::default(),
        };
        self.enter(peer, State::Open(Box::new(connection)));
        self.link(peer).may_have_exited = false;
        self.open.push(peer);
        let hangs_up = std::mem::take(&mut self.link(peer).hangs_up);
        self.settle(peer, hangs_up);
        Ok(())
    }

    /// Says what is due on the way to closing. Either side may `hang_up` at any time, since a later frame calls again.
    pub fn settle(&mut self, peer: Peer, hang_up: bool) {
        let (leaving, is_tied) = (self.leaving, self.link(peer).ties > 0);
        let Some(connection) = self.connection(peer) else { return };
        if leaving && !connection.said_bye && !std::mem::replace(&mut connection.said_leaving, true) {
            connection.unwritten.push(FrameType::Leaving, &[0; 3], 0);
        }
        let is_over =
            hang_up || connection.reader.heard_bye || connection.reader.heard_leaving && (leaving || !is_tied);
        if is_over && !std::mem::replace(&mut connection.said_bye, true) {
            connection.unwritten.push(FrameType::Bye, &[0; 3], 0);
        }
        connection.unwritten.flush(&connection.socket);
        self.flush_later(peer);
        self.close_if_done(peer);
    }

    /// Closing with nothing unread on either side loses nothing.
    fn close_if_done(&mut self, peer: Peer) {
        let Some(Connection { said_bye: true, reader, unwritten, .. }) = self.connection(peer) else { return };
        if reader.heard_bye && unwritten.is_empty() {
            self.link(peer).may_have_exited = reader.heard_leaving;
            self.enter(peer, State::Idle);
            if !self.link(peer).waiting.is_empty() {
                self.call(peer);
            }
        }
    }
}

impl Connection {
    fn write_unless_in_burst(&mut self, polls: u64) {
        if self.burst.join(polls) == 0 || self.unwritten.len() >= BURST_BYTES {
            self.unwritten.flush(&self.socket);
            self.burst.note_write();
        }
    }
}
