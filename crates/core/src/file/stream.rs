//! The program's data as the bytes that the file holds, a dense chunk at a time.

use std::iter::Peekable;
use std::sync::Arc;

use ferry_datatype::{Buffer, Memory, Predefined, Target, TypeMap};

use super::sieving::byte_room;
use super::{Data, Datarep, Direction};
use crate::ensure;
use crate::error::Result;
use crate::types::Type;

/// Keeps the list of basic types in a chunk from outgrowing the chunk.
const LONGEST_BATCH: usize = 1 << 18;

/// Data that is dense and needs no conversion is its own one chunk. Any other goes through a stage.
pub(super) struct Stream<'a> {
    /// The program's buffer, which a write only reads.
    data: Target<'a>,
    datatype: &'a Arc<Type>,
    datarep: &'a Datarep,
    direction: Direction,
    stage_len: usize,
    /// In bytes of the file's representation.
    left: usize,
    /// Holds the chunk, if the data is staged.
    stage: Buffer,
    chunk_len: usize,
    /// The bytes of the chunk that have been moved.
    moved: usize,
    elements: Elements<'a>,
    /// The basic types in the chunk, if it is converted, with how many of each.
    batch: Vec<(Predefined, usize)>,
    native_done: usize,
    elements_done: usize,
}

struct Elements<'a> {
    map: Peekable<TypeMap<'a>>,
    /// How many have been taken of the map's next entry.
    taken: usize,
}

impl<'a> Stream<'a> {
    /// `len` is the length of the data in the file's representation.
    pub fn new(
        Data { buffer, datatype }: &'a mut Data,
        datarep: &'a Datarep,
        direction: Direction,
        len: usize,
        stage_len: usize,
    ) -> Self {
        let elements = Elements { map: datatype.map().type_map(buffer.source().count()).peekable(), taken: 0 };
        let (stage, batch) = (Buffer::default(), Vec::new());
        Self {
            data: buffer.target(),
            datatype,
            datarep,
            direction,
            stage_len,
            left: len,
            stage,
            chunk_len: 0,
            moved: 0,
            elements,
            batch,
            native_done: 0,
            elements_done: 0,
        }
    }

    /// The next bytes to write, or the room for the next to read. It is empty only at the end.
    pub fn pending(&mut self) -> Result<Target<'_>> {
        if self.moved == self.chunk_len && self.left > 0 {
            self.settle()?;
            self.next_chunk()?;
        }
        let chunk = if self.is_staged() { self.stage.target() } else { self.data.reborrow() };
        Ok(chunk.bytes(self.moved, self.chunk_len - self.moved).expect("the chunk has no gaps"))
    }

    pub fn advance(&mut self, len: usize) {
        self.moved += len;
    }

    /// Returns the bytes of the program's buffer that were read or written.
    pub fn finish(mut self) -> Result<usize> {
        self.settle().map(|()| self.native_done)
    }

    fn is_staged(&self) -> bool {
        self.datarep.converts() || !self.data.source().is_dense()
    }

    fn next_chunk(&mut self) -> Result<()> {
        let len = if self.datarep.converts() { self.next_batch()? } else { self.left.min(self.stage_len) };
        (self.stage, self.chunk_len) =
            if self.is_staged() { (byte_room(len)?, len) } else { (Buffer::default(), self.left) };
        self.left -= self.chunk_len;
        if self.direction == Direction::Write { self.copy(len) } else { Ok(()) }
    }

    /// Accounts for what was moved of the chunk, and gives the program what was read.
    fn settle(&mut self) -> Result<()> {
        let mut room = self.moved;
        for (basic, count) in &mut self.batch {
            let size = self.datarep.size_of_basic(*basic)?;
            let whole = (*count).min(room / size);
            (room, *count) = (if whole < *count { 0 } else { room - whole * size }, whole);
        }
        if self.direction == Direction::Read && self.moved > 0 {
            self.copy(self.moved)?;
        }
        let converted = self.batch.iter().map(|(basic, count)| basic.size() * count).sum();
        self.native_done += if self.datarep.converts() { converted } else { self.moved };
        self.elements_done += self.batch.drain(..).map(|(_, count)| count).sum::<usize>();
        (self.stage, self.chunk_len, self.moved) = (Buffer::default(), 0, 0);
        Ok(())
    }

    /// Takes whole elements until the stage is full. Returns their length in the file.
    fn next_batch(&mut self) -> Result<usize> {
        let (Elements { map, taken }, mut len) = (&mut self.elements, 0);
        while let Some(&(_, basic, repeat)) =
            map.peek().filter(|_| len < self.stage_len && self.batch.len() < LONGEST_BATCH)
        {
            let size = self.datarep.size_of_basic(basic)?;
            let count = (repeat - *taken).min((self.stage_len - len).div_ceil(size));
            match self.batch.last_mut() {
                Some((last, more)) if *last == basic => *more += count,
                _ => self.batch.push((basic, count)),
            }
            (len, *taken) = (len + count * size, (*taken + count) % repeat);
            map.next_if(|_| *taken == 0);
        }
        Ok(len)
    }

    /// Between the program's buffer and the first `len` bytes of the chunk.
    fn copy(&mut self, len: usize) -> Result<()> {
        let user = match self.datarep {
            Datarep::External32 => return self.copy_external32(),
            Datarep::User(user) => user,
            _ if self.is_staged() => return self.copy_native(len),
            _ => return Ok(()),
        };
        let elements = self.batch.iter().map(|(_, count)| count).sum();
        if let Some(convert) = if self.direction == Direction::Read { &user.read } else { &user.write } {
            let mut call =
                |items: Target<'_>| convert(items, self.datatype, self.elements_done, elements, self.stage.target());
            if self.data.memory() == Memory::Host {
                return call(self.data.reborrow());
            }
            let mut copy = self.data.source().host_copy()?;
            call(copy.target())?;
            if self.direction == Direction::Read {
                self.data.copy_from(copy.source());
            }
            return Ok(());
        }
        for &(basic, _) in &self.batch {
            let (name, is_native) = (basic.name(), self.datarep.size_of_basic(basic)? == basic.size());
            ensure!(is_native, Conversion, "{name} has another size in the file, but no conversion function");
        }
        self.copy_native(self.batch.iter().map(|(basic, count)| basic.size() * count).sum())
    }

    fn copy_native(&mut self, len: usize) -> Result<()> {
        match self.direction {
            Direction::Read => self.data.unpack_from(self.native_done, self.stage.source().items(0..len)),
            Direction::Write => self.data.source().pack_into(self.native_done, self.stage.target().items(0..len)),
        }
        Ok(())
    }

    fn copy_external32(&mut self) -> Result<()> {
        const SLICE: usize = 1024;
        let (mut native_at, mut external_at) = (self.native_done, 0);
        let (mut native, mut external) = (Vec::new(), Vec::new());
        for &(basic, count) in &self.batch {
            for values in (0..count).step_by(SLICE).map(|first| SLICE.min(count - first)) {
                native.resize(values * basic.size(), 0);
                external.resize(values * basic.external32_size(), 0);
                if self.direction == Direction::Read {
                    self.stage.source().pack(external_at, &mut external);
                    basic.from_external32(&external, &mut native);
                    self.data.unpack(native_at, &native);
                } else {
                    self.data.source().pack(native_at, &mut native);
                    basic.to_external32(&native, &mut external);
                    self.stage.target().unpack(external_at, &external);
                }
                (native_at, external_at) = (native_at + native.len(), external_at + external.len());
            }
        }
        Ok(())
    }
}
