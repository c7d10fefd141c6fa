//! Every algorithm against a plain model, in a seeded simulator.

mod agreement;
mod case;
mod costs;
mod faults;
mod inter;
mod levels;
mod movement;
mod reductions;
mod simulator;
