//! What is left over at `MPI_Finalize`, and the checks of `mpiexec --check`.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ferry_datatype::Predefined;
use ferry_engine::{Envelope, Finding, Outstanding, Peer};
use ferry_settings::CHECK;

use super::Diagnosis;
use super::facts::{Directory, gather};
use crate::collective::Call;
use crate::comm::Comm;
use crate::context::{ContextId, Lane};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::sync::Mutex;
use crate::{ensure, error};

const FREED_REMEMBERED: usize = 256;

pub(super) struct Leftovers {
    /// The latest communicators to be freed after a collective operation, each with that call.
    freed: Mutex<VecDeque<(ContextId, Call)>>,
    had_error: AtomicBool,
}

impl Leftovers {
    pub const fn none() -> Self {
        Self { freed: Mutex::new(VecDeque::new()), had_error: AtomicBool::new(false) }
    }
}

fn collective_call(envelope: &Envelope) -> Option<Call> {
    let is_collective = matches!(Lane::of(envelope.context), Some(Lane::Collective | Lane::LocalCollective));
    Some(Call::of_tag(envelope.tag)).filter(|call| is_collective && call.is_programs())
}

pub(crate) fn covers(envelope: &Envelope) -> bool {
    (Lane::of(envelope.context) == Some(Lane::PointToPoint) || collective_call(envelope).is_some())
        && !ContextId::of_lane(envelope.context).is_private()
}

impl Diagnosis {
    /// A call that failed may have left messages behind, and the program has been told already.
    pub fn note_error(&self) {
        self.leftovers.had_error.store(true, Relaxed);
    }

    /// Freeing waits for nobody, so a message that shows a mismatch may come later.
    #[inline]
    pub fn note_freed(&self, comm: &Comm) {
        if comm.latest_call().is_programs() && comm.session().is_none() {
            let mut freed = self.leftovers.freed.lock();
            freed.truncate(FREED_REMEMBERED - 1);
            freed.push_front((comm.context(), comm.latest_call()));
        }
    }

    pub(crate) fn report(&self, runtime: &Runtime, to: Peer, envelope: Envelope, finding: Finding) {
        let name = |basic: Option<Predefined>| basic.map_or("a mix of types", Predefined::name);
        let fault = match finding {
            Finding::TypesDiffer { sent, received } => {
                format!("is sent as {} and received as {}: the type signatures differ", name(sent), name(received))
            }
            Finding::BufferChanged => "had its send buffer changed before the send was complete".into(),
        };
        let what = collective_call(&envelope)
            .map_or_else(|| format!("with tag {}", envelope.tag), |call| format!("in {}", call.describe().1));
        let (rank, comm) = (runtime.process.name_of(to).rank, self.directory(runtime).name(&envelope));
        runtime.process.launcher.die(1, format_args!("--check: the message to rank {rank} {what} on {comm} {fault}"))
    }

    /// Call this after the last barrier, when all members have made all their calls on the World Model's communicators.
    pub(crate) fn check_leftovers(&self, runtime: &Runtime, is_last_user: bool) -> Result<()> {
        if self.leftovers.had_error.load(Relaxed) || runtime.failures.have_occurred() {
            return Ok(());
        }
        runtime.progress.endpoints_in_use().advance();
        let is_telling = |message: &Outstanding| collective_call(&message.envelope).is_some() || CHECK.get();
        // A call that the program left unfinished may be between two steps, so its messages are no sign of a mismatch.
        let (active, _) = runtime.requests.count();
        let is_awaited =
            |it: &Outstanding| active > 0 && collective_call(&it.envelope).is_some_and(|call| !call.is_blocking());
        let left =
            gather(runtime, |engine| engine.unreceived().filter(|it| is_telling(it) && !is_awaited(it)).collect());
        if !left.is_empty() {
            let directory = self.directory(runtime);
            left.iter().find_map(|message| self.leftover(runtime, &directory, message)).map_or(Ok(()), Err)?;
        }
        ensure!(
            active == 0 || !is_last_user || !CHECK.get(),
            Pending,
            "--check: requests were started and never completed: {active}"
        );
        Ok(())
    }

    fn leftover(
        &self,
        runtime: &Runtime,
        directory: &Directory<'_>,
        Outstanding { peer, envelope, .. }: &Outstanding,
    ) -> Option<Error> {
        // A message on any other communicator may be from a process that has gone ahead, in a session.
        let (name, latest) = match directory.find(envelope).filter(|comm| comm.session().is_none()) {
            Some(comm) => (directory.name(envelope), comm.latest_call()),
            None => (
                "a freed communicator".into(),
                self.leftovers.freed.lock().iter().find(|it| it.0.has_lane(envelope.context))?.1,
            ),
        };
        let rank = runtime.process.name_of(*peer).rank;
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
    /// Call it when MPI has stopped running.
    pub fn report_leaks(&self, runtime: &Runtime, list: impl FnOnce() -> Vec<(usize, &'static str)>) {
        if CHECK.get() {
            let idle_requests = (runtime.requests.count().1, "persistent request");
            let leaks = list().into_iter().chain([idle_requests]).filter(|&(count, _)| count > 0);
            let leaks: Vec<_> =
                leaks.map(|(count, noun)| format!("{count} {noun}{}", if count > 1 { "s" } else { "" })).collect();
            if !leaks.is_empty() {
                runtime.process.launcher.warn(format_args!("--check: never freed: {}", leaks.join(", ")));
            }
        }
    }
}
