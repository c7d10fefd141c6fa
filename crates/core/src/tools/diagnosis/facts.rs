//! What a waiting rank says about itself: its stack, its unfinished operations, and the messages that nothing matches.

use std::sync::Arc;

use ferry_engine::{Envelope, Outstanding, Peer};
use ferry_pmi::diagnosis::{Frame, Item, Party, Role, Told, UNNUMBERED};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::collective::Call;
use crate::comm::Comm;
use crate::context::{ContextId, Lane};
use crate::name::Named;
use crate::object::Object;
use crate::progress::{Awaited, Engine};
use crate::runtime::Runtime;

/// Of operations, and of messages.
const MOST_TOLD: usize = 6;

/// The program's communicators by context.
pub(super) struct Directory<'a> {
    runtime: &'a Runtime,
    comms: FxHashMap<ContextId, Arc<Comm>>,
}

/// What `list` gives for each endpoint, less the checker's own.
pub(super) fn gather(runtime: &Runtime, list: impl Fn(&Engine) -> Vec<Outstanding>) -> Vec<Outstanding> {
    runtime
        .progress
        .endpoints_in_use()
        .iter()
        .flat_map(|endpoint| endpoint.visit(|| list(&endpoint.lock().engine)))
        .filter(|it| Lane::of(it.envelope.context) != Some(Lane::Check))
        .collect()
}

impl<'a> Directory<'a> {
    pub fn new(runtime: &'a Runtime, comms: Vec<Arc<Comm>>) -> Self {
        Self { runtime, comms: comms.into_iter().map(|comm| (comm.context(), comm)).collect() }
    }

    pub fn find(&self, envelope: &Envelope) -> Option<&Comm> {
        self.comms.get(&ContextId::of_lane(envelope.context)).map(|comm| &**comm)
    }

    pub fn name(&self, envelope: &Envelope) -> String {
        self.find(envelope).map_or("a window, a file or a communicator without a handle".into(), name_of)
    }

    fn item(&self, role: Role, party: Party, envelope: &Envelope) -> Item {
        let Envelope { context, tag, .. } = *envelope;
        let call = match Lane::of(context) {
            Some(Lane::PointToPoint) => None,
            Some(Lane::Collective | Lane::LocalCollective) => Some(Call::of_tag(tag).describe()),
            Some(Lane::Partitioned) => Some((UNNUMBERED, "a partitioned operation".into())),
            _ => Some((UNNUMBERED, "a collective step".into())),
        };
        let context = ContextId::of_lane(context).lane(Lane::PointToPoint);
        let tag = Some(tag).filter(|&tag| tag != Envelope::ANY);
        Item { role, party, context, comm: self.name(envelope), tag, call }
    }

    fn operation(&self, Outstanding { is_send, peer, envelope }: &Outstanding) -> Item {
        match is_send {
            true => self.item(Role::Sends, self.party(*peer), envelope),
            false => self.item(Role::Receives, self.source(envelope), envelope),
        }
    }

    fn party(&self, peer: Peer) -> Party {
        if self.runtime.process.is_guest(peer) { Party::Unknown } else { Party::Rank(peer.index()) }
    }

    fn source(&self, pattern: &Envelope) -> Party {
        let Ok(rank) = usize::try_from(pattern.source) else { return Party::Any };
        let group = self.find(pattern).and_then(|comm| match Lane::of(pattern.context) {
            Some(Lane::LocalCollective) => Some(comm.group()),
            Some(Lane::Survivors) if comm.is_inter() => None,
            _ => Some(comm.addressed()),
        });
        group.filter(|group| rank < group.size()).map_or(Party::Unknown, |group| self.party(group.peer(rank)))
    }

    fn awaited(&self, awaited: Awaited) -> Item {
        let envelope =
            |context: ContextId, lane, tag| Envelope { context: context.lane(lane), source: Envelope::ANY, tag };
        match awaited {
            Awaited::Message { pattern } => self.item(Role::Receives, self.source(&pattern), &pattern),
            Awaited::Step { context, member, tag } => {
                self.item(Role::Receives, self.party(member), &envelope(context, Lane::Collective, tag))
            }
            Awaited::Lock { context, target } => {
                self.item(Role::Locks, self.party(target), &envelope(context, Lane::PointToPoint, Envelope::ANY))
            }
        }
    }

    pub(super) fn operations(&self, waits: Vec<Awaited>) -> Vec<Told> {
        let mut unfinished = gather(self.runtime, |engine| engine.unfinished().collect());
        let (mut unreceived, mut calls) =
            (gather(self.runtime, |engine| engine.unreceived().collect()), FxHashSet::default());
        // Receives first, since a collective call is told of by one of its steps.
        unfinished.sort_by_key(|operation| operation.is_send);
        unfinished.retain(|Outstanding { envelope, .. }| match Lane::of(envelope.context) {
            Some(Lane::PointToPoint) => true,
            _ => calls.insert((envelope.context, envelope.tag)),
        });
        let remarks = remarks(&unfinished);
        unfinished.truncate(MOST_TOLD);
        let nearest =
            |message: &Outstanding| unfinished.iter().map(|it| distance(&it.envelope, &message.envelope)).min();
        unreceived.sort_by_cached_key(nearest);
        let held =
            unreceived.iter().take(MOST_TOLD).map(|it| self.item(Role::Holds, self.party(it.peer), &it.envelope));
        let items = waits
            .into_iter()
            .map(|wait| self.awaited(wait))
            .chain(unfinished.iter().map(|operation| self.operation(operation)))
            .chain(held);
        items.map(Told::Item).chain(remarks.into_iter().map(Told::Remark)).collect()
    }
}

fn name_of(comm: &Comm) -> String {
    match String::from_utf8_lossy(&comm.name()) {
        name if name.is_empty() => format!("an unnamed communicator of size {}", comm.size()),
        name if comm.identity().predefined_name() == Some(&name) => name.into(),
        name => format!("communicator {name:?}"),
    }
}

pub(super) fn stack() -> Vec<Told> {
    let (mut told, text) = (vec![Told::Thread], |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
    ferry_os::stack::walk(|ferry_os::stack::Frame { module, offset, symbol, is_ours }| {
        if !(is_ours && symbol.is_empty()) {
            told.push(Told::Frame(Frame { module: text(module), offset, symbol: text(symbol), is_ours }));
        }
    });
    told
}

fn remarks(unfinished: &[Outstanding]) -> Vec<String> {
    let more = (unfinished.len() > MOST_TOLD).then(|| format!("and {} more", unfinished.len() - MOST_TOLD));
    let unbuffered = ferry_settings::CHECK.get() && unfinished.iter().any(|operation| operation.is_send);
    let warning = "under --check no send is buffered, and a correct program does not depend on that";
    more.into_iter().chain(unbuffered.then(|| warning.into())).collect()
}

/// In how many ways the message fails to match.
fn distance(pattern: &Envelope, message: &Envelope) -> usize {
    let differs = |wanted, got| usize::from(wanted != Envelope::ANY && wanted != got);
    let context = usize::from(pattern.context != message.context);
    context + differs(pattern.source, message.source) + differs(pattern.tag, message.tag)
}
