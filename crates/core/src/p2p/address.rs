//! From the ranks and tags of a call to the engine's peers and envelopes.

use ferry_engine::{Envelope, Peer};

use crate::comm::{Assertion, Comm, Lane};
use crate::error;
use crate::error::{Error, Result};
use crate::status::{Rank, Tag};

/// Where a message goes.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub peer: Peer,
    pub envelope: Envelope,
}

/// Which messages a receive accepts.
#[derive(Clone, Copy, Debug)]
pub struct Selector {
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
            Some(rank) => Ok(Some(Route { peer: self.addressed().peer(rank), envelope })),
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
        Ok(Some(Selector { peer, pattern: Envelope { context: self.context().lane(Lane::PointToPoint), source, tag } }))
    }
}

#[cold]
#[inline(never)]
fn bad_tag(tag: Tag) -> Error {
    error!(Tag, "tag is {tag}: a message's tag is from 0 to {}", Tag::UPPER_BOUND)
}
