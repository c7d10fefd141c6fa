//! When libfabric is used, and its start and end.

use std::io;
use std::sync::OnceLock;

use ferry_engine::Peer;
use ferry_transport::fabric::{Fabric, Owner, Reach};

use super::process::process;
use crate::error::Result;
use crate::{error, progress};

/// With the id of the process that started it.
static FABRIC: OnceLock<(Fabric, u32)> = OnceLock::new();

pub(super) fn is_forced() -> bool {
    ferry_settings::TRANSPORT.row.choice() == Some("fabric")
}

/// For a job that has ranks beyond shared memory. The launcher's barrier must follow.
pub(super) fn start(on_loss: fn(Peer, &str)) -> Result<()> {
    let reach = Reach::of_job(is_forced(), super::job_is_on_one_host());
    let rank = process().job.rank;
    match reach.map(|reach| Fabric::start(owner(reach, on_loss))) {
        Some(Ok(fabric)) => adopt(fabric),
        Some(Err(cause)) if is_forced() => {
            return Err(error!(Other, "FERRY_TRANSPORT is fabric, but libfabric cannot be used: {cause}"));
        }
        Some(Err(cause)) if rank == 0 => {
            eprintln!("ferry: using TCP between hosts, since libfabric cannot be used: {cause}")
        }
        _ => {}
    }
    // Some launchers wait for a key that was never put.
    let address = started().map_or("none", Fabric::address);
    process().ask_launcher(|launcher| launcher.put(&address_key(rank), address)).map(drop)
}

fn owner(reach: Reach, on_loss: fn(Peer, &str)) -> Owner {
    let (job, address_of_rank) = (&process().job, |rank| {
        let published = process().ask_launcher(|launcher| launcher.get(rank, &address_key(rank)));
        published.map(|text| text.flatten().unwrap_or_default()).map_err(|cause| io::Error::other(cause.to_string()))
    });
    Owner {
        me: Peer(job.rank as u32),
        secret: job.secret,
        job_size: job.size,
        doorbell: process().doorbell,
        library: ferry_settings::FABRIC_LIBRARY.get(),
        reach,
        // A bad choice is reported for TCP, which comes next.
        preferred: super::connections::chosen_interfaces().and_then(Result::ok).unwrap_or_default(),
        patience: ferry_settings::HOST_TIMEOUT.get(),
        survives_deaths: crate::failure::is_tolerated(),
        address_of_rank: Box::new(address_of_rank),
        on_loss,
    }
}

fn address_key(rank: usize) -> String {
    format!("ferry-fabric-{rank}")
}

fn adopt(fabric: Fabric) {
    progress::locked(|local| local.engine.wire().attach_fabric(fabric.clone()));
    FABRIC.get_or_init(|| (fabric, std::process::id()));
    // Registered after libfabric was loaded, so it runs before libfabric's own clean-up.
    ferry_os::at_exit(dismiss_attendant);
}

/// A forked child has no part in it.
fn started() -> Option<&'static Fabric> {
    FABRIC.get().filter(|(_, starter)| *starter == std::process::id()).map(|(fabric, _)| fabric)
}

extern "C" fn dismiss_attendant() {
    started().inspect(|fabric| fabric.dismiss_attendant());
}

pub(super) fn all_has_arrived() -> bool {
    started().is_none_or(Fabric::all_has_arrived)
}

/// Waits until all that was sent has arrived.
pub(super) fn settle() {
    let Some(fabric) = started() else { return };
    fabric.settle();
    progress::wait_until(|| fabric.is_settled().then_some(()));
}

/// Comes after `settle`, and only at exit: until then a session may start, and the address is published once.
pub(super) fn close() {
    let Some(fabric) = started() else { return };
    fabric.say_bye();
    progress::wait_until(|| fabric.is_settled().then_some(()));
    fabric.close();
}
