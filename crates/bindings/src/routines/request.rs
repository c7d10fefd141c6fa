//! Starting, cancelling and freeing requests.

use super::completion::at_index;
pub use super::generalized::{grequest_complete, grequest_start};
use super::prelude::*;

#[inline(always)]
pub fn start(request: InOut<Request>) -> Result<()> {
    runtime().requests.start(request.read()?, || None)
}

#[inline(always)]
pub fn startall(Count(count): Count, requests: Array<Request>) -> Result<()> {
    let mut at = 0;
    while at < count {
        let started = runtime().requests.start(
            requests.get(at)?,
            #[inline(always)]
            || {
                at += 1;
                if at < count { requests.get(at).ok() } else { None }
            },
        );
        started.map_err(|error| at_index(error, at))?;
    }
    Ok(())
}

pub fn cancel(request: InOut<Request>) -> Result<()> {
    runtime().requests.cancel(request.read()?)
}

pub fn request_free(request: InOut<Request>) -> Result<()> {
    let freed = request.read()?;
    if runtime().requests.free_message(freed) {
        return request.write(None::<Request>);
    }
    runtime().requests.check_freeable(freed)?;
    request.write(None::<Request>)?;
    runtime().requests.free(freed)
}
