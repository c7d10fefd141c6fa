//! One rank's access to a region: run by run, or where runs are short and close, through a buffer that spans them.

use ferry_datatype::{BYTE, Buffer, Datatype, Run, Target};

use super::Direction;
use super::disk::Disk;
use super::hints::Hints;
use super::region::{Region, Stretch};
use crate::error::Result;

/// Copying this many bytes costs about as much as a system call.
const CALL_BYTES: usize = 4096;

pub(super) struct Sieve<'a> {
    disk: &'a Disk,
    direction: Direction,
    /// How much of the file to look at in one go.
    reach: usize,
    is_allowed: bool,
}

impl<'a> Sieve<'a> {
    pub fn new(disk: &'a Disk, direction: Direction, hints: &Hints) -> Self {
        let (reach, switch) = match direction {
            Direction::Read => (hints.read_sieve, hints.sieves_reads),
            Direction::Write => (hints.write_sieve, hints.sieves_writes),
        };
        Self { disk, direction, reach, is_allowed: switch.is_on() }
    }

    /// Moves bytes to or from the start of the region, inside [`Disk::guarded`]. Returns the bytes moved,
    /// which are too few only at the end of the file.
    pub fn transfer(&self, region: &mut Region, mut data: Target<'_>) -> Result<usize> {
        let (mut done, total) = (0, data.len());
        while done < total && region.len > 0 {
            let (moved, at_end) = self.step(region, data.reborrow().items(done..total))?;
            region.advance(moved);
            done += moved;
            if at_end {
                break;
            }
        }
        Ok(done)
    }

    /// Returns the bytes moved, and whether it met the end of the file.
    fn step(&self, region: &Region, mut data: Target<'_>) -> Result<(usize, bool)> {
        let first = region.first_run(data.len());
        if first.len >= data.len().min(self.reach) {
            return self.run_by_run([first].into_iter(), data);
        }
        let stretch = region.stretch(data.len(), first.offset.saturating_add_unsigned(self.reach));
        let (span, runs) = (stretch.span(), stretch.strides.iter().map(|stride| stride.count).sum::<usize>());
        let is_unsafe = || self.direction == Direction::Write && self.disk.has_unlocked_writers();
        if !self.is_allowed || runs <= 2 || span.len() / runs > CALL_BYTES || is_unsafe() {
            return self.run_by_run(stretch.runs(), data);
        }
        let mut window = byte_room(span.len())?;
        let present = self.disk.read(span.start, window.target())?;
        match self.direction {
            Direction::Write => {
                window.target().items(present..span.len()).copy_from(Buffer::zeroed(span.len() - present)?.source());
                placed(window.target(), span.start, &Datatype::of_strides(&stretch.strides)?).copy_from(data.source());
                self.disk.write(span.start, window.source()).map(|()| (stretch.len, false))
            }
            Direction::Read => {
                let at_end = present < span.len();
                let Stretch { strides, len } =
                    if at_end { region.stretch(stretch.len, span.start + present as isize) } else { stretch };
                data.copy_from(placed(window.target(), span.start, &Datatype::of_strides(&strides)?).source());
                Ok((len, at_end))
            }
        }
    }

    fn run_by_run(&self, runs: impl Iterator<Item = Run>, mut data: Target<'_>) -> Result<(usize, bool)> {
        let mut done = 0;
        for Run { offset, len } in runs {
            let piece = data.split_off(len);
            let moved = match self.direction {
                Direction::Read => self.disk.read(offset, piece)?,
                Direction::Write => self.disk.write(offset, piece.source()).map(|()| len)?,
            };
            done += moved;
            if moved < len {
                return Ok((done, true));
            }
        }
        Ok((done, false))
    }
}

pub(super) fn byte_room(len: usize) -> Result<Buffer> {
    Ok(Buffer::scratch(len, BYTE)?)
}

/// The runs within a copy of the file from offset `start`.
pub(super) fn placed<'a>(window: Target<'a>, start: isize, runs: &'a Datatype) -> Target<'a> {
    window.cast(-start, 1, runs).expect("the runs are in the window")
}
