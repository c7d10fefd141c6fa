//! Every algorithm against a plain model, in a seeded simulator.

mod agreement;
mod board;
mod case;
mod costs;
mod faults;
mod inter;
mod machine;
mod model;
mod movement;
mod placed;
mod reductions;
mod simulator;
