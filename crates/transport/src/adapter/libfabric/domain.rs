//! libfabric's objects: opening and closing them, addresses, and registered memory.

use std::ffi::c_int;
use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;

use super::abi::*;
use super::library::Library;
use super::provider::Info;

const LONGEST_NAME: usize = 256;
const COMPLETIONS: usize = 4096;

pub struct Domain {
    pub library: Library,
    /// Its one entry has all its attributes.
    pub info: Info,
    /// To be closed, last first.
    objects: Vec<*mut fid>,
    domain: *mut fid_domain,
    addresses: *mut fid_av,
    pub queue: *mut fid_cq,
    pub endpoint: *mut fid_ep,
}

impl Domain {
    pub fn open(info: Info, peers: usize) -> io::Result<Self> {
        let (library, entry, none) = (info.1, info.0, null_mut());
        let (domain, addresses, queue, endpoint) = Default::default();
        let mut this = Self { library, info, objects: Vec::new(), domain, addresses, queue, endpoint };
        // SAFETY: each object is used only once it is open. All zero asks for an attribute's default.
        unsafe {
            let fabric = this.keep("fi_fabric", |out| (library.fabric)((*entry).fabric_attr, out, none))?;
            this.domain = this.keep("fi_domain", |out| ((*(*fabric).ops).domain)(fabric, entry, out, none))?;
            let (domain, ops) = (this.domain, &*(*this.domain).ops);
            let mut table = fi_av_attr { r#type: (*(*entry).domain_attr).av_type, count: peers, ..zeroed() };
            this.addresses = this.keep("fi_av_open", |out| (ops.av_open)(domain, &mut table, out, none))?;
            let mut queue = fi_cq_attr { size: COMPLETIONS, format: FI_CQ_FORMAT_MSG, ..zeroed() };
            this.queue = this.keep("fi_cq_open", |out| (ops.cq_open)(domain, &mut queue, out, none))?;
            this.endpoint = this.keep("fi_endpoint", |out| (ops.endpoint)(domain, entry, out, none))?;
            this.enable(this.endpoint.cast(), &[(this.addresses.cast(), 0), (this.queue.cast(), FI_SEND | FI_RECV)])?;
        }
        Ok(this)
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

    pub fn name(&self) -> io::Result<Vec<u8>> {
        let (mut name, mut len) = (vec![0; LONGEST_NAME], LONGEST_NAME);
        // SAFETY: the endpoint is open, and `name` has room for `len` bytes.
        let code = unsafe { ((*(*self.endpoint).cm).getname)(self.endpoint.cast(), name.as_mut_ptr(), &mut len) };
        name.truncate(len);
        self.library.check("fi_getname", code).map(|()| name)
    }

    pub fn address_of(&mut self, name: &[u8]) -> io::Result<u64> {
        // The provider reads as many bytes as its format has, whatever we were told.
        let (padded, mut address) = ([name, &[0; LONGEST_NAME]].concat(), FI_ADDR_UNSPEC);
        // SAFETY: the table is open, and the name is long enough for any format.
        let inserted = unsafe {
            ((*(*self.addresses).ops).insert)(self.addresses, padded.as_ptr(), 1, &mut address, 0, null_mut())
        };
        self.library.check("fi_av_insert", inserted)?;
        if inserted == 1 { Ok(address) } else { Err(io::Error::other("its address is not valid")) }
    }

    /// Gives the region, and the address and key of its first byte. With a GPU's ordinal, it is only for own messages.
    ///
    /// # Safety
    /// The memory lasts until the region is closed.
    pub unsafe fn register(
        &mut self,
        start: *mut u8,
        len: usize,
        gpu: Option<i32>,
    ) -> io::Result<(*mut fid_mr, [u64; 2])> {
        // SAFETY: as promised, and the region is used only while it is open.
        unsafe {
            let (domain, &fi_domain_attr { mr_mode, mr_key_size, .. }) = (self.domain, &*(*self.info.0).domain_attr);
            // Where the key is ours to choose, it is all that keeps strangers out.
            let wanted = ferry_os::random_bits()? as u64 >> (65 - 8 * mr_key_size.clamp(1, 8));
            let (ops, range) = (&*(*domain).mr, libc::iovec { iov_base: start.cast(), iov_len: len });
            let open = |out| match gpu {
                None => (ops.reg)(
                    domain.cast(),
                    start,
                    len,
                    FI_REMOTE_READ | FI_REMOTE_WRITE,
                    0,
                    wanted,
                    0,
                    out,
                    null_mut(),
                ),
                Some(ordinal) => {
                    // The second is room for the fields of later releases.
                    let mut all: [fi_mr_attr; 2] = zeroed();
                    let it = &mut all[0];
                    (it.mr_iov, it.iov_count, it.access) = (&raw const range, 1, FI_SEND | FI_RECV);
                    (it.requested_key, it.iface, it.device) = (wanted, FI_HMEM_CUDA, ordinal as u64);
                    (ops.regattr)(domain.cast(), all.as_ptr(), 0, out)
                }
            };
            let region = self.keep("fi_mr_reg", open)?;
            if mr_mode & FI_MR_ENDPOINT != 0 {
                self.enable(region.cast(), &[(self.endpoint.cast(), 0)]).inspect_err(|_| self.close(region.cast()))?;
            }
            Ok((region, [if mr_mode & FI_MR_VIRT_ADDR != 0 { start as u64 } else { 0 }, (*region).key]))
        }
    }

    /// # Safety
    /// The object is not used again.
    pub unsafe fn close(&mut self, object: *mut fid) {
        // SAFETY: those in the list are open.
        self.objects.retain(|&open| open != object || unsafe { ((*(*open).ops).close)(open) } != 0);
    }

    /// Tells whether the provider has let go of all memory.
    pub fn close_all(&mut self) -> bool {
        // Operations use the regions, so the endpoint goes first. One that has regions bound to it may refuse.
        self.objects.sort_by_key(|&object| object == self.endpoint.cast());
        self.objects.reverse();
        for _ in 0..2 {
            // SAFETY: each object is open until it is closed here.
            self.objects.retain(|&object| unsafe { ((*(*object).ops).close)(object) } != 0);
        }
        std::mem::take(&mut self.objects).is_empty()
    }
}

impl Drop for Domain {
    fn drop(&mut self) {
        self.close_all();
    }
}
