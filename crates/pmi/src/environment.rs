//! What a launcher tells a rank through environment variables.

use std::ffi::OsString;
use std::os::fd::RawFd;
use std::str::FromStr;
use std::sync::OnceLock;
use std::{env, fmt};

use crate::{Layout, PmiError, door, inherited};

pub const FD: &str = "PMI_FD";
pub const RANK: &str = "PMI_RANK";
pub const SIZE: &str = "PMI_SIZE";
/// Holds a [`Greeting`].
pub const GREETING: &str = "FERRY_JOB";
/// Holds a [`Layout`], in a job that agents run.
pub const LAYOUT: &str = "FERRY_JOB_LAYOUT";
/// In a spawned job, the name of the port at which its parents wait.
pub const PARENT_PORT: &str = "FERRY_PARENT";
/// Followed by a key of `MPI_INFO_ENV`.
pub const INFO_PREFIX: &str = "FERRY_INFO_";

/// The variable that holds a key of `MPI_INFO_ENV`.
pub fn info_variable(key: &str) -> OsString {
    format!("{INFO_PREFIX}{}", key.to_uppercase()).into()
}

/// What Ferry's mpiexec tells a rank in advance, so that the rank starts without waiting for a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Greeting {
    pub job_id: u64,
    pub secret: u128,
    pub appnum: usize,
    pub universe_size: usize,
    pub cores: usize,
    pub busy_cores: usize,
    pub segment_fd: RawFd,
    /// The inodes tell the launcher's descriptors from others that have since taken their numbers.
    pub segment_inode: u64,
    pub socket_inode: u64,
    pub first_local_rank: usize,
    /// Whether the rank waits at a barrier, which mpiexec opens when a debugger is ready.
    pub is_debugged: bool,
    /// Whether the job may spawn on other hosts, though it runs on one.
    pub has_spare_hosts: bool,
}

impl fmt::Display for Greeting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { job_id, secret, appnum, universe_size, cores, segment_fd, segment_inode, socket_inode, .. } = self;
        write!(out, "{job_id},{secret},{appnum},{universe_size},{cores},{segment_fd},{segment_inode},{socket_inode}")?;
        write!(out, ",{},{},{},{}", self.first_local_rank, self.is_debugged, self.has_spare_hosts, self.busy_cores)
    }
}

impl Greeting {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split(',');
        Some(Self {
            job_id: fields.next()?.parse().ok()?,
            secret: fields.next()?.parse().ok()?,
            appnum: fields.next()?.parse().ok()?,
            universe_size: fields.next()?.parse().ok()?,
            cores: fields.next()?.parse().ok()?,
            segment_fd: fields.next()?.parse().ok()?,
            segment_inode: fields.next()?.parse().ok()?,
            socket_inode: fields.next()?.parse().ok()?,
            first_local_rank: fields.next()?.parse().ok()?,
            is_debugged: fields.next()?.parse().ok()?,
            has_spare_hosts: fields.next()?.parse().ok()?,
            busy_cores: fields.next()?.parse().ok()?,
        })
    }
}

/// Under Ferry's mpiexec, set by the attempt to join: how many programs the rank had run before, if it is this process's.
pub(crate) static STANDING: OnceLock<Option<usize>> = OnceLock::new();

/// The variables of a PMI-1 launcher. They may be an ancestor's rather than this process's.
pub(crate) struct Launch {
    pub fd: RawFd,
    pub rank: usize,
    pub size: usize,
    pub greeting: Option<Greeting>,
}

impl Launch {
    pub fn read() -> Result<Option<Self>, PmiError> {
        if env::var_os(FD).is_none() {
            return unknown_launcher(|name| env::var(name).ok()).filter(|_| !offers_pmix()).map_or(Ok(None), Err);
        }
        let (fd, rank, size) = (number(FD)?, number(RANK)?, number(SIZE)?);
        if rank >= size {
            return Err(PmiError::BadVariable(RANK));
        }
        let greeting =
            env::var(GREETING).ok().map(|text| Greeting::parse(&text).ok_or(PmiError::BadVariable(GREETING)));
        Ok(Some(Self { fd, rank, size, greeting: greeting.transpose()? }))
    }

    /// Whether this process is the rank, and not a child of its MPI program.
    pub fn is_ours(&self) -> bool {
        match &self.greeting {
            Some(greeting) => {
                STANDING.get().map_or_else(|| door::is_rank(self, greeting), |standing| standing.is_some())
            }
            None => inherited::is_socket_pair_from_elsewhere(self.fd),
        }
    }

    fn current() -> Option<Self> {
        Self::read().ok().flatten().filter(Self::is_ours)
    }
}

pub(crate) fn offers_pmix() -> bool {
    ["PMIX_NAMESPACE", "PMIX_RANK"].iter().all(|name| env::var_os(name).is_some())
}

pub(crate) fn layout(size: usize) -> Result<Option<Layout>, PmiError> {
    env::var(LAYOUT).ok().map(|text| Layout::parse(&text, size).ok_or(PmiError::BadVariable(LAYOUT))).transpose()
}

fn number<T: FromStr>(name: &'static str) -> Result<T, PmiError> {
    env::var(name).ok().and_then(|text| text.parse().ok()).ok_or(PmiError::BadVariable(name))
}

/// Looks for a sign that this process is one of several tasks. `SLURM_NTASKS` is none: a batch script has it too.
fn unknown_launcher(variable: impl Fn(&str) -> Option<String>) -> Option<PmiError> {
    let first_of = |names: &[&'static str]| names.iter().find_map(|&name| Some((name, variable(name)?)));
    let (name, value) = match first_of(&["OMPI_COMM_WORLD_SIZE", SIZE, "SLURM_STEP_NUM_TASKS"]) {
        Some((_, tasks)) if tasks == "1" => return None,
        Some(sign) => sign,
        None => first_of(&["PMIX_RANK", "PMI_PORT"])?,
    };
    Some(PmiError::UnknownLauncher(format!("{name}={value}")))
}

/// This process's rank and the size of its job, if a launcher started it.
pub fn launch_facts() -> Option<(usize, usize)> {
    Launch::current().map(|launch| (launch.rank, launch.size))
}

/// Where the processes that spawned this job wait for its first program, if any did. Ask after joining.
pub fn parent_port() -> Option<String> {
    env::var(PARENT_PORT).ok().filter(|_| STANDING.get() == Some(&Some(0)))
}

/// The info key `appnum` of `MPI_Comm_spawn`.
pub(crate) fn chosen_appnum() -> Option<usize> {
    env::var(info_variable("appnum")).ok()?.parse().ok()
}

/// The keys of `MPI_INFO_ENV` that the launcher knows, with their values.
pub fn env_info() -> Vec<(String, String)> {
    match Launch::current() {
        None => Vec::new(),
        Some(Launch { greeting: None, size, .. }) => vec![("maxprocs".into(), size.to_string())],
        Some(_) => env::vars_os()
            .filter_map(|(name, value)| {
                Some((name.to_str()?.strip_prefix(INFO_PREFIX)?.to_lowercase(), value.to_string_lossy().into_owned()))
            })
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(variables: &[(&str, &str)]) -> bool {
        unknown_launcher(|name| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into())).is_some()
    }

    #[test]
    fn several_tasks_without_pmi_are_refused() {
        assert!(refused(&[("SLURM_STEP_NUM_TASKS", "4")]));
        assert!(refused(&[("PMIX_RANK", "0")]));
        assert!(refused(&[("PMI_SIZE", "2")]));
        assert!(!refused(&[("PMIX_RANK", "0"), ("OMPI_COMM_WORLD_SIZE", "1")]));
        assert!(!refused(&[("SLURM_NTASKS", "4"), ("SLURM_PROCID", "0")]));
        assert!(!refused(&[]));
    }

    #[test]
    fn a_greeting_survives_its_text() {
        let greeting = Greeting {
            job_id: u64::MAX,
            secret: u128::MAX,
            appnum: 1,
            universe_size: 2,
            cores: 3,
            busy_cores: 2,
            segment_fd: 4,
            segment_inode: 5,
            socket_inode: 6,
            first_local_rank: 7,
            is_debugged: true,
            has_spare_hosts: false,
        };
        assert_eq!(Greeting::parse(&greeting.to_string()), Some(greeting));
        assert_eq!(Greeting::parse("1,2,3"), None);
    }
}
