//! Standard input for ranks that cannot simply inherit it, since they are several or on other hosts.
//!
//! A process of its own reads it, since that may block, and since the supervisor may not read a terminal.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal};

use super::guard;
use super::signals::SignalSet;

/// How far one reader may be ahead of another, which may never read at all.
const LONGEST_LEAD: usize = 256 << 20;
const PIECE: usize = 64 << 10;

/// Gives pipes that each carry all of standard input, and the process that fills them until all are closed.
pub fn copies(count: usize) -> io::Result<(Vec<PipeReader>, Pid)> {
    let (readers, writers): (Vec<_>, Vec<_>) = (0..count).map(|_| io::pipe()).collect::<io::Result<_>>()?;
    if let Some(copier) = guard::fork()? {
        return Ok((readers, copier));
    }
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    // In the background, a read from the terminal then fails, and does not stop a job that may want no input.
    SignalSet::of([Signal::TTIN, Signal::TTOU]).block();
    let kept: Vec<_> = writers.iter().map(AsRawFd::as_raw_fd).collect();
    for fd in (3..kept[count - 1]).filter(|fd| kept.binary_search(fd).is_err()) {
        // SAFETY: this process never returns to the descriptors' owners.
        unsafe { libc::close(fd) };
    }
    let _ = copy(writers);
    ferry_os::exit_at_once(0)
}

/// A pipe, and how much of what is held it has taken.
struct Copy(PipeWriter, usize);

fn copy(pipes: Vec<PipeWriter>) -> io::Result<()> {
    pipes.iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
    let mut copies: Vec<_> = pipes.into_iter().map(|pipe| Copy(pipe, 0)).collect();
    let (mut held, mut has_ended, mut has_warned) = (VecDeque::new(), false, false);
    while !copies.is_empty() {
        let is_wanted = !has_ended && copies.iter().any(|copy| copy.1 == held.len());
        if is_wanted && held.len() >= LONGEST_LEAD && !std::mem::replace(&mut has_warned, true) {
            super::say(&format!(
                "standard input waits for a rank that is {} MiB behind; see --stdin",
                LONGEST_LEAD >> 20
            ));
        }
        let (has_input, mut events) = wait(&copies, held.len(), is_wanted && held.len() < LONGEST_LEAD)?;
        if has_input {
            has_ended = !read_into(&mut held);
        }
        copies.retain_mut(|copy| {
            let is_open = !events.next().is_some_and(|events| events.contains(PollFlags::ERR));
            is_open && copy.write(&held) && !(has_ended && copy.1 == held.len())
        });
        let taken_by_all = copies.iter().map(|copy| copy.1).min().unwrap_or(0);
        copies.iter_mut().for_each(|copy| copy.1 -= taken_by_all);
        held.drain(..taken_by_all);
    }
    Ok(())
}

fn wait(copies: &[Copy], held: usize, for_input: bool) -> io::Result<(bool, impl Iterator<Item = PollFlags> + use<>)> {
    let flags = |copy: &Copy| if copy.1 < held { PollFlags::OUT } else { PollFlags::empty() };
    let pipes = copies.iter().map(|copy| PollFd::from_borrowed_fd(copy.0.as_fd(), flags(copy)));
    let stdin = for_input.then(|| PollFd::from_borrowed_fd(rustix::stdio::stdin(), PollFlags::IN));
    let mut polled: Vec<_> = pipes.chain(stdin).collect();
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, None))?;
    let events: Vec<_> = polled.iter().map(PollFd::revents).collect();
    Ok((events.get(copies.len()).is_some_and(|events| !events.is_empty()), events.into_iter()))
}

/// False at the end.
fn read_into(held: &mut VecDeque<u8>) -> bool {
    let mut buffer = [0; PIECE];
    match rustix::io::read(rustix::stdio::stdin(), &mut buffer) {
        Err(Errno::IO | Errno::AGAIN | Errno::INTR) => std::thread::sleep(Duration::from_millis(100)),
        Ok(0) | Err(_) => return false,
        Ok(count) => held.extend(&buffer[..count]),
    }
    true
}

impl Copy {
    /// Writes what fits. False if the reader is gone.
    fn write(&mut self, held: &VecDeque<u8>) -> bool {
        let (front, back) = held.as_slices();
        let rest = if self.1 < front.len() { &front[self.1..] } else { &back[self.1 - front.len()..] };
        let written = rustix::io::write(&self.0, rest);
        self.1 += written.unwrap_or(0);
        matches!(written, Ok(_) | Err(Errno::AGAIN))
    }
}
