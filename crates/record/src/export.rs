//! Moving a rank's part from the record on its host to mpiexec's, in pieces: a position in words, and the words there.

use std::io;
use std::os::unix::fs::FileExt;

use crate::Reader;
use crate::layout::*;

const PIECE_WORDS: usize = 512;

impl Reader {
    /// Leaves out what is all zero. `clock_shift` turns this host's times into the importer's.
    pub fn export(&self, rank: usize, clock_shift: u64) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
        let (mut head, ring) = (self.read(rank, 0..SIZES.all().start)?, self.layout.events);
        (head[IS_IMPORTED], head[CLOCK_SHIFT]) = (1, clock_shift);
        let end = ring.all().start + head[EVENTS_BEGUN].min(ring.rows as u64) as usize * ring.width;
        let body = (head.len()..end).step_by(PIECE_WORDS).filter_map(move |at| {
            let words = self.read(rank, at..end.min(at + PIECE_WORDS));
            words.map(|words| words.iter().any(|&word| word != 0).then(|| piece(at, &words))).transpose()
        });
        // The head comes last, so that a part which is cut short shows no calls.
        Ok(body.chain([Ok(piece(0, &head))]))
    }

    pub fn import(&self, rank: usize, piece: &[u8]) -> io::Result<()> {
        let room = self.layout.bytes_per_rank() as u64;
        let place = piece.split_first_chunk().map(|(&at, bytes)| (u64::from_ne_bytes(at).saturating_mul(8), bytes));
        let fitting = place.filter(|(at, bytes)| at.saturating_add(bytes.len() as u64) <= room);
        let (at, bytes) = fitting.ok_or(io::ErrorKind::InvalidData)?;
        self.file.write_all_at(bytes, self.layout.offset_of(rank) + at)
    }

    pub fn is_imported(&self, rank: usize) -> bool {
        self.read(rank, IS_IMPORTED..IS_IMPORTED + 1).is_ok_and(|words| words == [1])
    }
}

fn piece(at: usize, words: &[u64]) -> Vec<u8> {
    [at as u64].iter().chain(words).flat_map(|word| word.to_ne_bytes()).collect()
}
