//! How a communicator's members are spread over hosts.

use std::sync::OnceLock;

use ferry_engine::collective::Hosts;

use crate::comm::Comm;
use crate::runtime;

/// Worked out at the first collective call, and only in a job that spans hosts.
#[derive(Default)]
pub(crate) struct Spread(OnceLock<Box<Survey>>);

struct Survey {
    spans_hosts: bool,
    hosts: Option<Hosts>,
}

impl Comm {
    /// Counts both groups, so all members agree. Not for a communicator with members of other jobs.
    #[inline]
    pub(super) fn spans_hosts(&self) -> bool {
        !runtime::job_is_on_one_host() && self.survey().spans_hosts
    }

    /// `None` unless collectives gain by working on two levels.
    #[inline]
    pub(super) fn hosts(&self) -> Option<&Hosts> {
        if runtime::job_is_on_one_host() { None } else { self.survey().hosts.as_ref() }
    }

    #[inline(never)]
    fn survey(&self) -> &Survey {
        self.spread.0.get_or_init(|| {
            let spans_hosts = !self.group().peers().chain(self.addressed().peers()).all(runtime::shares_host);
            let (group, layout) = (self.group().clone(), &runtime::process().job.layout);
            let host_of = Box::new(move |rank| layout.host_of(group.peer(rank).index()));
            let hosts = (spans_hosts && !self.is_inter() && self.ties.is_none())
                .then(|| Hosts::new(self.rank(), self.size(), runtime::job_is_crowded(), host_of));
            Box::new(Survey { spans_hosts, hosts: hosts.flatten() })
        })
    }
}
