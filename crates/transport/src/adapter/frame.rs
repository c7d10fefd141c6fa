//! What a datagram holds: a prefix of three words, then frames, each a header, a length and a payload.

use ferry_engine::{Header, Peer};
use siphasher::sip::SipHasher24;

use super::credit::Receipt;

const WORD: usize = size_of::<u64>();
pub const PREFIX: usize = 3 * WORD;
const LEAD: usize = size_of::<Header>() + WORD;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Carries the engine's frames. The only kind that is numbered.
    Engine,
    /// Carries nothing but its `Receipt`.
    Receipt,
    /// Asks for a receipt.
    Probe,
    /// A probe from a rank that does not yet know whether the adapter reaches this one.
    Hello,
    /// Asks for the data of an offer. Its one frame's header has the send, a tag and a length.
    Pull,
    /// The sender closes its driver.
    Bye,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub proof: u64,
    pub from: Peer,
    pub purpose: Purpose,
    pub number: u32,
    pub receipt: Receipt,
}

/// What only a holder of the job's secret can put on datagrams between these two. The secret itself never travels.
pub fn proof(secret: u128, from: Peer, to: Peer) -> u64 {
    // Other versions may speak differently.
    let words = [b"adapter", env!("CARGO_PKG_VERSION").as_bytes(), &from.0.to_le_bytes(), &to.0.to_le_bytes()];
    SipHasher24::new_with_key(&secret.to_le_bytes()).hash(&words.concat())
}

/// Gives the rest.
fn write_words<const N: usize>(out: &mut [u8], words: [u64; N]) -> &mut [u8] {
    let (start, rest) = out.split_at_mut(N * WORD);
    start.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    rest
}

pub fn read_words<const N: usize>(bytes: &[u8]) -> Option<([u64; N], &[u8])> {
    let (start, rest) = bytes.split_at_checked(N * WORD)?;
    Some((start.as_chunks().0.first_chunk()?.map(u64::from_le_bytes), rest))
}

impl Prefix {
    /// Gives the rest, for the frames.
    pub fn write<'a>(&self, datagram: &'a mut [u8]) -> &'a mut [u8] {
        let origin = u64::from(self.from.0) | (self.purpose as u64) << 32 | u64::from(self.receipt.held) << 48;
        write_words(datagram, [self.proof, origin, u64::from(self.number) | u64::from(self.receipt.arrived) << 32])
    }

    pub fn read(datagram: &[u8]) -> Option<(Self, &[u8])> {
        use Purpose::{Bye, Engine, Hello, Probe, Pull};
        let ([proof, origin, counts], frames) = read_words(datagram)?;
        let purpose = *[Engine, Purpose::Receipt, Probe, Hello, Pull, Bye].get(usize::from((origin >> 32) as u16))?;
        let receipt = Receipt { arrived: (counts >> 32) as u32, held: (origin >> 48) as u16 };
        Some((Self { proof, from: Peer(origin as u32), purpose, number: counts as u32, receipt }, frames))
    }
}

/// The room that a frame with so much payload takes.
pub fn size_with(payload: usize) -> usize {
    LEAD + payload.next_multiple_of(WORD)
}

/// Starts a frame in its room, and gives the place of its payload.
pub fn write([a, b, c]: Header, payload: usize, out: &mut [u8]) -> &mut [u8] {
    &mut write_words(out, [a, b, c, payload as u64])[..payload]
}

pub fn read_all(mut bytes: &[u8]) -> impl Iterator<Item = (Header, &[u8])> {
    std::iter::from_fn(move || {
        let ([header @ .., len], rest) = read_words::<4>(bytes)?;
        let payload = rest.get(..len as usize)?;
        bytes = bytes.get(size_with(payload.len())..)?;
        Some((header, payload))
    })
}
