//! MPI's own request. Its owner keeps the operation's memory until it is null.

use super::Ended;
use crate::Result;
use crate::error::{check, output};
use crate::raw::*;

pub(super) struct Handle(pub MPI_Request);

impl Handle {
    pub fn is_null(&self) -> bool {
        self.0 == MPI_REQUEST_NULL
    }

    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self(MPI_REQUEST_NULL))
    }

    /// After an error, the operation may still be pending. The status must be writable, or `MPI_STATUS_IGNORE`.
    #[inline(always)]
    pub unsafe fn wait_into(&mut self, status: *mut MPI_Status) -> Result<()> {
        // SAFETY: the request is ours, and the rest is the caller's promise.
        check(unsafe { MPI_Wait(&mut self.0, status) })
    }

    pub fn wait(&mut self) -> Ended {
        let mut status = MPI_Status::default();
        // SAFETY: the status is ours.
        unsafe { self.wait_into(&mut status) }.map(|()| status)
    }

    /// Like `wait`, or `None` where that would block.
    pub fn test(&mut self) -> Option<Ended> {
        let mut status = MPI_Status::default();
        // SAFETY: the request and the outputs are ours.
        let flag = output(|flag| unsafe { MPI_Test(&mut self.0, flag, &mut status) });
        flag.map(|flag| (flag != 0).then_some(status)).transpose()
    }

    pub fn is_done(&self) -> bool {
        // SAFETY: the request is ours.
        !matches!(output(|flag| unsafe { MPI_Request_get_status(self.0, flag, MPI_STATUS_IGNORE) }), Ok(0))
    }

    pub fn cancel(&mut self) {
        if !self.is_null() {
            // SAFETY: the request is ours.
            unsafe { MPI_Cancel(&mut self.0) };
        }
    }
}
