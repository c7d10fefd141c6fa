//! Long dense messages, from the sender's buffer into the receiver's.
//!
//! The receiver posts its buffer under a tag, and *pulls*: it asks for a send to that tag. The library makes RDMA of that
//! as suits its hardware, with its own registrations. So Ferry hands out no key to memory, and the sender's engine takes
//! no part, which lets the progress thread answer while the program computes.

use ferry_datatype::{Memory, Source, Target};
use ferry_device::Home;
use ferry_engine::{Fetch, Header, Peer};

use super::driver::Action;
use super::frame::{self, Purpose};
use super::tasks::Task;
use super::{Adapter, Hub};

/// Copying less than this is quicker than registering it.
const SHORTEST: usize = 32 << 10;
/// Slingshot's tags have 48 bits, and some providers keep the highest.
const TAG_MASK: u64 = (1 << 40) - 1;

/// The data of a send whose key is out.
pub(super) struct Offered {
    to: Peer,
    start: usize,
    len: usize,
    home: Option<Home>,
    is_pulled: bool,
}

impl Adapter {
    /// The data's start, with its home if that is a GPU, if the driver can take it in place.
    fn lendable(&self, data: Source<'_>) -> Option<(*const u8, Option<Home>)> {
        let start = data.any_bytes(0, data.len()).filter(|_| self.shared.lends)?.base();
        let takes_device_memory = || self.shared.abilities.takes_device_memory && ferry_settings::GPU_DIRECT.get();
        match data.memory() {
            Memory::Host => Some((start, None)),
            Memory::Device if takes_device_memory() => Some((start, Some(Home::of(start.addr(), data.len())?))),
            Memory::Device => None,
        }
    }

    /// See [`ferry_engine::Wire::offer`]. The key only repeats the send's number.
    pub(crate) fn offer(&self, to: Peer, header: Header, send: u32, data: Source<'_>) -> Option<bool> {
        let start = (data.len() >= SHORTEST).then(|| self.lendable(data)).flatten();
        let payload = [send.to_le_bytes(); 2];
        let payload = payload[..if start.is_some() { 2 } else { 1 }].as_flattened();
        self.sending(|hub| {
            hub.send(to, header, payload.len(), &mut |out| out.copy_from_slice(payload))?;
            let offered =
                |(start, home)| Offered { to, start: start as usize, len: data.len(), home, is_pulled: false };
            hub.tasks.offers.extend(start.map(|start| (send, offered(start))));
            Some(start.is_some())
        })
    }

    /// See [`ferry_engine::Wire::revoke_key`]. Data that is on its way cannot be called back, so this waits for it.
    pub(crate) fn revoke_key(&self, to: Peer, send: u32) {
        let mut hub = self.shared.hub();
        hub.advance_while(to, |hub| hub.tasks.offers.get(&send).is_some_and(|offer| offer.is_pulled));
        hub.tasks.offers.remove(&send);
    }

    /// See [`ferry_engine::Wire::fetch`].
    pub(crate) fn fetch(&self, from: Peer, key: &[u8], receive: u32, into: Target<'_>, len: usize) -> Fetch {
        let start = self.lendable(into.source()).filter(|_| len <= into.len());
        let (Some((start, home)), Ok(send)) = (start, key.try_into().map(u32::from_le_bytes)) else {
            return Fetch::Refused;
        };
        let mut hub = self.shared.hub();
        hub.tasks.fetches_made += 1;
        // A stranger cannot guess it.
        let tag = self.shared.first_tag.wrapping_add(hub.tasks.fetches_made) & TAG_MASK;
        let task = Task::Fetch { receive, len };
        // SAFETY: the engine keeps the target until it hears of the end.
        if unsafe { hub.start_task(from, Action::Receive(tag), (start.cast_mut(), len, home), task) }.is_err() {
            return Fetch::Refused;
        }
        let pull = [send.into(), tag, len as u64];
        hub.post(from, Purpose::Pull, true, frame::size_with(0), &mut |out| _ = frame::write(pull, 0, out));
        Fetch::Started
    }
}

impl Hub {
    /// An empty send tells the receiver to ask for frames instead.
    pub fn serve(&mut self, peer: Peer, [send, tag, len]: Header) {
        let (send, action, len) = (send as u32, Action::Send(tag), len as usize);
        let offer = self.tasks.offers.get(&send).filter(|offer| offer.to == peer && len <= offer.len);
        let data = offer.filter(|offer| !offer.is_pulled).map(|offer| (offer.start as *mut u8, len, offer.home));
        // SAFETY: the data stays until its key is revoked, which waits for this task. An empty send touches no memory.
        unsafe {
            if data.is_some_and(|data| self.start_task(peer, action, data, Task::Serve(Some(send))).is_ok()) {
                self.tasks.offers.entry(send).and_modify(|offer| offer.is_pulled = true);
            } else if let Err(cause) =
                self.start_task(peer, action, (std::ptr::dangling_mut(), 0, None), Task::Serve(None))
            {
                self.links.get(peer).fault = Some(cause);
            }
        }
    }
}
