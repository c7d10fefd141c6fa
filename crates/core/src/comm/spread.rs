//! How a communicator's members are spread over hosts.

use std::sync::OnceLock;

use ferry_engine::collective::Hosts;

use super::Comm;

/// Worked out at the first collective call, and only in a job that spans hosts.
#[derive(Default)]
pub(super) struct Spread(OnceLock<Box<Survey>>);

struct Survey {
    spans_hosts: bool,
    hosts: Option<Hosts>,
}

impl Comm {
    /// Counts both groups, so all members agree. Not for a communicator with members of other jobs.
    #[inline]
    pub(crate) fn spans_hosts(&self) -> bool {
        !self.process().job_is_on_one_host() && self.survey().spans_hosts
    }

    /// `None` unless collectives gain by working on two levels.
    #[inline]
    pub(crate) fn hosts(&self) -> Option<&Hosts> {
        if self.process().job_is_on_one_host() { None } else { self.survey().hosts.as_ref() }
    }

    #[inline(never)]
    fn survey(&self) -> &Survey {
        self.spread.0.get_or_init(|| {
            let spans_hosts =
                !self.group().peers().chain(self.addressed().peers()).all(|peer| self.process().shares_host(peer));
            let (group, layout) = (self.group().clone(), &self.process().job.layout);
            let host_of = Box::new(move |rank| layout.host_of(group.peer(rank).index()));
            let hosts = (spans_hosts && !self.is_inter() && self.ties.is_none())
                .then(|| Hosts::new(self.rank(), self.size(), self.process().job_is_crowded(), host_of));
            Box::new(Survey { spans_hosts, hosts: hosts.flatten() })
        })
    }
}
