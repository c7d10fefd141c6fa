//! Values that travel in serde's terms.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::ensure;
use crate::raw::*;
use crate::{Comm, Error, Level, Peer, Ragged, Request, Result, Status};

fn encode(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    postcard::to_stdvec(value)
        .map_err(|cause| Error::new(MPI_ERR_ARG, format_args!("cannot encode the value: {cause}")))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let name = std::any::type_name::<T>();
    let wrong = |cause| Error::new(MPI_ERR_TYPE, format_args!("the message is no {name}: {cause}"));
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(wrong)?;
    ensure!(rest.is_empty(), MPI_ERR_TYPE, "the message is no {name}: {} bytes are left over", rest.len());
    Ok(value)
}

fn decode_each<T: DeserializeOwned>(parts: Ragged<u8>) -> Result<Vec<T>> {
    parts.iter().map(decode).collect()
}

/// # Serde values
///
/// They travel in postcard's format, which does not name the type. One of another type gives an error, or a wrong value.
///
/// ```
/// # fn main() -> ferry::Result<()> {
/// ferry::launch(2)?;
/// let world = ferry::init()?;
/// assert_eq!(world.all_gather_values(&format!("rank {}", world.rank()))?, ["rank 0", "rank 1"]);
/// # Ok(()) }
/// ```
impl<L: Level> Comm<L> {
    /// Sends a value. It may wait for the receiver.
    pub fn send_value(&self, value: &(impl Serialize + ?Sized), to: impl Peer, tag: i32) -> Result<()> {
        self.send(&encode(value)?, to, tag)
    }

    /// Starts to send a value.
    pub fn isend_value(
        &self,
        value: &(impl Serialize + ?Sized),
        to: impl Peer,
        tag: i32,
    ) -> Result<Request<Vec<u8>, L>> {
        self.isend(encode(value)?, to, tag)
    }

    /// Receives a value.
    pub fn receive_value<T: DeserializeOwned>(&self, from: impl Peer, tag: i32) -> Result<(T, Status)> {
        let (bytes, status) = self.receive_vec(from, tag)?;
        Ok((decode(&bytes)?, status))
    }

    /// Replaces the others' values by the root's. Collective.
    pub fn broadcast_value<T: Serialize + DeserializeOwned>(&self, value: &mut T, root: usize) -> Result<()> {
        if root == self.rank() {
            return self.broadcast_vec(&mut encode(value)?, root);
        }
        let mut bytes = Vec::new();
        self.broadcast_vec(&mut bytes, root)?;
        decode(&bytes).map(|received| *value = received)
    }

    /// Gives the root every rank's value. Collective.
    pub fn gather_values<T: Serialize + DeserializeOwned>(&self, value: &T, root: usize) -> Result<Option<Vec<T>>> {
        self.gather_ragged(&encode(value)?, root)?.map(decode_each).transpose()
    }

    /// Gives every rank every rank's value. Collective.
    pub fn all_gather_values<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>> {
        decode_each(self.all_gather_ragged(&encode(value)?)?)
    }
}
