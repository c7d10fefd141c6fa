//! Starting and ending MPI in this process. It runs while the World Model or any session uses it.
//!
//! A launcher can be told only once that a process is done, and a session may be opened at any time. So that waits
//! until the process exits.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, LazyLock, OnceLock};

use ferry_pmi::Client;

use crate::attribute::Keyvals;
use crate::comm::Comm;
use crate::dynamic::{ParentSlot, Ports};
use crate::error::{AddedErrors, Errhandler, Error, Result};
use crate::file::{Datareps, NoFile};
use crate::info::Info;
use crate::launcher::Launcher;
use crate::runtime::Runtime;
use crate::session::{Session, ThreadLevel};
use crate::sync::Mutex;
use crate::tools::Tools;
use crate::tools::check::Checker;
use crate::types::FortranKinds;
use crate::{attribute, ensure, error, process};

/// What a process has of MPI even while that is not running.
pub struct Library {
    is_running: AtomicBool,
    is_running_unrecorded: AtomicBool,
    is_finalized: AtomicBool,
    runtime: OnceLock<&'static Runtime>,
    world: OnceLock<World>,
    users: Mutex<Users>,
    pub launcher: Launcher,
    pub tools: Tools,
    pub ports: Ports,
    pub parent: ParentSlot,
    pub keyvals: Keyvals,
    pub errors: AddedErrors,
    pub datareps: Datareps,
    pub fortran_kinds: FortranKinds,
    pub no_file: LazyLock<Arc<NoFile>>,
}

/// What `MPI_Init` sets up.
pub struct World {
    pub comm_world: Arc<Comm>,
    pub comm_self: Arc<Comm>,
    /// Every level works, so this is the one asked for.
    pub thread_level: ThreadLevel,
    main_thread: usize,
}

struct Users {
    count: usize,
    /// The id of the process that started MPI. A forked child must leave the launcher alone.
    starter: Option<u32>,
    awaits_exit: bool,
    has_left_job: bool,
}

impl Library {
    /// `comms` lists the communicators that the program has handles to.
    pub const fn new(comms: fn() -> Vec<Arc<Comm>>) -> Self {
        Self {
            is_running: AtomicBool::new(false),
            is_running_unrecorded: AtomicBool::new(false),
            is_finalized: AtomicBool::new(false),
            runtime: OnceLock::new(),
            world: OnceLock::new(),
            users: Mutex::new(Users { count: 0, starter: None, awaits_exit: false, has_left_job: false }),
            launcher: Launcher::unknown(),
            tools: Tools::new(comms),
            ports: Ports::none(),
            parent: ParentSlot::empty(),
            keyvals: Keyvals::none(),
            errors: AddedErrors::none(),
            datareps: Datareps::none(),
            fortran_kinds: FortranKinds::none(),
            no_file: LazyLock::new(NoFile::new),
        }
    }

    /// Whether routines that need MPI to be running may be called.
    #[inline(always)]
    pub fn is_running(&self) -> bool {
        // The program orders its calls after `MPI_Init` itself.
        self.is_running.load(Relaxed)
    }

    /// The one test that a routine makes before its body.
    #[inline(always)]
    pub fn is_running_unrecorded(&self) -> bool {
        self.is_running_unrecorded.load(Relaxed)
    }

    pub fn is_initialized(&self) -> bool {
        self.world.get().is_some()
    }

    pub fn is_finalized(&self) -> bool {
        self.is_finalized.load(Acquire)
    }

    #[inline(always)]
    pub fn runtime(&self) -> &'static Runtime {
        self.runtime.get().expect("MPI has been started")
    }

    pub fn world(&self) -> Result<&World> {
        self.world.get().filter(|_| !self.is_finalized()).ok_or_else(|| self.not_running())
    }

    #[cold]
    pub fn not_running(&self) -> Error {
        match self.is_finalized() {
            true => error!(Other, "called after MPI_Finalize"),
            false if !self.is_running() && self.runtime.get().is_some() => {
                error!(Other, "called after the last MPI_Session_finalize")
            }
            false => error!(Other, "called before MPI_Init"),
        }
    }

    pub fn init(&'static self, thread_level: ThreadLevel) -> Result<()> {
        ensure!(!self.is_finalized(), Other, "MPI cannot be initialized again after MPI_Finalize");
        ensure!(!self.is_initialized(), Other, "MPI is already initialized");
        let (comm_world, comm_self) = Comm::predefined_pair(self.enter(thread_level)?);
        self.parent.meet(&comm_world)?;
        self.world.get_or_init(|| World { comm_world, comm_self, thread_level, main_thread: ferry_os::thread_id() });
        Ok(())
    }

    pub fn finalize(&'static self) -> Result<()> {
        attribute::delete_all(&self.world()?.comm_self)?;
        attribute::delete_all(&self.world()?.comm_world)?;
        // Asked again, since a callback may have finalized.
        let (World { comm_world, .. }, runtime) = (self.world()?, self.runtime());
        // Peers may still need us to move data for them, such as that of a send whose request was freed.
        let outcome = comm_world.block_on(async {
            let flushed = runtime.send_buffer.flush(comm_world.endpoint()).await;
            ferry_datatype::close_mappings();
            let met = comm_world.last_barrier().await;
            flushed.or_else(|error| if error.comes_from_failure() { Ok(()) } else { Err(error) }).and(met)
        });
        let is_last = self.users.lock().count == 1;
        let verdict = if is_last { self.verdict() } else { Ok(()) };
        let outcome = outcome.and_then(|()| self.tools.diagnosis.check_leftovers(runtime, is_last)).and(verdict);
        self.is_finalized.store(true, Release);
        if is_last {
            runtime.process.close_connections();
        }
        outcome.and(self.leave())
    }

    pub fn open_session(&'static self, info: Option<&Info>, handler: Arc<Errhandler>) -> Result<Arc<Session>> {
        let session = Session::new(info, handler)?;
        self.enter(session.thread_level).map(|_| session)
    }

    /// Waits for no other process, except that they take what this one has sent.
    pub fn close_session(&'static self, session: &Session) -> Result<()> {
        let (runtime, endpoint) = (self.runtime(), self.runtime().progress.first_endpoint());
        let detached = session.send_buffer.detach(endpoint).map(drop);
        if let count @ 2.. = &mut self.users.lock().count {
            *count -= 1;
            return detached;
        }
        // There is no barrier, so nothing else will finish the sends under way.
        let (flushed, progress) = (endpoint.block_on(runtime.send_buffer.flush(endpoint)), runtime.progress);
        progress
            .wait_until(|| progress.endpoints_in_use().iter().all(|it| !it.lock().engine.owes_peers()).then_some(()));
        runtime.process.flush_connections();
        ferry_datatype::close_mappings();
        detached.and(flushed).and(self.verdict()).and(self.leave())
    }

    fn verdict(&self) -> Result<()> {
        self.tools.checker().map_or(Ok(()), Checker::conclude)
    }

    fn enter(&'static self, thread_level: ThreadLevel) -> Result<&'static Runtime> {
        let (mut users, has_threads) = (self.users.lock(), thread_level == ThreadLevel::Multiple);
        ensure!(!users.has_left_job, Other, "MPI cannot start again, since the process is exiting");
        if users.starter.is_none() {
            self.start(has_threads)?;
            users.starter = Some(std::process::id());
        } else if users.count == 0 {
            self.launcher.ask(|client| client.report_use(true))?;
        }
        if has_threads {
            self.runtime().progress.allow_threads();
        }
        users.count += 1;
        self.set_running(true);
        Ok(self.runtime())
    }

    fn start(&'static self, has_threads: bool) -> Result<()> {
        self.launcher.refuse_second_abi();
        ferry_os::reserve_standard_descriptors();
        let (client, job) = match Client::connect().map_err(|cause| error!(Other, "{cause}"))? {
            Some((client, job)) => (Some(client), job),
            None => (None, process::job_of_one()?),
        };
        if job.rank == 0 {
            ferry_settings::Report::of_this_process().print();
        }
        if client.is_some() {
            // A rank that is killed then loses no finished line.
            ferry_os::line_buffer_c_output();
        }
        self.launcher.meet(client, job.rank);
        let runtime = Runtime::start(job, has_threads, &self.launcher, &self.tools)?;
        self.tools.attach(runtime)?;
        runtime.process.connect()?;
        self.runtime.get_or_init(|| runtime);
        Ok(())
    }

    fn set_running(&self, is_running: bool) {
        self.is_running.store(is_running, Release);
        self.is_running_unrecorded.store(is_running && !self.tools.recorder.diverts_calls(), Release);
    }

    fn leave(&'static self) -> Result<()> {
        let mut users = self.users.lock();
        users.count -= 1;
        if users.count > 0 {
            return Ok(());
        }
        self.runtime().progress.stop_background();
        self.set_running(false);
        // Not sooner, since the program may finalize in an exit handler of its own.
        if !std::mem::replace(&mut users.awaits_exit, true) {
            ferry_os::at_exit(|| self.leave_job());
        }
        self.launcher.ask(|client| client.report_use(false)).map(drop)
    }

    fn leave_job(&self) {
        let Some(mut users) = self.users.try_lock() else { return };
        users.awaits_exit = false;
        if users.count == 0 && users.starter == Some(std::process::id()) {
            users.has_left_job = true;
            self.runtime().process.close_connections();
            self.runtime().process.close_adapter();
            // Nobody is left to tell, and the launcher reports a rank that it did not hear from.
            let _ = self.launcher.ask(Client::finalize);
        }
    }
}

impl World {
    pub fn is_main_thread(&self) -> bool {
        self.main_thread == ferry_os::thread_id()
    }
}
