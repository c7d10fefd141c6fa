//! One end of the connection between mpiexec and an agent. It never blocks.
//!
//! Standard input, output and error pass through *tunnels*, from a pipe at one end to a pipe at the other. Each has a
//! bounded amount under way, so a slow reader slows its writer and delays nothing else.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::io::Errno;

use super::frame::{self, Frame};
use crate::mpiexec::watch::Sources;

const WINDOW: usize = 256 << 10;
const PIECE: usize = 64 << 10;
/// Within the time that the other end may be silent.
const BEATS: u32 = 10;
/// The least time that ssh or srun gets to start an agent.
const START_TIME: Duration = Duration::from_secs(60);

pub struct Link {
    input: OwnedFd,
    output: OwnedFd,
    unread: Vec<u8>,
    /// Nothing follows it until the other end has greeted too, and so is ready to read.
    greeting: VecDeque<u8>,
    unwritten: VecDeque<u8>,
    pub is_greeted: bool,
    entrances: BTreeMap<usize, Entrance>,
    exits: BTreeMap<usize, Exit>,
    silence: Duration,
    /// Why the other end is gone.
    pub fault: Option<String>,
}

struct Entrance {
    pipe: OwnedFd,
    credit: usize,
}

struct Exit {
    pipe: OwnedFd,
    unwritten: VecDeque<u8>,
    has_ended: bool,
}

/// Silence is counted in beats, so a job that was suspended as a whole loses nobody.
pub struct Pulse {
    pub next: Instant,
    period: Duration,
}

impl Pulse {
    pub fn new(longest_silence: Duration) -> Self {
        let period = (longest_silence / BEATS).max(Duration::from_millis(10));
        Self { next: Instant::now() + period, period }
    }

    pub fn is_due(&mut self) -> bool {
        let now = Instant::now();
        (self.next <= now).then(|| self.next = now + self.period).is_some()
    }
}

impl Link {
    pub fn new(input: OwnedFd, output: OwnedFd) -> Self {
        let (unread, entrances, exits, silence) = Default::default();
        Self {
            input,
            output,
            unread,
            greeting: frame::greeting().into(),
            unwritten: VecDeque::new(),
            is_greeted: false,
            entrances,
            exits,
            silence,
            fault: None,
        }
    }

    /// Goes on over another connection, where the first has ended with no greeting.
    pub fn reconnect(&mut self, [input, output]: [OwnedFd; 2], sources: &Sources, number: usize) -> io::Result<()> {
        [&self.input, &self.output].into_iter().for_each(|old| sources.remove(old));
        (self.input, self.output, self.greeting) = (input, output, frame::greeting().into());
        [&self.input, &self.output].into_iter().try_for_each(|new| sources.add_changes(new, number))?;
        self.fault = None;
        Ok(())
    }

    /// Grid Engine's qrsh stops passing on input for good once it finds the pipe full. Other inputs need no more room.
    pub fn widen_input(&self) {
        let _ = rustix::pipe::fcntl_setpipe_size(&self.input, 4 * WINDOW);
    }

    pub fn send_from(&mut self, tunnel: usize, pipe: OwnedFd) {
        self.entrances.insert(tunnel, Entrance { pipe, credit: WINDOW });
    }

    pub fn deliver_to(&mut self, tunnel: usize, pipe: OwnedFd) {
        self.exits.insert(tunnel, Exit { pipe, unwritten: VecDeque::new(), has_ended: false });
    }

    /// Call it once the tunnels are there, and `pump` whenever this number is ready or something was sent.
    pub fn enrol(&self, sources: &Sources, number: usize) -> io::Result<()> {
        let pipes = self.entrances.values().map(|end| &end.pipe).chain(self.exits.values().map(|end| &end.pipe));
        pipes.chain([&self.input, &self.output]).try_for_each(|fd| sources.add_changes(fd, number))
    }

    pub fn send(&mut self, frame: Frame) {
        frame::write(&mut self.unwritten, &frame);
    }

    pub fn is_congested(&self) -> bool {
        self.unwritten.len() > 4 * WINDOW
    }

    pub fn has_delivered_all(&self) -> bool {
        self.exits.is_empty()
    }

    pub fn beat(&mut self, pulse: &Pulse) {
        self.send(Frame::Beat);
        self.silence += pulse.period;
        let longest = (pulse.period * BEATS).max(if self.is_greeted { Duration::ZERO } else { START_TIME });
        if self.silence >= longest {
            self.fault.get_or_insert(format!("no answer for {} s", longest.as_secs_f64()));
        }
    }

    /// For an end with one link: beats if that is due, and pumps.
    pub fn keep(&mut self, pulse: &mut Pulse) -> Vec<Frame> {
        if pulse.is_due() {
            self.beat(pulse);
        }
        self.pump()
    }

    /// Does all that can be done now, and gives the frames that are not the link's own business.
    pub fn pump(&mut self) -> Vec<Frame> {
        let mut frames = self.receive();
        frames.retain(|frame| !self.absorb(frame));
        self.pump_tunnels();
        // If the other end is gone, reading shows it.
        let _ = write(&self.output, &mut self.greeting);
        if self.is_greeted && self.greeting.is_empty() {
            let _ = write(&self.output, &mut self.unwritten);
        }
        frames
    }

    fn receive(&mut self) -> Vec<Frame> {
        let before = self.unread.len();
        if read(&self.input, &mut self.unread, usize::MAX).is_err() {
            self.fault.get_or_insert("the connection was closed".into());
        }
        if !self.is_greeted {
            let greeting = frame::greeting();
            let found = self.unread.windows(greeting.len()).position(|text| text == greeting);
            self.unread
                .drain(..found.map_or(self.unread.len().saturating_sub(greeting.len()), |at| at + greeting.len()));
            (self.is_greeted, self.silence) = found.map_or((false, self.silence), |_| (true, Duration::ZERO));
        } else if self.unread.len() > before {
            self.silence = Duration::ZERO;
        }
        let frames = if self.is_greeted { frame::take(&mut self.unread) } else { Some(Vec::new()) };
        frames.unwrap_or_else(|| {
            self.fault = Some("something else wrote to the connection".into());
            Vec::new()
        })
    }

    fn absorb(&mut self, frame: &Frame) -> bool {
        match *frame {
            Frame::Beat => {}
            Frame::Data(tunnel, ref bytes) => {
                _ = self.exits.entry(tunnel).and_modify(|exit| exit.unwritten.extend(bytes))
            }
            Frame::EndOfData(tunnel) => _ = self.exits.entry(tunnel).and_modify(|exit| exit.has_ended = true),
            Frame::Credit(tunnel, bytes) => _ = self.entrances.entry(tunnel).and_modify(|end| end.credit += bytes),
            _ => return false,
        }
        true
    }

    fn pump_tunnels(&mut self) {
        let out = &mut self.unwritten;
        self.exits.retain(|&tunnel, Exit { pipe, unwritten, has_ended }| {
            let Ok(written) = write(pipe, unwritten) else { return false };
            if written > 0 {
                frame::write(out, &Frame::Credit(tunnel, written));
            }
            !*has_ended || !unwritten.is_empty()
        });
        self.entrances.retain(|&tunnel, Entrance { pipe, credit }| {
            let mut bytes = Vec::new();
            let is_open = read(pipe, &mut bytes, *credit).is_ok();
            *credit -= bytes.len();
            bytes.chunks(PIECE).for_each(|piece| frame::write(out, &Frame::Data(tunnel, piece.into())));
            if !is_open {
                frame::write(out, &Frame::EndOfData(tunnel));
            }
            is_open
        });
    }
}

/// Adds what has come, up to a length of `most`. The end is an error.
fn read(source: &OwnedFd, into: &mut Vec<u8>, most: usize) -> Result<(), Errno> {
    let mut buffer = [0; 16 << 10];
    while into.len() < most {
        let room = buffer.len().min(most - into.len());
        match rustix::io::read(source, &mut buffer[..room]) {
            Err(Errno::AGAIN) => break,
            Ok(0) => return Err(Errno::PIPE),
            count => into.extend_from_slice(&buffer[..count?]),
        }
    }
    Ok(())
}

/// Writes what fits, and tells how much that was.
fn write(sink: &OwnedFd, bytes: &mut VecDeque<u8>) -> Result<usize, Errno> {
    let before = bytes.len();
    while !bytes.is_empty() {
        match rustix::io::write(sink, bytes.as_slices().0) {
            Err(Errno::AGAIN) => break,
            count => drop(bytes.drain(..count?)),
        }
    }
    Ok(before - bytes.len())
}
