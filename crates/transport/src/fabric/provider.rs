//! Picks one of the providers that libfabric offers.

use std::io;
use std::net::IpAddr;
use std::ptr::null_mut;

use super::abi::*;
use super::library::{Library, text};

/// The providers for InfiniBand, Slingshot, EFA and Omni-Path.
const HARDWARE: [&str; 5] = ["verbs", "cxi", "efa", "opx", "psm2"];
/// The kernel lists EFA and Omni-Path adapters with InfiniBand's.
const DEVICE_CLASSES: [&str; 2] = ["/sys/class/infiniband", "/sys/class/cxi"];

/// Which providers will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Those that nothing outside this host can reach.
    ThisHost,
    Hardware,
    /// Any that reaches other hosts, hardware first.
    Network,
}

/// Whether this host has an adapter that is worth loading libfabric for.
pub fn has_hardware() -> bool {
    DEVICE_CLASSES.iter().any(|class| std::fs::read_dir(class).is_ok_and(|mut devices| devices.next().is_some()))
}

#[derive(Debug)]
pub struct Offer {
    /// With its layers, as in `verbs;ofi_rxm`.
    pub provider: String,
    pub is_on_loopback: bool,
}

impl Offer {
    fn is_hardware(&self) -> bool {
        self.provider.split(';').any(|layer| HARDWARE.contains(&layer))
    }

    fn is_confined(&self) -> bool {
        self.is_on_loopback || self.provider == "shm"
    }
}

impl Reach {
    /// For a job that has ranks beyond shared memory. `None` if it does not load libfabric.
    pub fn of_job(is_forced: bool, is_on_one_host: bool) -> Option<Self> {
        match (is_forced, is_on_one_host) {
            (true, true) => Some(Reach::ThisHost),
            (true, false) => Some(Reach::Network),
            (false, _) => has_hardware().then_some(Reach::Hardware),
        }
    }

    /// Among equals, libfabric lists the best first.
    pub fn pick(self, offers: &[Offer]) -> Option<usize> {
        let hardware = offers.iter().position(|offer| offer.is_hardware() && !offer.is_confined());
        match self {
            Reach::ThisHost => offers.iter().position(Offer::is_confined),
            Reach::Hardware => hardware,
            Reach::Network => hardware.or(offers.iter().position(|offer| !offer.is_confined())),
        }
    }

    pub fn refusal(self) -> io::Error {
        let place = match self {
            Reach::ThisHost => "on the loopback interface",
            Reach::Hardware => "on this host's adapters",
            Reach::Network => "between hosts",
        };
        let filter = std::env::var("FI_PROVIDER").map_or(String::new(), |names| format!(" (FI_PROVIDER is {names})"));
        io::Error::other(format!("it has no provider of reliable messages {place}{filter}"))
    }
}

/// What the libfabric in `file` offers on this host.
pub fn offers(file: &[u8]) -> io::Result<Vec<Offer>> {
    Ok(Info::all(Library::load(file)?)?.offers())
}

/// A list of `fi_info`, or null.
pub struct Info(pub *mut fi_info, Library);

impl Info {
    /// Offers at the `preferred` addresses come first.
    pub fn choose(library: Library, reach: Reach, preferred: &[IpAddr]) -> io::Result<Self> {
        let all = Self::all(library)?;
        let mut entries: Vec<_> = all.entries().zip(all.offers()).collect();
        // SAFETY: the entries are libfabric's.
        entries.sort_by_key(|(entry, _)| unsafe { source_of(entry) }.is_none_or(|ip| !preferred.contains(&ip)));
        let (entries, offers): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        let chosen = entries[reach.pick(&offers).ok_or_else(|| reach.refusal())?];
        // SAFETY: the entry is libfabric's.
        unsafe { Self::copy(library, chosen) }
    }

    fn all(library: Library) -> io::Result<Self> {
        let (hints, mut all) = (Self::hints(library)?, Self(null_mut(), library));
        // SAFETY: the hints are valid. The list stays empty if nothing fits.
        unsafe { (library.getinfo)(library.version, null_mut(), null_mut(), 0, hints.0, &mut all.0) };
        Ok(all)
    }

    fn entries(&self) -> impl Iterator<Item = &fi_info> {
        // SAFETY: the list lives as long as `self`.
        unsafe { std::iter::successors(self.0.as_ref(), |entry| entry.next.as_ref()) }
    }

    fn offers(&self) -> Vec<Offer> {
        // SAFETY: the entries are libfabric's.
        self.entries().map(|entry| unsafe { offer_of(entry) }).collect()
    }

    /// No order is asked for. `FI_MSG_PREFIX` is not offered, so a provider that needs it does not answer.
    fn hints(library: Library) -> io::Result<Self> {
        // SAFETY: a copy of null is all zero, and has every attribute structure.
        unsafe {
            let hints = Self::copy(library, null_mut())?;
            let (info, domain) = (&mut *hints.0, &mut *(*hints.0).domain_attr);
            (info.caps, info.mode) = (FI_MSG, FI_CONTEXT | FI_CONTEXT2);
            (*info.ep_attr).r#type = FI_EP_RDM;
            (domain.threading, domain.resource_mgmt) = (FI_THREAD_DOMAIN, FI_RM_ENABLED);
            domain.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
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

    /// Endpoints can talk if they agree on this.
    pub fn dialect(&self) -> String {
        // SAFETY: a chosen entry has all its attributes.
        let (info, endpoint) = unsafe { (&*self.0, &*(*self.0).ep_attr) };
        // SAFETY: it is libfabric's.
        let provider = unsafe { offer_of(info) }.provider.replace(';', "+");
        format!("{provider}/{}.{}/{}", endpoint.protocol, endpoint.protocol_version, info.addr_format)
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: the list is ours, and null is allowed.
        unsafe { (self.1.freeinfo)(self.0) }
    }
}

/// # Safety
/// The entry is libfabric's.
unsafe fn offer_of(entry: &fi_info) -> Offer {
    // SAFETY: as promised.
    let (provider, source) = unsafe { (text((*entry.fabric_attr).prov_name), source_of(entry)) };
    Offer { provider, is_on_loopback: source.is_some_and(|ip| ip.is_loopback()) }
}

/// # Safety
/// The entry is libfabric's.
unsafe fn source_of(entry: &fi_info) -> Option<IpAddr> {
    let is_ip = matches!(entry.addr_format, FI_SOCKADDR | FI_SOCKADDR_IN | FI_SOCKADDR_IN6);
    // SAFETY: in these formats the source is a socket address.
    is_ip.then(|| unsafe { crate::stream::interfaces::ip_of(entry.src_addr.cast()) })?
}
