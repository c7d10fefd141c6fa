//! Sending, in every mode and form.

use std::sync::Arc;

use ferry_datatype::Buffer;
use ferry_engine::OperationId;

use super::{Route, Transfer};
use crate::background;
use crate::comm::Comm;
use crate::error::Result;
use crate::progress::{Local, locked};
use crate::request::{Activity, Request};
use crate::status::Completion;

/// A ready send is a standard one: knowing that the receive is posted saves nothing here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Standard,
    Synchronous,
    Buffered,
}

impl Comm {
    /// `None` if the send is already complete, as a small one usually is.
    #[inline(always)]
    fn begin_send(&self, mode: Mode, route: Option<Route>, data: &Buffer) -> Result<Option<OperationId>> {
        let Some(route @ Route { peer, envelope }) = route else { return Ok(None) };
        Ok(match mode {
            Mode::Standard => locked(
                #[inline(always)]
                |local| local.engine.send(peer, envelope, data),
            ),
            Mode::Synchronous => Some(locked(|local| local.engine.send_synchronous(peer, envelope, data))),
            Mode::Buffered => self.buffered_send(route, data).map(|()| None)?,
        })
    }

    #[inline(always)]
    pub fn send(&self, mode: Mode, route: Option<Route>, data: &Buffer) -> Result<()> {
        self.begin_send(mode, route, data)?.map_or(Ok(()), finish_send)
    }

    #[inline(always)]
    pub fn request_send(self: &Arc<Self>, mode: Mode, route: Option<Route>, data: &Buffer) -> Result<Request> {
        let (Mode::Standard, Some(Route { peer, envelope })) = (mode, route) else {
            return Request::new(self.start_send(mode, route, data)?);
        };
        locked(
            #[inline(always)]
            |Local { engine, requests, .. }| {
                requests.insert(
                    #[inline(always)]
                    || Some(self.sending(engine.send(peer, envelope, data))),
                )
            },
        )
    }

    #[inline(always)]
    fn sending(self: &Arc<Self>, send: Option<OperationId>) -> Activity {
        match send {
            Some(id) => {
                background::wanted();
                Activity::Transfer(id, self.clone())
            }
            None => Activity::Done,
        }
    }

    fn start_send(self: &Arc<Self>, mode: Mode, route: Option<Route>, data: &Buffer) -> Result<Activity> {
        Ok(self.sending(self.begin_send(mode, route, data)?))
    }

    pub fn persistent_send(self: &Arc<Self>, mode: Mode, route: Option<Route>, data: Buffer) -> Result<Request> {
        let comm = self.clone();
        Request::persistent(Arc::new(move || {
            comm.start_send(mode, route, &data).map_err(|error| error.raised_on(comm.clone()))
        }))
    }
}

#[inline(never)]
fn finish_send(id: OperationId) -> Result<()> {
    Completion::from(Transfer::of(Some(id)).wait()).into_result().map(drop)
}
