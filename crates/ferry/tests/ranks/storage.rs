use ferry::raw::*;
use ferry::{Access, Comm, Lock, Result, Sum};

use crate::{block_on, is_pending, particle, ring, scratch};

#[ferry::test(ranks = 3)]
fn windows_in_each_kind_of_epoch(world: Comm) -> Result<()> {
    let (rank, (before, next)) = (world.rank(), ring(&world));
    let (mut window, own, mut got) = (world.window(rank + 1)?, particle(rank), particle(9));
    window.fence(|epoch| epoch.put(&own, next, next))?;
    assert_eq!(window.local(|items| items[rank])?, particle(before));
    window.exchange(&[before], &[next], |epoch| epoch.get(&mut got, next, next))?;
    assert_eq!(got, own);
    for (target, offset) in [(next, next + 1), (3, 0), (0, usize::MAX)] {
        assert_eq!(window.lock_all(|epoch| epoch.put(&own, target, offset)).unwrap_err().class(), MPI_ERR_RMA_RANGE);
    }
    assert_eq!(
        window.lock(rank, Lock::Shared, |epoch| epoch.put(&own, next, 0)).unwrap_err().class(),
        MPI_ERR_RMA_SYNC
    );
    world.barrier()?;
    assert_eq!(window.exchange(&[], &[], |epoch| epoch.put(&own, next, 0)).unwrap_err().class(), MPI_ERR_RMA_SYNC);
    let unlike = if rank == 0 { world.window::<u8>(8).err() } else { world.window::<f64>(1).err() };
    assert_eq!(unlike.map(|error| error.class()), Some(MPI_ERR_TYPE));

    let mut counters = world.window::<i64>(if rank == 0 { 2 } else { 0 })?;
    let (ticket, first) = counters.lock(0, Lock::Shared, |epoch| {
        Ok((epoch.fetch_and(Sum, 1, 0, 0)?, epoch.compare_and_swap(0, rank as i64 + 1, 0, 1)?))
    })?;
    let mut seen = [1 << ticket, i32::from(first == 0)];
    world.all_reduce(&mut seen, Sum)?;
    assert_eq!(seen, [7, 1]);
    Ok(())
}

#[ferry::test]
fn files_by_offset_and_by_block(world: Comm) -> Result<()> {
    let (rank, path) = (world.rank(), scratch("matrix"));
    let mut file = world.open(&path, Access::Create)?;
    assert_eq!(world.open(&path, Access::CreateNew).err().map(|error| error.class()), Some(MPI_ERR_FILE_EXISTS));
    file.write_ordered(&(b'a' + rank as u8))?;
    file.view_block::<u8, 2>(2, [2, 4], [2, 2], [0, 2 * rank])?;
    file.write_at_all(&[b'0' + rank as u8; 2], 0)?;
    let written = file.iwrite_at(vec![b'2' + rank as u8; 2], 2)?;
    assert_eq!(file.sync().unwrap_err().class(), MPI_ERR_PENDING);
    written.wait()?;
    for _ in 0..20 {
        let mut dropped = file.iread_at(vec![0_u8; 2], 0)?;
        is_pending(&mut dropped);
        drop(dropped);
        drop(file.iread_at(vec![0_u8; 2], 0)?);
        assert_eq!(block_on(file.iread_at(vec![0_u8; 2], 0)?)?.0, [b'0' + rank as u8; 2]);
        file.view_block::<u8, 2>(2, [2, 4], [2, 2], [0, 2 * rank])?;
    }
    file.close()?;
    world.barrier()?;

    let (file, mut all) = (world.open(&path, Access::Read)?, [0_u8; 12]);
    assert_eq!((file.size()?, file.read_at(&mut all, 0)?.count::<u8>(), &all), (10, Some(10), b"ab00112233\0\0"));
    assert_eq!(file.iread_at(vec![0_u8; 2], 5)?.wait()?.0, b"12");
    assert!(file.write_at(&0, 0).is_err() && file.read_at(&mut 0, u64::MAX).is_err());
    drop(file);
    world.barrier()?;
    assert_eq!(world.open(&path, Access::Create)?.size()?, 0);
    world.barrier()?;
    assert!(rank > 0 || std::fs::remove_file(path).is_ok());
    Ok(())
}
