//! One-sided operations as messages, for memory that the origin cannot map.
//!
//! Each member runs an agent: a task that takes requests and answers in the order they were sent, which gives every
//! ordering that the standard can ask for.

mod format;
mod origin;
mod target;

use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;
use std::sync::{Arc, OnceLock};

use ferry_datatype::{Buffer, Predefined, Run, Shared, Source};
use ferry_engine::Envelope;
pub(super) use format::Action;
pub(super) use origin::Operation;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::format::{Header, LONGEST, Strip};
use self::origin::{Goal, Marks, TargetState};
use self::target::{LockQueue, Regions};
use super::{AGENT, Path, Window};
use crate::comm::Comm;
use crate::error::{Error, Result};
use crate::progress::{Activity, Pending, Task};
use crate::request::Request;
use crate::status::Completion;
use crate::sync::Mutex;
use crate::{ensure, error};

/// Where operations must be complete.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Origin,
    Target,
}

/// An operation that is under way.
#[derive(Clone, Copy)]
pub struct Ticket {
    rank: usize,
    goal: Goal,
}

pub(super) struct Agent {
    comm: Arc<Comm>,
    /// Held while the memory is updated, which makes accumulates atomic.
    pub regions: Mutex<Regions>,
    /// Held while sending, which keeps a link's messages in order.
    links: Mutex<FxHashMap<usize, TargetState>>,
    /// Until the window is freed, it ends only if a member fails.
    task: OnceLock<Arc<Task>>,
}

/// For each origin, a run that is not attached and that it has yet to hear of.
type Strays = FxHashMap<usize, Run>;

impl Agent {
    pub fn spawn(comm: Arc<Comm>, memory: Option<Shared>) -> Result<Arc<Agent>> {
        let mut regions = Regions::default();
        memory.map_or(Ok(()), |memory| regions.attach(0, memory))?;
        let (links, task) = Default::default();
        let agent = Arc::new(Agent { comm, regions: Mutex::new(regions), links, task });
        agent.task.get_or_init(|| agent.comm.endpoint().spawn_service(agent.clone().run()));
        Ok(agent)
    }

    /// No member may have an operation under way.
    pub fn stop(&self) -> Result<()> {
        let Some(task) = self.task.get().filter(|task| !task.is_complete()).cloned() else { return Ok(()) };
        self.send(self.comm.rank(), Header::plain(Action::Stop).write(0));
        task.wait().into_result().map(drop)
    }

    /// Whether waiting for the goal is over, for better or worse.
    fn is_settled(&self, marks: &Marks, goal: Goal) -> bool {
        marks.reached(goal) || self.task.get().is_some_and(|task| task.is_complete())
    }

    async fn run(self: Arc<Self>) -> Result<()> {
        let (mut inbox, mut lock, mut strays) = (bytes(LONGEST), LockQueue::default(), Strays::default());
        loop {
            let outcome = self
                .comm
                .endpoint()
                .receive(None, super::envelope(&self.comm, Envelope::ANY, AGENT), inbox.target())
                .await;
            Completion::from(outcome).into_result()?;
            let (from, header) = (outcome.source as usize, Header::read(inbox.source()));
            let data = inbox.source().items(header.len()..outcome.len);
            match header.action {
                Action::Stop => return Ok(()),
                Action::Answer => self.with_link(from, |link| link.take_answer(&header, data)),
                Action::Lock(lock_type) => lock.ask(from, lock_type),
                Action::Unlock => {
                    lock.release();
                    self.serve(from, &header, data, &mut strays);
                }
                Action::Update { .. } | Action::Swap | Action::Flush => self.serve(from, &header, data, &mut strays),
            }
            while let Some(origin) = lock.grant() {
                self.send(origin, Header::plain(Action::Answer).write(0));
            }
        }
    }

    fn serve(&self, origin: usize, request: &Header, data: Source<'_>, strays: &mut Strays) {
        let regions = self.regions.lock();
        let parts = regions.resolve(&request.strips).map_err(|run| strays.entry(origin).or_insert(run)).ok();
        let answer = request.wants_answer.then(|| {
            let strips = strays.remove(&origin).map(Strip::of).into_iter().collect();
            let (header, fetched) = (Header { strips, ..Header::plain(Action::Answer) }, parts.as_ref());
            let fetched = fetched.filter(|_| request.fetches);
            let mut answer = header.write(fetched.map_or(0, |parts| parts.len));
            fetched.inspect(|parts| parts.gather(answer.target(), header.len()));
            answer
        });
        parts.inspect(|parts| parts.apply(request.action, data));
        answer.into_iter().for_each(|answer| self.send(origin, answer));
    }

    fn send(&self, rank: usize, message: Buffer) {
        super::route(&self.comm, rank, AGENT).send_detached(message);
    }

    /// Changes a link, then sends what it can.
    fn with_link<R>(&self, rank: usize, change: impl FnOnce(&mut TargetState) -> R) -> R {
        let mut links = self.links.lock();
        let link = links.entry(rank).or_default();
        let result = change(link);
        self.drain(rank, link);
        result
    }

    fn drain(&self, rank: usize, link: &mut TargetState) {
        while let Some(message) = link.next_message() {
            self.send(rank, message);
        }
    }

    pub fn start(&self, rank: usize, operation: Operation) -> Ticket {
        Ticket { rank, goal: self.with_link(rank, |link| link.push(operation)) }
    }

    pub fn ask(&self, rank: usize, action: Action) {
        self.start(rank, Operation::plain(action));
    }

    /// Waits for the operations on one rank, or on all, and reports any that missed the target's memory.
    #[inline(never)]
    pub fn complete(&self, rank: Option<usize>, reach: Reach) -> Result<()> {
        let mut goals = SmallVec::<[_; 1]>::new();
        let mut aim = |rank: usize, link: &mut TargetState| {
            if reach == Reach::Target && link.latest.confirmed < link.latest.sent {
                link.push(Operation::plain(Action::Flush));
                self.drain(rank, link);
            }
            if link.stray.is_some() || !link.marks.reached(link.latest) {
                goals.push((rank, link.marks.clone(), link.latest));
            }
        };
        match rank {
            Some(rank) => self.links.lock().get_mut(&rank).into_iter().for_each(|link| aim(rank, link)),
            None => self.links.lock().iter_mut().for_each(|(&rank, link)| aim(rank, link)),
        }
        let mut outcome = Ok(());
        for (rank, marks, goal) in goals {
            self.comm.endpoint().wait_until(|| self.is_settled(&marks, goal).then_some(()));
            outcome = outcome.and(self.take_error(rank, marks.reached(goal)));
        }
        outcome
    }

    fn take_error(&self, rank: usize, is_done: bool) -> Result<()> {
        ensure!(
            is_done,
            ProcFailed,
            "operations on rank {rank} cannot complete, since a member of the window has failed"
        );
        self.with_link(rank, |link| link.stray.take()).map_or(Ok(()), |address| Err(not_attached(rank, address)))
    }
}

fn not_attached(rank: usize, address: isize) -> Error {
    error!(RmaRange, "an operation reached for address {address:#x} of rank {rank}, where no memory is attached")
}

/// At most one message long, so like a `Vec` it aborts when memory runs out.
fn bytes(len: usize) -> Buffer {
    Buffer::scratch(len, &Predefined::Byte.into()).expect("there is memory for one message")
}

impl Window {
    /// For a request-based call.
    pub fn request(self: &Arc<Self>, ticket: Option<Ticket>) -> Result<Request> {
        self.comm.request(self.activity(ticket))
    }

    fn activity(self: &Arc<Self>, ticket: Option<Ticket>) -> Activity {
        let (Some(ticket), Path::Messages(agent)) = (ticket, &self.path) else {
            fence(Acquire); // Nothing later may overtake the loads of a get that is complete. Partner: a flush.
            return Activity::Done;
        };
        let (agent, marks) = (agent.clone(), agent.with_link(ticket.rank, |link| link.marks.clone()));
        Activity::Other(Arc::new(Requested { window: self.clone(), agent, marks, ticket, outcome: OnceLock::new() }))
    }
}

struct Requested {
    window: Arc<Window>,
    agent: Arc<Agent>,
    marks: Arc<Marks>,
    ticket: Ticket,
    outcome: OnceLock<Result<()>>,
}

impl Pending for Requested {
    fn is_complete(&self) -> bool {
        self.agent.is_settled(&self.marks, self.ticket.goal)
    }

    fn completion(&self) -> Completion {
        let Ticket { rank, goal } = self.ticket;
        let outcome = self.outcome.get_or_init(|| self.agent.take_error(rank, self.marks.reached(goal))).clone();
        outcome.map_err(|error| error.raised_on(self.window.clone())).into()
    }
}
