//! Temporary device memory, cut from one allocation that is never freed. Freeing would stall all of the device's work.

use std::ops::Range;
use std::sync::Mutex;

use crate::{Context, lock};

const ARENA_BYTES: usize = 128 << 20;
const ALIGNMENT: usize = 256;

pub(crate) struct Arena {
    pub range: Range<usize>,
    /// In rising order.
    taken: Mutex<Vec<Range<usize>>>,
}

pub struct Scratch {
    arena: &'static Arena,
    start: usize,
}

impl Context {
    /// `None` if there is no room now. The first call takes the arena, if the device has room for that.
    pub fn scratch(&'static self, len: usize) -> Option<Scratch> {
        let len = Some(len).filter(|len| (1..=ARENA_BYTES).contains(len))?.next_multiple_of(ALIGNMENT);
        let arena = self.arena.get_or_init(|| {
            let start = self.entrance.within(|driver| driver.allocate(ARENA_BYTES)).ok()?;
            Some(Arena { range: start..start + ARENA_BYTES, taken: Mutex::default() })
        });
        let (arena, mut taken) = arena.as_ref().map(|arena| (arena, lock(&arena.taken)))?;
        let starts = std::iter::once(arena.range.start).chain(taken.iter().map(|block| block.end));
        let ends = taken.iter().map(|block| block.start).chain([arena.range.end]);
        let (at, (start, _)) = starts.zip(ends).enumerate().find(|(_, (start, end))| end - start >= len)?;
        taken.insert(at, start..start + len);
        Some(Scratch { arena, start })
    }

    /// Whether the byte is scratch memory.
    pub fn owns(&self, address: usize) -> bool {
        self.arena.get().and_then(Option::as_ref).is_some_and(|arena| arena.range.contains(&address))
    }
}

impl Scratch {
    pub fn start(&self) -> *mut u8 {
        self.start as *mut u8
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        lock(&self.arena.taken).retain(|block| block.start != self.start);
    }
}
