//! A stream with some pinned memory. Work is started on it, and then waited for.

use crate::driver::{Driver, Handle};
use crate::{Context, Direction, Function, Kernel, Result, lock};

pub const STAGE_BYTES: usize = 1 << 20;
/// Enough for 16 pipelines.
pub(crate) const SPARE_LANES: usize = 32;
/// Of the table that one kernel gets.
const ROWS: usize = 8192;
/// Up to so many runs, a copy for each takes fewer calls than a table and a kernel.
const FEW_RUNS: usize = 2;

type Row = [usize; 4];

#[derive(Clone, Copy)]
pub(crate) struct Equipment {
    stream: Handle,
    /// Room for a table follows it.
    pub stage: usize,
    /// The table's copy on the device, made on first use.
    table: Option<usize>,
}

impl Equipment {
    pub fn new(driver: &dyn Driver) -> Result<Self> {
        let stage = driver.allocate_pinned(STAGE_BYTES + size_of::<[Row; ROWS]>())?;
        // SAFETY: it is host memory of that length, which nobody else has.
        unsafe { (stage as *mut u8).write_bytes(0, STAGE_BYTES) };
        Ok(Self { stream: driver.new_stream()?, stage, table: None })
    }
}

pub struct Lane {
    context: &'static Context,
    equipment: Equipment,
    is_busy: bool,
}

/// `count` runs of `len` bytes, each `step` bytes after the last.
#[derive(Clone, Copy)]
pub struct Runs {
    pub address: usize,
    pub len: usize,
    pub count: usize,
    pub step: isize,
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

    fn start(&mut self, work: impl FnOnce(&dyn Driver, Handle) -> Result<()>) -> Result<()> {
        self.is_busy = true;
        self.context.entrance.within(|driver| work(driver, self.equipment.stream))
    }

    /// # Safety
    /// The ranges must be apart, and valid until the lane has been waited for.
    pub unsafe fn copy(&mut self, to: usize, from: usize, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.start(|driver, stream| unsafe { driver.copy(stream, to, from, len) })
    }

    /// Runs a function of this context over `len` bytes.
    ///
    /// # Safety
    /// What the kernel touches must be aligned, within the context's reach, and valid until the lane has been waited for.
    pub unsafe fn launch(&mut self, function: Function, len: usize, arguments: [usize; 3]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.start(|driver, stream| unsafe { driver.launch(stream, function.handle, len / function.width, arguments) })
    }

    /// Moves the first `len` bytes of the runs to or from `packed`.
    ///
    /// # Safety
    /// As for [`Lane::launch`], but for the alignment.
    pub unsafe fn transfer(
        &mut self,
        direction: Direction,
        mut runs: impl Iterator<Item = Runs>,
        mut packed: usize,
        mut len: usize,
    ) -> Result<()> {
        while len > 0 {
            // An earlier table may not have been read yet.
            self.wait()?;
            let table = (self.equipment.stage + STAGE_BYTES) as *mut Row;
            let (mut rows, mut covered, mut count) = (0, 0, 0);
            while covered < len && rows < ROWS {
                let next = runs.next().expect("the runs hold that many bytes");
                let wanted = next.count.min((len - covered).div_ceil(next.len));
                // SAFETY: the lane has room for so many rows, and is idle.
                unsafe { table.add(rows).write([covered, next.address, next.len, next.step as usize]) };
                (rows, covered, count) = (rows + 1, len.min(covered + wanted * next.len), count + wanted);
            }
            // SAFETY: the rows have been written, and the caller vouches for what they name.
            unsafe { self.by_table(direction, std::slice::from_raw_parts(table, rows), count, packed, covered)? };
            (packed, len) = (packed + covered, len - covered);
        }
        Ok(())
    }

    /// # Safety
    /// The table must be the lane's own. The rest is as for [`Lane::transfer`].
    unsafe fn by_table(
        &mut self,
        direction: Direction,
        table: &[Row],
        runs: usize,
        packed: usize,
        len: usize,
    ) -> Result<()> {
        let width = 1 << table.as_flattened().iter().fold(packed | len | 8, |bits, word| bits | word).trailing_zeros();
        if runs > FEW_RUNS
            && let Some(function) = self.context.function(Kernel::Move { direction, width })
            && let Some(on_device) = self.device_table()
        {
            // SAFETY: both tables have room, the width divides every address and length, and the caller vouches for those.
            unsafe {
                self.copy(on_device, table.as_ptr().addr(), size_of_val(table))?;
                return self.launch(function, len, [on_device, table.len(), packed]);
            }
        }
        for (nth, &[start, address, run, step]) in table.iter().enumerate() {
            let end = table.get(nth + 1).map_or(len, |next| next[0]);
            for (index, at) in (start..end).step_by(run).enumerate() {
                let places = (packed + at, address.wrapping_add(step.wrapping_mul(index)));
                let (to, from) = if direction == Direction::Pack { places } else { (places.1, places.0) };
                // SAFETY: the caller's promise.
                unsafe { self.copy(to, from, run.min(end - at))? };
            }
        }
        Ok(())
    }

    fn device_table(&mut self) -> Option<usize> {
        let allocate = || self.context.entrance.within(|driver| driver.allocate(size_of::<[Row; ROWS]>())).ok();
        self.equipment.table = self.equipment.table.or_else(allocate);
        self.equipment.table
    }
}
