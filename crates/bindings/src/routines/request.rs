//! Starting, cancelling and freeing requests.

use super::completion::at_index;
pub use super::generalized::{grequest_complete, grequest_start};
use super::prelude::*;

pub fn start(request: InOut<Request>) -> Result<()> {
    request.read()?.start()
}

pub fn startall(Count(count): Count, requests: Array<Request>) -> Result<()> {
    (0..count).try_for_each(|index| requests.get(index)?.start().map_err(|error| at_index(error, index)))
}

pub fn cancel(request: InOut<Request>) -> Result<()> {
    request.read()?.cancel()
}

pub fn request_free(request: InOut<Request>) -> Result<()> {
    let freed = request.read()?;
    freed.check_freeable()?;
    request.write(None::<Request>)?;
    freed.free()
}
