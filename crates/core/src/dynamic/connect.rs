//! Joining the groups of two communicators that have nothing in common, and parting them.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ferry_transport::stream::PortName;

use super::{Ports, in_background, ports};
use crate::collective::internal;
use crate::comm::Comm;
use crate::construct::{check_disjoint, introduce};
use crate::context::ContextId;
use crate::error::{Class, Errhandler, Error, Result};
use crate::group::Group;
use crate::info::Info;
use crate::process::Process;
use crate::runtime::Runtime;
use crate::status::Rank;
use crate::{ensure, error};

/// What `MPI_Comm_join` writes to the socket: a port name, padded with blanks.
const JOIN_BYTES: usize = 256;

impl Comm {
    /// `MPI_Comm_accept`. Only the root asks for the port.
    pub fn accept<'a>(&self, ports: &Ports, root: Rank, port: impl FnOnce() -> Result<&'a [u8]>) -> Result<Arc<Comm>> {
        self.meet_group(self.check_root(root)?, Class::Port, |own| ports.accept(self.process(), port()?, own))
            .map(Arc::new)
    }

    /// `MPI_Comm_connect`. Only the root asks for the port and the hints.
    pub fn connect<'a>(
        &self,
        root: Rank,
        target: impl FnOnce() -> Result<(&'a [u8], Option<Arc<Info>>)>,
    ) -> Result<Arc<Comm>> {
        let call = |own| {
            let (name, info) = target()?;
            let seconds = info.and_then(|info| info.text("timeout")?.trim().parse().ok());
            let patience = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let deadline = patience.and_then(|patience| Instant::now().checked_add(patience));
            call(self.process(), ports::parse(name)?, own, deadline)
        };
        self.meet_group(self.check_root(root)?, Class::Port, call).map(Arc::new)
    }

    pub(super) fn check_root(&self, root: Rank) -> Result<usize> {
        self.check_intra()?;
        root.below(self.size()).ok_or_else(|| self.no_such_rank("root", root).reclassified(Class::Root))
    }

    /// Makes an intercommunicator with the group whose root `trade`s introductions with ours. If ours fails, the other
    /// members fail with its reason, in this class.
    pub(super) fn meet_group(
        &self,
        root: usize,
        class: Class,
        trade: impl FnOnce(Vec<u8>) -> Result<Vec<u8>>,
    ) -> Result<Comm> {
        // No member may be called before it listens.
        let listening = self.process().admit_guests();
        let all_listen = !self.block_on(internal::allgather_bytes(self, &[listening.is_ok().into()]))?.contains(&0);
        listening?;
        ensure!(all_listen, Other, "another member cannot listen for other jobs");
        let out_of_reach =
            |error: Error| if error.is(Class::UnsupportedOperation) { error.reclassified(class) } else { error };
        let introduction =
            (self.rank() == root).then(|| introduce(self.process(), self.group(), trade).map_err(out_of_reach));
        let news = match &introduction {
            Some(Ok(introduction)) => [&[1], &introduction[..]].concat(),
            Some(Err(error)) => format!("\0at the root, rank {root}: {error}").into(),
            None => Vec::new(),
        };
        let news = self.block_on(internal::bcast_bytes(self, &news, root))?;
        introduction.transpose()?;
        let Some(([1, seed @ ..], remote)) = news.split_first_chunk::<9>() else {
            return Err(Error::new(class, String::from_utf8_lossy(news.get(1..).unwrap_or_default())));
        };
        let remote = Group::from_bytes(self.process(), remote)?;
        check_disjoint(self.group(), &remote)?;
        let both = self.child(ContextId::from_seed(seed), self.group().clone(), Some(remote));
        // This connects the two leaders, so that each job notices the other's death.
        self.block_on(internal::barrier(&both)).map(|()| both)
    }

    /// All of `MPI_Comm_disconnect` but freeing the handle.
    pub fn disconnect(&self) -> Result<()> {
        let is_ours = |_, lane| self.context().has_lane(lane);
        let progress = self.runtime.progress;
        progress.wait_until(|| {
            progress.endpoints_in_use().iter().all(|it| !it.lock().engine.is_busy_with(is_ours)).then_some(())
        });
        self.ties.iter().for_each(|ties| ties.announce_end());
        // A peer may still need us, as to answer a cancelled send.
        let outcome = self.block_on(internal::barrier(self));
        self.ties.iter().for_each(|ties| ties.cut(true));
        outcome
    }
}

pub(super) fn call(process: &Process, port: PortName, message: Vec<u8>, deadline: Option<Instant>) -> Result<Vec<u8>> {
    let (host, need) = (&port.host, "both jobs need to span hosts or have FERRY_REMOTE_CONNECT=on");
    ensure!(is_in_reach(process, &port), Port, "the port is on {host}, so {need}");
    let answer = in_background(process, move || port.connect(&message, deadline));
    answer.map_err(|cause| error!(Port, "nobody accepted at that port: {cause}"))
}

fn is_in_reach(process: &Process, port: &PortName) -> bool {
    port.host == ferry_os::host_name() || (process.is_open() && !port.addresses.is_empty())
}

/// `MPI_Comm_join`. The socket carries only port names. `None` if its other end is out of reach.
pub fn join(
    runtime: &'static Runtime,
    ports: &Ports,
    socket: File,
    handler: Arc<Errhandler>,
) -> Result<Option<Arc<Comm>>> {
    ensure!(socket.metadata().is_ok_and(|found| found.file_type().is_socket()), Arg, "fd is not a socket");
    let port = ports.open(runtime.process)?;
    let joined = join_through(runtime, ports, socket, &port, handler);
    ports.close(port.as_bytes()).and(joined)
}

fn join_through(
    runtime: &'static Runtime,
    ports: &Ports,
    mut socket: File,
    own: &str,
    handler: Arc<Errhandler>,
) -> Result<Option<Arc<Comm>>> {
    let process = runtime.process;
    let (padded, mut theirs) = (format!("{own:JOIN_BYTES$}"), [0; JOIN_BYTES]);
    let trade =
        move || socket.write_all(padded.as_bytes()).and_then(|()| socket.read_exact(&mut theirs)).map(|()| theirs);
    let theirs = in_background(process, trade).map_err(|cause| error!(Other, "cannot use the socket: {cause}"))?;
    let port = ports::parse(&theirs).map_err(|_| error!(Other, "the socket's other end did not call MPI_Comm_join"))?;
    if !is_in_reach(process, &port) {
        return Ok(None);
    }
    let me = Group::consecutive(process, process.me(), 1);
    let trade = |message| match own.as_bytes() < theirs.trim_ascii() {
        true => ports.accept(process, own.as_bytes(), message),
        false => call(process, port, message, None),
    };
    Comm::new(runtime, process.unique_context(), me, None, handler)
        .meet_group(0, Class::Other, trade)
        .map(|comm| Some(Arc::new(comm)))
}
