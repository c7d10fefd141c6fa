//! Collectives that move data. A check runs the algorithm it is given, or else the selector's choice.

use std::sync::atomic::{AtomicUsize, Ordering};

use ferry_datatype::{Source, Target};

use super::case::{Array, BLANK, Case, SHORT, buffers, cases, seeded};
use super::simulator::Member;
use crate::collective::blocks::{even_sources, even_targets};
use crate::collective::transfers::Result;
use crate::collective::tuning::{Allgather, Alltoall, Barrier, Bcast, Rooted};
use crate::collective::*;

pub async fn check_bcast(team: Member, case: Case, algorithm: Option<Bcast>) -> Result {
    let (rank, expected) = (team.rank(), case.block(case.root, 0));
    let data = if rank == case.root { case.array(rank, 1, &expected) } else { case.blank(rank, 1, case.length) };
    match algorithm {
        Some(algorithm) => bcast::run(algorithm, &team, data.target(), case.root).await?,
        None => team.placed(Pattern::Bcast(4 * case.length)).bcast(data.target(), case.root).await?,
    }
    data.expect(&expected, case);
    Ok(())
}

/// Room for `expected`, which in place already holds this rank's block.
fn collecting(case: Case, rank: usize, expected: &[u32]) -> Array {
    let mut before = vec![BLANK; expected.len()];
    if case.in_place {
        before[rank * case.length..][..case.length].copy_from_slice(&case.block(rank, 0));
    }
    case.array(rank, case.job.size, &before)
}

/// The same for a v form.
fn collecting_uneven(case: Case, rank: usize) -> Vec<Array> {
    let array = |from| match case.uneven(from, 0) {
        own if case.in_place && from == rank => case.array(rank + from, 1, &own),
        other => case.blank(rank + from, 1, other.len()),
    };
    (0..case.job.size).map(array).collect()
}

fn all_blocks(case: Case) -> Vec<u32> {
    (0..case.job.size).flat_map(|from| case.block(from, 0)).collect()
}

pub async fn check_gather(team: Member, case: Case, algorithm: Option<Rooted>) -> Result {
    let (rank, is_root) = (team.rank(), team.rank() == case.root);
    let own = case.array(rank + 1, 1, &case.block(rank, 0));
    let all = is_root.then(|| collecting(case, rank, &all_blocks(case)));
    let send = (!is_root || !case.in_place).then_some(own.source());
    let receive = all.as_ref().map_or(Target::default(), Array::target);
    match algorithm {
        Some(algorithm) => {
            let blocks = even_targets(receive, team.size());
            gather::run(algorithm, &team, send, blocks, case.root).await?
        }
        None => team.placed(Pattern::Gather).gather(send, receive, case.root).await?,
    }
    all.inspect(|all| all.expect(&all_blocks(case), case));
    Ok(())
}

pub async fn check_gatherv(team: Member, case: Case) -> Result {
    let (rank, is_root) = (team.rank(), team.rank() == case.root);
    let own = case.array(rank + 1, 1, &case.uneven(rank, 0));
    let all = if is_root { collecting_uneven(case, rank) } else { Vec::new() };
    team.placed(Pattern::Gather)
        .gatherv((!is_root || !case.in_place).then_some(own.source()), &mut buffers(&all), case.root)
        .await?;
    all.iter().enumerate().for_each(|(from, block)| block.expect(&case.uneven(from, 0), case));
    Ok(())
}

pub async fn check_scatter(team: Member, case: Case, algorithm: Option<Rooted>) -> Result {
    let (rank, is_root) = (team.rank(), team.rank() == case.root);
    let all = is_root.then(|| case.array(rank, team.size(), &all_blocks(case)));
    let send = all.as_ref().map_or(Source::default(), Array::source);
    let own = (!is_root || !case.in_place).then(|| case.blank(rank + 1, 1, case.length));
    let receive = own.as_ref().map(Array::target);
    match algorithm {
        Some(algorithm) => scatter::run(algorithm, &team, even_sources(send, team.size()), receive, case.root).await?,
        None => team.placed(Pattern::Scatter).scatter(send, receive, case.root).await?,
    }
    own.inspect(|own| own.expect(&case.block(rank, 0), case));
    Ok(())
}

pub async fn check_scatterv(team: Member, case: Case) -> Result {
    let (rank, is_root) = (team.rank(), team.rank() == case.root);
    let peers = if is_root { 0..team.size() } else { 0..0 };
    let send: Vec<_> = peers.map(|to| case.array(to, 1, &case.uneven(to, 0))).collect();
    let own = (!is_root || !case.in_place).then(|| case.blank(rank + 1, 1, case.uneven(rank, 0).len()));
    team.placed(Pattern::Scatter).scatterv(&buffers(&send), own.as_ref().map(Array::target), case.root).await?;
    own.inspect(|own| own.expect(&case.uneven(rank, 0), case));
    Ok(())
}

pub fn run_allgather(case: Case, algorithm: Option<Allgather>) -> super::simulator::Report {
    let expected = all_blocks(case);
    case.run(|team, case| check_allgather(team, case, algorithm, &expected))
}

async fn check_allgather(team: Member, case: Case, algorithm: Option<Allgather>, expected: &[u32]) -> Result {
    let rank = team.rank();
    let (own, all) = (case.array(rank + 1, 1, &case.block(rank, 0)), collecting(case, rank, expected));
    let send = (!case.in_place).then_some(own.source());
    match algorithm {
        Some(algorithm) => allgather::run(algorithm, &team, send, all.target()).await?,
        None => team.placed(Pattern::Allgather(all.source().len())).allgather(send, all.target()).await?,
    }
    all.expect(expected, case);
    Ok(())
}

pub async fn check_allgatherv(team: Member, case: Case, algorithm: Option<Allgather>) -> Result {
    let rank = team.rank();
    let (own, all) = (case.array(rank + 1, 1, &case.uneven(rank, 0)), collecting_uneven(case, rank));
    let send = (!case.in_place).then_some(own.source());
    match algorithm {
        Some(algorithm) => allgather::run_listed(algorithm, &team, send, &mut buffers(&all)).await?,
        None => {
            let total = all.iter().map(|block| block.source().len()).sum();
            team.placed(Pattern::Allgather(total)).allgatherv(send, &mut buffers(&all)).await?
        }
    }
    all.iter().enumerate().for_each(|(from, block)| block.expect(&case.uneven(from, 0), case));
    Ok(())
}

pub async fn check_alltoall(team: Member, case: Case, algorithm: Option<Alltoall>) -> Result {
    let (rank, size) = (team.rank(), team.size());
    let outgoing: Vec<_> = (0..size).flat_map(|to| case.block(rank, to)).collect();
    let sent = case.array(rank, size, &outgoing);
    let apart = (!case.in_place).then(|| case.blank(rank + 1, size, outgoing.len()));
    let (send, all) = (apart.as_ref().map(|_| sent.source()), apart.as_ref().unwrap_or(&sent));
    match algorithm {
        Some(algorithm) => alltoall::run(algorithm, &team, send, all.target()).await?,
        None => team.placed(Pattern::Alltoall(all.source().len())).alltoall(send, all.target()).await?,
    }
    all.expect(&(0..size).flat_map(|from| case.block(from, rank)).collect::<Vec<_>>(), case);
    Ok(())
}

pub async fn check_alltoallv(team: Member, case: Case) -> Result {
    let (rank, size) = (team.rank(), team.size());
    // In place, the two blocks between a pair are equally long.
    let block = |from: usize, to: usize| {
        let shape = if case.in_place { case.uneven(from.min(to), from.max(to)) } else { case.uneven(from, to) };
        case.block(from, to).into_iter().cycle().take(shape.len()).collect::<Vec<_>>()
    };
    let sent: Vec<_> = (0..size).map(|to| case.array(to, 1, &block(rank, to))).collect();
    let apart: Vec<_> = (0..size).map(|from| case.blank(from, 1, block(from, rank).len())).collect();
    let (send, all) = if case.in_place { (None, &sent) } else { (Some(buffers(&sent)), &apart) };
    alltoallv(&team, send.as_deref(), &mut buffers(all)).await?;
    all.iter().enumerate().for_each(|(from, got)| got.expect(&block(from, rank), case));
    Ok(())
}

pub fn run_barrier(case: Case, algorithm: Option<Barrier>) -> super::simulator::Report {
    let entered = &AtomicUsize::new(0);
    case.run(|team, case| async move {
        entered.fetch_add(1, Ordering::Relaxed);
        match algorithm {
            Some(algorithm) => barrier::run(algorithm, &team).await?,
            None => team.placed(Pattern::Barrier).barrier().await?,
        }
        assert_eq!(entered.load(Ordering::Relaxed), team.size(), "left early in {case:?}");
        Ok(())
    })
}

#[test]
fn no_rank_leaves_a_barrier_before_all_have_entered() {
    for case in cases(&[0]) {
        for algorithm in [None, Some(Barrier::Dissemination), Some(Barrier::OneStep), Some(Barrier::Tree)] {
            run_barrier(case, algorithm);
        }
    }
}

#[test]
fn bcast_copies_the_root() {
    for case in cases(SHORT) {
        for algorithm in [Bcast::Tree, Bcast::Pipeline { segment: 37 }, Bcast::ScatterAllgather] {
            case.run(|team, case| check_bcast(team, case, Some(algorithm)));
        }
    }
}

#[test]
fn gather_and_scatter_keep_rank_order() {
    for case in cases(SHORT) {
        for algorithm in [None, Some(Rooted::Flat), Some(Rooted::Tree)] {
            case.run(|team, case| check_gather(team, case, algorithm));
            case.run(|team, case| check_scatter(team, case, algorithm));
        }
        case.run(check_gatherv);
        case.run(check_scatterv);
    }
}

#[test]
fn allgather_gives_everyone_every_block() {
    use Allgather::*;
    for case in cases(SHORT) {
        let doubling = case.job.size.is_power_of_two().then_some(RecursiveDoubling);
        for algorithm in [Some(Pairwise), Some(GatherBcast), Some(Bruck), Some(Ring), doubling] {
            run_allgather(case, algorithm);
            case.run(|team, case| check_allgatherv(team, case, algorithm));
        }
    }
}

#[test]
fn alltoall_transposes() {
    for case in cases(SHORT) {
        for algorithm in [Alltoall::Pairwise, Alltoall::Bruck] {
            case.run(|team, case| check_alltoall(team, case, Some(algorithm)));
        }
        case.run(check_alltoallv);
    }
}

#[test]
fn all_ranks_choose_alike_on_both_sides_of_each_threshold() {
    for (size, turn) in [2, 3, 4, 5, 9].into_iter().flat_map(|size| (0..2).map(move |turn| (size, turn))) {
        for length in [64, 66, 8190, 8192] {
            let case = Case { mixed: true, ..seeded(size, turn, &[length]) };
            run_allgather(case, None);
            case.run(|team, case| check_allgatherv(team, case, None));
            case.run(|team, case| check_alltoall(team, case, None));
            for length in [4 * length, size * length] {
                Case { length, ..case }.run(|team, case| check_bcast(team, case, None));
            }
        }
    }
    for length in [64, 66] {
        let case = Case { mixed: true, ..Case::plain(19, length) };
        case.run(|team, case| check_gather(team, case, None));
        case.run(|team, case| check_scatter(team, case, None));
        case.run(|team, case| check_alltoall(team, case, None));
    }
}

/// The neighbours of `rank` in a grid of (extent, periodic) dimensions: by dimension, lower then upper.
fn grid_neighbors(grid: &[(usize, bool)], rank: usize) -> Vec<Option<usize>> {
    let (mut stride, mut neighbors) = (1, Vec::new());
    for &(extent, periodic) in grid {
        let here = rank / stride % extent;
        let at = |place: usize| rank - here * stride + place % extent * stride;
        neighbors.push((periodic || here > 0).then(|| at(here + extent - 1)));
        neighbors.push((periodic || here + 1 < extent).then(|| at(here + 1)));
        stride *= extent;
    }
    neighbors
}

pub async fn check_grid(team: Member, case: Case, grid: &[(usize, bool)]) -> Result {
    let (rank, peers) = (team.rank(), grid_neighbors(grid, team.rank()));
    let blocks: Vec<_> = (0..peers.len()).map(|slot| case.array(slot, 1, &case.block(rank, slot))).collect();
    let slots: Vec<_> = peers.iter().map(|_| case.blank(rank, 1, case.length)).collect();
    let neighbors = Neighbors { sources: peers.clone(), destinations: peers.clone(), is_cartesian: true };
    neighbor_exchange(&team, &neighbors, &buffers(&blocks), &mut buffers(&slots)).await?;
    for (slot, peer) in peers.into_iter().enumerate() {
        slots[slot].expect(&peer.map_or(vec![BLANK; case.length], |peer| case.block(peer, slot ^ 1)), case);
    }
    Ok(())
}

#[test]
fn a_block_sent_one_way_lands_in_the_slot_for_the_opposite_way() {
    let mut random = fastrand::Rng::with_seed(1);
    for turn in 0..300 {
        let grid: Vec<_> = (0..random.usize(..4)).map(|_| (random.usize(1..4), random.bool())).collect();
        let size = grid.iter().map(|dimension| dimension.0).product();
        seeded(size, turn, SHORT).run(|team, case| check_grid(team, case, &grid));
    }
}
