//! A collective among the ranks of one host: on the board where there is one, and otherwise by messages.
//!
//! A reduction that has no board combines in the order of the board's tree, so its bits are the same.

use std::ops::Range;

use ferry_datatype::{Reduction, Side, Source, Target};

use super::blocks::{deliver, scratch_if, scratch_like};
use super::host::sliced::Takers;
use super::host::whole::Whereabouts::{self, Devices, Host, OneDevice};
use super::host::{Board, Local, Site, Tree, blocks, fan_out, sliced, whole};
use super::partial::Partial;
use super::selector::{DEVICE_BYTES, Way};
use super::slots::Slots;
use super::transfers::{Outcome, Result};
use super::tuning::Reduce;
use super::{Team, allreduce, barrier, bcast, reduce};

/// The team's ranks are the site's.
pub struct Within<'a, T, B> {
    pub team: &'a T,
    pub site: &'a Site,
    pub way: Way,
    /// All members have one, or none has.
    pub board: Option<&'a B>,
}

impl<'a, T: Team, B: Board> Within<'a, T, B> {
    #[inline(always)]
    pub fn local(&self) -> Option<(Local<'a, B>, &'a Tree)> {
        let board = self.board.filter(|_| self.way != Way::Messages)?;
        Some((Local { site: self.site, board }, self.site.tree(self.way)))
    }

    /// A call of `len` bytes leaves the board alone if all members have their data on devices, since messages take it from
    /// one to another. Only a long call can afford to ask them.
    ///
    /// Members that share one device take turns on it, and each turn costs more than its work. So they use a tree.
    #[inline(always)]
    pub async fn locate(&self, len: usize, own: Source<'_>) -> Result<Whereabouts> {
        let Some((local, _)) = (len >= DEVICE_BYTES).then(|| self.local()).flatten() else { return Ok(Host) };
        Box::pin(whole::locate(local, self.site.tree(Way::Wide), len, own.device_id())).await
    }

    /// Ends on rank 0 only when all have entered.
    pub async fn arrive(&self) -> Result {
        match self.local() {
            Some((local, tree)) => whole::arrive(local, tree, self.site.member_of(0)).await,
            None => barrier::arrive(self.team).await,
        }
    }

    pub async fn bcast(&self, data: Target<'_>, root: usize) -> Result {
        match (self.locate(data.len(), data.source()).await?, self.local()) {
            (Host, Some((local, tree))) => fan_out::bcast(local, tree, data, self.site.member_of(root)).await,
            (OneDevice(_), _) => Box::pin(bcast::tree(self.team, data, root)).await,
            _ => bcast(self.team, data, root).await,
        }
    }

    /// This rank's block is in place. Rank 0 ends with all of them, and others may.
    pub async fn collect(&self, mut all: impl Slots) -> Result {
        match self.local() {
            Some((local, tree)) => blocks::allgather(local, tree, None, all).await,
            None if self.team.rank() == 0 => super::gather::collect(self.team, None, all.targets()).await,
            None => self.team.send(0, all.target(self.team.rank()).source()).await,
        }
    }

    /// Only the root's `out` is written.
    pub async fn reduce(&self, partial: Partial<'_>, root: usize) -> Result {
        let is_on_devices = match self.locate(partial.value().len(), partial.value()).await? {
            OneDevice(_) => {
                let Partial { reduction, input, out } = partial;
                return Box::pin(reduce::run(Reduce::Tree, self.team, input, out, reduction, root)).await;
            }
            whereabouts => whereabouts == Devices,
        };
        match self.local().filter(|_| !is_on_devices) {
            Some((local, tree)) if self.way == Way::Deep => {
                sliced::reduce(local, tree, partial, Takers::Root(self.site.member_of(root))).await
            }
            Some((local, tree)) => whole::reduce(local, tree, partial, Takers::Root(self.site.member_of(root))).await,
            None if is_on_devices || self.way == Way::Messages || self.team.size() == 2 && root == 0 => {
                reduce(self.team, partial.input, partial.out, partial.reduction, root).await
            }
            None => self.reduce_in_tree_order(partial, root).await,
        }
    }

    pub async fn allreduce(&self, mut partial: Partial<'_>) -> Result {
        match self.locate(partial.out.len(), partial.out.source()).await? {
            Host => {}
            OneDevice(_) => return Box::pin(allreduce::up_and_down(self.team, partial)).await,
            Devices => return Box::pin(allreduce(self.team, partial.input, partial.out, partial.reduction)).await,
        }
        match self.local() {
            Some((local, tree)) if self.way == Way::Deep => sliced::reduce(local, tree, partial, Takers::All).await,
            Some((local, tree)) => whole::reduce(local, tree, partial, Takers::All).await,
            None if self.team.size() == 2 => super::allreduce::recursive_doubling(self.team, &mut partial).await,
            None => {
                let mut outcome = Outcome::new();
                outcome.note(self.reduce_in_tree_order(partial.reborrow(), 0).await)?;
                outcome.end(bcast(self.team, partial.out, 0).await)
            }
        }
    }

    /// This rank takes these `items` of the result, to the start of its `out`.
    pub async fn reduce_scatter(&self, mut partial: Partial<'_>, items: Range<usize>) -> Result {
        match self.local() {
            Some((local, tree)) if self.way == Way::Deep => {
                sliced::reduce(local, tree, partial, Takers::Each(items)).await
            }
            Some((local, tree))
                if partial.input.is_some() && partial.out.count() == items.len() && !items.is_empty() =>
            {
                whole::reduce(local, tree, partial, Takers::Each(items)).await
            }
            _ => {
                let mut total = scratch_like(partial.value())?;
                let result = self.allreduce(partial.redirected(total.target())).await;
                partial.out.copy_from(total.source().items(items));
                result
            }
        }
    }

    async fn reduce_in_tree_order(&self, partial: Partial<'_>, root: usize) -> Result {
        let (Self { team, site, .. }, tree, mut outcome) = (self, self.site.tree(self.way), Outcome::new());
        let is_first = site.own() == 0;
        let mut scratch = scratch_if(tree.led > 0 || is_first, partial.value())?;
        let mut total = partial.redirected(scratch.target());
        for rung in &tree.rungs[..tree.led + usize::from(is_first)] {
            for &child in &site.listed(rung.children)[1..] {
                outcome.note(total.add(*team, site.rank_of(child.into()), Side::Right).await)?;
            }
        }
        match (is_first, team.rank() == root) {
            (true, true) => {
                outcome.note(total.settle())?;
                return outcome.end(deliver(scratch.source(), partial.out));
            }
            (true, false) => team.send(root, total.value()).await?,
            (false, _) => team.send(site.rank_of(tree.parent()), total.value()).await?,
        }
        outcome.end(if team.rank() == root { team.receive(site.rank_of(0), partial.out).await } else { Ok(()) })
    }

    pub async fn scan(
        &self,
        input: Option<Source<'_>>,
        out: Target<'_>,
        reduction: &Reduction,
        is_inclusive: bool,
    ) -> Result {
        match self.local() {
            Some((local, _)) => whole::scan(local, input, out, reduction, is_inclusive).await,
            None => Box::pin(super::scan::chain(self.team, Partial { reduction, input, out }, is_inclusive)).await,
        }
    }
}
