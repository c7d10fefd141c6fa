//! When libfabric is used, and its start and end.

use std::io;

use ferry_engine::Peer;
use ferry_transport::fabric::{Fabric, Owner, Reach};

use super::Process;
use crate::error;
use crate::error::Result;

pub(super) fn is_forced() -> bool {
    ferry_settings::TRANSPORT.row.choice() == Some("fabric")
}

fn address_key(rank: usize) -> String {
    format!("ferry-fabric-{rank}")
}

impl Process {
    /// For a job that has ranks beyond shared memory. The launcher's barrier must follow.
    pub(super) fn start_fabric(&'static self) -> Result<()> {
        let reach = Reach::of_job(is_forced(), self.job_is_on_one_host());
        let rank = self.job.rank;
        match reach.map(|reach| Fabric::start(self.fabric_owner(reach))) {
            Some(Ok(fabric)) => self.adopt(fabric),
            Some(Err(cause)) if is_forced() => {
                return Err(error!(Other, "FERRY_TRANSPORT is fabric, but libfabric cannot be used: {cause}"));
            }
            Some(Err(cause)) if rank == 0 => {
                eprintln!("ferry: using TCP between hosts, since libfabric cannot be used: {cause}")
            }
            _ => {}
        }
        // Some launchers wait for a key that was never put.
        let address = self.started_fabric().map_or("none", Fabric::address);
        self.launcher.ask(|launcher| launcher.put(&address_key(rank), address)).map(drop)
    }

    fn fabric_owner(&'static self, reach: Reach) -> Owner {
        let (job, address_of_rank) = (self.job, |rank| {
            let published = self.launcher.ask(|launcher| launcher.get(rank, &address_key(rank)));
            published
                .map(|text| text.flatten().unwrap_or_default())
                .map_err(|cause| io::Error::other(cause.to_string()))
        });
        Owner {
            me: Peer(job.rank as u32),
            secret: job.secret,
            job_size: job.size,
            doorbell: self.progress.doorbell,
            library: ferry_settings::FABRIC_LIBRARY.get(),
            reach,
            // A bad choice is reported for TCP, which comes next.
            preferred: self.chosen_interfaces().and_then(Result::ok).unwrap_or_default(),
            patience: ferry_settings::HOST_TIMEOUT.get(),
            survives_deaths: self.progress.tolerates_failures,
            address_of_rank: Box::new(address_of_rank),
            on_loss: self.loss_handler(),
        }
    }

    fn adopt(&'static self, fabric: Fabric) {
        self.progress.first_endpoint().lock().engine.wire().attach_fabric(fabric.clone());
        self.fabric.get_or_init(|| (fabric, std::process::id()));
        // Registered after libfabric was loaded, so it runs before libfabric's own clean-up.
        ferry_os::at_exit(|| _ = self.started_fabric().inspect(|fabric| fabric.stop_progress_thread()));
    }

    /// A forked child has no part in it.
    pub(super) fn started_fabric(&self) -> Option<&Fabric> {
        self.fabric.get().filter(|(_, starter)| *starter == std::process::id()).map(|(fabric, _)| fabric)
    }

    /// Waits until all that was sent has arrived.
    pub(super) fn settle_fabric(&self) {
        let Some(fabric) = self.started_fabric() else { return };
        fabric.settle();
        self.progress.wait_until(|| fabric.is_settled().then_some(()));
    }

    /// Comes after `settle_fabric`, and only at exit: until then a session may start, and the address is published once.
    pub(crate) fn close_fabric(&self) {
        let Some(fabric) = self.started_fabric() else { return };
        fabric.say_bye();
        self.progress.wait_until(|| fabric.is_settled().then_some(()));
        fabric.close();
    }
}
