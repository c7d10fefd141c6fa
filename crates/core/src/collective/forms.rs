//! The blocking, nonblocking and persistent forms, which any collective has.

use std::sync::Arc;

use ferry_engine::Fault;

use super::{Call, Signature};
use crate::comm::Comm;
use crate::error;
use crate::error::{Error, Result};
use crate::progress::{Activity, Pending, Runner, Task};
use crate::request::Request;
use crate::status::Completion;
use crate::sync::Mutex;

/// The checked arguments of a collective call. It reads its buffers each time that it runs.
pub trait Collective: Send + Sized + 'static {
    fn signature(&self) -> Signature;

    fn run(&mut self, comm: &Comm, call: Call) -> impl Future<Output = Result<(), Fault>> + Send;

    fn runner(&self) -> Runner {
        Runner::AnyThread
    }

    /// The blocking form by shared flags, where the collective has one and it applies.
    #[inline(always)]
    fn by_flags(&mut self, _comm: &Comm) -> Result<Option<()>> {
        Ok(None)
    }

    #[inline(always)]
    fn complete(mut self, comm: &Comm) -> Result<()> {
        self.by_flags(comm)?.map_or_else(|| self.by_messages(comm), Ok)
    }

    #[inline(never)]
    fn by_messages(&mut self, comm: &Comm) -> Result<()> {
        if comm.size() == 1 {
            comm.check_unrevoked()?;
        }
        let call = comm.next_call_as(|number| Call::blocking(number, self.signature()));
        Ok(comm.block_on(self.run(comm, call))?)
    }

    fn start(mut self, comm: &Arc<Comm>) -> Result<Request> {
        let (call, runner, own) = (comm.next_nonblocking_call(self.signature()), self.runner(), comm.clone());
        comm.request(comm.start_collective(runner, async move { Ok(self.run(&own, call).await?) }))
    }

    /// Every start is the same call, so ranks may start their requests in different orders. Successive starts stay
    /// apart because messages arrive in order.
    fn persist(self, comm: &Arc<Comm>) -> Result<Request> {
        let (call, runner, own) = (comm.next_call_as(Call::lasting), self.runner(), comm.clone());
        let idle = Arc::new(Mutex::new(Some(self)));
        comm.persistent_request(Arc::new(move || {
            let mut collective = idle.lock().take().ok_or_else(|| error!(Request, "request is already active"))?;
            let (idle, comm) = (idle.clone(), own.clone());
            Ok(own.start_collective(runner, async move {
                let outcome = collective.run(&comm, call).await;
                *idle.lock() = Some(collective);
                Ok(outcome?)
            }))
        }))
    }
}

impl Comm {
    /// Runs the work of a nonblocking collective call, whose request can be neither cancelled nor freed before its end.
    pub fn start_collective(
        self: &Arc<Self>,
        runner: Runner,
        work: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Activity {
        Activity::Other(Arc::new(Running { task: self.endpoint().spawn(runner, work), comm: self.clone() }))
    }
}

struct Running {
    task: Arc<Task>,
    comm: Arc<Comm>,
}

impl Running {
    fn cannot_be(&self, what: &str) -> Error {
        error!(Request, "request is an active collective operation, which cannot be {what}; wait for it")
            .raised_on(self.comm.clone())
    }
}

impl Pending for Running {
    fn is_complete(&self) -> bool {
        self.task.is_complete()
    }

    fn is_interrupted(&self) -> bool {
        self.task.is_interrupted()
    }

    fn completion(&self) -> Completion {
        let Completion { status, error } = self.task.completion();
        Completion { status, error: error.map(|error| error.raised_on(self.comm.clone())) }
    }

    fn cancel(&self) -> Result<()> {
        Err(self.cannot_be("cancelled"))
    }

    fn check_freeable(&self) -> Result<()> {
        // The standard forbids even this, and programs count on it.
        if self.is_complete() && !ferry_settings::CHECK.get() { Ok(()) } else { Err(self.cannot_be("freed")) }
    }
}
