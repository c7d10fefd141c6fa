//! Both ends prove that they know the callee's secret, which itself never travels.
//!
//! The callee sends a challenge, the caller a hello with its name, a challenge and a proof, and the callee a verdict
//! with a proof. Each has a fixed size, so a stranger can make us hold nothing but a socket.

use std::hash::Hash;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;

use siphasher::sip128::{Hasher128, SipHasher24};

use super::{Name, socket};

const MAGIC: u128 = u128::from_le_bytes(*b"Ferry stream, v1");
const WORD: usize = size_of::<u128>();

/// Who is called, and the secret that opens the door.
#[derive(Clone, Copy)]
pub struct Door {
    pub name: Name,
    pub secret: u128,
}

impl Door {
    fn proof(self, words: &[u128]) -> u128 {
        let mut hasher = SipHasher24::new_with_key(&self.secret.to_le_bytes());
        // Other versions may speak differently.
        (env!("CARGO_PKG_VERSION"), self.name.to_bits(), words).hash(&mut hasher);
        hasher.finish128().as_u128()
    }
}

/// The words of one message, as far as they have come.
struct Incoming<const N: usize> {
    words: [[u8; WORD]; N],
    len: usize,
}

impl<const N: usize> Incoming<N> {
    const EMPTY: Self = Self { words: [[0; WORD]; N], len: 0 };

    fn read(&mut self, socket: &OwnedFd) -> io::Result<Option<[u128; N]>> {
        self.len += socket::read(socket, &mut self.words.as_flattened_mut()[self.len..])?;
        Ok((self.len == N * WORD).then(|| std::mem::replace(self, Self::EMPTY).words.map(u128::from_le_bytes)))
    }
}

/// A new socket has room for these few bytes.
fn say<const N: usize>(socket: &OwnedFd, words: [u128; N]) -> io::Result<()> {
    let written = socket::write(socket, words.map(u128::to_le_bytes).as_flattened())?;
    if written == N * WORD { Ok(()) } else { Err(ErrorKind::WriteZero.into()) }
}

fn impostor() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "another program answered")
}

pub struct Caller {
    pub socket: OwnedFd,
    me: Name,
    door: Door,
    incoming: Incoming<2>,
    /// Set once the hello is out.
    challenge: Option<u128>,
}

impl Caller {
    pub fn new(socket: OwnedFd, me: Name, door: Door) -> Self {
        Self { socket, me, door, incoming: Incoming::EMPTY, challenge: None }
    }

    /// Whether the callee has spoken, and may count on this connection.
    pub fn has_said_hello(&self) -> bool {
        self.challenge.is_some()
    }

    /// Call when the socket is readable. In the end it tells whether the callee takes the call now.
    pub fn step(&mut self) -> io::Result<Option<bool>> {
        let Some([first, second]) = self.incoming.read(&self.socket)? else { return Ok(None) };
        match self.challenge {
            None if first == MAGIC => {
                let (me, mine) = (self.me.to_bits(), *self.challenge.insert(ferry_os::random_bits()?));
                say(&self.socket, [me, mine, self.door.proof(&[second, me, mine])]).map(|()| None)
            }
            Some(mine) if second == self.door.proof(&[mine, first]) => Ok(Some(first == 1)),
            _ => Err(impostor()),
        }
    }
}

pub struct Callee {
    pub socket: OwnedFd,
    door: Door,
    incoming: Incoming<3>,
    challenge: u128,
    callers_challenge: u128,
}

impl Callee {
    pub fn new(socket: OwnedFd, door: Door) -> io::Result<Self> {
        let challenge = ferry_os::random_bits()?;
        say(&socket, [MAGIC, challenge])?;
        Ok(Self { socket, door, incoming: Incoming::EMPTY, challenge, callers_challenge: 0 })
    }

    /// Call when the socket is readable. In the end it gives the name of a caller that knows the secret.
    pub fn step(&mut self) -> io::Result<Option<Name>> {
        let Some([name, challenge, proof]) = self.incoming.read(&self.socket)? else { return Ok(None) };
        self.callers_challenge = challenge;
        let is_genuine = proof == self.door.proof(&[self.challenge, name, challenge]);
        if is_genuine { Ok(Some(Name::from_bits(name))) } else { Err(impostor()) }
    }

    pub fn answer(self, taken: bool) -> io::Result<OwnedFd> {
        let verdict = u128::from(taken);
        say(&self.socket, [verdict, self.door.proof(&[self.callers_challenge, verdict])]).map(|()| self.socket)
    }
}
