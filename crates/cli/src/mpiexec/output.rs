//! Merging the ranks' output, a whole line at a time.
//!
//! An unfinished line is held back until it ends, grows long, or has waited a moment (it may be a prompt). Once part
//! of a line is out, its stream has the floor: the others wait in their pipes for a while, so that it can finish.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::io::Errno;

use super::rank_files::RankFile;
use super::routing::Label;
use super::sink::{Channel, Sink};
use super::watch::{self, Interest, Sources};
use crate::failure::Failure;

const HOLD_BYTES: usize = 64 << 10;
const HOLD_TIME: Duration = Duration::from_millis(100);
const FLOOR_TIME: Duration = Duration::from_millis(500);
/// A stream that delivers this much at once is in a long line rather than a progress bar, and keeps the floor.
const BULK_BYTES: usize = 1024;

/// A rank's standard output or error.
struct Stream {
    fd: OwnedFd,
    channel: Channel,
    file: Option<RankFile>,
    held: Vec<u8>,
    held_until: Option<Instant>,
    /// Part of the current line is out.
    mid_line: bool,
}

pub struct Output {
    pub sink: Sink,
    /// Why a rank's file could not be written.
    pub fault: Option<Failure>,
    label: Option<Label>,
    sources: Sources,
    streams: BTreeMap<usize, Stream>,
    /// Each `held_until`, with its stream.
    holds: BTreeSet<(Instant, usize)>,
    floor: Option<(Instant, usize)>,
    /// For each channel, the stream whose line it is in the middle of.
    unfinished: [Option<usize>; 2],
    buffer: Vec<u8>,
}

impl Output {
    pub fn new(label: Option<Label>) -> io::Result<Self> {
        Ok(Self {
            sink: Sink::new(),
            fault: None,
            label,
            sources: Sources::new()?,
            streams: BTreeMap::new(),
            holds: BTreeSet::new(),
            floor: None,
            unfinished: [None; 2],
            buffer: Vec::with_capacity(HOLD_BYTES),
        })
    }

    pub fn add(&mut self, rank: usize, channel: Channel, fd: OwnedFd) -> io::Result<()> {
        self.add_with_file(rank, channel, fd, None)
    }

    pub fn add_with_file(
        &mut self,
        rank: usize,
        channel: Channel,
        fd: OwnedFd,
        file: Option<RankFile>,
    ) -> io::Result<()> {
        let id = 2 * rank + channel as usize;
        self.sources.add(&fd, id)?;
        self.streams.insert(id, Stream { fd, channel, file, held: Vec::new(), held_until: None, mid_line: false });
        Ok(())
    }

    pub fn all_closed(&self) -> bool {
        self.streams.is_empty()
    }

    /// The ranks that have a stream open, in rising order.
    pub fn open_ranks(&self) -> Vec<usize> {
        self.streams.keys().map(|id| id / 2).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn interest(&self) -> Interest<'_> {
        match self.floor {
            _ if !self.sink.has_room() => None,
            Some((_, id)) => watch::readable(&self.streams.get(&id)?.fd),
            None => watch::readable(&self.sources),
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.floor.or(self.holds.first().copied()).filter(|_| self.sink.has_room()).map(|(deadline, _)| deadline)
    }

    /// Call when `interest` is ready.
    pub fn read_ready(&mut self) {
        for id in self.floor.map_or_else(|| self.sources.ready(), |(_, id)| vec![id]) {
            if self.sink.has_room() && self.floor.is_none_or(|(_, holder)| holder == id) {
                self.read(id);
            }
        }
    }

    /// Acts on `deadline` if it has passed. It reads first, in case the delay was the supervisor's own.
    pub fn expire(&mut self, now: Instant) {
        let due = self.floor.or(self.holds.first().copied());
        let Some((deadline, id)) = due.filter(|&(deadline, _)| deadline <= now && self.sink.has_room()) else { return };
        self.read(id);
        if self.floor == due {
            self.floor = None;
        } else if self.holds.contains(&(deadline, id)) {
            // A progress bar gets the floor only once a line.
            let starts_line = self.streams.get(&id).is_some_and(|stream| !stream.mid_line);
            self.release(id);
            self.floor = starts_line.then_some((deadline + FLOOR_TIME, id));
        }
    }

    /// After the last writer has died: moves what the pipes still hold to the sink, as far as that has room.
    pub fn drain(&mut self) {
        while self.sink.has_room() {
            let Some(id) = self.floor.map(|(_, id)| id).or(self.streams.keys().next().copied()) else { break };
            if !self.read(id) {
                self.close(id);
            }
        }
    }

    /// Queues a message of mpiexec's own, on a line of its own.
    pub fn say(&mut self, message: &str) {
        let break_line = if std::mem::take(&mut self.unfinished) == [None; 2] { "" } else { "\n" };
        self.sink.push(Channel::Stderr, format!("{break_line}mpiexec: {message}\n").as_bytes());
    }

    /// Reads once, and tells whether that gave anything.
    fn read(&mut self, id: usize) -> bool {
        let Some(stream) = self.streams.get(&id) else { return false };
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.clear();
        let result = rustix::io::read(&stream.fd, rustix::buffer::spare_capacity(&mut buffer));
        match result {
            Err(Errno::AGAIN | Errno::INTR) => {}
            // A pseudo-terminal ends with an error.
            Ok(0) | Err(_) => self.close(id),
            Ok(_) => self.accept(id, &buffer),
        }
        self.buffer = buffer;
        !self.buffer.is_empty()
    }

    fn accept(&mut self, id: usize, bytes: &[u8]) {
        if let Some(Stream { file: Some(file), .. }) = self.streams.get_mut(&id) {
            let label = self.label.as_ref().map(|label| label.of(id / 2)).unwrap_or_default();
            self.fault = self.fault.take().or(file.write(&label, bytes).err());
            if !file.is_copy {
                return;
            }
        }
        let (lines, rest) =
            bytes.split_at(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1));
        if !lines.is_empty() {
            self.release(id);
            self.emit(id, lines);
            self.floor = None;
        }
        let Some(stream) = self.streams.get_mut(&id).filter(|_| !rest.is_empty()) else { return };
        stream.held.extend_from_slice(rest);
        if stream.held.len() >= if self.floor.is_some() { BULK_BYTES } else { HOLD_BYTES } {
            self.floor = Some((Instant::now() + FLOOR_TIME, id));
        }
        if self.floor.is_some() {
            self.release(id);
        } else {
            self.holds.insert((*stream.held_until.get_or_insert_with(|| Instant::now() + HOLD_TIME), id));
        }
    }

    /// Sends on what the stream has held back.
    fn release(&mut self, id: usize) {
        let Some(stream) = self.streams.get_mut(&id) else { return };
        if let Some(deadline) = stream.held_until.take() {
            self.holds.remove(&(deadline, id));
        }
        let held = std::mem::take(&mut stream.held);
        self.emit(id, &held);
    }

    fn emit(&mut self, id: usize, bytes: &[u8]) {
        let Some(stream) = self.streams.get_mut(&id).filter(|_| !bytes.is_empty()) else { return };
        stream.mid_line = !bytes.ends_with(b"\n");
        let mut unfinished =
            std::mem::replace(&mut self.unfinished[stream.channel as usize], stream.mid_line.then_some(id));
        let Some(label) = self.label.as_ref().map(|label| label.of(id / 2)) else {
            return self.sink.push(stream.channel, bytes);
        };
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let (line_break, label) = match unfinished.take() {
                None => ("", &*label),
                Some(other) if other != id => ("\n", &*label),
                Some(_) => ("", &[][..]),
            };
            [line_break.as_bytes(), label, line].iter().for_each(|part| self.sink.push(stream.channel, part));
        }
    }

    fn close(&mut self, id: usize) {
        self.release(id);
        if self.label.is_some() && self.unfinished.contains(&Some(id)) {
            self.emit(id, b"\n");
        }
        self.floor.take_if(|&mut (_, holder)| holder == id);
        if let Some(stream) = self.streams.remove(&id) {
            self.sources.remove(&stream.fd);
        }
    }
}
