//! The rows of `with_ferry.rs`, through the `mpi` crate.
//!
//! Each does what that crate's users would. So results go into memory that exists, unless their length must be found out.

mod timer;

use std::ffi::{c_int, c_void};

use mpi::Count;
use mpi::collective::{SystemOperation, UnsafeUserOperation};
use mpi::datatype::{MutView, Partition, PartitionMut, UserDatatype, View};
use mpi::point_to_point::send_receive_into;
use mpi::request::{CancelGuard, multiple_scope, scope};
use mpi::topology::{Color, SimpleCommunicator as Comm};
use mpi::traits::*;
use timer::{LENS, PENDING, STRIDE, Timer};

#[derive(Clone, Copy, Default, Equivalence)]
struct Particle {
    position: [f64; 2],
    kind: u8,
}

fn messages(time: &Timer, world: &Comm, len: usize) {
    let (own, peer, size) = (world.this_process(), world.process_at_rank(world.rank() ^ 1), 8 * len);
    let (mut out, mut into) = (vec![0.0; len], vec![0.0; len]);
    let send = |data: &[f64]| peer.send(data);
    time.ping_pong("send", &mut out, send, |into| peer.receive_into_with_tag(into, 0));
    time.ping_pong("any_source", &mut out, send, |into| world.any_process().receive_into(into));
    time.ping_pong("receive_vec", &mut out, send, |_| peer.receive_vec_with_tag::<f64>(0));
    time.ping_pong("probe_receive", &mut out, send, |into| {
        let count = peer.probe_with_tag(0).count(f64::equivalent_datatype());
        peer.receive_into_with_tag(&mut into[..count as usize], 0)
    });
    time.ping_pong("try_probe_receive", &mut out, send, |into| {
        while peer.immediate_probe_with_tag(0).is_none() {}
        peer.receive_into_with_tag(into, 0)
    });
    time.row("send_receive", size, || send_receive_into(&out, &peer, &mut into, &peer));
    time.row("send_receive_self", size, || send_receive_into(&out, &own, &mut into, &own));
    time.row("isend_wait", size, || {
        scope(|scope| {
            let receive = peer.immediate_receive_into_with_tag(scope, &mut into, 0);
            peer.immediate_send(scope, &out).wait_without_status();
            receive.wait()
        })
    });
    time.row("synchronous_test", size, || {
        scope(|scope| {
            let receive = peer.immediate_receive_into_with_tag(scope, &mut into, 0);
            let mut send = peer.immediate_synchronous_send(scope, &out);
            while let Err(pending) = send.test() {
                send = pending;
            }
            receive.wait()
        })
    });
    let mut inboxes = vec![0.0; PENDING * len];
    time.row("wait_all_48", size, || {
        multiple_scope(2 * PENDING, |scope, all| {
            inboxes.chunks_mut(len).for_each(|into| _ = all.add(peer.immediate_receive_into_with_tag(scope, into, 0)));
            (0..PENDING).for_each(|_| _ = all.add(peer.immediate_send(scope, &out[..])));
            all.wait_all(&mut Vec::new());
        })
    });
}

fn derived_types(time: &Timer, world: &Comm, len: usize) {
    let (peer, mut particles) = (world.process_at_rank(world.rank() ^ 1), vec![Particle::default(); len / 3]);
    time.ping_pong("structs", &mut particles, |data| peer.send(data), |into| peer.receive_into_with_tag(into, 0));
    let make_column = || UserDatatype::vector(len as Count, 1, STRIDE as Count, &f64::equivalent_datatype());
    time.row("column_type", 8 * len, make_column);
    let (column, out, mut into) = (make_column(), vec![0.0_f64; STRIDE * len], vec![0.0_f64; STRIDE * len]);
    // SAFETY: each matrix holds a column.
    time.row("column", 8 * len, || unsafe {
        let mut into = MutView::with_count_and_datatype(&mut into[..], 1, &column);
        send_receive_into(&View::with_count_and_datatype(&out[..], 1, &column), &peer, &mut into, &peer)
    });
}

/// Room for parts of these lengths, and where each starts.
fn ragged_room(counts: &[Count]) -> (Vec<f64>, Vec<Count>) {
    let starts = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
    (vec![0.0; counts.iter().sum::<Count>() as usize], starts)
}

unsafe extern "C" fn hypot(left: *mut c_void, right: *mut c_void, len: *mut c_int, _: *mut mpi::ffi::MPI_Datatype) {
    // SAFETY: MPI passes that many `f64`s in each.
    let (left, right) = unsafe {
        let len = *len as usize;
        (std::slice::from_raw_parts(left.cast::<f64>(), len), std::slice::from_raw_parts_mut(right.cast::<f64>(), len))
    };
    left.iter().zip(right).for_each(|(left, right)| *right = (left * left + *right * *right).sqrt());
}

fn collectives(time: &Timer, world: &Comm, len: usize) {
    let (ranks, size, sum) = (world.size() as usize, 8 * len, SystemOperation::sum());
    let (mut own, mut into, roots) =
        (vec![0.0_f64; len], vec![0.0_f64; len], [0, 1].map(|it| world.process_at_rank(it)));
    let (mut all, mut all_into) = (vec![0.0_f64; ranks * len], vec![0.0_f64; ranks * len]);
    let (counts, mut their_counts) = (vec![len as Count; ranks], vec![0; ranks]);
    time.row("broadcast", size, || roots.map(|root| root.broadcast_into(&mut own)));
    time.row("broadcast_vec", size, || {
        for root in roots {
            let mut len = own.len();
            root.broadcast_into(&mut len);
            own.resize(len, 0.0);
            root.broadcast_into(&mut own);
        }
    });
    time.row("gather", size, || {
        roots.map(|root| if root.is_self() { root.gather_into_root(&own, &mut all) } else { root.gather_into(&own) })
    });
    time.row("scatter", size, || {
        roots.map(|it| if it.is_self() { it.scatter_into_root(&all, &mut own) } else { it.scatter_into(&mut own) })
    });
    time.row("all_gather", size, || world.all_gather_into(&own, &mut all));
    time.row("all_gather_ragged", size, || {
        world.all_gather_into(&counts[0], &mut their_counts);
        let (mut room, starts) = ragged_room(&their_counts);
        world.all_gather_varcount_into(&own, &mut PartitionMut::new(&mut room, &their_counts[..], starts));
    });
    time.row("all_to_all", size, || world.all_to_all_into(&all, &mut all_into));
    let parts = Partition::new(&all, &counts[..], ragged_room(&counts).1);
    time.row("all_to_all_ragged", size, || {
        world.all_to_all_into(&counts, &mut their_counts);
        let (mut room, starts) = ragged_room(&their_counts);
        world.all_to_all_varcount_into(&parts, &mut PartitionMut::new(&mut room, &their_counts[..], starts));
    });
    time.row("reduce", size, || {
        roots.map(|it| if it.is_self() { it.reduce_into_root(&own, &mut into, sum) } else { it.reduce_into(&own, sum) })
    });
    time.row("all_reduce", size, || world.all_reduce_into(&own, &mut into, sum));
    // SAFETY: it meets only `f64`s. The safe form would need libffi.
    let hypot = unsafe { UnsafeUserOperation::commutative(hypot) };
    time.row("all_reduce_own_op", size, || world.all_reduce_into(&own, &mut into, &hypot));
    time.row("scan", size, || world.scan_into(&own, &mut into, sum));
    time.row("exclusive_scan", size, || world.exclusive_scan_into(&own, &mut into, sum));
    time.row("reduce_scatter", size, || world.reduce_scatter_block_into(&all, &mut into, sum));
    time.row("ibroadcast", size, || roots.map(|root| scope(|it| root.immediate_broadcast_into(it, &mut own).wait())));
    time.row("iall_gather", size, || scope(|it| world.immediate_all_gather_into(it, &own, &mut all_into).wait()));
    time.row("iall_to_all", size, || scope(|it| world.immediate_all_to_all_into(it, &all, &mut all_into).wait()));
    time.row("iall_reduce", size, || scope(|it| world.immediate_all_reduce_into(it, &own, &mut into, sum).wait()));
}

fn without_data(time: &Timer, world: &Comm) {
    let (peer, mut into) = (world.process_at_rank(world.rank() ^ 1), 0.0_f64);
    time.row("barrier", 0, || world.barrier());
    time.row("ibarrier", 0, || world.immediate_barrier().wait());
    time.row("idle_try_probe", 0, || peer.immediate_probe_with_tag(0));
    time.row("cancel", 0, || {
        scope(|it| drop(CancelGuard::from(peer.immediate_receive_into_with_tag(it, &mut into, 0))))
    });
    scope(|scope| {
        let mut idle = Some(peer.immediate_receive_into_with_tag(scope, &mut into, 0));
        time.row("idle_test", 0, || idle = idle.take().and_then(|idle| idle.test().err()));
        drop(idle.map(CancelGuard::from));
    });
}

fn communicators(time: &Timer, world: &Comm) {
    let ranks = Vec::from_iter(0..world.size());
    let make_grid = || world.create_cartesian_communicator(&[world.size(), 1], &[true; 2], true).unwrap();
    time.row("duplicate_use", 0, || world.duplicate().barrier());
    time.row("split", 0, || world.split_by_color_with_key(Color::with_value(0), -world.rank()));
    time.row("split_by_host", 0, || world.split_shared(0));
    time.row("subset", 0, || world.split_by_subgroup(&world.group().include(&ranks)));
    time.row("cartesian", 0, make_grid);
    let grid = make_grid();
    time.row("cartesian_slice", 0, || grid.subgroup(&[true, false]));
    time.row("cartesian_shift", 0, || grid.shift(0, 1));
    time.row("cartesian_rank", 0, || grid.coordinates_to_rank(&[1, 0]));
}

fn main() {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    let world = universe.world();
    let greatest = |value: f64| {
        let mut greatest = 0.0;
        world.all_reduce_into(&value, &mut greatest, SystemOperation::max());
        greatest
    };
    let time = Timer::new(world.rank() as usize, world.size() as usize, &greatest);
    for len in LENS {
        messages(&time, &world, len);
        derived_types(&time, &world, len);
        collectives(&time, &world, len);
    }
    without_data(&time, &world);
    communicators(&time, &world);
}
