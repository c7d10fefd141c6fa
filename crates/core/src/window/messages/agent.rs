//! A member's agent: the handler that takes its requests and answers, in the order they were sent. That gives every
//! ordering that the standard can ask for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use ferry_datatype::{Run, Target};
use ferry_engine::{Handler, Outlet, Peer};
use ferry_os::prefetch;

use super::Status;
use super::line::{self, Content, Line};
use super::origin::{Goal, Marks, Origin};
use super::outbox::Outbox;
use super::record::{Action, Header};
use super::regions::Regions;
use super::server::{Server, Stream};
use crate::group::Group;
use crate::window::LockType;
use crate::window::control::{Control, Turn};

const MOST_WATCHED: usize = 8;
/// The polls after which an unused line is watched no longer.
const LONGEST_WATCH: u32 = 1 << 14;
/// Of bytes that arrive, these set out for this core together, rather than after their header has come.
const PREFETCHED: usize = 2048;

pub(super) struct Agent {
    group: Arc<Group>,
    control: Arc<Control>,
    status: Arc<Status>,
    pub regions: Regions,
    /// By rank.
    links: Box<[Option<Box<Link>>]>,
    /// The ranks that have links.
    pub known: Vec<u32>,
    /// Those that have got output since the engine last asked.
    ready: Vec<u32>,
    lock_actions: Vec<Action>,
    /// The origins on other hosts that wait for this member's lock.
    waiting: VecDeque<(u32, Turn)>,
    watched: Vec<Watch>,
    /// The latest origin that could have used its line.
    candidate: Option<u32>,
    line_answers: Outbox,
}

#[derive(Clone, Copy)]
struct Watch {
    rank: u32,
    place: usize,
    idle_polls: u32,
}

#[derive(Default)]
pub(super) struct Link {
    pub origin: Origin,
    pub out: Outbox,
    /// Whether the engine knows of the output.
    is_ready: bool,
    /// The start of a record or an element, whose rest has yet to come.
    cut: Vec<u8>,
    stream: Stream,
    stray: Option<Run>,
    /// The rank's place, if there are lines to and from it.
    place: Option<usize>,
    was_watched: bool,
    awaits_line: bool,
    /// The operations that may have left. A line must not overtake them.
    shipped: u64,
    /// Whether the output holds more than this member's own requests.
    has_answers: bool,
}

/// The way by which records came.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Messages,
    Line(Content),
}

impl Agent {
    pub fn new(group: Arc<Group>, control: Arc<Control>, status: Arc<Status>, regions: Regions) -> Self {
        let links = (0..group.size()).map(|_| None).collect();
        let (known, ready, lock_actions, waiting, watched, candidate, line_answers) = Default::default();
        Self {
            group,
            control,
            status,
            regions,
            links,
            known,
            ready,
            lock_actions,
            waiting,
            watched,
            candidate,
            line_answers,
        }
    }

    #[inline(always)]
    fn make_link(&mut self, rank: u32) {
        if self.links[rank as usize].is_none() {
            ferry_os::out_of_line(|| {
                let place = self.control.place_of(rank as usize).filter(|_| self.control.has_lines());
                self.links[rank as usize] = Some(Box::new(Link { place, ..Link::default() }));
                self.known.push(rank);
            });
        }
    }

    /// `change` may add output.
    #[inline(always)]
    pub fn with_link<R>(&mut self, rank: u32, change: impl FnOnce(&mut Link, &Marks, &Control) -> R) -> R {
        self.make_link(rank);
        let link = self.links[rank as usize].as_mut().expect("it has been made");
        let result = change(link, &self.status.marks[rank as usize], &self.control);
        if !link.is_ready && !link.out.is_empty() {
            link.is_ready = true;
            self.ready.push(rank);
        }
        result
    }

    /// The rank must have a link.
    #[inline(always)]
    fn serve<R>(&mut self, rank: u32, way: Way, work: impl FnOnce(&mut Server<'_>) -> R) -> R {
        let Self { regions, control, status, links, lock_actions, line_answers, .. } = self;
        let Link { origin, out, stream, stray, has_answers, .. } =
            &mut **links[rank as usize].as_mut().expect("it has been made");
        let (marks, stream) = (&status.marks[rank as usize], if way == Way::Messages { stream } else { &mut None });
        let (gathered, answers) =
            (out.gathered(), if way == Way::Line(Content::Requests) { line_answers } else { &mut *out });
        let result = work(&mut Server { regions, control, marks, origin, out: answers, stream, stray, lock_actions });
        if out.gathered() > gathered {
            *has_answers = true;
            self.with_link(rank, |_, _, _| ());
        }
        if !self.lock_actions.is_empty() {
            self.serve_locks(rank);
        }
        result
    }

    /// The rank that a flush of all has to wait for, if there is just one. Its line may then serve.
    pub fn only_unconfirmed(&self) -> Option<u32> {
        let mut unconfirmed = self.known.iter().filter(|&&rank| {
            let (link, marks) = (&self.links[rank as usize], &self.status.marks[rank as usize]);
            let Goal { sent, .. } = link.as_ref().map(|link| link.origin.latest).unwrap_or_default();
            marks.has_objection() || !marks.reached(Goal { sent, confirmed: sent })
        });
        unconfirmed.next().copied().filter(|_| unconfirmed.next().is_none())
    }

    /// For an action that has no answer, and need not follow any operation.
    pub fn tell(&mut self, rank: u32, header: Header<'_>) {
        self.with_link(rank, |link, _, _| header.write(&mut link.out));
    }

    #[inline(never)]
    fn serve_locks(&mut self, rank: u32) {
        let control = self.control.clone();
        for action in std::mem::take(&mut self.lock_actions) {
            match action {
                Action::Lock(lock_type) => self.waiting.push_back((rank, control.ask(lock_type, control.own()))),
                Action::Unlock(lock_type) => _ = control.unlock(lock_type, control.own()),
                Action::TryLockHost => {
                    let held = control.try_lock_all();
                    let refusal = (held < control.len()).then_some(Run { offset: 0, len: 0 });
                    refusal.inspect(|_| self.unlock_host(held));
                    self.tell(rank, Header::answer(refusal, 0));
                }
                Action::UnlockHost => self.unlock_host(control.len()),
                _ => {}
            }
        }
        control.set_agent_waits(!self.waiting.is_empty());
        while let Some((origin, _)) = self.waiting.pop_front_if(|(_, turn)| control.has_come(*turn)) {
            self.tell(origin, Header::answer(None, 0));
        }
    }

    fn unlock_host(&mut self, held: usize) {
        for place in 0..held {
            self.control
                .unlock(LockType::Shared, place)
                .inspect(|&rank| self.tell(rank as u32, Header::plain(Action::Nudge)));
        }
    }

    /// Takes the answers, if they have come in the line to this rank.
    #[inline(always)]
    pub fn look_for_answers(&mut self, rank: u32) -> bool {
        let Some(link) = self.links[rank as usize].as_mut().filter(|link| link.awaits_line) else { return true };
        let Some(line) = link.place.map(|place| Line::to(&self.control, place)) else { return true };
        if !line.holds(Content::Answers) {
            return false;
        }
        link.awaits_line = false;
        let mut room = [0; _];
        let answers = line.read(&mut room);
        self.serve(rank, Way::Line(Content::Answers), |server| server.take_in(answers));
        true
    }

    #[inline(always)]
    fn look_for_requests(&mut self, rank: u32, place: usize) -> bool {
        let has_requests = Line::from(&self.control, place).holds(Content::Requests);
        if has_requests {
            self.serve_line(rank, place);
        }
        has_requests
    }

    #[inline(never)]
    fn serve_line(&mut self, rank: u32, place: usize) {
        let mut room = [0; _];
        let requests = Line::from(&self.control, place).read(&mut room);
        self.serve(rank, Way::Line(Content::Requests), |server| server.take_in(requests));
        let (answers, len) = self.line_answers.take_short();
        Line::from(&self.control, place).write(Content::Answers, answers, len);
    }

    /// Whatever lies in the lines was sent before the bytes that have come.
    #[inline(never)]
    fn catch_up_with_lines(&mut self, rank: u32, place: usize, was_watched: bool) {
        self.look_for_answers(rank);
        if was_watched && self.look_for_requests(rank, place) {
            // The origin has waited in vain, so this member no longer polls.
            self.watched.retain(|watch| watch.rank != rank);
            Line::from(&self.control, place).set_watched(false);
        }
    }

    #[cold]
    fn watch(&mut self, rank: u32) {
        let is_new = self.watched.len() < MOST_WATCHED && self.watched.iter().all(|watch| watch.rank != rank);
        if let Some(Link { place: Some(place), was_watched, .. }) =
            self.links[rank as usize].as_deref_mut().filter(|_| is_new)
        {
            *was_watched = true;
            self.watched.push(Watch { rank, place: *place, idle_polls: 0 });
            Line::from(&self.control, *place).set_watched(true);
        }
    }
}

impl Link {
    /// The line to the target, if that watches it.
    #[inline(always)]
    pub fn watched_line<'a>(&self, control: &'a Control) -> Option<Line<'a>> {
        self.place.map(|place| Line::to(control, place)).filter(|line| line.is_watched())
    }

    /// Asks for word that all operations are done, unless that is on its way.
    #[inline(always)]
    pub fn ask_for_confirmation(&mut self, marks: &Marks) {
        let Goal { sent, confirmed } = self.origin.latest;
        if confirmed < sent {
            self.origin.push_plain(Action::Flush, &mut self.out, marks);
        }
    }

    /// Sends the output in the line, if it and its answers fit and nothing else is on its way.
    #[inline(always)]
    pub fn try_line(&mut self, marks: &Marks, control: &Control) -> bool {
        let fits = |len| (1..=line::ROOM).contains(&len);
        let is_alone =
            !self.has_answers && marks.reached(Goal { sent: self.origin.latest.sent, confirmed: self.shipped });
        let suits = fits(self.out.gathered()) && fits(self.origin.owed) && is_alone && !self.awaits_line;
        let Some(line) = suits.then(|| self.watched_line(control)).flatten() else { return false };
        let (requests, len) = self.out.take_short();
        line.write(Content::Requests, requests, len);
        (self.shipped, self.awaits_line) = (self.origin.latest.sent, true);
        true
    }
}

impl Handler for Agent {
    fn deliver(&mut self, rank: u32, bytes: &[u8]) -> bool {
        prefetch::lines(bytes.as_ptr(), bytes.len().min(PREFETCHED), prefetch::for_reading);
        if self.status.is_broken() {
            return false;
        }
        let (mut joined, place, was_watched, awaits_line) = self.with_link(rank, |link, _, _| {
            (std::mem::take(&mut link.cut), link.place, link.was_watched, link.awaits_line)
        });
        if let Some(place) = place.filter(|_| was_watched || awaits_line) {
            self.catch_up_with_lines(rank, place, was_watched);
        }
        let bytes = if joined.is_empty() {
            bytes
        } else {
            joined.extend_from_slice(bytes);
            &joined
        };
        let (rest, answered) = self.serve(rank, Way::Messages, |server| (server.take_in(bytes), server.out.gathered()));
        if !rest.is_empty() {
            self.with_link(rank, |link, _, _| link.cut = rest.to_vec());
        }
        let suits_line = place.is_some() && bytes.len() <= line::ROOM && (1..=line::ROOM).contains(&answered);
        self.candidate = suits_line.then_some(rank).or(self.candidate);
        suits_line
    }

    #[inline(always)]
    fn poll(&mut self) -> Option<bool> {
        self.candidate.take().inspect(|&rank| self.watch(rank));
        let mut has_served = false;
        for at in (0..self.watched.len()).rev() {
            let Watch { rank, place, idle_polls } = self.watched[at];
            let is_used = self.look_for_requests(rank, place);
            (self.watched[at].idle_polls, has_served) =
                (if is_used { 0 } else { idle_polls + 1 }, has_served | is_used);
            if idle_polls == LONGEST_WATCH {
                Line::from(&self.control, self.watched.swap_remove(at).place).set_watched(false);
            }
        }
        (!self.watched.is_empty()).then_some(has_served)
    }

    fn destination(&mut self, rank: u32, len: usize) -> Option<Target<'_>> {
        let link = self.links[rank as usize].as_mut().filter(|link| link.cut.is_empty())?;
        match link.stream.filter(|(_, run)| len <= run.len)? {
            (Action::Answer, _) => {
                let (result, offset) = link.origin.next_room(0);
                result.bytes(offset, len)
            }
            (Action::Copy, run) => self.regions.find(run)?.bytes(0, len),
            _ => None,
        }
    }

    fn stored(&mut self, rank: u32, len: usize) {
        self.make_link(rank);
        self.serve(rank, Way::Messages, |server| {
            if let Some((Action::Answer, _)) = server.stream {
                server.origin.next_room(len);
            }
            server.advance_stream(len);
        })
    }

    #[inline(always)]
    fn next_ready(&mut self) -> Option<(Peer, u32)> {
        self.ready.pop().map(|rank| (self.group.peer(rank as usize), rank))
    }

    fn send(&mut self, rank: u32, outlet: Outlet<'_>) -> Option<()> {
        let Some(link) = &mut self.links[rank as usize] else { return Some(()) };
        while !link.out.is_empty() {
            link.shipped = link.origin.latest.sent;
            let sent = link.out.send(outlet);
            link.origin.resume(&mut link.out, &self.status.marks[rank as usize]);
            sent?;
        }
        if !link.origin.has_backlog() {
            link.out.shrink();
        }
        (link.is_ready, link.has_answers) = (false, false);
        Some(())
    }

    fn abandon(&mut self) {
        self.known.drain(..).for_each(|rank| self.links[rank as usize] = None);
        self.watched.clear();
        self.status.is_broken.store(true, Release); // Partner: `Status::is_broken`.
        self.status.marks.iter().flat_map(|marks| &marks.alarms).for_each(|alarm| alarm.ring(u64::MAX));
    }
}
