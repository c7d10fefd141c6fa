use ferry_engine::{Ending, Fault};

use super::*;
use crate::collective::internal;

#[test]
fn messages_of_any_length_arrive_whole() {
    let world = job::<2>(false);
    for len in [0, 1, 40, 41, 4000, 70_000, 3_000_000] {
        let (outbox, mut inbox) = (Vec::from_iter((0..len).map(|at| (at % 251) as u8)), vec![0; len]);
        let sent = send_borrowed(&world[0], 1, Manner::Standard, &outbox);
        assert_eq!(finish(&world, receive(&world[1], Rank::Any, Tag::Any, &mut inbox)).len, len);
        assert_eq!(finish(&world, sent).ending, Ending::Delivered);
        assert!(inbox == outbox, "{len} bytes");
    }
}

#[test]
fn a_message_overtakes_only_those_that_the_receive_does_not_match() {
    let (world, mut inbox) = (job::<2>(false), [0]);
    let _sends = [(7, 1), (8, 2), (7, 3)].map(|(tag, byte)| send(&world[0], 1, tag, &[byte]));
    for (tag, byte) in [(Tag::Number(8), 2), (Tag::Any, 1), (Tag::Number(7), 3)] {
        finish(&world, receive(&world[1], Rank::Number(0), tag, &mut inbox));
        assert_eq!(inbox, [byte]);
    }
}

#[test]
fn a_receive_that_is_dropped_leaves_its_memory_and_the_message_alone() {
    let (world, mut first, mut second) = (job::<2>(false), [0], [0]);
    drop(receive(&world[1], Rank::Any, Tag::Any, &mut first));
    let _sent = send(&world[0], 1, 0, &[9]);
    finish(&world, receive(&world[1], Rank::Any, Tag::Any, &mut second));
    assert_eq!((first, second), ([0], [9]));
}

#[test]
fn a_revocation_ends_the_operations_of_its_communicator_alone() {
    let world = job::<3>(false);
    let (doomed, mut never, mut inbox) = (duplicates(&world), [0], [0]);
    let (waiting, spared) =
        (receive(&doomed[2], Rank::Any, Tag::Any, &mut never), receive(&world[2], Rank::Any, Tag::Any, &mut inbox));
    doomed[0].revoke();
    assert_eq!(finish(&world, waiting).ending, Ending::Failed(Fault::Revoked));
    let _sent = send(&world[1], 2, 0, &[5]);
    assert_eq!(finish(&world, spared).ending, Ending::Delivered);
    assert_eq!(inbox, [5]);
}

#[test]
fn two_jobs_in_one_process_do_not_meet() {
    let (first, second) = (job::<2>(false), job::<2>(false));
    let _sent = send(&first[0], 1, 0, &[1]);
    let has_message =
        |comm: &Comm| Selector::probe(comm.selector(Rank::Any, Tag::Any).unwrap(), false).unwrap().is_some();
    assert_eq!([has_message(&first[1]), has_message(&second[1])], [true, false]);
}

#[test]
fn a_collective_runs_on_ranks_that_take_turns() {
    let world = job::<5>(false);
    let own = [[0], [1], [2], [3], [4]];
    let mut calls =
        Vec::from_iter(world.iter().zip(&own).map(|(comm, own)| Box::pin(internal::allgather_bytes(comm, own))));
    let mut results = Vec::new();
    let all = std::future::poll_fn(|_| {
        calls.retain_mut(|call| poll(call).map(|result| results.push(result.unwrap())).is_pending());
        if calls.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    });
    finish(&world, all);
    assert_eq!(results, [[0, 1, 2, 3, 4]; 5]);
}
