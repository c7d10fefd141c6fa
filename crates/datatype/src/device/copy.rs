//! Copies between any two layouts, in any two kinds of memory.

use ferry_device::{Context, Direction, STAGE_BYTES};

use super::{Operand, Place, address_of, must, start};
use crate::memory::{Region, fits};
use crate::{BYTE, Buffer, Memory};

/// Of the temporary between two layouts that no one call joins.
const STEP: usize = 4 << 20;

/// # Safety
/// `from` must be readable, and `to` writable.
#[cold]
pub(crate) unsafe fn copy(to: Operand<'_>, from: Operand<'_>, len: usize) {
    assert!(fits(to.1, len, to.0.len) && fits(from.1, len, from.0.len), "copying beyond the end of the buffer");
    let runs = (address_of(to), address_of(from));
    if len == 0 || runs.0.is_some() && runs.0 == runs.1 {
        return;
    }
    // SAFETY: the caller's promise. Each lane is waited for, and kernels get packed bytes only of their own context.
    unsafe {
        match (Place::of(to, len), Place::of(from, len), runs) {
            (Place::Scattered, _, _) => each_run(to, len, |run, done| copy((run, 0), ahead(from, done), run.len)),
            (_, Place::Scattered, _) => each_run(from, len, |run, done| copy(ahead(to, done), (run, 0), run.len)),
            (Place::Host, Place::Device(context), _) => staged(context, Direction::Pack, from, on_host(to), len),
            (Place::Device(context), Place::Host, _) => staged(context, Direction::Unpack, to, on_host(from), len),
            (Place::Host, Place::Host, (Some(to), _)) => on_host(from).0.pack(from.1, to as *mut u8, len),
            (Place::Host, Place::Host, (_, Some(from))) => on_host(to).0.unpack(to.1, from as *const u8, len),
            // The driver's copies must not overlap.
            (_, _, (Some(one), Some(other))) if one.abs_diff(other) < len => relayed(to, from, len, len),
            (Place::Device(context), _, (Some(to), Some(from))) => {
                must(context.with_lane(|lane| lane.copy(to, from, len)))
            }
            (Place::Device(context), other, (_, Some(packed))) if other == Place::Device(context) => {
                must(context.with_lane(|lane| start(lane, Direction::Unpack, to, packed, len)))
            }
            (Place::Device(context), other, (Some(packed), _)) if other == Place::Device(context) => {
                must(context.with_lane(|lane| start(lane, Direction::Pack, from, packed, len)))
            }
            _ => relayed(to, from, len, STEP),
        }
    }
}

pub(super) fn ahead((region, offset): Operand<'_>, bytes: usize) -> Operand<'_> {
    (region, offset + bytes)
}

fn on_host((region, offset): Operand<'_>) -> Operand<'_> {
    (Region { datatype: region.datatype.in_memory(Memory::Host), ..region }, offset)
}

/// Gives each run of the first `len` bytes, with the bytes before it.
fn each_run(items: Operand<'_>, len: usize, mut visit: impl FnMut(Region<'_>, usize)) {
    let mut done = 0;
    for stride in items.0.datatype.strides(items.0.count, items.1) {
        for run in stride.runs() {
            let (start, part) = (items.0.base.wrapping_offset(run.offset), run.len.min(len - done));
            visit(Region::new(start, part, BYTE.in_memory(Memory::Device)), done);
            done += part;
            if done == len {
                return;
            }
        }
    }
}

/// Between a device and the host, through pinned memory. The direction is that of the device's items.
///
/// # Safety
/// As for [`copy`].
unsafe fn staged(context: &'static Context, direction: Direction, items: Operand<'_>, host: Operand<'_>, len: usize) {
    for done in (0..len).step_by(STAGE_BYTES) {
        let part = STAGE_BYTES.min(len - done);
        // SAFETY: the part fits the stage, which the host touches only while the lane is idle.
        must(context.with_lane(|lane| unsafe {
            if direction == Direction::Unpack {
                host.0.pack(host.1 + done, lane.stage(), part);
            }
            start(lane, direction, ahead(items, done), lane.stage().addr(), part)?;
            lane.wait()?;
            if direction == Direction::Pack {
                host.0.unpack(host.1 + done, lane.stage(), part);
            }
            Ok(())
        }));
    }
}

/// Through packed bytes that lie beside whichever side has gaps, `step` of them at a time.
///
/// # Safety
/// As for [`copy`].
unsafe fn relayed(to: Operand<'_>, from: Operand<'_>, len: usize, step: usize) {
    let beside = if address_of(from).is_none() { from.0 } else { to.0 };
    let mut relay = Buffer::on_device_of(beside, len.min(step), BYTE).unwrap_or_else(|| host_bytes(len.min(step)));
    for done in (0..len).step_by(step) {
        let (relay, part) = ((relay.target().0, 0), step.min(len - done));
        // SAFETY: the caller's promise.
        unsafe {
            copy(relay, ahead(from, done), part);
            copy(ahead(to, done), relay, part);
        }
    }
}

/// Like a `Vec`, it aborts when memory runs out.
pub(super) fn host_bytes(len: usize) -> Buffer {
    Buffer::scratch(len, BYTE).unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::new::<u8>()))
}
