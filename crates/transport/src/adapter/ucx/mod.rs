//! The driver for UCX: one worker, whose active messages are the datagrams.

pub(super) mod abi;
mod callbacks;
mod worker;

use std::ffi::OsStr;
use std::io;

use self::abi::{Library, OLDEST};
use self::worker::Worker;
use super::foreign::with_defaults;
use super::{Reach, Wishes};

/// That of the UCX in `file`.
pub fn version(file: &OsStr) -> io::Result<String> {
    let [major, minor, patch] = version_of(&Library::load(file)?);
    Ok(format!("{major}.{minor}.{patch}"))
}

fn version_of(library: &Library) -> [u32; 3] {
    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: it fills the three.
    unsafe { (library.ucp_get_version)(&mut major, &mut minor, &mut patch) };
    [major, minor, patch]
}

pub fn open(file: &OsStr, wishes: &Wishes, peers: usize, survives_deaths: bool) -> io::Result<Worker> {
    let is_optional = wishes.reach == Reach::Hardware;
    // By default UCX writes its log among the program's results. Where TCP may stand in, Ferry says itself what failed.
    let logging = [("UCX_LOG_FILE", "stderr"), ("UCX_LOG_LEVEL", "fatal")];
    let library = with_defaults(&logging[..1 + usize::from(is_optional)], || Library::load(file))?;
    let [major, minor, _] = version_of(&library);
    if (major, minor) < OLDEST {
        return Err(io::Error::other(format!("it is {major}.{minor}, older than {}.{}", OLDEST.0, OLDEST.1)));
    }
    let devices = devices(wishes);
    let mut variables = Vec::from_iter(devices.as_deref().map(|devices| ("UCX_NET_DEVICES", devices)));
    // Ferry has its own shared memory and TCP.
    variables.extend(is_optional.then_some(("UCX_TLS", "^tcp,sm,self")));
    let is_offloaded = wishes.reach != Reach::ThisHost && wishes.devices.iter().any(|device| device.port.is_some());
    // Without error handling, a peer that cannot be reached may end the process.
    with_defaults(&variables, || Worker::open(library, peers, survives_deaths || is_optional, is_offloaded))
}

/// `None` leaves UCX to pick among all: the nearest that reaches each peer, and several for a long message.
pub(super) fn devices(wishes: &Wishes) -> Option<String> {
    if wishes.reach == Reach::ThisHost {
        return Some("lo".into());
    }
    let allowed = wishes.devices.iter().filter(|device| wishes.allows(device));
    let ports = allowed.filter_map(|device| Some(format!("{}:{}", device.name, device.port.as_ref()?.number)));
    let mut names: Vec<_> = wishes.interfaces.iter().map(|(name, _)| name.clone()).chain(ports).collect();
    names.sort();
    names.dedup();
    (!wishes.interfaces.is_empty()).then(|| names.join(","))
}
