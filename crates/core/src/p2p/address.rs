//! From the ranks and tags of a call to an endpoint, a peer and an envelope.

use ferry_engine::{Envelope, Peer};

use crate::comm::{Assertion, Comm};
use crate::context::Lane;
use crate::error;
use crate::error::{Error, Result};
use crate::progress::{Endpoint, Route};
use crate::status::{Rank, Tag};

/// Which messages a receive accepts.
#[derive(Clone, Copy)]
pub struct Selector {
    pub endpoint: &'static Endpoint,
    /// `None` for any source.
    pub peer: Option<Peer>,
    pub pattern: Envelope,
}

impl Comm {
    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub fn route(&self, dest: Rank, tag: Tag) -> Result<Option<Route>> {
        let Tag::Number(tag @ 0..) = tag else { return Err(bad_tag(tag)) };
        let envelope = Envelope { context: self.context().lane(Lane::PointToPoint), source: self.rank() as i32, tag };
        match dest.below(self.addressed().size()) {
            Some(rank) => {
                Ok(Some(Route { endpoint: self.endpoint_for(tag), peer: self.addressed().peer(rank), envelope }))
            }
            None if dest == Rank::Null => self.check_unrevoked().map(|()| None),
            None => Err(self.no_such_rank("dest", dest)),
        }
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub fn selector(&self, source: Rank, tag: Tag) -> Result<Option<Selector>> {
        let tag = match tag {
            Tag::Number(tag @ 0..) => tag,
            Tag::Any if self.asserts(Assertion::NoAnyTag) => return Err(Assertion::NoAnyTag.broken()),
            Tag::Any => Envelope::ANY,
            Tag::Number(_) => return Err(bad_tag(tag)),
        };
        let (peer, source) = match source.below(self.addressed().size()) {
            Some(rank) => (Some(self.addressed().peer(rank)), rank as i32),
            None if source == Rank::Any && self.asserts(Assertion::NoAnySource) => {
                return Err(Assertion::NoAnySource.broken());
            }
            None if source == Rank::Any => (None, Envelope::ANY),
            None if source == Rank::Null => return self.check_unrevoked().map(|()| None),
            None => return Err(self.no_such_rank("source", source)),
        };
        let pattern = Envelope { context: self.context().lane(Lane::PointToPoint), source, tag };
        Ok(Some(Selector { endpoint: self.endpoint_for(tag), peer, pattern }))
    }
}

#[cold]
#[inline(never)]
fn bad_tag(tag: Tag) -> Error {
    error!(Tag, "tag is {tag}: a message's tag is from 0 to {}", Tag::UPPER_BOUND)
}
