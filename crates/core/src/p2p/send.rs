//! Sending, in every mode and form.

use std::sync::Arc;

use ferry_datatype::{Loan, Source};
use ferry_engine::Manner;

use crate::comm::Comm;
use crate::error;
use crate::error::Result;
use crate::progress::{Activity, Role, Route, Transfer};
use crate::request::Request;

/// A ready send is a standard one: knowing that the receive is posted saves nothing here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Standard,
    Synchronous,
    Buffered,
}

impl Mode {
    /// `None` if the engine does not get the program's own buffer.
    #[inline(always)]
    fn by(self, route: Option<Route>) -> Option<(Route, Manner)> {
        match self {
            Mode::Standard => Some((route?, Manner::Standard)),
            Mode::Synchronous => Some((route?, Manner::Synchronous)),
            Mode::Buffered => None,
        }
    }
}

impl Comm {
    /// The result does not need the communicator or the datatype any more. `None` is complete.
    #[inline(always)]
    pub fn start_send(&self, mode: Mode, route: Option<Route>, data: Loan<'_>) -> Result<Option<Transfer>> {
        match mode.by(route) {
            Some((route, manner)) => Ok(Some(route.send_lent(data, manner))),
            None => route.map_or(Ok(()), |route| self.buffered_send(route, data.source())).map(|()| None),
        }
    }

    #[inline(always)]
    pub fn request_send(self: &Arc<Self>, mode: Mode, route: Option<Route>, data: Loan<'_>) -> Result<Request> {
        let Some((Route { endpoint, peer, envelope }, manner)) = mode.by(route) else {
            self.start_send(mode, route, data)?;
            return Ok(Request::SENT);
        };
        let (requests, mut local) = (self.requests(), endpoint.lock());
        if local.engine.hand_to_self(peer, envelope, data.source()) {
            return Ok(Request::SENT);
        }
        let Some(id) = local.engine.send(peer, envelope, data, manner) else { return Ok(Request::SENT) };
        endpoint.progress.want_background();
        requests.adopt(endpoint, local, id, Role::Message)
    }

    pub fn persistent_send(self: &Arc<Self>, mode: Mode, route: Option<Route>, data: Loan<'_>) -> Result<Request> {
        let data = data.keep();
        if let Some((Route { endpoint, peer, envelope }, manner)) = mode.by(route) {
            return self.requests().add_with(endpoint, Role::PersistentSend, |local| {
                local.engine.prepare_send(peer, envelope, data, manner)
            });
        }
        let comm = self.clone();
        self.persistent_request(Arc::new(move || {
            let sent = route.map_or(Ok(()), |route| comm.buffered_send(route, data.source()));
            sent.map(|()| Activity::Done).map_err(|error| error.raised_on(comm.clone()))
        }))
    }

    #[inline(never)]
    fn buffered_send(&self, route: Route, data: Source<'_>) -> Result<()> {
        let of_session = self.session().map(|session| &session.send_buffer);
        let buffers = [Some(&self.send_buffer), of_session, Some(&self.runtime.send_buffer)];
        let send = || buffers.into_iter().flatten().find_map(|buffer| buffer.send(route, data));
        let mut outcome = send();
        // Earlier sends may be about to leave, which frees their share.
        while matches!(outcome, Some(Err(_))) && self.runtime.progress.endpoints_in_use().advance() {
            outcome = send();
        }
        if !outcome.ok_or_else(|| error!(Buffer, "no buffer is attached; call MPI_Buffer_attach first"))?? {
            route.endpoint.advance();
        }
        Ok(())
    }
}
