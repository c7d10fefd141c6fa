//! The endpoint's buffers, and what becomes of all that is posted to it.

use std::alloc::{self, Layout};
use std::collections::VecDeque;
use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::ptr::null_mut;

use ferry_engine::Peer;
use rustc_hash::{FxHashMap, FxHashSet};

use super::abi::*;
use super::domain::Domain;
use super::operation;
use crate::adapter::driver::{Abilities, Action, Driver, Event, Fill, Operation, Place, Posted, Route};
use crate::adapter::frame::read_words;

/// What `ofi_rxm` sends without a rendezvous.
const LONGEST: usize = 16 << 10;
/// The plain `tcp` provider has no such limit, and makes a system call for each.
const LONGEST_ON_TCP: usize = 72 << 10;
/// Up to here a datagram is injected, if the provider can: that takes no buffer and no completion.
const SHORT: usize = 256;
/// Longer operations go in pieces. It is the limit of verbs.
const LONGEST_PIECE: usize = 1 << 30;
/// Buffers are made this many at a time. One block receives, and more send as they are needed.
const BLOCK: usize = 64;
const MOST_SENDS: usize = 8 * BLOCK;
/// With the datagrams, these must fit the completion queue. Receives are not counted: sends wait for them.
const MOST_OPERATIONS: usize = 1024;
const BATCH: usize = 16;

/// Its address is the context of an operation.
#[repr(C)]
struct Context {
    providers_own: [u64; CONTEXT_BYTES / size_of::<u64>()],
    usage: Usage,
}

#[derive(Clone, Copy)]
enum Usage {
    Receive(*mut u8),
    Send(*mut u8, Peer),
    /// With how much of it is done.
    Operation(Operation, usize),
}

pub struct Endpoint {
    domain: Domain,
    abilities: Abilities,
    longest_injected: usize,
    longest_piece: usize,
    block_layout: Layout,
    blocks: Vec<*mut u8>,
    contexts: FxHashSet<*mut Context>,
    /// What the provider does not hold.
    idle_contexts: Vec<*mut Context>,
    idle_sends: Vec<*mut u8>,
    idle_receives: Vec<*mut u8>,
    /// How many more buffers may be made for sends.
    spare: usize,
    /// The operations that the provider has had no room for.
    waiting: VecDeque<(Operation, usize)>,
    operations: usize,
    /// Of the operations on a GPU's memory, by their ids.
    regions: FxHashMap<usize, *mut fid_mr>,
}

// SAFETY: `FI_THREAD_DOMAIN` allows any thread, one at a time.
unsafe impl Send for Endpoint {}

impl Endpoint {
    pub fn open(domain: Domain) -> io::Result<Self> {
        // SAFETY: the entry has all its attributes, and lives as long as the domain.
        let (info, sends, receives, limits) = unsafe {
            let info = &*domain.info.0;
            (info, &*info.tx_attr, &*info.rx_attr, &*info.ep_attr)
        };
        let (offer, longest_piece) = (domain.info.offers().remove(0), limits.max_msg_size.min(LONGEST_PIECE));
        let (provider, protocol, version) =
            (offer.provider.replace(';', "+"), limits.protocol, limits.protocol_version);
        // Those of `ofi_rxd` crash their target in 1.17.
        let may_update = info.caps & FI_ATOMIC != 0 && !provider.ends_with("ofi_rxd");
        let abilities = Abilities {
            provider: Some(format!("{} on {}", offer.provider, offer.domain)),
            dialect: format!("{provider}/{protocol}.{version}/{}/{longest_piece}", info.addr_format),
            name: domain.name()?,
            longest_datagram: longest_piece.min(if provider == "tcp" { LONGEST_ON_TCP } else { LONGEST }),
            has_rma: info.caps & FI_RMA != 0,
            // SAFETY: the endpoint is open.
            has_atomics: may_update && unsafe { operation::has_all_atomics(domain.endpoint) },
            is_offloaded: offer.is_hardware(),
            takes_device_memory: info.caps & FI_HMEM != 0,
        };
        // A forked child may lack each page that verbs has registered, so no page is shared with other data.
        let block_layout = Layout::from_size_align(BLOCK * abilities.longest_datagram, ferry_os::page_size());
        let (blocks, contexts, idle_contexts, idle_sends, idle_receives, waiting, regions) = Default::default();
        let mut this = Self {
            domain,
            abilities,
            longest_injected: sends.inject_size.min(SHORT),
            longest_piece,
            block_layout: block_layout.map_err(io::Error::other)?.pad_to_align(),
            blocks,
            contexts,
            idle_contexts,
            idle_sends,
            idle_receives,
            spare: sends.size.clamp(1, MOST_SENDS),
            waiting,
            operations: 0,
            regions,
        };
        this.idle_receives = this.add_block(receives.size.div_ceil(2).max(1));
        this.post_receives().map(|()| this)
    }

    /// Gives up to `wanted` buffers.
    fn add_block(&mut self, wanted: usize) -> Vec<*mut u8> {
        // SAFETY: the size is not zero.
        let block = unsafe { alloc::alloc_zeroed(self.block_layout) };
        if block.is_null() {
            alloc::handle_alloc_error(self.block_layout);
        }
        self.blocks.push(block);
        (0..wanted.min(BLOCK)).map(|nth| block.wrapping_add(nth * self.abilities.longest_datagram)).collect()
    }

    /// Has `post` give the provider a context. Tells whether there was room.
    fn hand_in(&mut self, usage: Usage, post: impl FnOnce(*mut fid_ep, *mut Context) -> isize) -> io::Result<bool> {
        let context = self.idle_contexts.pop().unwrap_or_else(|| {
            let context = Box::into_raw(Box::new(Context { providers_own: [0; _], usage }));
            self.contexts.insert(context);
            context
        });
        // SAFETY: an idle context is ours.
        unsafe { (*context).usage = usage };
        let code = post(self.domain.endpoint, context);
        self.idle_contexts.extend((code != 0).then_some(context));
        let call = if matches!(usage, Usage::Receive(_)) { "fi_recv" } else { "a send" };
        if code == 0 || code == -FI_EAGAIN { Ok(code == 0) } else { Err(self.domain.library.failure(call, code)) }
    }

    fn post_receives(&mut self) -> io::Result<()> {
        while let Some(&bytes) = self.idle_receives.last() {
            let len = self.abilities.longest_datagram;
            // SAFETY: an idle buffer is ours. If the provider takes it, it is not touched until its completion.
            let post = |endpoint: *mut fid_ep, context: *mut Context| unsafe {
                ((*(*endpoint).msg).recv)(endpoint, bytes, len, null_mut(), FI_ADDR_UNSPEC, context.cast())
            };
            if !self.hand_in(Usage::Receive(bytes), post)? {
                break;
            }
            self.idle_receives.pop();
        }
        Ok(())
    }

    /// Posts the next piece, or queues it.
    fn continue_with(&mut self, operation: Operation, done: usize) -> io::Result<()> {
        let (len, weight) = (self.longest_piece.min(operation.len - done), weight_of(operation));
        let region = operation.home.map(|_| self.regions[&operation.id]);
        // SAFETY: the operation's memory is the driver's, and its region is open.
        let post = |endpoint, context: *mut Context| unsafe {
            operation::post(
                endpoint,
                operation,
                done,
                len,
                region.map_or(null_mut(), |region| (*region).mem_desc),
                context.cast(),
            )
        };
        if self.operations + weight <= MOST_OPERATIONS && self.hand_in(Usage::Operation(operation, done), post)? {
            self.operations += weight;
        } else {
            self.waiting.push_back((operation, done));
        }
        Ok(())
    }

    /// For one that the provider does not hold, and never will again. Gives its id.
    fn release(&mut self, operation: Operation) -> usize {
        if let Some(region) = operation.home.and_then(|_| self.regions.remove(&operation.id)) {
            // SAFETY: only that operation had it.
            unsafe { self.domain.close(region.cast()) }
        }
        operation.id
    }

    /// One that is refused again goes to the back, so that a peer with no room holds up no other.
    fn retry(&mut self, report: &mut dyn FnMut(Event)) {
        for _ in 0..self.waiting.len().min(4 * BATCH) {
            let Some((operation, done)) = self.waiting.pop_front() else { break };
            self.continue_with(operation, done)
                .unwrap_or_else(|cause| report(Event::Ended(self.release(operation), Err(cause))));
        }
    }

    fn read_error(&mut self, report: &mut dyn FnMut(Event)) -> io::Result<()> {
        let Domain { queue, library, .. } = self.domain;
        // SAFETY: all zero asks for no details. The second entry is room for the fields of later releases.
        unsafe {
            let mut entries: [fi_cq_err_entry; 2] = zeroed();
            let count = ((*(*queue).ops).readerr)(queue, entries.as_mut_ptr(), 0);
            if count < 0 && count != -FI_EAGAIN {
                return Err(library.failure("fi_cq_readerr", count));
            }
            // A failed injection has no context of ours. Like a failed receive, it shows as a frame that never arrives.
            let context = entries[0].op_context.cast();
            if count > 0 && self.contexts.contains(&context) {
                self.complete(context, Err(library.failure("a transfer", entries[0].err as isize)), report);
            }
            Ok(())
        }
    }

    /// # Safety
    /// The context is null, or one that the provider has just given back.
    unsafe fn complete(&mut self, context: *mut Context, len: io::Result<usize>, report: &mut dyn FnMut(Event)) {
        // SAFETY: as promised.
        let Some(&Context { usage, .. }) = (unsafe { context.as_ref() }) else { return };
        self.idle_contexts.push(context);
        match usage {
            Usage::Send(bytes, peer) => {
                report(Event::Sent(peer, len.map(drop)));
                self.idle_sends.push(bytes);
            }
            Usage::Receive(bytes) => {
                if let Some(len) = len.ok().filter(|&len| len <= self.abilities.longest_datagram) {
                    // SAFETY: the provider has written these bytes.
                    report(Event::Received(unsafe { std::slice::from_raw_parts(bytes, len) }));
                }
                self.idle_receives.push(bytes);
            }
            Usage::Operation(operation, done) => {
                self.operations -= weight_of(operation);
                let piece = self.longest_piece.min(operation.len - done);
                match len.map(|len| if matches!(operation.action, Action::Receive(_)) { len } else { piece }) {
                    Ok(len) if len == piece && done + len < operation.len => {
                        self.waiting.push_back((operation, done + len))
                    }
                    outcome => report(Event::Ended(self.release(operation), outcome.map(|len| done + len))),
                }
            }
        }
    }
}

fn weight_of(operation: Operation) -> usize {
    usize::from(!matches!(operation.action, Action::Receive(_)))
}

impl Driver for Endpoint {
    fn abilities(&self) -> &Abilities {
        &self.abilities
    }

    fn route_to(&mut self, peer: Peer, name: &[u8]) -> io::Result<Route> {
        Ok(Route { peer, address: self.domain.address_of(name)? })
    }

    fn post(&mut self, route: Route, len: usize, may_inject: bool, fill: Fill) -> io::Result<Posted> {
        assert!(len <= self.abilities.longest_datagram);
        if may_inject && len <= self.longest_injected {
            let (bytes, endpoint) = (&mut [0; SHORT][..len], self.domain.endpoint);
            fill(bytes);
            // SAFETY: the endpoint is open, and is done with the bytes on return.
            return match -unsafe { ((*(*endpoint).msg).inject)(endpoint, bytes.as_ptr(), len, route.address) } {
                0 => Ok(Posted::Injected),
                FI_EAGAIN => Ok(Posted::Refused(bytes.to_vec())),
                code => Err(self.domain.library.failure("a send", code)),
            };
        }
        if self.idle_sends.is_empty() && self.spare > 0 {
            self.idle_sends = self.add_block(self.spare);
            self.spare -= self.idle_sends.len();
        }
        let Some(&start) = self.idle_sends.last() else { return Ok(Posted::refused(len, fill)) };
        // SAFETY: an idle buffer is ours. If the provider takes it, it is not touched until its completion.
        unsafe {
            fill(std::slice::from_raw_parts_mut(start, len));
            let post = |endpoint: *mut fid_ep, context: *mut Context| {
                ((*(*endpoint).msg).send)(endpoint, start, len, null_mut(), route.address, context.cast())
            };
            if !self.hand_in(Usage::Send(start, route.peer), post)? {
                return Ok(Posted::Refused(std::slice::from_raw_parts(start, len).to_vec()));
            }
        }
        self.idle_sends.pop();
        Ok(Posted::Pending)
    }

    unsafe fn start(&mut self, operation: Operation) -> io::Result<()> {
        // Where both kinds of receive share a queue, long messages must leave room for the datagrams that ask for them.
        self.post_receives()?;
        if let Some(home) = operation.home {
            // SAFETY: as promised.
            let (region, _) = unsafe { self.domain.register(operation.start, operation.len, Some(home.ordinal)) }?;
            self.regions.insert(operation.id, region);
        }
        self.continue_with(operation, 0).inspect_err(|_| _ = self.release(operation))
    }

    unsafe fn expose(&mut self, start: *mut u8, len: usize) -> io::Result<(u64, Vec<u8>)> {
        // SAFETY: as promised.
        let (region, place) = unsafe { self.domain.register(start, len, None) }?;
        Ok((region as u64, place.map(u64::to_le_bytes).concat()))
    }

    unsafe fn conceal(&mut self, handle: u64) {
        // SAFETY: as promised.
        unsafe { self.domain.close(handle as *mut fid) }
    }

    fn learn_key(&mut self, _: Route, key: &[u8]) -> io::Result<Place> {
        read_words(key).map(|([address, key], _)| Place { address, key }).ok_or(io::ErrorKind::InvalidData.into())
    }

    fn poll(&mut self, report: &mut dyn FnMut(Event)) -> io::Result<bool> {
        // Not straight after their completions, when the program waits for its message.
        self.post_receives()?;
        self.retry(report);
        let (mut entries, queue) = ([const { MaybeUninit::<fi_cq_msg_entry>::uninit() }; BATCH], self.domain.queue);
        // SAFETY: the queue is open, fills as many entries as it says, and gives back the contexts that it was given.
        unsafe {
            let count = ((*(*queue).ops).read)(queue, entries.as_mut_ptr().cast(), BATCH);
            match -count {
                FI_EAGAIN => {}
                FI_EAVAIL => self.read_error(report)?,
                1.. => return Err(self.domain.library.failure("fi_cq_read", count)),
                _ => {
                    for entry in entries[..count as usize].iter().map(|entry| entry.assume_init_ref()) {
                        self.complete(entry.op_context.cast(), Ok(entry.len), report);
                    }
                }
            }
            Ok(count > 0 || count == -FI_EAVAIL)
        }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        if self.domain.close_all() {
            // SAFETY: they were made so, and the provider has let go of them.
            unsafe {
                self.blocks.iter().for_each(|&block| alloc::dealloc(block, self.block_layout));
                self.contexts.iter().for_each(|&context| drop(Box::from_raw(context)));
            }
        }
    }
}
