//! The start and end of the connections to peers that shared memory does not reach.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use ferry_engine::Peer;
use ferry_transport::stream::{Name, Owner, Streams, interfaces};

use super::Process;
use super::peers::Card;
use crate::error;
use crate::error::Result;

/// A launcher that saw the peer die knows why, and gets this long to end the job with that reason.
const LAUNCHERS_TURN: Duration = Duration::from_secs(1);

pub(super) fn tcp_is_forced() -> bool {
    ferry_settings::TRANSPORT.row.choice() == Some("tcp")
}

impl Process {
    pub(super) fn needs_tcp(&self) -> bool {
        ferry_settings::REMOTE_CONNECT.get() || self.progress.sharing.len() < self.job.size
    }

    /// Where some processes are not reached through this host, all ranks listen and publish their addresses.
    pub(super) fn start_connections(&'static self) -> Result<()> {
        if !self.needs_tcp() {
            return Ok(());
        }
        let may_use_adapter = !tcp_is_forced() && self.progress.sharing.len() < self.job.size;
        let failure = if may_use_adapter { self.start_adapter()? } else { None };
        self.listen_and_publish(self.streams()?)?;
        self.launcher.ask(|launcher| launcher.barrier())?;
        failure.into_iter().for_each(|cause| self.report_unusable_adapter(cause));
        Ok(())
    }

    fn listen_and_publish(&self, streams: &Streams) -> Result<()> {
        self.publish(
            self.listen(|ip| streams.listen_on(ip)).map_err(|cause| error!(Other, "cannot listen on TCP: {cause}"))?,
        )
    }

    /// Beyond this machine only if the job [is open](Process::is_open).
    pub fn listen(
        &self,
        mut listen_on: impl FnMut(IpAddr) -> io::Result<Vec<SocketAddr>>,
    ) -> io::Result<Vec<SocketAddr>> {
        if let Some(chosen) = self.chosen_interfaces() {
            // An IPv6 address that has just been added cannot be used yet.
            let attempts = chosen?.into_iter().map(|(_, ip)| listen_on(ip));
            let (listening, failed): (Vec<_>, Vec<_>) = attempts.partition(Result::is_ok);
            let outcomes = if listening.is_empty() { failed } else { listening };
            return outcomes.into_iter().collect::<io::Result<Vec<_>>>().map(|addresses| addresses.concat());
        }
        let mut on_either = |first: IpAddr, second: IpAddr| listen_on(first).or_else(|_| listen_on(second));
        if self.is_open() {
            let addresses = on_either(Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into())?;
            // With no network at all, the hosts can only be names of this machine.
            if !addresses.is_empty() {
                return Ok(addresses);
            }
        }
        on_either(Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into())
    }

    pub(super) fn chosen_interfaces(&self) -> Option<io::Result<Vec<(String, IpAddr)>>> {
        let list = ferry_settings::INTERFACES.get();
        (self.is_open() && list != "all").then(|| interfaces::named(&list.to_string_lossy()))
    }

    fn streams(&'static self) -> Result<&'static Streams> {
        if let Some(streams) = self.streams.get() {
            return Ok(streams);
        }
        let contact_of_rank = |rank| match self.published_card(rank) {
            Ok(card) => Ok(card.contact(&self.home)),
            Err(cause) => Err(io::Error::other(cause.to_string())),
        };
        let owner = Owner {
            name: Name { job: self.job.id, rank: self.job.rank },
            secret: self.home.secret,
            job_size: self.job.size,
            doorbell: self.progress.doorbell,
            longest_silence: ferry_settings::HOST_TIMEOUT.get(),
            survives_deaths: self.progress.tolerates_failures,
            contact_of_rank: Box::new(contact_of_rank),
            on_loss: Box::leak(Box::new(|peer, cause: &str| self.on_loss(peer, cause))),
        };
        let streams =
            Streams::start(owner).map_err(|cause| error!(Other, "cannot prepare for connections: {cause}"))?;
        self.progress.first_endpoint().lock().engine.wire().attach(streams.clone());
        // A thread that sleeps already has to watch the streams too.
        self.progress.wake_waiters();
        Ok(self.streams.get_or_init(|| streams))
    }

    pub(super) fn on_loss(&self, peer: Peer, cause: &str) {
        if !self.progress.tolerates_failures || peer.index() == self.job.rank {
            self.give_up_on(peer, cause);
        }
        // The launcher tells all ranks of a death. If only the link has failed, it makes one of the two die.
        let _ = self.launcher.ask(|launcher| launcher.report_unreachable(peer.index()));
    }

    pub(super) fn give_up_on(&self, peer: Peer, cause: &str) -> ! {
        let Card { home, rank, .. } = self.card_of(peer);
        std::thread::sleep(LAUNCHERS_TURN);
        let whose = if self.is_guest(peer) { " of a connected job" } else { "" };
        self.launcher.die(1, format_args!("lost rank {rank}{whose} on {}: {cause}", home.host))
    }

    pub fn admits_guests(&self) -> bool {
        self.admits_guests.load(Acquire)
    }

    /// Whether all that this process has sent can be polled for at its destination.
    pub fn all_has_arrived(&self) -> bool {
        self.streams.get().is_none_or(Streams::all_has_arrived)
            && self.adapter().is_none_or(|adapter| adapter.all_has_arrived())
    }

    /// From now on, processes of other jobs can call this one.
    pub fn admit_guests(&'static self) -> Result<&'static Streams> {
        let _changing = self.changing.lock();
        let streams = self.streams()?;
        if !self.admits_guests.load(Acquire) {
            streams.listen_locally().map_err(|cause| error!(Other, "cannot listen for other jobs: {cause}"))?;
            // A job on one host that may spawn on others stays off the network until now.
            if self.is_open() && !self.needs_tcp() {
                self.listen_and_publish(streams)?;
            }
            self.admits_guests.store(true, Release);
        }
        Ok(streams)
    }

    /// Waits until the kernel has all that was sent.
    pub(crate) fn flush_connections(&self) {
        self.settle_adapter();
        if let Some(streams) = self.streams.get() {
            self.progress.wait_until(|| streams.is_flushed().then_some(()));
        }
    }

    /// Closes every connection. A process of another job first has to finalize too, or drop its communicators with us.
    pub(crate) fn close_connections(&self) {
        let Some(streams) = self.streams.get() else { return };
        let is_awaited = |peer, _| self.is_guest(peer) && !streams.has_left(peer);
        self.progress
            .wait_until(|| (!self.progress.first_endpoint().lock().engine.is_busy_with(is_awaited)).then_some(()));
        self.settle_adapter();
        streams.leave();
        self.progress.wait_until(|| streams.finish_leaving().then_some(()));
    }
}
