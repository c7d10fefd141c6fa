//! The heat equation on the unit square, by explicit finite differences on a 2-D grid of ranks, as in `heat.c`.
//!
//! The edges are held at zero, and the start is sin(pi x) sin(pi y). The scheme shrinks that shape by a known factor in
//! each step, so the result can be checked at every point.

use std::f64::consts::PI;
use std::process::ExitCode;
use std::time::Instant;

use ferry::{Cartesian, Comm, Result, Strided, Sum};

/// Interior points along each axis.
const POINTS: usize = 256;
const STEPS: i32 = 2000;
const COURANT: f64 = 0.2;
const SPACING: f64 = 1.0 / (POINTS + 1) as f64;

/// One rank's part of the grid, with a halo one point wide. Axis 0 is rows and axis 1 is columns.
struct Tile {
    grid: Cartesian<2>,
    first: [usize; 2],
    count: [usize; 2],
    stride: [usize; 2],
    edge: [Strided<f64>; 2],
}

impl Tile {
    fn new(world: &Comm) -> Result<Self> {
        let grid = world.cartesian([0, 0], [false, false])?;
        let bound = |axis: usize, beyond: usize| POINTS * (grid.coordinates()[axis] + beyond) / grid.shape()[axis];
        let (first, count) = ([0, 1].map(|axis| bound(axis, 0)), [0, 1].map(|axis| bound(axis, 1) - bound(axis, 0)));
        let stride = [count[1] + 2, 1];
        let edge = [grid.strided(count[1], 1, stride[1])?, grid.strided(count[0], 1, stride[0])?];
        Ok(Self { grid, first, count, stride, edge })
    }

    fn exchange_halos(&self, u: &mut [f64]) -> Result<()> {
        for axis in 0..2 {
            let ((before, after), step) = (self.grid.shift(axis, 1)?, self.stride[axis]);
            let low = self.stride[0] + 1;
            let high = low + (self.count[axis] - 1) * step;
            let [low_halo, low, high, high_halo] =
                &mut self.edge[axis].views_mut(u, [low - step, low, high, high + step])?;
            self.grid.scope(|scope| {
                scope.receive(low_halo, before, 0)?;
                scope.receive(high_halo, after, 1)?;
                scope.send(high, after, 0)?;
                scope.send(low, before, 1)
            })?;
        }
        Ok(())
    }

    fn diffuse(&self, u: &[f64], next: &mut [f64]) {
        let width = self.stride[0];
        for row in (1..=self.count[0]).map(|i| i * width) {
            for at in row + 1..row + 1 + self.count[1] {
                next[at] = u[at] + COURANT * (u[at - width] + u[at + width] + u[at - 1] + u[at + 1] - 4.0 * u[at]);
            }
        }
    }

    /// Each interior point's index, with its value at the start.
    fn initial(&self) -> impl Iterator<Item = (usize, f64)> {
        let wave = |axis: usize, nth: usize| (PI * (self.first[axis] + nth) as f64 * SPACING).sin();
        let row = move |i| (1..=self.count[1]).map(move |j| (i * self.stride[0] + j, wave(0, i) * wave(1, j)));
        (1..=self.count[0]).flat_map(row)
    }
}

fn main() -> Result<ExitCode> {
    ferry::launch(4)?;
    let tile = Tile::new(&ferry::init()?)?;
    let mut u = vec![0.0; (tile.count[0] + 2) * tile.stride[0]];
    let mut next = u.clone();
    tile.initial().for_each(|(at, value)| u[at] = value);

    let start = Instant::now();
    for _ in 0..STEPS {
        tile.exchange_halos(&mut u)?;
        tile.diffuse(&u, &mut next);
        std::mem::swap(&mut u, &mut next);
    }
    let seconds = start.elapsed().as_secs_f64();

    let peak = (1.0 - 8.0 * COURANT * (PI * SPACING / 2.0).sin().powi(2)).powf(STEPS.into());
    let mut squares: f64 = tile.initial().map(|(at, value)| (u[at] - peak * value).powi(2)).sum();
    tile.grid.all_reduce(&mut squares, Sum)?;
    let (error, ranks) = (squares.sqrt() / POINTS as f64, tile.grid.size());
    let (verdict, code) = if error < 1e-12 { ("correct", ExitCode::SUCCESS) } else { ("WRONG", ExitCode::FAILURE) };
    if tile.grid.rank() == 0 {
        println!(
            "{POINTS} x {POINTS} points, {STEPS} steps, {ranks} ranks, {seconds:.3} s: error {error:.1e}, {verdict}"
        );
    }
    Ok(code)
}
