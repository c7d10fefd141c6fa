//! The rank's side, whichever protocol its launcher speaks.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use crate::diagnosis::{Probe, Reporter, escaped, unescape};
use crate::environment::Launch;
use crate::layout::Layout;
use crate::neighbours::{self, Neighbours};
use crate::pmi1::Pmi1;
use crate::pmi2::Pmi2;
use crate::pmix::Pmix;
use crate::spawn::Slots;
use crate::{PmiError, inherited, wire};

pub(crate) type Result<T = ()> = std::result::Result<T, PmiError>;

/// This process's place in its job.
#[derive(Debug)]
pub struct Job {
    /// The same in every rank, and different in every job.
    pub id: u64,
    /// What a connection to one of its ranks must know.
    pub secret: u128,
    pub rank: usize,
    pub size: usize,
    pub appnum: Option<usize>,
    pub universe_size: Option<usize>,
    pub layout: Layout,
    /// How many processors the ranks on this host may run on, and how many of them a CPU quota lets them keep busy.
    pub cores: usize,
    pub busy_cores: usize,
    /// Whether it may spawn on other hosts, though it runs on one.
    pub has_spare_hosts: bool,
    /// A memory file that the ranks on this host share, empty at the start.
    pub segment: OwnedFd,
}

/// What another launcher than Ferry's tells.
pub(crate) struct Facts {
    pub rank: usize,
    pub size: usize,
    pub appnum: Option<usize>,
    pub universe_size: Option<usize>,
    pub layout: Option<Layout>,
}

/// What all launchers offer.
pub(crate) trait Protocol: Send {
    fn put(&mut self, key: &str, value: &str) -> Result;
    fn get(&mut self, owner: usize, key: &str) -> Result<Option<String>>;
    fn barrier(&mut self) -> Result;
    fn finalize(&mut self) -> Result;
    fn abort(&mut self, code: i32);

    /// The connection, if it is to Ferry's mpiexec.
    fn to_ferry(&mut self) -> Option<&mut Pmi1> {
        None
    }
}

/// The connection to the launcher.
pub struct Client {
    protocol: Box<dyn Protocol>,
    neighbours: Option<Neighbours>,
}

impl Client {
    /// How long an abort waits under another launcher than Ferry's. `srun` drops the output that is still on its way
    /// when it hears of one, and nothing tells when that has arrived.
    pub const LAST_WORDS_TRAVEL: Duration = Duration::from_millis(500);

    /// Joins the job, once in a process's life. Gives `None` where no launcher started this process.
    pub fn connect() -> Result<Option<(Client, Job)>> {
        let Some(launch) = Launch::read()? else {
            return match Pmix::connect()? {
                Some((pmix, facts)) => Self::join_other(Box::new(pmix), facts, false).map(Some),
                None => inherited::size_of_unclaimed_job()
                    .filter(|&size| size > 1)
                    .map_or(Ok(None), |size| Err(PmiError::VariablesRemoved(size))),
            };
        };
        if let Some(greeting) = &launch.greeting {
            let joined = Pmi1::join_ferry(&launch, greeting)?;
            return Ok(joined.map(|(pmi1, job)| (Self { protocol: Box::new(pmi1), neighbours: None }, job)));
        }
        if !launch.is_ours() {
            let is_cut_off = launch.size > 1 && inherited::is_left_with_a_wrapper(launch.fd);
            return if is_cut_off { Err(PmiError::DescriptorClosed(launch.fd)) } else { Ok(None) };
        }
        let mut pmi1 = Pmi1::claim(&launch)?;
        if let Some(job_id) = Pmi2::job_id() {
            let (pmi2, facts) = Pmi2::join(pmi1, &job_id, &launch)?;
            Self::join_other(Box::new(pmi2), facts, true).map(Some)
        } else {
            let facts = pmi1.join_other(&launch)?;
            Self::join_other(Box::new(pmi1), facts, false).map(Some)
        }
    }

    fn join_other(protocol: Box<dyn Protocol>, facts: Facts, ignores_crashes: bool) -> Result<(Client, Job)> {
        let mut client = Self { protocol, neighbours: None };
        // The others may be waiting for this rank.
        let (job, neighbours) = neighbours::meet(&mut client, facts).inspect_err(|error| {
            eprintln!("ferry: {error}");
            client.abort(1);
        })?;
        client.neighbours = ignores_crashes.then_some(neighbours);
        Ok((client, job))
    }

    /// Publishes a value, which other ranks can `get` after the next `barrier`.
    pub fn put(&mut self, key: &str, value: &str) -> Result {
        self.protocol.put(checked(key, wire::KEY_MAX)?, checked(value, wire::VALUE_MAX)?)
    }

    /// The value that rank `owner` published under `key`, if there is one. No two ranks use the same key.
    pub fn get(&mut self, owner: usize, key: &str) -> Result<Option<String>> {
        self.protocol.get(owner, checked(key, wire::KEY_MAX)?)
    }

    /// Sleeps until every rank of the job has called it.
    pub fn barrier(&mut self) -> Result {
        self.protocol.barrier()
    }

    /// Tells whether an exit would now be a fault, in case it comes with no `finalize`, as by `_exit`.
    pub fn report_use(&mut self, is_in_use: bool) -> Result {
        self.neighbours.iter().for_each(|neighbours| neighbours.report_use(is_in_use));
        self.tell(if is_in_use { "cmd=ferry_reopened\n" } else { "cmd=ferry_closed\n" })
    }

    /// Says that a rank cannot be reached, in a job that goes on without it.
    pub fn report_unreachable(&mut self, rank: usize) -> Result {
        self.tell(&format!("cmd=ferry_unreachable rank={rank}\n"))
    }

    /// Whether this rank is the first of its job to say that TCP stands in for an adapter. Other launchers cannot tell.
    pub fn claim_detour(&mut self) -> Result<bool> {
        let Some(ferry) = self.protocol.to_ferry() else { return Ok(true) };
        Ok(wire::Message::new(&ferry.command("cmd=ferry_detour\n", "ferry_detour")?).number("first") == Some(true))
    }

    /// For a spawned job: tells whether this rank's death would still concern another job.
    pub fn report_ties(&mut self, is_tied: bool) -> Result {
        self.tell(&format!("cmd=ferry_tied is={is_tied}\n"))
    }

    /// Sends Ferry's mpiexec a line that has no reply. Other launchers are told nothing.
    fn tell(&mut self, line: &str) -> Result {
        Ok(self.protocol.to_ferry().map_or(Ok(()), |ferry| ferry.send(line))?)
    }

    /// `None` unless the launcher is Ferry's mpiexec.
    pub fn reporter(&mut self) -> Option<Reporter> {
        Some(self.protocol.to_ferry()?.reporter())
    }

    /// The function and the line of an offset in a program or library. `None` unless the launcher is Ferry's mpiexec.
    pub fn source_line(&mut self, module: &str, offset: usize) -> Result<Option<String>> {
        let Some(ferry) = self.protocol.to_ferry() else { return Ok(None) };
        let request = format!("cmd=ferry_get_line module={} offset={offset}\n", escaped(module));
        Ok(wire::Message::new(&ferry.command(&request, "ferry_line")?).field("text").and_then(unescape))
    }

    /// The latest probe that has come since the last call. It does not wait.
    pub fn take_probe(&mut self) -> Option<Probe> {
        self.protocol.to_ferry()?.take_probe()
    }

    /// Has the launcher start a [spawned job](crate::spawn)'s on this socket, and set aside slots for so many ranks.
    /// `None` if it is not one that can.
    pub fn start_launcher(&mut self, socket: BorrowedFd<'_>, ranks: usize) -> Result<Option<Slots>> {
        self.protocol.to_ferry().map(|ferry| ferry.start_launcher(socket, ranks)).transpose()
    }

    /// Under a launcher that lets the job run on when a rank crashes, this host's ranks have to watch each other.
    pub fn neighbours_to_watch(&self) -> Option<Neighbours> {
        self.neighbours.clone()
    }

    /// Tells the launcher that this rank may now exit.
    pub fn finalize(&mut self) -> Result {
        self.protocol.finalize()
    }

    /// Asks the launcher to end the job with `code`. The caller has printed the reason, and exits next.
    pub fn abort(&mut self, code: i32) {
        if self.protocol.to_ferry().is_none() {
            std::thread::sleep(Self::LAST_WORDS_TRAVEL);
        }
        self.protocol.abort(code);
    }
}

fn checked(text: &str, max: usize) -> Result<&str> {
    if wire::fits(text, max) { Ok(text) } else { Err(PmiError::BadText(text.into())) }
}
