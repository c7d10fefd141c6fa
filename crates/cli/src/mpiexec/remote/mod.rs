//! Jobs that span hosts. mpiexec starts an `agent` on each by ssh or srun, and keeps a `link` to it over that command's
//! standard input and output, or in a Slurm `step` over a socket. Agents only start, signal and relay: the supervisor
//! serves PMI and judges the job just as on one host, through `agents`.

pub mod agent;
mod agents;
mod frame;
mod link;
mod order;
mod srun;
mod start;
pub mod step;

pub use agents::Agents;
pub use start::{Launcher, Starter};
