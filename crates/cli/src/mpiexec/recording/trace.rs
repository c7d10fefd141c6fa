//! The events as a trace in the JSON form of the Trace Event Format, one a line.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use ferry_record::{Event, Happening, Message, Reader, Totals};
use serde_json::{Value, json};

use super::profile::{KINDS, Profile};
use crate::mpiexec::plan::Plan;

/// Linux gives no process or thread an id this high.
const FIRST_SPARE_ID: u32 = 1 << 22;

/// Gives the number of events that the rings had no room for.
pub fn write(reader: &Reader, plan: &Plan, profile: &Profile, end: u64, out: &mut impl Write) -> io::Result<u64> {
    let (arrows, mut lost) = (Arrows::find(reader, profile.ranks())?, 0);
    let mut ids = Ids::default();
    let mut separator = "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n";
    let mut emit = |event: Value| {
        out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
        serde_json::to_writer(&mut *out, &event).map_err(io::Error::from)
    };
    for rank in 0..profile.ranks() as u32 {
        let (mut totals, mut events) = (reader.totals(rank as usize, end)?, reader.events(rank as usize)?);
        if totals.span.is_some() {
            let host = plan.layout.host_of(rank as usize);
            let threads = events.iter_mut().chain(&mut totals.unfinished).map(|event| &mut event.thread);
            [&mut totals.process].into_iter().chain(threads).for_each(|id| *id = ids.unique(host, *id));
            let place = if plan.hosts.len() > 1 { format!(" on {}", plan.hosts[host]) } else { String::new() };
            let track = Track { rank, place, totals: &totals, arrows: &arrows, start: profile.span.start };
            track.labels().into_iter().try_for_each(&mut emit)?;
            events.iter().try_for_each(|event| emit(track.slice(event)))?;
            totals.unfinished.iter().try_for_each(|call| emit(track.unfinished(call)))?;
            lost += totals.overwritten;
        }
    }
    out.write_all(b"\n]}\n").map(|()| lost)
}

/// Processes and threads keep their ids, unless one on another host has the same.
#[derive(Default)]
struct Ids {
    by_host: BTreeMap<(usize, u32), u32>,
    taken: BTreeSet<u32>,
}

impl Ids {
    fn unique(&mut self, host: usize, id: u32) -> u32 {
        let spare = FIRST_SPARE_ID + self.by_host.len() as u32;
        *self.by_host.entry((host, id)).or_insert_with(|| if self.taken.insert(id) { id } else { spare })
    }
}

struct Track<'a> {
    rank: u32,
    place: String,
    totals: &'a Totals,
    arrows: &'a Arrows,
    start: u64,
}

impl Track<'_> {
    fn labels(&self) -> [Value; 2] {
        let label = |name, args| json!({ "ph": "M", "pid": self.totals.process, "name": name, "args": args });
        [
            label("process_name", json!({ "name": format!("rank {}{}", self.rank, self.place) })),
            label("process_sort_index", json!({ "sort_index": self.rank })),
        ]
    }

    fn slice(&self, &Event { thread, time, what }: &Event) -> Value {
        let mut slice = match what {
            Happening::Call { routine, end } => {
                let name = self.totals.routines.get(&routine).map(|routine| &routine.name);
                json!({ "cat": "call", "name": name, "dur": microseconds(time, end) })
            }
            Happening::Sent(message) => self.mark(["send", "to", "flow_out"], (self.rank, message.peer), message),
            Happening::Matched(message) => self.mark(["match", "from", "flow_in"], (message.peer, self.rank), message),
        };
        (slice["ph"], slice["ts"]) = ("X".into(), microseconds(self.start, time).into());
        (slice["pid"], slice["tid"]) = (self.totals.process.into(), thread.into());
        slice
    }

    fn unfinished(&self, call: &Event) -> Value {
        let mut slice = self.slice(call);
        slice["args"] = json!({ "unfinished": true });
        slice
    }

    /// One end of a message, as a slice of no length.
    fn mark(&self, [name, peer, flow]: [&str; 3], pair: (u32, u32), message: Message) -> Value {
        let mut args = json!({ peer: message.peer, "bytes": message.bytes });
        if !message.is_collective {
            args["tag"] = message.tag.into();
        }
        if let Some(named) = self.totals.communicators.iter().find(|named| named.id == message.communicator) {
            args["communicator"] = named.name.as_str().into();
        }
        let mut mark = json!({ "cat": KINDS[usize::from(message.is_collective)], "name": name, "dur": 0 });
        mark["args"] = args;
        if let Some(id) = self.arrows.id(pair, message.number) {
            (mark["bind_id"], mark[flow]) = (format!("{id:#x}").into(), true.into());
        }
        mark
    }
}

fn microseconds(from: u64, to: u64) -> f64 {
    to.saturating_sub(from) as f64 / 1000.0
}

/// The sends that the rings still hold, by sender and receiver. A match whose send is gone gets no arrow.
struct Arrows(BTreeMap<(u32, u32), Run>);

/// Messages with consecutive numbers, and so consecutive ids.
#[derive(Default)]
struct Run {
    first_number: u32,
    count: u32,
    first_id: u64,
}

impl Arrows {
    fn find(reader: &Reader, ranks: usize) -> io::Result<Self> {
        let mut runs = BTreeMap::new();
        for rank in 0..ranks {
            for event in reader.events(rank)? {
                let Happening::Sent(Message { peer, number, .. }) = event.what else { continue };
                let run = runs.entry((rank as u32, peer)).or_insert(Run { first_number: number, ..Run::default() });
                run.count = number.wrapping_sub(run.first_number).wrapping_add(1);
            }
        }
        let mut next_id = 1;
        for run in runs.values_mut() {
            (run.first_id, next_id) = (next_id, next_id + u64::from(run.count));
        }
        Ok(Self(runs))
    }

    fn id(&self, pair: (u32, u32), number: u32) -> Option<u64> {
        let run = self.0.get(&pair)?;
        let nth = number.wrapping_sub(run.first_number);
        (nth < run.count).then(|| run.first_id + u64::from(nth))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_id_on_two_hosts_is_told_apart() {
        let mut ids = Ids::default();
        let given = [(0, 7), (1, 7), (1, 8), (2, 7), (0, 7), (1, 7)].map(|(host, id)| ids.unique(host, id));
        assert_eq!(given, [7, FIRST_SPARE_ID + 1, 8, FIRST_SPARE_ID + 3, 7, FIRST_SPARE_ID + 1]);
    }
}
