//! A reliable datagram endpoint and its registered buffers, behind a safe interface. Datagrams come in any order.

use std::alloc::{self, Layout};
use std::ffi::c_int;
use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::ptr::null_mut;

use ferry_engine::Peer;

use super::abi::*;
use super::library::Library;
use super::provider::{Info, Reach};

/// What `ofi_rxm` sends without a rendezvous.
pub const LONGEST: usize = 16 << 10;
/// Up to here a datagram is injected, if the provider can: that takes no buffer and no completion.
const SHORT: usize = 256;
/// Buffers are registered this many at a time. One block receives, and more send as they are needed.
const BLOCK: usize = 64;
const MOST_SENDS: usize = 8 * BLOCK;
const BATCH: usize = 16;
const LONGEST_NAME: usize = 256;

/// A buffer. Its address is the context of its operation.
#[repr(C, align(64))]
struct Slot {
    providers_own: [u8; CONTEXT_BYTES],
    bytes: [u8; LONGEST],
    descriptor: Any,
    /// `None` if it receives.
    to: Option<Peer>,
}

const BLOCK_LAYOUT: Layout = Layout::new::<[Slot; BLOCK]>();

pub enum Event<'a> {
    Received(&'a [u8]),
    /// The end of a send that was `Posted::Pending`.
    Sent(Peer, io::Result<()>),
}

pub enum Posted {
    Injected,
    Pending,
    /// The provider has no room now, so here is the datagram.
    Refused(Vec<u8>),
}

impl Posted {
    pub fn refused(len: usize, fill: impl FnOnce(&mut [u8])) -> Self {
        let mut datagram = vec![0; len];
        fill(&mut datagram);
        Posted::Refused(datagram)
    }
}

/// Where a datagram goes.
#[derive(Clone, Copy)]
pub struct Route {
    peer: Peer,
    address: u64,
}

pub struct Endpoint {
    library: Library,
    info: Info,
    /// To be closed, last first.
    objects: Vec<*mut fid>,
    domain: *mut fid_domain,
    addresses: *mut fid_av,
    queue: *mut fid_cq,
    endpoint: *mut fid_ep,
    blocks: Vec<*mut Slot>,
    /// The slots that the provider does not hold.
    idle_sends: Vec<*mut Slot>,
    idle_receives: Vec<*mut Slot>,
    /// How many more slots may be made for sends.
    spare: usize,
    longest: usize,
    longest_injected: usize,
}

// SAFETY: `FI_THREAD_DOMAIN` allows any thread, one at a time.
unsafe impl Send for Endpoint {}

impl Endpoint {
    pub fn open(library: Library, reach: Reach, preferred: &[std::net::IpAddr], peers: usize) -> io::Result<Self> {
        let info = Info::choose(library, reach, preferred)?;
        // SAFETY: a chosen entry has all its attributes.
        let (sends, receives, limits) = unsafe { (&*(*info.0).tx_attr, &*(*info.0).rx_attr, &*(*info.0).ep_attr) };
        let mut this = Self {
            library,
            info,
            objects: Vec::new(),
            domain: null_mut(),
            addresses: null_mut(),
            queue: null_mut(),
            endpoint: null_mut(),
            blocks: Vec::new(),
            idle_sends: Vec::new(),
            idle_receives: Vec::new(),
            spare: sends.size.clamp(1, MOST_SENDS),
            longest: limits.max_msg_size.min(LONGEST),
            longest_injected: sends.inject_size.min(SHORT),
        };
        this.open_objects(peers)?;
        this.idle_receives = this.add_block(receives.size.max(1))?;
        this.add_sends()?;
        this.post_receives().map(|()| this)
    }

    fn open_objects(&mut self, peers: usize) -> io::Result<()> {
        let (library, info, none) = (self.library, self.info.0, null_mut());
        // SAFETY: each object is used only once it is open. All zero asks for an attribute's default.
        unsafe {
            let fabric = self.keep("fi_fabric", |out| (library.fabric)((*info).fabric_attr, out, none))?;
            self.domain = self.keep("fi_domain", |out| ((*(*fabric).ops).domain)(fabric, info, out, none))?;
            let (domain, ops) = (self.domain, &*(*self.domain).ops);
            let mut table = fi_av_attr { r#type: (*(*info).domain_attr).av_type, count: peers, ..zeroed() };
            self.addresses = self.keep("fi_av_open", |out| (ops.av_open)(domain, &mut table, out, none))?;
            let mut queue = fi_cq_attr { size: 2 * MOST_SENDS, format: FI_CQ_FORMAT_MSG, ..zeroed() };
            self.queue = self.keep("fi_cq_open", |out| (ops.cq_open)(domain, &mut queue, out, none))?;
            self.endpoint = self.keep("fi_endpoint", |out| (ops.endpoint)(domain, info, out, none))?;
            self.enable(self.endpoint.cast(), &[(self.addresses.cast(), 0), (self.queue.cast(), FI_SEND | FI_RECV)])
        }
    }

    fn keep<T>(&mut self, call: &str, open: impl FnOnce(*mut *mut T) -> c_int) -> io::Result<*mut T> {
        let mut object = null_mut();
        self.library.check(call, open(&mut object))?;
        self.objects.push(object.cast());
        Ok(object)
    }

    /// # Safety
    /// All these objects are open.
    unsafe fn enable(&self, object: *mut fid, bound_to: &[(*mut fid, u64)]) -> io::Result<()> {
        // SAFETY: as promised.
        unsafe {
            for &(other, flags) in bound_to {
                self.library.check("binding", ((*(*object).ops).bind)(object, other, flags))?;
            }
            self.library.check("enabling", ((*(*object).ops).control)(object, FI_ENABLE, null_mut()))
        }
    }

    /// Registers a block whether or not `FI_MR_LOCAL` demands it, with no remote access. Gives up to `wanted` slots.
    fn add_block(&mut self, wanted: usize) -> io::Result<Vec<*mut Slot>> {
        let (domain, key, len) = (self.domain, self.blocks.len() as u64, BLOCK_LAYOUT.size());
        // SAFETY: the block outlives its registration, and its slots are in bounds.
        unsafe {
            let block = alloc::alloc_zeroed(BLOCK_LAYOUT);
            if block.is_null() {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            self.blocks.push(block.cast());
            let (register, access) = ((*(*domain).mr).reg, FI_SEND | FI_RECV);
            let region = self.keep("registering memory (see ulimit -l)", |out| {
                register(domain.cast(), block, len, access, 0, key, 0, out, null_mut())
            })?;
            if (*(*self.info.0).domain_attr).mr_mode & FI_MR_ENDPOINT != 0 {
                self.enable(region.cast(), &[(self.endpoint.cast(), 0)])?;
            }
            let slots: Vec<_> = (0..wanted.min(BLOCK)).map(|nth| block.cast::<Slot>().add(nth)).collect();
            slots.iter().for_each(|&slot| ((*slot).descriptor, (*slot).to) = ((*region).mem_desc, None));
            Ok(slots)
        }
    }

    fn add_sends(&mut self) -> io::Result<()> {
        let spare = std::mem::take(&mut self.spare);
        self.idle_sends = self.add_block(spare)?;
        self.spare = spare - self.idle_sends.len();
        Ok(())
    }

    pub fn dialect(&self) -> String {
        self.info.dialect()
    }

    pub fn longest(&self) -> usize {
        self.longest
    }

    pub fn name(&self) -> io::Result<Vec<u8>> {
        let (mut name, mut len) = (vec![0; LONGEST_NAME], LONGEST_NAME);
        // SAFETY: the endpoint is open, and `name` has room for `len` bytes.
        let code = unsafe { ((*(*self.endpoint).cm).getname)(self.endpoint.cast(), name.as_mut_ptr(), &mut len) };
        name.truncate(len);
        self.library.check("fi_getname", code).map(|()| name)
    }

    pub fn route_to(&mut self, peer: Peer, name: &[u8]) -> io::Result<Route> {
        // The provider reads as many bytes as its format has, whatever we were told.
        let (padded, mut address) = ([name, &[0; LONGEST_NAME]].concat(), FI_ADDR_UNSPEC);
        // SAFETY: the table is open, and the name is long enough for any format.
        let inserted = unsafe {
            ((*(*self.addresses).ops).insert)(self.addresses, padded.as_ptr(), 1, &mut address, 0, null_mut())
        };
        self.library.check("fi_av_insert", inserted)?;
        if inserted == 1 { Ok(Route { peer, address }) } else { Err(io::Error::other("its address is not valid")) }
    }

    /// Sends `len` bytes, written by `fill`. With `may_inject` false, an accepted datagram is always `Pending`.
    pub fn post(
        &mut self,
        route: Route,
        len: usize,
        may_inject: bool,
        fill: impl FnOnce(&mut [u8]),
    ) -> io::Result<Posted> {
        if may_inject && len <= self.longest_injected {
            let bytes = &mut [0; SHORT][..len];
            fill(bytes);
            // SAFETY: the endpoint is open, and is done with the bytes on return.
            let code = unsafe { ((*(*self.endpoint).msg).inject)(self.endpoint, bytes.as_ptr(), len, route.address) };
            return self.outcome(code, Posted::Injected, bytes);
        }
        if self.idle_sends.is_empty() && self.spare > 0 {
            // Where no more memory can be registered, the slots that there are will do.
            let _ = self.add_sends();
        }
        let Some(slot) = self.idle_sends.pop() else { return Ok(Posted::refused(len, fill)) };
        // SAFETY: an idle slot is ours. If the provider takes it, it is not touched until its completion.
        unsafe {
            (*slot).to = Some(route.peer);
            let (bytes, send) = (&mut (&mut (*slot).bytes)[..len], (*(*self.endpoint).msg).send);
            fill(bytes);
            let code = send(self.endpoint, bytes.as_ptr(), len, (*slot).descriptor, route.address, slot.cast());
            self.idle_sends.extend((code != 0).then_some(slot));
            self.outcome(code, Posted::Pending, bytes)
        }
    }

    fn outcome(&self, code: isize, success: Posted, bytes: &[u8]) -> io::Result<Posted> {
        match -code {
            0 => Ok(success),
            FI_EAGAIN => Ok(Posted::Refused(bytes.to_vec())),
            _ => Err(self.library.failure("a send", code)),
        }
    }

    fn post_receives(&mut self) -> io::Result<()> {
        while let Some(&slot) = self.idle_receives.last() {
            // SAFETY: an idle slot is ours. If the provider takes it, it is not touched until its completion.
            let code = unsafe {
                let (bytes, receive) = ((&raw mut (*slot).bytes).cast(), (*(*self.endpoint).msg).recv);
                receive(self.endpoint, bytes, self.longest, (*slot).descriptor, FI_ADDR_UNSPEC, slot.cast())
            };
            match -code {
                0 => self.idle_receives.pop(),
                FI_EAGAIN => break,
                _ => return Err(self.library.failure("fi_recv", code)),
            };
        }
        Ok(())
    }

    /// Drives the provider, and reports some of what has completed. An error is the endpoint's own, and final.
    pub fn poll(&mut self, mut report: impl FnMut(Event)) -> io::Result<bool> {
        let mut entries = [const { MaybeUninit::<fi_cq_msg_entry>::uninit() }; BATCH];
        // SAFETY: the queue is open, fills as many entries as it says, and gives back the contexts that it was given.
        unsafe {
            let count = ((*(*self.queue).ops).read)(self.queue, entries.as_mut_ptr().cast(), BATCH);
            match -count {
                FI_EAGAIN => {}
                FI_EAVAIL => self.read_error(&mut report)?,
                1.. => return Err(self.library.failure("fi_cq_read", count)),
                _ => {
                    for entry in entries[..count as usize].iter().map(|entry| entry.assume_init_ref()) {
                        self.complete(entry.op_context.cast(), Ok(entry.len), &mut report);
                    }
                }
            }
            self.post_receives().map(|()| count > 0 || count == -FI_EAVAIL)
        }
    }

    fn read_error(&mut self, report: &mut impl FnMut(Event)) -> io::Result<()> {
        // SAFETY: all zero asks for no details. The second entry is room for the fields of later releases.
        unsafe {
            let mut entries: [fi_cq_err_entry; 2] = zeroed();
            let count = ((*(*self.queue).ops).readerr)(self.queue, entries.as_mut_ptr(), 0);
            if count < 0 && count != -FI_EAGAIN {
                return Err(self.library.failure("fi_cq_readerr", count));
            }
            // A failed injection has no context of ours. Like a failed receive, it shows as a frame that never arrives.
            let slot = entries[0].op_context.cast::<Slot>();
            if count > 0 && self.blocks.iter().any(|&block| (block..block.add(BLOCK)).contains(&slot)) {
                self.complete(slot, Err(self.library.failure("a send", entries[0].err as isize)), report);
            }
            Ok(())
        }
    }

    /// # Safety
    /// The slot is null, or one that the provider has just given back.
    unsafe fn complete(&mut self, slot: *mut Slot, len: io::Result<usize>, report: &mut impl FnMut(Event)) {
        // SAFETY: as promised.
        let Some(Slot { bytes, to, .. }) = (unsafe { slot.as_ref() }) else { return };
        match *to {
            Some(peer) => {
                report(Event::Sent(peer, len.map(drop)));
                self.idle_sends.push(slot);
            }
            None => {
                len.iter().filter_map(|&len| bytes.get(..len)).for_each(|bytes| report(Event::Received(bytes)));
                self.idle_receives.push(slot);
            }
        }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        // Posted receives use the regions, so the endpoint goes first. One that has regions bound to it may refuse.
        self.objects.sort_by_key(|&object| object == self.endpoint.cast());
        self.objects.reverse();
        // SAFETY: each object is open until it is closed here, and the blocks are freed only once all are.
        unsafe {
            for _ in 0..2 {
                self.objects.retain(|&object| ((*(*object).ops).close)(object) != 0);
            }
            if self.objects.is_empty() {
                self.blocks.iter().for_each(|&block| alloc::dealloc(block.cast(), BLOCK_LAYOUT));
            }
        }
    }
}
