//! Groups as other processes can understand them. A [`Peer`] means nothing outside the process that holds it.

use std::hash::Hash;
use std::sync::Arc;

use ferry_engine::Peer;

use super::Group;
use crate::error::Result;
use crate::{ensure, runtime};

impl Group {
    /// The only way in which a group crosses between processes.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.peers().flat_map(|peer| peer.0.to_le_bytes()).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Arc<Group>> {
        let (words, rest) = bytes.as_chunks();
        let peers: Vec<_> = words.iter().map(|&word| Peer(u32::from_le_bytes(word))).collect();
        let is_valid = rest.is_empty() && peers.iter().all(|peer| peer.index() < runtime::process().job.size);
        ensure!(is_valid, Intern, "another process sent a group that makes no sense; do all make the same call?");
        Ok(Group::of(peers))
    }

    /// The same in every process that holds this group, so it can seed a context id.
    pub fn fingerprint(&self) -> impl Hash + Ord + use<> {
        (runtime::process().job.id, self.to_bytes())
    }
}
