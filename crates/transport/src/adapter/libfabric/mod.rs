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

/// With more peers than `ofi_rxm` expects, its completion queue may overflow. That takes 256 entries for each, so
/// there has to be a bound.
const USUAL_UNIVERSE: usize = 256;
const LARGEST_UNIVERSE: usize = 8192;

pub fn open(file: &OsStr, wishes: &Wishes, job: u128, peers: usize, survives_deaths: bool) -> io::Result<Endpoint> {
    with_defaults(&defaults(job, peers, wishes.reach), || {
        let info = Info::choose(Library::load(file)?, wishes)?;
        if let Some(offer) = info.offers().pop().filter(|offer| survives_deaths && offer.provider.starts_with("psm")) {
            return Err(io::Error::other(format!("{} aborts a rank that calls a dead one", offer.provider)));
        }
        Endpoint::open(Domain::open(info, peers)?)
    })
}

pub(super) fn defaults(job: u128, peers: usize, reach: Reach) -> Vec<(&'static str, String)> {
    // Jobs with the same id would meet on Omni-Path, and the providers' default is one constant.
    let digits = format!("{job:032x}");
    let uuid = [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-");
    let mut variables = ["FI_OPX_UUID", "FI_PSM2_UUID", "FI_PSM3_UUID"].map(|name| (name, uuid.clone())).to_vec();
    // The launcher carries the addresses, so nothing need listen for questions about them.
    let name_servers = ["FI_PSM2_NAME_SERVER", "FI_PSM3_NAME_SERVER", "FI_VERBS_DGRAM_USE_NAME_SERVER"];
    variables.extend(name_servers.map(|name| (name, "0".into())));
    // On older kernels EFA would abort a rank that forks. The like setting of verbs breaks its pools of huge pages.
    variables.push(("FI_EFA_FORK_SAFE", "1".into()));
    variables.extend((peers > USUAL_UNIVERSE).then(|| ("FI_UNIVERSE_SIZE", peers.min(LARGEST_UNIVERSE).to_string())));
    variables.extend((reach == Reach::ThisHost).then(|| ("PSM3_DEVICES", "self,shm".into())));
    variables
}

/// Those that the libfabric in `file` has on this host.
pub fn providers(file: &OsStr) -> io::Result<Vec<String>> {
    Ok(Info::all(Library::load(file)?, 0)?.offers().into_iter().map(|offer| offer.provider).collect())
}
