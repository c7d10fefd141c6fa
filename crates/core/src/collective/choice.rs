//! What the selector makes of a call, and the means to carry that out.

use std::sync::Arc;

use ferry_engine::Fault;
use ferry_engine::collective::{Local, Pattern, Placed, Placement, Plan, Way};

use super::posts::Posts;
use super::{Call, Collective, CommTeam};
use crate::comm::Comm;
use crate::error::{Error, Result};

/// A board takes memory, so a communicator first shows that it is worth it. No result depends on that.
const CALLS_BEFORE_BOARD: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Choice {
    plan: Plan,
    /// The call has a board, and the plan has no part that needs more.
    suits_board_alone: bool,
}

/// One run of a collective.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub(super) comm: &'a Comm,
    pub(super) call: Call,
    plan: Plan,
    posts: Option<&'a Posts<'a>>,
}

impl Comm {
    /// For a call that follows `earlier` ones of its form. With it comes the placement, if the call uses a board.
    #[inline(always)]
    pub(super) fn choose(&self, pattern: Pattern<'_>, earlier: u32) -> Result<(Choice, Option<&Arc<Placement>>)> {
        let placement = if matches!(pattern, Pattern::Sparse) { None } else { self.placement()? };
        let Some(placement) = placement else {
            return Ok((Choice { plan: Plan::MESSAGES, suits_board_alone: false }, None));
        };
        let plan = placement.plan(pattern);
        let may_have_board = self.runtime.progress.has_boards && (earlier >= CALLS_BEFORE_BOARD || pattern.is_long());
        let placement = Some(placement).filter(|_| may_have_board && placement.wants_board(plan));
        let suits_board_alone = placement.is_some() && !plan.by_hosts && !pattern.may_stay_on_devices();
        Ok((Choice { plan, suits_board_alone }, placement))
    }
}

impl Choice {
    /// Whether [`Collective::run_on_board`] serves the call.
    #[inline(always)]
    pub fn is_on_board(self, collective: &impl Collective, comm: &Comm) -> bool {
        self.suits_board_alone && collective.needs_only_board(self.plan.way, comm)
    }

    #[inline(always)]
    pub fn run<'a>(self, comm: &'a Comm, call: Call, posts: Option<&'a Posts<'a>>) -> Run<'a> {
        Run { comm, call, plan: self.plan, posts }
    }
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub(super) fn team(&self) -> CommTeam<'a> {
        self.comm.team(self.call)
    }

    #[inline(always)]
    fn placement(&self) -> Option<&'a Placement> {
        self.comm.group().placement.get().map(Arc::as_ref)
    }

    /// For an intracommunicator.
    #[inline(always)]
    pub(super) fn placed<'b>(&self, team: &'b CommTeam<'b>) -> Placed<'b, CommTeam<'b>, Posts<'b>>
    where
        'a: 'b,
    {
        Placed { team, placement: self.placement(), plan: self.plan, board: self.posts }
    }

    /// For a choice that uses a board.
    #[inline(always)]
    pub(super) fn local(&self) -> Local<'a, Posts<'a>> {
        self.posts.expect("the choice uses a board").local()
    }

    #[inline(always)]
    pub(super) fn way(&self) -> Way {
        self.plan.way
    }

    #[cold]
    pub(super) fn explain(&self, fault: Fault) -> Error {
        self.posts.map_or_else(|| fault.into(), |posts| posts.explain(fault))
    }
}
