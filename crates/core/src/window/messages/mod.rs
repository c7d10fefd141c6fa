//! One-sided operations as active messages, for memory that the origin cannot reach itself.
//!
//! Short operations are gathered until the endpoint next sends or polls, so that they travel with each other and with
//! their flush. An endpoint's lock guards all of it.

mod agent;
mod origin;
mod outbox;
mod record;
mod regions;

use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Arc, OnceLock};

pub(super) use origin::Operation;
pub(super) use record::Action;
pub(super) use regions::Regions;
use smallvec::SmallVec;

use self::agent::Agent;
use self::origin::{Goal, Marks, SHORT};
use super::Window;
use super::control::Control;
use crate::comm::Comm;
use crate::context::Lane;
use crate::error;
use crate::error::{Error, Result};
use crate::progress::{Activity, Endpoint, Pending};
use crate::request::Request;
use crate::status::Completion;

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

/// What the agent shows with no lock.
struct Status {
    /// By rank.
    marks: Box<[Marks]>,
    /// A member has failed, and the agent has let go of every buffer.
    is_broken: AtomicBool,
}

impl Status {
    #[inline(always)]
    fn is_broken(&self) -> bool {
        self.is_broken.load(Acquire)
    }
}

/// A window's hold on its agent.
pub(super) struct Messages {
    endpoint: &'static Endpoint,
    /// That of the collective calls, which is barred once a member has failed.
    context: u64,
    status: Arc<Status>,
}

impl Messages {
    /// No member may send before this.
    pub fn open(comm: &Comm, control: Arc<Control>, regions: Regions) -> Self {
        let (endpoint, context) = (comm.endpoint(), comm.context().lane(Lane::Collective));
        let marks = (0..comm.size()).map(|_| Marks::default()).collect();
        let status = Arc::new(Status { marks, is_broken: false.into() });
        let agent = Agent::new(comm.group().clone(), control, status.clone(), regions);
        let engine = &mut endpoint.lock().engine;
        status.is_broken.fetch_or(engine.bar_on(context).is_some(), Acquire);
        engine.add_handler(context, comm.rank() as u32, Box::new(agent));
        Self { endpoint, context, status }
    }

    /// `work` tells whether to send at once.
    #[inline(always)]
    fn with_agent(&self, work: impl FnOnce(&mut Agent) -> bool) {
        self.endpoint.lock().engine.with_handler(self.context, work);
    }

    pub fn with_regions(&self, change: impl FnOnce(&mut Regions) -> Result<()>) -> Result<()> {
        let mut outcome = Ok(());
        self.with_agent(|agent| {
            outcome = change(&mut agent.regions);
            false
        });
        outcome
    }

    /// A fetch leaves at once unless an earlier one is out, since the program may work while it travels.
    #[inline(always)]
    pub fn start(&self, rank: usize, operation: Operation) -> Ticket {
        let mut goal = Goal { sent: u64::MAX, confirmed: 0 };
        self.with_agent(
            #[inline(always)]
            |agent| {
                !self.status.is_broken()
                    && agent.with_link(
                        rank as u32,
                        #[inline(always)]
                        |link| {
                            let was_idle = !link.origin.awaits_answers();
                            goal = link.origin.push(operation, &mut link.out, &self.status.marks[rank]);
                            was_idle && link.origin.awaits_answers()
                                || link.out.has_loans()
                                || link.out.gathered() > SHORT
                        },
                    )
            },
        );
        Ticket { rank, goal }
    }

    pub fn ask(&self, rank: usize, action: Action) -> Ticket {
        self.start(rank, Operation::plain(action))
    }

    /// See [`Agent::tell`].
    pub fn tell(&self, rank: usize, action: Action) {
        self.with_agent(|agent| {
            agent.tell(rank as u32, action);
            true
        });
    }

    /// Sends what has been gathered for one rank, or for all, and tells what must be awaited for that to be complete.
    #[inline(always)]
    pub fn flush(&self, rank: Option<usize>, reach: Reach) -> SmallVec<[Ticket; 1]> {
        let mut tickets = SmallVec::new();
        self.with_agent(
            #[inline(always)]
            |agent| {
                let ranks: SmallVec<[u32; 1]> = match rank {
                    Some(rank) => [rank as u32].into(),
                    None => agent.links.keys().copied().collect(),
                };
                for &rank in &ranks {
                    let marks = &self.status.marks[rank as usize];
                    agent.with_link(
                        rank,
                        #[inline(always)]
                        |link| {
                            if reach == Reach::Target && link.origin.latest.confirmed < link.origin.latest.sent {
                                link.origin.push(Operation::plain(Action::Flush), &mut link.out, marks);
                            }
                            if marks.has_objection() || !marks.reached(link.origin.latest) {
                                tickets.push(Ticket { rank: rank as usize, goal: link.origin.latest });
                            }
                        },
                    );
                }
                true
            },
        );
        tickets
    }

    /// Waits for the operations on one rank, or on all, and reports any that missed the target's memory.
    #[inline(never)]
    pub fn complete(&self, rank: Option<usize>, reach: Reach) -> Result<()> {
        let mut outcome = if self.status.is_broken() { Err(broken()) } else { Ok(()) };
        for &ticket in &self.flush(rank, reach) {
            outcome = outcome.and(self.wait(ticket, || ()));
        }
        outcome
    }

    /// `each_round` is called while it waits.
    #[inline(always)]
    pub fn wait(&self, ticket: Ticket, each_round: impl Fn()) -> Result<()> {
        self.endpoint.wait_until(|| {
            each_round();
            self.is_settled(ticket).then_some(())
        });
        self.outcome(ticket)
    }

    /// Whether waiting is over, for better or worse.
    #[inline(always)]
    fn is_settled(&self, Ticket { rank, goal }: Ticket) -> bool {
        self.status.marks[rank].reached(goal) || self.status.is_broken()
    }

    #[inline(always)]
    fn outcome(&self, Ticket { rank, goal }: Ticket) -> Result<()> {
        let marks = &self.status.marks[rank];
        if !marks.reached(goal) {
            return Err(broken());
        }
        marks.take_objection().map_or(Ok(()), |address| Err(not_attached(rank, address)))
    }

    /// No member may have an operation under way.
    pub fn close(&self) {
        let _agent = self.endpoint.lock().engine.remove_handler(self.context);
    }
}

#[cold]
fn broken() -> Error {
    error!(ProcFailed, "operations on the window cannot complete, since a member has failed")
}

#[cold]
fn not_attached(rank: usize, address: isize) -> Error {
    error!(RmaRange, "an operation reached for address {address:#x} of rank {rank}, where no memory is attached")
}

impl Window {
    /// For a request-based call.
    pub fn request(self: &Arc<Self>, ticket: Option<Ticket>) -> Result<Request> {
        let Some(ticket) = ticket else {
            fence(Acquire); // Nothing later may overtake the loads of a get that is complete. Partner: a flush.
            return self.comm.request(Activity::Done);
        };
        // A short put is complete here already, so waiting for it would send nothing.
        self.messages().with_agent(|_| ticket.goal.confirmed == 0);
        self.comm.request(Activity::Other(Arc::new(Requested {
            window: self.clone(),
            ticket,
            outcome: OnceLock::new(),
        })))
    }
}

struct Requested {
    window: Arc<Window>,
    ticket: Ticket,
    outcome: OnceLock<Result<()>>,
}

impl Pending for Requested {
    fn is_complete(&self) -> bool {
        self.window.messages().is_settled(self.ticket)
    }

    fn completion(&self) -> Completion {
        let outcome = self.outcome.get_or_init(|| self.window.messages().outcome(self.ticket)).clone();
        outcome.map_err(|error| error.raised_on(self.window.clone())).into()
    }
}
