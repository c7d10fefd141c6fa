//! The calls that need a board and nothing else. Ranks are those of the site, and `way` is the selector's.

use ferry_datatype::{Buffer, Reduction, Source, Target};

use super::sliced::Takers;
use super::{Board, Local, blocks, fan_out, whole};
use crate::collective::Way;
use crate::collective::partial::Partial;
use crate::collective::slots::Even;
use crate::collective::transfers::Result;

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

    /// For [`Way::Wide`], and blocks that are all as long as `out`.
    #[inline(always)]
    pub fn reduce_scatter(
        self,
        input: Source<'a>,
        out: Target<'a>,
        reduction: &'a Reduction,
    ) -> impl Future<Output = Result> {
        let (rank, count) = (self.site.rank_of(self.site.own()), out.count());
        let (partial, items) = (Partial { reduction, input: Some(input), out }, rank * count..(rank + 1) * count);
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

    /// Both are equally long.
    #[inline(always)]
    pub fn alltoall(self, send: Option<Source<'a>>, receive: Target<'a>) -> impl Future<Output = Result> {
        blocks::alltoall(self, send, receive)
    }
}
