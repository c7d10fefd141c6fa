//! Starting a job. The parents accept at a new port, and the children connect to it in `MPI_Init`.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::{Arc, Weak};

use ferry_pmi::spawn::{self, Request};

use super::{connect, in_background, ports};
use crate::collective::internal;
use crate::comm::Comm;
use crate::error::{Class, Result};
use crate::info::Info;
use crate::name::Named;
use crate::process::Process;
use crate::status::Rank;
use crate::sync::Mutex;
use crate::{ensure, error};

pub struct Program {
    /// The program and its arguments.
    pub command: Vec<Vec<u8>>,
    pub most: usize,
    pub info: Option<Arc<Info>>,
}

pub struct Spawned {
    pub children: Result<Arc<Comm>>,
    /// For each program, how many processes were asked for, and how many of them started.
    pub counts: Vec<(usize, usize)>,
}

pub enum Parent {
    /// The program has not asked before.
    New(Arc<Comm>),
    /// Dead if there is none, or no longer.
    Known(Weak<Comm>),
}

pub struct ParentSlot(Mutex<Parent>);

impl ParentSlot {
    pub const fn empty() -> Self {
        Self(Mutex::new(Parent::Known(Weak::new())))
    }

    /// Calls `give` under a lock, so that the first caller's handle is there for the second.
    pub fn give<T>(&self, give: impl FnOnce(Parent) -> T) -> T {
        let mut parent = self.0.lock();
        let known = match &*parent {
            Parent::New(comm) => Arc::downgrade(comm),
            Parent::Known(comm) => comm.clone(),
        };
        give(std::mem::replace(&mut parent, Parent::Known(known)))
    }

    pub(crate) fn meet(&self, world: &Comm) -> Result<()> {
        let Some(port) = ferry_pmi::parent_port() else { return Ok(()) };
        let parent = world.meet_group(0, Class::Spawn, |own| {
            connect::call(world.process(), ports::parse(port.as_bytes())?, own, None)
        });
        let parent = parent.map_err(|error| error.context("cannot reach the processes that spawned this one"))?;
        parent.set_name(b"MPI_COMM_PARENT");
        *self.0.lock() = Parent::New(Arc::new(parent));
        Ok(())
    }
}

impl Comm {
    /// `MPI_Comm_spawn_multiple`. Only the root asks for the programs.
    pub fn spawn(&self, root: Rank, programs: impl FnOnce() -> Result<Vec<Program>>) -> Result<Spawned> {
        let (root, mut counts) = (self.check_root(root)?, Vec::new());
        let children = self.meet_group(root, Class::Spawn, |own| {
            let programs = programs()?;
            counts = programs.iter().map(|program| [program.most, 0]).collect();
            let programs = programs.into_iter().map(Program::settle).collect::<Result<Vec<_>>>()?;
            counts.iter_mut().zip(&programs).for_each(|(count, program)| count[1] = program.ranks);
            ensure!(programs.iter().any(|program| program.ranks > 0), Arg, "maxprocs is 0: there is nothing to start");
            in_background(self.process(), prepare(self.process(), programs, own)?)
                .map_err(|cause| error!(Spawn, "{cause}"))
        });
        let counts: Vec<_> = counts.into_iter().flatten().flat_map(usize::to_le_bytes).collect();
        let counts = self.block_on(internal::bcast_bytes(self, &counts, root))?;
        let pairs = counts.as_chunks().0.as_chunks().0.iter().map(|pair| pair.map(usize::from_le_bytes));
        let counts = pairs.map(|[asked, started]| (asked, if children.is_ok() { started } else { 0 })).collect();
        Ok(Spawned { children: children.map(Arc::new), counts })
    }
}

impl Program {
    fn settle(self) -> Result<spawn::Program> {
        let ranks = match self.info.as_ref().and_then(|info| info.text("soft")) {
            None => self.most,
            Some(soft) => most_allowed(&soft, self.most as i64)
                .ok_or_else(|| error!(Spawn, "info key soft is {soft:?}: it allows no count up to {}", self.most))?,
        };
        let pairs = self.info.iter().flat_map(|info| info.pairs());
        let info = pairs.map(|(key, value)| (OsString::from_vec(key.to_vec()), OsString::from_vec(value.to_vec())));
        Ok(spawn::Program {
            ranks,
            info: info.collect(),
            command: self.command.into_iter().map(OsString::from_vec).collect(),
        })
    }
}

/// The largest number from 0 to `most` in a list of `a`, `a:b` and `a:b:step`.
fn most_allowed(list: &str, most: i64) -> Option<usize> {
    let largest = |triplet: &str| {
        let numbers = triplet.split(':').map(|number| number.trim().parse::<i32>().ok().map(i64::from));
        let (first, last, step) = match numbers.collect::<Option<Vec<_>>>()?[..] {
            [only] => (only, only, 1),
            [first, last] => (first, last, 1),
            [first, last, step] if step != 0 => (first, last, step),
            _ => return None,
        };
        let (lowest, highest) = if step > 0 { (first, last) } else { (last, first) };
        let top = highest.min(most);
        Some(top - (top - first).rem_euclid(step)).filter(|&found| found >= lowest)
    };
    list.split(',').filter_map(largest).max()?.try_into().ok()
}

/// Starts a launcher, and gives the blocking rest: asking it for the job, and trading introductions with that.
fn prepare(
    process: &Process,
    programs: Vec<spawn::Program>,
    own: Vec<u8>,
) -> Result<impl FnOnce() -> io::Result<Vec<u8>> + use<>> {
    let failed = |cause| error!(Spawn, "cannot start a launcher: {cause}");
    let (port, (mut launcher, its_end)) =
        (ports::new_port(process).map_err(failed)?, UnixStream::pair().map_err(failed)?);
    let ranks = programs.iter().map(spawn::Program::ranks_without_host).sum();
    let slots = process.launcher.ask(|client| client.start_launcher(its_end.as_fd(), ranks))?.flatten();
    if slots.is_none() {
        start_own_launcher(its_end.into()).map_err(failed)?;
    }
    let (directory, mut variables) =
        (std::env::current_dir().map_err(failed)?.into(), Vec::from_iter(std::env::vars_os()));
    // Whoever reaches the parents may meet the children.
    let is_open = if process.is_open() { "on" } else { "off" };
    variables.push((ferry_settings::REMOTE_CONNECT.row.name.into(), is_open.into()));
    let (slots, universe_size, tolerant) =
        (slots.unwrap_or_default(), process.job.universe_size, process.progress.tolerates_failures);
    let request =
        Request { port: port.name.to_string().into(), directory, variables, programs, slots, universe_size, tolerant };
    Ok(move || {
        // A launcher that does not read says why.
        let _ = launcher.write_all(&request.to_bytes()).and_then(|()| launcher.shutdown(Shutdown::Write));
        await_start(&launcher)?;
        let ended = || io::Error::other("the spawned processes ended before they had all called MPI_Init");
        port.accept(&own, launcher.as_fd())?.ok_or_else(ended)
    })
}

fn await_start(mut launcher: &UnixStream) -> io::Result<()> {
    let mut answer = vec![0];
    launcher.read_exact(&mut answer).map_err(|_| io::Error::other("the launcher ended without an answer"))?;
    if answer == [spawn::STARTED] {
        return Ok(());
    }
    let _ = launcher.read_to_end(&mut answer);
    Err(io::Error::other(String::from_utf8_lossy(&answer)))
}

fn start_own_launcher(socket: OwnedFd) -> io::Result<()> {
    let ferry = ferry_os::library_path()?.with_file_name("../bin/ferry");
    let started = Command::new(&ferry).arg(spawn::COMMAND).stdin(socket).spawn();
    let mut launcher = started.map_err(|cause| io::Error::other(format!("{}: {cause}", ferry.display())))?;
    ferry_os::spawn_without_signals("ferry/reaper", move || drop(launcher.wait())).map(drop)
}

#[cfg(test)]
mod tests {
    use super::most_allowed;

    #[test]
    fn soft_gives_the_largest_count_that_fits() {
        let cases =
            [("2:10:2,7", 7, 7), ("2:10:2,7", 6, 6), ("2:10:3", 7, 5), ("10:2:-4", 9, 6), ("0:3", 0, 0), ("1:4", 9, 4)];
        for (list, most, expected) in cases {
            assert_eq!(most_allowed(list, most), Some(expected), "{list} up to {most}");
        }
        assert!(["5", "5:9", "1:3:0", "x", "-3:-1", "10:5:-1"].iter().all(|list| most_allowed(list, 4).is_none()));
    }
}
