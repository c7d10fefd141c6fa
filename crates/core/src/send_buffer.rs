//! Buffered sends.
//!
//! The attached buffer is an allowance: copies live on the heap, and only while the transport has not taken them. So
//! fragmentation never fails a send that the standard's model would accept.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::Source;

use crate::ensure;
use crate::error::Result;
use crate::progress::{Endpoint, Pending, Route, Runner, Task};
use crate::status::Completion;
use crate::sync::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attachment {
    Memory {
        address: usize,
        size: usize,
    },
    /// `MPI_BUFFER_AUTOMATIC`.
    Automatic,
}

/// The place for a buffer on the process, a communicator or a session.
#[derive(Default)]
pub struct SendBuffer(Mutex<Option<Box<Attached>>>);

struct Attached {
    attachment: Attachment,
    used: Arc<AtomicUsize>,
    sends: VecDeque<Arc<Task>>,
}

impl SendBuffer {
    pub fn attach(&self, attachment: Attachment) -> Result<()> {
        let mut slot = self.0.lock();
        ensure!(slot.is_none(), Buffer, "a buffer is already attached");
        *slot = Some(Box::new(Attached { attachment, used: Arc::default(), sends: VecDeque::new() }));
        Ok(())
    }

    /// Waits for the buffered sends. `None` if no buffer was attached.
    pub fn detach(&self, endpoint: &'static Endpoint) -> Result<Option<Attachment>> {
        let flushed = endpoint.block_on(self.flush(endpoint));
        let attached = self.0.lock().take();
        flushed.map(|()| attached.map(|attached| attached.attachment))
    }

    /// Ends when the sends that are buffered now have left.
    pub fn flush(&self, endpoint: &'static Endpoint) -> impl Future<Output = Result<()>> + Send + use<> {
        let flushing = self.0.lock().as_mut().and_then(|attached| attached.flush(endpoint));
        async move {
            let Some(flushing) = flushing else { return Ok(()) };
            flushing.join().await.into_result().map(drop)
        }
    }

    /// Tells whether the message has left already. `None` if no buffer is attached here.
    pub(crate) fn send(&self, route: Route, data: Source<'_>) -> Option<Result<bool>> {
        Some(self.0.lock().as_mut()?.send(route, data))
    }
}

impl Attached {
    /// One task takes the place of the sends that it waits for, so that no later flush goes through them again.
    fn flush(&mut self, endpoint: &'static Endpoint) -> Option<Arc<Task>> {
        let sends = Some(std::mem::take(&mut self.sends)).filter(|sends| !sends.is_empty())?;
        let flushing = endpoint.spawn(Runner::AnyThread, async move {
            let mut outcome = Ok(());
            for send in sends {
                outcome = outcome.and(send.join().await.into_result().map(drop));
            }
            outcome
        });
        self.sends.extend((!flushing.is_complete()).then(|| flushing.clone()));
        Some(flushing)
    }

    fn send(&mut self, route: Route, data: Source<'_>) -> Result<bool> {
        let len = data.len();
        if let Attachment::Memory { size, .. } = self.attachment {
            let free = size - self.used.load(Relaxed);
            ensure!(
                len <= free,
                Buffer,
                "the message has {len} bytes, and the attached buffer has {free} of {size} free"
            );
        }
        let transfer = route.send_owned(data.packed_copy()?);
        if !transfer.is_under_way() {
            return Ok(true);
        }
        let used = self.used.clone();
        used.fetch_add(len, Relaxed);
        self.sends.push_back(route.endpoint.spawn(Runner::AnyThread, async move {
            let outcome = transfer.await;
            used.fetch_sub(len, Relaxed);
            Completion::from(outcome)
        }));
        if self.sends.len() == self.sends.capacity() {
            self.sends.retain(|send| !send.is_complete());
            self.sends.reserve(self.sends.len());
        }
        Ok(false)
    }
}
