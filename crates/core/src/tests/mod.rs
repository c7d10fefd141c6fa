//! Whole jobs in one process. One thread plays all ranks, so each test decides who makes progress when.

mod endpoints;
mod layers;
mod messages;

use std::os::fd::AsFd;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use ferry_datatype::{Buffer, Source, Target};
use ferry_engine::{Manner, Outcome};
use ferry_pmi::{Job, Layout};

use crate::comm::Comm;
use crate::launcher::Launcher;
use crate::p2p::Selector;
use crate::process::job_of_one;
use crate::progress::Transfer;
use crate::runtime::Runtime;
use crate::status::{Rank, Tag};

/// Each rank's `MPI_COMM_WORLD`.
fn job<const N: usize>(has_threads: bool) -> [Arc<Comm>; N] {
    let first = job_of_one().unwrap();
    std::array::from_fn(|rank| {
        let segment = first.segment.as_fd().try_clone_to_owned().unwrap();
        let job = Job { rank, size: N, layout: Layout::one_host(N), cores: 4 * N, busy_cores: 4 * N, segment, ..first };
        let launcher = Box::leak(Box::new(Launcher::unknown()));
        Comm::predefined_pair(Runtime::start(job, has_threads, launcher, &()).unwrap()).0
    })
}

fn duplicates<const N: usize>(comms: &[Arc<Comm>; N]) -> [Arc<Comm>; N] {
    comms.each_ref().map(|comm| comm.duplicate(None).unwrap())
}

fn poll<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    std::pin::Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Lets the communicators' endpoints make progress in turn.
fn finish<F: Future>(comms: &[Arc<Comm>], future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    let ended = (0..1_000_000).find_map(|_| {
        comms.iter().for_each(|comm| _ = comm.endpoint().advance());
        if let Poll::Ready(output) = poll(&mut future) { Some(output) } else { None }
    });
    ended.expect("the operation ends")
}

fn send(comm: &Comm, to: i32, tag: i32, bytes: &[u8]) -> Transfer {
    comm.route(Rank::Number(to), Tag::Number(tag)).unwrap().unwrap().send_owned(Buffer::from_bytes(bytes))
}

fn send_borrowed<'a>(
    comm: &Comm,
    to: i32,
    manner: Manner,
    bytes: &'a [u8],
) -> impl Future<Output = Outcome> + Unpin + use<'a> {
    comm.route(Rank::Number(to), Tag::Number(0)).unwrap().unwrap().send(Source::of(bytes), manner)
}

fn receive<'a>(
    comm: &Comm,
    from: Rank,
    tag: Tag,
    into: &'a mut [u8],
) -> impl Future<Output = Outcome> + Unpin + use<'a> {
    let selector = comm.selector(from, tag).unwrap().unwrap();
    selector.endpoint.receive(selector.sender(), selector.pattern, Target::of(into))
}
