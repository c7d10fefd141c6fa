//! Items in a GPU's memory. Their datatype says only that the driver must be asked, and that tells the rest.
//!
//! Everything here has finished when it returns, except a [`Pipeline`]'s work.

mod copy;
mod pipeline;
mod reduce;
mod sharing;

pub(crate) use copy::copy;
use ferry_device::{Allocation, Context, Direction, Lane, Runs, locate};
pub(crate) use pipeline::Pipeline;
pub(crate) use reduce::reduce;
pub use sharing::Export;

use crate::memory::Region;
use crate::{Datatype, Memory};

/// With the packed offset at which the work starts.
pub(crate) type Operand<'a> = (Region<'a>, usize);

/// The driver takes addresses in ranges of at least so many bytes, which a shorter item cannot straddle.
const LEAST_DEVICE_RANGE: isize = 2 << 20;
const FEW_STRIDES: usize = 16;

impl Memory {
    /// Where `count` items at `base` lie. A device is made ready, and checked.
    pub fn of(base: *const u8, count: usize, datatype: &Datatype) -> ferry_device::Result<Memory> {
        let at = |offset: isize| locate(base.addr().wrapping_add_signed(offset));
        let among = |most| datatype.strides(1, 0).take(most).find_map(|runs| at(runs.offset).or(at(runs.end() - 1)));
        let found = match datatype.span(count).filter(|&(_, span)| span > 0 && ferry_device::is_used()) {
            None => None,
            Some((lowest, _)) if datatype.is_dense(count) => at(lowest),
            // Absolute addresses may name any number of allocations.
            Some(_) if base.is_null() => among(usize::MAX),
            // Programs also give them relative to one of those.
            Some((lowest, span)) => at(lowest)
                .or_else(|| at(lowest.wrapping_add_unsigned(span - 1)))
                .or_else(|| (datatype.true_extent() > LEAST_DEVICE_RANGE).then(|| among(FEW_STRIDES))?),
        };
        found.map_or(Ok(Memory::Host), |allocation| allocation.context()?.check().map(|()| Memory::Device))
    }
}

/// A transfer that is under way cannot be given up, since its peer would take wrong data. So this ends the job.
fn must<T>(outcome: ferry_device::Result<T>) -> T {
    outcome.unwrap_or_else(|error| std::panic::panic_any(error))
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Host,
    Device(&'static Context),
    /// The runs lie in different places.
    Scattered,
}

impl Place {
    fn holding(allocation: Option<&Allocation>) -> Place {
        allocation.map_or(Place::Host, |allocation| Place::Device(must(allocation.context())))
    }

    /// Of the first `len` bytes, which are at least one.
    fn of((region, offset): Operand<'_>, len: usize) -> Place {
        if region.memory() == Memory::Host {
            return Place::Host;
        }
        let (lowest, span) = region.datatype.span(region.count).expect("the items were located once");
        let first = region.base.addr().wrapping_add_signed(lowest);
        let mut latest = locate(first);
        let holds = |found: &Option<Allocation>, address| found.as_ref().is_some_and(|it| it.range.contains(&address));
        let mut place = Place::holding(latest.as_ref());
        if region.run_start().is_some() || holds(&latest, first + span - 1) {
            return place;
        }
        let (mut agreed, mut covered) = (None, 0);
        for runs in strides((region, offset)) {
            for address in [runs.address, runs.address.wrapping_add_signed(runs.step * (runs.count - 1) as isize)] {
                if !holds(&latest, address) {
                    latest = locate(address);
                    place = Place::holding(latest.as_ref());
                }
                if *agreed.get_or_insert(place) != place {
                    return Place::Scattered;
                }
            }
            covered += runs.len * runs.count;
            if covered >= len {
                break;
            }
        }
        place
    }

    fn context(self) -> Option<&'static Context> {
        if let Place::Device(context) = self { Some(context) } else { None }
    }
}

impl Region<'_> {
    /// The context of the device that holds all the items.
    pub(crate) fn context(self) -> Option<&'static Context> {
        if self.len == 0 { None } else { Place::of((self, 0), self.len).context() }
    }
}

/// The address of the first byte, if the data is one run.
fn address_of((region, offset): Operand<'_>) -> Option<usize> {
    Some(region.run_start()?.addr() + offset)
}

fn strides((region, offset): Operand<'_>) -> impl Iterator<Item = Runs> {
    region.datatype.strides(region.count, offset).map(move |stride| Runs {
        address: region.base.addr().wrapping_add_signed(stride.offset),
        len: stride.len,
        count: stride.count,
        step: stride.step,
    })
}

/// Starts moving `len` bytes between items of the lane's context and packed bytes.
///
/// # Safety
/// Both must be valid for that until the lane has been waited for, and the packed bytes within the context's reach.
unsafe fn start(
    lane: &mut Lane,
    direction: Direction,
    items: Operand<'_>,
    packed: usize,
    len: usize,
) -> ferry_device::Result<()> {
    // SAFETY: the caller's promise.
    unsafe { lane.transfer(direction, strides(items), packed, len) }
}
