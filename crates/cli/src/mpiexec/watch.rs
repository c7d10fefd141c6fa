//! Waiting for descriptors.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, epoll};

const NO_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };

/// Any number of numbered sources behind one descriptor, which is readable when one of them is.
pub struct Sources(OwnedFd);

impl Sources {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(epoll::CreateFlags::CLOEXEC)?))
    }

    /// Also makes `source` nonblocking.
    pub fn add(&self, source: impl AsFd, number: usize) -> io::Result<()> {
        rustix::io::ioctl_fionbio(&source, true)?;
        Ok(epoll::add(&self.0, source, epoll::EventData::new_u64(number as u64), epoll::EventFlags::IN)?)
    }

    /// Like `add`, but it is ready only once each time that it becomes readable or writable.
    pub fn add_changes(&self, source: impl AsFd, number: usize) -> io::Result<()> {
        rustix::io::ioctl_fionbio(&source, true)?;
        let changes = epoll::EventFlags::IN | epoll::EventFlags::OUT | epoll::EventFlags::ET;
        Ok(epoll::add(&self.0, source, epoll::EventData::new_u64(number as u64), changes)?)
    }

    /// Closing alone would not do: a rank that is still in `exec` holds a copy.
    pub fn remove(&self, source: impl AsFd) {
        let _ = epoll::delete(&self.0, source);
    }

    /// The numbers of some readable sources. Repeated calls take turns among all of them.
    pub fn ready(&self) -> Vec<usize> {
        let mut events = [MaybeUninit::uninit(); 64];
        let events = epoll::wait(&self.0, &mut events, Some(&NO_WAIT)).map_or(&[][..], |(events, _)| events);
        events.iter().map(|event| event.data.u64() as usize).collect()
    }
}

impl AsFd for Sources {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub type Interest<'a> = Option<(BorrowedFd<'a>, PollFlags)>;

pub fn readable(fd: &impl AsFd) -> Interest<'_> {
    Some((fd.as_fd(), PollFlags::IN))
}

pub fn writable(fd: BorrowedFd<'_>) -> Interest<'_> {
    Some((fd, PollFlags::OUT))
}

/// Sleeps until a descriptor is ready or the deadline passes, and tells which are ready.
pub fn wait<const N: usize>(interests: [Interest<'_>; N], deadline: Option<Instant>) -> io::Result<[bool; N]> {
    let mut polled: Vec<_> =
        interests.iter().flatten().map(|&(fd, flags)| PollFd::from_borrowed_fd(fd, flags)).collect();
    let timeout = deadline.and_then(|deadline| deadline.saturating_duration_since(Instant::now()).try_into().ok());
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, timeout.as_ref()))?;
    let mut ready = polled.iter().map(|fd| !fd.revents().is_empty());
    Ok(interests.map(|interest| interest.is_some() && ready.next() == Some(true)))
}
