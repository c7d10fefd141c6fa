use std::sync::Arc;
use std::time::Duration;

use ferry::{Comm, ErrorKind, Multiple, Result, Sum};
use tokio::runtime::Builder;

use crate::{block_on, is_pending, ring};

const LARGE: usize = 1 << 18;

#[ferry::test(ranks = 3)]
fn every_request_is_a_future(world: Comm) -> Result<()> {
    let (rank, (before, next)) = (world.rank(), ring(&world));
    let ((received, status), _, sums, told, all, swapped, ()) = block_on(async {
        tokio::try_join!(
            world.ireceive(vec![9; LARGE + 1], before, 0)?,
            world.isend(Arc::<[usize]>::from(vec![rank; LARGE]), next, 0)?,
            world.iall_reduce(vec![rank; LARGE], Sum)?,
            world.ibroadcast(vec![rank], 1)?,
            world.iall_gather(&rank)?,
            world.iall_to_all(vec![rank; 3])?,
            world.ibarrier()?,
        )
    })?;
    assert_eq!((&received[LARGE - 1..], status.count::<usize>()), (&[before, 9][..], Some(LARGE)));
    assert_eq!((sums, told, all, swapped), (vec![3; LARGE], vec![1], vec![0, 1, 2], vec![0, 1, 2]));
    Ok(())
}

#[ferry::test]
fn tasks_on_several_threads(world: Comm<Multiple>) -> Result<()> {
    let (other, world) = (1 - world.rank(), Arc::new(world));
    let exchange = |world: Arc<Comm<Multiple>>, tag| async move {
        for round in 0..10 {
            let (receive, send) =
                (world.ireceive(vec![0], other, tag)?, world.isend_synchronous(vec![tag + round], other, tag)?);
            assert_eq!(tokio::try_join!(receive, send)?.0.0, [tag + round]);
        }
        Result::<()>::Ok(())
    };
    Builder::new_multi_thread().worker_threads(2).build().unwrap().block_on(async {
        let tasks = tokio::task::JoinSet::from_iter((0..20).map(|tag| exchange(world.clone(), tag)));
        let product = world.iall_reduce(vec![other + 2], &world.operation(true, |a: usize, b| a * b)?)?;
        assert_eq!(product.await?, [6]);
        tasks.join_all().await.into_iter().collect()
    })
}

#[ferry::test(ranks = 1)]
fn a_receive_is_cancelled_when_it_is_dropped(world: Comm) -> Result<()> {
    drop(world.ireceive(vec![0], 0, 0)?);
    let (mut kept, mut cancelled) = (world.ireceive(vec![0], 0, 0)?, world.ireceive(vec![0], 0, 1)?);
    block_on(async {
        assert!(tokio::time::timeout(Duration::from_millis(2), &mut kept).await.is_err());
        assert!(tokio::time::timeout(Duration::from_millis(2), world.ireceive(vec![0], 0, 2)?).await.is_err());
        Result::<()>::Ok(())
    })?;
    assert!(is_pending(&mut cancelled) && !kept.is_done());
    cancelled.cancel();
    assert!(cancelled.wait()?.1.is_cancelled());
    for tag in [0, 2] {
        world.isend(vec![7], 0, tag).map(drop)?;
    }
    assert_eq!((kept.wait()?.0, world.receive_vec::<i32>(0, 2)?.0), (vec![7], vec![7]));

    let mut short = world.ireceive(vec![0], 0, 0)?;
    assert!(is_pending(&mut short));
    world.send(&[1, 2], 0, 0)?;
    assert_eq!(block_on(short).unwrap_err().kind(), ErrorKind::Truncated);
    Ok(())
}

#[ferry::test]
fn forgotten_and_dropped_requests_keep_their_memory(world: Comm) -> Result<()> {
    if world.rank() == 0 {
        std::mem::forget(world.isend(vec![1; LARGE], 1, 0)?);
        std::mem::forget(world.ireceive(vec![0; LARGE], 1, 0)?);
        drop(world.isend(vec![2; LARGE], 1, 0)?);
        let reused = [vec![3; LARGE], vec![3; LARGE], vec![3; LARGE]];
        world.barrier()?;
        world.barrier()?;
        assert!(reused.iter().flatten().all(|&value| value == 3));
        return Ok(());
    }
    world.barrier()?;
    world.send(&vec![4; LARGE], 0, 0)?;
    assert!(world.receive_vec::<i32>(0, 0)?.0 == vec![1; LARGE] && world.receive_vec::<i32>(0, 0)?.0 == vec![2; LARGE]);
    world.barrier()
}

#[cfg(not(feature = "system"))]
#[ferry::test(options = "--check")]
fn a_future_is_polled_only_when_it_has_ended(world: Comm) -> Result<()> {
    if world.rank() == 1 {
        world.receive(&mut 0, 0, 0)?;
        std::thread::sleep(Duration::from_millis(50));
        return world.send(&5, 0, 0);
    }
    let (mut request, mut polls) = (world.ireceive(vec![0], 1, 0)?, 0);
    assert!(is_pending(&mut request));
    world.send(&0, 1, 0)?;
    let (values, _) = block_on(std::future::poll_fn(|context| {
        polls += 1;
        std::pin::Pin::new(&mut request).poll(context)
    }))?;
    assert!(values == [5] && polls <= 2, "{polls} polls");
    Ok(())
}

/// Callbacks keep the progress thread busy, which is when a cancellation has to queue behind them.
#[cfg(not(feature = "system"))]
#[ferry::test(ranks = 1)]
fn a_dropped_future_takes_no_later_message(world: Comm) -> Result<()> {
    let (mut dropped, (sender, is_running)) = (world.ireceive(vec![0], 0, 0)?, std::sync::mpsc::channel());
    assert!(is_pending(&mut dropped));
    world.ireceive(vec![0], 0, 1)?.then(move |_| {
        sender.send(()).unwrap();
        std::thread::sleep(Duration::from_millis(50));
    });
    world.send(&0, 0, 1)?;
    is_running.recv().unwrap();
    drop(dropped);
    world.send(&7, 0, 0)?;
    assert_eq!(world.receive_vec::<i32>(0, 0)?.0, [7]);
    Ok(())
}

#[ferry::test]
fn two_threads_cannot_be_in_collectives_at_once(world: Comm<Multiple>) -> Result<()> {
    if world.rank() == 1 {
        return world.receive(&mut 0, 0, 0).and_then(|_| world.barrier());
    }
    let try_barrier = || world.barrier().inspect_err(|_| world.send(&0, 1, 0).unwrap()).is_ok();
    std::thread::scope(|threads| {
        let other = threads.spawn(try_barrier);
        assert_ne!(try_barrier(), other.join().unwrap());
    });
    Ok(())
}
