//! A member's agent: the handler that takes its requests and answers, in the order they were sent. That gives every
//! ordering that the standard can ask for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use ferry_datatype::{Run, Source, Target};
use ferry_engine::{Handler, Outlet, Peer};
use rustc_hash::FxHashMap;

use super::Status;
use super::origin::Origin;
use super::outbox::{Data, Outbox};
use super::record::{Action, Header, Strip};
use super::regions::Regions;
use crate::group::Group;
use crate::window::LockType;
use crate::window::control::{Control, Turn};

pub(super) struct Agent {
    group: Arc<Group>,
    control: Arc<Control>,
    status: Arc<Status>,
    pub regions: Regions,
    pub links: FxHashMap<u32, Link>,
    /// The ranks that have got output since the engine last asked.
    ready: Vec<u32>,
    /// The origins on other hosts that wait for this member's lock.
    waiting: VecDeque<(u32, Turn)>,
}

#[derive(Default)]
pub(super) struct Link {
    pub origin: Origin,
    pub out: Outbox,
    /// Whether the engine knows of the output.
    is_ready: bool,
    /// The start of a record or an element, whose rest has yet to come.
    cut: Vec<u8>,
    /// The action of the record that is being streamed in, and what is left of its run.
    stream: Option<(Action, Run)>,
    /// Memory that the rank has named, that is not attached, and that it has yet to hear of.
    stray: Option<Run>,
}

/// What serving one link's records needs.
struct Server<'a> {
    rank: u32,
    link: &'a mut Link,
    regions: &'a Regions,
    control: &'a Control,
    status: &'a Status,
    /// Those that concern other links too.
    lock_actions: Vec<Action>,
}

impl Agent {
    pub fn new(group: Arc<Group>, control: Arc<Control>, status: Arc<Status>, regions: Regions) -> Self {
        let (links, ready, waiting) = Default::default();
        Self { group, control, status, regions, links, ready, waiting }
    }

    /// `change` may add output.
    #[inline(always)]
    pub fn with_link<R>(&mut self, rank: u32, change: impl FnOnce(&mut Link) -> R) -> R {
        self.serve(
            rank,
            #[inline(always)]
            |server| change(server.link),
        )
    }

    #[inline(always)]
    fn serve<R>(&mut self, rank: u32, work: impl FnOnce(&mut Server<'_>) -> R) -> R {
        let Self { regions, control, status, .. } = self;
        let link = self.links.entry(rank).or_default();
        let mut server = Server { rank, link, regions, control, status, lock_actions: Vec::new() };
        let result = work(&mut server);
        if !server.link.out.is_empty() && !std::mem::replace(&mut server.link.is_ready, true) {
            self.ready.push(rank);
        }
        if !server.lock_actions.is_empty() {
            let actions = server.lock_actions;
            self.serve_locks(rank, actions);
        }
        result
    }

    /// For an action that has no answer, and need not follow any operation.
    pub fn tell(&mut self, rank: u32, action: Action) {
        self.with_link(rank, |link| Header::plain(action).write(&mut link.out));
    }

    #[inline(never)]
    fn serve_locks(&mut self, rank: u32, actions: Vec<Action>) {
        let control = self.control.clone();
        for action in actions {
            match action {
                Action::Lock(lock_type) => self.waiting.push_back((rank, control.ask(lock_type, control.own()))),
                Action::Unlock(lock_type) => _ = control.unlock(lock_type, control.own()),
                Action::TryLockHost => {
                    let held = control.try_lock_all();
                    let refusal = (held < control.len()).then_some(Run { offset: 0, len: 0 });
                    refusal.inspect(|_| self.unlock_host(held));
                    self.with_link(rank, |link| answer(refusal, 0).write(&mut link.out));
                }
                Action::UnlockHost => self.unlock_host(control.len()),
                _ => {}
            }
        }
        control.set_agent_waits(!self.waiting.is_empty());
        while let Some((origin, _)) = self.waiting.pop_front_if(|(_, turn)| control.has_come(*turn)) {
            self.with_link(origin, |link| answer(None, 0).write(&mut link.out));
        }
    }

    fn unlock_host(&mut self, held: usize) {
        for place in 0..held {
            self.control.unlock(LockType::Shared, place).inspect(|&rank| self.tell(rank as u32, Action::Nudge));
        }
    }
}

#[inline(always)]
fn answer(objection: Option<Run>, data: usize) -> Header {
    let mut header = Header { data, is_streamed: true, ..Header::plain(Action::Answer) };
    objection.inspect(|&run| header.strips.push(Strip::of(run)));
    header
}

impl Server<'_> {
    /// Returns what is left: less than a record or an element.
    #[inline(never)]
    fn take_in<'b>(&mut self, mut bytes: &'b [u8]) -> &'b [u8] {
        while !bytes.is_empty() {
            if let Some((action, run)) = self.link.stream {
                let len =
                    if run.len <= bytes.len() { run.len } else { bytes.len() - bytes.len() % action.element_size() };
                if len == 0 {
                    break;
                }
                self.store(action, run.offset, &bytes[..len]);
                self.advance_stream(len);
                bytes = &bytes[len..];
                continue;
            }
            let Some((header, rest)) = Header::read(bytes) else { break };
            let Some((data, rest)) = rest.split_at_checked(if header.is_streamed { 0 } else { header.data }) else {
                break;
            };
            self.begin(&header, data);
            bytes = rest;
        }
        bytes
    }

    #[inline(always)]
    fn begin(&mut self, header: &Header, data: &[u8]) {
        let offset = header.strips.first().map(|strip| strip.offset);
        match header.action {
            Action::Answer => {
                offset.inspect(|&address| self.status.marks[self.rank as usize].object(address));
                self.link.stream = Some((Action::Answer, Run { offset: 0, len: header.data }));
                self.advance_stream(0);
            }
            action if header.is_streamed && !header.fetches => {
                self.link.stream = offset.map(|offset| (action, Run { offset, len: header.data }))
            }
            Action::Copy | Action::Update { .. } | Action::Swap => self.access(header, data),
            action => {
                if matches!(action, Action::Flush | Action::Unlock(_)) {
                    // As after direct stores. Partner: the loads of the member's program.
                    std::sync::atomic::fence(Release);
                    answer(self.link.stray.take(), 0).write(&mut self.link.out);
                }
                if action != Action::Flush {
                    self.lock_actions.push(action);
                }
            }
        }
    }

    #[inline(never)]
    fn access(&mut self, request: &Header, data: &[u8]) {
        let Link { out, stray, .. } = self.link;
        let parts = self.regions.resolve(&request.strips).map_err(|run| stray.get_or_insert(run)).ok();
        if request.fetches {
            answer(stray.take(), parts.as_ref().map_or(0, |parts| parts.len)).write(out);
        }
        let Some(parts) = &parts else { return };
        let _latch = (request.action != Action::Copy).then(|| self.control.latch_own());
        if request.fetches && request.is_streamed {
            parts.each().for_each(|part| out.lend(Data::Window(part.clone()), 0..part.size()));
        } else if request.fetches {
            parts.gather(Target::of(out.append(parts.len)), 0);
        }
        parts.apply(request.action, Source::of(data));
    }

    #[inline(always)]
    fn store(&mut self, action: Action, offset: isize, bytes: &[u8]) {
        if action == Action::Answer {
            let (mut result, offset) = self.link.origin.next_room(bytes.len());
            return result.unpack(offset, bytes);
        }
        let strips = [Strip::of(Run { offset, len: bytes.len() })].into();
        self.access(&Header { strips, ..Header::plain(action) }, bytes);
    }

    #[inline(always)]
    fn advance_stream(&mut self, len: usize) {
        let Link { stream, origin, out, .. } = self.link;
        let Some((_, run)) = stream else { return };
        *run = Run { offset: run.offset + len as isize, len: run.len - len };
        if let Some((Action::Answer, _)) = stream.take_if(|(_, run)| run.len == 0) {
            origin.end_answer(out, &self.status.marks[self.rank as usize]);
        }
    }
}

impl Handler for Agent {
    fn deliver(&mut self, rank: u32, bytes: &[u8]) {
        if self.status.is_broken() {
            return;
        }
        self.serve(rank, |server| {
            let mut joined = std::mem::take(&mut server.link.cut);
            let rest = if joined.is_empty() {
                server.take_in(bytes)
            } else {
                joined.extend_from_slice(bytes);
                server.take_in(&joined)
            };
            if !rest.is_empty() {
                server.link.cut = rest.to_vec();
            }
        })
    }

    fn destination(&mut self, rank: u32, len: usize) -> Option<Target<'_>> {
        let link = self.links.get_mut(&rank).filter(|link| link.cut.is_empty())?;
        match link.stream.filter(|(_, run)| len <= run.len)? {
            (Action::Answer, _) => {
                let (result, offset) = link.origin.next_room(0);
                result.bytes(offset, len)
            }
            (Action::Copy, run) => self.regions.resolve(&[Strip::of(Run { len, ..run })]).ok()?.dense(),
            _ => None,
        }
    }

    fn stored(&mut self, rank: u32, len: usize) {
        self.serve(rank, |server| {
            if let Some((Action::Answer, _)) = server.link.stream {
                server.link.origin.next_room(len);
            }
            server.advance_stream(len);
        })
    }

    fn next_ready(&mut self) -> Option<(Peer, u32)> {
        self.ready.pop().map(|rank| (self.group.peer(rank as usize), rank))
    }

    fn send(&mut self, rank: u32, outlet: Outlet<'_>) -> Option<()> {
        let Some(Link { origin, out, is_ready, .. }) = self.links.get_mut(&rank) else { return Some(()) };
        while !out.is_empty() {
            let sent = out.send(outlet);
            origin.resume(out, &self.status.marks[rank as usize]);
            sent?;
        }
        if !origin.has_backlog() {
            out.shrink();
        }
        *is_ready = false;
        Some(())
    }

    fn abandon(&mut self) {
        self.links.clear();
        self.status.is_broken.store(true, Release); // Partner: `Status::is_broken`.
    }
}
