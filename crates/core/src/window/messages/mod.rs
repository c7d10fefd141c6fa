//! One-sided operations as active messages, for memory that the origin cannot reach itself.
//!
//! Short operations are gathered until the endpoint next sends or polls, so that they travel with each other and with
//! their flush. An endpoint's lock guards all of it.

mod agent;
mod line;
mod origin;
mod outbox;
mod record;
mod regions;
mod server;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Acquire;

use ferry_datatype::{Buffer, Loan, Run, Source};
use ferry_engine::Handler;
pub(super) use record::Action;
pub(super) use regions::Regions;

use self::agent::{Agent, Link};
use self::origin::{Goal, Marks, Operation, SHORT};
use self::record::Header;
use super::access::Located;
use super::control::Control;
use crate::comm::Comm;
use crate::context::Lane;
use crate::error;
use crate::error::{Error, Result};
use crate::progress::Endpoint;

/// The looks at a line in one turn of the endpoint's lock, and the turns before a message follows: a few microseconds.
const LOOKS: u32 = 32;
const TURNS: u32 = 24;
const TURNS_PER_POLL: u32 = 4;
/// The polls, some tens of microseconds, after which a silent target's progress thread is called.
const POLLS_BEFORE_SUMMONS: u32 = 1500;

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

impl Ticket {
    /// Operations on one rank are numbered in their order, from 1.
    pub(super) fn number(self) -> u64 {
        self.goal.sent
    }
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
    control: Arc<Control>,
    status: Arc<Status>,
}

impl Messages {
    /// No member may send before this.
    pub fn open(comm: &Comm, control: Arc<Control>, regions: Regions) -> Self {
        let (endpoint, context) = (comm.endpoint(), comm.context().lane(Lane::Collective));
        let marks = (0..comm.size()).map(|_| Marks::default()).collect();
        let status = Arc::new(Status { marks, is_broken: false.into() });
        let agent = Agent::new(comm.group().clone(), control.clone(), status.clone(), regions);
        let engine = &mut endpoint.lock().engine;
        status.is_broken.fetch_or(engine.bar_on(context).is_some(), Acquire);
        engine.add_handler(context, comm.rank() as u32, Box::new(agent));
        Self { endpoint, context, control, status }
    }

    /// `work` also tells whether to send at once.
    #[inline(always)]
    fn with_agent<R>(&self, work: impl FnOnce(&mut Agent) -> (R, bool)) -> R {
        self.endpoint.lock().engine.with_handler(self.context, work)
    }

    pub fn with_regions(&self, change: impl FnOnce(&mut Regions) -> Result<()>) -> Result<()> {
        self.with_agent(|agent| (change(&mut agent.regions), false))
    }

    /// A fetch leaves at once, since the program may work while it travels, unless an earlier one is out or the target
    /// is known to be waiting for it.
    #[inline(always)]
    fn push(&self, rank: usize, push: impl FnOnce(&mut Link, &Marks) -> Goal) -> Ticket {
        let goal = self.with_agent(
            #[inline(always)]
            |agent| {
                if self.status.is_broken() {
                    return (Goal { sent: u64::MAX, confirmed: 0 }, false);
                }
                agent.with_link(
                    rank as u32,
                    #[inline(always)]
                    |link, marks, control| {
                        let (was_idle, goal) = (!link.origin.awaits_answers(), push(link, marks));
                        let is_first_fetch = was_idle && goal.confirmed != 0 && link.watched_line(control).is_none();
                        (goal, is_first_fetch || link.out.has_loans() || link.out.gathered() > SHORT)
                    },
                )
            },
        );
        Ticket { rank, goal }
    }

    #[inline(always)]
    pub fn start(
        &self,
        action: Action,
        target: &Located<'_>,
        data: Option<Loan<'_>>,
        result: Option<Loan<'_>>,
    ) -> Ticket {
        self.push(
            target.rank,
            #[inline(always)]
            |Link { origin, out, .. }, marks| {
                let result = result.map(Loan::keep);
                let Some(offset) = target.run().filter(|_| target.len <= SHORT && origin.has_room(out)) else {
                    return origin.push(Operation::new(action, target, data.map(Loan::keep), result), out, marks);
                };
                let data = data.map_or(Source::default(), Loan::into_source);
                let run = Run { offset, len: if result.is_some() { target.len } else { data.len() } };
                origin.push_record(action, Some(run), (data, result), out, marks)
            },
        )
    }

    pub fn start_swap(&self, target: &Located<'_>, operands: &[u8], result: Buffer) -> Ticket {
        self.push(target.rank, |Link { origin, out, .. }, marks| match target.run().filter(|_| origin.has_room(out)) {
            Some(offset) => {
                let run = Run { offset, len: target.len };
                origin.push_record(Action::Swap, Some(run), (Source::of(operands), Some(result)), out, marks)
            }
            None => origin.push(
                Operation::new(Action::Swap, target, Some(Buffer::from_bytes(operands)), Some(result)),
                out,
                marks,
            ),
        })
    }

    #[inline(never)]
    pub fn ask(&self, rank: usize, action: Action) -> Ticket {
        self.push(rank, |link, marks| link.origin.push_plain(action, &mut link.out, marks))
    }

    /// See [`Agent::tell`].
    pub fn tell(&self, rank: usize, action: Action) {
        self.with_agent(|agent| (agent.tell(rank as u32, Header::plain(action)), true));
    }

    pub fn send_gathered(&self) {
        self.with_agent(|_| ((), true));
    }

    /// Waits for the operations on one rank, and reports any that missed the target's memory.
    #[inline(never)]
    pub fn complete(&self, rank: usize, reach: Reach) -> Result<()> {
        let (goal, is_in_line) = self.with_agent(
            #[inline(always)]
            |agent| {
                agent.with_link(
                    rank as u32,
                    #[inline(always)]
                    |link, marks, control| {
                        if reach == Reach::Target {
                            link.ask_for_confirmation(marks);
                        }
                        let is_in_line = link.try_line(marks, control);
                        ((link.origin.latest, is_in_line), !is_in_line)
                    },
                )
            },
        );
        let goal = if is_in_line && !self.await_line(rank) { self.ask(rank, Action::Flush).goal } else { goal };
        if self.status.is_broken() { Err(broken()) } else { self.wait(Ticket { rank, goal }, || ()) }
    }

    /// Returns whether the answers came in time.
    #[inline(always)]
    fn await_line(&self, rank: usize) -> bool {
        (1..=TURNS).any(|turn| {
            if turn % TURNS_PER_POLL == 0 {
                self.endpoint.advance();
            }
            self.with_agent(
                #[inline(always)]
                |agent| {
                    let mut look = || {
                        agent.poll();
                        agent.look_for_answers(rank as u32)
                    };
                    ((0..LOOKS).any(|_| look()), false)
                },
            )
        })
    }

    /// The same for all ranks.
    #[inline(never)]
    pub fn complete_all(&self, reach: Reach) -> Result<()> {
        if reach == Reach::Target
            && let Some(rank) = self.with_agent(|agent| (agent.only_unconfirmed(), false))
        {
            return self.complete(rank as usize, reach);
        }
        let mut tickets = Vec::new();
        self.with_agent(|agent| {
            for nth in 0..agent.known.len() {
                let rank = agent.known[nth];
                agent.with_link(rank, |link, marks, _| {
                    if reach == Reach::Target {
                        link.ask_for_confirmation(marks);
                    }
                    if marks.has_objection() || !marks.reached(link.origin.latest) {
                        tickets.push(Ticket { rank: rank as usize, goal: link.origin.latest });
                    }
                });
            }
            ((), true)
        });
        let before = if self.status.is_broken() { Err(broken()) } else { Ok(()) };
        tickets.into_iter().map(|ticket| self.wait(ticket, || ())).fold(before, Result::and)
    }

    /// `each_round` is called while it waits.
    #[inline(always)]
    pub fn wait(&self, ticket: Ticket, each_round: impl Fn()) -> Result<()> {
        let mut polls = 0_u32;
        self.endpoint.wait_until(|| {
            each_round();
            polls = polls.saturating_add(1);
            if polls == POLLS_BEFORE_SUMMONS {
                self.control.place_of(ticket.rank).inspect(|&place| self.control.doorbell(place).summon());
            }
            self.is_settled(ticket).then_some(())
        });
        self.outcome(ticket)
    }

    /// Whether the rank is known to have done its operations up to this [`Ticket::number`].
    pub fn has_done(&self, rank: usize, number: u64) -> bool {
        self.status.marks[rank].reached(Goal { sent: 0, confirmed: number })
    }

    /// Whether waiting is over, for better or worse.
    #[inline(always)]
    pub fn is_settled(&self, Ticket { rank, goal }: Ticket) -> bool {
        self.status.marks[rank].reached(goal) || self.status.is_broken()
    }

    #[inline(always)]
    pub fn outcome(&self, Ticket { rank, goal }: Ticket) -> Result<()> {
        let marks = &self.status.marks[rank];
        if !marks.reached(goal) {
            return Err(broken());
        }
        marks.take_objection().map_or(Ok(()), |address| Err(not_attached(rank, address)))
    }

    pub fn wake_when_settled(&self, Ticket { rank, goal }: Ticket, waker: &std::task::Waker) {
        let (_local, marks) = (self.endpoint.lock(), &self.status.marks[rank]);
        let is_sent = marks.reached(Goal { confirmed: 0, ..goal });
        if !marks.reached(goal) {
            marks.alarms[usize::from(is_sent)].set(if is_sent { goal.confirmed } else { goal.sent }, waker);
        }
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
