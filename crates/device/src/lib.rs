//! GPUs: which memory is theirs, and copies and kernels on streams of Ferry's own.
//!
//! Nothing is linked, and a driver is used only once the program has loaded it. [`Driver`](driver::Driver) is all that
//! differs between vendors.

mod context;
mod cuda;
mod driver;
mod kernel;
mod lane;
mod runs;
mod scratch;
mod sharing;

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

pub use context::{Context, Function, close_mappings};
pub use cuda::survey;
use driver::Driver;
pub use driver::{Allocation, Error, Gpu, Result};
use ferry_os::{FixedMemory, LoadWatch};
pub use kernel::{Direction, Kernel, Number, Operator};
pub use lane::{Lane, STAGE_BYTES};
pub use runs::Runs;
pub use scratch::Scratch;
pub use sharing::{Home, Import, KEY_BYTES, Key};

static WATCH: LoadWatch = LoadWatch::unsearched();
static LOADED: OnceLock<(cuda::Cuda, FixedMemory)> = OnceLock::new();

/// Whether all memory is known to be the host's. After a no, [`is_used`] tells.
#[inline(always)]
pub fn is_surely_unused() -> bool {
    WATCH.is_surely_absent()
}

/// Whether the program has loaded a driver.
pub fn is_used() -> bool {
    let adopt = |library| LOADED.get_or_init(|| (cuda::Cuda::new(library), FixedMemory::of_this_process()));
    LOADED.get().is_some() || !is_surely_unused() && WATCH.search(cuda::LIBRARY).map(adopt).is_some()
}

/// Whether the program has loaded a driver, or has a device to load one for.
pub fn is_available() -> bool {
    is_used() || cuda::DEVICE_FILES.iter().any(|file| std::path::Path::new(file).exists())
}

/// The allocation that holds a byte, unless the host may touch that directly. Ask [`is_used`] first.
pub fn locate(address: usize) -> Option<Allocation> {
    let (driver, fixed) = LOADED.get()?;
    if fixed.contains(address) { None } else { driver.describe(address).filter(|found| found.is_device) }
}

/// For an allocation that has been located.
fn driver() -> &'static dyn Driver {
    &LOADED.get().expect("a driver has described some memory").0
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
