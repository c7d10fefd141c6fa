//! The thread that serves the sockets while the program's threads compute or sleep.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use ferry_engine::Peer;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

use super::{Hub, Streams, socket};
use crate::burst;

const NOW: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };
const EVENTS: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Event {
    Summons,
    /// Some connection has bytes to read.
    Readable,
    /// Some connection has room again.
    Writable,
    /// At this listener.
    Call(u32),
    /// From this stranger.
    Hello(u32),
    Answer(Peer),
}

impl Event {
    fn encode(self) -> EventData {
        let (kind, number) = match self {
            Event::Summons => (0, 0),
            Event::Readable => (1, 0),
            Event::Writable => (2, 0),
            Event::Call(listener) => (3, listener),
            Event::Hello(stranger) => (4, stranger),
            Event::Answer(peer) => (5, peer.0),
        };
        EventData::new_u64(kind << 32 | u64::from(number))
    }

    fn decode(data: EventData) -> Self {
        match (data.u64() >> 32, data.u64() as u32) {
            (0, _) => Event::Summons,
            (1, _) => Event::Readable,
            (2, _) => Event::Writable,
            (3, listener) => Event::Call(listener),
            (4, stranger) => Event::Hello(stranger),
            (_, peer) => Event::Answer(Peer(peer)),
        }
    }
}

pub(super) struct Watch {
    /// What the progress thread waits for.
    duties: OwnedFd,
    /// All connections.
    pub readable: OwnedFd,
    timer: OwnedFd,
    summoned: bool,
}

impl Watch {
    pub fn new() -> io::Result<Self> {
        let watch = Self {
            duties: epoll::create(CreateFlags::CLOEXEC)?,
            readable: epoll::create(CreateFlags::CLOEXEC)?,
            timer: time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?,
            summoned: false,
        };
        watch.add(&watch.timer, Event::Summons).map(|()| watch)
    }

    pub fn add(&self, source: &OwnedFd, event: Event) -> io::Result<()> {
        Ok(epoll::add(&self.duties, source, event.encode(), EventFlags::IN)?)
    }

    /// Should the system refuse, a sleeper still looks after each nap.
    pub fn once(&self, source: &OwnedFd, event: Event) {
        let flags =
            EventFlags::ONESHOT | if matches!(event, Event::Writable) { EventFlags::OUT } else { EventFlags::IN };
        let _ = epoll::modify(&self.duties, source, event.encode(), flags)
            .or_else(|_| epoll::add(&self.duties, source, event.encode(), flags));
    }

    pub fn add_connection(&self, socket: &OwnedFd, peer: Peer) -> io::Result<()> {
        Ok(epoll::add(&self.readable, socket, EventData::new_u64(peer.0.into()), EventFlags::IN)?)
    }

    /// Closing alone would not do: a forked child may hold a copy.
    pub fn forget(&self, socket: &OwnedFd) {
        let _ = (epoll::delete(&self.duties, socket), epoll::delete(&self.readable, socket));
    }

    pub fn readable_peers(&self) -> Vec<Peer> {
        let mut events = [MaybeUninit::uninit(); EVENTS];
        let events = epoll::wait(&self.readable, &mut events, Some(&NOW)).map_or(&[][..], |(events, _)| events);
        events.iter().map(|event| Peer(event.data.u64() as u32)).collect()
    }

    /// Has the progress thread look at everything shortly.
    pub fn summon(&mut self) {
        if !std::mem::replace(&mut self.summoned, true) {
            let it_value = Timespec { tv_sec: 0, tv_nsec: burst::LONGEST_DELAY.subsec_nanos().into() };
            let setting = Itimerspec { it_interval: NOW, it_value };
            time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting).expect("the timer is valid");
        }
    }
}

pub(super) fn start(streams: Streams) -> io::Result<()> {
    let duties = streams.hub().watch.duties.try_clone()?;
    ferry_os::spawn_without_signals("ferry/streams", move || attend(&streams, &duties)).map(drop)
}

fn attend(streams: &Streams, duties: &OwnedFd) {
    let (mut events, mut review_at) = ([MaybeUninit::uninit(); EVENTS], None::<Instant>);
    let rounds = (streams.hub().owner.longest_silence / socket::PROBES).max(Duration::from_secs(1));
    let mut next_round = Instant::now() + rounds;
    loop {
        let wake_at = review_at.map_or(next_round, |at| at.min(next_round));
        let patience = wake_at.saturating_duration_since(Instant::now()).try_into().ok();
        let events = epoll::wait(duties, &mut events, patience.as_ref()).map_or(&[][..], |(events, _)| events);
        let mut hub = streams.hub();
        events.iter().for_each(|event| hub.handle(Event::decode(event.data)));
        hub.review_calls();
        if next_round <= Instant::now() {
            hub.drop_silent_peers();
            next_round = Instant::now() + rounds;
        }
        review_at = hub.switchboard.review_at;
        let doorbell = hub.owner.doorbell;
        drop(hub);
        doorbell.ring();
    }
}

impl Hub {
    fn handle(&mut self, event: Event) {
        match event {
            Event::Summons => {
                let _ = rustix::io::read(&self.watch.timer, &mut [0; 8]);
                self.watch.summoned = false;
                self.handle(Event::Writable);
            }
            Event::Writable => {
                self.flush();
                self.await_room();
            }
            Event::Readable => {}
            Event::Call(listener) => self.take_call(listener),
            Event::Hello(stranger) => self.hear_hello(stranger),
            Event::Answer(peer) => self.hear_answer(peer),
        }
    }
}
