use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::process::Command;

use ferry::raw::*;
use ferry::{ANY_TAG, AnySource, Comm, ErrorKind, Result};

use crate::{Id, Particle, particle, ring, scratch};

#[ferry::test(ranks = 3)]
fn structs_go_round_a_ring(world: Comm) -> Result<()> {
    let ((before, next), mut into) = (ring(&world), vec![particle(9); 3]);
    let status = world.send_receive(&[particle(world.rank()); 2], next, &mut into, before, 4)?;
    assert_eq!((status.source(), status.tag(), status.count::<Particle<f64>>()), (Some(before), 4, Some(2)));
    assert_eq!(into, [particle(before), particle(before), particle(9)]);

    let small = Particle { kind: 1, position: [2_i8, 3], id: Id(4) };
    let sent = world.isend(vec![small; 5], next, 0)?;
    assert_eq!(world.probe(AnySource, ANY_TAG)?.count::<Particle<i8>>(), Some(5));
    assert_eq!(world.receive_vec::<Particle<i8>>(before, 0)?.0, sent.wait()?);
    assert!(world.try_probe(AnySource, ANY_TAG)?.is_none());
    assert_eq!(world.send_receive(&Vec::<u8>::new(), None, &mut 0, None, 0)?.source(), None);
    Ok(())
}

#[ferry::test]
fn a_scope_takes_any_number_of_messages(world: Comm) -> Result<()> {
    let other = 1 - world.rank();
    for count in [0, 8, 9, 100] {
        let (out, mut inbox, mut late) = (Vec::from_iter(0..count), vec![0; count], [0_usize; 3]);
        world.scope(|scope| {
            for (out, into) in out.iter().zip(&mut inbox) {
                scope.receive(into, other, *out as i32)?;
                scope.send(out, other, *out as i32)?;
            }
            if count == 100 {
                assert!(scope.wait()?.iter().step_by(2).map(|status| status.tag()).eq(0..100));
                scope.receive(&mut late, other, 0)?;
                scope.send(&out[1..3], other, 0)?;
            }
            Ok(())
        })?;
        assert_eq!((&inbox, late), (&out, if count == 100 { [1, 2, 0] } else { [0; 3] }));
    }
    Ok(())
}

#[ferry::test]
fn a_sender_of_another_type_gives_errors(world: Comm) -> Result<()> {
    if world.rank() == 0 {
        return (0..4).try_for_each(|tag| world.send(&[0xff_u8; 11], 1, tag));
    }
    assert_eq!(world.receive_vec::<u64>(0, 0).unwrap_err().kind(), ErrorKind::WrongType);
    assert_eq!(world.receive(&mut 0_u32, 0, 1).unwrap_err().kind(), ErrorKind::Truncated);
    assert_eq!(world.receive_value::<(bool, String)>(0, 2).unwrap_err().kind(), ErrorKind::WrongType);
    let error = world.scope(|scope| scope.receive(Box::leak(Box::new(0_u8)), 0, 3)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Truncated);
    assert_eq!(world.send(&0, usize::MAX, 0).unwrap_err().class(), MPI_ERR_RANK);
    Ok(())
}

#[ferry::test(ranks = 3)]
fn serde_values(world: Comm) -> Result<()> {
    let value = |rank: usize| BTreeMap::from([("x".repeat(rank), Some(rank == 1))]);
    let ((before, next), mut own) = (ring(&world), value(world.rank()));
    let sent = world.isend_value(&own, next, 0)?;
    assert_eq!(world.receive_value::<BTreeMap<String, Option<bool>>>(before, 0)?.0, value(before));
    assert_eq!(world.gather_values(&own, 1)?, (world.rank() == 1).then(|| (0..3).map(value).collect()));
    world.broadcast_value(&mut own, 2)?;
    assert_eq!(own, value(2));
    sent.wait().map(drop)
}

#[ferry::test(ranks = 1)]
fn views_are_refused_just_where_they_overlap_or_overrun(world: Comm) -> Result<()> {
    let mut items = Vec::from_iter(0..20);
    for (count, block, stride) in [(3, 1, 4), (3, 2, 5), (2, 3, 3), (1, 2, 7), (0, 1, 1)] {
        let pattern = world.strided::<usize>(count, block, stride)?;
        let picks =
            |start: usize| Vec::from_iter((0..count * block).map(|at| start + at / block * stride + at % block));
        for start in 0..=20 {
            let (fits, meets) =
                (picks(start).iter().all(|&at| at < 20), picks(start).iter().any(|at| picks(1).contains(at)));
            assert_eq!(pattern.views_mut(&mut items, [1, start]).is_ok(), fits && !meets);
            if let (Ok(view), mut got) = (pattern.view(&items, start), vec![0; count * block]) {
                world.send_receive(&view, 0, &mut got, 0, 0)?;
                assert_eq!(got, picks(start));
            }
        }
    }
    assert!(world.strided::<u64>(2, 3, 2).is_err() && world.strided::<u64>(usize::MAX / 4, 1, 2).is_err());
    Ok(())
}

#[ferry::test]
fn a_c_library_shares_the_runtime(world: Comm) -> Result<()> {
    unsafe extern "C" {
        fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
        fn dlsym(library: *mut c_void, name: *const c_char) -> Option<unsafe extern "C" fn(MPI_Comm) -> c_int>;
    }
    let (half, path) = (world.split(world.rank(), 0)?, scratch(&format!("library{}", world.rank())));
    let source = "#include <mpi.h>\nint tell(MPI_Comm comm) { return MPI_Send(\"C\", 1, MPI_UINT8_T, 0, 0, comm); }";
    std::fs::write(format!("{path}.c"), source).unwrap();
    // MPICH has a wrapper of its own for this ABI.
    let wrappers = ["mpicc_abi", "mpicc"].map(|name| Path::new(ferry::mpiexec().get_program()).with_file_name(name));
    let mpicc = wrappers.iter().find(|wrapper| wrapper.exists()).unwrap();
    assert!(
        Command::new(mpicc).args(["-shared", "-fPIC", &format!("{path}.c"), "-o", &path]).status().unwrap().success()
    );
    let (received, name) = (half.ireceive(vec![0_u8], 0, 0)?, CString::new(&*path).unwrap());
    // SAFETY: the library defines that function.
    assert_eq!(unsafe { dlsym(dlopen(name.as_ptr(), 1), c"tell".as_ptr()).unwrap()(half.as_raw()) }, MPI_SUCCESS);
    assert_eq!(received.wait()?.0, b"C");
    [format!("{path}.c"), path].iter().for_each(|path| std::fs::remove_file(path).unwrap());
    Ok(())
}
