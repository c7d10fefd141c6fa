//! A long message's way between a device and a transport. The transport works on one piece of pinned memory while
//! the device works on the other.

use std::ops::Range;

use ferry_device::{Direction, Lane, STAGE_BYTES};

use super::{must, start};
use crate::Source;
use crate::memory::Region;

/// A shorter piece takes longer to start than to move.
const SHORTEST_PIECE: usize = 128 << 10;
const PIECES: usize = 8;

/// For one pass over the same items, which must outlive it.
pub(crate) struct Pipeline {
    /// The host's, and the device's.
    pieces: [Piece; 2],
    step: usize,
    /// Whether the host's piece holds bytes that the items lack.
    has_unwritten: bool,
}

struct Piece {
    lane: Lane,
    /// The packed bytes that its stage holds, or soon will.
    bytes: Range<usize>,
}

impl Pipeline {
    /// `None` if the items are not all on one device, or its lanes are taken.
    pub fn new(items: Region<'_>) -> Option<Self> {
        let context = items.context()?;
        let piece = || Some(Piece { lane: context.spare_lane()?, bytes: 0..0 });
        let step = (items.len / PIECES).next_power_of_two().clamp(SHORTEST_PIECE, STAGE_BYTES);
        Some(Self { pieces: [piece()?, piece()?], step, has_unwritten: false })
    }

    /// The first of the wanted bytes, in host memory.
    ///
    /// # Safety
    /// The items must be readable, and hold these bytes, which are at least one.
    pub unsafe fn read(&mut self, items: Region<'_>, wanted: Range<usize>) -> Source<'_> {
        let step = self.step;
        let fetch = |piece: &mut Piece, from: usize| {
            piece.bytes = from..wanted.end.min(from + step);
            let stage = piece.lane.stage().addr();
            // SAFETY: the caller's promise. The stage has room, and no source refers to it now.
            must(unsafe { start(&mut piece.lane, Direction::Pack, (items, from), stage, piece.bytes.len()) });
        };
        if !self.pieces[0].bytes.contains(&wanted.start) {
            self.pieces.swap(0, 1);
            let [now, next] = &mut self.pieces;
            if !now.bytes.contains(&wanted.start) {
                fetch(now, wanted.start);
            }
            fetch(next, now.bytes.end);
            must(now.lane.wait());
        }
        let Piece { lane, bytes } = &self.pieces[0];
        // SAFETY: the lane is idle, and stays so while the pipeline is borrowed.
        unsafe {
            Source::from_raw(lane.stage().add(wanted.start - bytes.start), bytes.end.min(wanted.end) - wanted.start)
        }
    }

    /// # Safety
    /// The items must be writable, and hold these bytes.
    pub unsafe fn write(&mut self, items: Region<'_>, mut offset: usize, mut data: &[u8]) {
        while !data.is_empty() {
            let bytes = &self.pieces[0].bytes;
            if !self.has_unwritten || bytes.end != offset || bytes.len() == self.step {
                // SAFETY: the caller's promise.
                unsafe { self.hand_over(items) };
                (self.pieces[0].bytes, self.has_unwritten) = (offset..offset, true);
            }
            let Piece { lane, bytes } = &mut self.pieces[0];
            let part =
                data.split_off(..data.len().min(self.step - bytes.len())).expect("it is no longer than the data");
            // SAFETY: the lane is idle, and its stage has room.
            unsafe { crate::copy::dense(part.as_ptr(), lane.stage().add(bytes.len()), part.len()) };
            (bytes.end, offset) = (bytes.end + part.len(), offset + part.len());
        }
    }

    /// Gives the host's piece to the device if it has something to write, and takes the other back.
    ///
    /// # Safety
    /// The items are those of the writes.
    unsafe fn hand_over(&mut self, items: Region<'_>) {
        if std::mem::take(&mut self.has_unwritten) {
            let Piece { lane, bytes } = &mut self.pieces[0];
            // SAFETY: those writes vouched for the items.
            must(unsafe { start(lane, Direction::Unpack, (items, bytes.start), lane.stage().addr(), bytes.len()) });
        }
        self.pieces.swap(0, 1);
        must(self.pieces[0].lane.wait());
    }

    /// # Safety
    /// The items are those of the writes, if there were any.
    pub unsafe fn finish(mut self, items: Region<'_>) {
        // SAFETY: the caller's promise.
        unsafe { self.hand_over(items) };
        must(self.pieces[1].lane.wait());
    }
}
