//! What Ferry needs from the operating system.

pub mod adapters;
mod ancestry;
mod asymmetry;
mod cross_memory;
pub mod failure_log;
pub mod file;
pub mod file_system;
mod fixed_memory;
mod fork;
pub mod futex;
pub mod hardware;
mod libraries;
mod loader;
mod lock;
pub mod lustre;
mod mapping;
pub mod memory_tools;
pub mod prefetch;
pub mod pretence;
mod process;
#[cfg(not(loom))]
mod recycler;
mod run_queue;
mod shelves;
pub mod size_limit;
#[cfg(not(loom))]
mod spares;
pub mod stack;
mod sync;
mod thread;
pub mod topology;
pub mod unix_socket;

pub use ancestry::library_of_ancestor;
pub use asymmetry::thread_id;
pub use cross_memory::{OtherProcess, ProcessKey};
pub use fixed_memory::FixedMemory;
pub use fork::copy_on_fork;
pub use libraries::clashing_mpi_libraries;
pub use loader::{Library, LoadWatch};
pub use lock::{BiasedLock, Guard, Standing};
pub use mapping::{
    Mapping, MemoryKey, discard, grow, host_memory, is_mapped, is_readable, limits_mappings, memory_file, page_size,
};
pub use process::{
    at_exit, clock_resolution, exit_at_once, flush_c_output, host_name, library_path, line_buffer_c_output,
    monotonic_seconds, processor_time, random_bits, reserve_standard_descriptors,
};
#[cfg(not(loom))]
pub use recycler::Recycler;
pub use run_queue::{Job, RunQueue, RunState};
pub use shelves::Shelves;
pub use thread::{program_threads, spawn_without_signals};

/// Runs the rare branch of a hot function in a frame of its own. What `work` takes by value then stays in registers on
/// the common branch. It helps most if the result is one word.
#[cold]
#[inline(never)]
pub fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
}
