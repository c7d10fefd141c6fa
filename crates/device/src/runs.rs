//! Packing and unpacking: by a kernel, or by the device's copy engines.
//!
//! The engines serve any process at once. A kernel waits for those of the program, and where processes share a device, for
//! a switch of contexts that takes about 140 µs. So the engines get whatever they do nearly as fast.

use crate::{Direction, Kernel, Lane, Result, STAGE_BYTES};

/// Of the table that one kernel gets.
const ROWS: usize = 8192;
pub(crate) const TABLE_BYTES: usize = size_of::<[Row; ROWS]>();
/// Up to so many runs, a copy for each takes fewer calls than a table and a kernel.
const FEW_RUNS: usize = 2;
/// An engine takes a call for each row, and about 5 ns for each run. That is lost in the copy of a long one.
const ENGINE_ROWS: usize = 4;
const ENGINE_RUNS: usize = 8192;
const LONG_RUN: usize = 256;
/// NVIDIA's driver gives a shorter copy of one run to the device's cores.
const SHORTEST_FOR_ENGINE: usize = 32 << 10;

/// As [`Kernel::Move`] reads it.
type Row = [usize; 4];

/// `count` runs of `len` bytes, each `step` bytes after the last.
#[derive(Clone, Copy)]
pub struct Runs {
    pub address: usize,
    pub len: usize,
    pub count: usize,
    pub step: isize,
}

/// Each row's whole runs and then its part of one, with their places in the `len` packed bytes.
fn pieces(table: &[Row], len: usize) -> impl Iterator<Item = (usize, Runs)> {
    let ends = table.iter().skip(1).map(|next| next[0]).chain([len]);
    let cut = |(&[start, address, run, step], end): (&Row, usize)| {
        let (count, rest) = ((end - start) / run, (end - start) % run);
        let whole = Runs { address, len: run, count, step: step as isize };
        [(start, whole), (end - rest, Runs { address: whole.start_of(count), len: rest, count: 1, ..whole })]
    };
    table.iter().zip(ends).flat_map(cut).filter(|(_, runs)| runs.len * runs.count > 0)
}

impl Runs {
    fn start_of(self, nth: usize) -> usize {
        self.address.wrapping_add_signed(self.step.wrapping_mul(nth as isize))
    }

    fn is_ascending(self) -> bool {
        (self.len as isize..=i32::MAX as isize).contains(&self.step)
    }
}

impl Direction {
    /// The target, and the source.
    fn order<T>(self, packed: T, runs: T) -> (T, T) {
        if self == Direction::Pack { (packed, runs) } else { (runs, packed) }
    }
}

impl Lane {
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
        let suits_engines = packed.wrapping_sub(self.equipment.stage) < STAGE_BYTES
            && table.len() <= ENGINE_ROWS
            && runs <= ENGINE_RUNS.max(len / LONG_RUN)
            && pieces(table, len).all(|(_, runs)| runs.count == 1 || runs.is_ascending());
        let width = 1 << table.as_flattened().iter().fold(packed | len | 8, |bits, word| bits | word).trailing_zeros();
        if !suits_engines
            && runs > FEW_RUNS
            && let Some(function) = self.context().function(Kernel::Move { direction, width })
            && let Some(on_device) = self.device_table()
        {
            // SAFETY: both tables have room, the width divides every address and length, and the caller vouches for those.
            unsafe {
                self.copy(on_device, table.as_ptr().addr(), size_of_val(table))?;
                return self.launch(function, len, [on_device, table.len(), packed]);
            }
        }
        for (nth, (at, runs)) in pieces(table, len).enumerate() {
            // SAFETY: the caller's promise. The engines' few rows leave the rest of the table's room free.
            unsafe {
                if !suits_engines || self.by_engine(direction, runs, packed + at, nth).is_none() {
                    for index in 0..runs.count {
                        let (to, from) = direction.order(packed + at + index * runs.len, runs.start_of(index));
                        self.copy(to, from, runs.len)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// `None` if a plain copy does as well, or the driver refuses.
    ///
    /// # Safety
    /// As for [`Lane::transfer`]. The packed bytes are in the stage, and this is the `nth` piece of a table for the engines.
    unsafe fn by_engine(&mut self, direction: Direction, runs: Runs, packed: usize, nth: usize) -> Option<()> {
        const HALF: usize = SHORTEST_FOR_ENGINE / 2;
        const { assert!(HALF + 2 * ENGINE_ROWS * (HALF + 64) <= TABLE_BYTES) };
        let spare = self.equipment.stage + STAGE_BYTES + HALF + nth * (HALF + 64);
        let mut copy = |packed, items, len, count| {
            let (to, from) = direction.order(packed, items);
            // SAFETY: the caller's promise.
            self.start(|driver, stream| unsafe { driver.copy_runs(stream, to, from, len, count) }).ok()
        };
        if runs.count > 1 {
            return copy((packed, runs.len), (runs.address, runs.step as usize), runs.len, runs.count);
        }
        (direction == Direction::Unpack && (2..SHORTEST_FOR_ENGINE).contains(&runs.len)).then_some(())?;
        // It becomes two runs if its second half lies elsewhere. Of an odd length, the last two bytes go likewise.
        let (half, last_two) = (runs.len / 2, (runs.len % 2 == 1).then_some((runs.len - 2, 1, spare + HALF)));
        [(0, half, spare)].into_iter().chain(last_two).try_for_each(|(at, len, spare)| {
            // SAFETY: both are the lane's pinned memory, and no copy under way reads this part of the spare room.
            unsafe { (spare as *mut u8).copy_from_nonoverlapping((packed + at + len) as *const u8, len) };
            copy((packed + at, spare - packed - at), (runs.address + at, len), len, 2)
        })
    }

    fn device_table(&mut self) -> Option<usize> {
        let allocate = || self.context().entrance.within(|driver| driver.allocate(TABLE_BYTES)).ok();
        self.equipment.table = self.equipment.table.or_else(allocate);
        self.equipment.table
    }
}
