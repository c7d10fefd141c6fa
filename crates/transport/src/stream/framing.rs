//! Frames on a byte stream. Each has a prefix of four words: its kind and length, then the engine's header.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;

use ferry_datatype::Source;
use ferry_engine::{Header, Peer, Sink};

use super::socket;

pub const PREFIX: usize = 32;
/// The longest payload. What the kernel refuses of a frame has to be copied, so this bounds that too.
pub const LONGEST: usize = 512 << 10;
/// From here on, sparing a copy is worth a system call.
pub const IN_PLACE: usize = 16 << 10;
const READS_PER_POLL: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameType {
    Engine,
    /// The sender is finalizing, and stays while the receiver has a communicator with it.
    Leaving,
    /// Nothing follows on this connection.
    Bye,
}

pub fn prefix(kind: FrameType, header: &Header, len: usize) -> [u8; PREFIX] {
    let mut bytes = [0; PREFIX];
    let words = [(kind as u64) << 32 | len as u64, header[0], header[1], header[2]];
    bytes.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    bytes
}

fn parse_prefix(bytes: &[u8; PREFIX]) -> io::Result<(FrameType, Header, usize)> {
    let [first, header @ ..]: [u64; 4] = std::array::from_fn(|at| u64::from_le_bytes(bytes.as_chunks().0[at]));
    match (first >> 32, first as u32 as usize) {
        (0, len @ ..=LONGEST) => Ok((FrameType::Engine, header, len)),
        (1, 0) => Ok((FrameType::Leaving, header, 0)),
        (2, 0) => Ok((FrameType::Bye, header, 0)),
        _ => Err(io::Error::new(ErrorKind::InvalidData, "a malformed frame came")),
    }
}

/// A queue of bytes whose memory is never cleared.
#[derive(Default)]
pub struct Bytes {
    memory: Vec<u8>,
    start: usize,
    end: usize,
}

impl Bytes {
    pub fn len(&self) -> usize {
        self.end - self.start
    }

    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    fn held(&self) -> &[u8] {
        &self.memory[self.start..self.end]
    }

    fn consume(&mut self, len: usize) {
        self.start += len;
        if self.is_empty() {
            (self.start, self.end) = (0, 0);
        }
    }

    /// The next `len` bytes after those held.
    fn room(&mut self, len: usize) -> &mut [u8] {
        if self.end + len > self.memory.len() {
            self.memory.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.len());
            self.memory.resize(self.memory.len().max(self.end + len), 0);
        }
        &mut self.memory[self.end..][..len]
    }

    fn append(&mut self, len: usize) -> &mut [u8] {
        self.room(len);
        self.end += len;
        &mut self.memory[self.end - len..self.end]
    }

    /// Adds a frame, whose payload the caller then writes.
    pub fn push(&mut self, kind: FrameType, header: &Header, len: usize) -> &mut [u8] {
        let (head, payload) = self.append(PREFIX + len).split_at_mut(PREFIX);
        head.copy_from_slice(&prefix(kind, header, len));
        payload
    }

    /// Writes what fits, and tells whether anything did. If the connection is broken, reading will say so.
    pub fn flush(&mut self, socket: &OwnedFd) -> bool {
        let written = if self.is_empty() { 0 } else { socket::write(socket, self.held()).unwrap_or(self.len()) };
        self.consume(written);
        written > 0
    }

    /// With nothing held: writes a frame straight from a dense buffer, and keeps what did not fit. False if none did.
    pub fn write_through(&mut self, socket: &OwnedFd, header: &Header, payload: Source<'_>) -> bool {
        let head = prefix(FrameType::Engine, header, payload.len());
        let Ok(written @ 1..) = socket::write_both(socket, &head, payload) else { return false };
        let (head, done) = (&head[written.min(PREFIX)..], written.saturating_sub(PREFIX));
        self.append(head.len()).copy_from_slice(head);
        payload.pack(done, self.append(payload.len() - done));
        true
    }
}

#[derive(Default)]
pub struct Reader {
    bytes: Bytes,
    /// The payload still to come of the frame whose start is in `bytes`.
    missing: usize,
    /// A frame whose payload goes straight to its destination, and how much of it is still to come.
    landing: Option<(Header, usize)>,
    pub heard_leaving: bool,
    pub heard_bye: bool,
}

impl Reader {
    /// Takes in what has arrived, up to a bound. Tells whether there was anything.
    pub fn poll(&mut self, socket: &OwnedFd, from: Peer, sink: &mut dyn Sink) -> io::Result<bool> {
        let mut any = false;
        for _ in 0..READS_PER_POLL {
            if self.heard_bye {
                break;
            }
            let (len, asked) = self.read(socket, sink)?;
            any |= len > 0;
            self.parse(from, sink)?;
            if len < asked {
                break;
            }
        }
        Ok(any)
    }

    /// Gives the bytes read and those asked for.
    fn read(&mut self, socket: &OwnedFd, sink: &mut dyn Sink) -> io::Result<(usize, usize)> {
        if let Some((header, left)) = self.landing.take() {
            if let Some(destination) = sink.destination(&header, left) {
                let len = socket::read_both(socket, destination, self.bytes.room(PREFIX))?;
                sink.stored(&header, len.min(left));
                self.landing = (len < left).then(|| (header, left - len));
                self.bytes.end += len.saturating_sub(left);
                return Ok((len, left + PREFIX));
            }
            // The receive was given up, so the rest comes as a frame of its own.
            self.bytes.append(PREFIX).copy_from_slice(&prefix(FrameType::Engine, &header, left));
        }
        let asked = self.missing + IN_PLACE;
        let len = socket::read(socket, self.bytes.room(asked))?;
        self.bytes.end += len;
        Ok((len, asked))
    }

    fn parse(&mut self, from: Peer, sink: &mut dyn Sink) -> io::Result<()> {
        self.missing = 0;
        while let Some((head, rest)) = self.bytes.held().split_first_chunk().filter(|_| !self.heard_bye) {
            let (kind, header, len) = parse_prefix(head)?;
            let payload = &rest[..len.min(rest.len())];
            if payload.len() < len {
                if len < IN_PLACE || sink.destination(&header, len).is_none() {
                    self.missing = len - payload.len();
                    break;
                }
                self.landing = Some((header, len - payload.len()));
            }
            match kind {
                FrameType::Engine => sink.deliver(from, &header, payload),
                FrameType::Leaving => self.heard_leaving = true,
                FrameType::Bye => self.heard_bye = true,
            }
            self.bytes.consume(PREFIX + payload.len());
        }
        Ok(())
    }
}
