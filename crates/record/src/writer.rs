//! A rank's side. Any thread may write at any time, and none waits for another.
//!
//! The reader comes only after the process has ended. `Release` merely keeps the stores in order, in case it is killed.

use std::cell::Cell;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ferry_os::Mapping;

use crate::layout::*;
use crate::{Event, Happening, Message, now};

pub struct Writer {
    mapping: Mapping,
    layout: Layout,
}

/// A call that is under way, until this is dropped.
pub struct Entered<'a> {
    writer: &'a Writer,
    caller: Caller,
    since: u64,
    /// `None` if too many calls are under way.
    open_call: Option<&'a [AtomicU64]>,
}

thread_local! {
    static THREAD: u32 = rustix::thread::gettid().as_raw_pid() as u32;
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
}

impl Writer {
    /// Takes what [`crate::Reader::address`] gave.
    pub fn open(address: &str, rank: usize, ranks: usize) -> io::Result<Self> {
        let [path, label, events] = address.split(',').collect::<Vec<_>>()[..] else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        // On another host, the path may lead to anything.
        if !fs::read_link(path)?.to_string_lossy().contains(label) {
            return Err(io::ErrorKind::NotFound.into());
        }
        let file = File::options().read(true).write(true).open(path)?;
        let layout = Layout::new(ranks, events.parse::<u32>().map_err(io::Error::other)? as usize);
        Ok(Self { mapping: Mapping::at(file.as_fd(), layout.offset_of(rank), layout.bytes_per_rank())?, layout })
    }

    fn word(&self, at: usize) -> &AtomicU64 {
        &self.mapping.long_words()[at]
    }

    fn row(&self, table: Table, nth: usize) -> &[AtomicU64] {
        &self.mapping.long_words()[table.row(nth)]
    }

    fn rows(&self, table: Table) -> impl Iterator<Item = &[AtomicU64]> {
        self.mapping.long_words()[table.all()].chunks(table.width)
    }

    /// `routine` is below [`MOST_ROUTINES`], and always has the same name.
    pub fn enter(&self, routine: u16, name: &str) -> Entered<'_> {
        let totals = self.row(ROUTINES, routine.into());
        if totals[0].load(Relaxed) == 0 {
            write_text(&totals[2..], name.as_bytes());
            if self.word(FIRST_ENTRY).compare_exchange(0, now(), Relaxed, Relaxed).is_ok() {
                self.word(PROCESS).store(std::process::id().into(), Relaxed);
            }
        }
        totals[0].fetch_add(1, Release);
        let caller = Caller { thread: THREAD.with(|id| *id), routine, is_nested: IS_IN_CALL.replace(true) };
        let open_call = self.rows(OPEN_CALLS).find(|row| claim(&row[0], caller.encode()));
        let since = now();
        open_call.inspect(|row| row[1].store(since, Release));
        Entered { writer: self, caller, since, open_call }
    }

    pub fn sent(&self, message: Message) {
        let kind = usize::from(message.is_collective);
        let count = |totals: &[AtomicU64]| {
            totals[0].fetch_add(1, Relaxed);
            totals[1].fetch_add(message.bytes, Relaxed);
        };
        count(&self.row(self.layout.receivers, message.peer as usize)[2 * kind..]);
        self.row(SIZES, kind)[size_class(message.bytes)].fetch_add(1, Relaxed);
        self.communicator(message.communicator).inspect(|row| count(&row[1..]));
        self.push_now(Happening::Sent(message));
    }

    pub fn matched(&self, message: Message) {
        self.push_now(Happening::Matched(message));
    }

    /// Its messages are counted from now on, if the table has room.
    pub fn name_communicator(&self, id: u64, name: &[u8]) {
        let row = self.communicator(id).or_else(|| self.rows(COMMUNICATORS).find(|row| claim(&row[0], id | 1)));
        row.inspect(|row| write_text(&row[3..], name));
    }

    fn communicator(&self, id: u64) -> Option<&[AtomicU64]> {
        let mut used = self.rows(COMMUNICATORS).take_while(|row| row[0].load(Relaxed) != 0);
        used.find(|row| row[0].load(Relaxed) == id | 1)
    }

    fn push_now(&self, what: Happening) {
        self.push(|| Event { thread: THREAD.with(|id| *id), time: now(), what });
    }

    fn push(&self, event: impl FnOnce() -> Event) {
        let events = self.layout.events;
        if events.rows == 0 {
            return;
        }
        let position = self.word(EVENTS_BEGUN).fetch_add(1, Relaxed);
        let row = self.row(events, position as usize % events.rows);
        row[0].store(0, Relaxed);
        row[1..].iter().zip(event().encode()).for_each(|(word, value)| word.store(value, Release));
        row[0].store(position + 1, Release);
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        let (Entered { writer, caller, since, open_call }, end) = (&*self, now());
        open_call.inspect(|row| row.iter().rev().for_each(|word| word.store(0, Release)));
        IS_IN_CALL.set(caller.is_nested);
        if !caller.is_nested {
            writer.row(ROUTINES, caller.routine.into())[1].fetch_add(end - since, Relaxed);
        }
        writer.word(LAST_EXIT).fetch_max(end, Relaxed);
        let what = Happening::Call { routine: caller.routine.into(), end };
        writer.push(|| Event { thread: caller.thread, time: *since, what });
    }
}

fn claim(word: &AtomicU64, value: u64) -> bool {
    // Partner: the last store to an open call's row, in `drop`.
    word.load(Relaxed) == 0 && word.compare_exchange(0, value, Acquire, Relaxed).is_ok()
}

/// Cuts it to fit, or fills up with zeros.
fn write_text(words: &[AtomicU64], text: &[u8]) {
    let mut bytes = text.iter().copied();
    for word in words {
        word.store(u64::from_ne_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0))), Relaxed);
    }
}
