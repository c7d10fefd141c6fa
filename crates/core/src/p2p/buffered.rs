//! Buffered sends.
//!
//! The attached buffer is an allowance: copies live on the heap, and only while the transport has not taken them. So
//! fragmentation never fails a send that the standard's model would accept.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::Buffer;

use super::{Route, Transfer};
use crate::comm::Comm;
use crate::error::Result;
use crate::request::Pending;
use crate::status::Completion;
use crate::sync::Mutex;
use crate::task::{self, Task};
use crate::{ensure, error, progress};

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
    pub fn of_process() -> &'static SendBuffer {
        static BUFFER: SendBuffer = SendBuffer(Mutex::new(None));
        &BUFFER
    }

    pub fn attach(&self, attachment: Attachment) -> Result<()> {
        let mut slot = self.0.lock();
        ensure!(slot.is_none(), Buffer, "a buffer is already attached");
        *slot = Some(Box::new(Attached { attachment, used: Arc::default(), sends: VecDeque::new() }));
        Ok(())
    }

    /// Waits for the buffered sends. `None` if no buffer was attached.
    pub fn detach(&self) -> Result<Option<Attachment>> {
        let flushed = task::block_on(self.flush());
        let attached = self.0.lock().take();
        flushed.map(|()| attached.map(|attached| attached.attachment))
    }

    /// Ends when the sends that are buffered now have left.
    pub fn flush(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let flushing = self.0.lock().as_mut().and_then(|attached| attached.flush());
        async move {
            let Some(flushing) = flushing else { return Ok(()) };
            flushing.join().await.into_result().map(drop)
        }
    }

    /// `None` if no buffer is attached here.
    fn send(&self, route: Route, data: &Buffer) -> Option<Result<()>> {
        Some(self.0.lock().as_mut()?.send(route, data))
    }
}

impl Attached {
    /// One task takes the place of the sends that it waits for, so that no later flush goes through them again.
    fn flush(&mut self) -> Option<Arc<Task>> {
        let sends = Some(std::mem::take(&mut self.sends)).filter(|sends| !sends.is_empty())?;
        let flushing = task::spawn(async move {
            let mut outcome = Ok(());
            for send in sends {
                outcome = outcome.and(send.join().await.into_result().map(drop));
            }
            outcome
        });
        self.sends.extend((!flushing.is_complete()).then(|| flushing.clone()));
        Some(flushing)
    }

    fn send(&mut self, route: Route, data: &Buffer) -> Result<()> {
        let (len, used) = (data.len(), self.used.clone());
        if let Attachment::Memory { size, .. } = self.attachment {
            let free = size - used.load(Relaxed);
            ensure!(
                len <= free,
                Buffer,
                "the message has {len} bytes, and the attached buffer has {free} of {size} free"
            );
        }
        let copy = data.packed_copy()?;
        used.fetch_add(len, Relaxed);
        let transfer = Transfer::send(route, &copy);
        self.sends.push_back(task::spawn(async move {
            let outcome = transfer.await;
            used.fetch_sub(len, Relaxed);
            Completion::from(outcome)
        }));
        if self.sends.len() == self.sends.capacity() {
            self.sends.retain(|send| !send.is_complete());
            self.sends.reserve(self.sends.len());
        }
        Ok(())
    }
}

impl Comm {
    pub(super) fn buffered_send(&self, route: Route, data: &Buffer) -> Result<()> {
        let of_session = self.session().map(|session| &session.send_buffer);
        let buffers = [Some(&self.send_buffer), of_session, Some(SendBuffer::of_process())];
        loop {
            let moved = progress::advance();
            match buffers.into_iter().flatten().find_map(|buffer| buffer.send(route, data)) {
                // Earlier sends may be about to leave, which frees their share.
                Some(Err(_)) if moved => {}
                Some(outcome) => return outcome,
                None => return Err(error!(Buffer, "no buffer is attached; call MPI_Buffer_attach first")),
            }
        }
    }
}
