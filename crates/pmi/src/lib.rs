//! The protocols between a launcher and its ranks: PMI-1's wire format, and the rank's side of PMI-1, PMI-2 and PMIx.

mod client;
pub mod diagnosis;
pub mod door;
pub mod environment;
#[cfg(test)]
mod fuzz;
mod inherited;
mod layout;
mod neighbours;
mod pmi1;
mod pmi2;
mod pmix;
pub mod spawn;
pub mod wire;

pub use client::{Client, Job};
pub use environment::{env_info, launch_facts, parent_port};
pub use layout::Layout;
pub use neighbours::Neighbours;
pub use pmix::find_pmix;

/// Why a rank could not talk to its launcher.
#[derive(Debug, thiserror::Error)]
pub enum PmiError {
    #[error(
        "{0} shows that this process is one task of a launcher that offers neither PMI (PMI_FD) nor PMIx \
         (PMIX_NAMESPACE); start the program with Ferry's mpiexec, or give srun --mpi=pmi2 or --mpi=pmix"
    )]
    UnknownLauncher(String),
    #[error("the launcher's variable {0} is missing or has a bad value")]
    BadVariable(&'static str),
    #[error(
        "the descriptors that mpiexec passed down were closed, and it cannot be called either ({0}); keep them open, or \
         run as its user and in its network namespace while the job lasts. For a separate job, unset FERRY_JOB and PMI_*"
    )]
    NoDoor(std::io::Error),
    #[error(
        "mpiexec started this process as one of {0} ranks, but its variables were removed on the way; pass on those \
         that start with PMI_ or FERRY_"
    )]
    VariablesRemoved(usize),
    #[error(
        "a wrapper closed descriptor {0}, which the launcher passed down; keep it open (in Python, with close_fds=False), \
         or start the job with Ferry's mpiexec or by PMIx. For a separate job, unset PMI_*"
    )]
    DescriptorClosed(std::os::fd::RawFd),
    #[error("another process is running an MPI program as this rank; does each get its own PMI_RANK and FERRY_JOB?")]
    RankTaken,
    #[error("the process that mpiexec started as this rank has ended; it has to wait for the MPI program")]
    RankEnded,
    #[error("this process has already tried to join its job")]
    RankUsed,
    #[error("lost the connection to the launcher: {0}")]
    Io(#[from] std::io::Error),
    #[error("the launcher sent {reply:?} where a successful {expected} was due")]
    BadReply { expected: &'static str, reply: String },
    #[error("PMI cannot carry {0:?}: it is too long, or holds white space, an equals sign or a semicolon")]
    BadText(String),
    #[error(
        "the launcher speaks PMIx, whose library cannot be loaded ({0}); install it, add its folder to \
         LD_LIBRARY_PATH, or start the program with Ferry's mpiexec"
    )]
    NoPmixLibrary(String),
    #[error("cannot speak PMIx to the launcher: {call} gave {cause}")]
    Pmix { call: &'static str, cause: String },
    #[error("the launcher has no value for {0}; are all ranks programs that use Ferry?")]
    NotPublished(String),
    #[error("cannot share memory with the other ranks on this host: {0}")]
    Sharing(std::io::Error),
}
