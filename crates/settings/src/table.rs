//! The settings. After a change here, `BLESS=1 cargo test -p ferry-settings` rewrites `docs/settings.md`.

use std::ffi::OsString;
use std::time::Duration;

use crate::Kind::*;
use crate::Read::*;
use crate::{Row, Setting};

/// Each row: the name without `FERRY_`, what `get` returns, the kind, the default as a user would write it, when it is
/// read, its `MPI_T` category, and its description. A `Switch` gives a `bool`, and a `Choice` its position.
macro_rules! settings {
    ($($name:ident: $type:ty, $kind:expr, $default:literal, $read:ident, $category:literal, $description:literal;)*) => {
        $(
            #[doc = $description]
            pub static $name: Setting<$type> = Setting::new(
                Row::new(concat!("FERRY_", stringify!($name)), $kind, $default, $read, $category, $description),
            );
        )*

        pub static ALL: &[&Row] = &[$(&$name.row),*];
    };
}

settings! {
    EAGER_LIMIT: usize, Bytes { most: 1 << 30 }, "128K", EachUse, "messages",
        "The largest message that is sent before its receive is posted.";
    UNEXPECTED_LIMIT: usize, Bytes { most: 1 << 40 }, "64M", EachUse, "messages",
        "How much unexpected data each endpoint of a rank holds before it asks senders to keep theirs. Messages under 8 KiB have as much again.";
    TRANSPORT: usize, Choice(&["auto", "tcp", "fabric", "ucx"]), "auto", AtStart, "messages",
        "`tcp`, `fabric` (libfabric) or `ucx` carries all messages that way, even within a host, in place of shared memory.";
    FABRIC_LIBRARY: OsString, Text, "libfabric.so.1", AtStart, "messages", "The libfabric to load.";
    UCX_LIBRARY: OsString, Text, "libucp.so.0", AtStart, "messages", "The UCX to load.";
    INTERFACES: OsString, Text, "all", AtStart, "messages",
        "The interfaces or subnets, such as `ib0,10.1.0.0/16`, on which other hosts reach a rank. They also choose among adapters.";
    REMOTE_CONNECT: bool, Switch, "off", AtStart, "messages",
        "Whether a job on one host listens on the network, so that it can spawn on other hosts and connect to jobs there.";
    SPIN_TIME: Duration, Time, "4ms", EachUse, "waiting",
        "How long a waiting rank polls before it sleeps, when each rank has a core.";
    BACKGROUND_PROGRESS: bool, Switch, "on", EachUse, "waiting",
        "Whether a thread moves pending operations along while the program computes.";
    DIRECT_WINDOWS: bool, Switch, "on", EachUse, "windows",
        "Whether windows use shared memory within a host. When off, all but MPI_Win_allocate_shared's work through messages.";
    CROSS_MEMORY: bool, Switch, "on", AtStart, "messages",
        "Whether a rank may read and write the memory of another on its host by system calls, where the kernel allows.";
    GPU_DIRECT: bool, Switch, "on", AtStart, "messages",
        "Whether messages go from GPU to GPU, by IPC or through libfabric or UCX. When off, all pass through host memory.";
    DETECT_DEADLOCK: bool, Switch, "on", EachUse, "waiting",
        "Whether mpiexec ends a job, with a report, once it has proof that no rank can go on.";
    CHECK: bool, Switch, "off", AtStart, "messages",
        "Whether to make the costly checks for misuse. `mpiexec --check` turns it on.";
    CHECK_STRICT: bool, Switch, "off", AtStart, "messages",
        "Whether `--check` also reports races that programs often mean or get away with: between wildcard receives, and of stores straight after `MPI_Win_create`.";
    HOST_TIMEOUT: Duration, Time, "30s", AtStart, "waiting",
        "How long a host or a link may be silent before it counts as lost.";
    SSH: OsString, Text, "ssh -xT -o BatchMode=yes", ByCommand, "commands",
        "The command with which mpiexec reaches another host. It gets the host's name and a shell command.";
    CC: OsString, Text, "cc", ByCommand, "commands", "The command that mpicc runs.";
    CXX: OsString, Text, "c++", ByCommand, "commands", "The command that mpicxx runs.";
    FC: OsString, Text, "gfortran", ByCommand, "commands", "The command that mpifort runs.";
    ABI: usize, Choice(&["standard", "mpich", "openmpi"]), "standard", ByCommand, "commands",
        "The ABI that the compiler wrappers compile for, unless they are given `--abi`.";
    FIXED_KINDS: bool, Switch, "off", ByCommand, "commands",
        "Whether mpifort lets `MPI_REAL` and its kin keep their usual sizes under flags such as `-fdefault-real-8`.";
    REDIRECT: bool, Switch, "on", ByCommand, "commands",
        "Whether mpiexec puts Ferry in the place of the MPI that a program was built for.";
}

/// What Ferry's processes tell each other, and what tests pretend. A name that ends in `_` stands for all that start so.
pub(crate) const INTERNAL: &[&str] = &[
    "FERRY_JOB",
    "FERRY_JOB_LAUNCHER",
    "FERRY_JOB_LAYOUT",
    "FERRY_PARENT",
    "FERRY_PRETEND_MACHINE",
    "FERRY_PRETEND_CPUS",
    "FERRY_RECORD",
    "FERRY_INFO_",
    "FERRY_REDIRECT_TO",
    crate::REPORTED,
];
