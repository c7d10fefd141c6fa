//! Where a communicator's members run.

use std::sync::Arc;

use ferry_engine::collective::{Hosts, Place, Placement};

use super::Comm;
use crate::error::Result;
use crate::progress::Awaited;

impl Comm {
    /// Counts both groups, so all members agree. Not for a communicator with members of other jobs.
    #[inline]
    pub(crate) fn spans_hosts(&self) -> bool {
        let spans =
            || !self.group().peers().chain(self.addressed().peers()).all(|peer| self.process().shares_host(peer));
        !self.process().job_is_on_one_host() && *self.spans_hosts.get_or_init(spans)
    }

    /// `None` where collectives have no use for it: on one rank, between two groups, or with members of other jobs.
    /// The first call waits until the members on this host have started.
    #[inline(always)]
    pub(crate) fn placement(&self) -> Result<Option<&Arc<Placement>>> {
        match self.group.placement.get() {
            Some(placement) if !self.is_inter => Ok(Some(placement)),
            _ if self.is_inter || self.ties.is_some() || self.size() == 1 => Ok(None),
            _ => self.survey().map(Some),
        }
    }

    #[cold]
    #[inline(never)]
    fn survey(&self) -> Result<&Arc<Placement>> {
        let (process, group) = (self.process(), self.group());
        let hosts = Hosts::new(self.size(), |rank| process.job.layout.host_of(group.peer(rank).index()));
        let places = hosts.neighbors(self.rank).map(|rank| self.place_of(rank)).collect::<Result<Vec<_>>>()?;
        let shares_memory = hosts.neighbors(self.rank).all(|rank| process.shares_segment(group.peer(rank)));
        let placement = Placement::new(self.rank, hosts, &places, process.job_is_crowded(), shares_memory);
        Ok(group.placement.get_or_init(|| Arc::new(placement)))
    }

    fn place_of(&self, rank: usize) -> Result<Place> {
        let (progress, member) = (self.runtime.progress, self.group.peer(rank));
        let Some(slot) = self.process().slot_of(member).filter(|_| progress.has_places()) else {
            return Ok(Place::default());
        };
        self.endpoint().wait_until(|| match progress.boards().place_of(slot) {
            Ok(place) => Some(Ok(place)),
            Err(wait) => {
                progress.prepare_to_sleep_on(&wait);
                progress.observer.awaits(&|| Awaited::Step { context: self.context, member, tag: 0 });
                self.check_intact().err().map(Err)
            }
        })
    }
}
