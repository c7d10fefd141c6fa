//! Making and taking connections.
//!
//! No frame is written before the callee's verdict, so order is kept whichever call succeeds. If both sides call at
//! once, the one with the lower name gets through.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use ferry_engine::Peer;
use rustc_hash::{FxHashMap, FxHashSet};

use super::handshake::{Callee, Caller, Door};
use super::link::State;
use super::progress_thread::Event;
use super::{Address, Contact, Hub, Name, socket};

/// How long a TCP address may take to connect.
pub(super) const CONNECT_TIME: Duration = Duration::from_secs(8);
/// The pause before calling again, which doubles.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(64);
/// Beyond this many callers that have proved nothing, the oldest is dropped. A genuine one calls again, a few times.
pub(super) const MOST_STRANGERS: usize = 256;
const REDIALS: u32 = 3;

#[derive(Default)]
pub(super) struct Switchboard {
    listeners: Vec<OwnedFd>,
    /// The processes of other jobs.
    pub known: FxHashMap<Name, Peer>,
    /// By order of arrival.
    strangers: BTreeMap<u32, Callee>,
    arrivals: u32,
    calling: FxHashSet<Peer>,
    /// No later than any call's deadline.
    pub review_at: Option<Instant>,
    /// These have answered before, so they are tried first.
    proven: FxHashSet<IpAddr>,
}

pub(super) struct Call {
    contact: Contact,
    /// Why each address before the current one failed.
    failures: Vec<String>,
    /// `None` during a pause.
    caller: Option<Caller>,
    since: Instant,
    pause: Duration,
    redials: u32,
    /// How long an address that has connected may stay mute before the next has its turn. It doubles with each round.
    answer_time: Duration,
    /// An address of this round was mute. That is how a stopped process looks, so the call goes on.
    may_be_stopped: bool,
}

impl Switchboard {
    pub fn is_calling(&self) -> bool {
        !self.calling.is_empty()
    }

    pub fn is_answering(&self) -> bool {
        !self.strangers.is_empty()
    }

    fn review_by(&mut self, deadline: Instant) {
        self.review_at = Some(self.review_at.map_or(deadline, |other| other.min(deadline)));
    }
}

impl Call {
    fn address(&self) -> Option<&Address> {
        self.contact.addresses.get(self.failures.len())
    }

    /// A process on this host has none: it may be stopped in a debugger, and its death closes the socket.
    fn deadline(&self) -> Option<Instant> {
        match (&self.caller, self.address()) {
            (None, _) => Some(self.since + self.pause),
            (Some(_), Some(Address::Tcp(_))) => {
                Some(self.since + if self.is_connected() { self.answer_time } else { CONNECT_TIME })
            }
            (Some(_), _) => None,
        }
    }

    fn is_connected(&self) -> bool {
        self.caller.as_ref().is_some_and(|caller| rustix::net::getpeername(&caller.socket).is_ok())
    }
}

impl Hub {
    pub fn call(&mut self, peer: Peer) {
        let known = self.link(peer).contact.clone();
        let mut contact = match known.map_or_else(|| (self.owner.contact_of_rank)(peer.index()), Ok) {
            Ok(contact) => contact,
            Err(cause) => return self.lose(peer, format!("its address is unknown: {cause}")),
        };
        let proven = &self.switchboard.proven;
        contact.addresses.sort_by_key(|address| matches!(address, Address::Tcp(tcp) if !proven.contains(&tcp.ip())));
        let call = Call {
            contact,
            failures: Vec::new(),
            caller: None,
            since: Instant::now(),
            pause: FIRST_PAUSE,
            redials: 0,
            answer_time: self.owner.longest_silence,
            may_be_stopped: false,
        };
        self.enter(peer, State::Calling(Box::new(call)));
        self.switchboard.calling.insert(peer);
        self.dial(peer);
        self.watch.summon();
    }

    fn call_to(&mut self, peer: Peer) -> Option<&mut Call> {
        if let State::Calling(call) = &mut self.link(peer).state { Some(call) } else { None }
    }

    pub fn end_call(&mut self, peer: Peer, call: Call) {
        call.caller.iter().for_each(|caller| self.watch.forget(&caller.socket));
        self.switchboard.calling.remove(&peer);
    }

    fn dial(&mut self, peer: Peer) {
        let Some(call) = self.call_to(peer) else { return };
        if call.address().is_none() && std::mem::take(&mut call.may_be_stopped) {
            call.failures.clear();
            call.answer_time *= 2;
        }
        let Some(address) = call.address() else {
            let tried = if call.failures.is_empty() { "no address".into() } else { call.failures.join(", ") };
            return self.lose(peer, format!("it cannot be reached; tried {tried}"));
        };
        let door = Door { name: call.contact.name, secret: call.contact.secret };
        match socket::dial(address).and_then(|socket| self.watch.add(&socket, Event::Answer(peer)).map(|()| socket)) {
            Ok(socket) => {
                socket::tune(&socket, self.owner.longest_silence);
                self.set_caller(peer, Some(Caller::new(socket, self.owner.name, door)));
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.set_caller(peer, None),
            Err(error) => self.try_next_address(peer, error),
        }
    }

    /// With `None`, the call pauses.
    fn set_caller(&mut self, peer: Peer, caller: Option<Caller>) {
        self.take_caller(peer);
        let Some(call) = self.call_to(peer) else { return };
        (call.caller, call.since) = (caller, Instant::now());
        call.deadline().into_iter().for_each(|deadline| self.switchboard.review_by(deadline));
    }

    fn take_caller(&mut self, peer: Peer) -> Option<Caller> {
        self.call_to(peer)?.caller.take().inspect(|caller| self.watch.forget(&caller.socket))
    }

    fn try_next_address(&mut self, peer: Peer, error: io::Error) {
        let Some(call) = self.call_to(peer) else { return };
        call.failures.extend(call.address().map(|address| format!("{address} ({error})")));
        call.redials = 0;
        self.dial(peer);
    }

    pub fn hear_answer(&mut self, peer: Peer) {
        let Some(call) = self.call_to(peer) else { return };
        let Some(caller) = &mut call.caller else { return };
        match caller.step() {
            Ok(None) => {}
            Ok(Some(true)) => self.complete_call(peer),
            Ok(Some(false)) => self.set_caller(peer, None),
            Err(error) if was_cut_off(&error) && call.redials < REDIALS => {
                call.redials += 1;
                self.set_caller(peer, None);
            }
            Err(error) => self.try_next_address(peer, error),
        }
    }

    fn complete_call(&mut self, peer: Peer) {
        if let Some(&Address::Tcp(address)) = self.call_to(peer).and_then(|call| call.address()) {
            self.switchboard.proven.insert(address.ip());
        }
        if let Some(Err(cause)) = self.take_caller(peer).map(|caller| self.establish(peer, caller.socket)) {
            self.lose(peer, cause.to_string());
        }
    }

    /// Acts on the deadlines that have passed.
    pub fn review_calls(&mut self) {
        let now = Instant::now();
        if self.switchboard.review_at.take_if(|&mut at| at <= now).is_none() {
            return;
        }
        for peer in self.switchboard.calling.clone() {
            let Some(call) = self.call_to(peer) else { continue };
            match call.deadline() {
                None => {}
                Some(deadline) if deadline > now => self.switchboard.review_by(deadline),
                Some(_) if call.caller.is_some() => self.time_out(peer),
                Some(_) => {
                    call.pause = LONGEST_PAUSE.min(call.pause * 2);
                    self.dial(peer);
                }
            }
        }
    }

    fn time_out(&mut self, peer: Peer) {
        let longest = self.owner.longest_silence;
        let Some(call) = self.call_to(peer) else { return };
        let Some(caller) = &call.caller else { return };
        let (host_answers, is_expected) = (!socket::is_silent(&caller.socket, longest), caller.has_said_hello());
        if call.is_connected() && host_answers {
            if is_expected {
                call.since = Instant::now();
                return call.deadline().into_iter().for_each(|deadline| self.switchboard.review_by(deadline));
            }
            call.may_be_stopped = true;
        }
        self.try_next_address(peer, ErrorKind::TimedOut.into());
    }

    pub fn add_listener(&mut self, listener: OwnedFd) -> io::Result<()> {
        self.watch.add(&listener, Event::Call(self.switchboard.listeners.len() as u32))?;
        self.switchboard.listeners.push(listener);
        Ok(())
    }

    pub fn take_call(&mut self, listener: u32) {
        let Some(socket) = self.switchboard.listeners.get(listener as usize) else { return };
        match socket::accept(socket) {
            Ok(None) => {}
            Ok(Some(socket)) => self.greet(socket),
            Err(_) if !self.switchboard.strangers.is_empty() => self.drop_oldest_stranger(),
            Err(cause) => {
                // The listener would stay ready for ever.
                self.watch.forget(socket);
                let me = Peer(self.owner.name.rank as u32);
                self.note_loss(me, format!("it cannot take another connection: {cause}; see ulimit -n"));
            }
        }
    }

    fn greet(&mut self, socket: OwnedFd) {
        if self.switchboard.strangers.len() == MOST_STRANGERS {
            self.drop_oldest_stranger();
        }
        let number = self.switchboard.arrivals;
        self.switchboard.arrivals = number.wrapping_add(1);
        if let Ok(callee) = Callee::new(socket, Door { name: self.owner.name, secret: self.owner.secret })
            && self.watch.add(&callee.socket, Event::Hello(number)).is_ok()
        {
            self.switchboard.strangers.insert(number, callee);
        }
    }

    fn drop_oldest_stranger(&mut self) {
        self.switchboard.strangers.pop_first().iter().for_each(|(_, callee)| self.watch.forget(&callee.socket));
    }

    pub fn hear_hello(&mut self, number: u32) {
        let Some(heard) = self.switchboard.strangers.get_mut(&number).and_then(|callee| callee.step().transpose())
        else {
            return;
        };
        let Some(callee) = self.switchboard.strangers.remove(&number) else { return };
        self.watch.forget(&callee.socket);
        let Ok(name) = heard else { return };
        let peer = self.peer_named(name).filter(|&peer| self.takes_call(peer, name));
        if let (Ok(socket), Some(peer)) = (callee.answer(peer.is_some()), peer)
            && let Err(cause) = self.establish(peer, socket)
        {
            self.lose(peer, cause.to_string());
        }
    }

    /// A caller that this process has yet to learn of is told to call again.
    fn peer_named(&self, name: Name) -> Option<Peer> {
        let is_of_job = name.job == self.owner.name.job && name.rank < self.owner.job_size;
        if is_of_job { Some(Peer(name.rank as u32)) } else { self.switchboard.known.get(&name).copied() }
    }

    fn takes_call(&mut self, peer: Peer, name: Name) -> bool {
        let me = self.owner.name;
        match &self.link(peer).state {
            State::Idle => true,
            State::Calling(call) => call.caller.is_none() || name < me,
            State::Open(_) | State::Gone => false,
        }
    }
}

fn was_cut_off(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)
}
