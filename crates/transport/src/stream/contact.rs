//! Who a process is, and how to reach it.

use std::fmt;
use std::net::SocketAddr;

/// Names a process among all jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name {
    pub job: u64,
    pub rank: usize,
}

impl Name {
    pub(super) fn to_bits(self) -> u128 {
        u128::from(self.job) << 64 | self.rank as u128
    }

    pub(super) fn from_bits(bits: u128) -> Self {
        Self { job: (bits >> 64) as u64, rank: bits as u64 as usize }
    }

    /// Where the process listens for those on its host.
    pub fn local_address(self) -> Address {
        Address::Local(format!("ferry/{:x}/{}", self.job, self.rank))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A Unix socket's abstract name.
    Local(String),
    Tcp(SocketAddr),
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Local(name) => write!(out, "@{name}"),
            Address::Tcp(address) => address.fmt(out),
        }
    }
}

/// All it takes to be let in by a process.
#[derive(Clone)]
pub struct Contact {
    pub name: Name,
    pub secret: u128,
    /// Tried in order.
    pub addresses: Vec<Address>,
}
