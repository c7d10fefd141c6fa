//! PMI-1, the protocol between a launcher and its ranks: the wire format, and the rank's side.

mod client;
pub mod diagnosis;
pub mod environment;
mod inherited;
pub mod spawn;
pub mod wire;

pub use client::{Client, Job};
pub use environment::{env_info, launch_facts, parent_port};

/// Why a rank could not talk to its launcher.
#[derive(Debug, thiserror::Error)]
pub enum PmiError {
    #[error(
        "{0} shows that this process is one task of a launcher that does not offer PMI-1 (PMI_FD is not set); \
         start the program with Ferry's mpiexec"
    )]
    UnknownLauncher(String),
    #[error("the launcher's variable {0} is missing or has a bad value")]
    BadVariable(&'static str),
    #[error(
        "a process between the launcher and this program closed descriptor {0}, which the launcher passed down; \
         keep it open (in Python, with close_fds=False)"
    )]
    DescriptorClosed(i32),
    #[error("this rank has already run an MPI program; each mpiexec can run only one in each rank")]
    RankUsed,
    #[error("lost the connection to the launcher: {0}")]
    Io(#[from] std::io::Error),
    #[error("the launcher sent {reply:?} where a successful {expected} was due")]
    BadReply { expected: &'static str, reply: String },
    #[error("PMI cannot carry {0:?}: it is too long, or holds white space or an equals sign")]
    BadText(String),
}
