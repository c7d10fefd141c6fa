//! What is left over at `MPI_Finalize`, and the checks of `mpiexec --check`.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::Predefined;
use ferry_engine::{Auditor, Envelope, Finding, Outstanding, Peer};
use ferry_settings::CHECK;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::facts::Directory;
use crate::collective::Call;
use crate::comm::{Comm, ContextId, Lane};
use crate::error::{Error, Result};
use crate::progress::{self, locked};
use crate::runtime::{self, peers};
use crate::sync::Mutex;
use crate::{ensure, error, failure};

const FREED_REMEMBERED: usize = 256;

/// The latest communicators to be freed after a collective operation, each with that call.
static FREED: Mutex<VecDeque<(ContextId, Call)>> = Mutex::new(VecDeque::new());
/// The contexts of the library's own messages.
static EXEMPT: Mutex<FxHashSet<ContextId>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));
static HAD_ERROR: AtomicBool = AtomicBool::new(false);

pub(super) fn start() {
    if CHECK.get() {
        locked(|local| local.engine.audit(Auditor { covers, report }));
    }
}

pub(crate) fn exempt(context: ContextId) -> ContextId {
    if CHECK.get() {
        EXEMPT.lock().insert(context);
    }
    context
}

/// A call that failed may have left messages behind, and the program has been told already.
pub fn note_error() {
    HAD_ERROR.store(true, Relaxed);
}

/// Freeing waits for nobody, so a message that shows a mismatch may come later.
#[inline]
pub fn note_freed(comm: &Comm) {
    if comm.latest_call().is_programs() && comm.session().is_none() {
        let mut freed = FREED.lock();
        freed.truncate(FREED_REMEMBERED - 1);
        freed.push_front((comm.context(), comm.latest_call()));
    }
}

fn collective_call(envelope: &Envelope) -> Option<Call> {
    let is_collective = matches!(Lane::of(envelope.context), Some(Lane::Collective | Lane::LocalCollective));
    Some(Call::of_tag(envelope.tag)).filter(|call| is_collective && call.is_programs())
}

fn covers(envelope: &Envelope) -> bool {
    (Lane::of(envelope.context) == Some(Lane::PointToPoint) || collective_call(envelope).is_some())
        && !EXEMPT.lock().contains(&ContextId::of_lane(envelope.context))
}

fn report(to: Peer, envelope: Envelope, finding: Finding) {
    let name = |basic: Option<Predefined>| basic.map_or("a mix of types", Predefined::name);
    let fault = match finding {
        Finding::TypesDiffer { sent, received } => {
            format!("is sent as {} and received as {}: the type signatures differ", name(sent), name(received))
        }
        Finding::BufferChanged => "had its send buffer changed before the send was complete".into(),
    };
    let what = collective_call(&envelope)
        .map_or_else(|| format!("with tag {}", envelope.tag), |call| format!("in {}", call.describe().1));
    let (rank, comm) = (peers::name_of(to).rank, Directory::new().name(&envelope));
    runtime::die(1, format_args!("--check: the message to rank {rank} {what} on {comm} {fault}"))
}

/// Call this after the last barrier, when all members have made all their calls on the World Model's communicators.
pub(crate) fn check_leftovers(is_last_user: bool) -> Result<()> {
    if HAD_ERROR.load(Relaxed) || failure::has_occurred() {
        return Ok(());
    }
    progress::advance();
    let is_telling = |message: &Outstanding| collective_call(&message.envelope).is_some() || CHECK.get();
    let left: Vec<_> = locked(|local| {
        // A call that the program left unfinished may be between two steps, so its messages are no sign of a mismatch.
        let any_unfinished = local.requests.count().0 > 0;
        let is_awaited =
            |it: &Outstanding| any_unfinished && collective_call(&it.envelope).is_some_and(|call| !call.is_blocking());
        local.engine.unreceived().filter(|message| is_telling(message) && !is_awaited(message)).collect()
    });
    if !left.is_empty() {
        let directory = Directory::new();
        left.iter().find_map(|message| leftover(&directory, message)).map_or(Ok(()), Err)?;
    }
    let active = if CHECK.get() && is_last_user { locked(|local| local.requests.count().0) } else { 0 };
    ensure!(active == 0, Pending, "--check: requests were started and never completed: {active}");
    Ok(())
}

fn leftover(directory: &Directory, Outstanding { peer, envelope, .. }: &Outstanding) -> Option<Error> {
    // A message on any other communicator may be from a process that has gone ahead, in a session.
    let (name, latest) = match directory.find(envelope).filter(|comm| comm.session().is_none()) {
        Some(comm) => (directory.name(envelope), comm.latest_call()),
        None => ("a freed communicator".into(), FREED.lock().iter().find(|it| it.0.has_lane(envelope.context))?.1),
    };
    let rank = peers::name_of(*peer).rank;
    let Some((nth, theirs)) = collective_call(envelope).map(Call::describe) else {
        let tag = covers(envelope).then_some(envelope.tag)?;
        return Some(error!(
            Pending,
            "--check: a message from rank {rank} with tag {tag} on {name} was never received"
        ));
    };
    if latest.tag() == envelope.tag {
        return None;
    }
    let own = match latest.describe() {
        (own_nth, own) if own_nth == nth && latest.is_programs() => format!("this rank called {own}"),
        _ => "this rank made no call to match it".into(),
    };
    Some(error!(NotSame, "collective calls on {name} differ: rank {rank} called {theirs}, but {own}"))
}

/// Under `--check`, warns of the objects that the program never freed. `list` gives each kind's number and noun.
pub fn report_leaks(list: impl FnOnce() -> Vec<(usize, &'static str)>) {
    if CHECK.get() && !runtime::is_running() {
        let idle_requests = (locked(|local| local.requests.count().1), "persistent request");
        let leaks = list().into_iter().chain([idle_requests]).filter(|&(count, _)| count > 0);
        let leaks: Vec<_> =
            leaks.map(|(count, noun)| format!("{count} {noun}{}", if count > 1 { "s" } else { "" })).collect();
        if !leaks.is_empty() {
            runtime::warn(format_args!("--check: never freed: {}", leaks.join(", ")));
        }
    }
}
