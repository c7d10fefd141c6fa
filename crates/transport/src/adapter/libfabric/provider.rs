//! Picks one of the providers that libfabric offers, and one of its adapters.

use std::net::IpAddr;
use std::ptr::null_mut;
use std::{env, io};

use ferry_os::adapters::Device;

use super::abi::*;
use super::library::Library;
use crate::adapter::foreign::text;
use crate::adapter::{Reach, Wishes};

/// The providers for Slingshot, EFA, Omni-Path, InfiniBand and RoCE, best first. The last two also serve the adapters of
/// the others, and those meant for storage.
const HARDWARE: [&str; 6] = ["cxi", "efa", "opx", "psm2", "verbs", "psm3"];

#[derive(Debug, PartialEq)]
pub struct Offer {
    /// With its layers, as in `verbs;ofi_rxm`.
    pub provider: String,
    /// An adapter or an interface, as in `mlx5_0`, `rdmap16s27-rdm` or `eth0`.
    pub domain: String,
    pub source: Option<IpAddr>,
}

impl Offer {
    /// Its place in `HARDWARE`.
    fn hardware(&self) -> Option<usize> {
        HARDWARE.iter().position(|&name| self.provider.split(';').next() == Some(name)).filter(|_| !self.is_confined())
    }

    pub fn is_hardware(&self) -> bool {
        self.hardware().is_some()
    }

    fn is_confined(&self) -> bool {
        let has_no_nic = || env::var("PSM3_DEVICES").is_ok_and(|devices| !devices.contains("nic"));
        self.source.is_some_and(|ip| ip.is_loopback())
            || self.provider == "shm"
            || self.provider == "psm3" && has_no_nic()
    }

    fn device<'a>(&self, wishes: &'a Wishes) -> Option<&'a Device> {
        let is_named =
            |name: &str| self.domain.strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with('-'));
        wishes.devices.iter().find(|device| is_named(&device.name))
    }

    /// psm3 also runs on any interface, no faster than TCP. So it must have an adapter, or be asked for.
    fn may_be_on_sockets(&self, wishes: &Wishes) -> bool {
        let is_asked_for = env::var("FI_PROVIDER").is_ok_and(|names| names.starts_with("psm3"));
        self.provider == "psm3" && self.device(wishes).is_none() && !is_asked_for
    }

    fn is_allowed(&self, wishes: &Wishes) -> bool {
        match (self.source, self.device(wishes)) {
            _ if wishes.interfaces.is_empty() => true,
            (Some(source), _) => wishes.interfaces.iter().any(|&(_, ip)| ip == source),
            (None, Some(device)) => wishes.allows(device),
            (None, None) if wishes.allows_interface(&self.domain) => true,
            // Omni-Path's providers may pick any of its adapters themselves. psm3 also lists each, so it need not.
            (None, None) => {
                self.provider != "psm3" && wishes.devices.iter().all(|it| !it.is_omni_path() || wishes.allows(it))
            }
        }
    }
}

/// Among equals, libfabric lists the best first.
pub fn pick(offers: &[Offer], wishes: &Wishes) -> io::Result<usize> {
    let fits = |offer: &Offer| match wishes.reach {
        Reach::ThisHost => offer.is_confined(),
        Reach::Hardware => offer.is_hardware() && offer.is_allowed(wishes) && !offer.may_be_on_sockets(wishes),
        // Hosts that are all names of this machine may be told to use the loopback interface.
        Reach::Network if offer.source.is_some() && !wishes.interfaces.is_empty() => offer.is_allowed(wishes),
        Reach::Network => !offer.is_confined() && offer.is_allowed(wishes),
    };
    let fitting = || offers.iter().enumerate().filter(|(_, offer)| fits(offer));
    let rank_of = |offer: &Offer| offer.hardware().unwrap_or(HARDWARE.len());
    let (first, best) = fitting().min_by_key(|(_, offer)| rank_of(offer)).ok_or_else(|| refusal(wishes))?;
    let alike = || fitting().filter(|(_, offer)| offer.provider == best.provider);
    let mut devices: Vec<_> = alike().filter_map(|(_, offer)| offer.device(wishes)).collect();
    devices.sort_by_key(|device| &device.name);
    devices.dedup();
    let nearest = wishes.nearest(&devices);
    Ok(alike().find(|(_, offer)| offer.device(wishes) == nearest).map_or(first, |(at, _)| at))
}

fn refusal(wishes: &Wishes) -> io::Error {
    let place = match wishes.reach {
        Reach::ThisHost => "on the loopback interface",
        Reach::Hardware if !wishes.interfaces.is_empty() => "on an adapter of the chosen interfaces",
        Reach::Hardware => "on this host's adapters",
        Reach::Network if !wishes.interfaces.is_empty() => "on the chosen interfaces",
        Reach::Network => "between hosts",
    };
    let filter = env::var("FI_PROVIDER").map_or(String::new(), |names| format!(" (FI_PROVIDER is {names})"));
    io::Error::other(format!("it has no provider of reliable messages {place}{filter}"))
}

/// A list of `fi_info`, or null.
pub struct Info(pub *mut fi_info, pub Library);

impl Info {
    /// One-sided operations and GPUs' memory are taken if the best offer for messages has them. They never change the choice.
    pub fn choose(library: Library, wishes: &Wishes) -> io::Result<Self> {
        let all = Self::all(library, 0)?;
        let offers = all.offers();
        let best = &offers[pick(&offers, wishes)?];
        let find = |list: &Self| list.offers().iter().position(|offer| offer == best);
        // A libfabric that knows CUDA has loaded its driver by now. Without `FI_MR_LOCAL`, rxm would cache a GPU's memory
        // as the host's, and miss that it is freed.
        let wants_gpus =
            ferry_settings::GPU_DIRECT.get() && ferry_device::is_used() && !best.provider.ends_with("ofi_rxm");
        let gpus = if wants_gpus { &[FI_HMEM, 0][..] } else { &[0] };
        let extras =
            [FI_RMA | FI_ATOMIC, FI_RMA, 0].into_iter().flat_map(|more| gpus.iter().map(move |gpus| more | gpus));
        let mut richer = extras.filter(|&more| more != 0).filter_map(|more| Self::all(library, more).ok());
        let list = richer.find(|list| find(list).is_some()).unwrap_or(all);
        let chosen = find(&list).and_then(|at| list.entries().nth(at)).expect("the offer is from this list");
        // SAFETY: the entry is libfabric's.
        unsafe { Self::copy(library, chosen) }
    }

    /// What has the capabilities for messages, and `more`.
    pub fn all(library: Library, more: u64) -> io::Result<Self> {
        let (hints, mut all) = (Self::hints(library, FI_MSG | FI_TAGGED | more)?, Self(null_mut(), library));
        // SAFETY: the hints are valid. The list stays empty if nothing fits.
        unsafe { (library.getinfo)(library.version, null_mut(), null_mut(), 0, hints.0, &mut all.0) };
        Ok(all)
    }

    fn entries(&self) -> impl Iterator<Item = &fi_info> {
        // SAFETY: the list lives as long as `self`.
        unsafe { std::iter::successors(self.0.as_ref(), |entry| entry.next.as_ref()) }
    }

    pub fn offers(&self) -> Vec<Offer> {
        let offer = |entry: &fi_info| {
            let is_ip = matches!(entry.addr_format, FI_SOCKADDR | FI_SOCKADDR_IN | FI_SOCKADDR_IN6);
            // SAFETY: the entry is libfabric's, and in these formats its source is a socket address.
            unsafe {
                let source = is_ip.then(|| crate::stream::interfaces::ip_of(entry.src_addr.cast())).flatten();
                Offer {
                    provider: text((*entry.fabric_attr).prov_name),
                    domain: text((*entry.domain_attr).name),
                    source,
                }
            }
        };
        self.entries().map(offer).collect()
    }

    /// Without `FI_MR_LOCAL` a provider registers buffers itself, through a cache that watches for unmapping.
    /// `FI_MSG_PREFIX` is not offered either, so a provider that needs it does not answer.
    fn hints(library: Library, capabilities: u64) -> io::Result<Self> {
        // SAFETY: a copy of null is all zero, and has every attribute structure.
        unsafe {
            let hints = Self::copy(library, null_mut())?;
            let (info, domain) = (&mut *hints.0, &mut *(*hints.0).domain_attr);
            (info.caps, info.mode) = (capabilities, FI_CONTEXT | FI_CONTEXT2);
            (*info.ep_attr).r#type = FI_EP_RDM;
            ((*info.tx_attr).msg_order, (*info.rx_attr).msg_order) = (FI_ORDER_SAS, FI_ORDER_SAS);
            (domain.threading, domain.resource_mgmt) = (FI_THREAD_DOMAIN, FI_RM_ENABLED);
            domain.mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
            domain.mr_mode |= if capabilities & FI_HMEM != 0 { FI_MR_HMEM } else { 0 };
            Ok(hints)
        }
    }

    /// # Safety
    /// `entry` is null or libfabric's.
    unsafe fn copy(library: Library, entry: *const fi_info) -> io::Result<Self> {
        // SAFETY: as promised.
        let copy = unsafe { (library.dupinfo)(entry) };
        if copy.is_null() { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(Self(copy, library)) }
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: the list is ours, and null is allowed.
        unsafe { (self.1.freeinfo)(self.0) }
    }
}
