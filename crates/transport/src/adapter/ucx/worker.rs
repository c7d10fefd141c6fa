//! The worker, its endpoints and its requests, behind the driver's interface.

use std::io;
use std::mem::{transmute, zeroed};
use std::ptr::{NonNull, null_mut};
use std::rc::Rc;

use ferry_engine::Peer;
use rustc_hash::FxHashMap;

use super::abi::*;
use super::callbacks::{self, Ending, Inbox, News, Ticket};
use crate::adapter::driver::{
    Abilities, Action, Atomic, Driver, Event, Fill, Operands, Operation, Place, Posted, Route,
};
use crate::adapter::foreign::Any;

/// These fit one segment on InfiniBand, and one that TCP receives. UCX copies a longer message once more.
const LONGEST_OFFLOADED: usize = 8 << 10;
const LONGEST: usize = 63 << 10;
const DATAGRAM_ID: u32 = 0;
const MOST_IDLE_TICKETS: usize = 64;

pub struct Worker {
    library: Library,
    context: Any,
    worker: Any,
    inbox: Rc<Inbox>,
    abilities: Abilities,
    handles_errors: bool,
    peers: FxHashMap<Any, Peer>,
    #[allow(clippy::vec_box, reason = "UCX is given their addresses")]
    idle_tickets: Vec<Box<Ticket>>,
    /// The next flush of each endpoint.
    flushes: FxHashMap<Peer, Box<Ticket>>,
    /// What has to be given back before the end.
    mappings: Vec<Any>,
    keys: Vec<Any>,
}

// SAFETY: `UCS_THREAD_MODE_SERIALIZED` allows any thread, one at a time, and the inbox has no other owner.
unsafe impl Send for Worker {}

impl Worker {
    pub fn open(library: Library, peers: usize, handles_errors: bool, is_offloaded: bool) -> io::Result<Self> {
        let abilities = Abilities {
            provider: None,
            dialect: "ucx".into(),
            name: Vec::new(),
            longest_datagram: if is_offloaded { LONGEST_OFFLOADED } else { LONGEST },
            has_rma: true,
            has_atomics: true,
            is_offloaded,
            takes_device_memory: false,
        };
        let (context, worker, report, news, known, idle_tickets, flushes, mappings, keys) = Default::default();
        let inbox = Rc::new(Inbox { library, report, news });
        let mut this = Self {
            library,
            context,
            worker,
            inbox,
            abilities,
            handles_errors,
            peers: known,
            idle_tickets,
            flushes,
            mappings,
            keys,
        };
        this.open_context(peers)?;
        this.open_worker().map(|()| this)
    }

    fn open_context(&mut self, peers: usize) -> io::Result<()> {
        let (ucx, field_mask) = (self.library, UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS);
        let features = UCP_FEATURE_AM | UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64;
        // SAFETY: each structure has the fields that its mask names. With no configuration, UCX reads its own.
        unsafe {
            let wanted = ucp_params_t { field_mask, features, estimated_num_eps: peers, ..zeroed() };
            ucx.check("ucp_init", (ucx.ucp_init_version)(OLDEST.0, OLDEST.1, &wanted, null_mut(), &mut self.context))?;
            let mut found = ucp_context_attr_t { field_mask: UCP_ATTR_FIELD_MEMORY_TYPES, ..zeroed() };
            ucx.check("ucp_context_query", (ucx.ucp_context_query)(self.context, &mut found))?;
            self.abilities.takes_device_memory = found.memory_types & 1 << UCS_MEMORY_TYPE_CUDA != 0;
        }
        Ok(())
    }

    fn open_worker(&mut self) -> io::Result<()> {
        let (ucx, field_mask) = (self.library, UCP_WORKER_PARAM_FIELD_THREAD_MODE);
        let wanted = ucp_worker_params_t { field_mask, thread_mode: UCS_THREAD_MODE_SERIALIZED };
        let handler = ucp_am_handler_param_t {
            field_mask: UCP_AM_HANDLER_PARAM_FIELD_ID
                | UCP_AM_HANDLER_PARAM_FIELD_FLAGS
                | UCP_AM_HANDLER_PARAM_FIELD_CB
                | UCP_AM_HANDLER_PARAM_FIELD_ARG,
            id: DATAGRAM_ID,
            flags: UCP_AM_FLAG_WHOLE_MSG,
            cb: callbacks::on_datagram,
            arg: Rc::as_ptr(&self.inbox) as Any,
        };
        let (mut address, mut len) = (null_mut(), 0);
        // SAFETY: the context is open, the inbox outlives the worker, and the address is copied before its release.
        unsafe {
            ucx.check("ucp_worker_create", (ucx.ucp_worker_create)(self.context, &wanted, &mut self.worker))?;
            ucx.check("setting a handler", (ucx.ucp_worker_set_am_recv_handler)(self.worker, &handler))?;
            ucx.check("ucp_worker_get_address", (ucx.ucp_worker_get_address)(self.worker, &mut address, &mut len))?;
            self.abilities.name = std::slice::from_raw_parts(address, len).into();
            (ucx.ucp_worker_release_address)(self.worker, address);
        }
        Ok(())
    }

    fn ticket(&mut self, route: Route, ending: Option<Ending>, needs_flush: bool) -> Box<Ticket> {
        let new =
            || Ticket { inbox: Rc::as_ptr(&self.inbox), route, endings: Vec::new(), needs_flush, bytes: Vec::new() };
        let mut ticket = self.idle_tickets.pop().unwrap_or_else(|| Box::new(new()));
        (ticket.route, ticket.needs_flush) = (route, needs_flush);
        ticket.endings.clear();
        ticket.endings.extend(ending);
        ticket
    }

    /// Has `start` make a request with the ticket. Gives that back if the request is over already.
    fn request(
        ticket: Box<Ticket>,
        start: impl FnOnce(ucp_request_param_t) -> Started,
    ) -> Option<(Box<Ticket>, Status)> {
        let (op_attr_mask, ticket) = (UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA, Box::into_raw(ticket));
        // SAFETY: all zero is valid. UCX keeps the ticket only if the request goes on.
        unsafe {
            let (cb, user_data) = (callbacks::on_end as Any, ticket.cast());
            let status = status_of(start(ucp_request_param_t { op_attr_mask, cb, user_data, ..zeroed() }));
            (status != UCS_INPROGRESS).then(|| (Box::from_raw(ticket), status))
        }
    }

    /// Has the next poll deal with a request that is over.
    fn note(&mut self, over: Option<(Box<Ticket>, Status)>) {
        self.inbox.news.borrow_mut().extend(over.map(|(ticket, status)| News::Ended(ticket, status)));
    }

    fn has_news(&self) -> bool {
        !self.inbox.news.borrow().is_empty()
    }

    #[inline(never)]
    fn digest(&mut self, report: &mut dyn FnMut(Event)) {
        while self.has_news() {
            for news in self.inbox.news.take() {
                match news {
                    News::Received(datagram) => report(Event::Received(&datagram)),
                    News::Ended(ticket, status) => self.end(ticket, status, report),
                    News::Broken(endpoint, status) => {
                        let cause = self.library.failure("the connection", status);
                        if let Some(&peer) = self.peers.get(&endpoint) {
                            report(Event::Broken(peer, cause))
                        }
                    }
                }
            }
            for ticket in std::mem::take(&mut self.flushes).into_values() {
                let (flush, endpoint) = (self.library.ucp_ep_flush_nbx, ticket.route.address as Any);
                // SAFETY: endpoints last as long as the worker.
                self.note(Self::request(ticket, |options| unsafe { flush(endpoint, &options) }));
            }
        }
    }

    fn end(&mut self, mut ticket: Box<Ticket>, status: Status, report: &mut dyn FnMut(Event)) {
        let peer = ticket.route.peer;
        if std::mem::take(&mut ticket.needs_flush) && status == UCS_OK {
            match self.flushes.get_mut(&peer) {
                Some(flush) => flush.endings.append(&mut ticket.endings),
                None => return drop(self.flushes.insert(peer, ticket)),
            }
        }
        for &ending in &ticket.endings {
            let outcome = self.library.check("a transfer", status);
            report(match ending {
                Ending::Sent => Event::Sent(peer, outcome),
                Ending::Operation { id, len } => Event::Ended(id, outcome.map(|()| len)),
            });
        }
        if self.idle_tickets.len() < MOST_IDLE_TICKETS {
            self.idle_tickets.push(ticket);
        }
    }

    /// # Safety
    /// As for [`Driver::start`].
    unsafe fn issue(
        &self,
        Operation { route, action, start, len, home, .. }: Operation,
        mut how: ucp_request_param_t,
    ) -> Started {
        let (ucx, to) = (&self.library, route.address as Any);
        // UCX's own guess rests on hooks, which miss the allocations of a CUDA runtime that is linked statically.
        if home.is_some() {
            (how.op_attr_mask, how.memory_type) =
                (how.op_attr_mask | UCP_OP_ATTR_FIELD_MEMORY_TYPE, UCS_MEMORY_TYPE_CUDA);
        }
        // SAFETY: as promised.
        unsafe {
            match action {
                Action::Send(tag) => (ucx.ucp_tag_send_nbx)(to, start, len, tag, &how),
                Action::Receive(tag) => {
                    (how.op_attr_mask, how.cb) =
                        (how.op_attr_mask | UCP_OP_ATTR_FLAG_NO_IMM_CMPL, callbacks::on_received as Any);
                    (ucx.ucp_tag_recv_nbx)(self.worker, start, len, tag, u64::MAX, &how)
                }
                Action::Put(Place { address, key }) => (ucx.ucp_put_nbx)(to, start, len, address, key as Any, &how),
                Action::Get(Place { address, key }) => (ucx.ucp_get_nbx)(to, start, len, address, key as Any, &how),
                Action::Update(Place { address, key }, atomic) => {
                    let words = start.cast::<Operands>();
                    let (operand, expected) = (&raw const (*words).operand, &raw const (*words).expected);
                    let (op, first) = match atomic {
                        Atomic::Add => (UCP_ATOMIC_OP_ADD, operand),
                        Atomic::Swap => (UCP_ATOMIC_OP_SWAP, operand),
                        // It takes the new value from where the old one goes.
                        Atomic::SwapIf(_) => (UCP_ATOMIC_OP_CSWAP, expected),
                    };
                    how.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
                    (how.datatype, how.reply_buffer) =
                        ((len as u64) << UCP_DATATYPE_SHIFT, (&raw mut (*words).old).cast());
                    (ucx.ucp_atomic_op_nbx)(to, op, first, 1, address, key as Any, &how)
                }
            }
        }
    }
}

impl Driver for Worker {
    fn abilities(&self) -> &Abilities {
        &self.abilities
    }

    fn route_to(&mut self, peer: Peer, name: &[u8]) -> io::Result<Route> {
        let wanted = ucp_ep_params_t {
            field_mask: UCP_EP_PARAM_FIELD_REMOTE_ADDRESS
                | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE
                | UCP_EP_PARAM_FIELD_ERR_HANDLER,
            address: name.as_ptr(),
            err_mode: if self.handles_errors { UCP_ERR_HANDLING_MODE_PEER } else { UCP_ERR_HANDLING_MODE_NONE },
            err_handler: ucp_err_handler_t { cb: callbacks::on_error, arg: Rc::as_ptr(&self.inbox) as Any },
        };
        let mut endpoint = null_mut();
        // SAFETY: the name is that of a worker of this job, and the inbox outlives the endpoint.
        let status = unsafe { (self.library.ucp_ep_create)(self.worker, &wanted, &mut endpoint) };
        self.library.check("ucp_ep_create", status)?;
        self.peers.insert(endpoint, peer);
        Ok(Route { peer, address: endpoint as u64 })
    }

    fn post(&mut self, route: Route, len: usize, may_inject: bool, fill: Fill) -> io::Result<Posted> {
        let mut ticket = self.ticket(route, Some(Ending::Sent), !may_inject);
        ticket.bytes.resize(len.max(ticket.bytes.len()), 0);
        fill(&mut ticket.bytes[..len]);
        let (send, bytes) = (self.library.ucp_am_send_nbx, ticket.bytes.as_ptr());
        let over = Self::request(ticket, |mut how| {
            (how.op_attr_mask, how.flags) = (how.op_attr_mask | UCP_OP_ATTR_FIELD_FLAGS, UCP_AM_SEND_FLAG_EAGER);
            // SAFETY: endpoints last as long as the worker, and the ticket keeps the bytes.
            unsafe { send(route.address as Any, DATAGRAM_ID, null_mut(), 0, bytes, len, &how) }
        });
        match over {
            Some((ticket, UCS_OK)) if may_inject => {
                self.idle_tickets.push(ticket);
                return Ok(Posted::Injected);
            }
            _ => self.note(over),
        }
        Ok(Posted::Pending)
    }

    unsafe fn start(&mut self, operation: Operation) -> io::Result<()> {
        let Operation { id, route, action, len, .. } = operation;
        let ticket = self.ticket(route, Some(Ending::Operation { id, len }), matches!(action, Action::Put(_)));
        // SAFETY: as promised.
        let over = Self::request(ticket, |how| unsafe { self.issue(operation, how) });
        over.iter().try_for_each(|&(_, status)| self.library.check("a transfer", status))?;
        self.note(over);
        Ok(())
    }

    unsafe fn expose(&mut self, start: *mut u8, len: usize) -> io::Result<(u64, Vec<u8>)> {
        let (ucx, field_mask) = (self.library, UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH);
        let wanted = ucp_mem_map_params_t { field_mask, address: start, length: len };
        let (mut mapping, mut packed, mut packed_len) = (null_mut(), null_mut(), 0);
        // SAFETY: as promised. The key is copied before its release.
        unsafe {
            ucx.check("ucp_mem_map", (ucx.ucp_mem_map)(self.context, &wanted, &mut mapping))?;
            self.mappings.push(mapping);
            let status = (ucx.ucp_rkey_pack)(self.context, mapping, &mut packed, &mut packed_len);
            ucx.check("ucp_rkey_pack", status).inspect_err(|_| self.conceal(mapping as u64))?;
            let key = [&(start as u64).to_le_bytes(), std::slice::from_raw_parts(packed, packed_len)].concat();
            (ucx.ucp_rkey_buffer_release)(packed);
            Ok((mapping as u64, key))
        }
    }

    unsafe fn conceal(&mut self, handle: u64) {
        self.mappings.retain(|&mapping| mapping != handle as Any);
        // SAFETY: as promised.
        unsafe { (self.library.ucp_mem_unmap)(self.context, handle as Any) };
    }

    fn learn_key(&mut self, route: Route, key: &[u8]) -> io::Result<Place> {
        let ([address], packed) = crate::adapter::frame::read_words(key).ok_or(io::ErrorKind::InvalidData)?;
        let (ucx, mut key) = (self.library, null_mut());
        // SAFETY: the endpoint is open, and its worker packed this key.
        ucx.check("ucp_ep_rkey_unpack", unsafe {
            (ucx.ucp_ep_rkey_unpack)(route.address as Any, packed.as_ptr(), &mut key)
        })?;
        self.keys.push(key);
        Ok(Place { address, key: key as u64 })
    }

    unsafe fn forget_key(&mut self, Place { key, .. }: Place) {
        self.keys.iter().rposition(|&known| known == key as Any).map(|at| self.keys.swap_remove(at));
        // SAFETY: as promised.
        unsafe { (self.library.ucp_rkey_destroy)(key as Any) };
    }

    fn poll(&mut self, report: &mut dyn FnMut(Event)) -> io::Result<bool> {
        let moved = self.has_news().then(|| self.digest(report)).is_some();
        // SAFETY: the reporter is there only while it lives, and the worker is open.
        let count = unsafe {
            self.inbox.report.set(Some(transmute::<NonNull<dyn FnMut(Event) + '_>, NonNull<_>>(report.into())));
            (self.library.ucp_worker_progress)(self.worker)
        };
        self.inbox.report.set(None);
        Ok(self.has_news().then(|| self.digest(report)).is_some() || moved || count > 0)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let ucx = self.library;
        // SAFETY: each is open, and goes before what it belongs to. The worker takes its endpoints with it.
        unsafe {
            self.keys.iter().for_each(|&key| (ucx.ucp_rkey_destroy)(key));
            if !self.worker.is_null() {
                (ucx.ucp_worker_destroy)(self.worker);
            }
            self.mappings.iter().for_each(|&mapping| _ = (ucx.ucp_mem_unmap)(self.context, mapping));
            if !self.context.is_null() {
                (ucx.ucp_cleanup)(self.context);
            }
        }
    }
}
