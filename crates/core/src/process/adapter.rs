//! When libfabric or UCX is used, and its start and end.

use std::fmt::Display;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use ferry_engine::Peer;
use ferry_pmi::wire::VALUE_MAX;
use ferry_transport::adapter::{Adapter, Owner, Reach, Trouble, Wishes};

use super::Process;
use crate::error;
use crate::error::Result;

/// In place of an address. Some launchers wait for a key that was never put.
const ABSENT: &str = "none";
const UNUSABLE: &str = "unusable";
/// Ends each part of a long address but the last.
const MORE: char = '+';

fn address_key(rank: usize, part: usize) -> String {
    format!("ferry-adapter-{rank}-{part}")
}

impl Process {
    /// For a job that has ranks beyond shared memory. The launcher's barrier must follow, and then
    /// [`report_unusable_adapter`](Self::report_unusable_adapter) for the cause that this gives.
    pub(super) fn start_adapter(&'static self) -> Result<Option<io::Error>> {
        let Some(wishes) = Wishes::of_job(self.job_is_on_one_host()) else {
            return self.publish_adapter(ABSENT).map(|()| None);
        };
        let is_forced = wishes.reach != Reach::Hardware;
        match Adapter::start(self.adapter_owner(wishes)) {
            Ok(adapter) => self.publish_adapter(&self.adopt(adapter).address()).map(|()| None),
            Err(cause) if is_forced => {
                let setting = ferry_settings::TRANSPORT.row.choice().unwrap_or_default();
                Err(error!(Other, "FERRY_TRANSPORT is {setting}, but {cause}"))
            }
            Err(cause) => self.publish_adapter(UNUSABLE).map(|()| Some(cause)),
        }
    }

    /// The lowest rank that has failed speaks for all. Together they ask for each address at most once.
    pub(super) fn report_unusable_adapter(&self, cause: io::Error) {
        if !(0..self.job.rank).rev().any(|rank| self.adapter_address_of(rank).is_ok_and(|text| text == UNUSABLE)) {
            self.report_detour(format_args!("using TCP between hosts, since {cause}"));
        }
    }

    /// Once in a job of Ferry's mpiexec, and otherwise once in a process.
    fn report_detour(&self, message: impl Display) {
        let is_first = || self.launcher.ask(|launcher| launcher.claim_detour()).ok().flatten().unwrap_or(true);
        if !self.has_detoured.swap(true, Relaxed) && is_first() {
            self.launcher.warn(message);
        }
    }

    fn publish_adapter(&self, mut address: &str) -> Result<()> {
        for part in 0.. {
            let (start, rest) = address.split_at(address.len().min(VALUE_MAX - 2));
            let value = if rest.is_empty() { start.into() } else { format!("{start}{MORE}") };
            self.launcher.ask(|launcher| launcher.put(&address_key(self.job.rank, part), &value))?;
            if rest.is_empty() {
                break;
            }
            address = rest;
        }
        Ok(())
    }

    fn adapter_address_of(&self, rank: usize) -> Result<String> {
        let mut address = String::new();
        for part in 0.. {
            let value = self.launcher.ask(|launcher| launcher.get(rank, &address_key(rank, part)))?;
            let value = value.flatten().unwrap_or_default();
            address += value.strip_suffix(MORE).unwrap_or(&value);
            if !value.ends_with(MORE) {
                break;
            }
        }
        Ok(address)
    }

    fn adapter_owner(&'static self, wishes: Wishes) -> Owner {
        let address_of_rank = |rank| self.adapter_address_of(rank).map_err(|cause| io::Error::other(cause.to_string()));
        let on_trouble = |peer: Peer, trouble, cause: &str| match trouble {
            Trouble::Loss => self.on_loss(peer, cause),
            Trouble::Detour => {
                let (rank, home) = (peer.index(), self.card_of(peer).home);
                self.report_detour(format_args!(
                    "using TCP to rank {rank} on {}, which is not reached by {cause}",
                    home.host
                ))
            }
        };
        // A bad choice is reported for TCP, which comes next.
        let interfaces = self.chosen_interfaces().and_then(Result::ok).unwrap_or_default();
        Owner {
            me: self.me(),
            secret: self.job.secret,
            job_size: self.job.size,
            doorbell: self.progress.doorbell,
            wishes: Wishes { interfaces, slot: self.slot_of(self.me()).unwrap_or(0), ..wishes },
            patience: ferry_settings::HOST_TIMEOUT.get(),
            survives_deaths: self.progress.tolerates_failures,
            address_of_rank: Box::new(address_of_rank),
            on_trouble: Box::leak(Box::new(on_trouble)),
        }
    }

    fn adopt(&'static self, adapter: Adapter) -> &'static Adapter {
        self.progress.first_endpoint().lock().engine.wire().attach_adapter(adapter.clone());
        // Registered after the library was loaded, so it runs before the library's own clean-up.
        ferry_os::at_exit(|| _ = self.adapter().inspect(|adapter| adapter.stop_progress_thread()));
        &self.adapter.get_or_init(|| (adapter, std::process::id())).0
    }

    /// A forked child has no part in it.
    pub(crate) fn adapter(&self) -> Option<&Adapter> {
        self.adapter.get().filter(|(_, starter)| *starter == std::process::id()).map(|(adapter, _)| adapter)
    }

    /// Waits until all that was sent has arrived.
    pub(super) fn settle_adapter(&self) {
        let Some(adapter) = self.adapter() else { return };
        adapter.settle();
        self.progress.wait_until(|| adapter.is_settled().then_some(()));
    }

    /// Comes after `settle_adapter`, and only at exit: until then a session may start, and the address is published once.
    pub(crate) fn close_adapter(&self) {
        let Some(adapter) = self.adapter() else { return };
        adapter.say_bye();
        self.progress.wait_until(|| adapter.is_settled().then_some(()));
        adapter.close();
    }
}
