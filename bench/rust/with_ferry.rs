//! The calls of `calls.c`, through the `ferry` crate.

use std::hint::black_box;
use std::time::Instant;

use ferry::{Comm, Lock, Result, Sum, Window};

const ROUNDS: u32 = 20_000;

#[derive(Clone, Copy, Default, ferry::Plain)]
struct Particle {
    position: [f64; 3],
    kind: u8,
}

/// Each is a function of its own, which callgrind knows by name.
macro_rules! cases {
    ($($name:ident($($argument:ident: $type:ty),*) $round:block)*) => {$(
        #[unsafe(no_mangle)]
        #[inline(never)]
        fn $name($($argument: $type),*) -> Result<()> {
            for _ in 0..ROUNDS $round
            Ok(())
        }
    )*};
}

cases! {
    case_send_receive(world: &Comm, out: &[f64], into: &mut [f64]) {
        world.send(out, 0, 0)?;
        world.receive(into, 0, 0)?;
    }
    case_structs(world: &Comm, out: &Particle, into: &mut Particle) {
        world.send(out, 0, 0)?;
        world.receive(into, 0, 0)?;
    }
    case_scope(world: &Comm, out: &[f64], into: &mut [f64]) {
        world.scope(|scope| {
            scope.receive(into, 0, 0)?;
            scope.send(out, 0, 0)
        })?;
    }
    case_broadcast(world: &Comm, values: &mut [f64]) {
        world.broadcast(values, 0)?;
    }
    case_all_reduce(world: &Comm, values: &mut [f64]) {
        world.all_reduce(values, Sum)?;
    }
    case_put(window: &mut Window<f64>, out: &[f64]) {
        window.lock(0, Lock::Shared, |epoch| epoch.put(out, 0, 0))?;
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
fn case_requests(world: &Comm, out: &[f64], into: &[f64]) -> Result<()> {
    let (mut out, mut into) = (out.to_vec(), into.to_vec());
    for _ in 0..ROUNDS {
        let (receive, send) = (world.ireceive(into, 0, 0)?, world.isend(out, 0, 0)?);
        (into, out) = (receive.wait()?.0, send.wait()?);
    }
    Ok(())
}

fn count_calls(world: &Comm) -> Result<()> {
    let mut inbox = [0.0];
    let (out, into): (&[f64], &mut [f64]) = black_box((&[1.0], &mut inbox));
    case_send_receive(world, out, into)?;
    case_structs(world, &Particle::default(), &mut Particle::default())?;
    case_requests(world, out, into)?;
    case_scope(world, out, into)?;
    case_broadcast(world, into)?;
    case_all_reduce(world, into)?;
    case_put(&mut world.window(1)?, out)
}

async fn time_ping_pong(world: &Comm, name: &str, mut receive: impl AsyncFnMut(usize) -> Result<()>) -> Result<()> {
    world.barrier()?;
    let (rank, start) = (world.rank(), Instant::now());
    for _ in 0..ROUNDS {
        if rank == 0 {
            world.send(&1.0, 1, 0)?;
        }
        receive(1 - rank).await?;
        if rank == 1 {
            world.send(&1.0, 0, 0)?;
        }
    }
    if rank == 0 {
        println!("{name} {:e}", start.elapsed().as_secs_f64() / f64::from(ROUNDS));
    }
    Ok(())
}

fn main() -> Result<()> {
    let world = ferry::init()?;
    if world.size() == 1 {
        return count_calls(&world);
    }
    tokio::runtime::Builder::new_current_thread().build().expect("a runtime").block_on(async {
        time_ping_pong(&world, "blocking", async |from| world.receive(&mut 0.0, from, 0).map(drop)).await?;
        time_ping_pong(&world, "awaited", async |from| world.ireceive(vec![0.0], from, 0)?.await.map(drop)).await
    })
}
