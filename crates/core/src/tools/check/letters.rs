//! What the members of a window tell each other: accesses, and clocks.

use ferry_datatype::Buffer;
use ferry_engine::{Envelope, Outcome, Peer};

use super::access::Access;
use super::clock::Clock;
use super::post::{self, Wire, wire};
use super::target::slots;
use super::watched::Watched;
use super::{Boxed, Checker, Errand, State};
use crate::error::Result;
use crate::progress::Route;

/// The tags in a window's stream. A bell follows each letter, which has then arrived whole.
const LETTER: i32 = 0;
const BELL: i32 = 1;
pub(super) const POSTED: i32 = 2;
pub(super) const COMPLETED: i32 = 3;
const FIRST_REPLY: i32 = 4;

/// After so many letters to a target, the origin waits until they have been read.
const MOST_UNREAD: usize = 1024;

pub(super) struct Exchange {
    gives: u8,
    takes: u8,
    /// Of the reply.
    tag: i32,
    clock: Clock,
}

wire!(Exchange { gives, takes, tag, clock });

pub(super) enum Letter {
    Access(Access),
    Exchange(Exchange),
    /// The origin has made accesses that it does not tell of.
    Missed,
    /// The origin has the address of this rank's memory.
    Shared,
    Stop,
}

impl Wire for Letter {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Letter::Access(access) => out.extend([vec![0], access.encode()].concat()),
            Letter::Exchange(exchange) => out.extend([vec![1], exchange.encode()].concat()),
            Letter::Missed => out.push(2),
            Letter::Shared => out.push(3),
            Letter::Stop => out.push(4),
        }
    }

    fn take(from: &mut &[u8]) -> Self {
        match u8::take(from) {
            0 => Letter::Access(Wire::take(from)),
            1 => Letter::Exchange(Wire::take(from)),
            2 => Letter::Missed,
            3 => Letter::Shared,
            _ => Letter::Stop,
        }
    }
}

/// Reads the letters to one window, until it is freed.
pub(super) async fn serve(checker: &'static Checker, key: usize, context: u64) -> Result<()> {
    let endpoint = checker.runtime.progress.first_endpoint();
    loop {
        let bell = Envelope { context, source: Envelope::ANY, tag: BELL };
        let source = endpoint.receive_owned(bell, Buffer::default()).await.source;
        let letter = endpoint.lock().engine.take_whole(&Envelope { context, source, tag: LETTER });
        if !checker.with(|state| letter.is_some_and(|letter| state.read(key, source as usize, Letter::decode(&letter))))
        {
            return Ok(());
        }
    }
}

impl Watched {
    pub fn send(&self, rank: usize, tag: i32, bytes: &[u8]) {
        let envelope = post::envelope(self.context, self.rank(), tag);
        post::send(Route { endpoint: self.endpoint, peer: self.group.peer(rank), envelope }, bytes);
    }

    fn receive_clock(&self, rank: usize, tag: i32, like: &Clock) -> Boxed<(Outcome, Buffer)> {
        let room = Buffer::from_bytes(&like.before_all().encode());
        Box::pin(self.endpoint.receive_owned(post::envelope(self.context, rank, tag), room).with_buffer())
    }
}

impl State {
    /// Returns whether more may come.
    fn read(&mut self, key: usize, source: usize, letter: Letter) -> bool {
        let (Some(window), rank) = (self.windows.get_mut(&key), self.runtime.process.job.rank) else { return false };
        let own = &mut window.own;
        match letter {
            Letter::Access(access) => own.record_remote(access, rank, &mut self.reports),
            Letter::Exchange(Exchange { gives, takes, tag, clock }) => {
                let mut reply = if takes & slots::OWN == 0 { clock.before_all() } else { self.clock.clone() };
                own.trade(&clock, gives, takes, &mut reply);
                // The program may poll its own memory by plain loads.
                if gives & slots::FLAGS != 0 {
                    self.clock.merge(&clock);
                    self.news += 1;
                }
                window.send(source, tag, &reply.encode());
            }
            Letter::Missed => own.stores.is_blind = true,
            Letter::Shared => {
                own.stores.is_blind = true;
                self.stop_comparing(key);
            }
            Letter::Stop => return false,
        }
        true
    }

    /// A synchronous send has shown that the peer got as far as its receive.
    pub(super) fn catch_up_with(&mut self, peer: Peer) {
        let common = self.windows.iter().find_map(|(&key, window)| Some((key, window.group.rank_of(peer)?)));
        common.inspect(|&(key, rank)| self.exchange(key, rank, 0, slots::OWN));
    }

    /// Adds this rank's clock to some slots of a target's, and catches up with others.
    pub(super) fn exchange(&mut self, key: usize, target: usize, gives: u8, takes: u8) {
        let reply = self.ask(key, target, gives, takes);
        self.errands.extend(reply.map(Errand::Learn));
    }

    pub(super) fn ask(&mut self, key: usize, target: usize, gives: u8, takes: u8) -> Option<Boxed<(Outcome, Buffer)>> {
        let window = self.windows.get_mut(&key)?;
        window.exchanges = window.exchanges.checked_add(1).unwrap_or(0).max(FIRST_REPLY);
        window.targets.entry(target).or_default().unread = 0;
        let (tag, reply) = (window.exchanges, window.receive_clock(target, window.exchanges, &self.clock));
        self.write_to(key, target, &Letter::Exchange(Exchange { gives, takes, tag, clock: self.clock.clone() }));
        Some(reply)
    }

    pub(super) fn learn(&mut self, key: usize, rank: usize, tag: i32) {
        self.errands.push(Errand::Learn(self.windows[&key].receive_clock(rank, tag, &self.clock)));
    }

    pub(super) fn write_to(&mut self, key: usize, target: usize, letter: &Letter) {
        let Some(window) = self.windows.get_mut(&key) else { return };
        window.send(target, LETTER, &letter.encode());
        window.send(target, BELL, &[]);
        let unread = &mut window.targets.entry(target).or_default().unread;
        *unread += usize::from(matches!(letter, Letter::Access(_) | Letter::Missed | Letter::Shared));
        if *unread >= MOST_UNREAD {
            self.exchange(key, target, 0, 0);
        }
    }
}
