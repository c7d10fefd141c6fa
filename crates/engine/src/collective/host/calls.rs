//! The calls that go straight to a board. Ranks are those of the site, and `way` is the selector's.

use ferry_datatype::{Buffer, Reduction, Source, Target};

use super::sliced::Takers;
use super::{Board, Local, blocks, fan_out, rooted, whole};
use crate::collective::blocks::{even_sources, listed};
use crate::collective::partial::Partial;
use crate::collective::slots::Even;
use crate::collective::transfers::Result;
use crate::collective::{Team, Way};

impl<'a, B: Board> Local<'a, B> {
    #[inline(always)]
    pub fn barrier(self) -> impl Future<Output = Result> {
        whole::barrier(self, &self.site.wide)
    }

    #[inline(always)]
    pub fn bcast(self, way: Way, data: Target<'a>, root: usize) -> impl Future<Output = Result> {
        fan_out::bcast(self, self.site.tree(way), data, self.site.member_of(root))
    }

    /// For [`Way::Wide`]. Without a root, all take the result.
    #[inline(always)]
    pub fn reduce(
        self,
        input: Option<Source<'a>>,
        out: Target<'a>,
        reduction: &'a Reduction,
        root: Option<usize>,
    ) -> impl Future<Output = Result> {
        let takers = root.map_or(Takers::All, |root| Takers::Root(self.site.member_of(root)));
        whole::reduce(self, &self.site.wide, Partial { reduction, input, out }, takers)
    }

    /// For [`Way::Wide`], and an `out` that takes the result from item `first` on.
    #[inline(always)]
    pub fn reduce_scatter(
        self,
        input: Source<'a>,
        first: usize,
        out: Target<'a>,
        reduction: &'a Reduction,
    ) -> impl Future<Output = Result> {
        let (items, partial) = (first..first + out.count(), Partial { reduction, input: Some(input), out });
        whole::reduce(self, &self.site.wide, partial, Takers::Each(items))
    }

    #[inline(always)]
    pub fn scan(
        self,
        input: Option<Source<'a>>,
        out: Target<'a>,
        reduction: &'a Reduction,
        is_inclusive: bool,
    ) -> impl Future<Output = Result> {
        whole::scan(self, input, out, reduction, is_inclusive)
    }

    /// `send` is as long as its block.
    #[inline(always)]
    pub fn allgather(self, way: Way, send: Option<Source<'a>>, all: Target<'a>) -> impl Future<Output = Result> {
        blocks::allgather(self, self.site.tree(way), send, Even::new(all, self.site.size()))
    }

    #[inline(always)]
    pub fn allgatherv(self, way: Way, send: Option<Source<'a>>, all: &'a mut [Buffer]) -> impl Future<Output = Result> {
        blocks::allgather(self, self.site.tree(way), send, all)
    }

    #[inline(always)]
    pub fn gather(
        self,
        team: &'a impl Team,
        send: Option<Source<'a>>,
        all: Target<'a>,
        root: usize,
    ) -> impl Future<Output = Result> {
        rooted::gather(self, team, send, Even::new(all, self.site.size()), root)
    }

    #[inline(always)]
    pub fn gatherv(
        self,
        team: &'a impl Team,
        send: Option<Source<'a>>,
        all: &'a mut [Buffer],
        root: usize,
    ) -> impl Future<Output = Result> {
        rooted::gather(self, team, send, all, root)
    }

    #[inline(always)]
    pub fn scatter(
        self,
        team: &'a impl Team,
        all: Source<'a>,
        receive: Option<Target<'a>>,
        root: usize,
    ) -> impl Future<Output = Result> {
        rooted::scatter(self, team, even_sources(all, self.site.size()), receive, root)
    }

    #[inline(always)]
    pub fn scatterv(
        self,
        team: &'a impl Team,
        all: &'a [Buffer],
        receive: Option<Target<'a>>,
        root: usize,
    ) -> impl Future<Output = Result> {
        rooted::scatter(self, team, listed(all), receive, root)
    }

    /// Both are equally long.
    #[inline(always)]
    pub fn alltoall(self, send: Option<Source<'a>>, receive: Target<'a>) -> impl Future<Output = Result> {
        blocks::alltoall(self, send, receive)
    }
}
