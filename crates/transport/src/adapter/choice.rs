//! Which library a job uses, and which of the host's adapters a rank.

use std::ffi::OsString;
use std::net::IpAddr;
use std::{env, fmt, io};

use ferry_os::adapters::{self, Device};

use super::driver::Driver;
use super::{libfabric, ucx};

/// `ofi_rxm` alone pins some 50 MB, and on verbs only at the first connection, when it is too late to turn back.
const LEAST_PINNED: u64 = 128 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    Libfabric,
    Ucx,
}

impl fmt::Display for Stack {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if *self == Stack::Ucx { "UCX" } else { "libfabric" })
    }
}

/// Which networks will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Those that nothing outside this host can reach.
    ThisHost,
    /// Adapters. A peer that they do not reach is left to TCP.
    Hardware,
    /// Any that reaches other hosts, hardware first.
    Network,
}

/// What a driver is opened for.
#[derive(Clone)]
pub struct Wishes {
    /// To be tried in this order, each with the file to load.
    pub stacks: Vec<(Stack, OsString)>,
    pub reach: Reach,
    pub devices: Vec<Device>,
    /// The interfaces that the user chose, if any.
    pub interfaces: Vec<(String, IpAddr)>,
    /// The rank's place among the job's on this host, and its processors.
    pub slot: usize,
    pub cpus: Vec<usize>,
}

impl Wishes {
    /// For a job that has ranks beyond shared memory. `None` if it uses neither library.
    pub fn of_job(is_on_one_host: bool) -> Option<Self> {
        use ferry_settings::{FABRIC_LIBRARY, TRANSPORT, UCX_LIBRARY};
        let (fabric, ucx) = ((Stack::Libfabric, FABRIC_LIBRARY.get()), (Stack::Ucx, UCX_LIBRARY.get()));
        let (devices, forced) = (adapters::all(), if is_on_one_host { Reach::ThisHost } else { Reach::Network });
        let names_fabric = ["FI_PROVIDER", FABRIC_LIBRARY.row.name].iter().any(|name| env::var_os(name).is_some());
        let (stacks, reach) = match TRANSPORT.row.choice() {
            Some("fabric") => (vec![fabric], forced),
            Some("ucx") => (vec![ucx], forced),
            Some("tcp") => return None,
            _ if devices.is_empty() => return None,
            _ if suits_ucx(&devices) && !names_fabric => (vec![ucx, fabric], Reach::Hardware),
            _ => (vec![fabric, ucx], Reach::Hardware),
        };
        Some(Self { stacks, reach, devices, interfaces: Vec::new(), slot: 0, cpus: ferry_os::topology::allowed_cpus() })
    }

    /// Names what a rank would use, as in `libfabric's tcp on eth0`.
    pub fn try_out(&self) -> io::Result<String> {
        let (stack, driver) = self.open(ferry_os::random_bits()?, 1, false)?;
        Ok(driver.abilities().provider.as_ref().map_or(stack.to_string(), |provider| format!("{stack}'s {provider}")))
    }

    /// Opens the first stack that works. `job` is the same for all ranks of a job, and for no other.
    pub(super) fn open(&self, job: u128, peers: usize, survives_deaths: bool) -> io::Result<(Stack, Box<dyn Driver>)> {
        if let Some(limit) = adapters::pinning_limit().filter(|&it| it < LEAST_PINNED && self.reach == Reach::Hardware)
        {
            let (has, needs) = (limit >> 10, LEAST_PINNED >> 10);
            return Err(io::Error::other(format!("ulimit -l is {has}, and adapters need {needs} or more")));
        }
        let mut causes = Vec::new();
        for (stack, file) in &self.stacks {
            let opened: io::Result<Box<dyn Driver>> = match stack {
                Stack::Libfabric => {
                    libfabric::open(file, self, job, peers, survives_deaths).map(|it| Box::new(it) as _)
                }
                Stack::Ucx => ucx::open(file, self, peers, survives_deaths).map(|it| Box::new(it) as _),
            };
            match opened {
                Ok(driver) => return Ok((*stack, driver)),
                Err(cause) => causes.push(format!("{stack} cannot be used: {cause}")),
            }
        }
        Err(io::Error::other(causes.join("; ")))
    }

    pub(super) fn allows_interface(&self, name: &str) -> bool {
        self.interfaces.is_empty() || self.interfaces.iter().any(|(chosen, _)| chosen == name)
    }

    /// One that carries no interface, as with EFA, cannot be chosen or ruled out by them.
    pub(super) fn allows(&self, device: &Device) -> bool {
        device.interfaces.is_empty() || device.interfaces.iter().any(|name| self.allows_interface(name))
    }

    /// The host's ranks take turns among the nearest of the fastest. A slower adapter is often on another network.
    pub(super) fn nearest<'a>(&self, devices: &[&'a Device]) -> Option<&'a Device> {
        let merit = |device: &Device| {
            let is_near = self.cpus.iter().any(|cpu| device.cpus.contains(cpu));
            (device.port.as_ref().map(|port| (port.is_infiniband, port.gigabits)), is_near)
        };
        let best = devices.iter().map(|device| merit(device)).max()?;
        let equals: Vec<_> = devices.iter().filter(|device| merit(device) == best).collect();
        Some(equals[self.slot % equals.len()])
    }
}

/// Hosts with Slingshot, EFA or Omni-Path often have a Mellanox adapter too, for their storage.
pub(super) fn suits_ucx(devices: &[Device]) -> bool {
    let is_in_use = |device: &&Device| device.port.is_some() || device.is_slingshot();
    let is_infiniband = |device: &Device| device.port.as_ref().is_some_and(|port| port.is_infiniband);
    let is_rival = |device: &Device| device.is_slingshot() || device.is_omni_path();
    let in_use = || devices.iter().filter(is_in_use);
    !in_use().any(is_rival) && in_use().any(|device| device.is_mellanox || is_infiniband(device))
}
