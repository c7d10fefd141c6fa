//! Panics, errors and deaths end a job with their cause, and never hang it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ferry::{Access, Comm, Lock, Result};

use crate::{is_pending, particle, scratch};

#[ferry::test]
#[should_panic(expected = "only on rank 1")]
fn a_panic_on_one_rank_fails_the_test(world: Comm) -> Result<()> {
    assert_eq!(world.rank(), 0, "only on rank 1");
    world.barrier()
}

#[ferry::test]
#[should_panic(expected = "cannot be cut into 2 equal parts")]
fn an_error_on_one_rank_fails_the_test(world: Comm) -> Result<()> {
    world.all_to_all(&vec![0; 2 + world.rank()]).map(drop)
}

/// Rank 0 waits for a message that comes only once rank 1 has unwound.
#[ferry::test]
fn a_panic_makes_no_collective_call(world: Comm) -> Result<()> {
    let (path, mut inbox) = (scratch("unclosed"), 0);
    let (comm, window, file) = (world.duplicate()?, world.window::<u8>(1)?, world.open(&path, Access::Create)?);
    if world.rank() == 0 {
        world.receive(&mut inbox, 1, 0)?;
        std::mem::forget((comm, window, file));
        std::fs::remove_file(path).unwrap();
        return world.send(&5, 1, 1);
    }
    let unwinds = AssertUnwindSafe(|| {
        let (_comm, _file, mut window) = (comm, file, window);
        window.lock(0, Lock::Exclusive, |epoch| {
            epoch.put(&1, 0, 0)?;
            world.scope::<()>(|scope| scope.receive(&mut inbox, 0, 1).map(|()| panic!("expected")))
        })
    });
    assert!(catch_unwind(unwinds).is_err());
    world.send(&0, 0, 0)?;
    assert_eq!((world.receive_vec::<i32>(0, 1)?.0, inbox), (vec![5], 0));
    Ok(())
}

#[ferry::test(ranks = 1)]
#[should_panic(expected = "aborting, since an epoch panicked")]
fn a_panic_between_fences_aborts(world: Comm) -> Result<()> {
    world.window(1)?.fence(|epoch| epoch.put(&1, 0, 0).map(|()| panic!("expected")))
}

#[ferry::test]
#[should_panic(expected = "in the closure")]
fn a_panic_in_a_reduction_ends_the_job(world: Comm) -> Result<()> {
    world.all_reduce(&mut 1, |_: i32, _: i32| -> i32 { panic!("in the closure") })
}

#[ferry::test]
fn handles_may_be_dropped_after_other_code_has_finalized(world: Comm) -> Result<()> {
    let (path, other) = (scratch("outlived"), 1 - world.rank());
    let (window, file) = (world.window::<u8>(1)?, world.open(&path, Access::Create)?);
    let objects = (world.duplicate()?, world.strided::<u8>(2, 1, 2)?, world.operation(true, u8::max)?);
    let (receive, mut awaited) = (world.ireceive(vec![0], other, 0)?, world.ibarrier()?);
    is_pending(&mut awaited);
    drop(world.isend(vec![particle(1); 1 << 16], other, 1)?);
    world.send(&0, other, 0)?;
    assert_eq!(world.receive_vec(other, 1).map(|(all, _)| all[0..1].to_vec()).ok(), Some(vec![particle(1)]));
    world.barrier()?;
    assert!(other == 0 || std::fs::remove_file(path).is_ok());
    // SAFETY: no handle is used afterwards.
    assert_eq!(unsafe { ferry::raw::MPI_Finalize() }, ferry::raw::MPI_SUCCESS);
    drop((window, file, objects, receive, awaited));
    assert!(ferry::Session::new().is_err());
    Ok(())
}

#[cfg(not(feature = "system"))]
#[ferry::test(ranks = 3, options = "--with-ft ulfm")]
fn the_survivors_go_on(world: Comm) -> Result<()> {
    use ferry::{AnySource, ErrorKind};

    let (any, mut awaited) = (world.ireceive(vec![0], AnySource, 0)?, world.ireceive(vec![0], AnySource, 0)?);
    assert!(is_pending(&mut awaited));
    if world.rank() != 1 {
        world.send(&0, 1, 2)?;
    } else {
        [0, 2].into_iter().try_for_each(|rank| world.receive(&mut 0, rank, 2).map(drop))?;
        std::process::exit(9);
    }
    assert_eq!(world.receive(&mut 0, 1, 1).unwrap_err().kind(), ErrorKind::ProcessFailed);
    assert_eq!(any.wait().unwrap_err().kind(), ErrorKind::ProcessFailed);
    assert_eq!(crate::block_on(awaited).unwrap_err().kind(), ErrorKind::ProcessFailed);
    assert_eq!((world.failed_ranks()?, world.acknowledge_failures()?), (vec![1], 1));
    assert!(!world.agree(world.rank() == 0)?);
    let survivors = world.shrink()?;
    assert_eq!(survivors.all_gather(&world.rank())?, [0, 2]);
    world.revoke()?;
    assert!(world.is_revoked()? && world.barrier().is_err());
    Ok(())
}

#[cfg(not(feature = "system"))]
#[ferry::test]
fn a_callback_may_exit(world: Comm) -> Result<()> {
    /// The harness looks for these words, and then at the job's exit code.
    fn exit_as_passed() {
        println!("this rank has passed");
        std::process::exit(0)
    }
    let other = 1 - world.rank();
    let request = world.isend_synchronous(vec![1], other, 0)?;
    let receive = world.ireceive(vec![0], other, 0)?;
    match world.rank() {
        0 => request.then(|_| exit_as_passed()),
        _ => receive.then(|_| exit_as_passed()),
    }
    loop {
        std::thread::park();
    }
}

#[cfg(not(feature = "system"))]
#[ferry::test]
fn a_file_waits_for_requests_with_callbacks(world: Comm) -> Result<()> {
    let path = scratch("called-back");
    let file = world.open(&path, Access::Create)?;
    file.iwrite_at(vec![7_u8; 4 << 20], (world.rank() as u64) << 22)?.then(|ended| assert!(ended.is_ok()));
    file.close()?;
    assert_eq!(std::fs::read(&path).unwrap(), vec![7; 8 << 20]);
    world.barrier()?;
    assert!(world.rank() > 0 || std::fs::remove_file(path).is_ok());
    Ok(())
}
