//! Collectives between two groups. Blocks are named by ranks in the whole job.

use std::convert::identity;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::case::{Array, Case, SHORT, buffers, cases};
use super::reductions::total;
use super::simulator::Member;
use crate::collective::Team;
use crate::collective::inter::{self, Root};
use crate::collective::transfers::Result;

struct Side {
    case: Case,
    me: usize,
    local: Member,
    remote: Member,
    others: Range<usize>,
    root: Root,
}

impl Side {
    fn new(team: Member, case: Case) -> Self {
        let (me, size) = (team.rank(), team.size());
        let border = 1 + case.job.seed as usize % (size - 1);
        let (local, remote) = team.split(border);
        let others = if me < border { border..size } else { 0..border };
        let root = match case.root {
            root if root == me => Root::Here,
            root if others.contains(&root) => Root::Remote(root - others.start),
            _ => Root::Beside,
        };
        Self { case, me, local, remote, others, root }
    }

    fn is_leaf(&self) -> bool {
        matches!(self.root, Root::Remote(_))
    }

    fn holding(&self, values: &[u32]) -> Array {
        self.case.array(self.me, 1, values)
    }

    fn room(&self, values: &[u32]) -> Array {
        self.case.blank(self.me, 1, values.len())
    }

    fn each(&self, block: impl Fn(usize) -> Vec<u32>) -> Vec<Vec<u32>> {
        self.others.clone().map(block).collect()
    }

    fn holding_all(&self, blocks: &[Vec<u32>]) -> Array {
        self.case.array(self.me, blocks.len(), &blocks.concat())
    }

    fn room_for_all(&self, blocks: &[Vec<u32>]) -> Array {
        self.case.blank(self.me, blocks.len(), blocks.concat().len())
    }

    fn holding_each(&self, blocks: &[Vec<u32>]) -> Vec<Array> {
        blocks.iter().map(|block| self.holding(block)).collect()
    }

    fn room_for_each(&self, blocks: &[Vec<u32>]) -> Vec<Array> {
        blocks.iter().map(|block| self.room(block)).collect()
    }

    /// A rank that receives nothing must leave its buffer alone.
    #[track_caller]
    fn expect_if(&self, receives: bool, array: &Array, values: &[u32]) {
        array.expect(&if receives { values.to_vec() } else { self.room(values).values() }, self.case);
    }

    fn expect_each_if(&self, receives: bool, arrays: &[Array], blocks: &[Vec<u32>]) {
        arrays.iter().zip(blocks).for_each(|(array, block)| self.expect_if(receives, array, block));
    }
}

fn on_both_sides<F: Future<Output = Result> + Send>(prepare: fn(Case) -> Case, check: impl Fn(Side) -> F) {
    for case in cases(SHORT).filter(|case| case.job.size > 1) {
        prepare(case).run(|team, case| check(Side::new(team, case)));
    }
}

#[test]
fn no_rank_leaves_a_barrier_before_both_groups_have_entered() {
    for case in cases(&[0]).filter(|case| case.job.size > 1) {
        let entered = &AtomicUsize::new(0);
        case.run(|team, case| async move {
            let side = Side::new(team, case);
            entered.fetch_add(1, Ordering::Relaxed);
            inter::barrier(&side.local, &side.remote).await?;
            assert_eq!(entered.load(Ordering::Relaxed), case.job.size);
            Ok(())
        });
    }
}

#[test]
fn a_root_reaches_the_other_group() {
    on_both_sides(identity, |side| async move {
        let Side { case, me, root, ref local, ref remote, .. } = side;
        let message = case.block(case.root, 0);
        let got = side.room(&message);
        let held = side.holding(&message);
        let data = if root == Root::Here { &held } else { &got };
        inter::bcast(local, remote, data.target(), root).await?;
        side.expect_if(side.is_leaf(), &got, &message);

        let (blocks, mine) = (side.each(|to| case.block(to, 0)), case.block(me, 0));
        let got = side.room(&mine);
        inter::scatter(remote, side.holding_all(&blocks).source(), got.target(), root).await?;
        side.expect_if(side.is_leaf(), &got, &mine);

        let (blocks, mine) = (side.each(|to| case.uneven(to, 0)), case.uneven(me, 0));
        let got = side.room(&mine);
        inter::scatterv(remote, &buffers(&side.holding_each(&blocks)), got.target(), root).await?;
        side.expect_if(side.is_leaf(), &got, &mine);
        Ok(())
    });
}

#[test]
fn gathers_collect_the_other_group() {
    on_both_sides(identity, |side| async move {
        let Side { case, me, root, ref local, ref remote, .. } = side;
        let (blocks, mine) = (side.each(|from| case.block(from, 0)), side.holding(&case.block(me, 0)));
        let got = side.room_for_all(&blocks);
        inter::gather(remote, mine.source(), got.target(), root).await?;
        side.expect_if(root == Root::Here, &got, &blocks.concat());
        let got = side.room_for_all(&blocks);
        inter::allgather(local, remote, mine.source(), got.target()).await?;
        got.expect(&blocks.concat(), case);

        let (blocks, mine) = (side.each(|from| case.uneven(from, 0)), side.holding(&case.uneven(me, 0)));
        let got = side.room_for_each(&blocks);
        inter::gatherv(remote, mine.source(), &mut buffers(&got), root).await?;
        side.expect_each_if(root == Root::Here, &got, &blocks);
        let got = side.room_for_each(&blocks);
        inter::allgatherv(local, remote, mine.source(), &mut buffers(&got)).await?;
        side.expect_each_if(true, &got, &blocks);
        Ok(())
    });
}

#[test]
fn alltoall_transposes_between_the_groups() {
    on_both_sides(identity, |side| async move {
        let Side { case, me, ref local, ref remote, .. } = side;
        let (sent, expected) = (side.each(|to| case.block(me, to)), side.each(|from| case.block(from, me)));
        let got = side.room_for_all(&expected);
        inter::alltoall(local, remote, side.holding_all(&sent).source(), got.target()).await?;
        got.expect(&expected.concat(), case);

        let (sent, expected) = (side.each(|to| case.uneven(me, to)), side.each(|from| case.uneven(from, me)));
        let got = side.room_for_each(&expected);
        inter::alltoallv(local, remote, &buffers(&side.holding_each(&sent)), &mut buffers(&got)).await?;
        side.expect_each_if(true, &got, &expected);
        Ok(())
    });
}

#[test]
fn reductions_give_the_total_of_the_other_group() {
    on_both_sides(identity, |side| async move {
        let Side { case, me, root, ref local, ref remote, .. } = side;
        let (mine, expected) = (side.holding(&case.block(me, 0)), total(case, side.others.clone()));
        let (got, reduction) = (side.room(&expected), case.operation.reduction());
        inter::reduce(local, remote, mine.source(), got.target(), &reduction, root).await?;
        side.expect_if(root == Root::Here, &got, &expected);
        let got = side.room(&expected);
        inter::allreduce(local, remote, mine.source(), got.target(), &reduction).await?;
        got.expect(&expected, case);
        Ok(())
    });
}

#[test]
fn reduce_scatter_deals_out_the_total_of_the_other_group() {
    // An odd length keeps one word to an item.
    on_both_sides(
        |case| Case { length: 1, ..case },
        |side| async move {
            let Side { case, me, ref local, ref remote, .. } = side;
            let (rank, share, reduction) = (local.rank(), remote.size(), case.operation.reduction());
            let whole = Case { length: local.size() * share, ..case };
            let (mine, expected) = (side.holding(&whole.block(me, 0)), total(whole, side.others.clone()));
            let got = side.room(&expected[..share]);
            inter::reduce_scatter_block(local, remote, mine.source(), got.target(), &reduction).await?;
            got.expect(&expected[rank * share..][..share], case);

            let mut counts = vec![1; local.size()];
            counts[0] = 0;
            counts[local.size() - 1] += whole.length - (local.size() - 1);
            let expected = &expected[counts[..rank].iter().sum()..][..counts[rank]];
            let got = side.room(expected);
            inter::reduce_scatter(local, remote, mine.source(), got.target(), &counts, &reduction).await?;
            got.expect(expected, case);
            Ok(())
        },
    );
}
