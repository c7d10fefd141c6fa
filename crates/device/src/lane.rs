//! A stream with some pinned memory. Work is started on it, and then waited for.

use crate::driver::{Driver, Handle};
use crate::runs::TABLE_BYTES;
use crate::{Context, Function, Result, locate, lock};

pub const STAGE_BYTES: usize = 1 << 20;
/// Enough for 16 pipelines.
pub(crate) const SPARE_LANES: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Equipment {
    stream: Handle,
    /// Room for a table follows it.
    pub stage: usize,
    /// The table's copy on the device, made on first use.
    pub table: Option<usize>,
}

impl Equipment {
    pub fn new(driver: &dyn Driver) -> Result<Self> {
        let stage = driver.allocate_pinned(STAGE_BYTES + TABLE_BYTES)?;
        // SAFETY: it is host memory of that length, which nobody else has.
        unsafe { (stage as *mut u8).write_bytes(0, STAGE_BYTES) };
        Ok(Self { stream: driver.new_stream()?, stage, table: None })
    }
}

pub struct Lane {
    context: &'static Context,
    pub(crate) equipment: Equipment,
    is_busy: bool,
}

impl Context {
    /// Lends the lane that always exists, and waits for its work. Threads take turns, and `work` must not ask for it again.
    pub fn with_lane(&'static self, work: impl FnOnce(&mut Lane) -> Result<()>) -> Result<()> {
        let mut equipment = lock(&self.first_lane);
        let mut lane = std::mem::ManuallyDrop::new(Lane { context: self, equipment: *equipment, is_busy: false });
        let outcome = work(&mut lane).and(lane.wait());
        *equipment = lane.equipment;
        outcome
    }

    /// One to keep for a while, if there is any.
    pub fn spare_lane(&'static self) -> Option<Lane> {
        let (free, allowed) = &mut *lock(&self.spare_lanes);
        let equipment = free.pop().or_else(|| {
            *allowed = allowed.checked_sub(1)?;
            self.entrance.within(Equipment::new).ok()
        })?;
        Some(Lane { context: self, equipment, is_busy: false })
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // Whoever needed the outcome has waited before.
        if self.wait().is_ok() {
            lock(&self.context.spare_lanes).0.push(self.equipment);
        }
    }
}

impl Lane {
    pub fn context(&self) -> &'static Context {
        self.context
    }

    /// [`STAGE_BYTES`] of initialised memory, which the host and the device both reach.
    pub fn stage(&self) -> *mut u8 {
        self.equipment.stage as *mut u8
    }

    pub fn wait(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_busy) {
            return Ok(());
        }
        self.context.entrance.within(|driver| driver.wait(self.equipment.stream))
    }

    pub(crate) fn start(&mut self, work: impl FnOnce(&dyn Driver, Handle) -> Result<()>) -> Result<()> {
        self.is_busy = true;
        self.context.entrance.within(|driver| work(driver, self.equipment.stream))
    }

    /// # Safety
    /// The ranges must be apart, and valid until the lane has been waited for.
    pub unsafe fn copy(&mut self, to: usize, from: usize, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        let outcome = self.start(|driver, stream| unsafe { driver.copy(stream, to, from, len) });
        // A datatype joins allocations that happen to touch, and the driver refuses a copy that leaves one.
        let room = |address| locate(address).map_or(len, |allocation| allocation.range.end - address);
        match outcome.is_err().then(|| room(to).min(room(from))).filter(|&part| part < len) {
            // SAFETY: the caller's promise.
            Some(part) => unsafe {
                self.copy(to, from, part).and_then(|()| self.copy(to + part, from + part, len - part))
            },
            None => outcome,
        }
    }

    /// Runs a function of this context over `len` bytes.
    ///
    /// # Safety
    /// What the kernel touches must be aligned, within the context's reach, and valid until the lane has been waited for.
    pub unsafe fn launch(&mut self, function: Function, len: usize, arguments: [usize; 3]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.start(|driver, stream| unsafe { driver.launch(stream, function.handle, len / function.width, arguments) })
    }
}
