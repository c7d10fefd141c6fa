use ferry::raw::MPI_ERR_COUNT;
use ferry::{BitOr, Comm, Max, Ragged, Result, Session, Sum};

use crate::{Particle, particle, ring};

#[cfg_attr(feature = "system", ferry::test(ranks = 3))]
#[cfg_attr(not(feature = "system"), ferry::test(ranks = 3, options = "--check"))]
fn lengths_are_inferred(world: Comm) -> Result<()> {
    let (rank, part) = (world.rank(), |from: usize, to: usize| vec![[from as u8, to as u8]; from * to]);
    let mut values = part(rank, 1);
    world.broadcast_vec(&mut values, 2)?;
    assert_eq!(values, part(2, 1));
    assert_eq!(world.gather(&particle(rank), 1)?, (rank == 1).then(|| (0..3).map(particle).collect()));
    assert_eq!(world.scatter(if rank == 2 { &[0, 1, 2, 3, 4, 5][..] } else { &[] }, 2)?, [2 * rank, 2 * rank + 1]);
    assert_eq!(world.all_to_all(&[rank, rank + 3, rank + 6])?, [3 * rank, 3 * rank + 1, 3 * rank + 2]);
    assert_eq!(world.all_gather(&Vec::<u8>::new())?, []);

    let (sent, due): (Ragged<_>, Ragged<_>) =
        ((0..3).map(|to| part(rank, to)).collect(), (0..3).map(|from| part(from, rank)).collect());
    assert_eq!(world.all_to_all_ragged(&sent)?, due);
    assert_eq!(world.scatter_ragged(&sent, 2)?, part(2, rank));
    assert_eq!(world.gather_ragged(&part(rank, 1), 1)?, (rank == 1).then_some(due));
    assert_eq!(world.all_to_all(&[1, 2]).unwrap_err().class(), MPI_ERR_COUNT);
    assert_eq!(world.all_gather_into(&[1, 2], &mut [0; 5]).unwrap_err().class(), MPI_ERR_COUNT);
    let (mut all, mut own) = ([0; 3], [0]);
    world.gather_into(&[rank + 1], &mut all, 1)?;
    world.scatter_into(&all, &mut own, 1)?;
    assert_eq!((all, own), (if rank == 1 { [1, 2, 3] } else { [0; 3] }, [rank + 1]));
    assert_eq!(world.gather_into(&own, &mut [0; 2], rank).unwrap_err().class(), MPI_ERR_COUNT);
    assert_eq!(world.scatter_into(&[0; 2], &mut own, rank).unwrap_err().class(), MPI_ERR_COUNT);
    assert_eq!(world.reduce_scatter_into(&[0; 2], &mut own, Sum).unwrap_err().class(), MPI_ERR_COUNT);
    assert_eq!(world.scatter(&[1, 2], 0).unwrap_err().class(), MPI_ERR_COUNT);
    Ok(())
}

#[ferry::test(ranks = 4)]
fn reductions(world: Comm) -> Result<()> {
    let rank = world.rank();
    let (mut pair, mut bits, mut running) = ([rank as f32, -1.0], 1_u8 << rank, rank);
    world.all_reduce(&mut pair, Max)?;
    world.reduce(&mut bits, BitOr, 3)?;
    world.scan(&mut running, Sum)?;
    assert_eq!((pair, bits, running), ([3.0, -1.0], if rank == 3 { 15 } else { 1 << rank }, rank * (rank + 1) / 2));
    assert_eq!(world.reduce_scatter(&[0, 1, 2, 3], Sum)?, [4 * rank]);

    // Joining digits does not commute.
    let (base, mut digits) = (10, vec![[rank + 1, 10]; 5000]);
    world.all_reduce(&mut digits, |[a, m]: [usize; 2], [b, n]: [usize; 2]| [a * n + b, m * n])?;
    assert_eq!(digits, vec![[1234, usize::pow(base, 4)]; 5000]);
    let farthest = world.operation(true, |a: Particle<f64>, b| if a.position[0] > b.position[0] { a } else { b })?;
    assert_eq!(world.exclusive_scan(&particle(rank), &farthest)?, rank.checked_sub(1).map(|last| vec![particle(last)]));
    Ok(())
}

#[ferry::test(ranks = 4)]
fn communicators_and_topologies(world: Comm) -> Result<()> {
    let (rank, (before, next)) = (world.rank(), ring(&world));
    assert_eq!(
        (world.duplicate()?.rank(), world.split_by_host()?.size(), world.split(0, -(rank as i32))?.rank()),
        (rank, 4, 3 - rank)
    );
    match world.subset(&[3, 1]) {
        Ok(odd) => assert_eq!(odd.all_gather(&rank)?, [3, 1]),
        Err(_) => assert_eq!(rank % 2, 0),
    }
    let grid = world.cartesian([4, 0], [false, false])?;
    let ([row, _], own) = (grid.coordinates(), grid.rank());
    assert_eq!((grid.rank_at([row as i32, 0])?, grid.slice([true, false])?.size()), (own, 4));
    assert_eq!(grid.neighbor_all_gather(&(row + 1))?, [row, (row + 2) % 5, 0, 0]);
    let graph = world.graph(&[before], &[next])?;
    assert_eq!(graph.neighbor_all_to_all(&[rank, 7], 2)?, [before, 7]);
    assert_eq!(graph.neighbor_all_to_all_ragged(&[vec![1; rank]].into_iter().collect())?[0], vec![1; before]);
    assert!(graph.neighbor_all_to_all(&[1], 2).is_err());
    Ok(())
}

#[ferry::test]
fn a_session_works_beside_the_world(world: Comm<ferry::Multiple>) -> Result<()> {
    let session = Session::new()?;
    assert!(session.process_sets()?.contains(&"mpi://SELF".into()));
    assert!(session.comm("mpi://NOBODY", "tag").is_err());
    assert_eq!(session.comm("mpi://WORLD", "tag")?.all_gather(&world.rank())?, [0, 1]);
    Ok(())
}
