//! Acting on the records that come from one member.

use std::sync::atomic::Ordering::Release;

use ferry_datatype::{Run, Source, Target};

use super::origin::{Marks, Origin};
use super::outbox::{Data, Outbox};
use super::record::{Action, Header, Runs};
use super::regions::{self, Regions};
use crate::window::control::Control;

/// The action of a record that is being streamed in, and what is left of its run.
pub(super) type Stream = Option<(Action, Run)>;

pub(super) struct Server<'a> {
    pub regions: &'a Regions,
    pub control: &'a Control,
    pub marks: &'a Marks,
    pub origin: &'a mut Origin,
    pub out: &'a mut Outbox,
    pub stream: &'a mut Stream,
    /// Memory that the member has named, that is not attached, and that it has yet to hear of.
    pub stray: &'a mut Option<Run>,
    /// These concern other members too, and are left to the caller.
    pub lock_actions: &'a mut Vec<Action>,
}

impl Server<'_> {
    /// Returns what is left: less than a record or an element.
    #[inline(never)]
    pub fn take_in<'b>(&mut self, mut bytes: &'b [u8]) -> &'b [u8] {
        while !bytes.is_empty() {
            if self.stream.is_some() {
                let len @ 1.. = self.continue_stream(bytes) else { break };
                bytes = &bytes[len..];
                continue;
            }
            let Some((header, rest)) = Header::read(bytes) else { break };
            if let (Action::Answer, Runs::One(objection)) = (header.action, header.runs) {
                self.marks.object(objection.offset);
            }
            bytes = match (rest.split_at_checked(header.data), header.runs) {
                (Some((data, rest)), _) => {
                    self.serve(header, data);
                    rest
                }
                (None, _) if !header.is_streamed => break,
                (None, runs) => {
                    let offset = if let Runs::One(run) = runs { run.offset } else { 0 };
                    *self.stream = Some((header.action, Run { offset, len: header.data }));
                    rest
                }
            };
        }
        bytes
    }

    #[inline(always)]
    fn serve(&mut self, header: Header<'_>, data: &[u8]) {
        match header.action {
            Action::Answer => {
                if !data.is_empty() {
                    self.store_answer(data);
                }
                self.origin.end_answer(self.out, self.marks);
            }
            Action::Copy | Action::Update { .. } | Action::Swap => self.access(header, data),
            action => {
                if matches!(action, Action::Flush | Action::Unlock(_)) {
                    Header::answer(self.stray.take(), 0).write(self.out);
                    std::sync::atomic::fence(Release); // Partner: whoever hears from the origin next.
                }
                if action != Action::Flush {
                    self.lock_actions.push(action);
                }
            }
        }
    }

    #[inline(always)]
    fn store_answer(&mut self, data: &[u8]) {
        let (mut result, offset) = self.origin.next_room(data.len());
        result.unpack(offset, data);
    }

    #[inline(always)]
    fn access(&mut self, request: Header<'_>, data: &[u8]) {
        let found = if let Runs::One(run) = request.runs { self.regions.find(run) } else { None };
        let Some(items) = found.filter(|_| !(request.fetches && request.is_streamed)) else {
            return self.access_parts(request, data);
        };
        let _latch = (request.action != Action::Copy).then(|| self.control.latch_own());
        if request.fetches {
            Header::answer(self.stray.take(), items.len()).write(self.out);
            items.source().pack(0, self.out.append(items.len()));
        }
        regions::apply(request.action, Source::of(data), items);
    }

    #[inline(never)]
    fn access_parts(&mut self, request: Header<'_>, data: &[u8]) {
        let parts = self.regions.resolve(request.runs).map_err(|run| self.stray.get_or_insert(run)).ok();
        if request.fetches {
            Header::answer(self.stray.take(), parts.as_ref().map_or(0, |parts| parts.len)).write(self.out);
        }
        let Some(parts) = &parts else { return };
        let _latch = (request.action != Action::Copy).then(|| self.control.latch_own());
        if request.fetches && request.is_streamed {
            parts.each().for_each(|part| self.out.lend(Data::Window(part.clone()), 0..part.size()));
        } else if request.fetches {
            parts.gather(Target::of(self.out.append(parts.len)));
        }
        parts.apply(request.action, Source::of(data));
    }

    /// Tells how many of the bytes it took.
    #[inline(never)]
    fn continue_stream(&mut self, bytes: &[u8]) -> usize {
        let Some((action, run)) = *self.stream else { return 0 };
        let len = run.len.min(bytes.len() - bytes.len() % action.element_size());
        if action == Action::Answer {
            self.store_answer(&bytes[..len]);
        } else if len > 0 {
            self.access(Header { runs: Runs::One(Run { len, ..run }), ..Header::plain(action) }, &bytes[..len]);
        }
        self.advance_stream(len);
        len
    }

    pub fn advance_stream(&mut self, len: usize) {
        let Some((_, run)) = self.stream else { return };
        *run = Run { offset: run.offset + len as isize, len: run.len - len };
        if let Some((Action::Answer, _)) = self.stream.take_if(|(_, run)| run.len == 0) {
            self.origin.end_answer(self.out, self.marks);
        }
    }
}
