//! The start and end of the connections to peers that shared memory does not reach.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use ferry_engine::Peer;
use ferry_transport::stream::{Name, Owner, Streams, interfaces};

use super::fabric;
use super::peers::{self, Card, HOME, card_of, is_guest, is_open, published_card};
use super::process::{die, process};
use crate::error::Result;
use crate::sync::Mutex;
use crate::{error, failure, progress};

/// A launcher that saw the peer die knows why, and gets this long to end the job with that reason.
const LAUNCHERS_TURN: Duration = Duration::from_secs(1);

/// Held while the table of peers, the engine and the streams change together.
pub(super) static CHANGING: Mutex<()> = Mutex::new(());
pub(super) static STREAMS: OnceLock<Streams> = OnceLock::new();
static ADMITS_GUESTS: AtomicBool = AtomicBool::new(false);

pub(super) fn tcp_is_forced() -> bool {
    ferry_settings::TRANSPORT.row.choice() == Some("tcp")
}

pub(super) fn needs_tcp() -> bool {
    ferry_settings::REMOTE_CONNECT.get() || process().sharing.len() < process().job.size
}

/// Where some processes are not reached through this host, all ranks listen and publish their addresses.
pub(super) fn start() -> Result<()> {
    if !needs_tcp() {
        return Ok(());
    }
    let process = process();
    if !tcp_is_forced() && process.sharing.len() < process.job.size {
        fabric::start(on_loss)?;
    }
    listen_and_publish(streams()?)?;
    process.ask_launcher(|launcher| launcher.barrier()).map(drop)
}

fn listen_and_publish(streams: &Streams) -> Result<()> {
    peers::publish(listen(|ip| streams.listen_on(ip)).map_err(|cause| error!(Other, "cannot listen on TCP: {cause}"))?)
}

/// Beyond this machine only if the job [is open](is_open).
pub fn listen(mut listen_on: impl FnMut(IpAddr) -> io::Result<Vec<SocketAddr>>) -> io::Result<Vec<SocketAddr>> {
    if let Some(chosen) = chosen_interfaces() {
        // An IPv6 address that has just been added cannot be used yet.
        let attempts = chosen?.into_iter().map(listen_on);
        let (listening, failed): (Vec<_>, Vec<_>) = attempts.partition(Result::is_ok);
        let outcomes = if listening.is_empty() { failed } else { listening };
        return outcomes.into_iter().collect::<io::Result<Vec<_>>>().map(|addresses| addresses.concat());
    }
    let mut on_either = |first: IpAddr, second: IpAddr| listen_on(first).or_else(|_| listen_on(second));
    if is_open() {
        let addresses = on_either(Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into())?;
        // With no network at all, the hosts can only be names of this machine.
        if !addresses.is_empty() {
            return Ok(addresses);
        }
    }
    on_either(Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into())
}

pub(super) fn chosen_interfaces() -> Option<io::Result<Vec<IpAddr>>> {
    let list = ferry_settings::INTERFACES.get();
    (is_open() && list != "all").then(|| interfaces::named(&list.to_string_lossy()))
}

fn streams() -> Result<&'static Streams> {
    if let Some(streams) = STREAMS.get() {
        return Ok(streams);
    }
    let (process, contact_of_rank) = (process(), |rank| match published_card(rank) {
        Ok(card) => Ok(card.contact()),
        Err(cause) => Err(io::Error::other(cause.to_string())),
    });
    let owner = Owner {
        name: Name { job: process.job.id, rank: process.job.rank },
        secret: HOME.secret,
        job_size: process.job.size,
        doorbell: process.doorbell,
        longest_silence: ferry_settings::HOST_TIMEOUT.get(),
        survives_deaths: failure::is_tolerated(),
        contact_of_rank: Box::new(contact_of_rank),
        on_loss,
    };
    let streams = Streams::start(owner).map_err(|cause| error!(Other, "cannot prepare for connections: {cause}"))?;
    progress::locked(|local| local.engine.wire().attach(streams.clone()));
    // A thread that sleeps already has to watch the streams too.
    progress::wake_waiters();
    Ok(STREAMS.get_or_init(|| streams))
}

fn on_loss(peer: Peer, cause: &str) {
    if !failure::is_tolerated() || peer.index() == process().job.rank {
        give_up_on(peer, cause);
    }
    // The launcher tells all ranks of a death. If only the link has failed, it makes one of the two die.
    let _ = process().ask_launcher(|launcher| launcher.report_unreachable(peer.index()));
}

pub(super) fn give_up_on(peer: Peer, cause: &str) -> ! {
    let Card { home, rank, .. } = card_of(peer);
    std::thread::sleep(LAUNCHERS_TURN);
    let whose = if is_guest(peer) { " of a connected job" } else { "" };
    die(1, format_args!("lost rank {rank}{whose} on {}: {cause}", home.host))
}

pub fn admits_guests() -> bool {
    ADMITS_GUESTS.load(Acquire)
}

/// Whether all that this process has sent can be polled for at its destination.
pub fn all_has_arrived() -> bool {
    STREAMS.get().is_none_or(Streams::all_has_arrived) && fabric::all_has_arrived()
}

/// From now on, processes of other jobs can call this one.
pub fn admit_guests() -> Result<&'static Streams> {
    let _changing = CHANGING.lock();
    let streams = streams()?;
    if !ADMITS_GUESTS.load(Acquire) {
        streams.listen_locally().map_err(|cause| error!(Other, "cannot listen for other jobs: {cause}"))?;
        // A job on one host that may spawn on others stays off the network until now.
        if is_open() && !needs_tcp() {
            listen_and_publish(streams)?;
        }
        ADMITS_GUESTS.store(true, Release);
    }
    Ok(streams)
}

/// Waits until the kernel has all that was sent.
pub(super) fn flush() {
    fabric::settle();
    if let Some(streams) = STREAMS.get() {
        progress::wait_until(|| streams.is_flushed().then_some(()));
    }
}

/// Closes every connection. A process of another job first has to finalize too, or drop its communicators with us.
pub(super) fn leave() {
    let Some(streams) = STREAMS.get() else { return };
    let is_awaited = |peer, _| is_guest(peer) && !streams.has_left(peer);
    progress::wait_until(|| progress::locked(|local| !local.engine.is_busy_with(is_awaited)).then_some(()));
    fabric::settle();
    streams.leave();
    progress::wait_until(|| streams.finish_leaving().then_some(()));
}
