//! The table of the ranks' hosts and process ids, in the form of the MPIR Process Acquisition Interface.
//!
//! Debuggers read it from the process that the user started, the guard. The supervisor fills it in, through memory that
//! the two share.

use std::ffi::{CString, c_char};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicPtr};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
use rustix::process::{Pid, RawPid, Signal};

use super::plan::Plan;

const DEBUG_SPAWNED: i32 = 1;

#[repr(C)]
struct Descriptor {
    host_name: AtomicPtr<c_char>,
    executable_name: AtomicPtr<c_char>,
    pid: AtomicI32,
}

// SAFETY: `mpir.c` defines them, with the same layouts.
unsafe extern "C" {
    #[link_name = "MPIR_proctable"]
    safe static TABLE: AtomicPtr<Descriptor>;
    #[link_name = "MPIR_proctable_size"]
    safe static SIZE: AtomicI32;
    #[link_name = "MPIR_debug_state"]
    safe static STATE: AtomicI32;
    #[link_name = "MPIR_being_debugged"]
    safe static BEING_DEBUGGED: AtomicI32;
    #[link_name = "MPIR_Breakpoint"]
    safe fn breakpoint();
}

/// Whether a debugger has started mpiexec, and wants the ranks held in `MPI_Init` until it has attached to them.
pub fn is_being_debugged() -> bool {
    BEING_DEBUGGED.load(Relaxed) != 0
}

#[derive(Clone, Copy)]
pub struct ProcessTable {
    ranks: &'static [Descriptor],
    is_complete: &'static AtomicI32,
    guard: Pid,
    holds_ranks: bool,
}

impl ProcessTable {
    /// For the guard, before it forks.
    pub fn new(plan: &Plan) -> io::Result<Self> {
        let (bytes, access) = ((plan.size + 1) * size_of::<Descriptor>(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the memory is new, aligned and never unmapped, and zeros are valid atomics.
        let rows: &[Descriptor] = unsafe {
            std::slice::from_raw_parts(
                mmap_anonymous(null_mut(), bytes, access, MapFlags::SHARED)?.cast(),
                plan.size + 1,
            )
        };
        let lasting = |text: &[u8]| CString::new(text).unwrap_or_default().into_raw();
        let hosts: Vec<_> = plan.hosts.iter().map(|host| lasting(host.as_bytes())).collect();
        for program in &plan.programs {
            let path = Some(program.executable.as_os_str()).filter(|path| !path.is_empty());
            let executable = lasting(path.unwrap_or(&program.command[0]).as_bytes());
            for rank in program.ranks.clone() {
                rows[rank].host_name.store(hosts[plan.layout.host_of(rank)], Relaxed);
                rows[rank].executable_name.store(executable, Relaxed);
            }
        }
        Ok(Self {
            ranks: &rows[..plan.size],
            is_complete: &rows[plan.size].pid,
            guard: rustix::process::getpid(),
            holds_ranks: plan.is_debugged,
        })
    }

    /// 0 until the rank has started.
    pub fn pid_of(self, rank: usize) -> RawPid {
        self.ranks[rank].pid.load(Relaxed)
    }

    /// Tells whether the rank had none before.
    pub fn set(self, rank: usize, pid: RawPid) -> bool {
        self.ranks[rank].pid.swap(pid, Relaxed) == 0
    }

    /// For the supervisor: has the guard `publish` it.
    pub fn complete(self) {
        if self.is_complete.swap(1, SeqCst) == 0 && rustix::process::getppid() == Some(self.guard) {
            // A debugger does not stop for this signal.
            let _ = rustix::process::kill_process(self.guard, Signal::CHILD);
        }
    }

    /// For the guard. Tells whether the ranks are held for a debugger, which has just had its turn.
    pub fn publish(self) -> bool {
        let is_due = self.is_complete.load(SeqCst) != 0 && STATE.load(Relaxed) != DEBUG_SPAWNED;
        if is_due {
            TABLE.store(self.ranks.as_ptr().cast_mut(), SeqCst);
            SIZE.store(self.ranks.len() as i32, SeqCst);
            STATE.store(DEBUG_SPAWNED, SeqCst);
            breakpoint();
        }
        is_due && self.holds_ranks
    }
}
