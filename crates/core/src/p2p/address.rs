//! From the ranks and tags of a call to an endpoint, a peer and an envelope.

use ferry_engine::{Envelope, Peer};

use crate::comm::{Assertion, Comm};
use crate::context::Lane;
use crate::error;
use crate::error::{Error, Result};
use crate::progress::{Endpoint, Route};
use crate::status::{Numbered, Rank, Tag};

/// Which messages a receive accepts.
#[derive(Clone, Copy)]
pub struct Selector {
    pub endpoint: &'static Endpoint,
    /// Of no meaning for any source.
    peer: Peer,
    pub pattern: Envelope,
}

impl Selector {
    /// `None` for any source.
    #[inline(always)]
    pub fn sender(self) -> Option<Peer> {
        (self.pattern.source >= 0).then_some(self.peer)
    }
}

impl Comm {
    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub fn route(&self, dest: impl Numbered<Rank>, tag: impl Numbered<Tag>) -> Result<Option<Route>> {
        if tag.number() < 0 {
            return Err(bad_tag(tag.decoded()));
        }
        let Some(peer) = self.addressee(dest.number()) else {
            return self.check_null("dest", dest.decoded()).map(|()| None);
        };
        let envelope = Envelope {
            context: self.context().lane(Lane::PointToPoint),
            source: self.rank() as i32,
            tag: tag.number(),
        };
        Ok(Some(Route { endpoint: self.endpoint_for(tag.number()), peer, envelope }))
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    pub fn selector(&self, source: impl Numbered<Rank>, tag: impl Numbered<Tag>) -> Result<Option<Selector>> {
        let tag = match tag.number() {
            number @ 0.. => number,
            _ => self.check_any_tag(tag.decoded()).map(|()| Envelope::ANY)?,
        };
        let (peer, source) = match self.addressee(source.number()) {
            Some(peer) => (peer, source.number()),
            None if source.decoded() != Rank::Any => return self.check_null("source", source.decoded()).map(|()| None),
            None if self.asserts(Assertion::NoAnySource) => return Err(Assertion::NoAnySource.broken()),
            None => (Peer(0), Envelope::ANY),
        };
        let pattern = Envelope { context: self.context().lane(Lane::PointToPoint), source, tag };
        Ok(Some(Selector { endpoint: self.endpoint_for(tag), peer, pattern }))
    }

    #[inline(always)]
    fn check_any_tag(&self, tag: Tag) -> Result<()> {
        match tag {
            Tag::Any if self.asserts(Assertion::NoAnyTag) => Err(self.no_any_tag()),
            Tag::Any => Ok(()),
            Tag::Number(_) => Err(bad_tag(tag)),
        }
    }

    #[cold]
    #[inline(never)]
    fn no_any_tag(&self) -> Error {
        let broken = Assertion::NoAnyTag.broken();
        if self.deals_by_tag() {
            broken.context("the hint that MPI_Comm_dup_with_info got cannot be taken back")
        } else {
            broken
        }
    }

    #[inline(never)]
    fn check_null(&self, name: &str, rank: Rank) -> Result<()> {
        if rank == Rank::Null { self.check_unrevoked() } else { Err(self.no_such_rank(name, rank)) }
    }
}

#[cold]
#[inline(never)]
fn bad_tag(tag: Tag) -> Error {
    error!(Tag, "tag is {tag}: a message's tag is from 0 to {}", Tag::UPPER_BOUND)
}
