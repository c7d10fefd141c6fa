//! The calls of `calls.c`, as far as the `mpi` crate has them. It has no reduction in place.

use std::hint::black_box;
use std::time::Instant;

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

const ROUNDS: u32 = 20_000;

#[unsafe(no_mangle)]
#[inline(never)]
fn case_send_receive(world: &SimpleCommunicator, out: &[f64], into: &mut [f64]) {
    let own = world.process_at_rank(0);
    for _ in 0..ROUNDS {
        own.send_with_tag(out, 0);
        own.receive_into_with_tag(into, 0);
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn case_requests(world: &SimpleCommunicator, out: &[f64], into: &mut [f64]) {
    let own = world.process_at_rank(0);
    for _ in 0..ROUNDS {
        mpi::request::scope(|scope| {
            let receive = own.immediate_receive_into_with_tag(scope, into, 0);
            let send = own.immediate_send_with_tag(scope, out, 0);
            receive.wait();
            send.wait_without_status();
        });
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn case_broadcast(world: &SimpleCommunicator, values: &mut [f64]) {
    let root = world.process_at_rank(0);
    (0..ROUNDS).for_each(|_| root.broadcast_into(values));
}

#[unsafe(no_mangle)]
#[inline(never)]
fn case_all_reduce(world: &SimpleCommunicator, out: &[f64], into: &mut [f64]) {
    (0..ROUNDS).for_each(|_| world.all_reduce_into(out, into, SystemOperation::sum()));
}

fn time_ping_pong(world: &SimpleCommunicator) {
    world.barrier();
    let (rank, other, start) = (world.rank(), world.process_at_rank(1 - world.rank()), Instant::now());
    for _ in 0..ROUNDS {
        if rank == 0 {
            other.send(&1.0_f64);
        }
        other.receive_into_with_tag(&mut 0.0_f64, 0);
        if rank == 1 {
            other.send(&1.0_f64);
        }
    }
    if rank == 0 {
        println!("blocking {:e}", start.elapsed().as_secs_f64() / f64::from(ROUNDS));
    }
}

fn main() {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    let world = universe.world();
    if world.size() > 1 {
        return time_ping_pong(&world);
    }
    let mut inbox = [0.0];
    let (out, into): (&[f64], &mut [f64]) = black_box((&[1.0], &mut inbox));
    case_send_receive(&world, out, into);
    case_requests(&world, out, into);
    case_broadcast(&world, into);
    case_all_reduce(&world, out, into);
}
