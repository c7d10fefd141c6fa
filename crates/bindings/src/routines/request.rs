//! Starting, cancelling and freeing requests.

use super::completion::at_index;
pub use super::generalized::{grequest_complete, grequest_start};
use super::prelude::*;

#[inline(always)]
pub fn start(request: InOut<Request>) -> Result<()> {
    runtime().requests.start(request.read()?)
}

pub fn startall(Count(count): Count, requests: Array<Request>) -> Result<()> {
    let table = &runtime().requests;
    (0..count).try_for_each(|index| table.start(requests.get(index)?).map_err(|error| at_index(error, index)))
}

pub fn cancel(request: InOut<Request>) -> Result<()> {
    runtime().requests.cancel(request.read()?)
}

pub fn request_free(request: InOut<Request>) -> Result<()> {
    let freed = request.read()?;
    runtime().requests.check_freeable(freed)?;
    request.write(None::<Request>)?;
    runtime().requests.free(freed)
}
