//! The crate as a program uses it. Each test is a job of its own.

mod collectives;
mod endings;
mod messages;
mod requests;
mod storage;

use std::pin::Pin;
use std::task::{Context, Waker};

/// It has padding, and its fields are not in the order written.
#[derive(Clone, Copy, Debug, PartialEq, ferry::Plain)]
struct Particle<T> {
    kind: u8,
    position: [T; 2],
    id: Id,
}

#[derive(Clone, Copy, Debug, PartialEq, ferry::Plain)]
struct Id(u16);

fn particle(nth: usize) -> Particle<f64> {
    Particle { kind: nth as u8, position: [nth as f64, 0.5], id: Id(nth as u16 + 1) }
}

/// The ranks before and after this one, in a ring.
fn ring<L: ferry::Level>(comm: &ferry::Comm<L>) -> (usize, usize) {
    ((comm.rank() + comm.size() - 1) % comm.size(), (comm.rank() + 1) % comm.size())
}

fn block_on<F: Future>(future: F) -> F::Output {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
}

fn is_pending(future: &mut (impl Future + Unpin)) -> bool {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

/// A file that only this job uses.
fn scratch(name: &str) -> String {
    format!("{}/{name}-{}", env!("CARGO_TARGET_TMPDIR"), std::os::unix::process::parent_id())
}
