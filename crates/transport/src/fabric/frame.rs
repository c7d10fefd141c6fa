//! What a datagram holds: a prefix of six words, then the payload.

use ferry_engine::{Header, Peer};
use siphasher::sip::SipHasher24;

pub const PREFIX: usize = 6 * size_of::<u64>();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameType {
    /// The only kind that is numbered.
    Engine,
    /// Carries nothing but its `Receipt`.
    Receipt,
    /// Asks for a receipt.
    Probe,
    /// The sender closes its endpoint.
    Bye,
}

/// Counts of the frames that went the other way. They wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Receipt {
    pub arrived: u32,
    /// How many of those the engine has yet to take.
    pub held: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub proof: u64,
    pub from: Peer,
    pub kind: FrameType,
    pub number: u32,
    pub receipt: Receipt,
    pub header: Header,
}

/// What only a holder of the job's secret can put on frames between these two. The secret itself never travels.
pub fn proof(secret: u128, from: Peer, to: Peer) -> u64 {
    // Other versions may speak differently.
    let words = [b"fabric", env!("CARGO_PKG_VERSION").as_bytes(), &from.0.to_le_bytes(), &to.0.to_le_bytes()];
    SipHasher24::new_with_key(&secret.to_le_bytes()).hash(&words.concat())
}

impl Prefix {
    /// Gives the rest, for the payload.
    pub fn write<'a>(&self, datagram: &'a mut [u8]) -> &'a mut [u8] {
        let origin = u64::from(self.from.0) | (self.kind as u64) << 32 | u64::from(self.receipt.held) << 48;
        let counts = u64::from(self.number) | u64::from(self.receipt.arrived) << 32;
        let words = [self.proof, origin, counts, self.header[0], self.header[1], self.header[2]];
        let (prefix, payload) = datagram.split_at_mut(PREFIX);
        prefix.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        payload
    }

    pub fn read(datagram: &[u8]) -> Option<(Self, &[u8])> {
        let (prefix, payload) = datagram.split_at_checked(PREFIX)?;
        let [proof, origin, counts, header @ ..] = prefix.as_chunks().0.first_chunk::<6>()?.map(u64::from_le_bytes);
        let kind = *[FrameType::Engine, FrameType::Receipt, FrameType::Probe, FrameType::Bye]
            .get(usize::from((origin >> 32) as u16))?;
        let receipt = Receipt { arrived: (counts >> 32) as u32, held: (origin >> 48) as u16 };
        Some((Self { proof, from: Peer(origin as u32), kind, number: counts as u32, receipt, header }, payload))
    }
}
