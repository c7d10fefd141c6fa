//! mpiexec's side. It reads the file instead of mapping it, so that untouched pages never take memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::{AddAssign, Range};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileExt;

use ferry_os::Mapping;

use crate::layout::*;
use crate::{Event, Happening};

pub struct Reader {
    pub(crate) file: File,
    label: String,
    pub(crate) layout: Layout,
}

/// What a rank did over its whole life. Of two kinds of messages, the collective one comes second.
pub struct Totals {
    pub process: u32,
    /// From its first entry to MPI to its last exit. `None` if it never called MPI.
    pub span: Option<Range<u64>>,
    pub routines: BTreeMap<u32, RoutineTotal>,
    /// The calls that never returned. The other fields count them too.
    pub unfinished: Vec<Event>,
    pub sizes: [[u64; SIZE_CLASSES]; 2],
    pub sent_to: Vec<[Traffic; 2]>,
    pub communicators: Vec<Communicator>,
    /// The events that later ones took the place of.
    pub overwritten: u64,
}

pub struct RoutineTotal {
    pub name: String,
    pub calls: u64,
    pub nanoseconds: u64,
}

pub struct Communicator {
    pub id: u64,
    pub name: String,
    pub sent: Traffic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub messages: u64,
    pub bytes: u64,
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.messages = self.messages.saturating_add(other.messages);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl Reader {
    /// Each rank keeps its latest `events`.
    pub fn create(ranks: usize, events: u32) -> io::Result<Self> {
        let (label, layout) = (format!("ferry-record-{:x}", ferry_os::random_bits()?), Layout::new(ranks, events as _));
        let file = File::from(ferry_os::memory_file(&label)?);
        // This gives the file its length, or says why it cannot.
        Mapping::at(file.as_fd(), layout.offset_of(ranks), PAGE)?;
        Ok(Self { file, label, layout })
    }

    /// The most memory that a job's record can take, in bytes.
    pub fn footprint(ranks: usize, events: u32) -> u64 {
        (Layout::new(ranks, events as _).bytes_per_rank() as u64).saturating_mul(ranks as u64)
    }

    /// What [`crate::Writer::open`] takes, for as long as this process lives.
    pub fn address(&self) -> String {
        format!("/proc/{}/fd/{},{},{}", std::process::id(), self.file.as_raw_fd(), self.label, self.layout.events.rows)
    }

    pub(crate) fn read(&self, rank: usize, words: Range<usize>) -> io::Result<Vec<u64>> {
        let mut bytes = vec![[0; 8]; words.len()];
        self.file.read_exact_at(bytes.as_flattened_mut(), self.layout.offset_of(rank) + 8 * words.start as u64)?;
        Ok(bytes.into_iter().map(u64::from_ne_bytes).collect())
    }

    /// A call that never returned lasts until `end`.
    pub fn totals(&self, rank: usize, end: u64) -> io::Result<Totals> {
        let words = self.read(rank, 0..self.layout.receivers.all().end)?;
        let shifted = |time: u64| time.wrapping_add(words[CLOCK_SHIFT]);
        let rows = |table: Table| words[table.all()].chunks(table.width);
        let routine = |row: &[u64]| RoutineTotal { name: text(&row[2..]), calls: row[0], nanoseconds: row[1] };
        let named = |row: &[u64]| Communicator { id: row[0] & !1, name: text(&row[3..]), sent: traffic(&row[1..]) };
        let called = (0..).zip(rows(ROUTINES)).filter(|(_, row)| row[0] > 0);
        let first = words[FIRST_ENTRY];
        let mut totals = Totals {
            process: words[PROCESS] as u32,
            span: (first > 0).then(|| shifted(first)..shifted(words[LAST_EXIT].max(first))),
            routines: called.map(|(number, row)| (number, routine(row))).collect(),
            unfinished: Vec::new(),
            sizes: [0, 1].map(|kind| std::array::from_fn(|class| words[SIZES.row(kind)][class])),
            sent_to: rows(self.layout.receivers).map(|row| [traffic(row), traffic(&row[2..])]).collect(),
            communicators: rows(COMMUNICATORS).filter(|row| row[0] != 0).map(named).collect(),
            overwritten: words[EVENTS_BEGUN].saturating_sub(self.layout.events.rows as u64),
        };
        for row in rows(OPEN_CALLS).filter(|row| row[0] != 0 && row[1] != 0) {
            totals.add_unfinished(Caller::decode(row[0]), shifted(row[1]), end.max(shifted(row[1])));
        }
        Ok(totals)
    }

    /// Oldest first, where a call counts from its end.
    pub fn events(&self, rank: usize) -> io::Result<Vec<Event>> {
        let head = self.read(rank, 0..SIZES.all().start)?;
        let (ring, begun) = (self.layout.events, head[EVENTS_BEGUN]);
        let (kept, start) = (begun.min(ring.rows as u64), ring.all().start);
        let words = self.read(rank, start..start + kept as usize * ring.width)?;
        let event_at = |position: u64| {
            let row = &words[position as usize % ring.rows * ring.width..][..ring.width];
            row[1..].try_into().ok().filter(|_| row[0] == position + 1).map(Event::decode)
        };
        Ok((begun - kept..begun).filter_map(event_at).map(|event| event.shifted(head[CLOCK_SHIFT])).collect())
    }
}

impl Event {
    fn shifted(mut self, shift: u64) -> Self {
        self.time = self.time.wrapping_add(shift);
        if let Happening::Call { end, .. } = &mut self.what {
            *end = end.wrapping_add(shift);
        }
        self
    }
}

impl Totals {
    fn add_unfinished(&mut self, Caller { thread, routine, is_nested }: Caller, since: u64, end: u64) {
        let routine = u32::from(routine);
        if let (Some(total), Some(span)) = (self.routines.get_mut(&routine), &mut self.span) {
            total.nanoseconds += if is_nested { 0 } else { end - since };
            span.end = end;
            self.unfinished.push(Event { thread, time: since, what: Happening::Call { routine, end } });
        }
    }
}

fn traffic(words: &[u64]) -> Traffic {
    Traffic { messages: words[0], bytes: words[1] }
}

fn text(words: &[u64]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into()
}
