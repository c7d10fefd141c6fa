//! mpiexec's own standard output and error, written without ever blocking: a stalled reader must not keep the
//! supervisor from ending the job. One queue serves both, since they are often the same file.

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::os::fd::BorrowedFd;
use std::time::Instant;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::watch::{self, Interest};

/// With this much queued, the ranks have to wait.
const QUEUE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    Stdout,
    Stderr,
}

impl Channel {
    fn fd(self) -> BorrowedFd<'static> {
        match self {
            Self::Stdout => rustix::stdio::stdout(),
            Self::Stderr => rustix::stdio::stderr(),
        }
    }

    fn has_a_reader_to_wait_for(self) -> bool {
        let kind = rustix::fs::fstat(self.fd()).map(|stat| FileType::from_raw_mode(stat.st_mode));
        matches!(kind, Ok(FileType::Fifo | FileType::Socket)) || self.fd().is_terminal()
    }
}

pub struct Sink {
    queue: VecDeque<(Channel, Vec<u8>)>,
    /// How much of the queue's first piece has been written.
    written: usize,
    queued: usize,
    may_block: [bool; 2],
    broken: [bool; 2],
}

impl Sink {
    pub fn new() -> Self {
        let may_block = [Channel::Stdout, Channel::Stderr].map(Channel::has_a_reader_to_wait_for);
        Self { queue: VecDeque::new(), written: 0, queued: 0, may_block, broken: [false; 2] }
    }

    pub fn has_room(&self) -> bool {
        self.queued < QUEUE_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn interest(&self) -> Interest<'static> {
        watch::writable(self.queue.front()?.0.fd())
    }

    pub fn push(&mut self, channel: Channel, bytes: &[u8]) {
        if bytes.is_empty() || self.broken[channel as usize] {
            return;
        }
        self.queued += bytes.len();
        match self.queue.back_mut() {
            Some((last, piece)) if *last == channel && piece.len() < QUEUE_BYTES => piece.extend_from_slice(bytes),
            _ => self.queue.push_back((channel, bytes.to_vec())),
        }
    }

    /// Writes what can be written now. A channel that fails is given up; standard output's failure is reported.
    pub fn flush(&mut self) -> Result<(), Errno> {
        let mut result = Ok(());
        while let Some(&(channel, ref piece)) = self.queue.front() {
            let rest = &piece[self.written..];
            let done = match self.write(channel, rest) {
                Ok(count) => count,
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(error) => {
                    result = if channel == Channel::Stdout { Err(error) } else { result };
                    self.broken[channel as usize] = true;
                    rest.len()
                }
            };
            (self.written, self.queued) = (self.written + done, self.queued - done);
            if self.written == piece.len() {
                self.written = 0;
                self.queue.pop_front();
            }
        }
        result
    }

    /// Other processes share the descriptor, so it cannot be made nonblocking. A writable pipe takes `PIPE_BUF`
    /// bytes at once, and whole lines of that size stay whole among other writers' too.
    fn write(&self, channel: Channel, bytes: &[u8]) -> Result<usize, Errno> {
        if !self.may_block[channel as usize] {
            return rustix::io::write(channel.fd(), bytes);
        }
        if !matches!(watch::wait([watch::writable(channel.fd())], Some(Instant::now())), Ok([true])) {
            return Err(Errno::AGAIN);
        }
        let most = &bytes[..bytes.len().min(libc::PIPE_BUF)];
        let end = most.iter().rposition(|&byte| byte == b'\n').map_or(most.len(), |newline| newline + 1);
        rustix::io::write(channel.fd(), &most[..end])
    }
}
