//! This rank's record of calls and messages, for `mpiexec --profile` and `--trace`.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use ferry_engine::Passage;
use ferry_os::thread_id;
pub use ferry_record::MOST_ROUTINES;
use ferry_record::{Entered, Message, Writer};

use crate::context::{ContextId, Lane};
use crate::launcher::Launcher;

pub struct Recorder {
    /// Routines make a detour, to be recorded or checked.
    diverts_calls: AtomicBool,
    /// With the size of the job.
    writer: OnceLock<(Writer, usize)>,
    /// The thread whose call has been recorded, and which is on its way into the routine for the second time. A
    /// thread-local would cost a function call, for which every routine would have to save its arguments.
    pass: AtomicUsize,
}

impl Recorder {
    pub(super) const fn off() -> Self {
        Self { diverts_calls: AtomicBool::new(false), writer: OnceLock::new(), pass: AtomicUsize::new(0) }
    }

    /// Starts recording if the launcher asks for it. Call it before any routine runs.
    pub fn start(&self, launcher: &Launcher) {
        let Ok(address) = std::env::var(ferry_record::VARIABLE) else { return };
        let Some((rank, size)) = ferry_pmi::launch_facts() else { return };
        let refuse = |cause| {
            let need = "--profile and --trace need each rank to have the user and the /proc of what started it";
            launcher.die(1, format_args!("cannot open mpiexec's record: {cause}; {need}"))
        };
        self.writer.get_or_init(|| (Writer::open(&address, rank, size).unwrap_or_else(refuse), size));
        self.divert_calls();
    }

    pub(super) fn divert_calls(&self) {
        self.diverts_calls.store(true, Relaxed);
    }

    pub(crate) fn diverts_calls(&self) -> bool {
        self.diverts_calls.load(Relaxed)
    }

    pub(crate) fn is_on(&self) -> bool {
        self.writer.get().is_some()
    }

    /// Whether a routine that has just been entered must call `enter`, and then itself again.
    #[inline(always)]
    pub fn wants_call(&self) -> bool {
        if !self.diverts_calls.load(Relaxed) {
            return false;
        }
        std::hint::cold_path();
        let has_pass = self.pass.load(Relaxed) == thread_id();
        if has_pass {
            self.pass.store(0, Relaxed);
        }
        !has_pass
    }

    /// The call lasts until the result is dropped. The thread's next `wants_call`, which must follow at once, is false.
    pub fn enter(&'static self, routine: u16, name: &str) -> Option<Entered<'static>> {
        let entered = self.writer.get().map(|(writer, _)| writer.enter(routine, name));
        while self.pass.compare_exchange(0, thread_id(), Relaxed, Relaxed).is_err() {
            std::thread::yield_now();
        }
        entered
    }

    pub(crate) fn name_communicator(&self, context: ContextId, name: &[u8]) {
        self.writer.get().inspect(|(writer, _)| writer.name_communicator(context.lane(Lane::PointToPoint), name));
    }

    /// Leaves out the processes of other jobs.
    pub(super) fn note(&self, Passage { is_send, peer, number, envelope, size }: Passage) {
        let Some((writer, _)) = self.writer.get().filter(|(_, job_size)| peer.index() < *job_size) else { return };
        if Lane::of(envelope.context) == Some(Lane::Check) {
            return;
        }
        let context = ContextId::of_lane(envelope.context);
        let message = Message {
            peer: peer.0,
            number,
            bytes: size as u64,
            communicator: context.lane(Lane::PointToPoint),
            is_collective: ![Lane::PointToPoint, Lane::Partitioned]
                .map(|lane| context.lane(lane))
                .contains(&envelope.context),
            tag: envelope.tag,
        };
        if is_send { writer.sent(message) } else { writer.matched(message) }
    }
}
