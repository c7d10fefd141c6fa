//! A note goes ahead of each message, with the sender's clock, type signature and calling line.
//!
//! Notes have their message's source and tag, so they pair up with receives in the order of posting. Cancelled sends
//! and concurrent threads break that order. From then on a rank's notes are *loose*, and serve only to carry clocks.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::Datatype;
use ferry_engine::Envelope;
use rustc_hash::{FxHashMap, FxHashSet};

use super::clock::Clock;
use super::post::{self, Stream, Wire, wire};
use super::report::Site;
use super::typed::{TYPE_ADVICE, Typed};
use super::wildcards::Wildcard;
use super::{Lifetime, Operation, Ran, State, Visit};
use crate::comm::Comm;
use crate::p2p::Selector;
use crate::progress::{Endpoint, Route};
use crate::request::Request;
use crate::status::{Numbered, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendMode {
    Other,
    Synchronous,
    Ready,
}

pub struct Outgoing {
    route: Route,
    mode: SendMode,
    typed: Typed,
    is_noted: bool,
    /// The receiver's entry in this rank's clock at the start.
    heard: u64,
}

impl Outgoing {
    pub fn new(comm: &Comm, route: Route, mode: SendMode, typed: Typed) -> Self {
        Self { route, mode, typed, is_noted: comm.ties.is_none(), heard: 0 }
    }

    pub(super) fn has_heard_back(&self, clock: &Clock) -> bool {
        !self.is_noted || clock.of(self.route.peer.index()) > self.heard
    }
}

pub struct Incoming {
    /// Or the handle of a message that a matched probe has claimed.
    from: Result<Selector, i64>,
    /// With the bytes that it has room for. `None` for a matched probe.
    into: Option<(Datatype, usize)>,
    is_noted: bool,
    posting: u64,
}

impl Incoming {
    pub fn new(comm: &Comm, selector: Selector, into: Option<(Datatype, usize)>) -> Self {
        Self { from: Ok(selector), into, is_noted: comm.ties.is_none(), posting: 0 }
    }

    pub fn claimed(message: i64, into: (Datatype, usize)) -> Self {
        Self { from: Err(message), into: Some(into), is_noted: true, posting: 0 }
    }
}

pub(super) struct Note {
    pub site: Site,
    pub clock: Clock,
    pub tag: i32,
    pub is_synchronous: bool,
    is_ready: bool,
    /// The sender comes after more than its clock shows.
    is_in_doubt: bool,
    typed: Typed,
}

wire!(Note { site, clock, tag, is_synchronous, is_ready, is_in_doubt, typed });

/// A receive that has yet to get its note.
pub(super) struct Posted {
    pub site: Site,
    /// Counts all postings.
    pub posting: u64,
    /// The pattern and the call that chose the message, which may be a probe's.
    pub chosen_by: (Envelope, Site),
    tick: u64,
    endpoint: &'static Endpoint,
    stream: Stream,
    into: Option<(Datatype, usize)>,
    request: Option<Request>,
}

/// A pattern's context, source and tag, and the posting.
type Key = (u64, i32, i32, u64);

#[derive(Default)]
pub(super) struct Messages {
    posted: BTreeMap<Key, Posted>,
    postings: u64,
    claimed: FxHashMap<i64, Note>,
    /// The ranks that have sent loose notes.
    loose: FxHashSet<usize>,
    /// Such a send shows that its receive was posted, which no clock tells the sender.
    has_sent_synchronously: bool,
    /// The message that the latest probe found, and that probe.
    probed: Option<(Envelope, (Envelope, Site))>,
    pub wildcards: VecDeque<Wildcard>,
}

impl Operation {
    pub(super) fn posting(&self) -> u64 {
        self.receives.as_ref().map_or(0, |receives| receives.posting)
    }

    fn stream(&self) -> Stream {
        if self.lifetime == Lifetime::Partitioned { Stream::Plans } else { Stream::Exact }
    }

    fn key(&self) -> Option<Key> {
        let Envelope { context, source, tag } = self.stream().beside(self.receives.as_ref()?.from.ok()?.pattern);
        Some((context, source, tag, self.posting()))
    }
}

fn take_note(endpoint: &Endpoint, message: Envelope, stream: Stream) -> Option<Note> {
    endpoint.lock().engine.take_whole(&stream.beside(message)).map(|bytes| Note::decode(&bytes))
}

fn envelope_of(pattern: Envelope, status: Status) -> Option<Envelope> {
    let message = Envelope { source: status.source.number(), tag: status.tag.number(), ..pattern };
    (!status.cancelled && message.source >= 0 && message.tag >= 0).then_some(message)
}

impl Visit {
    /// For a probe that has found a message, and left it.
    pub fn probed(self, Selector { endpoint, pattern, .. }: Selector, status: Status) {
        let Some(message) = envelope_of(pattern, status) else { return };
        self.checker.with(|state| {
            state.messages.probed = Some((message, (pattern, self.site)));
            // The notes of receives that have matched come first.
            state.pair_earlier(message, Stream::Exact, u64::MAX, self);
            let note = endpoint.lock().engine.look_at_whole(&Stream::Exact.beside(message)).map(Note::decode);
            note.inspect(|note| state.clock.merge(&note.clock));
            state.drain(endpoint, message, Stream::Loose);
        });
    }

    /// Call it after `MPI_Cancel`.
    pub fn cancelled(self, request: Request) {
        self.checker.with(|state| {
            let Some(operation) = state.operations.of(request) else { return };
            self.checker.is_unsure.fetch_or(operation.sends.is_some(), Relaxed);
            let key = operation.key().filter(|_| state.runtime.requests.matched(request).is_none());
            key.and_then(|key| state.messages.posted.remove(&key));
        });
    }

    /// Call it before partitions are marked ready, and after they have been seen to arrive.
    pub fn partitions(self, request: Request) {
        self.checker.with(|state| {
            let Some(Operation { sends, receives, .. }) = state.operations.of(request) else { return };
            let sends = sends.as_ref().filter(|sends| sends.is_noted).map(|sends| (sends.route, sends.typed));
            if let Some(selector) = receives.as_ref().and_then(|receives| receives.from.ok()) {
                state.drain(selector.endpoint, selector.pattern, Stream::Partitions);
            }
            sends.inspect(|&(route, typed)| {
                state.send_note(route, Stream::Partitions, SendMode::Other, typed, self.site)
            });
        });
    }
}

impl State {
    pub(super) fn post_messages(&mut self, operation: &mut Operation, visit: Visit) {
        let (stream, site) = (operation.stream(), operation.site);
        if let Some(Outgoing { route, mode, typed, is_noted, heard }) = &mut operation.sends {
            self.is_in_the_dark |= !*is_noted;
            let is_loose = visit.checker.is_unsure.fetch_or(self.is_in_the_dark, Relaxed) || self.is_in_the_dark;
            if *is_noted {
                *heard = self.clock.of(route.peer.index());
                let stream = if is_loose && stream == Stream::Exact { Stream::Loose } else { stream };
                self.send_note(*route, stream, *mode, *typed, site);
            }
        }
        let Some(Incoming { from: Ok(Selector { endpoint, pattern, .. }), into, is_noted, posting }) =
            &mut operation.receives
        else {
            return;
        };
        self.is_in_the_dark |= !*is_noted;
        self.messages.postings += 1;
        *posting = self.messages.postings;
        let probe = self.messages.probed.take_if(|(message, _)| pattern.accepts(message)).map(|(_, probe)| probe);
        let (chosen_by, into, tick) = (probe.unwrap_or((*pattern, site)), into.clone(), visit.tick);
        let posted =
            Posted { site, posting: *posting, chosen_by, tick, endpoint, stream, into, request: operation.request };
        self.messages.posted.extend(operation.key().map(|key| (key, posted)));
    }

    fn send_note(&mut self, route: Route, stream: Stream, mode: SendMode, typed: Typed, site: Site) {
        let is_in_doubt = self.is_in_doubt();
        let is_ready = mode == SendMode::Ready && !is_in_doubt && !self.messages.has_sent_synchronously;
        let is_synchronous = mode == SendMode::Synchronous;
        self.messages.has_sent_synchronously |= is_synchronous;
        let (clock, tag) = (self.clock.clone(), route.envelope.tag);
        let note = Note { site, clock, tag, is_synchronous, is_ready, is_in_doubt, typed };
        post::send(Route { envelope: stream.beside(route.envelope), ..route }, &note.encode());
    }

    /// Call it once the operation has its request.
    pub(super) fn name_receive(&mut self, operation: &Operation) {
        let posted = operation.key().and_then(|key| self.messages.posted.get_mut(&key));
        posted.into_iter().for_each(|posted| posted.request = operation.request);
    }

    pub(super) fn withdraw_receive(&mut self, operation: &Operation) -> Option<Posted> {
        self.messages.posted.remove(&operation.key()?)
    }

    pub(super) fn finish_messages(&mut self, operation: &Operation, ran: &Ran, visit: Visit) {
        if let Some(Outgoing { route, mode: SendMode::Synchronous, is_noted: true, .. }) = operation.sends {
            self.catch_up_with(route.peer);
        }
        let Some(Incoming { from, into, .. }) = &operation.receives else { return };
        let selector = match from {
            Ok(selector) => selector,
            Err(message) => {
                let note = self.messages.claimed.remove(message);
                return note.iter().zip(into).for_each(|(note, into)| self.check_types(note, into, operation.site));
            }
        };
        let message = ran.status.and_then(|status| envelope_of(selector.pattern, status));
        let note = self.withdraw_receive(operation).zip(message).and_then(|(posted, it)| self.pair(posted, it, visit));
        self.messages.claimed.extend(ran.message.zip(note));
        if operation.lifetime == Lifetime::Partitioned {
            self.drain(selector.endpoint, selector.pattern, Stream::Partitions);
        }
    }

    /// Catches up with all notes that have come.
    fn drain(&mut self, endpoint: &Endpoint, message: Envelope, stream: Stream) {
        let notes = std::iter::from_fn(|| take_note(endpoint, message, stream));
        let sender = notes.inspect(|note| self.clock.merge(&note.clock)).last().map(|note| note.site.rank);
        self.messages.loose.extend(sender.filter(|_| stream == Stream::Loose));
    }

    /// The receives that were posted before this one and accept the message have all matched, since it passed them.
    fn pair_earlier(&mut self, message: Envelope, stream: Stream, posting: u64, visit: Visit) {
        let Envelope { context, source, tag } = stream.beside(message);
        let patterns = [(source, tag), (source, Envelope::ANY), (Envelope::ANY, tag), (Envelope::ANY, Envelope::ANY)];
        let before =
            |(source, tag)| self.messages.posted.range((context, source, tag, 0)..(context, source, tag, posting));
        let mut earlier: Vec<_> = patterns.into_iter().flat_map(before).map(|(&key, _)| key).collect();
        earlier.sort_by_key(|key| key.3);
        for key in earlier {
            let Some(posted) = self.messages.posted.remove(&key) else { continue };
            let matched = posted.request.and_then(|request| self.runtime.requests.matched(request));
            let exact = Some((key.1, key.2)).filter(|&(source, tag)| source >= 0 && tag >= 0);
            match matched.or(exact) {
                Some((source, tag)) => _ = self.pair(posted, Envelope { source, tag, ..message }, visit),
                None => {
                    visit.checker.is_unsure.store(true, Relaxed);
                    self.messages.posted.insert(key, posted);
                }
            }
        }
    }

    /// Takes the note of the message that a receive has matched, and judges the two.
    fn pair(&mut self, posted: Posted, message: Envelope, visit: Visit) -> Option<Note> {
        let Posted { endpoint, stream, site, .. } = posted;
        let is_unsure = || visit.checker.is_unsure.load(Relaxed) && stream == Stream::Exact;
        if !is_unsure() {
            self.pair_earlier(message, stream, posted.posting, visit);
        }
        self.drain(endpoint, message, Stream::Loose);
        let note = take_note(endpoint, message, stream)?;
        self.clock.merge(&note.clock);
        if is_unsure() || stream == Stream::Exact && self.messages.loose.contains(&note.site.rank) {
            self.drain(endpoint, message, stream);
            return None;
        }
        let parties = [(note.site, "sends it in"), (site, "receives it in")];
        posted.into.iter().for_each(|into| self.check_types(&note, into, site));
        if let Some((_, room)) =
            posted.into.as_ref().filter(|(_, room)| stream == Stream::Plans && *room > note.typed.len)
        {
            let headline = format_args!("a partitioned message has {} bytes, and its receive {room}", note.typed.len);
            self.reports.fault(headline, &parties, "make partitions times count give the same size on both sides");
        }
        if note.is_ready && note.clock.of(site.rank) < posted.tick {
            let advice = "post the receive first and then tell the sender, by a message or a barrier; or use MPI_Send";
            self.reports.fault("a ready send may start before its receive is posted", &parties, advice);
        }
        if stream == Stream::Exact && !note.is_in_doubt {
            self.look_for_wildcard_race(&posted, message, &note);
        }
        Some(note)
    }

    fn check_types(&mut self, note: &Note, (datatype, room): &(Datatype, usize), site: Site) {
        let (sent, received) = (note.typed, Typed::of(datatype, note.typed.len.min(*room)));
        if sent.differs_from(received) {
            let headline = format_args!(
                "a message of {} bytes with tag {} is sent as {sent} and received as {received}",
                sent.len, note.tag
            );
            self.reports.fault(headline, &[(note.site, "sends it in"), (site, "receives it in")], TYPE_ADVICE);
        }
    }
}
