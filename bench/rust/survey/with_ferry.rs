//! Times the `ferry` crate's methods, short and long, on an even number of ranks. `bench/beside` runs it.
//!
//! `with_mpi.rs` has the same rows. A size counts the bytes of one rank's part. Tests check the answers; this does not.

mod timer;

use std::mem::take;

use ferry::{ANY_TAG, AnySource, Comm, Max, Ragged, Sum};
use timer::{LENS, PENDING, STRIDE, Timer};

#[derive(Clone, Copy, Default, ferry::Plain)]
struct Particle {
    position: [f64; 2],
    kind: u8,
}

fn messages(time: &Timer, world: &Comm, len: usize) {
    let (own, peer, size) = (world.rank(), world.rank() ^ 1, 8 * len);
    let (mut out, mut into) = (vec![0.0; len], vec![0.0; len]);
    let send = |data: &[f64]| world.send(data, peer, 0).unwrap();
    time.ping_pong("send", &mut out, send, |into| world.receive(into, peer, 0).unwrap());
    time.ping_pong("any_source", &mut out, send, |into| world.receive(into, AnySource, ANY_TAG).unwrap());
    time.ping_pong("receive_vec", &mut out, send, |_| world.receive_vec::<f64>(peer, 0).unwrap());
    time.ping_pong("probe_receive", &mut out, send, |into| {
        let count = world.probe(peer, 0).unwrap().count::<f64>().unwrap();
        world.receive(&mut into[..count], peer, 0).unwrap()
    });
    time.ping_pong("try_probe_receive", &mut out, send, |into| {
        while world.try_probe(peer, 0).unwrap().is_none() {}
        world.receive(into, peer, 0).unwrap()
    });
    time.row("send_receive", size, || world.send_receive(&out, peer, &mut into, peer, 0).unwrap());
    time.row("send_receive_self", size, || world.send_receive(&out, own, &mut into, own, 0).unwrap());
    time.row("isend_wait", size, || {
        let receive = world.ireceive(take(&mut into), peer, 0).unwrap();
        out = world.isend(take(&mut out), peer, 0).unwrap().wait().unwrap();
        into = receive.wait().unwrap().0;
    });
    time.row("synchronous_test", size, || {
        let receive = world.ireceive(take(&mut into), peer, 0).unwrap();
        let mut send = world.isend_synchronous(take(&mut out), peer, 0).unwrap();
        while !send.is_done() {}
        (out, into) = (send.wait().unwrap(), receive.wait().unwrap().0);
    });
    let mut inboxes = vec![0.0; PENDING * len];
    time.row("wait_all_48", size, || {
        let waited = world.scope(|scope| {
            inboxes.chunks_mut(len).try_for_each(|into| scope.receive(into, peer, 0))?;
            (0..PENDING).try_for_each(|_| scope.send(&out, peer, 0))
        });
        waited.unwrap()
    });
}

fn derived_types(time: &Timer, world: &Comm, len: usize) {
    let (peer, mut particles) = (world.rank() ^ 1, vec![Particle::default(); len / 3]);
    let send = |data: &[Particle]| world.send(data, peer, 0).unwrap();
    time.ping_pong("structs", &mut particles, send, |into| world.receive(into, peer, 0).unwrap());
    let make_column = || world.strided::<f64>(len, 1, STRIDE).unwrap();
    time.row("column_type", 8 * len, make_column);
    let (column, out, mut into) = (make_column(), vec![0.0; STRIDE * len], vec![0.0; STRIDE * len]);
    time.row("column", 8 * len, || {
        let (out, mut into) = (column.view(&out, 0).unwrap(), column.view_mut(&mut into, 0).unwrap());
        world.send_receive(&out, peer, &mut into, peer, 0).unwrap()
    });
}

/// Rows with a root take two in turn, or the root would only run ahead.
fn collectives(time: &Timer, world: &Comm, len: usize) {
    let (ranks, size, mut own) = (world.size(), 8 * len, vec![0.0; len]);
    let (mut all, mut all_into) = (vec![0.0; ranks * len], vec![0.0; ranks * len]);
    let parts: Ragged<f64> = all.chunks(len).collect();
    time.row("broadcast", size, || [0, 1].map(|root| world.broadcast(&mut own, root).unwrap()));
    time.row("broadcast_vec", size, || [0, 1].map(|root| world.broadcast_vec(&mut own, root).unwrap()));
    time.row("gather", size, || [0, 1].map(|root| world.gather_into(&own, &mut all, root).unwrap()));
    time.row("scatter", size, || [0, 1].map(|root| world.scatter_into(&all, &mut own, root).unwrap()));
    time.row("all_gather", size, || world.all_gather_into(&own, &mut all).unwrap());
    time.row("all_gather_ragged", size, || world.all_gather_ragged(&own).unwrap());
    time.row("all_to_all", size, || world.all_to_all_into(&all, &mut all_into).unwrap());
    time.row("all_to_all_ragged", size, || world.all_to_all_ragged(&parts).unwrap());
    time.row("reduce", size, || [0, 1].map(|root| world.reduce(&mut own, Sum, root).unwrap()));
    time.row("all_reduce", size, || world.all_reduce(&mut own, Sum).unwrap());
    let hypot = world.operation(true, |left: f64, right: f64| (left * left + right * right).sqrt()).unwrap();
    time.row("all_reduce_own_op", size, || world.all_reduce(&mut own, &hypot).unwrap());
    time.row("scan", size, || world.scan(&mut own, Sum).unwrap());
    time.row("exclusive_scan", size, || world.exclusive_scan(&own, Sum).unwrap());
    time.row("reduce_scatter", size, || world.reduce_scatter_into(&all, &mut own, Sum).unwrap());
    time.row("ibroadcast", size, || {
        [0, 1].map(|root| own = world.ibroadcast(take(&mut own), root).unwrap().wait().unwrap())
    });
    time.row("iall_gather", size, || world.iall_gather(&own).unwrap().wait().unwrap());
    time.row("iall_to_all", size, || all = world.iall_to_all(take(&mut all)).unwrap().wait().unwrap());
    time.row("iall_reduce", size, || own = world.iall_reduce(take(&mut own), Sum).unwrap().wait().unwrap());
}

fn without_data(time: &Timer, world: &Comm) {
    let (peer, mut into) = (world.rank() ^ 1, vec![0.0]);
    time.row("barrier", 0, || world.barrier().unwrap());
    time.row("ibarrier", 0, || world.ibarrier().unwrap().wait().unwrap());
    time.row("idle_try_probe", 0, || world.try_probe(peer, 0).unwrap());
    time.row("cancel", 0, || {
        let mut receive = world.ireceive(take(&mut into), peer, 0).unwrap();
        receive.cancel();
        into = receive.wait().unwrap().0;
    });
    let mut idle = world.ireceive(into, peer, 0).unwrap();
    time.row("idle_test", 0, || idle.is_done());
}

fn communicators(time: &Timer, world: &Comm) {
    let (ranks, make_grid) =
        (Vec::from_iter(0..world.size()), || world.cartesian([world.size(), 1], [true; 2]).unwrap());
    time.row("duplicate_use", 0, || world.duplicate().unwrap().barrier().unwrap());
    time.row("split", 0, || world.split(0, -(world.rank() as i32)).unwrap());
    time.row("split_by_host", 0, || world.split_by_host().unwrap());
    time.row("subset", 0, || world.subset(&ranks).unwrap());
    time.row("cartesian", 0, make_grid);
    let grid = make_grid();
    time.row("cartesian_slice", 0, || grid.slice([true, false]).unwrap());
    time.row("cartesian_shift", 0, || grid.shift(0, 1).unwrap());
    time.row("cartesian_rank", 0, || grid.rank_at([1, 0]).unwrap());
}

fn main() {
    let world = ferry::init().unwrap();
    let greatest = |mut value: f64| world.all_reduce(&mut value, Max).map(|()| value).unwrap();
    let time = Timer::new(world.rank(), world.size(), &greatest);
    for len in LENS {
        messages(&time, &world, len);
        derived_types(&time, &world, len);
        collectives(&time, &world, len);
    }
    without_data(&time, &world);
    communicators(&time, &world);
}
