//! The blocking, nonblocking and persistent forms of a routine, which share one body.

use ferry_core::collective::Collective;
use ferry_core::comm::Comm;
use ferry_core::error::Result;
use ferry_core::info::Info;
use ferry_core::request::Request;

use super::Out;
use crate::handle::Ref;

pub enum Form {
    Blocking,
    Nonblocking(Out<Request>),
    Persistent(Out<Request>),
}

impl Form {
    /// The info is checked, and holds no hint that Ferry acts on.
    pub fn hinted(_info: Option<Ref<Info>>, request: Out<Request>) -> Form {
        Form::Persistent(request)
    }

    #[inline(always)]
    pub fn apply(self, collective: impl Collective, comm: Ref<Comm>) -> Result<()> {
        match self {
            Form::Blocking => collective.complete(&comm),
            Form::Nonblocking(request) => request.write(collective.start(&comm)?),
            Form::Persistent(request) => request.write(collective.persist(&comm)?),
        }
    }
}
