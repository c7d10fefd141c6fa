//! Callbacks that run when operations end, as the MPI Forum's continuations proposal has them.

use std::num::NonZeroUsize;

use ferry_core::progress::Runner;
use ferry_core::request::{Continuation, ContinuationRequest, Failed, Tested};

use super::completion::report;
use super::prelude::*;
use crate::abi::Constant;
use crate::{checked, codes, raise};

type Callback = unsafe extern "C-unwind" fn(i32, usize) -> i32;

const ROUTINE: &str = "MPIX_Continue";

#[derive(Clone, Copy)]
pub struct Flags(i64);

impl Decode for Flags {
    fn decode(value: i64) -> Result<Self> {
        ensure!((0..c::MPIX_CONT_INVOKE_FAILED.value() * 2).contains(&value), Arg, "it is no OR of MPIX_CONT_ flags");
        Ok(Self(value))
    }
}

impl Flags {
    fn has(self, flag: Constant) -> bool {
        self.0 & flag.value() != 0
    }
}

pub fn continue_init(flags: Flags, max_poll: usize, info: Option<Ref<Info>>, cont_req: Out<Request>) -> Result<()> {
    let is_poll_only = flags.has(c::MPIX_CONT_POLL_ONLY);
    let any_thread = [(Runner::AnyThread, "any"), (Runner::AnyThread, "all")];
    let runner = info.and_then(|info| info.keyword("mpi_continue_thread", any_thread)).filter(|_| !is_poll_only);
    let (runner, most) = (runner.unwrap_or(Runner::Program), NonZeroUsize::new(max_poll));
    cont_req.write(runtime().requests.add_continuation_request(runner, is_poll_only, most)?)
}

fn continuation_request(request: Request) -> Result<Arc<ContinuationRequest>> {
    runtime().requests.continuation_request(request).map_err(|error| error.context("cont_req"))
}

pub fn continue_one(
    request: InOut<Option<Request>>,
    callback: Callback,
    data: Address,
    flags: Flags,
    status: Statuses,
    cont_req: Request,
) -> Result<()> {
    continueall(Count(1), request.as_array(), callback, data, flags, status, cont_req)
}

pub fn continueall(
    Count(count): Count,
    handles: Array<Option<Request>>,
    callback: Callback,
    data: Address,
    flags: Flags,
    statuses: Statuses,
    cont_req: Request,
) -> Result<()> {
    let (table, queue, requests) = (&runtime().requests, continuation_request(cont_req)?, handles.read(count)?);
    let mut may_run_at_once = !flags.has(c::MPIX_CONT_DEFER_COMPLETE);
    for (at, &request) in requests.iter().enumerate() {
        ensure!(request != Some(cont_req), Request, "cont_req cannot wait for itself");
        statuses.at(at)?;
        may_run_at_once &= !request.map_or(Ok(false), |request| table.is_pending(request))?;
    }
    let keeps_handles = !flags.has(c::MPIX_CONT_REQUESTS_FREE) && !flags.has(c::MPIX_CONT_REQBUF_VOLATILE);
    for (at, &request) in requests.iter().enumerate().filter(|_| !keeps_handles) {
        if request.is_some_and(|request| !table.is_persistent(request)) {
            handles.set(at, None)?;
        }
    }
    let awaited = requests.iter().flatten().copied().collect();
    let operations = Operations { requests, handles: keeps_handles.then_some(handles), statuses };
    let (data, invokes_failed) = (data.get(), flags.has(c::MPIX_CONT_INVOKE_FAILED));
    let run = move || {
        let code = match operations.complete() {
            Ok(()) => 0,
            Err(error) if invokes_failed => raise::raise_in(ROUTINE, error),
            Err(error) => return Err(failed(data, error)),
        };
        // SAFETY: the program gave this function, for this data.
        codes::from_callback(unsafe { callback(code, data) }, "continuation").map_err(|error| failed(data, error))
    };
    queue.attach(Continuation { requests: awaited, keeps_handles, may_run_at_once, run: Box::new(run) });
    Ok(())
}

fn failed(data: usize, error: Error) -> Failed {
    raise::end_if_fatal(ROUTINE, &error);
    Failed { data, error }
}

struct Operations {
    requests: Vec<Option<Request>>,
    handles: Option<Array<Option<Request>>>,
    statuses: Statuses,
}

// SAFETY: the program leaves both arrays alone until the continuation has run.
unsafe impl Send for Operations {}

impl Operations {
    /// Gives the first error. A request is still pending only if another was interrupted.
    fn complete(self) -> Result<()> {
        let mut first_error = None;
        for (at, request) in self.requests.into_iter().enumerate() {
            let status = self.statuses.at(at)?;
            let tested =
                request.map_or(Ok(Tested::Inactive), |request| checked::test_for_continuation(ROUTINE, request));
            let fine = if matches!(tested, Ok(Tested::Pending)) { Class::Pending.into() } else { Code::Success };
            let forget = || self.handles.map_or(Ok(()), |handles| handles.set(at, None));
            let error = tested.and_then(|tested| report(tested, status, forget)).err();
            status.write_error(error.as_ref().map_or(fine, Error::code))?;
            first_error = first_error.or(error);
        }
        first_error.map_or(Ok(()), Err)
    }
}

pub fn continue_get_failed(cont_req: Request, count: InOut<Count>, data: Address) -> Result<()> {
    let Count(most) = count.read()?;
    ensure!(most == 0 || data.get() != 0, Arg, "cb_data is a null pointer, but count is {most}");
    let failed = continuation_request(cont_req)?.take_failed(most);
    count.write(failed.len())?;
    if failed.is_empty() { Ok(()) } else { data.write_bytes(bytemuck::cast_slice(&failed)) }
}
