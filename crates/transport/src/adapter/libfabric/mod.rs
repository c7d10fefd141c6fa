//! The driver for libfabric: one reliable datagram endpoint.

pub(super) mod abi;
mod domain;
mod endpoint;
mod library;
mod operation;
pub(super) mod provider;

use std::ffi::OsStr;
use std::io;

use self::domain::Domain;
use self::endpoint::Endpoint;
use self::library::Library;
use self::provider::Info;
use super::foreign::with_defaults;
use super::{Reach, Wishes};

pub fn open(file: &OsStr, wishes: &Wishes, job: u128, peers: usize, survives_deaths: bool) -> io::Result<Endpoint> {
    // Jobs with the same id would meet on Omni-Path, and the providers' default is one constant.
    let digits = format!("{job:032x}");
    let uuid = [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-");
    let mut variables = ["FI_OPX_UUID", "FI_PSM2_UUID", "FI_PSM3_UUID"].map(|name| (name, &*uuid)).to_vec();
    variables.extend((wishes.reach == Reach::ThisHost).then_some(("PSM3_DEVICES", "self,shm")));
    with_defaults(&variables, || {
        let info = Info::choose(Library::load(file)?, wishes)?;
        if let Some(offer) = info.offers().pop().filter(|offer| survives_deaths && offer.provider.starts_with("psm")) {
            return Err(io::Error::other(format!("{} aborts a rank that calls a dead one", offer.provider)));
        }
        Endpoint::open(Domain::open(info, peers)?)
    })
}

/// Those that the libfabric in `file` has on this host.
pub fn providers(file: &OsStr) -> io::Result<Vec<String>> {
    Ok(Info::all(Library::load(file)?, 0)?.offers().into_iter().map(|offer| offer.provider).collect())
}
